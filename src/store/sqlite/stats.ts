import { scopeDigest } from "../erasure.ts";
import {
  countStatement,
  readStatsQuery,
  type Stats,
  type StatsQuery,
  scopeStatsOf,
  UNFINISHED,
} from "../stats.ts";
import type { Connection } from "./connection.ts";

const unfinishedIn = (which: string): string =>
  `sessions INDEXED BY sessions_unfinished WHERE ${UNFINISHED} AND ${which}`;

function statements(which: string): { readonly owners: string; readonly count: string } {
  const held =
    "coalesce(NOT owner_is_temporary AND owner IN (SELECT value FROM json_each(:alive)), FALSE) AS held";
  return {
    owners: `SELECT DISTINCT owner FROM ${unfinishedIn(which)} AND owner NOT NULL`,
    count: countStatement(
      `SELECT scope, state, due_at, needs, updated_at, ${held} FROM ${unfinishedIn(which)}`,
      ":now",
    ),
  };
}

const [OF_ALL, OF_ONE] = [statements("TRUE"), statements("scope = :scope")];

const WORKERS =
  "SELECT owner FROM workers WHERE :digest IS NULL OR scope_digest IS NULL OR scope_digest = :digest";

export function statsOf(connection: Connection, query: StatsQuery | undefined): Stats {
  const { scope, now } = readStatsQuery(query);
  const { owners, count } = scope === undefined ? OF_ALL : OF_ONE;
  const liveOwners = (sql: string, values: object): string[] =>
    (connection.sql(sql).pluck().all(values) as string[]).filter((owner) =>
      connection.ownerLocks.isAlive(owner),
    );
  const alive = JSON.stringify(liveOwners(owners, { scope }));
  const rows = connection.sql(count).raw().all({ scope, now, alive }) as [string, ...number[]][];
  return {
    workers: liveOwners(WORKERS, { digest: scope && scopeDigest(scope) }).length,
    scopes: rows.map(([name, ...figures]) => scopeStatsOf(name, figures)),
  };
}

/** It also forgets the workers that have died. */
export function addWorker(connection: Connection, id: string, scope: string | undefined): void {
  const { ownerLocks } = connection;
  for (const owner of connection.sql(WORKERS).pluck().all({ digest: undefined }) as string[])
    if (!ownerLocks.isAlive(owner)) connection.sql("DELETE FROM workers WHERE owner = ?").run(owner);
  connection
    .sql("INSERT OR IGNORE INTO workers VALUES (?, ?, ?)")
    .run(id, ownerLocks.token, scope && scopeDigest(scope));
}

export function removeWorker(connection: Connection, id: string): void {
  connection.sql("DELETE FROM workers WHERE id = ?").run(id);
}
