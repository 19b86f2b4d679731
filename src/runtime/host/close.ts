import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import { shutDown } from "../verbs/shutdown.ts";
import type { WorkerState } from "./agent-record.ts";
import type { NextDue } from "./next-due.ts";

/** The runs that have had no body in this process, except those that end with a parent which has. */
function neverRun({ agents, host }: Session): Set<Agent> {
  const found = new Set<Agent>();
  // Parents come before their children.
  for (const agent of agents.values()) {
    const { status, detached } = agent;
    const parent = agent.parent as Agent;
    if (status.state.tag !== "parked" || status.inBody) continue;
    if (detached || parent === host || found.has(parent)) found.add(agent);
  }
  return found;
}

/**
 * Closes a runtime that shares its session with other processes: it cancels what it ran, and the other runs stay in
 * the store as they are. `workers` is what the session had when it was opened, and gets back for those runs.
 */
export function closeOwnRuns(
  session: Session,
  nextDue: NextDue,
  workers: WorkerState | undefined,
  reason: unknown,
): Promise<void> {
  const spared = neverRun(session);
  if (workers && spared.size > 0) nextDue.setWorkers(session, nextDue.workers ?? workers);
  return shutDown(session, reason, undefined, spared);
}
