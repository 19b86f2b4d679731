import type { Callbacks } from "@langchain/core/callbacks/manager";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { type BaseCheckpointSaver, Command, INTERRUPT, isInterrupted } from "@langchain/langgraph";
import type { Context } from "../../index.ts";
import { GraphCallbackHandler } from "./callback-handler.ts";
import { RunCheckpointer } from "./checkpoints.ts";
import { unwrapDenial } from "./deny.ts";
import { Interrupts, type Raised } from "./interrupts.ts";
import type { RunGraphOptions } from "./run-graph.ts";
import { newScopeState, Scope, type ScopeState } from "./scope.ts";
import { pack, unpack } from "./values.ts";

/** A compiled graph, an entrypoint, or an agent from `createAgent`. */
export interface Invokable<Input, Output> {
  invoke(input: Input, config?: never): Promise<Output>;
}

/** How an invocation ended. */
type Stop = { readonly output: unknown } | { readonly raised: readonly Raised[] };

function withHandler(callbacks: Callbacks | undefined, handler: GraphCallbackHandler): Callbacks {
  if (callbacks === undefined || Array.isArray(callbacks)) return [...(callbacks ?? []), handler];
  return callbacks.copy([handler]);
}

/** An agent spawned from a node inherits that node's config, which would make its graph a subgraph of the other. */
function withoutParentConfig<T>(run: () => T): T {
  return AsyncLocalStorageProviderSingleton.getInstance().run(undefined, run);
}

/**
 * One `runGraph`. Each invocation up to an interrupt is an operation, and so is each round of answers. Both store
 * where they left the run, so a replay runs no node of an invocation that has ended.
 */
export class GraphRun {
  readonly #ctx: Context;
  readonly #id: string;
  readonly #graph: Invokable<never, unknown>;
  readonly #options: RunGraphOptions;
  readonly #state: ScopeState;
  readonly #root: Scope;
  readonly #users: BaseCheckpointSaver | undefined;
  readonly #configurable: Record<string, unknown>;

  constructor(ctx: Context, id: string, graph: Invokable<never, unknown>, options: RunGraphOptions) {
    const { checkpointer } = graph as { checkpointer?: BaseCheckpointSaver | boolean };
    this.#ctx = ctx;
    this.#id = id;
    this.#graph = graph;
    this.#options = options;
    this.#state = newScopeState(id);
    this.#root = new Scope(this.#state, ctx);
    this.#users = typeof checkpointer === "object" ? checkpointer : undefined;
    this.#configurable = { ...options.configurable, thread_id: options.configurable?.thread_id ?? id };
  }

  /** Invokes and resumes the graph until no interrupt is left, and gives its output. */
  async finish(input: unknown): Promise<unknown> {
    const checkpointer = new RunCheckpointer(this.#users, await this.#head(input));
    const interrupts = new Interrupts(this.#root, this.#options.onInterrupt);
    for (let next = input; ; ) {
      const stop = await this.#perform("graph", () => this.#invoke(next, checkpointer), checkpointer);
      if ("output" in stop) return stop.output;
      const raised = new Map(stop.raised.map((interrupt) => [interrupts.count(interrupt), interrupt]));
      const resume = await this.#perform("answers", () => interrupts.answer(raised));
      next = Object.keys(resume).length > 0 ? new Command({ resume }) : null;
      // With it, each resume would go back to that checkpoint.
      delete this.#configurable.checkpoint_id;
    }
  }

  /** Where the thread stands in the graph's own checkpointer as the run begins. */
  async #head(input: unknown): Promise<string | undefined> {
    const [users, thread_id] = [this.#users, this.#options.configurable?.thread_id];
    if (!users || thread_id === undefined) return undefined;
    const read = async (): Promise<string | undefined> =>
      (await users.getTuple({ configurable: { thread_id, checkpoint_ns: "" } }))?.checkpoint.id;
    const head = await this.#ctx.external.operation("thread", read, { input: this.#id });
    return input === null ? "latest" : head;
  }

  async #perform<T extends object>(
    name: string,
    run: () => Promise<T>,
    checkpointer?: RunCheckpointer,
  ): Promise<T> {
    let value: T | undefined;
    const perform = async () => {
      try {
        value = await run();
      } catch (error) {
        this.#root.end();
        throw unwrapDenial(error);
      }
      const needed = "raised" in value || this.#users !== undefined;
      const checkpoints = needed ? await checkpointer?.save() : undefined;
      return { value: await pack(value), state: structuredClone(this.#state), checkpoints };
    };
    const saved = await this.#ctx.external.operation(name, perform, { input: this.#id });
    if (value) return value;
    Object.assign(this.#state, structuredClone(saved.state));
    if (saved.checkpoints) await checkpointer?.restore(saved.checkpoints);
    return unpack<T>(saved.value);
  }

  async #invoke(input: unknown, checkpointer: RunCheckpointer): Promise<Stop> {
    const { onInterrupt: _, limiter, callbacks, ...rest } = this.#options;
    const handler = new GraphCallbackHandler(this.#root, limiter);
    const config = {
      ...rest,
      // This is how LangGraph lends a checkpointer to a subgraph, and how its own server gives one to a graph.
      configurable: { ...this.#configurable, __pregel_checkpointer: checkpointer },
      callbacks: withHandler(callbacks, handler),
      // LangGraph leaves listeners on the signal that it is given.
      signal: AbortSignal.any([this.#ctx.signal]),
      // Only in this mode does `invoke` return the interrupts.
      streamMode: "values",
    };
    const output = await withoutParentConfig(() =>
      this.#graph.invoke(input as never, config as never),
    ).finally(() => handler.end());
    const raised = new Map<string, Raised>();
    for (const { id, ...interrupt } of isInterrupted(output) ? output[INTERRUPT] : [])
      if (id !== undefined) raised.set(id, { ...interrupt, id, owner: handler.ownerOf(id).key });
    if (raised.size > 0) return { raised: [...raised.values()] };
    this.#root.end();
    return { output };
  }
}
