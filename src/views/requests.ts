import type { InboxRequest, Question, RequestStatus } from "../mailbox/request-schema.ts";
import type { Envelope, MessageOf } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { defined } from "../util/json.ts";
import { Recent } from "../util/recent.ts";
import { Listeners, type View } from "./listeners.ts";

export interface RequestFilter {
  readonly status?: RequestStatus | undefined;
  readonly agentId?: string | undefined;
  /** This agent and its descendants. */
  readonly under?: string | undefined;
  readonly inbox?: string | undefined;
  readonly visibility?: InboxRequest["visibility"] | undefined;
}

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

export function matches(request: InboxRequest, filter: RequestFilter): boolean {
  const { status, agentId, under = ROOT, inbox, visibility } = filter;
  return (
    (status === undefined || request.status === status) &&
    (agentId === undefined || request.agent_id === agentId) &&
    (inbox === undefined || request.inbox === inbox) &&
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

export class RequestsFold {
  readonly listeners = new Listeners();
  readonly pending = new Map<string, InboxRequest>();
  readonly #settled = new Recent<string, InboxRequest>(KEPT_SETTLED);
  #settledList: readonly InboxRequest[] | undefined;
  #snapshot: RequestsSnapshot | undefined;

  readonly view: RequestsView = {
    subscribe: this.listeners.subscribe,
    get: (id) => this.pending.get(id) ?? this.#settled.get(id),
    list: (filter = {}) => {
      const wanted = (request: InboxRequest): boolean => matches(request, filter);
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
    for (const request of settled) this.#settled.set(request.id, request);
  }

  /** Returns the request if it is new. */
  open(request: InboxRequest): InboxRequest | undefined {
    if (this.view.get(request.id)) return undefined;
    this.pending.set(request.id, request);
    this.#snapshot = undefined;
    this.listeners.changed = true;
    return request;
  }

  /** Returns the request if it was pending. */
  settle({ seq, at, message }: Envelope<MessageOf<"request_settled">>): InboxRequest | undefined {
    const request = this.pending.get(message.request_id);
    if (!request) return undefined;
    const { status, answer, by, reason, not_resumable } = message;
    const settled: InboxRequest = {
      ...request,
      ...defined({ status, answer, by, reason, settled_at: at, settled_seq: seq }),
      ...(not_resumable && { response_capability: "not_resumable" }),
    };
    this.pending.delete(request.id);
    this.#settled.set(request.id, Object.freeze(settled));
    this.#snapshot = this.#settledList = undefined;
    this.listeners.changed = true;
    return request;
  }
}
