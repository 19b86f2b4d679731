import type { InboxRequest, Question, RequestStatus } from "../mailbox/request-schema.ts";
import type { Envelope, Message, MessageOf } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import type { Clock } from "../util/clock.ts";
import { noop } from "../util/errors.ts";
import { defined, extended } from "../util/json.ts";
import { Kept } from "../util/kept.ts";
import { Recent } from "../util/recent.ts";
import { weigh } from "../util/weigh.ts";
import { isUnfinished, nextExecution } from "./executions.ts";
import { Listeners, type View } from "./listeners.ts";
import { inboxesOf, underTerms } from "./terms.ts";
import { cutsOffCalls } from "./tool-runs.ts";

export interface RequestFilter {
  /** Only those with this status. */
  readonly status?: RequestStatus | undefined;
  /** Only those of this agent. */
  readonly agentId?: string | undefined;
  /** Only those of this agent and its descendants. */
  readonly under?: string | undefined;
  /** Only those in this named inbox, or that have escalated to it. */
  readonly inbox?: string | undefined;
  /** `inline` gives those that were opened while the runtime was `attended`, and `inbox` the others. */
  readonly visibility?: InboxRequest["visibility"] | undefined;
}

/** For `readOptions`. */
export const FILTER_FIELDS = {
  status: "string",
  agentId: "string",
  under: "string",
  inbox: "string",
  visibility: "string",
} as const;

export interface RequestsSnapshot {
  /** Oldest first. */
  readonly pending: readonly InboxRequest[];
  /** The latest 10,000, in the order they were settled. */
  readonly settled: readonly InboxRequest[];
}

export interface RequestsView extends View<RequestsSnapshot> {
  get(id: string): InboxRequest | undefined;
  /** Oldest first. */
  list(filter?: RequestFilter): InboxRequest[];
}

const KEPT_SETTLED = 10_000;
/** For a fold outside a runtime, and for the settled requests in a snapshot that is stored or sent. */
const SETTLED_BYTES = 16 * 1024 * 1024;

export function matches(request: InboxRequest, filter: RequestFilter, now: number): boolean {
  const { status, agentId, under = ROOT, inbox, visibility } = filter;
  return (
    (status === undefined || request.status === status) &&
    (agentId === undefined || request.agent_id === agentId) &&
    (inbox === undefined || inboxesOf(request, now).includes(inbox)) &&
    (visibility === undefined || request.visibility === visibility) &&
    (under === ROOT || request.agent_id === under || request.ancestors.includes(under))
  );
}

/** Whether the asker waits for the answer. */
export function blocks(request: InboxRequest): boolean {
  return request.kind !== "notification" && request.response_capability !== "message";
}

/** Whether an answer may be free text. By default, only when there are no options. */
export function takesText({ allow_text, options = [] }: Question): boolean {
  return allow_text ?? options.length === 0;
}

const callKey = (agentId: string, callId: string): string => JSON.stringify([agentId, callId]);

export class RequestsFold {
  /** Called when a settled request's `execution` has changed. */
  onExecution: (request: InboxRequest) => void = noop;
  /** Says which requests have escalated. A runtime puts its own here. */
  clock: Pick<Clock, "now"> = Date;
  readonly listeners = new Listeners();
  readonly pending = new Map<string, InboxRequest>();
  /** Bounds the settled requests by bytes. A runtime puts its own here. */
  kept = new Kept(SETTLED_BYTES);
  readonly #settled = new Recent<string, InboxRequest>(KEPT_SETTLED, ({ id }) => this.kept.remove(id));
  /** The id of the latest settled request for each agent and call id. */
  readonly #byCall = new Recent<string, string>(KEPT_SETTLED);
  /** For each agent, the ids of its allowed calls that have not finished. */
  readonly #unfinished = new Map<string, Set<string>>();
  #settledList: readonly InboxRequest[] | undefined;
  #snapshot: RequestsSnapshot | undefined;

