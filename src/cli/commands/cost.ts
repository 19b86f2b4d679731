import { describePriceList } from "../../pricing/list-date.ts";
import { hasCode } from "../../util/errors.ts";
import { COST_NAMES, type CostName, type CostQuery, type CostReport } from "../../views/cost-report.ts";
import { formatCost, formatSpend, formatUsd } from "../../views/format.ts";
import { NO_SPEND, type Spend } from "../../views/spend.ts";
import type { CommonFlags } from "../input/flags.ts";
import { checkPeriod } from "../input/period.ts";
import { hint, printCsv, printJson, printRaw, printTable } from "../output/print.ts";
import { findSession } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

interface CostFlags extends Omit<CommonFlags, "by">, Pick<CostQuery, "by" | "since" | "until" | "tag"> {
  readonly csv?: boolean;
}

type Column = readonly [heading: string, cell: (spend: Spend) => string];

const count = (heading: string, field: keyof Spend): Column => [
  heading,
  (spend) => spend[field].toLocaleString("en-US"),
];

const signedUsd = (usd: number): string => `${usd < 0 ? "-" : ""}${formatUsd(Math.abs(usd))}`;

/** The report's columns. Those that are often zero are left out if they are zero in every row. */
function columnsOf({ rows }: CostReport): Column[] {
  const ifAny = (field: keyof Spend, column: Column): Column[] =>
    rows.some((row) => row[field] !== 0) ? [column] : [];
  return [
    ["COST", formatCost],
    count("CALLS", "calls"),
    count("INPUT", "input_tokens"),
    count("CACHED", "prompt_cache_hit_tokens"),
    count("OUTPUT", "output_tokens"),
    ...ifAny("cache_savings_usd", ["SAVED", (spend) => signedUsd(spend.cache_savings_usd)]),
    ...ifAny("unpriced_calls", count("UNPRICED", "unpriced_calls")),
    ...ifAny("incomplete_calls", count("INCOMPLETE", "incomplete_calls")),
  ];
}

function printReport(report: CostReport, names: readonly CostName[]): void {
  const columns = columnsOf(report);
  const { cache_savings_usd: saved } = report.total;
  printTable(
    [...columns.map(([heading]) => heading), ...names.map((name) => name.toUpperCase())],
    report.rows.map((row) => [
      ...columns.map(([, cell]) => cell(row)),
      ...names.map((name) => row[name] || "-"),
    ]),
  );
  printRaw([
    `Total: ${formatSpend(report.total)}.`,
    ...(saved === 0
      ? []
      : [`The prompt cache ${saved > 0 ? "saved" : "cost an extra"} ${formatUsd(Math.abs(saved))}.`]),
    describePriceList(Date.now()),
  ]);
}

/** A session that was pruned is still known by its full name, since its spend is kept. */
async function targetOf(workspace: Workspace, given: string): Promise<Pick<CostQuery, "session" | "under">> {
  try {
    const { session, agent } = await findSession(workspace, given);
    return { session, under: agent };
  } catch (error) {
    const pruned = given && hasCode(error, "not_found") && (await workspace.host.cost({ session: given }));
    if (pruned && pruned.rows.length > 0) return { session: given };
    throw error;
  }
}

export function cost(given: string | undefined, flags: CostFlags): Promise<number> {
  const { by = given === undefined ? "session" : "agent", since, until, tag } = flags;
  checkPeriod(flags);
  return inWorkspace(flags, async (workspace) => {
    const target = given === undefined ? {} : await targetOf(workspace, given);
    const report = await workspace.host.cost({ ...target, by, since, until, tag });
    const names = COST_NAMES[by];
    const fields = [...names, ...(Object.keys(NO_SPEND) as (keyof Spend)[])];
    if (flags.json) printJson(report);
    else if (flags.csv)
      printCsv([fields, ...report.rows.map((row) => fields.map((field) => row[field] ?? ""))]);
    else printReport(report, by === "agent" ? names.slice(1) : names);
    hint(`sealbox cost --by ${by === "model" ? "agent" : "model"} --csv`);
    return 0;
  });
}
