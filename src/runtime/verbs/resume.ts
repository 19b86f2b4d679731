import { enforceSpend } from "../budgets/enforce.ts";
import type { Agent } from "../kernel/agent.ts";
import { markWaking } from "../kernel/lifecycle.ts";
import type { Restart } from "../kernel/parts/restart.ts";
import type { Session } from "../kernel/session.ts";
import { reload } from "./reload.ts";
import { queueBody } from "./run-body.ts";
import { leaveToNewerCode } from "./versions.ts";

/** Whether only the end of its process parked it, and not its own `interrupt`. Some of those only a parent can resume. */
export function awaitsRestart(agent: Agent): boolean {
  const {
    status: { state },
    restart,
    body,
    session,
  } = agent;
  if (state.tag !== "parked" || state.wake || restart?.parkedFor !== undefined) return false;
  if (agent.name === undefined) return false;
  return !body.held && (!isKnownOnlyToParent(agent) || session.registry.has(agent.name as string));
}

/** Whether its definition reaches a process only when its parent spawns it. */
export function isKnownOnlyToParent({ inline, depth }: Agent): boolean {
  return inline && depth > 1;
}

/** Resumes every agent that the end of a process parked, or none if a name is not registered. */
export function resumeAll(session: Session): string[] {
  session.requireOpen();
  const agents = [...session.agents.values()].filter(awaitsRestart);
  for (const { name } of agents) session.registry.get(name as string);
  return session.atomically(() => agents.filter((agent) => resume(agent)).map(({ id }) => id));
}

/** Resumes the agent, and the attached agents below it that the end of a process parked. */
export function resumeSubtree(
  top: Agent,
  given?: { readonly input: unknown },
  admitted?: Promise<void>,
): boolean {
  return top.session.atomically(() => {
    const resumed = resume(top, given, admitted);
    const below = resumed ? [...top.children] : [];
    for (const agent of below) {
      if (agent.detached) continue;
      if (awaitsRestart(agent)) resume(agent);
      for (const child of agent.children) below.push(child);
    }
    return resumed;
  });
}

/**
 * Lets a parked agent go on, from the start of its body if it has lost that. Returns whether it was parked.
 * Without `given`, an agent that had parked itself before a restart parks again when it gets there.
 * A child that waits for its parent's divergence ignores a caller's `resume`, which comes with `given`: its parent must spawn it again.
 */
export function resume(agent: Agent, given?: { readonly input: unknown }, admitted?: Promise<void>): boolean {
  const { session } = agent;
  return session.atomically(() => {
    const { state } = agent.status;
    if (state.tag !== "parked" || session.phase === "closing" || (given && agent.body.held)) return false;
    if (state.wake) {
      markWaking(agent);
      state.wake(given?.input);
      return true;
    }
    const body = agent.name === undefined ? agent.body.run : session.registry.get(agent.name);
    // A function comes back only with its parent's spawn.
    if (!body || (typeof body !== "function" && leaveToNewerCode(agent, body))) return false;
    (agent.restart as Restart).resumeWith(given);
    queueBody(agent, body, () => reload(agent), admitted);
    enforceSpend(agent);
    return true;
  });
}
