// Spend is kept beside the log, a row for each change of the meter. Reports read only their period's rows,
// and the rows stay when their session is deleted.
import type { Charged } from "../views/meter.ts";
import { NANO, NO_SPEND, recharge, type Spend } from "../views/spend.ts";
import { scopeDigest } from "./erasure.ts";
import type { Bind } from "./sql.ts";

export const DAY_MS = 86_400_000;

/** What spend can be grouped by. */
export interface SpendNames {
  readonly session: string;
  readonly agent: string;
  readonly label: string;
  readonly model: string;
  /** The agent's tags as JSON. */
  readonly tags: string;
  /** The mail that the call was made for, or `""`. */
  readonly mail: string;
  /** Whole days from 1970, in UTC. */
  readonly day: number;
}

/** What one `token_usage` message added to the meter. A repeat of a call adds the difference, and no call. */
export interface SpendRow extends Omit<SpendNames, "session"> {
  readonly seq: number;
  readonly at: number;
  /** The ids of the agent and its ancestors, each between two line breaks. */
  readonly path: string;
  readonly spend: Spend;
}

export interface SpendQuery {
  readonly groupBy: readonly (keyof SpendNames)[];
  readonly since?: number | undefined;
  /** Exclusive. */
  readonly until?: number | undefined;
  readonly session?: string | undefined;
  /** Only this agent and its descendants. */
  readonly under?: string | undefined;
}

export interface SpendGroup extends Partial<SpendNames> {
  readonly spend: Spend;
}

export const pathOf = (ids: readonly string[]): string => `\n${ids.join("\n")}\n`;

export function spendRowOf({ seq, at, was, now, ancestors, label, tags }: Charged): SpendRow {
  return {
    seq,
    at,
    day: Math.floor(at / DAY_MS),
    agent: now.agent_id,
    label: label ?? now.agent_id,
    path: pathOf([...ancestors, now.agent_id]),
    model: now.model,
    tags: JSON.stringify(tags ?? {}),
    mail: now.mail_id ?? "",
    spend: recharge(NO_SPEND, was, now),
  };
}

/** The column of each field. Dollars are stored as whole nano-dollars, so that sums are exact. */
const AMOUNTS = Object.entries({
  calls: "calls",
  input_tokens: "input_tokens",
  output_tokens: "output_tokens",
  prompt_cache_hit_tokens: "cache_hit_tokens",
  prompt_cache_write_tokens: "cache_write_tokens",
  reasoning_tokens: "reasoning_tokens",
  usd: "nanousd",
  unpriced_calls: "unpriced_calls",
  incomplete_calls: "incomplete_calls",
  cache_savings_usd: "cache_savings_nanousd",
} satisfies Record<keyof Spend, string>) as [keyof Spend, string][];

const scaleOf = (column: string): number => (column.endsWith("nanousd") ? NANO : 1);

const TEXTS = ["agent", "label", "path", "model", "tags", "mail"] as const;

/** The columns that a `SpendRow` fills, each with its type in PostgreSQL and how to read it from the row. */
export const SPEND_COLUMNS: readonly {
  readonly name: string;
  readonly type: "text" | "bigint" | "float8";
  readonly read: (row: SpendRow) => string | number;
}[] = [
  { name: "seq", type: "bigint", read: ({ seq }) => seq },
  { name: "at", type: "float8", read: ({ at }) => at },
  { name: "day", type: "bigint", read: ({ day }) => day },
  ...TEXTS.map((name) => ({ name, type: "text" as const, read: (row: SpendRow) => row[name] })),
  ...AMOUNTS.map(([field, name]) => ({
    name,
    type: "bigint" as const,
    read: ({ spend }: SpendRow) => Math.round(spend[field] * scaleOf(name)),
  })),
];

/** The statement of a query. `find` names the SQL function that finds one text in another. */
export function spendStatement(
  table: string,
  find: string,
  bind: Bind,
  scope: string,
  { groupBy, since, until, session, under }: SpendQuery,
): string {
  const conditions = [`scope IN (${bind(scope)}, ${bind(scopeDigest(scope))})`];
  if (since !== undefined) conditions.push(`at >= ${bind(since)}`);
  if (until !== undefined) conditions.push(`at < ${bind(until)}`);
  if (session !== undefined) conditions.push(`session = ${bind(session)}`);
  if (under !== undefined) conditions.push(`${find}(path, ${bind(pathOf([under]))}) > 0`);
  const sums = AMOUNTS.map(([, column]) => `sum(${column})`);
  return `SELECT ${[...groupBy, ...sums].join(", ")} FROM ${table} WHERE ${conditions.join(" AND ")} GROUP BY ${groupBy.join(", ")}`;
}

/** Reads one row of `spendStatement`'s result. */
export function spendGroupOf({ groupBy }: SpendQuery, fields: readonly unknown[]): SpendGroup {
  const names = groupBy.map((name, i) => [name, name === "day" ? Number(fields[i]) : fields[i]]);
  const sums = AMOUNTS.map(([field, column], i) => [
    field,
    Number(fields[groupBy.length + i]) / scaleOf(column),
  ]);
  return { ...Object.fromEntries(names), spend: Object.fromEntries(sums) as Spend };
}
