import type { Answer, InboxRequest, RememberedRule } from "../mailbox/request-schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { SealboxError } from "../util/errors.ts";
import { defined } from "../util/json.ts";
import { blocks } from "../views/requests.ts";
import { readAnswer } from "./answers.ts";
import type { Desk, Party } from "./desk.ts";
import { Call } from "./policy/call.ts";
import type { Verdict } from "./policy/layer.ts";
import { allowance } from "./policy/match.ts";
import { parseRule } from "./policy/rule.ts";
import { lateAnswer, refusal } from "./refusals.ts";
import type { AnswerResult } from "./types.ts";

export function decide(desk: Desk, { layer }: Party, call: Call): Verdict {
  return layer.decide(call, () => desk.remembered.recall(call, layer));
}

export function finalInput(request: { readonly input?: unknown }, answer: Answer | undefined): unknown {
  return answer?.behavior === "allow" && answer.updatedInput !== undefined
    ? answer.updatedInput
    : request.input;
}

export function sees(party: Party, request: InboxRequest): boolean {
  return !party.parent || request.ancestors.includes(party.id);
}

/** Why an agent may not give this answer to a request from below it. */
function overreach(desk: Desk, agent: Party, request: InboxRequest, answer: Answer): string | undefined {
  if (answer.behavior === "deny" || request.kind === "question" || request.kind === "notification")
    return undefined;
  if (answer.remember) return "only the host can remember a rule";
  if (request.kind !== "approval")
    return agent.approver ? undefined : `only an approver can allow a ${request.kind}`;
  const call = new Call(request.tool as string, finalInput(request, answer));
  const asker = desk.around.party(request.agent_id) ?? agent;
  if (decide(desk, asker, call).source === "unreadable")
    return "a deny rule cannot check this call, so it needs a person";
  if (agent.approver) return undefined;
  if (request.asked_by === "force") return "only an approver can allow a forced check";
  const own = agent.layer.decideFor(call, asker.layer.place.cwd, () =>
    desk.remembered.recall(call, agent.layer),
  );
  return own.decision === "allow" ? undefined : "it may not make this call itself, and it is not an approver";
}

function ruleToSave(
  desk: Desk,
  request: InboxRequest,
  answer: Answer,
  by: string | undefined,
): RememberedRule | undefined {
  if (answer.behavior !== "allow" || !answer.remember) return undefined;
  const { around } = desk;
  const { shapes, place } = (around.party(request.agent_id) as Party).layer;
  const call = new Call(request.tool as string, finalInput(request, answer));
  const rule = answer.rule === undefined ? undefined : parseRule(answer.rule, shapes, place);
  if (rule && allowance([rule], call, place.cwd).rules.length === 0) {
    throw new SealboxError(
      "invalid",
      `The rule ${rule.text} does not cover this call. Widen it, or leave it out to remember the call itself.`,
    );
  }
  return defined({
    id: around.ids("rule"),
    tool: call.tool,
    literal: rule ? undefined : call.literal(shapes.get(call.tool), place),
    rule: rule?.text,
    shape: rule && shapes.get(call.tool),
    cwd: place.cwd,
    remember: answer.remember,
    session: around.session,
    by,
    created_at: around.clock.now(),
  });
}

/** Allows the pending approvals that the remembered rules now cover. */
export function settleCovered(desk: Desk, by: string): void {
  for (const request of desk.around.requests.view.list({ status: "pending" })) {
    const asker = desk.around.party(request.agent_id);
    if (request.asked_by !== "mode" || !asker || desk.current(request.id)?.status !== "pending") continue;
    const call = new Call(request.tool as string, request.input);
    if (desk.remembered.recall(call, asker.layer) && decide(desk, asker, call).decision === "allow") {
      desk.settle(request.id, { status: "resolved", answer: { behavior: "allow" }, by });
    }
  }
}

/** Runs `settle` on a request that is pending and the party's to answer. */
function onPending(
  desk: Desk,
  party: Party,
  id: string,
  settle: (request: InboxRequest) => AnswerResult,
): AnswerResult {
  return desk.around.atomically(() => {
    const request = desk.current(id);
    if (request && !sees(party, request)) {
      return refusal(
        "forbidden",
        `Agent "${party.id}" can only answer the requests of its descendants. Leave this one to an ancestor or a person.`,
      );
    }
    if (request?.status === "pending") {
      return party.active || !party.parent
        ? settle(request)
        : refusal(
            "forbidden",
            `Agent "${party.id}" has ended or is stopping, so it answers nothing. Leave this one to an ancestor or a person.`,
          );
    }
    if (request || !desk.ids.wasIssued(id)) return lateAnswer(id, request);
    return refusal("already_resolved", `Request "${id}" was settled long ago and is no longer in memory.`);
  });
}

export function answerAs(desk: Desk, party: Party, id: string, given: unknown, name?: string): AnswerResult {
  const by = party.parent ? party.id : name;
  return onPending(desk, party, id, (request) => {
    let answer: Answer;
    let saved: RememberedRule | undefined;
    try {
      answer = readAnswer(request, given, desk.around.limits);
      const problem = party.parent && overreach(desk, party, request, answer);
      if (problem) {
        return refusal(
          "forbidden",
          `Agent "${party.id}" cannot allow this: ${problem}. Deny it, or leave it to a person.`,
          request,
        );
      }
      saved = ruleToSave(desk, request, answer, by);
    } catch (error) {
      if (error instanceof SealboxError) return refusal("invalid", error.message, request);
      throw error;
    }
    const settled = desk.settle(id, { status: "resolved", answer, by }) as InboxRequest;
    if (saved) {
      desk.remembered.add(saved, (desk.around.party(request.agent_id) as Party).layer.place.realpath);
      desk.around.send(ROOT, { kind: "rule_remembered", agent_id: ROOT, rule: saved });
      settleCovered(desk, saved.id);
    }
    return { ok: true, request: settled };
  });
}

export function dismissAs(desk: Desk, party: Party, id: string, name?: string): AnswerResult {
  const by = party.parent ? party.id : name;
  return onPending(desk, party, id, (request) => {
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
      request: desk.settle(id, { status, by, reason: "It was dismissed." }) as InboxRequest,
    };
  });
}

export function revoke(desk: Desk, id: string): boolean {
  return desk.around.atomically(() => {
    const rule = desk.remembered.get(id);
    if (!rule) return false;
    desk.around.send(ROOT, { kind: "rule_revoked", agent_id: ROOT, rule });
    desk.remembered.remove(id);
    return true;
  });
}
