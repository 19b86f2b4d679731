import { CONTENTS_ROW_BYTES } from "../contents.ts";
import { encode } from "../names.ts";
import { type Bind, isByKey, ROW_COLUMNS, ROW_ORDER, rowClauses } from "../sql.ts";
import type { Row, RowQuery, SessionRef } from "../store.ts";
import type { Connection } from "./connection.ts";

/**
 * The table, with the index for a query. Unless told, SQLite prefers an index that avoids a sort to one that
 * finds few rows.
 */
function sourceFor(query: RowQuery): string {
  const { session, agent, state = "scratch" } = query;
  if (isByKey(query)) return "records INDEXED BY sqlite_autoindex_records_1";
  if (session !== undefined && agent !== undefined) return "records INDEXED BY records_by_agent";
  if (session === undefined || [state].flat().includes("scratch"))
    return "records INDEXED BY records_by_state";
  return "(SELECT * FROM records INDEXED BY records_by_session WHERE state <> 'scratch')";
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
  const found = connection
    .sql(`SELECT ${ROW_COLUMNS} FROM ${sourceFor(query)} ${clauses}`)
    .raw()
    .all(values) as Columns[];
  return found.map(rowOf);
}

/** All rows of a session, the large ones without their data. */
export function smallRowsOf(connection: Connection, { scope, session }: SessionRef): Row[] {
  const found = connection
    .sql(`SELECT session, kind, row_key, state, agent, at, seq, CASE WHEN octet_length(data) <= ${CONTENTS_ROW_BYTES} THEN data END
      FROM records INDEXED BY records_by_agent WHERE scope = ? AND session = ? ${ROW_ORDER}`)
    .raw()
    .all(scope, session) as Columns[];
  return found.map(rowOf);
}

const INSERT = `INSERT INTO records (scope, ${ROW_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`;
const INSERT_IF_ABSENT = `${INSERT} ON CONFLICT DO NOTHING`;
/** Changes nothing if only `data` differs: SQLite writes the page of every index whose column an update names. */
const INSERT_OR_MOVE = `${INSERT} ON CONFLICT DO UPDATE
  SET state = excluded.state, agent = excluded.agent, at = excluded.at, seq = excluded.seq, data = excluded.data
  WHERE (state, agent, at, seq) <> (excluded.state, excluded.agent, excluded.at, excluded.seq)`;
const BY_KEY = "WHERE scope = ? AND kind = ? AND row_key = ? AND session = ?";
const SET_DATA = `UPDATE records SET data = ? ${BY_KEY}`;
const REMOVE = `DELETE FROM records ${BY_KEY}`;

export function putRows(connection: Connection, scope: string, rows: readonly Row[], ifAbsent = false): void {
  const insert = connection.sql(ifAbsent ? INSERT_IF_ABSENT : INSERT_OR_MOVE);
  for (const { session, kind, key, state, agent, at, seq, data } of rows) {
    if (data === undefined) {
      connection.sql(REMOVE).run(scope, kind, key, session);
      continue;
    }
    const json = JSON.stringify(data);
    const { changes } = insert.run(scope, session, kind, key, state, agent, at, seq, json);
    if (changes === 0 && !ifAbsent) connection.sql(SET_DATA).run(json, scope, kind, key, session);
  }
}
