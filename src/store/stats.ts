// What both SQL stores share in counting unfinished sessions and deleting ended ones.
import { readOptions } from "../util/arguments.ts";

/** The sessions of a scope that have not ended. Each is in one of the four counts. */
export interface SessionCounts {
  /** They have work to do, and no process has taken them. */
  readonly due: number;
  readonly working: number;
  /** For a person, mail or a time. */
  readonly waiting: number;
  /** They go on only when someone resumes them. */
  readonly parked: number;
  /** For how long the oldest of the `due` ones has been due, or 0. */
  readonly oldest_due_ms: number;
}

export interface ScopeStats extends SessionCounts {
  readonly scope: string;
}

export interface Stats {
  /** The live workers. For one scope, those that take its sessions. */
  readonly workers: number;
  /** By name. A scope whose sessions have all ended is left out. */
  readonly scopes: readonly ScopeStats[];
}

export interface StatsQuery {
  /** By default, every scope. */
  readonly scope?: string | undefined;
  /** @internal By the clock that due times are set by. */
  readonly now?: number | undefined;
}

export interface EndedQuery {
  readonly scope?: string | undefined;
  /** Since its last event, by the store's clock. */
  readonly olderThanMs: number;
  readonly limit: number;
}

export const NO_SESSIONS: SessionCounts = { due: 0, working: 0, waiting: 0, parked: 0, oldest_due_ms: 0 };

// Each is the condition of a partial index in a store, and so part of the stored format.
export const UNFINISHED = "state IN ('running', 'waiting', 'released', 'scheduled', 'interrupted')";
export const ENDED = "state IN ('completed', 'failed', 'cancelled')";

/** Nothing more will happen in the session `s` by itself, nobody is asked anything, and no command waits for it. */
export const hasEnded = (records: string): string => `${ENDED} AND due_at IS NULL AND pending <= notifications
  AND NOT EXISTS (SELECT 1 FROM ${records} r WHERE r.scope = s.scope AND r.session = s.session
    AND r.kind = 'command' AND r.state = 'posted' AND r.state <> 'scratch' AND r.seq >= 0)`;

/**
 * Counts the rows of `unfinished`, which has sessions with a column `held`, at the time `now`. A session that
 * format 1 wrote is due since 0, which says nothing of its age.
 */
export const countStatement = (unfinished: string, now: string): string => `SELECT scope,
    count(*) FILTER (WHERE stands = 'due'), count(*) FILTER (WHERE stands = 'working'),
    count(*) FILTER (WHERE stands = 'waiting'), count(*) FILTER (WHERE stands = 'parked'),
    max(${now} - coalesce(nullif(due_at, 0), updated_at)) FILTER (WHERE stands = 'due')
  FROM (SELECT scope, due_at, updated_at, CASE
      WHEN held AND (due_at <= ${now} OR state = 'running' AND due_at IS NULL AND needs = '[]') THEN 'working'
      WHEN due_at <= ${now} THEN 'due'
      WHEN due_at IS NULL AND (state = 'interrupted' OR NOT held AND state IN ('running', 'waiting')) THEN 'parked'
      ELSE 'waiting' END AS stands FROM (${unfinished}) u) c
  GROUP BY scope ORDER BY scope`;

export function scopeStatsOf(scope: string, figures: readonly unknown[]): ScopeStats {
  const [due = 0, working = 0, waiting = 0, parked = 0, age = 0] = figures.map(Number);
  return { scope, due, working, waiting, parked, oldest_due_ms: Math.max(0, Math.round(age)) };
}

export function readStatsQuery(given: StatsQuery | undefined): StatsQuery & { readonly now: number } {
  const { scope, now = Date.now() } = readOptions(given, { scope: "string", now: "number" }, "The query");
  return { scope, now };
}
