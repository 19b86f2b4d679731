// How much of its budgets an agent has used. Nothing here changes anything.
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { BUDGET_FIELDS, BUDGET_UNITS, type BudgetUse, budgetAskedAbout } from "../../views/budget.ts";
import { NANO } from "../../views/spend.ts";
import type { Agent } from "../kernel/agent.ts";

export interface BudgetLeft {
  readonly limit: number;
  readonly spent: number;
  /** Never below 0. */
  readonly left: number;
  /** Whose budget it is: an agent's id, or `root` for the runtime's. Absent for the scope's. */
  readonly agent_id?: string;
}

/** For each unit that has a limit, the budget with the least left. */
export type BudgetStatus = { readonly [Unit in "tokens" | "usd" | "toolCalls"]?: BudgetLeft };

const NO_OWNERS: readonly Agent[] = [];

/** The agent and its ancestors that have a budget, outermost first. */
export function owners(agent: Agent): readonly Agent[] {
  let found = NO_OWNERS;
  for (let each: Agent | undefined = agent; each; each = each.parent)
    if (each.budget) found = [each, ...found];
  return found;
}

/** One entry for each limit of the owner's budget. */
export function usesOf({ id: agent_id, account, session }: Agent): BudgetUse[] {
  const { usd, input_tokens, output_tokens } = session.folds.meter.view.subtree(agent_id);
  const spent = { tokens: input_tokens + output_tokens, usd, tool_calls: account.toolCalls };
  return BUDGET_UNITS.flatMap((unit) => {
    const limit = account.budget?.[BUDGET_FIELDS[unit]];
    return limit === undefined ? [] : { agent_id, unit, limit, spent: spent[unit] };
  });
}

/** Compared in whole nano-units, since 0.1 × 3 is more than 0.3 in floating point. */
export function hasUsed({ spent, limit }: Pick<BudgetUse, "spent" | "limit">, share = 1): boolean {
  return Math.round(spent * NANO) >= Math.round(limit * share * NANO);
}

/**
 * The limit that the owner's subtree has reached, if any. The last tool call that a budget has room for is
 * no reason to stop, so that limit counts only for a `toolCall` that is about to start.
 */
export function reachedLimit(owner: Agent, toolCall = false): BudgetUse | undefined {
  const uses = usesOf(owner);
  const used = uses.filter((use) => hasUsed(use) && (toolCall || use.unit !== "tool_calls"));
  const reached = used.find(({ unit }) => !owner.account.asksAt(unit)) ?? used[0];
  if (reached || owner.account.marks.allowsUnpriced) return reached;
  const dollars = uses.find(({ unit }) => unit === "usd");
  const { unpriced_calls } = owner.session.folds.meter.view.subtree(owner.id);
  return dollars && unpriced_calls > 0 ? { ...dollars, unpriced_calls } : undefined;
}

/** The host speaks for an owner that has ended and still has detached descendants. */
export function speakerOf(owner: Agent): Agent {
  return owner.active ? owner : owner.session.host;
}

export function pendingQuestion(owner: Agent): InboxRequest | undefined {
  return owner.session.requestManager
    .blocking(speakerOf(owner).id)
    .find((request) => budgetAskedAbout(request)?.agent_id === owner.id);
}

function leftOf(limit: number, spent: number): BudgetLeft {
  return { limit, spent, left: Math.max(0, Math.round((limit - spent) * NANO) / NANO) };
}

export function budgetStatus(agent: Agent): BudgetStatus {
  const scope = agent.session.scopeAccount;
  const status: { -readonly [Unit in keyof BudgetStatus]: BudgetLeft } = scope
    ? { usd: leftOf(scope.budget.usd, scope.nanousd / NANO) }
    : {};
  for (const { unit, limit, spent, agent_id } of owners(agent).flatMap(usesOf)) {
    const [field, own] = [BUDGET_FIELDS[unit], leftOf(limit, spent)];
    if (own.left < (status[field]?.left ?? Infinity)) status[field] = { ...own, agent_id };
  }
  return status;
}
