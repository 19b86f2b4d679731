import type { Agent } from "../kernel/agent.ts";
import { failAgent } from "../kernel/fail.ts";
import { dropParkedBody, leaveBody, park } from "../kernel/lifecycle.ts";
import type { Session } from "../kernel/session.ts";
import { cannotResume } from "../verbs/reload.ts";

/** Whether a later process can run it again: by its name, or because the replay of its parent spawns it. */
function comesBack(agent: Agent): boolean {
  if (agent.name !== undefined) return true;
  const parent = agent.parent as Agent;
  return agent.inline && parent.active && comesBack(parent);
}

/** For the end of a process. Every live agent is parked without its body if it can be resumed, and otherwise fails. */
export function parkAll(session: Session, why: string): void {
  const { requestManager } = session;
  const live = [...session.agents.values()].filter((agent) => !agent.ended);
  for (const agent of live) {
    // One whose body has returned ends by itself, once its children are parked.
    if (!agent.active || comesBack(agent) || agent.status.state.tag === "joining") continue;
    const error = cannotResume(agent, why);
    for (const { id } of requestManager.blocking(agent.id))
      requestManager.settle(id, { status: "cancelled", reason: error.message, not_resumable: true });
    failAgent(agent, error);
  }
  for (const agent of live.toReversed()) {
    const { state } = agent.status;
    if (state.tag === "stopping") leaveBody(agent, state.ending);
  }
  for (const agent of live) {
    const { state } = agent.status;
    if (!agent.active || !comesBack(agent)) continue;
    if (state.tag !== "parked") park(agent, why);
    else if (state.wake) dropParkedBody(agent, state.reason);
    // Its waits never return, so that it takes this for no denial, and not for the end of its mail.
    agent.waits.dropAll();
  }
}
