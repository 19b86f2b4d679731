import { randomUUID } from "node:crypto";
import type { Callbacks } from "@langchain/core/callbacks/manager";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { Command, INTERRUPT, isInterrupted, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { type Context, SealboxError } from "../../index.ts";
import { GraphCallbackHandler } from "./callback-handler.ts";
import { trackToolNames, unwrapDenial } from "./deny.ts";
import { Interrupts } from "./interrupts.ts";
import { Scope } from "./scope.ts";

/** A compiled graph, an entrypoint, or an agent from `createAgent`. */
interface Invokable<Input, Output> {
  invoke(input: Input, config?: never): Promise<Output>;
}

/** The config of the graph's `invoke`, less `signal`, and two more options. */
export interface RunGraphOptions extends Omit<LangGraphRunnableConfig, "signal" | "runId"> {
  /** One of the runtime's `limiters`, at which each model call waits for its turn. */
  readonly limiter?: string | undefined;
  /**
   * Sees each interrupt's value first, with the context of the graph or subgraph that raised it.
   * What it returns resumes that interrupt; `undefined` leaves it to the adapter.
   */
  readonly onInterrupt?: ((value: unknown, ctx: Context) => unknown) | undefined;
}

function withHandler(callbacks: Callbacks | undefined, handler: GraphCallbackHandler): Callbacks {
  if (callbacks === undefined || Array.isArray(callbacks)) return [...(callbacks ?? []), handler];
  return callbacks.copy([handler]);
}

/** An agent spawned from a node inherits that node's config, which would make its graph a subgraph of the other. */
function withoutParentConfig<T>(run: () => T): T {
  return AsyncLocalStorageProviderSingleton.getInstance().run(undefined, run);
}

/**
 * Runs a graph as the work of `ctx`, and resolves with its output once no interrupt is left.
 * Deny rules apply to every tool call, interrupts go to the policy and the inbox, and subgraphs become
 * children. Without a `thread_id` it starts a new thread. Rejects with what the graph threw, with the
 * reason of `ctx.signal`, or with `permission_denied` for a denial that the graph cannot receive.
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
      "runGraph takes a context, a compiled graph and the input. Call compile({ checkpointer }) on a StateGraph first.",
    );
  }
  trackToolNames();
  // Nothing shows whether the checkpointer outlives the process, or the body goes on with the same thread.
  ctx.external.hold("Its run is not recorded.");
  const { onInterrupt, limiter, callbacks, ...rest } = options;
  const root = new Scope(ctx);
  const interrupts = new Interrupts(root, onInterrupt);
  const configurable: Record<string, unknown> = { ...rest.configurable };
  configurable.thread_id ??= randomUUID();
  let handler: GraphCallbackHandler | undefined;
  try {
    for (let next: unknown = input; ; ) {
      ctx.signal.throwIfAborted();
      const current = new GraphCallbackHandler(root, limiter);
      handler = current;
      const config = {
        ...rest,
        configurable: { ...configurable },
        callbacks: withHandler(callbacks, current),
        // LangGraph leaves listeners on the signal that it is given.
        signal: AbortSignal.any([ctx.signal]),
        // Only in this mode does `invoke` return the interrupts.
        streamMode: "values",
      };
      const output = await withoutParentConfig(() => graph.invoke(next as Input, config as never));
      const raised = isInterrupted(output) ? output[INTERRUPT].filter(({ id }) => id !== undefined) : [];
      if (raised.length === 0) return output;
      const resume = await interrupts.answer(raised, (id) => current.ownerOf(id));
      next = Object.keys(resume).length > 0 ? new Command({ resume }) : null;
      // With it, each resume would go back to that checkpoint.
      delete configurable.checkpoint_id;
    }
  } catch (error) {
    throw ctx.signal.aborted ? ctx.signal.reason : unwrapDenial(error);
  } finally {
    handler?.abandonTools();
    root.end(() => undefined);
  }
}
