import {
  Agent,
  type AgentInputItem,
  AgentsError,
  type NonStreamRunOptions,
  Runner,
  RunResult,
  RunState,
  type RunStreamEvent,
  ToolCallError,
} from "@openai/agents";
import { type Context, type Route, SealboxError } from "../../index.ts";
import { isDenial } from "../denial.ts";
import { beginRun } from "../recorded.ts";
import { resolveApprovals } from "./approvals.ts";
import { trackNestedRuns } from "./nested.ts";
import {
  type Options,
  type Result,
  type RunRequest,
  runContextOf,
  runToCompletion,
  type Streamed,
} from "./run-loop.ts";
import { type AnyAgent, Scope } from "./scope.ts";

/** Whatever the SDK's own `run` takes as an agent. */
type Runnable = Parameters<Runner["run"]>[0];

/** The SDK's run options, less `stream` and `signal`, and five more. */
export interface RunAgentOptions<TContext = undefined, TAgent extends Runnable = Runnable>
  extends Omit<NonStreamRunOptions<TContext, TAgent>, "stream" | "signal"> {
  /** Names the step that begins the run. By default the agent's name does. */
  readonly id?: string | undefined;
  /**
   * One of the runtime's `limiters`, at which each model call waits for its turn, in nested runs too. Default: none.
   */
  readonly limiter?: string | undefined;
  /** Default: a `Runner` with no configuration. */
  readonly runner?: Runner | undefined;
  /** Names an agent's provider and model, for its price. By default, `openai` and the model's name. */
  readonly route?: ((agent: Runnable) => Route | undefined) | undefined;
  /**
   * Streams the run, and gets its events in order, across approvals. A throw ends the run. Default: it is not
   * streamed.
   */
  readonly onEvent?: ((event: RunStreamEvent) => unknown) | undefined;
}

function checkArguments(agent: unknown, input: unknown): void {
  if (!(agent instanceof Agent)) {
    throw new SealboxError(
      "invalid",
      "runAgent takes a context, an Agent and the input. If this is an Agent, it comes from a second copy of @openai/agents: install one, and load it with import.",
    );
  }
  if (typeof input !== "string" && !Array.isArray(input)) {
    throw new SealboxError(
      "invalid",
      "runAgent takes text or a list of items as input. It resumes after approvals by itself, so it takes no RunState.",
    );
  }
}

/** Format 2 stored the SDK's state as the steps `ID-1`, `ID-2` and so on. This gives the last of them. */
async function storedState({ external }: Context, id: string): Promise<string | undefined> {
  let last: string | undefined;
  for (let count = 1; ; count++) {
    const state = await external.operation<string | undefined>("state", () => undefined, {
      id: `${id}-${count}`,
    });
    if (state === undefined) return last;
    last = state;
  }
}

async function goOnFrom(
  stored: string,
  scope: Scope,
  request: RunRequest,
  run: (request: RunRequest) => Promise<Result>,
): Promise<Result> {
  const state = await RunState.fromStringWithContext(request.agent, stored, runContextOf(request.options));
  if (state.getInterruptions().length === 0) return new RunResult(state);
  scope.agent = state.currentAgent as AnyAgent;
  await resolveApprovals(scope, state);
  return run({ ...request, input: state });
}

/**
 * Runs an OpenAI agent as the work of `ctx`, and resolves with the result once no approval is left. Deny rules apply
 * to every tool call, calls that need approval go to the policy and the inbox, and a denial goes back to the model.
 * Nested runs become children. A replay repeats no model call and no tool. Rejects with what the run threw, with the
 * reason of `ctx.signal`, or with `permission_denied` for a denial that the model cannot receive.
 */
export async function runAgent<TAgent extends Runnable, TContext = undefined>(
  ctx: Context,
  agent: TAgent,
  input: string | AgentInputItem[],
  options: RunAgentOptions<TContext, TAgent> = {},
): Promise<Omit<RunResult<TContext, TAgent>, "interruptions">> {
  checkArguments(agent, input);
  trackNestedRuns();
  const { runner = new Runner(), route, onEvent, id, limiter, ...rest } = options;
  const stored = id === undefined ? undefined : await storedState(ctx, id);
  const key = await beginRun(ctx, id ?? `run ${agent.name.slice(0, 100)}`, input);
  const scope = new Scope({ top: ctx, route, limiter }, key, agent as AnyAgent);
  const drain = async (run: Streamed): Promise<void> => {
    // If `onEvent` throws, nobody awaits this.
    run.completed.catch(() => undefined);
    for await (const event of run) await onEvent?.(event);
    await run.completed;
  };
  const request = { runner, agent: scope.agent, input, options: { ...rest, stream: !!onEvent } as Options };
  const run = (next: RunRequest): Promise<Result> => runToCompletion(scope, next, onEvent && drain);
  try {
    const result = await (stored === undefined ? run(request) : goOnFrom(stored, scope, request, run));
    return result as RunResult<TContext, TAgent>;
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason;
    if (error instanceof ToolCallError && isDenial(error.error)) throw error.error;
    if (error instanceof AgentsError) throw error;
    // A replay has only a copy of a model's error, so the body gets one the first time too.
    return await ctx.external.operation<never>("run failed", () => Promise.reject(error), { input: key });
  } finally {
    scope.close();
  }
}
