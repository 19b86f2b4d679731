import { createRuntime, subjectOf } from "sealbox";
import { checkLog, manualClock } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";

/** Lets every promise that can settle do so. */
export const tick = () => new Promise((resolve) => setImmediate(resolve));

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

export const never = () => new Promise(() => {});

/** A body that works until it is stopped. */
export const untilStopped = (ctx) =>
  new Promise((resolve) => ctx.signal.addEventListener("abort", () => resolve(undefined)));

export const delay = (clock, ms) => new Promise((resolve) => clock.setTimer(ms, resolve));

export const route = { provider: "test", model: "m" };
export const tokens = (input_tokens, output_tokens = 0) => ({
  route,
  usage: { input_tokens, output_tokens },
});

export const code = (expected) => expect.objectContaining({ code: expected });
export const ALLOW = { behavior: "allow" };
export const DENY = { behavior: "deny" };

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export function heapUsed() {
  globalThis.gc();
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** A runtime on a manual clock. When the test ends, its log must be sound and no timer may be left. */
export function setup(options = {}) {
  const clock = manualClock();
  const errors = [];
  const log = [];
  const runtime = createRuntime({ clock, onError: (error) => errors.push(error), ...options });
  runtime.mailbox.subscribe((envelope) => void log.push(envelope));
  onTestFinished(async () => {
    const closed = runtime.close();
    await clock.advance(60_000);
    await closed;
    expect(checkLog(log)).toBeUndefined();
    expect(clock.timers).toBe(0);
  });
  const kinds = (id) =>
    log.filter(({ message }) => subjectOf(message) === id).map(({ message }) => message.kind);
  const pending = async () => {
    await tick();
    return runtime.inbox.list({ status: "pending" });
  };
  /** Spawns an agent that stays alive, and gives the test its context to act through. */
  const actor = async (spawnOptions, parent = runtime) => {
    const started = gate();
    parent.spawn((ctx) => {
      started.open(ctx);
      return untilStopped(ctx);
    }, spawnOptions);
    return started;
  };
  return { runtime, clock, errors, log, kinds, pending, actor };
}
