import * as z from "zod/mini";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { shapeOf, validate } from "../../util/validate.ts";
import { Waiters } from "../../util/wait.ts";
import { checkMayControl, checkMayWait } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import { addEdge, checkCycle } from "../kernel/deadlock.ts";
import { howMany, spawnOptionsSchema } from "../kernel/options.ts";
import { inRecordedOrder } from "../kernel/ordering.ts";
import type { Outcome } from "../kernel/parts/types.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { wait } from "../kernel/waits.ts";
import { outcomeFor, outcomeOf, resultOf } from "./outcomes.ts";
import { type Spawnable, spawn } from "./spawn.ts";
import { finishStep, once } from "./steps.ts";
import type { MapOptions } from "./types.ts";

const mapOptionsSchema = z.lazy(() => {
  const { input: _, detached: __, ...shared } = shapeOf(spawnOptionsSchema);
  return z.strictObject({ ...shared, concurrency: z.optional(howMany) });
});

/** Agents that one agent waits for together, which it gets one at a time as they end. */
class Awaited {
  readonly #waiter: Agent;
  readonly #watched = new Map<Agent, () => void>();
  /** In the order of their ends, which in a replay is not that in which they are added. */
  readonly #ended: Agent[] = [];
  /** Taken as each ends, because many may end before the waiter goes on, and `keptBytes` would drop the first. */
  readonly #outcomes = new Map<Agent, Outcome>();
  readonly #waiters = new Waiters();
  #refusal: SealboxError | undefined;

  constructor(waiter: Agent) {
    this.#waiter = waiter;
  }

  get size(): number {
    return this.#watched.size + this.#ended.length;
  }

  add(target: Agent): void {
    if (target.ended) {
      const { endSeq } = target;
      this.#ended.splice(this.#ended.findLastIndex((other) => other.endSeq <= endSeq) + 1, 0, target);
      return;
    }
    checkCycle(this.#waiter, target, "end");
    const removeEdge = addEdge(this.#waiter, target, "end", (error) => {
      this.#refusal = error;
      this.#waiters.wake();
    });
    const unwatch = target.observers.onParkedOrEnded(() => {
      if (!target.ended) return;
      this.#watched.get(target)?.();
      this.#ended.push(target);
      if (!target.status.valueDropped) this.#outcomes.set(target, outcomeOf(target) as Outcome);
      this.#waiters.wake();
    });
    this.#watched.set(target, () => {
      this.#watched.delete(target);
      removeEdge();
      unwatch();
    });
  }

  /** The value of the next one to end. Throws what `result` would. */
  async next(): Promise<{ readonly agent: Agent; readonly value: unknown }> {
    const waiter = this.#waiter;
    const listen = (done: () => void): (() => void) => this.#waiters.add(done);
    while (this.#ended.length === 0) {
      if (!waiter.active) throw waiter.inactiveError;
      if (this.#refusal) throw this.#refusal;
      await wait<void>(waiter, { what: "a child", waitingFor: "agent", dueAt: Infinity, listen });
    }
    const agent = this.#ended.shift() as Agent;
    const taken = this.#outcomes.get(agent);
    this.#outcomes.delete(agent);
    const outcome = taken ? inRecordedOrder(waiter, agent.endSeq, taken) : outcomeFor(waiter, agent);
    return { agent, value: resultOf(agent, await outcome) };
  }

  cancelRest(reason: string): void {
    for (const [target, unwatch] of [...this.#watched]) {
      unwatch();
      cancelAgent(target, reason);
    }
  }
}

export async function map(
  parent: Agent,
  given: Iterable<unknown>,
  body: Spawnable,
  raw: MapOptions = {},
): Promise<unknown[]> {
  const { settings } = parent.session;
  if (
    typeof given !== "object" ||
    typeof reading("The list of inputs", () => given?.[Symbol.iterator]) !== "function"
  )
    throw new SealboxError("invalid", "ctx.map takes a list of inputs, the agent, and then the options.");
  const {
    id,
    concurrency = Math.min(settings.concurrency, 64),
    ...options
  } = validate(mapOptionsSchema, raw, "map options");
  const values: unknown[] = [];
  const positions = new Map<Agent, number>();
  const running = new Awaited(parent);
  const collect = async (): Promise<void> => {
    const { agent, value } = await running.next();
    values[positions.get(agent) as number] = value;
    positions.delete(agent);
    parent.outcomes.remove(agent);
  };
  try {
    for (const input of given) {
      if (running.size >= concurrency) await collect();
      const position = values.push(undefined) - 1;
      const child = spawn(parent, body, {
        ...options,
        input,
        id: id && `${parent.origin}.${id}.${position}`,
      });
      positions.set(child, position);
      running.add(child);
    }
    while (running.size > 0) await collect();
    return values;
  } finally {
    if (parent.active) running.cancelRest("Another agent of its map failed.");
  }
}

export async function race(waiter: Agent, id: string, entrants: readonly Agent[]): Promise<unknown> {
  for (const entrant of entrants) {
    checkMayWait(waiter, entrant);
    checkMayControl(waiter, entrant.ended ? waiter : entrant, "cancel");
  }
  const cancelLosers = (): void => {
    if (waiter.active) for (const entrant of entrants) cancelAgent(entrant, `It lost the race "${id}".`);
  };
  const decided = once(waiter, "race", id, undefined, async (call) => {
    const running = new Awaited(waiter);
    try {
      for (const entrant of new Set(entrants)) running.add(entrant);
      call.markStarted();
      const { value } = await running.next();
      finishStep(waiter, id, call, { value });
      return value;
    } catch (error) {
      if (waiter.active) finishStep(waiter, id, call, { error });
      throw error;
    } finally {
      // In the commit that records the winner.
      if (waiter.active) running.cancelRest(`It lost the race "${id}".`);
    }
  });
  // A recorded result has no use for entrants that were spawned anew.
  return decided.finally(cancelLosers);
}
