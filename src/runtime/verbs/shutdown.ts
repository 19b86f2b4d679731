import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { SealboxError } from "../../util/errors.ts";
import { budgetAskedAbout } from "../../views/budget.ts";
import { blocks } from "../../views/requests.ts";
import type { Agent } from "../kernel/agent.ts";
import { stopRoot } from "../kernel/lifecycle.ts";
import { StopReason } from "../kernel/parts/status.ts";
import type { Session } from "../kernel/session.ts";
import { cancellation, stopAgents } from "../kernel/stopping.ts";

/** Ends the host's own waits and seals the log. Resolves once everything is handled and committed. */
function closeMailbox(session: Session, error: Error): Promise<number> {
  return session.atomically(() => {
    session.enterPhase("closed");
    for (const agent of session.agents.values()) agent.flushText();
    stopRoot(session.host, new StopReason(error));
    session.requestManager.release();
    session.abortAfterwards(() => session.mailbox.abort(error));
    session.host.waits.abandonAll();
    const sealed = session.mailbox.seal();
    session.persistence?.close();
    return sealed;
  });
}

/** Seals the log, and then ends the bodies and the waits in this process, which leaves no trace in the store. */
export function leave(session: Session, reason: string, error: Error): Promise<number> {
  const sealed = closeMailbox(session, error);
  const ending = { status: "interrupted", reason } as const;
  stopAgents(session.host.children, { ending, reason: new StopReason(error), detachedToo: true });
  return sealed;
}

/** Whether one of these agents needs the answer: it asked, or the question is about a budget that binds it. */
function concerns(session: Session, request: InboxRequest, agents: ReadonlySet<Agent>): boolean {
  const owner = session.principal(budgetAskedAbout(request)?.agent_id ?? request.agent_id);
  if (!owner) return false;
  return (
    agents.has(owner) ||
    (budgetAskedAbout(request) !== undefined && [...agents].some((agent) => agent.isBelow(owner)))
  );
}

/**
 * Cancels everything, waits for the last events, and closes the mailbox. `cause` is the error that forced this, if any.
 * The `spared` agents, which have no body here, stay in the store with their requests.
 */
export async function shutDown(
  session: Session,
  reason: unknown,
  cause?: Error,
  spared: ReadonlySet<Agent> = new Set(),
): Promise<void> {
  const { activity } = session;
  const ending = cancellation(reason ?? "The runtime was closed.");
  const error =
    cause ??
    new SealboxError(
      "closed",
      `The runtime was closed${reason === undefined ? "." : `: ${"reason" in ending && ending.reason}`}`,
    );
  session.atomically(() => {
    session.enterPhase("closing");
    stopAgents(session.host.children, {
      ending,
      reason: new StopReason(cause ?? error.message),
      detachedToo: true,
      spared,
    });
    for (const fail of activity.openTurns) fail(error);
  });
  const othersEnded = (): boolean =>
    activity.liveAgents <= spared.size &&
    activity.liveAgents === [...spared].filter(({ ended }) => !ended).length;
  await activity.until(() => othersEnded() && activity.openTurns.size === 0, session.clock);
  await session.atomically(() => {
    // With a store, a request that blocks nobody can still be read and answered afterwards.
    for (const request of session.requests.view.list({ status: "pending" })) {
      if (!session.persistence || (blocks(request) && !concerns(session, request, spared)))
        session.requestManager.withdraw(request.id, "The runtime was closed.");
    }
    return leave(session, "Its runtime was closed.", error);
  });
}
