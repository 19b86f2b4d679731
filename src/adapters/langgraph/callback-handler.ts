import { AsyncLocalStorage } from "node:async_hooks";
import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from "@langchain/core/callbacks/base";
import type { Serialized } from "@langchain/core/load/serializable";
import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { isGraphInterrupt, isParentCommand } from "@langchain/langgraph";
import type { ModelMessage } from "../../index.ts";
import { parseJsonOrText } from "../json.ts";
import { ModelCallReport } from "../model-call.ts";
import { keyOf } from "../recorded.ts";
import { confirmToolStart, startToolCall } from "./deny.ts";
import { addNote } from "./feedback.ts";
import { messageOf, partsOf, replyOf, resultOf } from "./messages.ts";
import type { RunningTool, Scope, ToolCall } from "./scope.ts";
import { ModelRun } from "./usage.ts";

type Metadata = Record<string, unknown> | undefined;

interface Run {
  readonly scope: Scope;
  /** The key of the tool call that it is part of. */
  readonly within?: string | undefined;
  /** Set on the run of a graph itself. */
  readonly graph?: "top" | "sub";
  readonly call?: ModelRun;
  readonly report?: ModelCallReport;
  /** A model call's turn at the limiter. */
  readonly turn?: { release(error?: unknown): void } | undefined;
  readonly tool?: { readonly key: string; readonly open: RunningTool };
}

/**
 * Names the execution of a node within its graph, and is the same after a resume and in a replay, where LangGraph's
 * own ids are new. Absent outside any node.
 */
function taskOf(metadata: Metadata): string | undefined {
  const { langgraph_checkpoint_ns: names, langgraph_step: step, langgraph_path: path } = metadata ?? {};
  if (typeof names !== "string") return undefined;
  const branch = [path].flat(Infinity as 1).filter((part) => typeof part === "number");
  return JSON.stringify([names.replace(/:[\w-]{36}(\|\d+)?/g, ""), step, branch]);
}

/** Set while a model call runs that has waited for the budget already. */
export const admitted: AsyncLocalStorage<true> = new AsyncLocalStorage();

/** The name of each tool, by the serialized form that a callback gets of it. */
export const toolNames: WeakMap<Serialized, string> = new WeakMap();

/** The tags with which a graph keeps a model call out of its own stream of messages. */
const NO_STREAM = new Set(["nostream", "langsmith:nostream"]);

const isGraph = ({ id }: Serialized): boolean => id[0] === "langgraph" && id[1] === "pregel";

/** A runnable made with `asTool` sends no tool callbacks. Its first step has this after the tool's name. */
const PARSE_STEP = ":parse_input";

function runnableCall(step: string, inputs: unknown): ToolCall {
  const name = step.slice(0, -PARSE_STEP.length);
  const { type, args, id } = Object(inputs) as { type?: unknown; args?: unknown; id?: string };
  return type === "tool_call" ? { name, input: args, callId: id } : { name, input: inputs };
}

/** What a subgraph said last. Its whole state can be large, and need not be JSON. */
function summaryOf(state: unknown): string | undefined {
  const messages = (state as { messages?: unknown } | null | undefined)?.messages;
  const text: unknown = Array.isArray(messages) ? messages.at(-1)?.text : undefined;
  return typeof text === "string" ? text : undefined;
}

/** Follows one invocation of a graph through LangChain's callbacks. */
export class GraphCallbackHandler extends BaseCallbackHandler {
  override name = "sealbox";
  // LangChain awaits this handler, so a budget stops the graph before its next step, and rethrows its
  // errors, so a throw keeps that step from running.
  override awaitHandlers = true;
  override raiseError = true;
  // With this, `invoke` streams from a model that can, and the handler hears each token.
  readonly lc_prefer_streaming = true;
  readonly #root: Scope;
  readonly #limiter: string | undefined;
  readonly #runs = new Map<string, Run>();
  readonly #owners = new Map<string, Scope>();
  readonly #subgraphsOfTask = new Map<string, number>();

  constructor(root: Scope, limiter: string | undefined) {
    super();
    this.#limiter = limiter;
    this.#root = root;
  }

