import * as z from "zod/mini";
import type { Tags } from "../mailbox/schema.ts";
import { SCHEDULE_TAG } from "../schedules/types.ts";
import { DAY_MS, pathOf, type SpendGroup, type SpendNames, type SpendRow } from "../store/spend.ts";
import type { Store } from "../store/store.ts";
import { validate } from "../util/validate.ts";
import {
  COST_GROUPS,
  COST_NAMES,
  type CostName,
  type CostQuery,
  type CostReport,
} from "../views/cost-report.ts";
import { addSpend, NO_SPEND, type Spend } from "../views/spend.ts";

const querySchema = z.lazy(() => {
  const name = z.optional(z.string().check(z.minLength(1)));
  const time = z.optional(z.number("expected epoch milliseconds, such as Date.now() - 86_400_000"));
  return z
    .strictObject({
      by: z._default(z.enum(COST_GROUPS), "session"),
      since: time,
      until: time,
      session: name,
      under: name,
      tag: name,
    })
    .check(
      z.refine(
        ({ under, session }) => under === undefined || session !== undefined,
        "under names an agent of one session, so give session too",
      ),
    );
});

type Query = z.output<typeof querySchema>;
type Names = Partial<Record<CostName, string>>;

const NO_TAG: readonly [string, string][] = [["", ""]];

/** The rows that a group of calls counts in. None if it lacks the tag that was asked for. */
function rowsFor(group: SpendGroup, { by, tag }: Query): Names[] {
  const all = JSON.parse(group.tags ?? "{}") as Tags;
  const tags = Object.entries(all).filter(
    ([name, value]) => tag === undefined || tag === name || tag === `${name}=${value}`,
  );
  if (tag !== undefined && tags.length === 0) return [];
  if (by === "tag") return (tags.length > 0 ? tags : NO_TAG).map(([name, value]) => ({ tag: name, value }));
  if (by === "schedule") return [{ schedule: all[SCHEDULE_TAG] ?? "" }];
  if (by === "day") return [{ day: new Date((group.day as number) * DAY_MS).toISOString().slice(0, 10) }];
  return [Object.fromEntries(COST_NAMES[by].map((name) => [name, group[name as keyof SpendNames]]))];
}

function reportOf(groups: readonly SpendGroup[], query: Query): CostReport {
  const sums = new Map<string, Spend>();
  let total = NO_SPEND;
  for (const group of groups) {
    const keys = rowsFor(group, query).map((names) => JSON.stringify(names));
    if (keys.length > 0) total = addSpend(total, group.spend);
    for (const key of keys) sums.set(key, addSpend(sums.get(key) ?? NO_SPEND, group.spend));
  }
  const rows = [...sums.keys()]
    .sort()
    .map((key) => ({ ...(JSON.parse(key) as Names), ...(sums.get(key) as Spend) }));
  return { total, rows: query.by === "day" ? rows : rows.sort((a, b) => b.usd - a.usd) };
}

/** A report on what a store keeps. `session` is the one that a query which names none is about. */
export async function storedCost(
  store: Store,
  scope: string,
  given: CostQuery,
  session?: string,
): Promise<CostReport> {
  const query = validate(querySchema, given, "cost query");
  const { by, tag, ...filter } = { ...query, session: query.session ?? session };
  const byTags = by === "tag" || by === "schedule";
  const names = byTags ? [] : (COST_NAMES[by] as (keyof SpendNames)[]);
  const groupBy = byTags || tag !== undefined ? [...names, "tags" as const] : names;
  return reportOf(await store.spend(scope, { ...filter, groupBy }), query);
}

/** A report on the rows of one session that has no store. */
export function costOfRows(name: string, rows: readonly SpendRow[], given: CostQuery): CostReport {
  const query = validate(querySchema, given, "cost query");
  const { since = -Infinity, until = Infinity, session = name, under } = query;
  const wanted = ({ at, path }: SpendRow): boolean =>
    session === name && at >= since && at < until && (under === undefined || path.includes(pathOf([under])));
  return reportOf(
    rows.filter(wanted).map((row) => ({ ...row, session })),
    query,
  );
}
