// How results reach a body that may run again, so that each run gets them in the same order.

import type { Agent } from "./agent.ts";
import type { CachedCall } from "./parts/call-cache.ts";

/** Gives a value, which first came at `seq`, in its turn. An agent that never runs again gets it as it is. */
export function inRecordedOrder<T>(agent: Agent, seq: number, value: T | Promise<T>): T | Promise<T> {
  if (!agent.restart && !agent.resumable) return value;
  const { order } = agent;
  return order.hold(Promise.resolve(value)).then((loaded) => order.turn(seq).then(() => loaded));
}

/**
 * For a result that has just been recorded: waits until the body has got all earlier ones, and with `durable` until it
 * is committed. `seq` is the place that it was recorded with. Gives nothing to await if there is no need.
 */
export function takeTurn(agent: Agent, durable: boolean, seq?: number): Promise<unknown> | undefined {
  const { session, waits } = agent;
  const commit = durable ? session.persistence?.committed() : undefined;
  if (!agent.resumable) return commit;
  // An earlier result may be short of only a slot.
  const slot = waits.nextSlot();
  const ready = commit && slot ? Promise.all([commit, slot]) : (commit ?? slot);
  if (!ready && !agent.order.busy) return undefined;
  return agent.order.turn(seq ?? agent.order.placeAfter(session.seq), ready).then(() => commit);
}

/** Runs or replays a call with an id, and gives what comes of it in its turn. */
export function callInOrder(
  agent: Agent,
  call: CachedCall,
  durable: boolean,
  run: () => Promise<unknown>,
): Promise<unknown> {
  if (!agent.session.persistence) return run();
  const index = agent.restart?.index;
  index?.noteOpen(call.key, true);
  return run().finally(async () => {
    // `recall` has waited for the turn of what the store knew.
    const { endedEarlier, place } = call;
    const turn = endedEarlier ? undefined : takeTurn(agent, durable || place?.denied === true, place?.seq);
    if (turn) await turn;
    index?.noteOpen(call.key, false);
  });
}

/** Awaits the store in the middle of a body. A worker keeps the agent meanwhile, whatever else it waits for. */
export function awaitStore<T>(agent: Agent, answer: Promise<T>): Promise<T> {
  return agent.resumable ? agent.order.awaitStore(answer) : answer;
}

/** Resolves once all that the agent has done is durable. */
export function committed(agent: Agent): Promise<void> | undefined {
  const { persistence } = agent.session;
  return persistence && awaitStore(agent, persistence.committed());
}