  /** The default makes a new handler, which would know none of the runs. */
  override copy(): this {
    return this;
  }

  /** The innermost graph that an interrupt came from. */
  ownerOf(interruptId: string): Scope {
    return this.#owners.get(interruptId) ?? this.#root;
  }

  /** Where a call is made: in which graph, and a key for its node and the tool around it. */
  placeOf(parentId: string | undefined, metadata: Metadata): { scope: Scope; key: unknown[] } {
    const scope = this.#scopeOf(parentId);
    return { scope, key: [scope.key, taskOf(metadata), this.#runs.get(parentId ?? "")?.within] };
  }

  /** Ends the calls that are still open, since LangGraph does not wait for its nodes after an abort or an error. */
  end(): void {
    for (const { tool, report, call, turn } of this.#runs.values()) {
      turn?.release();
      tool?.open.complete(false);
      call?.cutOff();
      report?.fail(this.#root.ctx.signal.reason ?? new Error("The graph ended before the model replied."));
    }
  }

  #scopeOf(parentId: string | undefined): Scope {
    return this.#runs.get(parentId ?? "")?.scope ?? this.#root;
  }

  #enter(parentId: string | undefined): Scope {
    const scope = this.#scopeOf(parentId);
    scope.ctx.signal.throwIfAborted();
    return scope;
  }

  #take(id: string): Run | undefined {
    const run = this.#runs.get(id);
    this.#runs.delete(id);
    return run;
  }

