import type { Clock } from "../../../util/clock.ts";
import { SealboxError } from "../../../util/errors.ts";
import { Waiters } from "../../../util/wait.ts";

/** Ends an open turn with an error. Its agents are cancelled, unless a `suspend` keeps them. */
export type FailTurn = (error: Error, keep?: "keep agents") => void;

/** What is going on in a session, which `close` and `suspend` wait for: live agents, open turns and running tools. */
export class Activity {
  readonly #turns = new Set<FailTurn>();
  readonly #waiters = new Waiters();
  #liveAgents = 0;
  #runningTools = 0;

  get liveAgents(): number {
    return this.#liveAgents;
  }

  get runningTools(): number {
    return this.#runningTools;
  }

  get openTurns(): ReadonlySet<FailTurn> {
    return this.#turns;
  }

  countLiveAgent(change: number): void {
    this.#liveAgents += change;
    if (change < 0) this.#waiters.wake();
  }

  countRunningTool(change: number): void {
    this.#runningTools += change;
    this.#waiters.wake();
  }

  addTurn(turn: FailTurn): void {
    this.#turns.add(turn);
  }

  removeTurn(turn: FailTurn): void {
    this.#turns.delete(turn);
    this.#waiters.wake();
  }

  /** Resolves once `done` holds. It may only ask whether one of the three has come down. */
  until(done: () => boolean, clock: Clock, timeoutMs?: number): Promise<void> {
    return this.#waiters.until(
      done,
      clock,
      { timeoutMs },
      () => new SealboxError("timeout", "Still at work."),
    );
  }
}
