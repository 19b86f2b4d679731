import { isDeepStrictEqual } from "node:util";
import { chosenLimit } from "../../inbox/budget-requests.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { validate } from "../../util/validate.ts";
import { BUDGET_FIELDS, type Budget, budgetAskedAbout, toCardBudget } from "../../views/budget.ts";
import type { Agent } from "../kernel/agent.ts";
import { budgetOptionsSchema } from "../kernel/options.ts";
import type { Session } from "../kernel/session.ts";
import { enforceSpend, stopAtLimit, stopOf } from "./enforce.ts";
import { pendingQuestion, reachedLimit } from "./use.ts";

const MAX_ERROR_LENGTH = 2000;

/** Whether the change lets the subtree do anything that it could not before. */
function loosens(was: Budget | undefined, now: Budget, exhausted = false): boolean {
  if (!was) return false;
  const raised = Object.values(BUDGET_FIELDS).some((field) => (now[field] ?? 0) > (was[field] ?? Infinity));
  return raised || exhausted || now.onLimit !== was.onLimit || now.warnAt !== was.warnAt;
}

function checkMaySet(actor: Agent, owner: Agent, looser: boolean): void {
  if (!actor.parent) return;
  if (!actor.active) throw actor.inactiveError;
  const below = owner.isBelow(actor);
  if (looser ? below && actor.approver : below || owner === actor) return;
  throw new SealboxError(
    "forbidden",
    `Agent "${actor.id}" cannot make this change to the budget of "${owner.id}". An agent may lower a limit of its own or of a descendant. Leave the rest to the host, a person or an approver above.`,
  );
}

function withChange(budget: Budget | undefined, change: Budget): Budget {
  return { ...budget, ...defined(validate(budgetOptionsSchema, change, "budget")) };
}

/** The budget of a retry of `failed`, whose own `was` that. `actor` needs the same rights as for `setBudget`. */
export function budgetOfRetry(actor: Agent, failed: Agent, was: Budget | undefined, change: Budget): Budget {
  const budget = withChange(was, change);
  checkMaySet(actor, failed, loosens(was, budget));
  return budget;
}

/** Withdraws the owner's question if it was about a limit that has changed since. */
export function withdrawOutdatedQuestion(owner: Agent): void {
  const question = pendingQuestion(owner);
  const asked = question && budgetAskedAbout(question);
  if (
    asked &&
    !(owner.account.asksAt(asked.unit) && owner.budget?.[BUDGET_FIELDS[asked.unit]] === asked.limit)
  )
    owner.session.requestManager.withdraw(question.id, "The budget was changed.");
}

function replaceBudget(owner: Agent, budget: Budget, by: string | undefined): void {
  const { session, id: agent_id } = owner;
  owner.account.replace(budget);
  session.persistence?.saveAgent(owner);
  session.emit(owner, defined({ kind: "budget_changed", agent_id, budget: toCardBudget(budget), by }));
  withdrawOutdatedQuestion(owner);
  enforceSpend(owner);
}

/** Replaces the fields that `change` has, and keeps the others. `name` is who did it, if `actor` is the host. */
export function setBudget(actor: Agent, owner: Agent, change: Budget, name?: string): void {
  const { session } = owner;
  const budget = withChange(owner.budget, change);
  session.requireOpen();
  checkMaySet(actor, owner, loosens(owner.budget, budget, owner.account.marks.exhausted));
  if (!owner.active && !owner.hasChildren) {
    throw new SealboxError(
      "agent_ended",
      `Agent "${owner.id}" has ended or is stopping, so a budget would change nothing. With onLimit "ask", an agent waits at its limit instead.`,
    );
  }
  if (isDeepStrictEqual(budget, owner.budget) && !owner.account.marks.exhausted) return;
  session.atomically(() => replaceBudget(owner, budget, actor.parent ? actor.id : name));
}

/** Applies the answer to a budget's question, in the step in which it settles. Any other request is left alone. */
export function applyBudgetAnswer(session: Session, request: InboxRequest): void {
  const { answer, by } = request;
  const asked = budgetAskedAbout(request);
  const owner = asked && session.principal(asked.agent_id);
  if (!answer || !asked || !owner) return;
  if (answer.behavior === "deny") {
    const [stopped_by, error] = stopOf(owner, reachedLimit(owner) ?? asked);
    const refusal = `More was denied${by ? ` by ${by}` : ""}${answer.message ? `: ${answer.message}` : "."}`;
    stopAtLimit(owner, stopped_by, clip(`${error} ${refusal}`, MAX_ERROR_LENGTH));
  } else if (asked.unpriced_calls) {
    owner.account.mark("allowsUnpriced");
    session.persistence?.saveAgent(owner);
    enforceSpend(owner);
  } else {
    replaceBudget(owner, { ...owner.budget, [BUDGET_FIELDS[asked.unit]]: chosenLimit(asked, answer) }, by);
  }
}
