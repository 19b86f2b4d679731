import type { Attachment } from "../mailbox/attachment-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import type { SessionStatus, StoredSummary } from "../views/summary.ts";
import type { ChangeShares, LimiterRef, SharesChange } from "./limiters.ts";
import type { ScheduleTable } from "./schedules.ts";
import type { SpendGroup, SpendQuery, SpendRow } from "./spend.ts";
import type { EndedQuery, Stats, StatsQuery } from "./stats.ts";
import type { Versions } from "./versions.ts";

export interface SessionRef {
  readonly scope: string;
  readonly session: string;
}

export interface SessionInfo {
  readonly session: string;
  /** The last committed `seq`. */
  readonly seq: number;
  readonly created_at: number;
  readonly updated_at: number;
  /** Whether a live process owns it. */
  readonly owned: boolean;
}

export interface SummaryRow extends SessionInfo {
  /** Differs from that of an earlier session with the same name. */
  readonly log_id: string;
  /** Whether its live owner runs agents, as opposed to a temporary one. */
  readonly held: boolean;
  readonly summary: StoredSummary;
}

export interface SessionQuery {
  /** Only the sessions with this status. */
  readonly status?: SessionStatus | undefined;
  /** Text that the session's name or label contains, in any letter case. */
  readonly search?: string | undefined;
  /** By the time of creation. Default `oldest` first. */
  readonly order?: "oldest" | "newest" | undefined;
  /** The most sessions to give. By default all. */
  readonly limit?: number | undefined;
  /** The name of the last session of the page before. */
  readonly after?: string | undefined;
}

export interface SummaryQuery extends SessionQuery {
  readonly session?: string | undefined;
}

export interface UnfinishedQuery {
  /** By default, every scope. */
  readonly scope?: string | undefined;
  /** The `position` of the last session of the page before, or 0. */
  readonly after: number;
  readonly limit: number;
}

export interface UnfinishedSession extends SessionRef {
  readonly position: number;
}

/** The sums of a scope's summaries. */
export interface ScopeTotals {
  readonly sessions: number;
  readonly pending: number;
  readonly notifications: number;
  /** Changes with any session's log or owner. */
  readonly version: string;
  /** The sessions in which a request that is counted may have expired. */
  readonly expiring: readonly string[];
}

/**
 * Keyed JSON kept beside the log: agents, requests, mail, checkpoints, commands and so on.
 * A row is named by scope, session, kind and key. Rows of the session `""` belong to the whole scope.
 */
export interface Row {
  readonly session: string;
  readonly kind: string;
  readonly key: string;
  readonly state: string;
  /** The agent that it belongs to, or `""`. */
  readonly agent: string;
  /** Rows are listed by `at`, then `seq`, session and key. */
  readonly at: number;
  readonly seq: number;
  /** Writing `undefined` deletes the row. */
  readonly data: unknown;
}

/** A value, or a list of which any will do. */
export type OneOf = string | readonly string[];

export interface RowQuery {
  readonly kind: OneOf;
  /** Without it, a query for agents does not find the host's row, which every session has under the same key. */
  readonly session?: OneOf | undefined;
  readonly key?: OneOf | undefined;
  readonly prefix?: string | undefined;
  readonly state?: OneOf | undefined;
  readonly agent?: OneOf | undefined;
  /** Only rows that sort after this one. */
  readonly after?: Pick<Row, "at" | "seq" | "session" | "key"> | undefined;
  readonly limit?: number | undefined;
}

export interface StoredFile {
  readonly attachment: Attachment;
  /** Of `bytes`, which a session keeps once for each hash. */
  readonly hash: string;
  readonly bytes: Uint8Array;
}

export interface AttachmentQuery {
  readonly session?: string | undefined;
  /** An id, or the start of one. */
  readonly prefix: string;
  readonly limit: number;
}

export interface AttachmentRow {
  readonly session: string;
  readonly attachment: Attachment;
}

