import { Runner, RunState } from "@openai/agents";
import type { ExternalAgent } from "../../index.ts";
import { noop } from "../../util/errors.ts";
import { onAbort } from "../../util/wait.ts";
import { perform } from "./operations.ts";
import {
  originalRun,
  type Result,
  type Run,
  type RunRequest,
  runToCompletion,
  type Streamed,
  startRun,
} from "./run-loop.ts";
import { activeScope, places, Scope } from "./scope.ts";
import { idOf } from "./tool-calls.ts";

async function scopeFor(parent: Scope, { agent, input }: RunRequest): Promise<Scope> {
  const resumed =
    input instanceof RunState ? input.getInterruptions().map(({ rawItem }) => idOf(rawItem)) : [];
  const paused = [...parent.nested].find(({ pausedOn }) => pausedOn.some((id) => resumed.includes(id)));
  if (paused) {
    paused.pausedOn = [];
    return paused;
  }
  // Outside a tool call, as in a guardrail, only the input tells two runs of one agent apart.
  const key = parent.nextKey(
    "run",
    agent.name,
    places.getStore()?.call,
    input instanceof RunState ? "" : input,
  );
  const scope = new Scope(parent.settings, key, agent, parent);
  await perform(scope, "nested run", { key }, async () => void scope.child);
  parent.nested.add(scope);
  return scope;
}

async function runNested(parent: Scope, request: RunRequest): Promise<Result> {
  const scope = await scopeFor(parent, request);
  const { signal, stream } = request.options;
  let streamed: Streamed | undefined;
  // `asTool` also aborts a stream that has failed.
  const withdraw = (child = scope.child): void =>
    streamed?.error
      ? child?.fail(streamed.error)
      : child?.cancel("The tool call that started it was aborted.");
  const release = signal?.aborted ? noop : onAbort(signal, () => withdraw());
  const end = async (how: (child: ExternalAgent) => void): Promise<void> => {
    release();
    scope.close();
    parent.nested.delete(scope);
    // It fails only if the top agent has stopped, and its children with it.
    await perform(scope, "nested run end", { key: scope.nextKey("end") }, async () =>
      how(scope.child as ExternalAgent),
    ).catch(noop);
  };
  const failed = (error: unknown): Promise<void> => end((child) => child.fail(error));
  const finished = async (result: Result): Promise<void> => {
    scope.pausedOn = result.interruptions.map(({ rawItem }) => idOf(rawItem));
    if (scope.pausedOn.length > 0) release();
    else if (scope.signal.aborted || streamed?.cancelled) await end(withdraw);
    else await end((child) => child.complete(result.finalOutput));
  };
  if (signal?.aborted) withdraw();
  try {
    const result = await (stream ? startRun(scope, request) : runToCompletion(scope, request));
    if (stream) streamed = result as Streamed;
    // A stream belongs to its reader and cannot be continued, so its approvals surface in the run above.
    if (streamed) streamed.completed.then(() => finished(result)).catch(failed);
    else await finished(result);
    return result;
  } catch (error) {
    await failed(error);
    throw error;
  }
}

const run: Run = function (agent, input, options) {
  const parent = activeScope();
  if (parent) return runNested(parent, { runner: this, agent, input, options: options ?? {} });
  if (!places.getStore()) return originalRun.call(this, agent, input, options);
  return places.run(undefined, () => originalRun.call(this, agent, input, options));
};

let patched = false;

/**
 * Makes each run that starts inside a scope a child of it. `asTool` builds a runner of its own, with
 * no hook and no public way to its agent, so `Runner.run` is the one place that sees a nested run begin.
 */
export function trackNestedRuns(): void {
  if (!patched) Runner.prototype.run = run as Runner["run"];
  patched = true;
}
