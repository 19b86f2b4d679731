// The model calls and tools of a framework that runs inside an agent's body, as operations of that agent's journal.

import { hash, randomUUID } from "node:crypto";
import type { Context } from "../index.ts";
import { handled, noop } from "../util/errors.ts";
import { restoreError, storeError } from "../util/stored-error.ts";
import { storeValue } from "../util/stored-value.ts";
import { isFirstTime } from "./repeats.ts";

const LIMITS = { nesting: 60, valueBytes: Infinity };

export interface Recording<T, Saved> {
  /** Tells it from the agent's other calls of that name. Calls with the same key are counted. */
  readonly key: unknown;
  save(value: T): Saved | Promise<Saved>;
  restore(saved: Saved): T | Promise<T>;
  /** Gives a recorded error the class that the framework looks for. */
  restoreError?(copy: Error): unknown;
  /** Whether the model has been told of this failure, so that a retry of the agent must not make the call again. */
  stands?(error: unknown): boolean;
  /** Asks before the call is made again, if it had thrown and its run ended before it got the error. Throws to refuse. */
  confirmRepeat?(): Promise<void>;
}

/**
 * Records that a run begins, and gives it an id. It is a step, so a replay that begins it with another `input` has
 * diverged, and does not start afresh unnoticed.
 */
export function beginRun(ctx: Context, name: string, input: unknown): Promise<string> {
  return ctx.step(name, () => randomUUID(), { input });
}

/** A short key that is the same for equal JSON. */
export function keyOf(parts: readonly unknown[]): string {
  return hash(
    "sha256",
    JSON.stringify(parts, (_, part) => (typeof part === "bigint" ? `${part}` : part)),
    "base64url",
  ).slice(0, 22);
}

export function isStorable(value: unknown): boolean {
  try {
    storeValue(value, "A result", LIMITS);
    return true;
  } catch {
    return false;
  }
}

/**
 * Throws a call's error from a second operation. A retry of the agent makes again only what failed, so it comes here
 * with no `failure`, passes, and goes on to the call's next try. So does a replay after a crash between the two
 * operations. Resolves with `true` in that case, since the error never reached the framework.
 */
function throwUntilRetry(
  ctx: Context,
  name: string,
  input: unknown,
  failure: { readonly error: unknown } | undefined,
): Promise<boolean> {
  const pass = async (): Promise<boolean> => {
    // This waits for no commit, so it is stored in the same one as the error.
    const first = await isFirstTime(ctx, "throw", { internal: true });
    if (failure) throw failure.error;
    return first;
  };
  return ctx.external.operation(`${name} failed`, pass, { input });
}

/**
 * Runs `run` once, and gives its ending again in a replay. The first run gets the very value or error, because
 * frameworks go by identity and class.
 */
export async function recorded<T, Saved>(
  ctx: Context,
  name: string,
  recording: Recording<T, Saved>,
  run: () => Promise<T>,
): Promise<T> {
  const { key: input, save, restore, stands, restoreError: revive = (copy) => copy } = recording;
  // Each turn of this loop is one try of the call. If the framework had tried again by itself, the next is in the
  // journal already.
  for (let cutOff = false; ; ) {
    let now: { value: T } | { error: unknown } | undefined;
    const attempt = async () => {
      try {
        if (cutOff) await recording.confirmRepeat?.();
        now = { value: await run() };
      } catch (error) {
        now = { error };
        return { failed: true as const, thrown: stands?.(error) ? storeError(error, LIMITS) : undefined };
      }
      return { saved: await save(now.value) };
    };
    const ending = await ctx.external.operation(name, attempt, { input });
    if (now && "value" in now) return now.value;
    if (!ending.failed) return restore(ending.saved);
    if (ending.thrown) throw now ? now.error : revive(restoreError(ending.thrown));
    const failure = now;
    cutOff = await throwUntilRetry(ctx, name, input, failure).catch((copy: Error) =>
      Promise.reject(failure ? failure.error : revive(copy)),
    );
  }
}

/** Yields what `work` emits as it comes, and then what it returns. `emit` returns false once the reader has left. */
export async function* streamOf<T>(
  work: (emit: (item: T) => boolean) => Promise<readonly T[]>,
): AsyncGenerator<T> {
  const unread: T[] = [];
  let [wake, working, reading]: [() => void, boolean, boolean] = [noop, true, true];
  const emit = (item: T): boolean => {
    unread.push(item);
    wake();
    return reading;
  };
  const rest = handled(
    work(emit).finally(() => {
      working = false;
      wake();
    }),
  );
  try {
    while (working || unread.length > 0) {
      if (unread.length > 0) yield* unread.splice(0);
      else await new Promise<void>((resolve) => (wake = resolve));
    }
    yield* await rest;
  } finally {
    reading = false;
  }
}
