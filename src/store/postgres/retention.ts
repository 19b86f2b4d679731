import { type EndedQuery, hasEnded } from "../stats.ts";
import type { Database } from "./database.ts";
import { encode } from "./names.ts";
import { NOW_MS, USE_LIST_INDEXES } from "./schema.ts";

/** The rows of a table by their place in it, so that each session's are found by an index whatever the planner expects. */
const rowsOf = (
  table: string,
  which: string,
): string => `DELETE FROM $schema.${table} WHERE ctid = ANY (ARRAY(
  SELECT t.ctid FROM gone g, LATERAL (SELECT ctid FROM $schema.${table} WHERE ${which} OFFSET 0) t))`;

const BY_NAME = "(scope, session) = (g.scope, g.session)";

/** Passes over the sessions that someone is taking or deleting. One that was taken since the statement began fails the check again. */
const DELETE = `WITH gone AS (DELETE FROM $schema.sessions WHERE id = ANY (ARRAY(SELECT id FROM $schema.sessions s
      WHERE created_at <= ${NOW_MS} - $1::bigint AND updated_at <= ${NOW_MS} - $1::bigint AND ($2::text IS NULL OR scope = $2)
        AND owner IS NULL AND ${hasEnded("$schema.records")} ORDER BY created_at LIMIT $3 FOR UPDATE SKIP LOCKED))
      RETURNING id, scope, session),
    events AS (${rowsOf("events", "session_id = g.id")}),
    agents AS (${rowsOf("agent_records", "session_id = g.id")}),
    records AS (${rowsOf("records", `${BY_NAME} AND ${USE_LIST_INDEXES}`)}),
    stamps AS (${rowsOf("stamps", BY_NAME)})
  SELECT count(*) FROM gone`;

export async function deleteEnded(
  { query }: Database,
  { scope, olderThanMs, limit }: EndedQuery,
): Promise<number> {
  const [[count] = []] = await query(DELETE, [Math.ceil(olderThanMs), scope && encode(scope), limit]);
  return Number(count);
}
