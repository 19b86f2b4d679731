import { changesRules } from "../rows.ts";
import type { Commit } from "../store.ts";
import { encode } from "./names.ts";
import { REPLACE_ROW } from "./records.ts";
import { FORCE_SYNC_COMMIT, NOW_MS } from "./schema.ts";

/** Each count of events and of rows is another statement for the server to keep. */
const MOST = 4;

/** Whether the commit is that of one step: a few events, a few rows to put, and nothing else. */
export function isSmall({ events, rows, purge, spend, due, summary }: Commit): boolean {
  return (
    [events, rows].every(({ length }) => length > 0 && length <= MOST) &&
    purge.length === 0 &&
    !(spend?.length || due || summary) &&
    rows.every((row, i) => {
      const first = rows.findIndex(({ kind, key }) => kind === row.kind && key === row.key);
      return first === i && row.data !== undefined && !changesRules(row);
    })
  );
}

const texts = new Map<string, string>();

/** Its values are the session's four, then two for each event, and then eight for each row. */
function textOf(events: number, rows: number): string {
  let bound = 4;
  const tuples = (length: number, casts: readonly string[]): string[] =>
    Array.from({ length }, () => `(${casts.map((cast) => `$${++bound}${cast}`)})`);
  return `WITH writers AS (UPDATE $schema.sessions SET commits = commits + 1, seq = $1, updated_at = ${NOW_MS}
      WHERE id = $2 AND claim = $3 AND commits = $4 RETURNING id, scope),
    appended AS (INSERT INTO $schema.events SELECT id, e.* FROM writers, (VALUES ${tuples(events, ["::bigint", ""])}) e),
    put AS (INSERT INTO $schema.records SELECT scope, r.*
      FROM writers, (VALUES ${tuples(rows, ["", "", "", "", "", "::float8", "::bigint", ""])}) r
      ON CONFLICT (scope, kind, row_key, session) DO ${REPLACE_ROW})
    SELECT id, ${FORCE_SYNC_COMMIT} FROM writers`;
}

/**
 * Does for one small commit what the statement for a group does. It has no arrays to unpack and nothing to join,
 * which is most of the server's work when a lone agent waits for each of its steps.
 */
export function smallStatement(
  id: string,
  token: string,
  { number, events, rows }: Commit,
): [string, unknown[]] {
  const values: unknown[] = [events.at(-1)?.seq, id, token, number - 1];
  for (const envelope of events) values.push(envelope.seq, JSON.stringify(envelope));
  for (const { session, kind, key, state, agent, at, seq, data } of rows)
    values.push(...[session, kind, key, state, agent].map(encode), at, seq, JSON.stringify(data));
  const shape = `${events.length} ${rows.length}`;
  if (!texts.has(shape)) texts.set(shape, textOf(events.length, rows.length));
  return [texts.get(shape) as string, values];
}
