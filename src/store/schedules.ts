// What the stores keep of a schedule.

import type { SessionState } from "../views/summary.ts";
import type { Commit } from "./store.ts";

export interface ScheduleRef {
  readonly scope: string;
  readonly name: string;
}

export interface ScheduleFields extends ScheduleRef {
  /** Every write gives a new one. */
  readonly version: string;
  /** When a worker next has to look at it. `null` for never. */
  readonly dueAt: number | null;
  /** The session of its last run, or `""`. */
  readonly lastSession: string;
  readonly data: unknown;
}

export interface ScheduleRow extends ScheduleFields {
  /** That of `lastSession`, if it exists. */
  readonly lastState: SessionState | null;
}

export interface ScheduleRowQuery {
  readonly name?: string | undefined;
  readonly after?: string | undefined;
  readonly limit: number;
}

export interface ScheduleChange extends ScheduleFields {
  /** The version that it replaces, or `""` for a new schedule. */
  readonly was: string;
  /** Makes `lastSession` with this first commit, in the same write. */
  readonly start?: Commit | undefined;
}

export interface DueSchedulesQuery {
  readonly now: number;
  /** By default, every scope. */
  readonly scope?: string | undefined;
  readonly limit: number;
  /** The due time that those taken get meanwhile, so that other workers pass them over unless this one dies. */
  readonly until: number;
}

export interface DueSchedules {
  readonly rows: readonly ScheduleRow[];
  /** If none was taken, the earliest due time. */
  readonly nextAt: number | undefined;
}

/** The schedules of a store. */
export interface ScheduleTable {
  /** In the order of their names. */
  find(scope: string, query: ScheduleRowQuery): Promise<ScheduleRow[]>;
  /** Takes those that have been due longest. It leaves their versions alone. */
  takeDue(query: DueSchedulesQuery): Promise<DueSchedules>;
  /** All or nothing, and durable. Gives `false`, and changes nothing, if the schedule's version is not `was`. */
  change(change: ScheduleChange): Promise<boolean>;
  /** Gives whether there was one. */
  delete(ref: ScheduleRef): Promise<boolean>;
}

/** A `ScheduleRow` of the table `t`. */
export const scheduleColumns = (sessions: string): string =>
  `scope, name, version, due_at, last_session, data, (SELECT state FROM ${sessions} s WHERE s.scope = t.scope AND s.session = t.last_session)`;

/** Reads `scheduleColumns`. `decode` is for a driver that gives names as they are stored. */
export function scheduleRowOf(
  fields: readonly unknown[],
  decode = (name: string): string => name,
): ScheduleRow {
  const [scope, name, version, dueAt, lastSession, data, lastState] = fields as string[];
  return {
    scope: decode(scope as string),
    name: decode(name as string),
    version: version as string,
    dueAt: dueAt === null ? null : Number(dueAt),
    lastSession: decode(lastSession as string),
    data: JSON.parse(data as string),
    lastState: lastState as SessionState | null,
  };
}
