import type { LanguageModel, Tool, ToolSet } from "ai";
import { type Context, type Route, SealboxError } from "../../../index.ts";
import { openTeam } from "../built-ins/built-in.ts";
import type { ToolOptions } from "./approvals.ts";
import { bindModel } from "./model.ts";
import { oldRunOf } from "./old-replies.ts";
import type { ModelCallOptions } from "./operation.ts";
import { Steering } from "./steering.ts";
import { StepTimer } from "./timeouts.ts";
import { bindToolLoopAgents } from "./tool-loop-agent.ts";
import { bindTool } from "./tools.ts";
import type { Binding, Model } from "./types.ts";

export interface ContextOptions<Tools extends ToolSet = ToolSet> extends ModelCallOptions {
  /** A model of a provider, or an id such as `"anthropic/claude-haiku-4.5"` for the SDK's default provider. */
  readonly model: LanguageModel;
  /**
   * Each call of one goes through the policy, unless it is built in, as `teamTools` are, or has no `execute`.
   * Default: none.
   */
  readonly tools?: Tools | undefined;
  /** Options of `ctx.tool` by tool name, such as `idempotent` and `timeoutMs`. */
  readonly toolOptions?: { readonly [Name in keyof NoInfer<Tools>]?: ToolOptions } | undefined;
  /** Fields that replace those read from the model, such as `billing_mode: "local"`. */
  readonly route?: Partial<Route> | undefined;
  /**
   * Whether replies are kept in the journal, to be given again after a restart. With `false`, a worker cannot let go
   * of the agent while it waits. Default `true`.
   */
  readonly replay?: boolean | undefined;
  /**
   * The time for one model call and its tools, in place of the SDK's `timeout.stepMs`. Time spent waiting for a
   * person does not count. Default: no limit.
   */
  readonly stepMs?: number | undefined;
  /**
   * Names the run among the agent's others. A replay gives it the replies kept under this id, whatever its prompt.
   * Default: a run is known by its first prompt.
   */
  readonly id?: string | undefined;
  /** Whether mail to the agent joins the prompt of the next model call. The run's answer is its reply. Default `false`, and always on with `teamTools`. */
  readonly steer?: boolean | undefined;
}

export interface ContextSettings<Tools extends ToolSet = ToolSet> {
  /** The given model, whose calls now count as the agent's and are kept in its journal. */
  readonly model: Model;
  /** The given tools, which now go through the policy. */
  readonly tools: Tools;
  /** Aborted when the agent stops, or when a step takes longer than `stepMs`. */
  readonly abortSignal: AbortSignal;
  /** 0 with `retry` or `limiter`, which take the place of the SDK's own retries. */
  readonly maxRetries?: number;
}

/**
 * Settings to spread into `generateText`, `streamText` or a `ToolLoopAgent`, which make the run part of
 * this agent. Each model call is counted and recorded as it ends, before its tools run, and none starts
 * once the agent is stopped. Tools go through `ctx.tool`; a denial is the tool's error, which the model reads.
 */
export function withContext<Tools extends ToolSet = Record<never, never>>(
  ctx: Context,
  options: ContextOptions<Tools>,
): ContextSettings<Tools> {
  const steer = openTeam(ctx, options?.tools) || options?.steer;
  return bindRun(ctx, options, steer ? new Steering(ctx, { fromStep: 0, replies: true }) : undefined);
}

/** `withContext`, for a caller that decides how mail steers the run, and what else stops it. */
export function bindRun<Tools extends ToolSet>(
  ctx: Context,
  { model, tools, toolOptions, route, replay = true, stepMs, id, retry, limiter }: ContextOptions<Tools>,
  steering: Binding["steering"],
  { signal, quiet }: { readonly signal?: AbortSignal | undefined; readonly quiet?: boolean } = {},
): ContextSettings<Tools> {
  if (id !== undefined && typeof id !== "string")
    throw new SealboxError("invalid", "withContext takes a string as its id.");
  if (stepMs !== undefined && !(stepMs > 0)) {
    throw new SealboxError("invalid", "withContext takes a stepMs above 0, in milliseconds.");
  }
  const steps = stepMs === undefined ? undefined : new StepTimer(stepMs);
  const binding: Binding = {
    ctx,
    id,
    replay,
    stepMs,
    given: new Map(Object.entries<Tool>(tools ?? {})),
    tools: {},
    bind: (name, tool) => bindTool(binding, { name, tool, options: toolOptions?.[name] }),
    steering,
    quiet,
    old: replay ? oldRunOf(ctx, id) : undefined,
    origins: new Map(),
    notes: new Map(),
    steps,
  };
  for (const [name, tool] of binding.given) binding.tools[name] = binding.bind(name, tool);
  const boundModel = bindModel(binding, model, { route, retry, limiter });
  bindToolLoopAgents(boundModel, binding);
  return {
    model: boundModel,
    tools: binding.tools as Tools,
    abortSignal:
      steps || signal
        ? AbortSignal.any([ctx.signal, steps?.signal ?? ctx.signal, signal ?? ctx.signal])
        : ctx.signal,
    ...((retry !== undefined || limiter !== undefined) && { maxRetries: 0 }),
  };
}
