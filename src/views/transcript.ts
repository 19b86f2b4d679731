import type { ModelMessage } from "../mailbox/record-schema.ts";
import type { Envelope, MessageOf } from "../mailbox/schema.ts";
import { subjectOf } from "../mailbox/subject.ts";
import { defined } from "../util/json.ts";
import { callKey } from "./meter.ts";
import { RequestsFold } from "./requests.ts";
import { NANO } from "./spend.ts";
import { ToolRuns } from "./tool-runs.ts";
import type { TranscriptEntry } from "./transcript-types.ts";

type Unplaced<E> = E extends unknown ? Omit<E, "seq" | "at"> : never;

/** The text of a reply and of its reasoning. A redactor may have returned anything. */
export function textOfContent(reply: unknown): string {
  if (!Array.isArray(reply)) return typeof reply === "string" ? reply : "";
  return reply.map((part) => textOfContent((part as { text?: unknown } | null)?.text)).join("");
}

/** What one agent did, as a fold of the log. A call's start, end and cost are separate envelopes, and one entry here. */
export class TranscriptFold {
  /** Whether the agent's `child_spawned` was among the envelopes. */
  spawned = false;
  readonly #agentId: string;
  /** By `seq`, in order. */
  readonly #entries = new Map<number, TranscriptEntry>();
  /** The `seq` of the entry that a later envelope adds to, by what the two have in common. */
  readonly #begun = new Map<string, number>();
  /** With the `seq` of each call's entry. */
  #tools = new ToolRuns<number>();
  readonly #requests = new RequestsFold();
  /** The `text` entries since the last reply. */
  readonly #texts: number[] = [];
  #last = 0;
  #retryOf: string | undefined;

  constructor(agentId: string) {
    this.#agentId = agentId;
  }

