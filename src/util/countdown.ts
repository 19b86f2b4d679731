import type { Clock } from "./clock.ts";

export interface CountdownState {
  readonly total: number;
  /** The milliseconds that were left at `since`, or that are left while it is paused. */
  readonly left: number;
  /** When it last began to run. Not set while it is paused. */
  readonly since?: number | undefined;
}

/** When a countdown that is running ends, and otherwise `Infinity`. */
export function endOf({ left, since }: CountdownState): number {
  return since === undefined ? Infinity : since + left;
}

/** A timer that can be paused. One that is made in a running state counts, but fires only once it is told to run: at once, if it is overdue. */
export class Countdown {
  readonly #clock: Clock;
  readonly #fire: () => void;
  #state: CountdownState;
  #stopTimer: (() => void) | undefined;

  constructor(clock: Clock, state: CountdownState, fire: () => void) {
    this.#clock = clock;
    this.#state = state;
    this.#fire = fire;
  }

  get state(): CountdownState {
    return this.#state;
  }

  /** Runs or pauses it, and returns whether that changed its state. */
  setRunning(running: boolean): boolean {
    const { total, left, since } = this.#state;
    const changed = running !== (since !== undefined);
    if (!changed && running === (this.#stopTimer !== undefined)) return false;
    const now = this.#clock.now();
    const rest = Math.max(0, left - (now - (since ?? now)));
    this.#stopTimer?.();
    const overdue = running && !changed && rest === 0;
    this.#stopTimer = running && !overdue ? this.#clock.setTimer(rest, this.#fire) : undefined;
    if (overdue) this.#fire();
    if (changed) this.#state = { total, left: rest, since: running ? now : undefined };
    return changed;
  }

  restart(running: boolean): void {
    const { total } = this.#state;
    this.setRunning(false);
    this.#state = { total, left: total };
    this.setRunning(running);
  }
}