  async #startTool(
    id: string,
    parentId: string | undefined,
    call: ToolCall,
    metadata: Metadata,
  ): Promise<void> {
    const scope = this.#enter(parentId);
    const key = keyOf([taskOf(metadata), call.name, call.callId, call.input]);
    await confirmToolStart(scope, call, key);
    const open = scope.resumeTool(key) ?? startToolCall(scope, call, key);
    this.#runs.set(id, { scope, within: key, tool: { key, open } });
  }

  // The declared type names these parameters in another order than they are passed.
  override async handleChainStart(
    chain: Serialized,
    inputs: unknown,
    id: string,
    parentId?: string,
    _tags?: string[],
    metadata?: Metadata,
    _type?: string,
    name?: string,
  ): Promise<void> {
    // LangGraph stops by itself on the root's signal, and LangChain logs each throw.
    const scope = this.#root.ctx.signal.aborted ? this.#scopeOf(parentId) : this.#enter(parentId);
    if (parentId && name?.endsWith(PARSE_STEP))
      await this.#startTool(parentId, parentId, runnableCall(name, inputs), metadata);
    const { within, graph } = this.#runs.get(parentId ?? "") ?? {};
    const task = taskOf(metadata) && keyOf([scope.key, taskOf(metadata), within]);
    if (task === undefined || !isGraph(chain)) {
      // A node that is retried calls its subgraphs from the first again.
      if (task && graph) this.#subgraphsOfTask.delete(task);
      this.#runs.set(id, { scope, within, graph: isGraph(chain) ? "top" : undefined });
      return;
    }
    const nth = this.#subgraphsOfTask.get(task) ?? 0;
    this.#subgraphsOfTask.set(task, nth + 1);
    const label = name && name !== "LangGraph" ? name : (metadata?.langgraph_node as string | undefined);
    this.#runs.set(id, { scope: scope.subgraph(`${task} ${nth}`, label), graph: "sub" });
  }

  override handleChainEnd(outputs: unknown, id: string): void {
    if (this.#runs.get(id)?.tool) this.handleToolEnd(outputs, id);
    const run = this.#take(id);
    if (run?.graph === "sub") run.scope.end((child) => child.complete(summaryOf(outputs)));
  }

  override handleChainError(error: unknown, id: string): void {
    if (this.#runs.get(id)?.tool) this.handleToolError(error, id);
    const run = this.#take(id);
    if (!run) return;
    if (isGraphInterrupt(error)) {
      for (const { id } of error.interrupts) if (id && !this.#owners.has(id)) this.#owners.set(id, run.scope);
    } else if (run.graph === "sub") {
      run.scope.end((child) => (isParentCommand(error) ? child.complete() : child.fail(error)));
    }
  }

  async #startModel(
    id: string,
    parentId: string | undefined,
    tags: string[] | undefined,
    metadata: Metadata,
    prompt: () => ModelMessage[],
  ): Promise<void> {
    const scope = this.#enter(parentId);
    if (!admitted.getStore()) await scope.ctx.ready();
    const turn = this.#limiter === undefined ? undefined : await scope.ctx.external.limit(this.#limiter);
    const call = new ModelRun(scope.ctx, metadata);
    const silent = tags?.some((tag) => NO_STREAM.has(tag));
    this.#runs.set(id, {
      scope,
      call,
      turn,
      report: new ModelCallReport(scope.ctx, call.route.model, prompt, silent),
    });
  }

  override handleLLMStart(
    _model: Serialized,
    prompts: string[],
    id: string,
    parentId?: string,
    _extra?: unknown,
    tags?: string[],
    metadata?: Metadata,
  ): Promise<void> {
    return this.#startModel(id, parentId, tags, metadata, () =>
      prompts.map((content) => ({ role: "user", content })),
    );
  }

  override handleChatModelStart(
    _model: Serialized,
    messages: BaseMessage[][],
    id: string,
    parentId?: string,
    _extra?: unknown,
    tags?: string[],
    metadata?: Metadata,
  ): Promise<void> {
    return this.#startModel(id, parentId, tags, metadata, () => messages.flat().map(messageOf));
  }

  override handleLLMNewToken(
    text: string,
    _index: unknown,
    id: string,
    _parentId?: string,
    _tags?: string[],
    fields?: HandleLLMNewTokenCallbackFields,
  ): void {
    this.#runs.get(id)?.call?.addChunk(fields?.chunk);
    const message = (fields?.chunk as Partial<ChatGeneration> | undefined)?.message;
    const parts = message ? partsOf(message) : [{ type: "text" as const, text }];
    for (const part of parts.length > 0 ? parts : [undefined]) this.#runs.get(id)?.report?.stream(part);
  }

  override handleLLMEnd(
    output: LLMResult,
    id: string,
    _parentId?: string,
    _tags?: string[],
    extra?: Metadata,
  ): void {
    const run = this.#take(id);
    run?.turn?.release();
    const source_id = extra?.cached ? undefined : run?.call?.finish(output);
    run?.report?.complete({ ...replyOf(output), source_id });
  }

  override handleLLMError(error: unknown, id: string): void {
    const run = this.#take(id);
    run?.turn?.release(error);
    run?.call?.fail(error);
    run?.report?.fail(error);
  }

  override handleToolStart(
    tool: Serialized,
    input: string,
    id: string,
    parentId?: string,
    _tags?: string[],
    metadata?: Metadata,
    runName?: string,
    callId?: string,
  ): Promise<void> {
    const name = toolNames.get(tool) ?? runName ?? tool.id.at(-1) ?? "tool";
    const call = { name, input: parseJsonOrText(input), callId };
    return this.#startTool(id, parentId, call, metadata);
  }

  override handleToolEnd(output: unknown, id: string): void {
    const open = this.#take(id)?.tool?.open;
    open?.complete(!(ToolMessage.isInstance(output) && output.status === "error"), {
      result: resultOf(output),
    });
    if (open?.note) addNote(output, open.note);
  }

  override handleToolError(error: unknown, id: string): void {
    const { scope, tool } = this.#take(id) ?? {};
    if (!scope || !tool) return;
    if (isGraphInterrupt(error)) scope.pauseTool(tool.key, tool.open);
    else {
      tool.open.complete(isParentCommand(error), isParentCommand(error) ? undefined : { error });
      if (tool.open.note) addNote(error, tool.open.note);
    }
  }

  override handleRetrieverStart(_retriever: Serialized, _query: string, id: string, parentId?: string): void {
    this.#runs.set(id, { scope: this.#scopeOf(parentId) });
  }

  override handleRetrieverEnd(_documents: unknown, id: string): void {
    this.#take(id);
  }

  override handleRetrieverError(_error: unknown, id: string): void {
    this.#take(id);
  }
}
