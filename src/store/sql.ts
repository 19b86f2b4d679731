import { SealboxError } from "../util/errors.ts";
import type { Commit, Due, RowQuery, SessionRef } from "./store.ts";

export const ROW_COLUMNS = "session, kind, row_key, state, agent, at, seq, data";

export const ROW_ORDER = "ORDER BY at, seq, session, row_key";

export const UNFINISHED_AGENT = "kind = 'agent' AND state IN ('live', 'interrupted')";

/** The columns of `sessions` that hold a `Due`. */
export const DUE_COLUMNS = ["due_at", "needs", "versions", "deaths", "priority"];

/** The values of `DUE_COLUMNS`. */
export function dueValues({ at, needs, versions, deaths, priority = 0 }: Due): unknown[] {
  return [at, JSON.stringify(needs), JSON.stringify(versions), deaths, priority];
}

/** The deaths of a session that has no live owner. They include the owner that it still names, if that had work to do. */
export const DEATHS =
  "deaths + CASE WHEN owner IS NOT NULL AND NOT owner_is_temporary AND due_at IS NOT NULL THEN 1 ELSE 0 END";

/** Adds a value to a statement, and gives its placeholder. */
export type Bind = (value: unknown) => string;

/** For one statement: its `Bind`, and the values that were bound. */
export function binder(placeholder: (n: number) => string): [Bind, unknown[]] {
  const values: unknown[] = [];
  return [(value) => placeholder(values.push(value)), values];
}

/** Whether the primary key is the index to use. */
export function isByKey({ key, prefix }: RowQuery): boolean {
  return key !== undefined || prefix !== undefined;
}

/** The `WHERE`, `ORDER BY` and `LIMIT` of a row query. `inList` compares with a list, which it binds as one value. */
export function rowClauses(
  scope: string,
  query: RowQuery,
  placeholder: (n: number) => string,
  inList: (bind: Bind, list: readonly string[]) => string,
): [string, unknown[]] {
  const [bind, values] = binder(placeholder);
  const conditions = [`scope = ${bind(scope)}`];
  const { kind, session, state, agent, key, prefix, after, limit } = query;
  for (const [column, wanted] of Object.entries({ kind, session, state, agent, row_key: key })) {
    if (wanted === undefined) continue;
    conditions.push(`${column} ${typeof wanted === "string" ? `= ${bind(wanted)}` : inList(bind, wanted)}`);
  }
  if (prefix !== undefined)
    conditions.push(`row_key >= ${bind(prefix)} AND row_key < ${bind(`${prefix}\u{10ffff}`)}`);
  if (after) {
    conditions.push(
      `(at, seq, session, row_key) > (${[after.at, after.seq, after.session, after.key].map(bind).join(", ")})`,
    );
  }
  const bounded = limit === undefined ? "" : ` LIMIT ${bind(limit)}`;
  return [`WHERE ${conditions.join(" AND ")} ${ROW_ORDER}${bounded}`, values];
}

export function sessionLost({ session }: SessionRef): SealboxError {
  return new SealboxError(
    "session_lost",
    `Another process has taken over session "${session}", so this one has stopped. Reach the session through a client.`,
  );
}

export function newerFormat(where: string, found: number, known: number): SealboxError {
  return new SealboxError(
    "store_format",
    `${where} has format ${found}, and this sealbox reads up to ${known}. It was left as it is. Upgrade sealbox.`,
  );
}

export function notMigrated(where: string, found: number): SealboxError {
  return new SealboxError(
    "store_format",
    found === 0
      ? `${where} holds no store. It was left as it is. Name the one that your workers use.`
      : `${where} has format ${found}, and to migrate it would stop the processes that use it. It was left as it is. Check a copy of it, once "sealbox ls" has migrated that.`,
  );
}

export function storeClosed(): SealboxError {
  return new SealboxError("closed", "The store is closed. Close or suspend its runtimes before it.");
}

/** The commit's event at `index` as JSON, which is made only if the commit does not bring it. */
export function eventJson({ events, json }: Commit, index: number): string {
  return json?.[index] ?? JSON.stringify(events[index]);
}