/** What a worker needs to know of a session without opening it. */
export interface Due {
  /** From when it has work to do, by its owner's clock. `null` if it only waits for someone. */
  readonly at: number | null;
  /** The registered names of its unfinished agents. */
  readonly needs: readonly string[];
  /** The highest version among the unfinished runs of each agent, where that is above 1. */
  readonly versions?: Versions | undefined;
  /** How many owners have died with it since it last made progress. A claim counts the last one. */
  readonly deaths: number;
  /** Its head start over the other due sessions of its scope. By default 0. */
  readonly priority?: number | undefined;
}

/** Which sessions a worker can run. */
export interface DueQuery {
  readonly now: number;
  /** The agents that it knows. */
  readonly names: readonly string[];
  /** The versions of its definitions, as far as it knows them. A session with a higher one is passed over. */
  readonly versions?: Versions | undefined;
  /** By default, every scope. */
  readonly scope?: string | undefined;
  readonly maxDeaths?: number | undefined;
  /** The most sessions to take. Default 1. */
  readonly limit?: number | undefined;
  /** The scope that had the last turn. */
  readonly after?: string | undefined;
  /** Each lease holds one of this many places in its scope. */
  readonly maxPerScope?: number | undefined;
}

export interface Claimed {
  readonly leases: readonly Lease[];
  /** Whether more may be due although there are `leases`. Default `true`. */
  readonly more?: boolean | undefined;
  /** For the next query. */
  readonly after?: string | undefined;
  /** No session that is without an owner now becomes due by itself before this time. */
  readonly nextAt: number | undefined;
}

export interface Commit {
  /** Rises by 1 with each commit of a lease. A repeat of the last one changes nothing, and 0 only checks the lease. */
  readonly number: number;
  /** Their `seq`s rise by 1. */
  readonly events: readonly Envelope[];
  /** The first of `events` as JSON, if that was made while the commit waited for its turn. */
  readonly json?: readonly string[];
  /** Agents whose journals are deleted, which are their rows in the state `scratch`, before `rows` are written. */
  readonly purge: readonly string[];
  readonly rows: readonly Row[];
  /** What `events` added to the meter. */
  readonly spend?: readonly SpendRow[] | undefined;
  /** Only when it changes. */
  readonly due?: Due | undefined;
  /** Only when it changes. */
  readonly summary?: StoredSummary | undefined;
  /** No other commit of this process is about to begin, so the store need not wait for others to join it. */
  readonly endsTurn?: boolean | undefined;
  /** Only `release` follows it, and nothing in the session is due. The store may save a write by releasing with this one. */
  readonly last?: boolean | undefined;
}

/** All that is stored of a session. */
export interface Contents {
  readonly events: readonly Envelope[];
  /** In order. One that is large comes without its `data`. */
  readonly rows: readonly Row[];
  /** The rules of its whole scope with the note of their version, in order, unless they are many. */
  readonly scopeRules: readonly Row[] | undefined;
}

/** The right to write one session. */
export interface Lease {
  readonly ref: SessionRef;
  readonly generation: number;
  /** The last `seq` at the time of the claim. */
  readonly seq: number;
  /** As it stood after the claim. */
  readonly due: Due;
  /** A worker's claim may bring it along, for a small session. */
  readonly contents?: Contents | undefined;
  /** Calls its one listener with `session_lost` if the store has noticed, or notices between commits, that another owner took over. */
  onLost?(listener: (error: unknown) => void): void;
  /** All or nothing, and durable when it resolves. Rejects with `session_lost` once replaced. */
  commit(commit: Commit): Promise<void>;
  /** `dueAt` replaces the due time, for an owner that could not commit one. */
  release(dueAt?: number): Promise<void>;
  /** Deletes the session with its events and rows, which ends the lease. Its spend is kept. */
  delete(): Promise<void>;
}

export interface ClaimOptions {
  /** Create the session if there is none. Otherwise that is `not_found`. */
  readonly create: boolean;
  /** The owner will only apply a few commands, so others should wait for it. */
  readonly temporary: boolean;
}

/**
 * `log`: a session committed or lost its owner. `rows`: someone wrote its rows without owning it, or its scope's
 * rules changed. `due`, which is watched for `EVERY_SESSION`: a session with a due time lost its owner.
 * `limiter`, which is watched with the limiter's name for a session: it may have room.
 * `schedules`, which is watched for `EVERY_SESSION`: a schedule has changed.
 */
export type Topic = "log" | "rows" | "due" | "limiter" | "schedules";