  apply(envelope: Envelope): void {
    const { message } = envelope;
    if (message.kind === "child_spawned" && message.parent_id === this.#agentId) {
      const { child_id, agent_type, label } = message;
      this.#add(envelope, { type: "child", child_id, agent_type, label });
    } else if (subjectOf(message) === this.#agentId) this.#applyOwn(envelope);
  }

  entries(): TranscriptEntry[] {
    const all = [...this.#entries.values()];
    const calls = all.filter((entry) => entry.type === "model_call");
    // `ctx.usage` may come before or after the reply, so the two are only matched here.
    const costs = new Map(calls.filter((call) => call.usage).map((call) => [call.source_id, call]));
    const named = new Set(calls.filter((call) => !call.usage).map((call) => call.source_id));
    const merged = new Map<TranscriptEntry, TranscriptEntry | undefined>();
    for (const [i, call] of calls.entries()) {
      if (call.usage) continue;
      const following = named.has(calls[i + 1]?.source_id) ? undefined : calls[i + 1];
      const cost = costs.get(call.source_id ?? following?.source_id);
      if (!cost || merged.has(cost)) continue;
      merged.set(call, { ...cost, ...call }).set(cost, undefined);
    }
    return all.flatMap((entry) => (merged.has(entry) ? (merged.get(entry) ?? []) : entry));
  }

  #applyOwn(envelope: Envelope): void {
    const { message } = envelope;
    const add = (entry: Unplaced<TranscriptEntry>, key?: string): void => this.#add(envelope, entry, key);
    for (const seq of this.#tools.cutOffBy(envelope)) this.#update(seq, { cut_off: true });
    switch (message.kind) {
      case "child_spawned":
        // An id may be used again, long after its first agent has ended.
        this.#entries.clear();
        this.#begun.clear();
        this.#tools = new ToolRuns();
        this.#retryOf = message.retry_of;
        this.spawned = true;
        break;
      case "started":
        add({ type: "started", retry_of: this.#retryOf });
        this.#retryOf = undefined;
        break;
      case "progress":
        add({ type: "progress", text: message.status });
        // The agent goes on, so what it threw does not end it.
        this.#begun.delete("thrown");
        break;
      case "text": {
        const { text, channel = "answer" } = message;
        const last = this.#entries.get(this.#last);
        if (last?.type === "text" && last.channel === channel)
          this.#entries.set(last.seq, { ...last, text: last.text + text });
        else add({ type: "text", channel, text });
        break;
      }
      case "recorded":
        if (message.type === "input") add({ type: "input", input: message.data });
        else if (message.type === "value") add({ type: "value", value: message.data });
        else add({ type: "error", error: message.error ?? [] }, "thrown");
        break;
      case "model_call_started": {
        const { model, prompt: items } = message;
        const prompt = items.flatMap((item) =>
          "number" in item ? [item.message as ModelMessage | null] : [],
        );
        const repeated = items.reduce((sum, item) => sum + ("count" in item ? item.count : 0), 0);
        add({ type: "model_call", model, prompt, repeated });
        break;
      }
      case "model_call_completed":
        this.#completeModelCall(envelope, message);
        break;
      case "token_usage": {
        const { route, source_id, usage, cost_nanousd } = message;
        const key = `usage ${callKey(route.provider, source_id)}`;
        const cost = { usage, usd: cost_nanousd === undefined ? undefined : cost_nanousd / NANO };
        if (this.#begun.has(key)) this.#update(this.#begun.get(key), cost);
        else add({ type: "model_call", model: route.model, source_id, ...cost }, key);
        break;
      }
      case "tool_call_started": {
        const { tool_name, step, call_id, input } = message;
        add({ type: "tool_call", tool_name, step, call_id, input });
        this.#tools.start(message, envelope.seq);
        break;
      }
      case "tool_call_completed": {
        const { ok, result, error } = message;
        this.#complete(this.#tools.complete(message), envelope, { ok, result, error });
        break;
      }
      case "tool_call_denied": {
        const { tool_name, why, call_id, input } = message;
        add({ type: "tool_denied", tool_name, why, call_id, input });
        break;
      }
      case "step_completed": {
        const { step_id, ok, duration_ms, result, error } = message;
        add({ type: "step", step_id, ok, duration_ms, result, error });
        break;
      }
      case "request_opened":
        this.#requests.open(message.request);
        add({ type: "request", request: message.request }, `request ${message.request.id}`);
        break;
      case "request_voted":
      case "request_settled": {
        const { request_id: id } = message;
        if (message.kind === "request_voted") this.#requests.vote(message);
        else this.#requests.settle({ ...envelope, message });
        this.#update(this.#begun.get(`request ${id}`), { request: this.#requests.view.get(id) });
        break;
      }
      case "attached":
        add({ type: "attachment", attachment: message.attachment });
        break;
      case "mail_sent":
        add({
          type: "mail",
          mail_id: message.mail_id,
          from: message.from,
          text: message.text,
          ...(message.attachments && { attachments: message.attachments }),
        });
        break;
      case "mail_replied":
        add({
          type: "mail_reply",
          mail_id: message.mail_id,
          text: message.text,
          ...(message.attachments && { attachments: message.attachments }),
        });
        break;
      case "event_taken":
        add({ type: "event", event_id: message.event_id, topic: message.topic });
        break;
      case "event_set_aside":
        add({ type: "event_set_aside", event_id: message.event_id, topic: message.topic, why: message.why });
        break;
      case "interrupted":
        add({ type: "interrupted", reason: message.reason });
        break;
      case "completed":
        add({ type: "ended", status: "completed", summary: message.summary });
        break;
      case "cancelled":
        add({ type: "ended", status: "cancelled", summary: message.reason ?? "" });
        break;
      case "failed": {
        const { error: summary, stopped_by } = message;
        const thrown = this.#entries.get(this.#begun.get("thrown") ?? 0);
        const [error, ...withStacks] = thrown?.type === "error" ? thrown.error : [];
        if (thrown) this.#entries.delete(thrown.seq);
        const causes = withStacks.length > 0 ? withStacks : message.causes;
        add({ type: "ended", status: "failed", summary, stopped_by, error, causes });
        break;
      }
    }
  }

  #completeModelCall(envelope: Envelope, message: MessageOf<"model_call_completed">): void {
    const { started_seq, ok, reply, source_id, finish_reason, error } = message;
    this.#complete(started_seq, envelope, { ok, reply, source_id, finish_reason, error });
    const said = textOfContent(reply);
    for (const seq of this.#texts.splice(0)) {
      const entry = this.#entries.get(seq);
      if (entry?.type === "text" && seq > started_seq && said.includes(entry.text)) this.#entries.delete(seq);
    }
  }

  #add({ seq, at }: Envelope, entry: Unplaced<TranscriptEntry>, key?: string): void {
    this.#entries.set(seq, defined({ seq, at, ...entry }));
    this.#last = seq;
    if (key !== undefined) this.#begun.set(key, seq);
    if (entry.type === "text") this.#texts.push(seq);
  }

  #update(seq: number | undefined, fields: object): void {
    const entry = this.#entries.get(seq ?? 0);
    if (entry) this.#entries.set(entry.seq, { ...entry, ...defined(fields) });
  }

  #complete(seq: number | undefined, { at }: Envelope, fields: object): void {
    const entry = this.#entries.get(seq ?? 0);
    if (entry) {
      const ended = defined({ ...fields, duration_ms: Math.max(0, at - entry.at) });
      this.#entries.set(entry.seq, defined({ ...entry, ...ended, cut_off: undefined }));
    }
    this.#last = 0;
  }
}
