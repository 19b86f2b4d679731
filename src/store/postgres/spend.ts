import { scopeDigest } from "../erasure.ts";
import {
  SPEND_COLUMNS,
  type SpendGroup,
  type SpendQuery,
  type SpendRow,
  spendGroupOf,
  spendStatement,
} from "../spend.ts";
import { type Bind, binder } from "../sql.ts";
import type { Database } from "./database.ts";
import { decode, encode, encoded } from "./names.ts";
import { placeholder } from "./records.ts";

/** A scope's total for a day is spread over this many rows, so that hosts seldom wait for each other's commits. */
const SHARDS = 8;

/**
 * The `WITH` queries that write the rows, each beside its session's id, and add them to their days. An earlier
 * query must define `writers(id, scope, session)`. The days are locked in order, so two statements cannot deadlock.
 */
export function spendSteps(bind: Bind, rows: readonly (readonly [string, SpendRow])[]): string[] {
  const names = SPEND_COLUMNS.map(({ name }) => name).join(", ");
  const columns = SPEND_COLUMNS.map(
    ({ type, read }) => `${bind(rows.map(([, row]) => encoded(read(row))))}::${type}[]`,
  );
  return [
    `spent AS (INSERT INTO $schema.spend (scope, session, session_id, ${names})
       SELECT w.scope, w.session, g.* FROM unnest(${bind(rows.map(([id]) => id))}::bigint[], ${columns.join(", ")}) g(id, ${names})
       JOIN writers w ON w.id = g.id ON CONFLICT DO NOTHING RETURNING scope, day, nanousd)`,
    `days AS (INSERT INTO $schema.spend_days AS d SELECT scope, day, pg_backend_pid() % ${SHARDS}, sum(nanousd) FROM spent
       GROUP BY scope, day ORDER BY scope, day
       ON CONFLICT (scope, day, shard) DO UPDATE SET nanousd = d.nanousd + excluded.nanousd)`,
  ];
}

export async function findSpend(
  { query }: Database,
  scope: string,
  wanted: SpendQuery,
): Promise<SpendGroup[]> {
  const [bind, values] = binder(placeholder);
  const text = spendStatement("$schema.spend", "strpos", bind, scope, wanted);
  return (await query(text, values.map(encoded))).map((fields) => spendGroupOf(wanted, fields.map(decode)));
}

export async function spentOnDays(
  { query }: Database,
  scope: string,
  from: number,
  to: number,
): Promise<number> {
  const [[total] = []] = await query(
    "SELECT sum(nanousd) FROM $schema.spend_days WHERE scope IN ($1, $4) AND day >= $2 AND day < $3",
    [encode(scope), from, to, scopeDigest(scope)],
  );
  return Number(total);
}
