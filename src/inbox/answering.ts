import type { Answer, InboxRequest } from "../mailbox/request-schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import type { Verdict } from "../policy/layer.ts";
import { ToolCall } from "../policy/tool-call.ts";
import { isSealboxError } from "../util/errors.ts";
import { defined } from "../util/json.ts";
import { budgetAskedAbout } from "../views/budget.ts";
import { maskRule } from "../views/masking.ts";
import { blocks } from "../views/requests.ts";
import { asEdited, type Person, whyNotAnswer } from "../views/terms.ts";
import { readAnswer } from "./answers.ts";
import { chosenLimit } from "./budget-requests.ts";
import { lateAnswer, refusal } from "./refusals.ts";
import { ruleToSave } from "./remembering.ts";
import type { Principal, RequestManager, Settlement } from "./request-manager.ts";
import type { AnswerResult } from "./types.ts";
import { unmaskAnswer } from "./unmasking.ts";
import { termsOfAllow, vote } from "./voting.ts";

export function decide(manager: RequestManager, { layer }: Principal, call: ToolCall): Verdict {
  return layer.decide(call, () => manager.remembered.recall(call, layer));
}

export function finalInput(request: { readonly input?: unknown }, answer: Answer): unknown {
  return answer.behavior === "allow" && answer.updatedInput !== undefined
    ? answer.updatedInput
    : request.input;
}

export function sees(principal: Principal, request: InboxRequest): boolean {
  return !principal.parent || request.ancestors.includes(principal.id);
}

/** Why an agent may not give this answer to a request from below it. */
function overreach(
  manager: RequestManager,
  agent: Principal,
  request: InboxRequest,
  answer: Answer,
): string | undefined {
  if (answer.behavior === "allow" && budgetAskedAbout(request))
    return agent.approver ? undefined : "only an approver can raise a budget";
  if (answer.behavior === "deny" || request.kind === "question" || request.kind === "notification")
    return undefined;
  if (answer.remember) return "only the host can remember a rule";
  if (request.kind !== "approval")
    return agent.approver ? undefined : `only an approver can allow a ${request.kind}`;
  const call = new ToolCall(request.tool as string, finalInput(request, answer), request.touches);
  const asker = manager.context.principal(request.agent_id) ?? agent;
  if (decide(manager, asker, call).source === "unreadable")
    return "a deny rule cannot check this call, so it needs a person";
  if (agent.approver) return undefined;
  if (request.asked_by === "force") return "only an approver can allow a forced check";
  const own = agent.layer.decideFor(call, asker.layer.pathContext.cwd, () =>
    manager.remembered.recall(call, agent.layer),
  );
  return own.decision === "allow" ? undefined : "it may not make this call itself, and it is not an approver";
}

/** What an answer to an approval leads to: a rule to remember, or a call that a deny rule will not let run. */
function effectsOf(
  manager: RequestManager,
  request: InboxRequest,
  answer: Answer,
  by: string | undefined,
): Pick<Settlement, "remembered" | "execution"> {
  if (answer.behavior !== "allow" || request.tool === undefined) return {};
  const call = new ToolCall(request.tool, finalInput(request, answer), request.touches);
  const rule = ruleToSave(manager, request, answer, call);
  const why = manager.context.principal(request.agent_id)?.layer.denialReason(call);
  if (why !== undefined) return { execution: { status: "not_run", why } };
  return { remembered: rule && defined({ ...rule, by }) };
}

/** Allows the pending approvals that the remembered rules now cover. */
export function settleCovered(manager: RequestManager, by: string): void {
  for (const request of manager.context.requests.view.list({ status: "pending" })) {
    const asker = manager.context.principal(request.agent_id);
    if (request.asked_by !== "mode" || !asker || manager.current(request.id)?.status !== "pending") continue;
    const { input, touches } = manager.secrets.reveal(request);
    const call = new ToolCall(request.tool as string, input, touches);
    if (manager.remembered.recall(call, asker.layer) && decide(manager, asker, call).decision === "allow") {
      manager.settle(request.id, { status: "resolved", answer: { behavior: "allow" }, by });
    }
  }
}

const NO_RULE =
  "A remembered rule would answer for every inbox, and you answer only for your own. Allow it once.";
const ONLY_PEOPLE = "only the people of its inbox answer a call that policy.approvals matches";

