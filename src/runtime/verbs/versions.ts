// Code never runs what a higher version of it began: it would skip whatever that version added.
import type { Agent } from "../kernel/agent.ts";
import { markQueued, park } from "../kernel/lifecycle.ts";
import type { Definition } from "../kernel/parts/definition.ts";

type Versioned = Pick<Definition, "version">;

export function isNewer({ version: wanted = 1 }: Versioned, { version: own = 1 }: Versioned): boolean {
  return wanted > own;
}

/** Why this process cannot resume the agent, if its definition is older than the run. */
export function versionProblem({ name, body }: Agent, definition: Definition): string | undefined {
  if (!isNewer(body, definition)) return undefined;
  return `Its run has version ${body.version} of "${name}", and this process has version ${definition.version ?? 1}. It resumes under version ${body.version} or higher.`;
}

/**
 * For a parked agent that is about to be resumed. Returns whether its run is newer than `definition`, in which case
 * it stays parked with that reason, or else its worker passes the session on.
 */
export function leaveToNewerCode(agent: Agent, definition: Definition): boolean {
  const problem = versionProblem(agent, definition);
  if (problem === undefined) return false;
  const { onNewerRun } = agent.session;
  const { state } = agent.status;
  if (onNewerRun) {
    // Queued without a body, so that a parent which waits for it does not take it for interrupted.
    markQueued(agent);
    onNewerRun(agent, definition.version ?? 1);
  } else if (state.tag === "parked" && state.reason !== problem) park(agent, problem);
  return true;
}
