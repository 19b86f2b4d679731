import { startWorker, storeClient } from "sealbox";
import { manualClock } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";
import { memory } from "../../../simulation/memory-store.js";
import { gate, tick } from "../../../support/harness.ts";

export const RETRY = { attempts: 2, delayMs: 60_000 };

/** One worker and a client on the store in memory, under a manual clock. */
export function scope() {
  const [connect, clock, errors, working] = [memory(), manualClock(1000), [], gate()];
  const [store, own] = [connect(), connect()];
  const client = storeClient(store, { clock });
  const flaky = () => (clock.now() < 60_000 ? Promise.reject(new Error("Not yet.")) : "done");
  const agents = {
    quick: () => "done",
    sleeping: (ctx) => ctx.sleep("nap", 60_000),
    flakyStep: (ctx) => ctx.step("s", flaky, { retry: RETRY }),
    flaky,
    napping: (ctx) => ctx.sleep("nap", ctx.input),
    family: (ctx) => ctx.map([3000, 5000, 9000], "napping", { id: "m" }),
    expiring: (ctx) =>
      ctx.permit({ tool: "T", callId: "t", timeoutMs: 5000 }).then(() => ctx.interrupt("Later.")),
    delegating: (ctx) =>
      ctx
        .spawn("quick", { id: "kid" })
        .wait()
        .then(() => ctx.sleep("nap", 5000)),
    busy: (ctx) => ctx.step("work", () => working),
    waiting: (ctx) => ctx.permit({ tool: "T", callId: "t" }),
    reading: async (ctx) => {
      for await (const mail of ctx.receive({ redeliver: true })) await ctx.checkpoint(mail.text);
    },
  };
  /** Moves the clock, and lets all that takes no time happen before and after. */
  const pass = async (ms = 0) => {
    for (let turn = 0; turn < 40; turn++) await clock.advance(turn === 20 ? ms : 0).then(tick);
  };
  return {
    store,
    agents,
    own,
    clock,
    client,
    errors,
    working,
    pass,
    enqueue: (session, name, options) => client.session(session).enqueue(name, { id: "a", ...options }),
    held: async () =>
      (await store.sessions("default")).filter(({ owned }) => owned).map(({ session }) => session),
    status: async (session) => (await client.session(session).snapshot()).tree.agents[0].status,
    async start(options) {
      const worker = await startWorker({
        store: own,
        clock,
        agents,
        onError: (error) => errors.push(error),
        ...options,
      });
      onTestFinished(async () => {
        working.open();
        await worker.stop();
        expect(clock.timers).toBe(0);
      });
      await pass();
      return worker;
    },
  };
}
