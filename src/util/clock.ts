export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /** Calls `fire` once after `ms`, never synchronously. Returns the function that stops the timer. */
  setTimer(ms: number, fire: () => void): () => void;
}

/** `setTimeout` fires at once for any longer delay. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  setTimer(ms, fire) {
    let timer: ReturnType<typeof setTimeout>;
    const arm = (left: number): void => {
      timer =
        left > LONGEST_TIMEOUT
          ? setTimeout(arm, LONGEST_TIMEOUT, left - LONGEST_TIMEOUT)
          : setTimeout(fire, left);
    };
    arm(ms);
    return () => clearTimeout(timer);
  },
};

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      stop();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const stop = clock.setTimer(signal?.aborted ? 0 : ms, wake);
    signal?.addEventListener("abort", wake);
  });
}

/** Calls `fire` once the clock shows `at`. Node's timers count on another clock than `Date`, and by that one may be a millisecond early. */
export function setAlarm(clock: Clock, at: number, fire: () => void): () => void {
  let stop: () => void;
  const arm = (): void => {
    stop = clock.setTimer(Math.max(0, at - clock.now()), () => (clock.now() < at ? arm() : fire()));
  };
  arm();
  return () => stop();
}
