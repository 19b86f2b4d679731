import { defined } from "../../util/json.ts";
import { BUDGET_FIELDS, BUDGET_UNITS, type Budget, type BudgetUnit } from "../../views/budget.ts";

export interface CombinedBudget {
  readonly budget: Budget | undefined;
  /** The limits that stop although `budget` asks, because they come from a budget that stops. */
  readonly stopsAt: readonly BudgetUnit[];
}

/** Two budgets as one: the lower limit of each unit, which stops or asks as the budget that it comes from does. */
export function combineBudgets(first: Budget | undefined, second: Budget | undefined): CombinedBudget {
  if (!first || !second) return { budget: first ?? second, stopsAt: [] };
  const limits = BUDGET_UNITS.flatMap((unit) => {
    const field = BUDGET_FIELDS[unit];
    const from = (second[field] ?? Infinity) < (first[field] ?? Infinity) ? second : first;
    return from[field] === undefined ? [] : { unit, field, limit: from[field], asks: from.onLimit === "ask" };
  });
  const asks = limits.some((limit) => limit.asks);
  const warnAt = Math.min(first.warnAt ?? Infinity, second.warnAt ?? Infinity);
  return {
    budget: defined({
      ...Object.fromEntries(limits.map(({ field, limit }) => [field, limit])),
      warnAt: warnAt === Infinity ? undefined : warnAt,
      onLimit: asks ? ("ask" as const) : undefined,
    }),
    stopsAt: asks ? limits.filter((limit) => !limit.asks).map(({ unit }) => unit) : [],
  };
}
