// A budget does not end a conversation. It refuses that agent's calls for as long as it is spent.
import type { Agent } from "../kernel/agent.ts";

/** `ctx.external.converse`. The mark is stored, since a budget may be changed or denied while no process runs the agent. */
export function converse(agent: Agent): void {
  if (agent.account.marks.converses) return;
  agent.account.mark("converses");
  agent.session.persistence?.saveAgent(agent);
}
