// What both SQL stores share in keeping and listing summaries.
import { type StoredSummary, SummaryFold, statesOf } from "../views/summary.ts";
import { Folds } from "../views/views.ts";
import type { Bind } from "./sql.ts";
import type { SummaryQuery } from "./store.ts";

/** The columns of `sessions` that hold a summary, and the parts of it that queries filter on or add up. */
export const SUMMARY_COLUMNS = [
  "summary",
  "state",
  "search",
  "pending",
  "notifications",
  "expires_at",
] as const;

/** What a session has until its first commit. */
export const EMPTY_SUMMARY: StoredSummary = new SummaryFold(new Folds()).read({ held: false });

/** Text as it is searched. Done here because SQLite folds only the case of ASCII. */
export const foldCase = (text: string): string => text.normalize("NFC").toLowerCase();

export const searchTextOf = (session: string, label: string): string => foldCase(`${session}\n${label}`);

/** Each change of a session writes its summary again, so the zeros of `counts` and `spend` are left out. */
function summaryJson(summary: StoredSummary): string {
  return JSON.stringify({
    ...summary,
    counts: withoutZeros(summary.counts),
    spend: withoutZeros(summary.spend),
  });
}

function withoutZeros<T extends Record<keyof T, number>>(figures: T): Partial<T> {
  const kept: Partial<T> = {};
  for (const name in figures) if (figures[name] !== 0) kept[name] = figures[name];
  return kept;
}

/** Reads the column `summary`. */
export function summaryOf(json: string): StoredSummary {
  const stored = JSON.parse(json) as StoredSummary;
  const { counts, spend } = EMPTY_SUMMARY;
  return { ...stored, counts: { ...counts, ...stored.counts }, spend: { ...spend, ...stored.spend } };
}

/** The values of `SUMMARY_COLUMNS`. */
export function summaryValues(session: string, summary: StoredSummary): (string | number | null)[] {
  const { state, label, pending, notifications, expires_at = null } = summary;
  return [summaryJson(summary), state, searchTextOf(session, label), pending, notifications, expires_at];
}

export interface Dialect {
  readonly table: string;
  /** The function that gives the position of a text in another. */
  readonly position: string;
  /** Whether a live process that runs agents holds the session `s`. */
  held(): string;
}

/** The `WHERE`, `ORDER BY` and `LIMIT` of a query for summaries, on the sessions as `s`. */
export function summaryClauses(scope: string, query: SummaryQuery, bind: Bind, dialect: Dialect): string {
  const { session, status, search, after, limit } = query;
  const newest = query.order === "newest";
  const conditions = [`scope = ${bind(scope)}`];
  if (session !== undefined) conditions.push(`session = ${bind(session)}`);
  if (status !== undefined) {
    const [held, free] = [statesOf(status, true), statesOf(status, false)];
    const among = (states: readonly string[]): string =>
      states.length === 0 ? "FALSE" : `state IN ('${[...new Set(states)].join("', '")}')`;
    conditions.push(among([...held, ...free]));
    conditions.push(`CASE WHEN ${dialect.held()} THEN ${among(held)} ELSE ${among(free)} END`);
  }
  if (search) conditions.push(`${dialect.position}(search, ${bind(foldCase(search))}) > 0`);
  if (after !== undefined) {
    const cursor = `SELECT id FROM ${dialect.table} WHERE scope = ${bind(scope)} AND session = ${bind(after)}`;
    conditions.push(`id ${newest ? "<" : ">"} (${cursor})`);
  }
  const bounded = limit === undefined ? "" : ` LIMIT ${bind(limit)}`;
  return `WHERE ${conditions.join(" AND ")} ORDER BY id${newest ? " DESC" : ""}${bounded}`;
}
