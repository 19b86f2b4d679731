import { requireText } from "../../util/arguments.ts";
import { noop, SealboxError } from "../../util/errors.ts";
import { own } from "../../util/json.ts";
import { retryAfterMs } from "../../util/retry-after.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import { Limiter } from "../kernel/parts/limiter.ts";
import { wait } from "../kernel/waits.ts";

/** A turn at a limiter. */
export interface LimiterTurn {
  /** Call it when the call is over. Give the error if it failed: one with `Retry-After` holds the whole limiter that long. */
  release(error?: unknown): void;
}

/** Throws `not_found`. */
export function limiterOf({ session }: Agent, name: string): Limiter {
  const { limiters } = session.settings;
  const options = own(limiters, name);
  if (options) return Limiter.of(options, session.clock);
  const names = Object.keys(limiters).join(", ");
  throw new SealboxError(
    "not_found",
    `No limiter is named "${name}". ${names ? `Choose from ${names}, or add` : "Add"} it to the runtime's limiters.`,
  );
}

/** Waits for a turn, without a slot. A turn that is still held when the agent ends is released then. */
export async function limit(agent: Agent, name: string, given?: WaitOptions): Promise<LimiterTurn> {
  requireText(name, "A limiter's name");
  const options = readWaitOptions(given, WAIT_FIELDS);
  const limiter = limiterOf(agent, name);
  if (!agent.active) throw agent.inactiveError;
  let granted: () => void = noop;
  const ticket = limiter.take(() => granted());
  const unwatch = agent.observers.onParkedOrEnded(() => agent.ended && release());
  const release = (error?: unknown): void => {
    const pause = retryAfterMs(error, agent.session.clock.now());
    if (pause !== undefined) limiter.holdFor(pause);
    limiter.release(ticket);
    unwatch();
  };
  const listen = (done: () => void): (() => void) => {
    granted = done;
    return noop;
  };
  try {
    if (!ticket.granted)
      await wait<void>(agent, { what: `the limiter "${name}"`, waitingFor: "limiter", listen }, options);
    return { release };
  } catch (error) {
    release();
    throw error;
  }
}
