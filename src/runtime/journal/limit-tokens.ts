// Finds the turn at a limiter that reported tokens belong to, for `tokensPerMinute`.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Agent } from "../kernel/agent.ts";
import type { Limiter, Place } from "../kernel/parts/limiter.ts";

const running = new AsyncLocalStorage<TokenAccount>();
/** The turns of each agent that an adapter holds for a call of its own, oldest first. */
const held = new WeakMap<Agent, Set<TokenAccount>>();
/** Each agent's last turn, if that ended without a report. */
const unreported = new WeakMap<Agent, TokenAccount>();

/** The tokens of one turn. */
export class TokenAccount {
  readonly #agent: Agent;
  readonly #limiter: Limiter;
  readonly #place: Place;
  #open = true;

  constructor(agent: Agent, limiter: Limiter, place: Place) {
    this.#agent = agent;
    this.#limiter = limiter;
    this.#place = place;
    held.set(agent, (held.get(agent) ?? new Set<TokenAccount>()).add(this));
    unreported.delete(agent);
  }

  /**
   * Counts tokens for the step or tool that is reporting them. Outside of one they go to a turn that the agent or
   * an agent above it holds, or else to the agent's last turn, if that is still without a report.
   */
  static charge(agent: Agent, tokens: number): void {
    const account = tokens > 0 && TokenAccount.#find(agent);
    if (!account) return;
    if (unreported.get(agent) === account) unreported.delete(agent);
    account.#limiter.settle(account.#place, tokens);
  }

  static #find(agent: Agent): TokenAccount | undefined {
    const current = running.getStore();
    // A child that was spawned within a step has that step as its context for life.
    if (current && (current.#agent === agent || (current.#open && agent.isBelow(current.#agent))))
      return current;
    for (let each: Agent | undefined = agent; each; each = each.parent) {
      const turns = [...(held.get(each) ?? [])];
      if (turns.length > 0) return turns.find((turn) => turn.#place.used === 0) ?? turns[0];
    }
    return unreported.get(agent);
  }

  run<T>(call: () => T): T {
    held.get(this.#agent)?.delete(this);
    return running.run(this, call);
  }

  close(succeeded: boolean): void {
    if (!this.#open) return;
    this.#open = false;
    held.get(this.#agent)?.delete(this);
    const release = (): void => this.#limiter.release(this.#place, succeeded);
    if (succeeded && this.#place.used === 0) {
      // The usage is often reported right after the call, and no other should start on its tokens meanwhile.
      unreported.set(this.#agent, this);
      setImmediate(release);
    } else release();
  }
}
