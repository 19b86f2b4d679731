import type { InboxRequest, RememberedRule, Term, Vote } from "../mailbox/request-schema.ts";
import type { Message, MessageOf } from "../mailbox/schema.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { RememberedRules } from "../policy/remembered.ts";
import type { Clock } from "../util/clock.ts";
import type { IdSource } from "../util/ids.ts";
import { defined, type JsonLimits } from "../util/json.ts";
import { onAbort, type WaitOptions } from "../util/wait.ts";
import { blocks, type RequestsFold } from "../views/requests.ts";
import { underTerms } from "../views/terms.ts";
import type { Draft } from "./draft.ts";
import { offerFor, savesOf } from "./remembering.ts";
import { RequestIds } from "./request-ids.ts";
import { Secrets } from "./secrets.ts";
import { termsFor } from "./terms.ts";

/** Someone who asks or answers: an agent, or the host, which has no parent. */
export interface Principal {
  readonly id: string;
  readonly parent: Principal | undefined;
  readonly layer: PolicyLayer;
  readonly approver: boolean;
  readonly inboxName: string;
  /** The people who started it, or sent the mail that it is acting on. */
  readonly requesters: readonly string[] | undefined;
  /** False once it has been stopped or has ended. */
  readonly active: boolean;
}

/** What the request manager needs from the session that holds it. */
export interface RequestContext {
  /** The session's name. */
  readonly name: string;
  readonly clock: Clock;
  readonly ids: IdSource;
  readonly limits: JsonLimits;
  readonly requests: RequestsFold;
  readonly attended: boolean;
  readonly seq: number;
  principal(id: string): Principal | undefined;
  send(agentId: string, message: Message): void;
  /** Runs `change` with none of the host's code in between. */
  atomically<T>(change: () => T): T;
  /** Called in the same step as the envelope that opened, voted on or settled the request. */
  requestChanged(request: InboxRequest): void;
}

export type Settlement = Omit<MessageOf<"request_settled">, "kind" | "agent_id" | "request_id">;

interface Open {
  readonly waiters: Set<(request: InboxRequest) => void>;
  readonly unwatch: () => void;
}

/** Opens, expires and settles requests. What is pending is whatever the requests view says. */
export class RequestManager {
  readonly context: RequestContext;
  readonly remembered = new RememberedRules();
  readonly ids: RequestIds;
  /** Every request that this class gives out is masked. Its asker gets the real one from here. */
  readonly secrets: Secrets;
  /** The schedule that started the session, if one did. */
  schedule: RememberedRule["schedule"];
  readonly #open = new Map<string, Open>();
  readonly #byAgent = new Map<string, Set<string>>();
  readonly #arrivals = new Map<Principal, Set<(request: InboxRequest) => void>>();

  constructor(context: RequestContext) {
    this.context = context;
    this.secrets = new Secrets(context);
    this.ids = new RequestIds(context.ids("req"));
  }

