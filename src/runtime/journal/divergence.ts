// A resumed agent has diverged when it makes a new call in the place of one that its journal holds.

import { approvalDraft } from "../../inbox/draft.ts";
import type { Denial } from "../../inbox/types.ts";
import { SealboxError } from "../../util/errors.ts";
import { failAgent } from "../kernel/fail.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { committed } from "../kernel/waits.ts";
import { answerTo, ask, earlierRequest, openNotice } from "./asking.ts";
import type { Call } from "./call.ts";
import type { Operation } from "./entry.ts";
import { hasEffect, identityOf, isSameCallee } from "./entry.ts";
import type { Frame } from "./frame.ts";
import type { Difference } from "./labels.ts";
import { differenceOf } from "./labels.ts";
import { observers } from "./observer.ts";
import { isOld } from "./old-keys.ts";

const WHY = "The agent no longer does what its journal says, so no rule answers this.";

/** The name by which the user knows a call: its id, or the name of a step, a sleep or a race. */
function givenId({ kind, name, id }: Pick<Operation, "kind" | "name" | "id">): string | undefined {
  return id ?? (kind === "step" || kind === "sleep" || kind === "race" ? name : undefined);
}

/** Whether the new call may be the recorded one in another form, so that making it could repeat an effect. */
function conflicts({ journal, entry }: Call, op: Operation): boolean {
  const { agent } = journal;
  if (entry.replaced || entry.held || op.kind === "operation" || entry.kind === "operation") return false;
  const sameInput = (): boolean => identityOf(agent, { ...op, id: entry.id }) === entry.is;
  const id = givenId(op);
  if (id !== undefined && id === givenId(entry) && (op.kind === "child") === (entry.kind === "child"))
    return !sameInput() || (op.kind === "child" && !isSameCallee(agent.session, entry, op));
  if (!hasEffect(op) || isOld(entry) || !isSameCallee(agent.session, entry, op)) return false;
  return op.id === undefined || sameInput();
}

/**
 * An adapter wraps each tool call of a model in an operation, so the recorded tool that a new one replaces is inside
 * another operation. This looks inside the operations of the same name that the replay has passed over, but not if
 * both operations have an id. The tool's own id is ignored, since the model made it up.
 */
function passedOverInside(around: Call | undefined, op: Operation): Call | undefined {
  if (around?.entry.kind !== "operation" || !hasEffect(op)) return undefined;
  const { name, id } = around.entry;
  return around.frame?.replay?.unreached
    .filter(({ entry }) => entry.kind === "operation" && entry.name === name && !(id && entry.id))
    .flatMap((call) => around.journal.recordedInside(call))
    .find((call) => conflicts(call, { ...op, id: undefined }));
}

/** The recorded call that the replay has not come to and that this new one would replace, if there is one. */
export function passedOver({ replay, agent, call: around }: Frame, op: Operation): Call | undefined {
  // Within one process the code cannot have changed, and a retry is free to take another way.
  if (!agent.resumable) return undefined;
  return replay?.unreached.find((call) => conflicts(call, op)) ?? passedOverInside(around, op);
}

export function withdrawQuestion(call: Call, why: string): void {
  const { session } = call.journal.agent;
  const { question } = call.entry;
  if (!question) return;
  call.save({ question: undefined });
  session.atomically(() => session.requestManager.withdraw(question.request_id, why));
}

/**
 * Asks a person whether the agent may go on, whatever the policy says. Gives the reason for a refusal, or `undefined`
 * if it may. After another restart the same request, or its answer, is found again.
 */
