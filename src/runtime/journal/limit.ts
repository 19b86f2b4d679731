import { requireText } from "../../util/arguments.ts";
import { hasCode, noop, SealboxError } from "../../util/errors.ts";
import { own } from "../../util/json.ts";
import { retryAfterMs } from "../../util/retry-after.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import { type Limiter, Place } from "../kernel/parts/limiter.ts";
import { memoryLimiter, storedLimiter } from "../kernel/parts/limiters.ts";
import { underWay, wait } from "../kernel/waits.ts";
import { TokenAccount } from "./limit-tokens.ts";

/** A turn at a limiter. */
export interface LimiterTurn {
  /** Call it when the call is over. Give the error if it failed: one with `Retry-After` holds the whole limiter that long. */
  release(error?: unknown): void;
}

export interface Turn extends LimiterTurn {
  /** Runs the call, so that the usage which it reports counts for this turn. */
  run<T>(call: () => T): T;
}

/** Throws `not_found`. */
export function limiterOf({ session }: Agent, name: string): Limiter {
  const { settings, clock, persistence } = session;
  const options = own(settings.limiters, name);
  if (options && persistence)
    return storedLimiter(persistence.store, persistence.scope, name, options, clock);
  if (options) return memoryLimiter(options, clock);
  const names = Object.keys(settings.limiters).join(", ");
  throw new SealboxError(
    "not_found",
    `No limiter is named "${name}". ${names ? `Choose from ${names}, or add` : "Add"} it to the runtime's limiters.`,
  );
}

/** Waits for a turn, without a slot. A turn that is still held when the agent ends, or its body is dropped, is released then. */
export async function limit(agent: Agent, name: string, given?: WaitOptions): Promise<Turn> {
  requireText(name, "A limiter's name");
  const options = readWaitOptions(given, WAIT_FIELDS);
  const limiter = limiterOf(agent, name);
  const { session } = agent;
  if (!agent.active) throw agent.inactiveError;
  let changed: () => void = noop;
  let failed: (error: unknown) => void = noop;
  let closed: unknown;
  const place = new Place(session.persistence?.scope ?? "", (error) => {
    if (error === undefined) return changed();
    if (!hasCode(error, "closed")) return session.report(error);
    closed = error;
    failed(error);
  });
  let account: TokenAccount | undefined;
  const release = (error?: unknown): void => {
    const pause = retryAfterMs(error, session.clock.now());
    if (pause !== undefined) limiter.pauseFor(pause);
    unwatch();
    if (account) account.close(error === undefined);
    else limiter.release(place, false);
  };
  const unwatch = agent.observers.onParkedOrEnded(() => {
    if (!agent.ended && agent.status.inBody) return;
    if (place.state === "asking") changed();
    release(agent.inactiveError);
  });
  const listen = (done: () => void, fail: (error: unknown) => void): (() => void) => {
    [changed, failed] = [done, fail];
    return noop;
  };
  try {
    limiter.take(place);
    // The round trip to the store is no wait: the agent keeps its slot, and its card says nothing.
    if (place.state === "asking") {
      await underWay(agent, new Promise<void>((decided) => (changed = decided)));
      options.signal?.throwIfAborted();
      if (closed) throw closed;
      if (!agent.active) throw agent.inactiveError;
    }
    if (place.state !== "running")
      await wait<void>(agent, { what: `the limiter "${name}"`, waitingFor: "limiter", listen }, options);
    if (limiter.limits.tokensPerMinute !== undefined) account = new TokenAccount(agent, limiter, place);
    return { release, run: (call) => (account ? account.run(call) : call()) };
  } catch (error) {
    release();
    throw error;
  }
}
