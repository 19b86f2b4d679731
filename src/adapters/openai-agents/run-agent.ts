import {
  Agent,
  type AgentInputItem,
  type NonStreamRunOptions,
  Runner,
  type RunResult,
  type RunStreamEvent,
  ToolCallError,
} from "@openai/agents";
import { type Context, type Route, SealboxError } from "../../index.ts";
import { isDenial } from "./deny.ts";
import { trackNestedRuns } from "./nested.ts";
import { type Options, runToCompletion, type Streamed } from "./run-loop.ts";
import { type AnyAgent, closeScope, createScope } from "./scope.ts";

/** Whatever the SDK's own `run` takes as an agent. */
type Runnable = Parameters<Runner["run"]>[0];

/** The SDK's run options, less `stream` and `signal`, and five more. */
export interface RunAgentOptions<TContext = undefined, TAgent extends Runnable = Runnable>
  extends Omit<NonStreamRunOptions<TContext, TAgent>, "stream" | "signal"> {
  /**
   * Names the run among the agent's steps, and records its state whenever it stops for approvals and when it ends.
   * After a restart it goes on from the last of those, under today's instructions and models.
   */
  readonly id?: string | undefined;
  /** One of the runtime's `limiters`, at which each model call waits for its turn, in nested runs too. */
  readonly limiter?: string | undefined;
  /** Default: a `Runner` with no configuration. */
  readonly runner?: Runner | undefined;
  /** Names an agent's provider and model, for its price. By default, `openai` and the model's name. */
  readonly route?: ((agent: Runnable) => Route | undefined) | undefined;
  /** Streams the run, and gets its events in order, across approvals. A throw ends the run. */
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

/**
 * Runs an OpenAI agent as the work of `ctx`, and resolves with the result once no approval is left.
 * Deny rules apply to every tool call, calls that need approval go to the policy and the inbox, and a
 * denial goes back to the model. Nested runs become children. Rejects with what the run threw, with the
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
  if (id === undefined) ctx.external.hold("Its run is not recorded.");
  const scope = createScope(ctx, agent as AnyAgent, { top: ctx, route, limiter });
  const drain = async (run: Streamed): Promise<void> => {
    // If `onEvent` throws, nobody awaits this.
    run.completed.catch(() => undefined);
    for await (const event of run) await onEvent?.(event);
    await run.completed;
  };
  const request = {
    id,
    runner,
    agent: scope.agent,
    input,
    options: { ...rest, stream: !!onEvent } as Options,
  };
  try {
    return (await runToCompletion(scope, request, onEvent && drain)) as RunResult<TContext, TAgent>;
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason;
    throw error instanceof ToolCallError && isDenial(error.error) ? error.error : error;
  } finally {
    closeScope(scope);
  }
}
