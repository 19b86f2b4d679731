import { noop, SealboxError } from "../../util/errors.ts";
import { dropParkedBody, parkQuietly } from "../kernel/lifecycle.ts";
import type { Session } from "../kernel/session.ts";
import { leave, shutDown } from "../verbs/shutdown.ts";
import { parkAll } from "./park-all.ts";
import type { Schedule } from "./schedule.ts";

/**
 * Closes the runtime of a session that only waits. The agents' signals abort, but their waits never return: an
 * agent must not take this for a denial, or for the end of its mail.
 */
export async function letGo(session: Session, schedule: Schedule): Promise<void> {
  const why = "It was waiting, so its worker let go of the session.";
  await session.atomically(() => {
    session.waitingFor.flush();
    schedule.keepDueTime(session);
    for (const agent of session.agents.values()) {
      const { state } = agent.status;
      if (!agent.status.inBody && !(agent.body.held && state.tag === "queued")) continue;
      if (state.tag === "parked") dropParkedBody(agent, state.reason);
      else parkQuietly(agent, why);
      agent.waits.dropAll();
    }
    return leave(
      session,
      why,
      new SealboxError("closed", "The worker let go of the session, which only waits."),
    );
  });
}

/** Lets running tools finish, parks every named agent in the store, and closes the runtime. */
export async function suspend(session: Session, schedule: Schedule): Promise<void> {
  const why = "Its runtime was suspended.";
  const error = new SealboxError("closed", "The runtime was suspended. Open the session again to go on.");
  const { activity, persistence, clock, settings } = session;
  session.enterPhase("suspending");
  const toolsRan = activity.runningTools > 0;
  if (toolsRan) await activity.until(() => activity.runningTools === 0, clock, settings.graceMs).catch(noop);
  if (persistence?.failure) return shutDown(session, persistence.failure, persistence.failure);
  await session.atomically(() => {
    for (const fail of activity.openTurns) fail(error, "keep agents");
    session.waitingFor.flush();
    schedule.keepDueTime(session);
    // The body that the last of them returned to has had no time to go on.
    if (toolsRan) schedule.wakeDormant(clock.now());
    parkAll(session, why);
    return leave(session, why, error);
  });
}
