import { setAlarm } from "../../util/clock.ts";
import { noop } from "../../util/errors.ts";
import { causesOf, retryAfterMs } from "../../util/retry-after.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { hold, isHeld } from "../budgets/hold.ts";
import { enforceScope } from "../budgets/scope.ts";
import type { Agent } from "../kernel/agent.ts";
import type { RetryOptions } from "../kernel/parts/types.ts";
import type { WaitLimits } from "../kernel/waits.ts";
import { endWork, roomForWork, wait } from "../kernel/waits.ts";
import type { Call } from "./call.ts";
import { limit } from "./limit.ts";

export interface CallOptions {
  /** Runs the function again if it throws. A tool is approved once for all its tries. */
  readonly retry?: RetryOptions | undefined;
  /** One of the runtime's `limiters`, at which each try waits for its turn. */
  readonly limiter?: string | undefined;
}

const NEVER_RETRIED: ReadonlySet<unknown> = new Set([
  "permission_denied",
  "cancelled",
  "closed",
  "budget_exhausted",
  "diverged",
  "result_unavailable",
]);

function mayRetry(error: unknown): boolean {
  try {
    return !causesOf(error).some(
      ({ code, name, retryable, isRetryable }) =>
        NEVER_RETRIED.has(code) || name === "AbortError" || retryable === false || isRetryable === false,
    );
  } catch {
    // A getter threw, so nothing says that another try is useless.
    return true;
  }
}

/** When to try again after the given number of failures, or `undefined` to give up. */
export function nextTryAt(
  agent: Agent,
  retry: RetryOptions | undefined,
  failures: number,
  error: unknown,
): number | undefined {
  if (!retry || failures >= retry.attempts || !agent.active || !mayRetry(error)) return undefined;
  const { delayMs = 1000, maxDelayMs = Math.max(delayMs, 60_000) } = retry;
  const now = agent.session.clock.now();
  const backoff = Math.min(delayMs * 2 ** Math.min(failures - 1, 50), maxDelayMs);
  return now + (retryAfterMs(error, now) ?? backoff);
}

/** Waits until a time, without a slot. `stored` says that a restart finds this time again. */
export async function pauseUntil(
  agent: Agent,
  dueAt: number,
  stored: boolean,
  limits?: WaitLimits,
): Promise<void> {
  const { clock } = agent.session;
  if (!agent.active) throw agent.inactiveError;
  const listen = (done: () => void): (() => void) => setAlarm(clock, dueAt, done);
  if (dueAt > clock.now())
    await wait<void>(
      agent,
      { what: "a pause", waitingFor: "timer", dueAt: stored ? dueAt : undefined, listen },
      limits,
    );
  const turn = agent.session.overdue.turn(dueAt, limits);
  if (!turn) return;
  await turn;
  limits?.signal?.throwIfAborted();
  if (!agent.active) throw agent.inactiveError;
}

/**
 * Makes each try of a tool or a step, within its budget and its limiter, and with a slot. When the call's own function throws,
 * `tryOnce` passes the error to `willRetry`, and records the failure only if that returns false.
 */
export async function runTries<T>(
  agent: Agent,
  call: Call | undefined,
  {
    retry,
    limiter,
    signal,
    isTool,
  }: CallOptions & Pick<WaitOptions, "signal"> & { readonly isTool?: boolean },
  tryOnce: (willRetry: (error: unknown) => boolean) => Promise<T>,
): Promise<T> {
  const { session } = agent;
  let { failures = 0, due: retryAt } = call?.entry ?? {};
  const request_id = call?.entry.request_id;
  const willRetry = (error: unknown): boolean => {
    retryAt = signal?.aborted ? undefined : nextTryAt(agent, retry, ++failures, error);
    if (retryAt !== undefined)
      call?.save({ request_id, started: undefined, step: undefined, failures, due: retryAt });
    return retryAt !== undefined;
  };
  for (;;) {
    if (retryAt !== undefined)
      await pauseUntil(agent, retryAt, call !== undefined, { signal, resumed: call?.resumed });
    retryAt = undefined;
    // Another call of the agent may have diverged while this one waited.
    if (call?.journal.settling) await call.journal.settling;
    if (isHeld(agent, isTool)) await hold(agent, isTool, { signal });
    const turn = limiter === undefined ? undefined : await limit(agent, limiter, { signal });
    const work = agent.waits.beginWork();
    let failure: unknown;
    try {
      const room = roomForWork(agent);
      if (room) await room;
      // Nothing starts during a suspend: this wait ends when the agent is parked. A function that was let go in the
      // middle has started already, and must get back to its waits so that they end in order with all others.
      if (session.phase === "suspending" && agent.active && !call?.journal.recordedInside(call).length)
        await wait(agent, { what: "the suspension", listen: () => noop });
      // A budget or a divergence may have begun to hold the agent while it waited for its turn.
      if (isHeld(agent, isTool) || call?.journal.settling) continue;
      if (agent.active) enforceScope(agent);
      return await (turn ? turn.run(() => tryOnce(willRetry)) : tryOnce(willRetry));
    } catch (error) {
      failure = error;
      if (retryAt === undefined) throw error;
    } finally {
      endWork(agent, work);
      turn?.release(failure);
    }
  }
}
