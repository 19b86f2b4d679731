import type { InboxRequest } from "../mailbox/request-schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import type { AgentRecord } from "../runtime/host/agent-record.ts";
import { unknownSession } from "../store/replay.ts";
import { RULES_VERSION, readRow, WHOLE_SCOPE } from "../store/rows.ts";
import type { SessionRef, Store, SummaryRow } from "../store/store.ts";
import type { Clock } from "../util/clock.ts";
import { checkSessionQuery, resumptionOf, summaryFrom, unknownSessionCursor } from "./summary.ts";
import type { Overview, SessionQuery, SessionSummary } from "./types.ts";

interface Expired {
  readonly requests: number;
  readonly notifications: number;
}

/** The summaries of a scope's sessions, as their owners wrote them. */
export class StoredSummaries {
  readonly #store: Store;
  readonly #scope: string;
  readonly #clock: Clock;

  constructor(store: Store, scope: string, clock: Clock) {
    this.#store = store;
    this.#scope = scope;
    this.#clock = clock;
  }

  async list(query: SessionQuery = {}): Promise<SessionSummary[]> {
    checkSessionQuery(query);
    const { status, search, order, after, limit } = query;
    const rows = await this.#store.summaries(this.#scope, { status, search, order, after, limit });
    if (
      rows.length === 0 &&
      after !== undefined &&
      (await this.#store.sessions(this.#scope, after)).length === 0
    )
      throw unknownSessionCursor(after);
    return Promise.all(rows.map((row) => this.#complete(row)));
  }

  async get(session: string): Promise<SessionSummary> {
    const [row] = await this.#store.summaries(this.#scope, { session });
    if (!row) throw unknownSession({ scope: this.#scope, session });
    return this.#complete(row);
  }

  async overview(): Promise<Overview> {
    const [totals, rules = ""] = await Promise.all([
      this.#store.totals(this.#scope, this.#clock.now()),
      readRow<string>(this.#store, { scope: this.#scope, session: WHOLE_SCOPE }, "note", RULES_VERSION),
    ]);
    let { pending, notifications } = totals;
    for (const session of totals.expiring) {
      const expired = await this.#expiredIn(session);
      pending -= expired.requests;
      notifications -= expired.notifications;
    }
    return {
      version: [totals.sessions, totals.version, pending, rules].join("-"),
      sessions: totals.sessions,
      pending_requests: pending,
      pending_notifications: notifications,
    };
  }

  async #complete(row: SummaryRow): Promise<SessionSummary> {
    let stored = row.summary;
    if ((stored.expires_at ?? Infinity) <= this.#clock.now()) {
      const { requests, notifications } = await this.#expiredIn(row.session);
      stored = {
        ...stored,
        pending: stored.pending - requests,
        notifications: stored.notifications - notifications,
      };
    }
    const summary = summaryFrom(row, stored);
    if (summary.status !== "died" && summary.status !== "interrupted") return summary;
    const ref = { scope: this.#scope, session: row.session };
    const [launch, host] = await Promise.all([
      readRow(this.#store, ref, "note", "launch"),
      readRow<AgentRecord>(this.#store, ref, "agent", ROOT),
    ]);
    const origin = { scope: this.#scope, launched: launch !== undefined || host?.workers === "parked" };
    const resume = resumptionOf(summary, stored, origin);
    const isLost = resume.by === "host" && !(await this.#hasNamedAgent(ref, resume.agent_id));
    return { ...summary, resume: isLost ? { ...resume, by: "none" } : resume };
  }

  /** Whether an agent that has not ended has a name, without which none is resumed. Mostly the oldest one tells. */
  async #hasNamedAgent(ref: SessionRef, oldest: string): Promise<boolean> {
    if ((await readRow<AgentRecord>(this.#store, ref, "agent", oldest))?.name !== undefined) return true;
    for (const state of ["live", "interrupted"]) {
      const rows = await this.#store.find(ref.scope, { session: ref.session, kind: "agent", state });
      if (rows.some(({ data }) => (data as AgentRecord).name !== undefined)) return true;
    }
    return false;
  }

  /** A session with no owner records no expiry, so its summary still counts the requests whose time has passed. */
  async #expiredIn(session: string): Promise<Expired> {
    const rows = await this.#store.find(this.#scope, { session, kind: "request", state: "pending" });
    const expired = rows
      .map(({ data }) => data as InboxRequest)
      .filter(({ expires_at = Infinity }) => expires_at <= this.#clock.now());
    return {
      requests: expired.length,
      notifications: expired.filter(({ kind }) => kind === "notification").length,
    };
  }
}
