import type { Agent } from "../kernel/agent.ts";

/** A session that kills its worker does so again as soon as it is back where it was. */
const SOON_MS = 300;
/** One that has outlived that this often, and has still never finished its work, may only take longer about it. */
const SURVIVALS_BY_CHANCE = 9;
const LATER_MS = 4000;
const LATEST_MS = 600_000;

/**
 * Tells a session that kills its worker from one that dies beside it, or by bad luck. A death counts only if it comes
 * soon after the session went on, and all are forgotten once the work that was under way has been finished.
 */
export class Deaths {
  #count: number;
  #survivals: number;
  /** The agents that were at work at the first progress, each with the number of its last step or tool. */
  #unproven: Map<Agent, number> | undefined;
  #progressed: WeakSet<Agent> | undefined;

  constructor(count: number, survivals = 0) {
    this.#count = Math.max(0, count);
    this.#survivals = survivals;
  }

  /** How many came in a row. It is -1 while the next will not count, since the next claim adds one. */
  get count(): number {
    return this.#count;
  }

  /** How often it has outlived `watchMs` since they began. */
  get survivals(): number {
    return this.#survivals;
  }

  get suspect(): boolean {
    return this.#count !== 0 || this.#survivals > 0;
  }

  /** For how long after the session goes on a death counts. */
  get watchMs(): number {
    const beyond = this.#survivals - SURVIVALS_BY_CHANCE;
    return beyond < 0 ? SOON_MS : Math.min(LATER_MS * 2 ** beyond, LATEST_MS);
  }

  noteSurvival(): void {
    this.#count = -1;
    this.#survivals++;
  }

  /** The agent did something that it will not do again after a crash. */
  noteProgress(agent: Agent): void {
    if (!this.suspect) return;
    this.#progressed ??= new WeakSet();
    this.#progressed.add(agent);
    this.#unproven ??= new Map(
      Array.from(agent.session.agents.values(), (each) => [each, each.waits.workBegun]),
    );
  }

  /** Whether every agent has got past what it was doing. The progress of its siblings says nothing about one. */
  isCleared(): boolean {
    for (const [agent, work] of this.#unproven ?? []) {
      const { status, waits } = agent;
      const movedOn = this.#progressed?.has(agent) || waits.blocked || status.state.tag === "joining";
      if (status.atWork && (!movedOn || waits.oldestWork <= work)) return false;
      this.#unproven?.delete(agent);
    }
    return this.#unproven !== undefined;
  }

  forget(): void {
    this.#count = this.#survivals = 0;
    this.#unproven = undefined;
  }
}
