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
  #waitingTools = 0;
  #underWay = 0;

  get liveAgents(): number {
    return this.#liveAgents;
  }

  get runningTools(): number {
    return this.#runningTools;
  }

  /** How many things a body waits for that come by themselves, and soon, such as a commit or a read of the store. */
  get underWay(): number {
    return this.#underWay;
  }

  /** Whether nothing happens until a wait ends, as far as sealbox can see. */
  get idle(): boolean {
    return this.#runningTools === 0 && this.#underWay === 0;
  }

  /** The same, but with the running tools that only wait for a call of their own left aside. */
  get onlyWaits(): boolean {
    return this.#runningTools === this.#waitingTools && this.#underWay === 0;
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

  /** For a running tool that cannot be cut off, and has begun or ceased to wait. */
  countWaitingTool(change: number): void {
    this.#waitingTools += change;
    this.#waiters.wake();
  }

  countUnderWay(change: number): void {
    this.#underWay += change;
    if (this.#underWay === 0) this.#waiters.wake();
  }

  addTurn(turn: FailTurn): void {
    this.#turns.add(turn);
  }

  removeTurn(turn: FailTurn): void {
    this.#turns.delete(turn);
    this.#waiters.wake();
  }

  /** Resolves once `done` holds. It may only ask whether one of the counts has come down. */
  until(done: () => boolean, clock: Clock, timeoutMs?: number): Promise<void> {
    return this.#waiters.until(
      done,
      clock,
      { timeoutMs },
      () => new SealboxError("timeout", "Still at work."),
    );
  }

  /** Resolves once `done` holds after the bodies have gone on as far as they can at once, or after `timeoutMs`. */
  async quiet(done: () => boolean, clock: Clock, timeoutMs: number): Promise<void> {
    const end = clock.now() + timeoutMs;
    for (let late = false; ; ) {
      await new Promise((resolve) => setImmediate(resolve));
      if (late || done() || clock.now() >= end) return;
      late = await this.until(done, clock, end - clock.now()).then(
        () => false,
        () => true,
      );
    }
  }
}
