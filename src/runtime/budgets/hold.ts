// While a budget waits for a person, its subtree waits before each tool, step, body and model call.

import { budgetAskedAbout } from "../../views/budget.ts";
import type { Agent } from "../kernel/agent.ts";
import type { WaitLimits } from "../kernel/waits.ts";
import { committed, underWay, wait } from "../kernel/waits.ts";
import { askForMore, checkBudgetLeft } from "./enforce.ts";
import { checkScopeLeft, enforceScope } from "./scope.ts";
import { owners, pendingQuestion, reachedLimit } from "./use.ts";

function holder(agent: Agent, toolCall: boolean): Agent | undefined {
  if (!agent.active) return undefined;
  return owners(agent).find((owner) => {
    if (owner.budget?.onLimit !== "ask") return false;
    const question = pendingQuestion(owner);
    const use = question ? budgetAskedAbout(question) : reachedLimit(owner, toolCall);
    return use !== undefined && owner.account.asksAt(use.unit);
  });
}

/** Whether the agent must `hold` first. Nothing may be awaited between a `false` and the work that it lets start. */
export function isHeld(agent: Agent, toolCall = false): boolean {
  return holder(agent, toolCall) !== undefined;
}

/** Waits until no budget above the agent asks for more. Rejects if the agent stops, as it does on a denial. */
export async function hold(agent: Agent, toolCall = false, options?: WaitLimits): Promise<void> {
  const { session } = agent;
  for (let owner = holder(agent, toolCall); owner; owner = holder(agent, toolCall)) {
    const [asking, use] = [owner, reachedLimit(owner, toolCall)];
    // In one step, so that a handler's answer finds the agent waiting.
    await session.atomically(() => {
      const question = use ? askForMore(asking, use) : pendingQuestion(asking);
      const listen = (done: (settled: unknown) => void): (() => void) =>
        session.requestManager.onSettled(question?.id as string, done);
      return wait(agent, { what: "a larger budget", waitingFor: "budget", dueAt: Infinity, listen }, options);
    });
    await committed(agent);
  }
  if (!agent.active) throw agent.inactiveError;
}

/** Waits until a model call may begin: no budget asks for more, and the scope's has been checked with the store. */
export async function ready(agent: Agent, options: WaitLimits): Promise<void> {
  const { scopeAccount } = agent.session;
  options.signal?.throwIfAborted();
  do {
    await hold(agent, false, options);
    if (!scopeAccount) continue;
    await underWay(agent, scopeAccount.refresh());
    if (agent.active) enforceScope(agent);
  } while (isHeld(agent));
  if (!agent.active) throw agent.inactiveError;
  if (!agent.account.marks.converses) return;
  checkBudgetLeft(agent);
  checkScopeLeft(agent);
}
