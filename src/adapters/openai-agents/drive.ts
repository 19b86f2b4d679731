import {
  type AgentInputItem,
  type NonStreamRunOptions,
  RunContext,
  Runner,
  type RunResult,
  RunState,
  type StreamedRunResult,
} from "@openai/agents";
import { settle } from "./approvals.ts";
import { listen } from "./hooks.ts";
import { type Scope, type SomeAgent, scopes } from "./scope.ts";
import { meter } from "./usage.ts";

export type Input = string | AgentInputItem[] | RunState<unknown, SomeAgent>;
export type Options = Omit<NonStreamRunOptions<unknown>, "stream"> & { stream?: boolean };
export type Streamed = StreamedRunResult<unknown, SomeAgent>;
export type Result = RunResult<unknown, SomeAgent> | Streamed;
export type Run = (this: Runner, agent: SomeAgent, input: Input, options?: Options) => Promise<Result>;

export interface Job {
  readonly runner: Runner;
  readonly agent: SomeAgent;
  readonly input: Input;
  readonly options: Options;
}

/** `Runner.run` as it is before `adoptNestedRuns` wraps it. */
export const plainRun: Run = Runner.prototype.run as Run;

/** Starts or resumes a run in `scope`: metered, reported, and stopped with the scope's agent. */
export function start(scope: Scope, { runner, agent, input, options }: Job): Promise<Result> {
  const context = options.context instanceof RunContext ? options.context : new RunContext(options.context);
  const signal = options.signal ? AbortSignal.any([scope.ctx.signal, options.signal]) : scope.ctx.signal;
  signal.throwIfAborted();
  listen(runner);
  meter(scope, runner, input instanceof RunState ? input.usage : context.usage);
  return scopes.run(scope, () => plainRun.call(runner, agent, input, { ...options, context, signal }));
}

/** Runs and resumes until no approval is left. `drain` reads a streamed run to its end. */
export async function drive(
  scope: Scope,
  job: Job,
  drain?: (run: Streamed) => Promise<void>,
): Promise<Result> {
  for (let { input } = job; ; ) {
    const result = await start(scope, { ...job, input });
    await drain?.(result as Streamed);
    scope.ctx.signal.throwIfAborted();
    job.options.signal?.throwIfAborted();
    if (result.interruptions.length === 0) return result;
    await settle(scope, result.state);
    input = result.state;
  }
}
