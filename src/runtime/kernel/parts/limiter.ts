import type { Clock } from "../../../util/clock.ts";
import { Fifo } from "../../../util/fifo.ts";
import { Slots, Ticket } from "./slots.ts";
import type { LimiterOptions } from "./types.ts";

const MINUTE = 60_000;

/** Lets calls start in turn: so many at once, so many in any minute, and none while the other side has asked for a pause. */
export class Limiter {
  static readonly #shared = new WeakMap<LimiterOptions, Limiter>();
  readonly #clock: Clock;
  readonly #slots: Slots;
  readonly #perMinute: number;
  /** When each call of the last minute started. */
  readonly #starts = new Fifo<number>();
  #heldUntil = 0;
  #stopTimer: (() => void) | undefined;

  /** Runtimes that are given the same options object, as a worker's sessions are, share one limiter. */
  static of(options: LimiterOptions, clock: Clock): Limiter {
    const shared = Limiter.#shared.get(options);
    const limiter = shared && shared.#clock === clock ? shared : new Limiter(options, clock);
    Limiter.#shared.set(options, limiter);
    return limiter;
  }

  constructor({ concurrency = Infinity, perMinute = Infinity }: LimiterOptions, clock: Clock) {
    this.#clock = clock;
    this.#slots = new Slots(Math.min(concurrency, Number.MAX_SAFE_INTEGER), Infinity);
    this.#perMinute = perMinute;
  }

  /** Queues for a turn. `granted` may be called before this returns. */
  take(granted: () => void): Ticket {
    const ticket = new Ticket(false);
    this.#slots.take(ticket, () => {
      this.#starts.push(this.#clock.now());
      this.#update();
      granted();
    });
    this.#update();
    return ticket;
  }

  /** Ends the turn, or leaves the queue. */
  release(ticket: Ticket): void {
    ticket.release();
    this.#update();
  }

  holdFor(ms: number): void {
    this.#heldUntil = Math.max(this.#heldUntil, this.#clock.now() + ms);
    this.#update();
  }

  /** The timer runs only while someone waits, so that it keeps no process alive. */
  #update(): void {
    const now = this.#clock.now();
    while ((this.#starts.peek() ?? Infinity) <= now - MINUTE) this.#starts.shift();
    const windowEnd = this.#starts.size >= this.#perMinute ? (this.#starts.peek() as number) + MINUTE : 0;
    const left = Math.max(this.#heldUntil, windowEnd) - now;
    this.#stopTimer?.();
    const timed = left > 0 && this.#slots.queued > 0;
    this.#stopTimer = timed ? this.#clock.setTimer(left, () => this.#update()) : undefined;
    this.#slots.setPaused(left > 0);
  }
}