/** Why the request is not this person's or this agent's to answer. */
function barrierTo(
  { context }: RequestManager,
  principal: Principal,
  request: InboxRequest,
  person: Person,
): string | undefined {
  if (!principal.parent) return whyNotAnswer(request, person, context.clock.now());
  if (!principal.active)
    return `Agent "${principal.id}" has ended or is stopping, so it answers nothing. Leave this one to an ancestor or a person.`;
  return request.terms && `Agent "${principal.id}" cannot answer this: ${ONLY_PEOPLE}. Leave it to them.`;
}

/** Runs `settle` on a request that is pending and the principal's to answer. */
function onPending(
  manager: RequestManager,
  principal: Principal,
  id: string,
  person: Person,
  settle: (request: InboxRequest) => AnswerResult,
): AnswerResult {
  return manager.context.atomically(() => {
    const request = manager.current(id);
    if (request && !sees(principal, request)) {
      return refusal(
        "forbidden",
        `Agent "${principal.id}" can only answer the requests of its descendants. Leave this one to an ancestor or a person.`,
      );
    }
    if (request?.status === "pending") {
      const barrier = barrierTo(manager, principal, request, person);
      return barrier === undefined ? settle(request) : refusal("forbidden", barrier);
    }
    if (request || !manager.ids.wasIssued(id)) return lateAnswer(id, request);
    return refusal("already_resolved", `Request "${id}" was settled long ago and is no longer in memory.`);
  });
}

export function answerAs(
  manager: RequestManager,
  principal: Principal,
  id: string,
  given: unknown,
  person: Person = {},
): AnswerResult {
  const by = principal.parent ? principal.id : person.by;
  return onPending(manager, principal, id, person, (request) => {
    let answer: Answer;
    let effects: ReturnType<typeof effectsOf>;
    try {
      answer = readAnswer(asEdited(request), given, manager.context.limits);
      const real = answer.behavior === "allow" ? manager.secrets.mustReveal(request) : request;
      answer = unmaskAnswer(asEdited(real), asEdited(request), answer);
      const terms = answer.behavior === "allow" ? termsOfAllow(manager, real, answer) : undefined;
      const problem = principal.parent && (terms ? ONLY_PEOPLE : overreach(manager, principal, real, answer));
      if (problem) {
        return refusal(
          "forbidden",
          `Agent "${principal.id}" cannot allow this: ${problem}. Deny it, or leave it to a person.`,
          request,
        );
      }
      if (answer.behavior === "allow") {
        if (terms) return vote(manager, [request, real], answer, person, terms);
        if (answer.remember && person.inboxes) return refusal("forbidden", NO_RULE, request);
      }
      const budget = budgetAskedAbout(request);
      if (budget && !budget.unpriced_calls && answer.behavior === "allow") chosenLimit(budget, answer);
      effects = effectsOf(manager, real, answer, by);
    } catch (error) {
      if (isSealboxError(error)) return refusal("invalid", error.message, request);
      throw error;
    }
    const settled = manager.settle(id, { status: "resolved", answer, by, ...effects }) as InboxRequest;
    const saved = effects.remembered;
    if (saved) {
      manager.remembered.add(
        saved,
        (manager.context.principal(request.agent_id) as Principal).layer.pathContext,
      );
      manager.secrets.remember(saved);
      settleCovered(manager, saved.id);
    }
    return { ok: true, request: settled };
  });
}

export function dismissAs(
  manager: RequestManager,
  principal: Principal,
  id: string,
  person: Person = {},
): AnswerResult {
  const by = principal.parent ? principal.id : person.by;
  return onPending(manager, principal, id, person, (request) => {
    if (blocks(request)) {
      return refusal(
        "invalid",
        `Request "${id}" cannot be dismissed, because its asker waits for it. Allow or deny it.`,
        request,
      );
    }
    const status = request.kind === "notification" ? "resolved" : "cancelled";
    return {
      ok: true,
      request: manager.settle(id, { status, by, reason: "It was dismissed." }) as InboxRequest,
    };
  });
}

/** A pending request with its real values, for one who may answer it. A settled one stays masked. */
export function revealTo(
  manager: RequestManager,
  principal: Principal,
  id: string,
): InboxRequest | undefined {
  const request = manager.context.requests.view.get(id);
  if (!request || !sees(principal, request)) return undefined;
  const mayAnswer = request.status === "pending" && !(principal.parent && request.terms);
  return mayAnswer ? manager.secrets.reveal(request) : request;
}

export function revoke(manager: RequestManager, id: string): boolean {
  return manager.context.atomically(() => {
    const rule = manager.remembered.get(id);
    if (!rule) return false;
    manager.context.send(ROOT, { kind: "rule_revoked", agent_id: ROOT, rule: maskRule(rule) });
    manager.remembered.remove(id);
    return true;
  });
}
