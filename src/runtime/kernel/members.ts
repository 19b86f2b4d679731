// A member is a child whose lead hears of it by mail. This file finds the members of a team.

import type { Agent } from "./agent.ts";

/** The id of a member's first try. A name has no dot, so no two members share one. */
export const memberId = (lead: Agent, name: string): string => `${lead.origin}.${name}`;

/** The agent with this id, and each retry of it. */
function triesOf({ session }: Agent, id: string): Agent[] {
  const tries: Agent[] = [];
  for (let one = session.agents.get(id); one; one = session.agents.get(`${id}~${tries.length + 1}`))
    tries.push(one);
  return tries;
}

/** The latest try of the member that has this name. */
export function memberOf(lead: Agent, name: string): Agent | undefined {
  const member = triesOf(lead, memberId(lead, name)).at(-1);
  return member?.member === name && member.parent?.origin === lead.origin ? member : undefined;
}

/** The latest try of each member that the lead has started in any try of its own, ended ones included. */
export function membersOf(lead: Agent): Agent[] {
  const { agents, folds } = lead.session;
  const byName = new Map<string, Agent>();
  for (const { id } of triesOf(lead, lead.origin)) {
    for (const childId of folds.tree.view.children(id)) {
      const child = agents.get(childId);
      if (child?.member !== undefined) byName.set(child.member, child);
    }
  }
  return [...byName.values()];
}

export function* liveMembersOf(lead: Agent): Generator<Agent> {
  for (const child of lead.children) if (child.member !== undefined && !child.ended) yield child;
}

/** Whether it is a member, or below one. */
export function isInMember(agent: Agent): boolean {
  return agent.member !== undefined || (agent.parent !== undefined && isInMember(agent.parent));
}

/** What `reader` calls `other`: `parent`, the name of a member or a sibling, or else its id. */
export function nameFor(reader: Agent, other: Agent): string {
  if (other.origin === reader.parent?.origin) return "parent";
  const isKnown = [reader.origin, reader.parent?.origin].includes(other.parent?.origin);
  return (isKnown && other.member) || other.id;
}

/** Has the waits of the agent's team looked at again, if it has one. */
export function teamChanged(changed: Agent): void {
  if (!changed.session.hasTeams) return;
  // An agent that has lost its body to a restart will go on with its work, so nobody should stop waiting for it.
  if (changed.status.state.tag === "parked" && !changed.status.inBody) return;
  for (let agent: Agent | undefined = changed; agent; agent = agent.parent)
    if (agent.leads || agent.member !== undefined) agent.session.hooks.reviewTeam(agent);
}
