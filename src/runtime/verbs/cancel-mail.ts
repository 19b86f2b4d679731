// Stopping the work for one mail, while its agent goes on.
import { SealboxError } from "../../util/errors.ts";
import type { HasSignal } from "../../util/lazy-abort.ts";
import { blocks } from "../../views/requests.ts";
import type { Call } from "../journal/call.ts";
import { checkMayControl } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import type { MailEntry } from "../kernel/parts/mail-queue.ts";
import { StopReason } from "../kernel/parts/status.ts";
import { stopAgents } from "../kernel/stopping.ts";

const WHY = "The mail that it was for was cancelled.";

/** Returns `false`, and changes nothing, for a mail that has its reply or was cancelled before. */
export function cancelMail(actor: Agent, agent: Agent, id: string): boolean {
  const { session, mail } = agent;
  const entry = mail.get(id);
  if (entry?.record.from !== actor.id) checkMayControl(actor, agent, "cancel");
  if (!entry && mail.complete)
    throw new SealboxError(
      "not_found",
      `Agent "${agent.id}" has no mail "${id}". Use the id that send returned.`,
    );
  if (!entry || !agent.active || entry.record.state === "replied" || entry.record.cancelled) return false;
  session.atomically(() => {
    const inHand =
      mail.beingHandled === id || (agent.status.state.tag === "parked" && mail.isLastRead(entry));
    session.emit(agent, { kind: "mail_cancelled", agent_id: agent.id, mail_id: id });
    entry.cancel();
    session.persistence?.saveMail(agent, entry);
    session.abortAfterwards(() => entry.abort());
    // No process may be running the agent, and its requests must not be allowed meanwhile.
    const asking = inHand ? session.requests.view.list({ status: "pending", agentId: agent.id }) : [];
    for (const request of asking)
      if (request.agent_id === agent.id && blocks(request)) session.requestManager.withdraw(request.id, WHY);
    stopAgents(
      [...agent.children].filter(({ spawnedFor, detached }) => spawnedFor === id && !detached),
      { ending: { status: "cancelled", reason: WHY }, reason: new StopReason(WHY) },
    );
  });
  return true;
}

/**
 * What has a mail's `signal`. If `call` took the mail, it records where among the agent's results the abort came, so
 * that a replay sees it neither earlier nor later than the first run did.
 */
export function signalSource(id: string, entry: MailEntry | undefined, call: Call | undefined): HasSignal {
  if (!call) return entry ?? new AbortController();
  const controller = new AbortController();
  const abort = (): void => controller.abort(new SealboxError("cancelled", `Mail "${id}" was cancelled.`));
  const abortAt = (place: number): void => void call.frame?.order.turn(place, true).then(abort);
  const onCancel = (): void => {
    if (call.inReplay) {
      const place = call.journal.nextPlace();
      call.save({ cancelled_at: place });
      abortAt(place);
    } else abort();
  };
  const recorded = call.entry.cancelled_at;
  if (recorded === 0) abort();
  else if (recorded !== undefined) abortAt(recorded);
  else if (entry?.record.cancelled) onCancel();
  else if (entry && entry.record.state !== "replied") entry.onCancel(onCancel);
  return controller;
}

/** The signal for a tool or request: the caller's own, and that of the mail which the agent is handling. */
export function withMailSignal(agent: Agent, given: AbortSignal | undefined): AbortSignal | undefined {
  const signal = agent.handledMail?.signal;
  return signal && given ? AbortSignal.any([given, signal]) : (signal ?? given);
}
