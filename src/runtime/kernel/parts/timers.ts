import type { Countdown, CountdownState } from "../../../util/countdown.ts";

/** The countdowns of an agent that was spawned with `deadlineMs` or `stallMs`. */
export class Timers {
  readonly #deadline: Countdown | undefined;
  readonly #stall: Countdown | undefined;
  #personWaits = 0;

  constructor(deadline: Countdown | undefined, stall: Countdown | undefined) {
    this.#deadline = deadline;
    this.#stall = stall;
  }

  get deadline(): CountdownState | undefined {
    return this.#deadline?.state;
  }

  get stallMs(): number | undefined {
    return this.#stall?.state.total;
  }

  /** `change` is 1 when an agent of the subtree starts to wait for a person, and -1 when it stops. */
  countPersonWait(change: number): void {
    this.#personWaits += change;
  }

  /** The deadline runs while the agent is `working` and nobody in its subtree waits for a person. Returns whether it started or paused. */
  updateDeadline(working: boolean): boolean {
    return this.#deadline?.setRunning(working && this.#personWaits === 0) ?? false;
  }

  restartStall(running: boolean): void {
    this.#stall?.restart(running);
  }
}
