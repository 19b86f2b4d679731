import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { type Context, SealboxError } from "../../index.ts";
import { beginRun } from "../recorded.ts";
import { GraphRun, type Invokable } from "./graph-run.ts";
import { patchLangChain } from "./patches.ts";

/** The config of the graph's `invoke`, less `signal`, and two more options. */
export interface RunGraphOptions extends Omit<LangGraphRunnableConfig, "signal" | "runId"> {
  /** One of the runtime's `limiters`, at which each model call waits for its turn. Default: none. */
  readonly limiter?: string | undefined;
  /**
   * Sees each interrupt's value first, with the context of the graph or subgraph that raised it.
   * What it returns resumes that interrupt; `undefined` leaves it to the adapter.
   */
  readonly onInterrupt?: ((value: unknown, ctx: Context) => unknown) | undefined;
}

/**
 * Runs a graph as the work of `ctx`, and resolves with its output once no interrupt is left. Deny rules apply to
 * every tool call, interrupts go to the policy and the inbox, and subgraphs become children. Without a `thread_id` it
 * starts a new thread. A replay repeats no model call and no tool. Rejects with what the graph threw, with the reason
 * of `ctx.signal`, or with `permission_denied` for a denial that the graph cannot receive.
 */
export async function runGraph<Input, Output>(
  ctx: Context,
  graph: Invokable<Input, Output>,
  input: NoInfer<Input> | null,
  options: RunGraphOptions = {},
): Promise<Output> {
  if (typeof graph?.invoke !== "function") {
    throw new SealboxError(
      "invalid",
      "runGraph takes a context, a compiled graph and the input. Call compile() on a StateGraph first.",
    );
  }
  patchLangChain();
  // A thread is identified without its input, since a body may give it another one after a restart, to go on with it.
  const thread: unknown = options.configurable?.thread_id;
  const id = await beginRun(ctx, "run graph", thread === undefined ? { input } : { thread });
  try {
    return (await new GraphRun(ctx, id, graph, options).finish(input)) as Output;
  } catch (error) {
    throw ctx.signal.aborted ? ctx.signal.reason : error;
  }
}
