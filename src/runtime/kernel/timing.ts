import type { Agent } from "./agent.ts";

/**
 * Runs or pauses the agent's deadline, as its status and the waits in its subtree now require. The end of a process
 * changes neither, so the deadline of an agent that has lost its body stays as it was.
 */
export function updateDeadline(agent: Agent): void {
  const { timers, status } = agent;
  if (!timers || (status.state.tag === "parked" && !status.inBody)) return;
  if (timers.updateDeadline(status.atWork && !status.stopReason)) agent.session.persistence?.saveAgent(agent);
}

/** Starts the agent's `stallMs` anew. It runs only while the agent has a slot and waits for nothing. */
export function restartStall({ timers, status, waits }: Agent): void {
  timers?.restartStall(status.state.tag === "running" && !waits.waiting);
}

/** A wait for a person pauses the deadlines of the agent and of all its ancestors. */
export function countPersonWait(agent: Agent, change: number): void {
  for (let each: Agent | undefined = agent; each; each = each.parent) {
    each.timers?.countPersonWait(change);
    updateDeadline(each);
  }
}
