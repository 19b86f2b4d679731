import { binder } from "../sql.ts";
import type { ScopeTotals, SummaryQuery, SummaryRow } from "../store.ts";
import { summaryClauses, summaryOf } from "../summaries.ts";
import type { Connection } from "./connection.ts";
import type { SessionRow } from "./leases.ts";

const TOTALS = `SELECT count(*) AS sessions, total(pending) AS pending, total(notifications) AS notifications,
    max(id) || '-' || sum(seq) || '-' || sum(generation) || '-' || count(owner) AS version,
    json_group_array(session) FILTER (WHERE expires_at <= ?) AS expiring
  FROM sessions INDEXED BY sessions_in_order WHERE scope = ?`;

/** The tokens of the live processes that own a session of the scope. */
function liveOwners(connection: Connection, scope: string): string[] {
  const owners = connection
    .sql(
      "SELECT DISTINCT owner FROM sessions INDEXED BY sessions_by_owner WHERE scope = ? AND owner NOT NULL",
    )
    .pluck()
    .all(scope) as string[];
  return owners.filter((owner) => connection.ownerLocks.isAlive(owner));
}

function indexFor({ session, status }: SummaryQuery): string {
  if (session !== undefined) return "sqlite_autoindex_sessions_1";
  return status !== undefined ? "sessions_by_state" : "sessions_in_order";
}

export function listSummaries(connection: Connection, scope: string, query: SummaryQuery): SummaryRow[] {
  const [bind, values] = binder(() => "?");
  const clauses = summaryClauses(scope, query, bind, {
    table: "sessions",
    position: "instr",
    held: () =>
      `NOT owner_is_temporary AND owner IN (SELECT value FROM json_each(${bind(JSON.stringify(liveOwners(connection, scope)))}))`,
  });
  const rows = connection
    .sql(`SELECT * FROM sessions s INDEXED BY ${indexFor(query)} ${clauses}`)
    .all(values) as (SessionRow & { readonly summary: string })[];
  const owners = [...new Set(rows.map(({ owner }) => owner))];
  const alive = new Set(owners.filter((owner) => connection.ownerLocks.isAlive(owner)));
  return rows.map(({ id, session, seq, created_at, updated_at, owner, owner_is_temporary, summary }) => ({
    session,
    seq,
    created_at,
    updated_at,
    owned: alive.has(owner),
    held: alive.has(owner) && !owner_is_temporary,
    log_id: `${id}-${created_at}`,
    summary: summaryOf(summary),
  }));
}

export function totalsOf(connection: Connection, scope: string, now: number): ScopeTotals {
  const totals = connection.sql(TOTALS).get(now, scope) as ScopeTotals & { readonly expiring: string };
  return {
    ...totals,
    version: `${totals.version}-${liveOwners(connection, scope).length}`,
    expiring: JSON.parse(totals.expiring) as string[],
  };
}
