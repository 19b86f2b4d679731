import { SealboxError } from "../../util/errors.ts";
import { dropParkedBody, leaveBody, park } from "../kernel/lifecycle.ts";
import type { Session } from "../kernel/session.ts";
import { failAgent } from "../verbs/fail.ts";

/** For the end of a process. Every live agent is parked without its body if it has a name to be resumed by, and otherwise fails. */
export function parkAll(session: Session, why: string): void {
  const { requestManager } = session;
  const live = [...session.agents.values()].filter((agent) => !agent.ended);
  for (const agent of live) {
    // One whose body has returned ends by itself, once its children are parked.
    if (agent.name !== undefined || !agent.active || agent.status.state.tag === "joining") continue;
    const error = `${why} Agent "${agent.id}" cannot resume, because its body has no name. Register the body in agents and spawn it by name.`;
    for (const { id } of requestManager.blocking(agent.id))
      requestManager.settle(id, { status: "cancelled", reason: error, not_resumable: true });
    failAgent(agent, new SealboxError("agent_failed", error));
  }
  for (const agent of live.toReversed()) {
    const { state } = agent.status;
    if (state.tag === "stopping") leaveBody(agent, state.ending);
  }
  for (const agent of live) {
    const { state } = agent.status;
    if (!agent.active || state.tag === "joining") continue;
    if (state.tag !== "parked") park(agent, why);
    else if (state.wake) dropParkedBody(agent, state.reason);
  }
}
