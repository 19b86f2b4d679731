import type { AGUIEvent, Message, RunFinishedOutcome, TokenUsage } from "@ag-ui/core";
import type { Conversation, Stop } from "../../front-end/conversation.ts";
import type { AgentItem, AgentState, Change, TextItem, ToolItem, UserItem } from "../../front-end/items.ts";
import type { Thread } from "../../front-end/thread.ts";
import { isRecord } from "../../util/json.ts";
import { isFinal } from "../../views/card.ts";
import type { Spend } from "../../views/spend.ts";
import { interruptOf } from "./interrupts.ts";
import { type Attribution, argumentsOf, attribution, resultOf } from "./messages.ts";

type WithPlainType<E> = E extends { type: infer T extends string }
  ? Omit<E, "type"> & { type: `${T}` }
  : never;

/** An event of `@ag-ui/core` whose type is a plain string, so that the package is not needed at run time. */
export type Event = WithPlainType<AGUIEvent>;

function usageBetween(before: Spend, after: Spend): TokenUsage[] {
  const gain = (field: keyof Spend): number => Math.max(0, after[field] - before[field]);
  const [inputTokens, outputTokens] = [gain("input_tokens"), gain("output_tokens")];
  const usage = {
    inputTokens,
    outputTokens,
    totalTokens: inputTokens + outputTokens,
    reasoningTokens: gain("reasoning_tokens"),
    cachedInputTokens: gain("prompt_cache_hit_tokens"),
    cacheWriteInputTokens: gain("prompt_cache_write_tokens"),
  };
  return usage.totalTokens > 0 ? [usage] : [];
}

/** The events of one run. A client wants all that a run opens closed in it, so what goes on is opened again by the next. */
export class Run {
  readonly #thread: Thread;
  readonly #conversation: Conversation;
  readonly #spendBefore: Spend;
  readonly #openTexts = new Set<TextItem>();
  /** The input that the client has for each call. */
  readonly #inputs = new Map<ToolItem, unknown>();
  /** The sub-agents that this run has announced, and whether each is still open. */
  readonly #subagents = new Map<string, boolean>();
  /** The ids of the agents in the client's state. */
  readonly #agents: string[] = [];
  #waiting = false;
  #spend: Spend;

  readonly #by: Attribution;

  constructor(conversation: Conversation) {
    const { thread } = conversation;
    this.#conversation = conversation;
    this.#thread = thread;
    this.#by = attribution(thread.agentId);
    this.#spendBefore = this.#spend = thread.views.meter.subtree(thread.agentId);
  }

