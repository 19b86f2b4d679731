import { noop, SealboxError } from "../../util/errors.ts";
import type { Agent } from "./agent.ts";

/** What a wait needs of an agent: its end, or only that its body goes on and replies. */
export type Need = "end" | "reply";

/** One agent's open wait for another. */
export interface Edge {
  readonly from: Agent;
  readonly need: Need;
  /** How many waits for mail `from` had finished when this wait began. */
  readonly mailWaitsBefore: number;
  readonly refuse: (error: SealboxError) => void;
}

type EdgeStart = Pick<Edge, "from" | "mailWaitsBefore">;

function edgeStart(from: Agent): EdgeStart {
  return { from, mailWaitsBefore: from.mail.waitsFinished };
}

/**
 * What a wait keeps its own agent from doing. If the agent also waits for mail during it, as with
 * `Promise.all([child.result(), serveMail()])`, it can still reply and only cannot end.
 */
function blockedBy({ from, mailWaitsBefore }: EdgeStart): Need {
  return from.mail.waitsBegun > mailWaitsBefore ? "end" : "reply";
}

/** The same for a wait in `ctx.outcomes()`. */
function blockedByOutcomes(parent: Agent): Need {
  return parent.mail.hasReaders ? "end" : "reply";
}

/** Its body is over and nothing reads its mail, so an `ask` of it returns only when it ends. */
function cannotReply(agent: Agent): boolean {
  return agent.status.state.tag === "joining" && !agent.mail.hasReaders;
}

/**
 * The agents that are blocked for as long as `start` is, each with what it cannot do: one that cannot
 * reply cannot end either. The search runs from an agent to those that wait for it and to its parent,
 * so its cost does not depend on the width of the tree.
 */
function blockedBehind(start: Agent, how: Need): Map<Agent, Need> {
  const blocked = new Map<Agent, Need>();
  const todo: [Agent, Need][] = [[start, how]];
  for (let next = todo.pop(); next; next = todo.pop()) {
    const agent = next[0];
    const need = cannotReply(agent) ? "reply" : next[1];
    if (blocked.get(agent) === "reply" || blocked.get(agent) === need) continue;
    blocked.set(agent, need);
    for (const edge of agent.waitedOnBy) {
      if (edge.need === "end" || need === "reply") todo.push([edge.from, blockedBy(edge)]);
    }
    const { parent } = agent;
    if (!parent?.parent || !agent.status.atWork) continue;
    if (parent.outcomes.awaited) todo.push([parent, blockedByOutcomes(parent)]);
    else if (!agent.detached) todo.push([parent, "end"]);
  }
  return blocked;
}

function deadlock(waiter: Agent, target: Agent): SealboxError {
  return new SealboxError(
    "deadlock",
    `Agent "${waiter.id}" cannot wait for "${target.id}", which is itself held up by "${waiter.id}". Use send, which does not wait, or reply first.`,
  );
}

function closesCycle(start: EdgeStart, target: Agent, need: Need): boolean {
  const blocked = blockedBehind(start.from, blockedBy(start)).get(target);
  return target === start.from || blocked === "reply" || (blocked === "end" && need === "end");
}

/** Throws `deadlock` if the wait would close a cycle. Nobody waits for the host, so its waits close none. */
export function checkCycle(waiter: Agent, target: Agent, need: Need): void {
  if (waiter.parent && closesCycle(edgeStart(waiter), target, need)) throw deadlock(waiter, target);
}

/** Throws `deadlock` if a wait for the parent's next outcome would close a cycle through one of its children. */
export function checkCycleOfChildren(parent: Agent): void {
  for (const agent of blockedBehind(parent, blockedByOutcomes(parent)).keys()) {
    if (agent.parent === parent && agent.status.atWork) throw deadlock(parent, agent);
  }
}

/** Records a wait, and returns the function that removes it. `refuse` ends the wait if it becomes a deadlock later. */
export function addEdge(waiter: Agent, target: Agent, need: Need, refuse: Edge["refuse"]): () => void {
  return waiter.parent
    ? target.observers.addEdge({ from: waiter, need, mailWaitsBefore: waiter.mail.waitsFinished, refuse })
    : noop;
}

/** Once an agent can no longer reply, an `ask` from someone that its end depends on is a cycle too. */
export function refuseUnanswerableAsks(agent: Agent): void {
  if (agent.waitedOnBy.size === 0) return;
  for (const edge of agent.waitedOnBy) {
    // In this order, because `cannotReply` makes the agent's mail queue.
    if (edge.need === "reply" && cannotReply(agent) && closesCycle(edge, agent, "end"))
      edge.refuse(deadlock(edge.from, agent));
  }
}

/**
 * A parked agent holds up nobody, so a wait that began meanwhile was not refused. Once the agent is at work again
 * its parent depends on it, and each cycle that this closes loses one of its waits.
 */
export function refuseCyclesThrough(resumed: Agent): void {
  for (const target of blockedBehind(resumed, "end").keys()) {
    for (const edge of target.waitedOnBy) {
      if (closesCycle(edge, target, edge.need)) edge.refuse(deadlock(edge.from, target));
    }
  }
}
