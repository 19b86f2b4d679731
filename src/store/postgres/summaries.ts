import type { StoredSummary } from "../../views/summary.ts";
import { type Bind, binder } from "../sql.ts";
import type { ScopeTotals, SummaryQuery, SummaryRow } from "../store.ts";
import { SUMMARY_COLUMNS, summaryClauses, summaryOf, summaryValues } from "../summaries.ts";
import type { Database } from "./database.ts";
import { decode, encode, encodeAll, encoded } from "./names.ts";
import { array, lines, placeholder } from "./records.ts";
import { OWNED } from "./schema.ts";

const HELD = `NOT owner_is_temporary AND ${OWNED}`;

/**
 * Binds a summary or none for each session, as two arrays to unnest as `summary` and `search`. The fields of a
 * summary that hold no text of a user's travel as one line with its JSON, apart by U+001F.
 */
export function summaryArrays(
  bind: Bind,
  all: readonly (readonly [session: string, summary: StoredSummary | undefined])[],
): string {
  const [fields, searches]: [string[], string[]] = [[], []];
  for (const [session, summary] of all) {
    const [json, state, search = "", pending, notifications, expires] = summary
      ? summaryValues(session, summary)
      : [];
    fields.push(summary ? `${state}\x1f${pending}\x1f${notifications}\x1f${expires ?? ""}\x1f${json}` : "-");
    searches.push(search as string);
  }
  return `${lines(bind, fields)}, ${array(bind, "text", encodeAll(searches))}`;
}

const field = (n: number): string => `split_part(c.summary, chr(31), ${n})`;

/** The values of `SUMMARY_COLUMNS`, from what `summaryArrays` bound, as `c`. */
export const SUMMARY_FIELDS = [
  field(5),
  field(1),
  "c.search",
  `${field(2)}::integer`,
  `${field(3)}::integer`,
  `nullif(${field(4)}, '')::float8`,
];

/** The part of an `UPDATE` of the sessions as `s` that writes the summary of `c`, if it has one. */
export const ASSIGN_SUMMARY = SUMMARY_COLUMNS.map(
  (column, i) => `${column} = CASE c.summary WHEN '-' THEN s.${column} ELSE ${SUMMARY_FIELDS[i]} END`,
).join(", ");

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
