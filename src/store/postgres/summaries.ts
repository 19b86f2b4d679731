import type { StoredSummary } from "../../views/summary.ts";
import { binder } from "../sql.ts";
import type { ScopeTotals, SummaryQuery, SummaryRow } from "../store.ts";
import { SUMMARY_COLUMNS, summaryClauses, summaryOf, summaryValues } from "../summaries.ts";
import type { Database } from "./database.ts";
import { decode, encode, encoded } from "./names.ts";
import { placeholder } from "./records.ts";
import { OWNED } from "./schema.ts";

const TYPES = ["text", "text", "text", "integer", "integer", "float8"];
const HELD = `NOT owner_is_temporary AND ${OWNED}`;

const wellFormed = (text: string): string =>
  /[\ud800-\udfff]/.test(text) ? Buffer.from(text).toString() : text;

/** A summary as one value of the type `jsonb`, which `assignSummary` takes apart. */
export function summaryJson(session: string, summary: StoredSummary): string {
  // The server refuses JSON that holds half of a surrogate pair, and UTF-8 replaces such a half.
  const storable = (value: unknown): unknown =>
    typeof value === "string" ? wellFormed(encode(value)) : value;
  return JSON.stringify(summaryValues(session, summary).map(storable));
}

/** The values of `SUMMARY_COLUMNS`, from what `summaryJson` gave. */
export function summaryFields(json: string): string[] {
  return TYPES.map((type, i) => `(${json}->>${i})::${type}`);
}

/** The part of an `UPDATE` of the sessions as `s` that writes `json`, unless that is null. */
export function assignSummary(json: string): string {
  const fields = summaryFields(json);
  return SUMMARY_COLUMNS.map(
    (column, i) => `${column} = CASE WHEN ${json} IS NULL THEN s.${column} ELSE ${fields[i]} END`,
  ).join(", ");
}

const TOTALS = `SELECT count(*), sum(pending), sum(notifications),
    concat_ws('-', max(id), sum(seq), sum(generation), count(*) FILTER (WHERE owner IS NOT NULL AND ${OWNED})),
    json_agg(session) FILTER (WHERE expires_at <= $2)
  FROM $schema.sessions s WHERE scope = $1`;

export async function listSummaries(
  database: Database,
  scope: string,
  query: SummaryQuery,
): Promise<SummaryRow[]> {
  const [bind, values] = binder(placeholder);
  const dialect = { table: "$schema.sessions", position: "strpos", held: () => HELD };
  const found = await database.query(
    `SELECT id, session, seq, created_at, updated_at, ${OWNED}, owner_is_temporary, summary
     FROM $schema.sessions s ${summaryClauses(scope, query, bind, dialect)}`,
    values.map(encoded),
  );
  return found.map(([id, session, seq, created, updated, owned, temporary, summary]) => ({
    session: decode(session),
    seq: Number(seq),
    created_at: Number(created),
    updated_at: Number(updated),
    owned: owned === "t",
    held: owned === "t" && temporary !== "t",
    log_id: `${id}-${created}`,
    summary: summaryOf(summary as string),
  }));
}

export async function totalsOf(database: Database, scope: string, now: number): Promise<ScopeTotals> {
  const [[sessions, pending, notifications, version, expiring] = []] = await database.query(TOTALS, [
    encode(scope),
    now,
  ]);
  return {
    sessions: Number(sessions),
    pending: Number(pending),
    notifications: Number(notifications),
    version: String(version),
    expiring: (JSON.parse(expiring ?? "[]") as string[]).map(decode),
  };
}
