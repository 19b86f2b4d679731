import type { Agent } from "../kernel/agent.ts";
import type { CachedCall } from "../kernel/parts/call-cache.ts";
import { findCall } from "./calls.ts";
import { diverge, withdrawOutdated } from "./divergence.ts";
import { differenceOf, labelOf, type Subject } from "./labels.ts";

/**
 * Finds a tool call or step that the body has given an id. If the record of a resumed agent holds that id for
 * something else, this begins to settle the divergence, and `recall` waits for that.
 */
export function reachCall(
  agent: Agent,
  id: string,
  identity: readonly unknown[],
  subject: Subject,
): CachedCall {
  const call = findCall(agent, identity);
  if (!agent.resumable || call.label) return call;
  const label = labelOf(agent, `call:${id}`, call.key, subject);
  call.setLabel(label);
  withdrawOutdated(agent, id, call.key);
  const recorded = agent.restart?.index.reach(label.id, call.key);
  if (recorded) void diverge(agent, id, recorded, call.key, differenceOf(agent, recorded, subject));
  return call;
}

/** The agent does something that a restart would do again, so a worker keeps its session until its next checkpoint. */
export function noteUnrecordedWork(agent: Agent): void {
  if (agent.resumable) agent.sinceCheckpoint.noteUnrecordedWork();
}

/** Whether `recall` has anything to wait for. */
export function mustRecall(agent: Agent, call: CachedCall | undefined): boolean {
  return agent.restart !== undefined || call?.loading !== undefined;
}

/** Waits until the store has said what it knows of the call, and it is this call's turn in the recorded order. */
export async function recall(agent: Agent, call: CachedCall | undefined): Promise<void> {
  const order = agent.restart && agent.order;
  if (call?.loading) await (order?.hold(call.loading) ?? call.loading);
  const { result, due, denied_seq } = call?.stored ?? {};
  const seq = result ? (result.seq ?? 0) : (denied_seq ?? call?.request?.settled_seq);
  // A sleep that is overdue by now must not overtake what came before it the first time.
  if (seq !== undefined || due !== undefined || order?.busy) await order?.turn(seq);
}

/** A bare function may keep its own progress, and then the same question after a restart is about its next item. */
export function replaysEverything({ session, name }: Agent): boolean {
  return name !== undefined && (session.persistence?.leftToWorkers || !session.registry.get(name).bare);
}