async function askToGoOn(
  recorded: Call,
  is: string,
  id: string,
  difference: Difference,
  text: string,
): Promise<string | undefined> {
  const { agent } = recorded.journal;
  if (recorded.entry.question?.is !== is) withdrawQuestion(recorded, "Its agent no longer goes that way.");
  const earlier = await earlierRequest(agent, recorded.entry.question?.request_id);
  if (!agent.active) return agent.inactiveError.message;
  const input = { id, ...difference };
  const spec = {
    tool: "Diverge",
    title: `Agent "${agent.id}" has diverged from its journal`,
    reason: `${text} What was recorded may have had its effect. Allowing lets the agent go on the new way, and denying fails it.`,
    input,
    data: { diverged: input },
    callId: `diverged:${is}`,
    options: ["allow", "deny"],
  } as const;
  const opened = (request_id: string): void => recorded.save({ question: { request_id, is } });
  const answer = await (earlier
    ? answerTo(agent, earlier)
    : ask(agent, approvalDraft(spec, WHY, "force", agent.session.limits), {}, opened).answer);
  // A denial fails the agent, and a retry of it asks anew.
  if (agent.active) recorded.save({ question: undefined });
  return answer.behavior === "deny" ? (answer as Denial).message : undefined;
}

async function settle(recorded: Call, op: Operation, is: string): Promise<void> {
  const { agent } = recorded.journal;
  const { session } = agent;
  const id = givenId(recorded.entry) ?? op.name ?? "a child";
  const difference = differenceOf(agent, recorded.entry, op);
  const text = `Before the restart, "${id}" was ${difference.recorded}. Now it is ${difference.now}.`;
  const choice = session.registry.find(agent.name ?? "")?.onDiverge ?? session.settings.onDiverge;
  let refusal: string | undefined;
  if (choice === "ask") refusal = await askToGoOn(recorded, is, id, difference, text);
  else if (choice === "fail")
    refusal = 'Keep the old behaviour for runs that are under way, or set onDiverge to "ask".';
  else openNotice(agent, `Agent "${agent.id}" has diverged from its journal, and goes on`, text);
  if (refusal !== undefined)
    throw new SealboxError("diverged", `Agent "${agent.id}" has diverged. ${text} ${refusal}`);
  recorded.save({ replaced: true });
  withdrawRequest(recorded);
  const child = session.agents.get(recorded.entry.child ?? "");
  if (child) cancelAgent(child, "Its parent has gone on with another child in its place.");
  if (choice === "ask") await committed(agent);
}

function withdrawRequest({ journal, entry }: Call): void {
  if (entry.request_id !== undefined)
    journal.agent.session.requestManager.withdraw(entry.request_id, "Its agent has gone on another way.");
}

async function compare(frame: Frame, call: Call, op: Operation): Promise<void> {
  const { journal, agent, order, replay } = frame;
  await order.turn(journal.recordEnd, false);
  while (journal.settling) await journal.settling;
  if (!agent.active || (call.resumed && !call.entry.held)) return;
  const recorded = passedOver(frame, op);
  const observer = observers.get(agent.session);
  if (recorded && observer) {
    await new Promise(() => observer.diverged(recorded, op));
  } else if (recorded) {
    journal.awaitSettlement(
      settle(recorded, op, call.entry.is).catch((error: unknown) => failAgent(agent, error)),
    );
    await journal.settling;
  } else if (op.kind === "request" || op.kind === "permit") {
    // A new request replaces one that the replay passed over, so nobody waits for that one's answer.
    const replaced = replay?.unreachedOfRound.find(
      ({ entry }) => entry.kind === op.kind && entry.name === op.name && !entry.result,
    );
    if (replaced) withdrawRequest(replaced);
  }
}

/** Waits until the new calls of parallel branches have been compared too, since any of them may be a divergence. */
async function othersCompared({ journal, order }: Frame): Promise<void> {
  if (order.replaying) await order.turn(journal.recordEnd, false);
  while (journal.settling) await journal.settling;
}

/**
 * What a call without a result must await before it starts, if anything. It resolves once the body has got every
 * recorded result, and each divergence is settled as `onDiverge` says. If the agent may not go on, it has failed by
 * then.
 */
export function admit(call: Call, op: Operation): Promise<void> | undefined {
  const { frame, journal } = call;
  if (!frame) return undefined;
  const { replay, order } = frame;
  const waits =
    journal.settling ||
    replay?.expectsMore ||
    order.replaying ||
    ((!call.resumed || call.entry.held) && passedOver(frame, op));
  const observer = observers.get(journal.agent.session);
  if (!waits) return observer?.admit(call, op);
  return compare(frame, call, op)
    .then(() => othersCompared(frame))
    .then(() => observer?.admit(call, op));
}
