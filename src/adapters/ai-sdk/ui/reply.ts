import type { UIMessageChunk } from "ai";
import type { Conversation, Stop } from "../../../front-end/conversation.ts";
import type { AgentItem, Ask, Change, Item, TextItem, ToolItem, UserItem } from "../../../front-end/items.ts";
import type { Thread } from "../../../front-end/thread.ts";
import { defined } from "../../../util/json.ts";

const REPLY = "-reply";

/** The id of the mail that an assistant's message answers. Any other id comes back as it is. */
export const mailIdOf = (messageId: string): string =>
  messageId.endsWith(REPLY) ? messageId.slice(0, -REPLY.length) : messageId;

/** What a tool part of the front end's has come to. `refused` means that the user said no in it. */
export type PartState = "open" | "refused" | "ended";

const partType = ({ channel }: TextItem): "text" | "reasoning" =>
  channel === "thought" ? "reasoning" : "text";

/** The chunks of one assistant's message, which holds what follows a user's. They are those that versions 6 and 7 share. */
export class Reply {
  readonly #thread: Thread;
  readonly #conversation: Conversation;
  readonly mail: UserItem | undefined;
  readonly #isLast: boolean;
  readonly #openTexts = new Set<TextItem>();
  /** The state of each tool part that the front end has. */
  readonly #tools: Map<string, PartState>;
  #todo: string | undefined;

  /** Without a `mail`, it is what the agent did before the first. `tools` are the parts of a message that is continued. */
  constructor(
    conversation: Conversation,
    mail: UserItem | undefined,
    tools = new Map<string, PartState>(),
    isLast = true,
  ) {
    this.#conversation = conversation;
    this.#thread = conversation.thread;
    this.#isLast = isLast;
    this.mail = mail;
    this.#tools = tools;
  }

  get id(): string {
    return `${this.mail?.id ?? "first"}${REPLY}`;
  }

  /** The new step keeps `useChat` from posting the answers of the last one again. */
  begin(): UIMessageChunk[] {
    return [{ type: "start", messageId: this.id }, { type: "start-step" }];
  }

  /** Shows items as they stand. */
  replay(items: Iterable<Item>): UIMessageChunk[] {
    return [...items].flatMap((item) =>
      item.kind === "text"
        ? [...this.show({ item, delta: item.text }), ...(item.open ? [] : this.show({ item }))]
        : this.show({ item }),
    );
  }

  show({ item, delta }: Change): UIMessageChunk[] {
    if (item.kind === "agent" && item.state.id === this.#thread.agentId) return this.#showTodo(item);
    if (item.kind === "tool" && this.#tools.has(item.id)) return this.#tool(item);
    if (item.kind === "user" || item.seq < (this.mail?.seq ?? 0)) return [];
    if (item.kind === "tool") return item.asking ? [] : this.#tool(item);
    if (item.kind === "agent") return this.#subagent(item.state.id);
    if (item.agentId !== this.#thread.agentId) return delta === undefined ? [] : this.#subagent(item.agentId);
    return delta === undefined ? this.#endText(item) : this.#text(item, delta);
  }

  /** What the message says beside its parts. */
  get status(): Record<string, unknown> {
    const waiting = this.#isLast && this.#conversation.waiting;
    return { waiting, stopped: this.mail?.stopped === true, left_out: this.mail?.leftOut };
  }

  /** `seq` tells a later request how much of the log the message holds. */
  metadata(): UIMessageChunk {
    const thread = this.#thread;
    return {
      type: "message-metadata",
      messageMetadata: { seq: thread.seq, spend: this.mail && thread.spendOn(this.mail.id), ...this.status },
    };
  }

  /** Ends the parts that stream. */
  close(): UIMessageChunk[] {
    return [...[...this.#openTexts].flatMap((item) => this.#endText(item)), this.metadata()];
  }

  finish(stop: Stop): UIMessageChunk[] {
    const fresh = stop.why === "asks" ? stop.asks.filter(({ id }) => !this.#tools.has(id)) : [];
    // `useChat` posts the answers once every tool of the last step has an answer or an end, so no running one may be in it.
    const step: UIMessageChunk[] = fresh.length > 0 ? [{ type: "finish-step" }, { type: "start-step" }] : [];
    return [
      ...this.close(),
      ...step,
      ...fresh.flatMap((ask) => [this.#input(ask), ...(ask.byClient ? [] : [askFor(ask)])]),
      { type: "finish-step" },
      stop.why === "cancelled"
        ? { type: "abort" }
        : { type: "finish", finishReason: stop.why === "asks" ? "tool-calls" : "stop" },
    ];
  }

  #text(item: TextItem, delta: string): UIMessageChunk[] {
    const more: UIMessageChunk = { type: `${partType(item)}-delta`, id: item.id, delta };
    if (this.#openTexts.has(item)) return [more];
    this.#openTexts.add(item);
    return [{ type: `${partType(item)}-start`, id: item.id }, more];
  }

  #endText(item: TextItem): UIMessageChunk[] {
    return this.#openTexts.delete(item) ? [{ type: `${partType(item)}-end`, id: item.id }] : [];
  }

  /** `providerExecuted` keeps the browser from running any tool but its own that waits, and `null` stands for what the log does not hold. */
  #input(item: ToolItem): UIMessageChunk {
    const { id, name, input = null, agentId, request, forStaff, byClient, asking } = item;
    const shown = forStaff ? undefined : request;
    this.#tools.set(id, "open");
    const touches = shown?.touches as Record<string, string[]> | undefined;
    const about = defined({ agent_id: agentId, kind: request?.kind, why: shown?.why, touches });
    return {
      type: "tool-input-available",
      toolCallId: id,
      toolName: name,
      input,
      title: shown?.title,
      dynamic: !byClient,
      providerExecuted: !(byClient && asking),
      providerMetadata: { sealbox: about },
    };
  }

  #tool(item: ToolItem): UIMessageChunk[] {
    const { id: toolCallId, end } = item;
    const start = this.#tools.has(toolCallId) ? [] : [this.#input(item)];
    const state = this.#tools.get(toolCallId);
    if (!end || state === "ended") return start;
    this.#tools.set(toolCallId, "ended");
    // The SDK takes a part for denied only if the user said no in it, so any other denial is an error.
    if (end.status === "denied" && state === "refused") return [{ type: "tool-output-denied", toolCallId }];
    const about = {
      toolCallId,
      dynamic: !item.byClient,
      providerMetadata: { sealbox: { status: end.status } },
    };
    return [
      ...start,
      "why" in end
        ? { type: "tool-output-error", ...about, errorText: end.why }
        : { type: "tool-output-available", ...about, output: end.result ?? null },
    ];
  }

  /** A sub-agent's text is not the assistant's, so it goes with that agent's state. */
  #subagent(id: string): UIMessageChunk[] {
    const item = this.#thread.agentItem(id);
    if (!item || item.seq < (this.mail?.seq ?? 0)) return [];
    const { latest_text } = this.#thread.views.tree.get(id) ?? {};
    return [{ type: "data-agent", id, data: { ...item.state, latest_text } }];
  }

  #showTodo({ state: { id, todo } }: AgentItem): UIMessageChunk[] {
    const json = JSON.stringify(todo);
    if (json === this.#todo || (this.#todo === undefined && todo.items.length === 0)) return [];
    this.#todo = json;
    return [{ type: "data-todo", id, data: todo }];
  }
}

export function askFor({ id, request }: Ask): UIMessageChunk {
  return { type: "tool-approval-request", approvalId: request.id, toolCallId: id };
}