  open(asker: Principal, draft: Draft, { timeoutMs = Infinity, signal }: WaitOptions = {}): InboxRequest {
    const { context } = this;
    const above: Principal[] = [];
    for (let principal = asker.parent; principal; principal = principal.parent) above.unshift(principal);
    const now = context.clock.now();
    const saves = savesOf(draft, asker.layer);
    const requested_by = draft.kind === "approval" ? asker.requesters : undefined;
    const real: InboxRequest = {
      id: this.ids.next(),
      session: context.name,
      agent_id: asker.id,
      ancestors: Object.freeze(above.slice(1).map(({ id }) => id)),
      ...draft,
      ...(saves && { saves }),
      ...offerFor(this.schedule, draft),
      status: "pending",
      inbox: asker.inboxName,
      visibility: context.attended ? "inline" : "inbox",
      created_at: now,
      seq: context.seq + 1,
      ...(timeoutMs < Infinity && { expires_at: now + timeoutMs }),
      ...(requested_by && { requested_by: Object.freeze([...requested_by]) }),
    };
    const terms = termsFor(real, asker.layer, now);
    const request = this.secrets.showing(Object.freeze(terms ? underTerms(real, terms) : real));
    context.send(asker.id, { kind: "request_opened", agent_id: asker.id, request });
    this.track(request, signal);
    context.requestChanged(request);
    for (const principal of asker.parent ? above : [asker]) {
      for (const arrived of this.#arrivals.get(principal) ?? []) arrived(request);
    }
    if (signal?.aborted) this.withdraw(request.id, "Its asker withdrew it.");
    return request;
  }

  /** Starts the clock of a pending request, new or read back from a store. */
  track({ id, agent_id, expires_at }: InboxRequest, signal?: AbortSignal): void {
    const { clock } = this.context;
    const unlisten = onAbort(signal, () => this.withdraw(id, "Its asker withdrew it."));
    const stopTimer =
      expires_at === undefined
        ? undefined
        : clock.setTimer(Math.max(0, expires_at - clock.now()), () => this.settle(id, { status: "expired" }));
    const unwatch = (): void => {
      unlisten();
      stopTimer?.();
    };
    this.#open.set(id, { waiters: new Set(), unwatch });
    this.#byAgent.set(agent_id, (this.#byAgent.get(agent_id) ?? new Set<string>()).add(id));
  }

  /** The request as it stands now. A timer that is late does not keep it answerable. */
  current(id: string): InboxRequest | undefined {
    const request = this.context.requests.view.get(id);
    if (request?.status !== "pending" || (request.expires_at ?? Infinity) > this.context.clock.now())
      return request;
    return this.settle(id, { status: "expired" }) ?? request;
  }

  /** Logs the last of the votes of a pending request that has its real values. Returns the request as the log has it. */
  recordVote(real: InboxRequest): InboxRequest {
    const { context } = this;
    const { id, agent_id, votes, edited_input: input, terms, masked } = this.secrets.showing(real);
    const vote = Object.freeze(votes?.at(-1) as Vote);
    const edit = vote.changes && { input, terms: terms as readonly Term[] };
    context.send(
      agent_id,
      defined({ kind: "request_voted", agent_id, request_id: id, vote, edit, masked } as const),
    );
    const request = context.requests.pending.get(id) as InboxRequest;
    context.requestChanged(request);
    return request;
  }

  /** Returns the settled request, or `undefined` if it was not pending. */
  settle(id: string, settlement: Settlement): InboxRequest | undefined {
    const { context } = this;
    const open = this.#open.get(id);
    const pending = context.requests.pending.get(id);
    if (!open || !pending) return undefined;
    const agentId = pending.agent_id;
    return context.atomically(() => {
      open.unwatch();
      this.#open.delete(id);
      const siblings = this.#byAgent.get(agentId);
      if (siblings?.delete(id) && siblings.size === 0) this.#byAgent.delete(agentId);
      context.send(agentId, {
        kind: "request_settled",
        agent_id: agentId,
        request_id: id,
        ...this.secrets.settling(pending, settlement),
      });
      const request = context.requests.view.get(id) as InboxRequest;
      context.requestChanged(request);
      for (const waiter of open.waiters) waiter(request);
      return request;
    });
  }

  withdraw(id: string, reason: string): void {
    this.settle(id, { status: "cancelled", reason });
  }

  /** The pending requests that an agent waits for. */
  blocking(agentId: string): InboxRequest[] {
    const ids = this.#byAgent.get(agentId);
    return ids
      ? Array.from(ids, (id) => this.context.requests.pending.get(id) as InboxRequest).filter(blocks)
      : [];
  }

  onSettled(id: string, waiter: (request: InboxRequest) => void): () => void {
    const waiters = this.#open.get(id)?.waiters.add(waiter);
    return () => waiters?.delete(waiter);
  }

  /** Tells `arrived` of each new request in the principal's inbox. */
  onArrival(principal: Principal, arrived: (request: InboxRequest) => void): () => void {
    const listeners = (this.#arrivals.get(principal) ?? new Set()).add(arrived);
    this.#arrivals.set(principal, listeners);
    return () => {
      if (listeners.delete(arrived) && listeners.size === 0) this.#arrivals.delete(principal);
    };
  }

  /** Drops the listeners of a principal that has ended, whose iterators may never be closed. */
  forget(principal: Principal): void {
    this.#arrivals.delete(principal);
  }

  isWatched(principal: Principal | undefined): boolean {
    return principal !== undefined && this.#arrivals.has(principal);
  }

  /** Lets go of what is still pending, which stays pending in the store. */
  release(): void {
    for (const { unwatch } of this.#open.values()) unwatch();
    this.#open.clear();
    this.#byAgent.clear();
  }
}
