// How a worker finds due sessions. `../turns.ts` has the rules.
import { DEATHS } from "../sql.ts";
import type { Due, DueQuery } from "../store.ts";
import { type Deal, dueByOf, LAST_TRY, LINE_UP, type Line, TURN } from "../turns.ts";
import type { Versions } from "../versions.ts";
import type { Connection } from "./connection.ts";

export interface DueRow {
  readonly due_at: number | null;
  readonly needs: string;
  readonly versions: string | null;
  readonly deaths: number;
  readonly priority: number;
}

export function dueOf({ due_at, needs, versions, deaths, priority }: DueRow): Due {
  return {
    at: due_at,
    needs: JSON.parse(needs) as string[],
    versions: versions ? (JSON.parse(versions) as Versions) : undefined,
    deaths,
    priority: priority || undefined,
  };
}

/** The first column of the index `sessions_in_line`. */
const QUEUE = `(needs || coalesce(versions, '') || max(0, min(deaths, ${LAST_TRY})))`;
const IN_LINE = "sessions INDEXED BY sessions_in_line WHERE turn NOT NULL";
const NOT_IN_LINE =
  "sessions INDEXED BY sessions_not_in_line WHERE due_at NOT NULL AND turn IS NULL AND owner IS NULL";
const OWNED = "sessions INDEXED BY sessions_by_owner WHERE owner NOT NULL";

export function deadOwners(connection: Connection): string[] {
  const owners = connection.sql(`SELECT DISTINCT owner FROM ${OWNED}`).pluck().all() as string[];
  return owners.filter((owner) => !connection.ownerLocks.isAlive(owner));
}

/** The earliest due time of the sessions that have no owner and are not in line. */
export function nextDueAt(connection: Connection): number | undefined {
  return connection.sql(`SELECT due_at FROM ${NOT_IN_LINE} ORDER BY due_at LIMIT 1`).pluck().get() as
    | number
    | undefined;
}

/** Frees the sessions of these owners, and puts what has become due in line. */
export function lineUp(connection: Connection, dead: readonly string[], now: number): void {
  for (const owner of dead) {
    connection
      .sql(
        `UPDATE sessions SET deaths = ${DEATHS}, owner = NULL, place = NULL WHERE id IN (SELECT id FROM ${OWNED} AND owner = ?)`,
      )
      .run(owner);
    connection.ownerLocks.remove(owner);
  }
  connection
    .sql(
      `UPDATE sessions SET turn = ${TURN} WHERE id IN (SELECT id FROM ${NOT_IN_LINE} AND due_at <= ? ORDER BY due_at LIMIT ${LINE_UP})`,
    )
    .run(now);
}

/** The scopes that have a line in a queue, beginning with the one whose turn it is. */
function* scopesIn(connection: Connection, queue: string, dueBy: number, query: DueQuery): Generator<string> {
  const first = (where: string, ...values: string[]): string | undefined =>
    connection
      .sql(
        `SELECT scope FROM ${IN_LINE} AND ${QUEUE} = ? AND due_at <= ? AND ${where} ORDER BY scope LIMIT 1`,
      )
      .pluck()
      .get(queue, dueBy, values) as string | undefined;
  const { scope: only, after = "" } = query;
  if (only !== undefined) {
    if (first("scope = ?", only)) yield only;
    return;
  }
  for (let scope = first("scope > ?", after); scope; scope = first("scope > ?", scope)) yield scope;
  const earlier = "scope > ? AND scope <= ?";
  for (let scope = first(earlier, "", after); scope; scope = first(earlier, scope, after)) yield scope;
}

/** Of each queue that the worker may take from, the next lines that have room. */
export function findLines(connection: Connection, query: DueQuery): Line[] {
  const { limit = 1, maxPerScope = Infinity } = query;
  const nextQueue = (after: string): (DueRow & { readonly queue: string }) | undefined =>
    connection
      .sql(
        `SELECT ${QUEUE} AS queue, due_at, needs, versions, deaths, priority FROM ${IN_LINE} AND ${QUEUE} > ? ORDER BY ${QUEUE} LIMIT 1`,
      )
      .get(after) as ReturnType<typeof nextQueue>;
  const placesIn = connection.sql("SELECT place FROM sessions WHERE scope = ? AND place NOT NULL").pluck();
  const lines: Line[] = [];
  for (let head = nextQueue(""); head; head = nextQueue(head.queue)) {
    const { queue, deaths } = head;
    const dueBy = dueByOf(dueOf(head), query);
    if (dueBy === undefined) continue;
    let left = limit;
    for (const scope of scopesIn(connection, queue, dueBy, query)) {
      const places = maxPerScope === Infinity ? [] : (placesIn.all(scope) as number[]);
      if (places.length >= maxPerScope) continue;
      lines.push({ queue, scope, dueBy, deaths, places });
      if (--left === 0) break;
    }
  }
  return lines;
}

/** The ids of the first `count` sessions of a scope in these queues. */
export function firstInLine(
  connection: Connection,
  queues: Deal["queues"],
  scope: string,
  count: number,
): number[] {
  const heads = connection.sql(
    `SELECT id, turn FROM ${IN_LINE} AND ${QUEUE} = ? AND scope = ? AND due_at <= ? ORDER BY turn, id LIMIT ?`,
  );
  return [...queues]
    .flatMap(([queue, dueBy]) => heads.all(queue, scope, dueBy, count) as { id: number; turn: number }[])
    .sort((a, b) => a.turn - b.turn || a.id - b.id)
    .slice(0, count)
    .map(({ id }) => id);
}
