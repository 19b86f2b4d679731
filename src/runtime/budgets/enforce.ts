// What happens when a budget is reached: it warns, and then stops its subtree or asks.
import { budgetQuestion, budgetWarning } from "../../inbox/budget-requests.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { StoppedBy } from "../../mailbox/schema.ts";
import { SealboxError } from "../../util/errors.ts";
import type { BudgetUse } from "../../views/budget.ts";
import type { Agent } from "../kernel/agent.ts";
import { StopReason } from "../kernel/parts/status.ts";
import { stopAgents } from "../kernel/stopping.ts";
import { hasUsed, owners, pendingQuestion, reachedLimit, speakerOf, usesOf } from "./use.ts";

function nameOf(owner: Agent): string {
  return owner.parent ? `Agent "${owner.id}"` : "The runtime";
}

/**
 * Fails the topmost live agents at or below `owner`, and cancels the rest. A budget also reaches detached ones, and
 * spares a topmost agent that holds a conversation. One that `renews` by itself leaves no mark on such an agent.
 */
export function stopAtLimit(owner: Agent, stopped_by: StoppedBy, error: string, renews = false): void {
  const detachedToo = stopped_by !== "deadline" && stopped_by !== "stall";
  const tops = owner.parent ? [owner] : [...owner.children];
  const spared = new Set(tops.filter(({ account }) => detachedToo && account.marks.converses));
  if (detachedToo && !(renews && spared.has(owner))) {
    owner.account.mark("exhausted");
    owner.session.persistence?.saveAgent(owner);
  }
  stopAgents(tops, {
    ending: { status: "failed", error, stopped_by },
    below: { status: "cancelled", reason: error },
    reason: new StopReason(error),
    detachedToo,
    spared,
  });
}

/** How a subtree that is stopped at this limit ends, and the text of its error. */
export function stopOf(owner: Agent, { unit, limit, spent, unpriced_calls }: BudgetUse): [StoppedBy, string] {
  const name = nameOf(owner);
  if (unpriced_calls) {
    return [
      "unpriced_model",
      `${name} has a dollar budget and used a model with no known price. Report cost_usd, or give the runtime prices.`,
    ];
  }
  switch (unit) {
    case "tokens":
      return [
        "token_budget",
        `${name} used ${spent} tokens, and its budget is ${limit}. Raise budget.tokens.`,
      ];
    case "usd":
      return ["usd_budget", `${name} spent $${spent}, and its budget is $${limit}. Raise budget.usd.`];
    default:
      return [
        "tool_budget",
        `${name} tried a tool call past its budget of ${limit}. Raise budget.toolCalls.`,
      ];
  }
}

/** The owner's one open question, which is opened if there is none. */
export function askForMore(owner: Agent, use: BudgetUse): InboxRequest {
  const { session } = owner;
  return (
    pendingQuestion(owner) ??
    session.atomically(() => session.requestManager.open(speakerOf(owner), budgetQuestion(use)))
  );
}

function warnOnce(owner: Agent): void {
  const { account, session } = owner;
  const { warnAt, onLimit = "stop" } = account.budget ?? {};
  if (warnAt === undefined || account.marks.warned) return;
  const use = usesOf(owner).find((each) => each.limit > 0 && hasUsed(each, warnAt));
  if (!use) return;
  account.mark("warned");
  session.persistence?.saveAgent(owner);
  session.requestManager.open(speakerOf(owner), budgetWarning(use, onLimit));
}

/** Warns, stops or asks for each budget around the agent, by its tokens and dollars. Call it inside `atomically`. */
export function enforceSpend(agent: Agent): void {
  for (const owner of owners(agent)) {
    if (owner.account.marks.exhausted) continue;
    if (owner.active || owner.hasChildren) warnOnce(owner);
    const use = reachedLimit(owner);
    if (use && !owner.account.asksAt(use.unit)) stopAtLimit(owner, ...stopOf(owner, use));
    // For an owner that has ended, the question opens only once a detached descendant has to wait for it.
    else if (use && owner.active && agent.session.phase !== "closing") askForMore(owner, use);
  }
}

/** A budget that asks refuses no child. The child waits for the answer before its body begins. */
export function checkBudgetLeft(parent: Agent): void {
  for (const owner of owners(parent)) {
    const reached = reachedLimit(owner);
    const use = reached && !owner.account.asksAt(reached.unit) ? reached : undefined;
    if (use || owner.account.marks.exhausted) {
      throw new SealboxError(
        "budget_exhausted",
        use ? stopOf(owner, use)[1] : `${nameOf(owner)} has used up its budget. Raise it to do more.`,
      );
    }
  }
}

/**
 * Stops the subtree whose budget has no room for another tool call, and then throws. A budget that asks opens its
 * question instead: only a call that another program has begun gets here without holding first.
 */
export function checkToolBudget(agent: Agent): void {
  if (agent.account.marks.converses) checkBudgetLeft(agent);
  for (const owner of owners(agent)) {
    const { toolCalls: limit = Infinity } = owner.budget ?? {};
    const spent = owner.account.toolCalls;
    if (spent < limit) continue;
    const use = { agent_id: owner.id, unit: "tool_calls", limit, spent } as const;
    if (owner.account.asksAt(use.unit)) {
      if (agent.active) askForMore(owner, use);
      continue;
    }
    const [stopped_by, why] = stopOf(owner, use);
    stopAtLimit(owner, stopped_by, why);
    throw new SealboxError("budget_exhausted", why);
  }
}

/** Call it inside `atomically`. */
export function countToolCall(agent: Agent): void {
  for (let each: Agent | undefined = agent; each; each = each.parent) {
    each.account.countToolCall();
    if (each.budget) warnOnce(each);
  }
  agent.session.persistence?.saveToolCall(agent);
}
