import { BY_ID, BY_STATE, FIELDS, isAgentKind, isByState } from "../agent-records.ts";
import { CONTENTS_ROW_BYTES } from "../contents.ts";
import { encode } from "../names.ts";
import { listOf } from "../rows.ts";
import { type Bind, isByKey, ROW_COLUMNS, ROW_ORDER, rowClauses } from "../sql.ts";
import type { Row, RowQuery, SessionRef } from "../store.ts";
import type { Connection } from "./connection.ts";

/**
 * The table, with the index for a query. Unless told, SQLite prefers an index that avoids a sort to one that
 * finds few rows.
 */
function otherRows(query: RowQuery): string {
  const { session, agent, state } = query;
  if (isByKey(query)) return "records INDEXED BY sqlite_autoindex_records_1";
  if (session !== undefined && agent !== undefined) return "records INDEXED BY records_by_agent";
  if (session === undefined || state === undefined) return "records INDEXED BY records_by_state";
  return "(SELECT * FROM records INDEXED BY records_by_session WHERE state <> 'scratch')";
}

/** The rows of `agent_records` in the shape of `records`. */
function agentRows(query: RowQuery): string {
  const sessions = "(SELECT id, scope, session FROM sessions) s";
  if (query.session === undefined) {
    const [index, which] = query.kind === "agent" ? ["INDEXED BY agents_by_id", BY_ID] : ["", "TRUE"];
    return `(SELECT r.scope, ${ROW_COLUMNS} FROM agent_records r ${index} CROSS JOIN ${sessions} ON id = session_id WHERE ${which})`;
  }
  const [index, which] = isByState(query)
    ? ["agent_records_by_state", BY_STATE]
    : ["sqlite_autoindex_agent_records_1", "TRUE"];
  return `(SELECT s.scope, ${ROW_COLUMNS} FROM ${sessions} CROSS JOIN agent_records INDEXED BY ${index} ON session_id = id WHERE ${which})`;
}

function inList(bind: Bind, list: readonly string[]): string {
  return `IN (SELECT value FROM json_each(${bind(JSON.stringify(list.map(encode)))}))`;
}

type Columns = [string, string, string, string, string, number, number, string | null];

function rowOf([session, kind, key, state, agent, at, seq, json]: Columns): Row {
  return { session, kind, key, state, agent, at, seq, data: json === null ? undefined : JSON.parse(json) };
}

export function findRows(connection: Connection, scope: string, query: RowQuery): Row[] {
  const [clauses, values] = rowClauses(scope, query, () => "?", inList);
  const select = (source: string): string => `SELECT ${ROW_COLUMNS} FROM ${source} ${clauses}`;
  const all = (text: string, ...bound: unknown[]): Row[] =>
    (connection.sql(text).raw().all(bound) as Columns[]).map(rowOf);
  const kinds = listOf(query.kind);
  if (!kinds.some(isAgentKind)) return all(select(otherRows(query)), values);
  if (kinds.every(isAgentKind)) return all(select(agentRows(query)), values);
  const both = [agentRows, otherRows].map((source) => `SELECT * FROM (${select(source(query))})`);
  return all(`${both.join(" UNION ALL ")} ${ROW_ORDER} LIMIT ?`, values, values, query.limit ?? -1);
}

const SMALL_FIELDS = `?3 AS session, kind, row_key, state, agent, at, seq, CASE WHEN octet_length(data) <= ${CONTENTS_ROW_BYTES} THEN data END`;

/** All rows of a session, the large ones without their data. */
export function smallRowsOf(connection: Connection, id: number, { scope, session }: SessionRef): Row[] {
  const found = connection
    .sql(`SELECT ${SMALL_FIELDS} FROM agent_records WHERE session_id = ?1
      UNION ALL SELECT ${SMALL_FIELDS} FROM records INDEXED BY records_by_agent WHERE scope = ?2 AND session = ?3 ${ROW_ORDER}`)
    .raw()
    .all(id, scope, session) as Columns[];
  return found.map(rowOf);
}

/** The statements that write a table, whose column `holder` says whose a row is. */
function writesOf(table: string, holder: string): Record<"keep" | "move" | "setData" | "remove", string> {
  const insert = `INSERT INTO ${table} (${holder}, scope, ${FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`;
  const byKey = `WHERE ${holder} = ? AND scope = ? AND kind = ? AND row_key = ?`;
  return {
    keep: `${insert} ON CONFLICT DO NOTHING`,
    // Changes nothing if only `data` differs: SQLite writes the page of every index whose column an update names.
    move: `${insert} ON CONFLICT DO UPDATE
      SET state = excluded.state, agent = excluded.agent, at = excluded.at, seq = excluded.seq, data = excluded.data
      WHERE (state, agent, at, seq) <> (excluded.state, excluded.agent, excluded.at, excluded.seq)`,
    setData: `UPDATE ${table} SET data = ? ${byKey}`,
    remove: `DELETE FROM ${table} ${byKey}`,
  };
}

const RECORDS = writesOf("records", "session");
const AGENT_RECORDS = writesOf("agent_records", "session_id");

interface PutOptions {
  /** The number of the rows' session, if that is known. */
  readonly id?: number;
  readonly ifAbsent?: boolean | undefined;
}

export function putRows(
  connection: Connection,
  scope: string,
  rows: readonly Row[],
  { id, ifAbsent }: PutOptions,
): void {
  const idOf = (session: string): unknown =>
    id ??
    connection.sql("SELECT id FROM sessions WHERE scope = ? AND session = ?").pluck().get(scope, session);
  for (const { session, kind, key, state, agent, at, seq, data } of rows) {
    const [writes, holder] = isAgentKind(kind) ? [AGENT_RECORDS, idOf(session)] : [RECORDS, session];
    if (holder === undefined) continue;
    if (data === undefined) {
      connection.sql(writes.remove).run(holder, scope, kind, key);
      continue;
    }
    const json = JSON.stringify(data);
    const insert = connection.sql(ifAbsent ? writes.keep : writes.move);
    const { changes } = insert.run(holder, scope, kind, key, state, agent, at, seq, json);
    if (changes === 0 && !ifAbsent) connection.sql(writes.setData).run(json, holder, scope, kind, key);
  }
}

export function purge(connection: Connection, id: number, agent: string): void {
  connection
    .sql(`DELETE FROM agent_records INDEXED BY agent_records_by_state
      WHERE state = 'scratch' AND session_id = ? AND agent = ? AND ${BY_STATE}`)
    .run(id, agent);
}
