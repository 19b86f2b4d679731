import { noop } from "../../util/errors.ts";
import { scopeDigest } from "../erasure.ts";
import {
  countStatement,
  readStatsQuery,
  type Stats,
  type StatsQuery,
  scopeStatsOf,
  UNFINISHED,
} from "../stats.ts";
import type { Database } from "./database.ts";
import { decode, encode } from "./names.ts";
import { OWNED } from "./schema.ts";

const COUNT = countStatement(
  `SELECT scope, state, due_at, needs, updated_at, owner IS NOT NULL AND NOT owner_is_temporary AND ${OWNED} AS held
   FROM $schema.sessions s WHERE ${UNFINISHED} AND ($2::text IS NULL OR scope = $2)`,
  "$1::float8",
);

const WORKERS = `SELECT count(*) FROM $schema.workers s
  WHERE ${OWNED} AND ($1::text IS NULL OR scope_digest IS NULL OR scope_digest = $1)`;

/** A worker whose lease has only run out may come back, so it is forgotten with its owner's row. */
const ADD = `WITH gone AS (DELETE FROM $schema.workers w WHERE NOT EXISTS (SELECT FROM $schema.owners WHERE id = w.owner))
  INSERT INTO $schema.workers VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`;

export async function statsOf({ query }: Database, given: StatsQuery | undefined): Promise<Stats> {
  const { scope, now } = readStatsQuery(given);
  const [[[workers] = []], rows] = await Promise.all([
    query(WORKERS, [scope && scopeDigest(scope)]),
    query(COUNT, [now, scope && encode(scope)]),
  ]);
  return {
    workers: Number(workers),
    scopes: rows.map(([name, ...figures]) => scopeStatsOf(decode(name), figures)),
  };
}

export async function addWorker(
  { query }: Database,
  id: string,
  owner: string,
  scope: string | undefined,
): Promise<void> {
  await query(ADD, [id, owner, scope && scopeDigest(scope)]);
}

/** It is tried once, so that an outage holds up no worker's stop. */
export async function removeWorker(database: Database, id: string): Promise<void> {
  await database.withRetries(() =>
    database.once("DELETE FROM $schema.workers WHERE id = $1", [id]).catch(noop),
  );
}