  readonly view: RequestsView = {
    subscribe: this.listeners.subscribe,
    get: (id) => this.pending.get(id) ?? this.#settled.get(id),
    list: (filter = {}) => {
      const now = this.clock.now();
      const wanted = (request: InboxRequest): boolean => matches(request, filter, now);
      const pending = [...this.pending.values()].filter(wanted);
      if (filter.status === "pending") return pending;
      return [...this.#settled.values()]
        .filter(wanted)
        .concat(pending)
        .sort((a, b) => a.seq - b.seq);
    },
    snapshot: () => {
      this.#settledList ??= [...this.#settled.values()];
      this.#snapshot ??= { pending: [...this.pending.values()], settled: this.#settledList };
      return this.#snapshot;
    },
  };

  get size(): number {
    return this.pending.size + this.#settled.size;
  }

  restore({ pending, settled }: RequestsSnapshot): void {
    for (const request of pending) this.pending.set(request.id, request);
    for (const request of settled) this.#addSettled(request);
  }

  /** The view's snapshot with only the latest of heavy settled requests, so that it fits in a row or a response. */
  lightSnapshot(): RequestsSnapshot {
    const whole = this.view.snapshot();
    let room = SETTLED_BYTES;
    const fits = (request: InboxRequest): boolean => {
      room -= this.kept.bytesOf(request.id);
      return room >= 0 || isUnfinished(request);
    };
    const settled = whole.settled.toReversed().filter(fits).reverse();
    return settled.length === whole.settled.length ? whole : { ...whole, settled };
  }

  /** The request that allowed this call of the agent, unless the call is over. */
  allowedCall(agentId: string, callId: string): InboxRequest | undefined {
    const request = this.#settled.get(this.#byCall.get(callKey(agentId, callId)) ?? "");
    const open = request?.answer?.behavior === "allow" && (!request.execution || isUnfinished(request));
    return open ? request : undefined;
  }

  /** Returns the request if it is new. */
  open(request: InboxRequest): InboxRequest | undefined {
    if (this.view.get(request.id)) return undefined;
    this.pending.set(request.id, request);
    this.#snapshot = undefined;
    this.listeners.changed = true;
    return request;
  }

  vote({ request_id: id, vote, edit, masked }: MessageOf<"request_voted">): void {
    const before = this.pending.get(id);
    if (!before) return;
    const { masked: _, ...request } = edit
      ? { ...underTerms(before, edit.terms), revision: vote.revision, edited_input: edit.input }
      : before;
    const votes = Object.freeze([...(before.votes ?? []), vote]);
    this.pending.set(id, Object.freeze({ ...request, votes, ...(masked && { masked }) }));
    this.#snapshot = undefined;
    this.listeners.changed = true;
  }

  /** Returns the request if it was pending. */
  settle({ seq, at, message }: Envelope<MessageOf<"request_settled">>): InboxRequest | undefined {
    const request = this.pending.get(message.request_id);
    if (!request) return undefined;
    const { status, answer, by, reason, not_resumable, remembered, masked_changes } = message;
    const refused = request.execution && answer?.behavior !== "allow";
    const execution = refused ? { status: "not_run" as const } : message.execution;
    const settled: InboxRequest = extended(request, {
      status,
      ...defined({ answer, by, reason, remembered, execution }),
      settled_at: at,
      settled_seq: seq,
      ...(masked_changes && { masked_changes }),
      ...(not_resumable && { response_capability: "not_resumable" as const }),
    });
    this.pending.delete(request.id);
    this.#addSettled(Object.freeze(settled));
    return request;
  }

  /** Updates the allowed calls that a tool event, or an agent's interruption, new start or ending, bears on. */
  follow(message: Message): void {
    switch (message.kind) {
      case "tool_call_started":
      case "tool_call_completed":
      case "tool_call_denied":
        if (message.request_id !== undefined) this.#advance(message.request_id, message);
        break;
      default:
        if (this.#unfinished.size === 0 || !(cutsOffCalls(message) || message.kind === "interrupted")) break;
        for (const id of this.#unfinished.get(message.agent_id) ?? []) this.#advance(id, message);
        if (message.kind !== "interrupted" && message.kind !== "started")
          this.#unfinished.delete(message.agent_id);
    }
  }

  #advance(id: string, message: Message): void {
    const request = this.#settled.get(id);
    const execution = request?.answer?.behavior === "allow" && nextExecution(request.execution, message);
    if (!request || !execution) return;
    const changed = Object.freeze({ ...request, execution });
    this.#setSettled(changed);
    this.onExecution(changed);
  }

  #addSettled(request: InboxRequest): void {
    if (request.call_id !== undefined)
      this.#byCall.set(callKey(request.agent_id, request.call_id), request.id);
    this.#setSettled(request);
  }

  #setSettled(request: InboxRequest): void {
    const { id, agent_id } = request;
    const ids = this.#unfinished.get(agent_id);
    if (isUnfinished(request)) this.#unfinished.set(agent_id, (ids ?? new Set<string>()).add(id));
    else if (ids?.delete(id) && ids.size === 0) this.#unfinished.delete(agent_id);
    this.#settled.set(id, request);
    this.#changed();
    // A light request's own fields are no reason to track it.
    const bytes = isUnfinished(request)
      ? 0
      : weigh([request.input, request.body, request.data, request.answer, request.questions, request.saves]);
    this.kept.add(id, bytes, () => {
      this.#settled.delete(id);
      this.#changed();
    });
  }

  #changed(): void {
    this.#snapshot = this.#settledList = undefined;
    this.listeners.changed = true;
  }
}
