import { scopeDigest } from "../erasure.ts";
import {
  SPEND_COLUMNS,
  type SpendGroup,
  type SpendQuery,
  type SpendRow,
  spendGroupOf,
  spendStatement,
} from "../spend.ts";
import { binder } from "../sql.ts";
import type { Connection } from "./connection.ts";

const INSERT = `INSERT INTO spend (scope, session, session_id, ${SPEND_COLUMNS.map(({ name }) => name)})
  SELECT scope, session, id, ${SPEND_COLUMNS.map(() => "?")} FROM sessions WHERE id = ?`;

export function putSpend(connection: Connection, sessionId: number, rows: readonly SpendRow[]): void {
  for (const row of rows)
    connection.sql(INSERT).run(...SPEND_COLUMNS.map(({ read }) => read(row)), sessionId);
}

export function findSpend(connection: Connection, scope: string, query: SpendQuery): SpendGroup[] {
  const [bind, values] = binder(() => "?");
  // Unless told, SQLite reads the whole scope in the order of its sessions to spare a sort.
  const byTime = query.session === undefined && query.since !== undefined;
  const text = spendStatement(
    byTime ? "spend INDEXED BY spend_by_time" : "spend",
    "instr",
    bind,
    scope,
    query,
  );
  return (connection.sql(text).raw().all(values) as unknown[][]).map((fields) => spendGroupOf(query, fields));
}

export function spentOnDays(connection: Connection, scope: string, from: number, to: number): number {
  return connection
    .sql("SELECT total(nanousd) FROM spend_days WHERE scope IN (?, ?) AND day >= ? AND day < ?")
    .pluck()
    .get(scope, scopeDigest(scope), from, to) as number;
}
