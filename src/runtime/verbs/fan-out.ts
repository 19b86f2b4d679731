import * as z from "zod/mini";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { checkName } from "../../util/names.ts";
import { shapeOf, validate } from "../../util/validate.ts";
import { Waiters } from "../../util/wait.ts";
import type { Call } from "../journal/call.ts";
import type { CallEnd, Operation } from "../journal/entry.ts";
import { ifFailed } from "../journal/entry.ts";
import { perform } from "../journal/perform.ts";
import { checkMayControl, checkMayWait } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import { addEdge, checkCycle } from "../kernel/deadlock.ts";
import { howMany, spawnOptionsSchema } from "../kernel/options.ts";
import type { Outcome } from "../kernel/parts/types.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { wait } from "../kernel/waits.ts";
import { outcomeOf, resultOf } from "./outcomes.ts";
import { type Spawnable, spawn } from "./spawn.ts";
import { reportStep } from "./steps.ts";
import type { MapOptions } from "./types.ts";

const mapOptionsSchema = z.lazy(() => {
  const { input: _, detached: __, ...shared } = shapeOf(spawnOptionsSchema);
  return z.strictObject({ ...shared, concurrency: z.optional(howMany) });
});

/** Agents that one agent waits for together, which it gets one at a time as they end. */
class Awaited {
  readonly #waiter: Agent;
  readonly #call: "map" | "race";
  readonly #watched = new Map<Agent, () => void>();
  /** In the order of their ends, which in a replay is not that in which they are added. */
  readonly #ended: Agent[] = [];
  /** By `origin`, all that have not been given. */
  readonly #left = new Map<string, Agent>();
  /** Taken as each ends, because many may end before the waiter goes on, and `keptBytes` would drop the first. */
  readonly #outcomes = new Map<Agent, Outcome>();
  readonly #waiters = new Waiters();
  #refusal: SealboxError | undefined;

  constructor(waiter: Agent, call: "map" | "race") {
    this.#call = call;
    this.#waiter = waiter;
  }

  get size(): number {
    return this.#left.size;
  }

  add(target: Agent): void {
    this.#left.set(target.origin, target);
    if (target.ended) {
      const { endSeq } = target;
      this.#ended.splice(this.#ended.findLastIndex((other) => other.endSeq <= endSeq) + 1, 0, target);
      return;
    }
    checkCycle(this.#waiter, target, "end");
    if (target.awaitedIn !== this.#call) {
      target.awaitedIn = this.#call;
      target.session.persistence?.saveAgent(target);
    }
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

  /** The value of the next one to end. Throws what `result` would. `onEnd` hears of an end that is not replayed. */
  async next(
    op: Operation,
    onEnd?: (ending: CallEnd) => void,
  ): Promise<{ readonly agent: Agent; readonly value: unknown }> {
    const first = async (call: Call | undefined): Promise<unknown> => {
      const agent = await this.#firstToEnd();
      try {
        call?.note({ child: op.kind === "map" ? agent.id : undefined });
        const value = resultOf(agent, this.#outcomes.get(agent) ?? ((await outcomeOf(agent)) as Outcome));
        onEnd?.({ value });
        return [agent.origin, value];
      } catch (error) {
        onEnd?.({ error });
        throw error;
      }
    };
    const [origin, value] = await perform<[string, unknown]>(this.#waiter, op, first as never);
    const agent = this.#left.get(origin) as Agent;
    this.#left.delete(origin);
    this.#outcomes.delete(agent);
    return { agent, value };
  }

  async #firstToEnd(): Promise<Agent> {
    const waiter = this.#waiter;
    const listen = (done: () => void): (() => void) => this.#waiters.add(done);
    for (;;) {
      const agent = this.#ended.shift();
      if (agent && this.#left.has(agent.origin)) return agent;
      if (agent) continue;
      if (!waiter.active) throw waiter.inactiveError;
      if (this.#refusal) throw this.#refusal;
      await wait<void>(waiter, { what: "a child", waitingFor: "agent", dueAt: Infinity, listen });
    }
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
  const running = new Awaited(parent, "map");
  // Its first child tells it from the agent's other maps.
  let name: string | undefined;
  const collect = async (): Promise<void> => {
    const { agent, value } = await running.next({ kind: "map", name, again: ifFailed });
    values[positions.get(agent) as number] = value;
    positions.delete(agent);
    parent.outcomes.remove(agent);
  };
  try {
    for (const input of given) {
      if (running.size >= concurrency) await collect();
      const position = values.push(undefined) - 1;
      const child = spawn(parent, body, {
        input,
        id: id && `${parent.origin}.${id}.${position}`,
        ...options,
      });
      name ??= child.origin;
      positions.set(child, position);
      running.add(child);
    }
    while (running.size > 0) await collect();
    return values;
  } finally {
    if (parent.active) running.cancelRest("Another agent of its map failed.");
  }
}

export async function race(
  waiter: Agent,
  name: string | undefined,
  entrants: readonly Agent[],
): Promise<unknown> {
  if (name !== undefined) checkName(name, "name of a race");
  for (const entrant of entrants) {
    checkMayWait(waiter, entrant);
    checkMayControl(waiter, entrant.ended ? waiter : entrant, "cancel");
  }
  if (!waiter.active) throw waiter.inactiveError;
  const running = new Awaited(waiter, "race");
  const cancelLosers = (): void => {
    if (waiter.active) running.cancelRest(`It lost the race${name === undefined ? "" : ` "${name}"`}.`);
  };
  const decide = (ending: CallEnd): void => {
    if (waiter.active) reportStep(waiter, name ?? "race", ending);
    // In the commit that records the winner.
    cancelLosers();
  };
  try {
    for (const entrant of new Set(entrants)) running.add(entrant);
    const op = {
      kind: "race",
      name,
      input: entrants.map(({ origin }) => origin),
      durable: true,
      again: ifFailed,
    };
    return (await running.next(op, decide)).value;
  } finally {
    cancelLosers();
  }
}