export const EVERY_SESSION: SessionRef = { scope: "", session: "" };

/** A durable copy of session logs. Pass one to `openRuntime` and `storeClient`. */
export interface Store {
  /** The sessions of every scope that need an owner: they have an agent that has not ended, and no live owner. Oldest first. */
  orphans(): Promise<SessionRef[]>;
  /** @internal The sessions with an agent that has not ended, owned or not, in the order of their `position`s. */
  unfinished(query: UnfinishedQuery): Promise<UnfinishedSession[]>;
  /** The live workers, and by scope how the unfinished sessions stand. It reads no session that has ended. */
  stats(query?: StatsQuery): Promise<Stats>;
  /** @internal */
  readonly schedules: ScheduleTable;
  /** Gives up its sessions at once. Close or suspend their runtimes first. */
  close(): Promise<void>;
  /** @internal Takes a session that has no live owner. Otherwise it says which kind of owner has it. */
  claim(ref: SessionRef, options: ClaimOptions): Promise<Lease | "owned" | "temporary">;
  /** @internal Takes due sessions that have no live owner, from each scope in turn. Of many callers, each gets others. */
  claimDue(query: DueQuery): Promise<Claimed>;
  /** @internal Makes a session that has no owner and is due, with its first commit. Gives `false`, and changes nothing, if it exists. */
  create(ref: SessionRef, commit: Commit): Promise<boolean>;
  /** @internal The scope's sessions, oldest first, or only the one named. */
  sessions(scope: string, session?: string): Promise<SessionInfo[]>;
  /** @internal With an `after` that names no session, there are none. */
  summaries(scope: string, query: SummaryQuery): Promise<SummaryRow[]>;
  /** @internal */
  totals(scope: string, now: number): Promise<ScopeTotals>;
  /** @internal Needs no lease, and is durable when it resolves. A repeat changes nothing. Rejects with `not_found` if there is no such session. */
  attach(ref: SessionRef, file: StoredFile): Promise<void>;
  /** @internal In the order of their ids. */
  attachments(scope: string, query: AttachmentQuery): Promise<AttachmentRow[]>;
  /** @internal */
  attachmentBytes(ref: SessionRef, id: string): Promise<Uint8Array | undefined>;
  /** @internal With `containing`, it may leave out the envelopes whose JSON does not contain that text. */
  events(ref: SessionRef, after: number, limit: number, containing?: string): Promise<Envelope[]>;
  /** @internal */
  find(scope: string, query: RowQuery): Promise<Row[]>;
  /** @internal The scope's spend, summed for each distinct value of `groupBy`, in no order. */
  spend(scope: string, query: SpendQuery): Promise<SpendGroup[]>;
  /** @internal The scope's nano-dollars from the day `from` to before the day `to`. Its cost does not grow with the calls. */
  spentOnDays(scope: string, from: number, to: number): Promise<number>;
  /**
   * @internal Removes what deletion has left of a session, or with none of a whole scope, from the tables and from
   * the store's files. Spend stays, without names. Resolves with whether there was anything.
   */
  erase(scope: string, session?: string): Promise<boolean>;
  /** @internal Counts a worker in the stats, until it is removed or this store's lease ends. */
  addWorker(id: string, scope: string | undefined): Promise<void>;
  /** @internal */
  removeWorker(id: string): Promise<void>;
  /** @internal Deletes the oldest sessions that have ended and have no owner, and gives how many. Their spend is kept. */
  deleteEnded(query: EndedQuery): Promise<number>;
  /** @internal Changes a limiter's shares atomically, under this store's lease, and gives the last result of `change`. */
  changeLimiter<T extends SharesChange>(ref: LimiterRef, change: ChangeShares<T>): Promise<T>;
  /** @internal Writes rows without a lease, durably. With `ifAbsent`, a row that exists is left as it is. */
  write(scope: string, rows: readonly Row[], options?: { readonly ifAbsent?: boolean }): Promise<void>;
  /**
   * @internal Calls `wake` soon after a change, an owner's death and the store's closing included, and
   * after a call that failed. It may also call `wake` when nothing has changed.
   */
  watch(ref: SessionRef, topic: Topic, wake: () => void): () => void;
}
