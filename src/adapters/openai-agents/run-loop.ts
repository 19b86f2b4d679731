import {
  type AgentInputItem,
  type NonStreamRunOptions,
  RunContext,
  Runner,
  type RunResult,
  RunState,
  type StreamedRunResult,
  UserError,
} from "@openai/agents";
import { resolveApprovals } from "./approvals.ts";
import { installHooks } from "./hooks.ts";
import { watchModels } from "./model-calls.ts";
import { type AnyAgent, places, type Scope } from "./scope.ts";
import { recordedSession } from "./session.ts";
import { meterUsage } from "./usage.ts";

export type Input = string | AgentInputItem[] | RunState<unknown, AnyAgent>;
export type Options = Omit<NonStreamRunOptions<unknown>, "stream"> & { stream?: boolean };
export type Streamed = StreamedRunResult<unknown, AnyAgent>;
export type Result = RunResult<unknown, AnyAgent> | Streamed;
type Drain = (run: Streamed) => Promise<void>;
export type Run = (this: Runner, agent: AnyAgent, input: Input, options?: Options) => Promise<Result>;

export interface RunRequest {
  readonly runner: Runner;
  readonly agent: AnyAgent;
  readonly input: Input;
  readonly options: Options;
}

/** `Runner.run` as it is before `trackNestedRuns` wraps it. */
export const originalRun: Run = Runner.prototype.run as Run;

/** Adds the person's messages to the conversation, where the model reads them after the tools' results. */
function addNotes({ notes }: Scope, state: RunState<unknown, AnyAgent>): void {
  try {
    if (notes.length > 0) state.addInput(notes.join("\n\n"));
    notes.length = 0;
  } catch (error) {
    // The SDK refuses input if the run may end without another model call. Should one come, `begin` adds them to it.
    if (!(error instanceof UserError)) throw error;
  }
}

export function runContextOf({ context }: Options): RunContext {
  return context instanceof RunContext ? context : new RunContext(context);
}

/** Starts or resumes a run in `scope`: recorded, metered, reported, and stopped with the scope's agent. */
export function startRun(scope: Scope, { runner, agent, input, options }: RunRequest): Promise<Result> {
  const context = runContextOf(options);
  const signal = options.signal ? AbortSignal.any([scope.signal, options.signal]) : scope.signal;
  const session = options.session && recordedSession(scope, options.session);
  signal.throwIfAborted();
  installHooks(runner);
  watchModels(runner, scope.agent);
  if (input instanceof RunState) addNotes(scope, input);
  meterUsage(scope, runner, input instanceof RunState ? input.usage : context.usage);
  const all = { ...options, ...(session && { session }), context, signal };
  return places.run({ scope }, () => originalRun.call(runner, agent, input, all));
}

/** Runs and resumes until no approval is left. `drain` reads a streamed run to its end. */
export async function runToCompletion(scope: Scope, request: RunRequest, drain?: Drain): Promise<Result> {
  for (let { input } = request; ; ) {
    const result = await startRun(scope, { ...request, input });
    await drain?.(result as Streamed);
    scope.signal.throwIfAborted();
    request.options.signal?.throwIfAborted();
    if (result.state.getInterruptions().length === 0) return result;
    await resolveApprovals(scope, result.state);
    input = result.state;
  }
}