  /** The conversation so far. The client's own keys of `state` stay. */
  begin({ messages, before }: { messages: Message[]; before: number | undefined }, state: unknown): Event[] {
    const items = [...this.#thread.items.values()];
    const agents = this.#thread.agents.map(({ state }) => state);
    this.#agents.push(...agents.map(({ id }) => id));
    this.#waiting = this.#conversation.waiting;
    // A client runs only the calls that this run has started, so those that wait for it are announced again.
    const forClient: ToolItem[] = this.#conversation.asks.filter(({ byClient }) => byClient);
    for (const item of items)
      if (item.kind === "tool" && !forClient.includes(item)) this.#inputs.set(item, item.input);
    return [
      { type: "MESSAGES_SNAPSHOT", messages },
      {
        type: "STATE_SNAPSHOT",
        snapshot: {
          ...(isRecord(state) && state),
          sealbox: { agents, spend: this.#spend, waiting: this.#waiting, before },
        },
      },
      ...agents.flatMap((agent) => this.#lifecycle(agent)),
      ...forClient.flatMap((item) => this.#tool(item)),
    ];
  }

  show({ item, delta }: Change): Event[] {
    switch (item.kind) {
      case "user":
        return this.#user(item);
      case "text":
        return delta === undefined ? this.#endText(item) : this.#text(item, delta);
      case "tool":
        return [...this.#tool(item), ...this.#waits()];
      case "agent":
        return [...this.#state(item), ...this.#spent(), ...this.#waits(), ...this.#lifecycle(item.state)];
    }
  }

  finish(stop: Stop, ids: { threadId: string; runId: string }): Event[] {
    const open = stop.why === "asks" ? stop.asks : [];
    const asks = open.filter(({ byClient }) => !byClient);
    // Without this list, a client would take every call that has no result yet for its own, the server's too.
    const forClient = open.length > 0 && { pendingToolCallIds: open.map(({ id }) => id) };
    const last = [...this.#thread.mails.values()].at(-1);
    const interrupts = asks.map((ask) => interruptOf(ask, this.#by(ask.agentId).subagentRunId));
    const outcome: RunFinishedOutcome =
      asks.length > 0
        ? { type: "interrupt", interrupts }
        : stop.why === "cancelled" || last?.stopped
          ? { type: "cancelled" }
          : { type: "success", ...forClient };
    const turn = { id: last?.id, stopped: last?.stopped === true, left_out: last?.leftOut };
    const suspend = (subagentRunId: string): Event => {
      const interruptIds = interrupts
        .filter((each) => each.subagentRunId === subagentRunId)
        .map(({ id }) => id);
      const outcome = { type: "suspended" as const, ...(interruptIds.length > 0 && { interruptIds }) };
      return { type: "SUBAGENT_FINISHED", subagentRunId, outcome };
    };
    return [
      ...[...this.#openTexts].flatMap((item) => this.#endText(item)),
      ...[...this.#subagents].reverse().flatMap(([id, open]) => (open ? [suspend(id)] : [])),
      ...this.#spent(),
      { type: "STATE_DELTA", delta: [{ op: "add", path: "/sealbox/turn", value: turn }] },
      { type: "RUN_FINISHED", ...ids, outcome, usage: usageBetween(this.#spendBefore, this.#spend) },
    ];
  }

  /** A message that came by another way, such as another tab. */
  #user({ id: messageId, text }: UserItem): Event[] {
    return [
      { type: "TEXT_MESSAGE_START", messageId, role: "user" },
      { type: "TEXT_MESSAGE_CONTENT", messageId, delta: text },
      { type: "TEXT_MESSAGE_END", messageId },
    ];
  }

  #text(item: TextItem, delta: string): Event[] {
    const at = { messageId: item.id, ...this.#by(item.agentId) };
    const thought = item.channel === "thought";
    const content: Event = {
      type: thought ? "REASONING_MESSAGE_CONTENT" : "TEXT_MESSAGE_CONTENT",
      ...at,
      delta,
    };
    if (this.#openTexts.has(item)) return [content];
    this.#openTexts.add(item);
    return thought
      ? [
          { type: "REASONING_START", ...at },
          { type: "REASONING_MESSAGE_START", ...at, role: "reasoning" },
          content,
        ]
      : [{ type: "TEXT_MESSAGE_START", ...at, role: "assistant" }, content];
  }

  #endText(item: TextItem): Event[] {
    if (!this.#openTexts.delete(item)) return [];
    const at = { messageId: item.id, ...this.#by(item.agentId) };
    if (item.channel === "answer") return [{ type: "TEXT_MESSAGE_END", ...at }];
    return [
      { type: "REASONING_MESSAGE_END", ...at },
      { type: "REASONING_END", ...at },
    ];
  }

  #tool(item: ToolItem): Event[] {
    const at = { toolCallId: item.id, ...this.#by(item.agentId) };
    const events: Event[] = [];
    // A call that is announced again, as after an edit, has its arguments replaced.
    if (!this.#inputs.has(item) || this.#inputs.get(item) !== item.input) {
      this.#inputs.set(item, item.input);
      events.push({ type: "TOOL_CALL_START", ...at, toolCallName: item.name });
      if (item.input !== undefined)
        events.push({ type: "TOOL_CALL_ARGS", ...at, delta: argumentsOf(item.input) });
      events.push({ type: "TOOL_CALL_END", ...at });
    }
    if (!item.end) return events;
    const { id: messageId, ...result } = resultOf(item.id, item.end);
    return [...events, { type: "TOOL_CALL_RESULT", ...at, messageId, ...result }];
  }

  #waits(): Event[] {
    const value = this.#conversation.waiting;
    if (value === this.#waiting) return [];
    this.#waiting = value;
    return [{ type: "STATE_DELTA", delta: [{ op: "replace", path: "/sealbox/waiting", value }] }];
  }

  #state({ state }: AgentItem): Event[] {
    const known = this.#agents.indexOf(state.id);
    const [op, index] =
      known < 0 ? (["add", this.#agents.push(state.id) - 1] as const) : (["replace", known] as const);
    return [{ type: "STATE_DELTA", delta: [{ op, path: `/sealbox/agents/${index}`, value: state }] }];
  }

  #spent(): Event[] {
    const value = this.#thread.views.meter.subtree(this.#thread.agentId);
    if (value === this.#spend) return [];
    this.#spend = value;
    return [{ type: "STATE_DELTA", delta: [{ op: "replace", path: "/sealbox/spend", value }] }];
  }

  #lifecycle({ id: subagentRunId, parent_id, label, type, status, summary }: AgentState): Event[] {
    if (subagentRunId === this.#thread.agentId) return [];
    const open = this.#subagents.get(subagentRunId);
    if (open === undefined && !isFinal(status)) {
      this.#subagents.set(subagentRunId, true);
      // A detached agent's parent may have ended in an earlier run, and then cannot be named.
      const parent = this.#subagents.has(parent_id) && { parentSubagentRunId: parent_id };
      return [{ type: "SUBAGENT_STARTED", subagentRunId, name: type, description: label, ...parent }];
    }
    if (!open || !isFinal(status)) return [];
    this.#subagents.set(subagentRunId, false);
    return status === "completed"
      ? [{ type: "SUBAGENT_FINISHED", subagentRunId, result: summary, outcome: { type: "success" } }]
      : [{ type: "SUBAGENT_ERROR", subagentRunId, code: status, message: summary || `It was ${status}.` }];
  }
}
