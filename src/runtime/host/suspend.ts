import { SealboxError } from "../../util/errors.ts";
import { dropParkedBody, parkQuietly } from "../kernel/lifecycle.ts";
import type { Session } from "../kernel/session.ts";
import { leave, shutDown } from "../verbs/shutdown.ts";
import type { NextDue } from "./next-due.ts";
import { parkAll } from "./park-all.ts";

/** Made once, since each short run ends with it and its stack says nothing. */
const LET_GO = new SealboxError("closed", "The worker let go of the session, which only waits.");

/**
 * Closes the runtime of a session that only waits. The agents' signals abort, but their waits never return: an
 * agent must not take this for a denial, or for the end of its mail.
 */
export async function letGo(session: Session, nextDue: NextDue): Promise<void> {
  const why = "It was waiting, so its worker let go of the session.";
  await session.atomically(() => {
    session.waitingFor.flush();
    nextDue.keepDueTime(session);
    for (const agent of session.agents.values()) {
      const { state } = agent.status;
      if (!agent.status.inBody && state.tag !== "joining" && !(agent.body.held && state.tag === "queued"))
        continue;
      if (state.tag === "parked") dropParkedBody(agent, state.reason);
      else parkQuietly(agent, why);
      agent.waits.dropAll();
    }
    return leave(session, why, LET_GO);
  });
}

/**
 * Lets running tools finish, and closes the runtime. Every agent that can be resumed is parked in the store. With
 * `mayLetGo`, a session that then only waits is let go instead. Past `graceMs`, a step or a tool that is still at work,
 * and does not just wait for something, gets `extraMs` more.
 */
export async function suspend(
  session: Session,
  nextDue: NextDue,
  mayLetGo?: () => boolean,
  extraMs = 0,
): Promise<void> {
  const why = "Its runtime was suspended.";
  const error = new SealboxError("closed", "The runtime was suspended. Open the session again to go on.");
  const { activity, persistence, clock, settings } = session;
  session.enterPhase("suspending");
  await activity.quiet(() => activity.idle && !session.overdue.busy, clock, settings.graceMs);
  const rests = (): boolean => activity.onlyWaits || persistence?.failure !== undefined;
  if (extraMs > 0 && !rests()) await activity.quiet(rests, clock, extraMs);
  if (!persistence?.failure && mayLetGo?.()) return letGo(session, nextDue);
  if (persistence?.failure) return shutDown(session, persistence.failure, persistence.failure);
  await session.atomically(() => {
    for (const fail of activity.openTurns) fail(error, "keep agents");
    session.waitingFor.flush();
    nextDue.keepDueTime(session);
    parkAll(session, why);
    return leave(session, why, error);
  });
}
