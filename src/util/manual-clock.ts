import type { Clock } from "./clock.ts";

export interface ManualClock extends Clock {
  /** Moves time on. Each timer that falls due fires at its own time, and what it sets off runs before the next. */
  advance(ms: number): Promise<void>;
  /** How many timers are set. */
  readonly timers: number;
}

interface Timer {
  readonly at: number;
  readonly fire: () => void;
}

/** A clock that moves only when told to, for the `clock` option of a mailbox or runtime. */
export function manualClock(start = 0): ManualClock {
  const timers = new Set<Timer>();
  const drain = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));
  let now = start;
  return {
    now: () => now,
    get timers() {
      return timers.size;
    },
    setTimer(ms, fire) {
      const timer = { at: now + ms, fire };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    async advance(ms) {
      const until = now + ms;
      for (;;) {
        await drain();
        let next: Timer | undefined;
        for (const timer of timers) if (timer.at <= until && timer.at < (next?.at ?? Infinity)) next = timer;
        now = Math.max(now, next?.at ?? until);
        if (!next) return;
        timers.delete(next);
        next.fire();
      }
    },
  };
}
