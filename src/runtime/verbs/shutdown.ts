import { SealboxError } from "../../util/errors.ts";
import { blocks } from "../../views/requests.ts";
import { stopRoot } from "../kernel/lifecycle.ts";
import { StopReason } from "../kernel/parts/status.ts";
import type { Session } from "../kernel/session.ts";
import { cancellation, stopAgents } from "../kernel/stopping.ts";

/** Ends the host's own waits and seals the log. Resolves once everything is handled and committed. */
export function closeMailbox(session: Session, error: Error): Promise<number> {
  return session.atomically(() => {
    session.enterPhase("closed");
    for (const agent of session.agents.values()) agent.flushText();
    stopRoot(session.host, new StopReason(error));
    session.requestManager.release();
    session.abortAfterwards({ abort: () => void session.mailbox.close(error) });
    session.host.waits.abandonAll();
    const sealed = session.mailbox.seal();
    session.persistence?.close();
    return sealed;
  });
}

/** Cancels everything, waits for the last events, and closes the mailbox. `cause` is the error that forced this, if any. */
export async function shutDown(session: Session, reason: unknown, cause?: Error): Promise<void> {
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
    });
    for (const fail of activity.openTurns) fail(error);
  });
  await activity.until(() => activity.liveAgents === 0 && activity.openTurns.size === 0, session.clock);
  await session.atomically(() => {
    // With a store, a request that blocks nobody can still be read and answered afterwards.
    for (const request of session.requests.view.list({ status: "pending" })) {
      if (!session.persistence || blocks(request))
        session.requestManager.withdraw(request.id, "The runtime was closed.");
    }
    return closeMailbox(session, error);
  });
}
