// Which agent a child's id means. An id belongs to the parent, though no two agents of a session share one.

import { Agent } from "../kernel/agent.ts";
import { restoreDropped } from "../kernel/lifecycle.ts";
import { Restart } from "../kernel/parts/restart.ts";

/** The id of a child whose own is taken by another parent's. */
const qualified = (parent: Agent, id: string): string => `${parent.origin}.${id}`;

/** The child that this parent, or an earlier try of it, spawned under this id. */
export function ownChild(parent: Agent, id: string): Agent | undefined {
  if (!parent.hasSpawned && parent.id === parent.origin) return undefined;
  const { agents } = parent.session;
  const isOwn = (child: Agent | undefined): Agent | undefined =>
    child?.parent?.origin === parent.origin ? child : undefined;
  const first = isOwn(agents.get(id)) ?? (parent.parent && isOwn(agents.get(qualified(parent, id))));
  return first && lastTry(parent, first);
}

/** The id for a child that its parent has not used this id for. */
export function idForChild(parent: Agent, id: string): string {
  return parent.parent && parent.session.agents.has(id) ? qualified(parent, id) : id;
}

/** The id for one more try of an agent: its first id with `~2`, `~3` and so on. */
export function idForRetry({ origin, session }: Agent): string {
  let count = 2;
  while (session.agents.has(`${origin}~${count}`)) count++;
  return `${origin}~${count}`;
}

/** The agent, or the latest retry of it. */
export function latestTry(agent: Agent): Agent {
  const { agents } = agent.session;
  let latest = agent;
  for (let count = 2; agents.has(`${agent.origin}~${count}`); count++) {
    const next = agents.get(`${agent.origin}~${count}`) as Agent;
    // Another agent may have been given such an id.
    if (next.origin === agent.origin) latest = next;
  }
  return latest;
}

/** The latest try of a child, for a parent that is a retry or has been retried itself. */
export function lastTry(parent: Agent, child: Agent): Agent {
  return parent.tryBeganSeq > 0 ? latestTry(child) : child;
}

/** The agent with an id from the journal. One whose card was dropped gets a stand-in, whose outcome is read from the store. */
export function recordedAgent(parent: Agent, id: string): Agent {
  const known = parent.session.agents.get(id);
  if (known) return known;
  const standIn = new Agent(
    parent.session,
    id,
    parent,
    parent.layer,
    {},
    { restart: new Restart(undefined, true) },
  );
  restoreDropped(standIn);
  return standIn;
}

export function didNotComplete({ status: { state } }: Agent): boolean {
  return state.tag === "ended" && state.outcome.status !== "completed";
}
