// A scope's budget stops the trees that try to spend. Agents that only wait are left for the next period.
import { SealboxError } from "../../util/errors.ts";
import { NANO } from "../../views/spend.ts";
import { topOf } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import { stopAtLimit } from "./enforce.ts";
import { hasUsed } from "./use.ts";

/** The text of the error, if the scope has spent its budget as far as this session knows. */
function exhaustion({ scopeAccount: account }: Session): string | undefined {
  if (!account) return undefined;
  const { usd: limit, per } = account.budget;
  const spent = account.nanousd / NANO;
  if (!hasUsed({ spent, limit })) return undefined;
  const renewal = new Date(account.renewsAt).toISOString().slice(0, 10);
  return `Scope "${account.scope}" spent $${spent}, and its budget is $${limit} a ${per}. Raise scopeBudget.usd, or wait until ${renewal} (UTC).`;
}

/** Stops the agent's whole tree if the scope has spent its budget. */
export function enforceScope(agent: Agent): void {
  const why = exhaustion(agent.session);
  if (why !== undefined && agent.parent) stopAtLimit(topOf(agent), "usd_budget", why, true);
}

/** Throws `budget_exhausted` in place of a spawn. */
export function checkScopeLeft(parent: Agent): void {
  const why = exhaustion(parent.session);
  if (why !== undefined) throw new SealboxError("budget_exhausted", why);
}

/** Counts a call of this session at once, and then asks the store what the others have spent. */
export function chargeScope(agent: Agent, nanousd: number, unpriced: boolean): void {
  const { session } = agent;
  const account = session.scopeAccount;
  if (!account) return;
  account.add(nanousd);
  enforceScope(agent);
  if (unpriced) {
    const why = `Scope "${account.scope}" has a dollar budget, and agent "${agent.id}" used a model with no known price. Report cost_usd, or give the runtime prices.`;
    stopAtLimit(topOf(agent), "unpriced_model", why);
  }
  account.refresh().then(
    () => session.phase === "open" && agent.active && enforceScope(agent),
    (error: unknown) => session.phase === "open" && session.report(error),
  );
}
