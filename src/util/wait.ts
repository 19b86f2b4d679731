import { type FieldTypes, reading, readOptions, typeOf } from "./arguments.ts";
import type { Clock } from "./clock.ts";
import { noop, SealboxError } from "./errors.ts";

export interface WaitOptions {
  /** Aborting it ends the wait with its reason, and cancels nothing else. */
  readonly signal?: AbortSignal | undefined;
  /** How many milliseconds to wait. No limit by default. */
  readonly timeoutMs?: number | undefined;
}

export function checkWaitOptions({ signal, timeoutMs }: WaitOptions): void {
  if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs >= 0)) {
    throw new SealboxError(
      "invalid",
      `timeoutMs is ${typeof timeoutMs === "object" || typeof timeoutMs === "function" ? typeOf(timeoutMs) : String(timeoutMs)}. Give a number of milliseconds from 0 up, or leave it out.`,
    );
  }
  if (signal !== undefined && !reading("signal", () => isSignal(signal))) {
    throw new SealboxError("invalid", "signal is not an AbortSignal. Pass controller.signal.");
  }
}

export const WAIT_FIELDS = { signal: "any", timeoutMs: "any" } as const;

/** `readOptions` for options that may hold a signal and a time limit, which it checks too. */
export function readWaitOptions<T extends WaitOptions>(given: T | undefined, types: FieldTypes<T>): T {
  const options = readOptions(given, types);
  checkWaitOptions(options);
  return options;
}

/** By its methods, so that a signal from another realm or a polyfill will do. */
export function isSignal(value: unknown): value is AbortSignal {
  const signal = value as Partial<AbortSignal> | null | undefined;
  return typeof signal?.addEventListener === "function" && typeof signal.removeEventListener === "function";
}

export function timedOut(what: string, timeoutMs: number | undefined): SealboxError {
  return new SealboxError(
    "timeout",
    `Gave up waiting for ${what} after ${timeoutMs} ms. Nothing was cancelled: wait again, or raise timeoutMs.`,
  );
}

export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return noop;
  signal.addEventListener("abort", listener, { once: true });
  return () => signal.removeEventListener("abort", listener);
}

/** Watches a wait's signal and time limit. Returns the function that stops watching both. */
export function limitWait(
  clock: Clock,
  { signal, timeoutMs }: WaitOptions,
  onTimeout: () => void,
  onAborted: (reason: unknown) => void,
): () => void {
  const unlisten = signal ? onAbort(signal, () => onAborted(signal.reason)) : noop;
  if (timeoutMs === undefined || timeoutMs === Infinity) return unlisten;
  const stopTimer = clock.setTimer(timeoutMs, onTimeout);
  return () => {
    stopTimer();
    unlisten();
  };
}

/** Waiters for a condition that only changes at known moments, at which its owner calls `wake`. */
export class Waiters {
  #checks: Set<() => void> | undefined;

  get size(): number {
    return this.#checks?.size ?? 0;
  }

  add(check: () => void): () => void {
    this.#checks ??= new Set();
    this.#checks.add(check);
    return () => this.#checks?.delete(check);
  }

  wake(): void {
    if (this.#checks?.size) for (const check of this.#checks) check();
  }

  /** Resolves once `done` holds. On a time-out it rejects with the error that `late` makes. */
  until(done: () => boolean, clock: Clock, options: WaitOptions, late: () => Error): Promise<void> {
    return new Promise((resolve, reject) => {
      checkWaitOptions(options);
      options.signal?.throwIfAborted();
      if (done()) return resolve();
      const end = (settle: (value: never) => void, value?: unknown): void => {
        unwatch();
        remove();
        settle(value as never);
      };
      const remove = this.add(() => done() && end(resolve));
      const unwatch = limitWait(
        clock,
        options,
        () => end(reject, late()),
        (reason) => end(reject, reason),
      );
    });
  }
}
