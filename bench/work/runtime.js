import { createRuntime } from "sealbox";
import { check, heapMegabytes, nanosEach } from "../measure.js";

const WIDTH = 100;
const UNLIMITED = { concurrency: Infinity, maxAgents: Infinity };
const TREE_RUNS = { warm: 3, runs: 7 };

/** Counts the leaves that listen on their signals and those that heard the abort. */
function leaves() {
  const counts = { listening: 0, aborted: 0 };
  let allListen;
  const ready = new Promise((resolve) => (allListen = resolve));
  const listen = (signal, done) => {
    signal.addEventListener("abort", () => done(++counts.aborted), { once: true });
    if (++counts.listening === WIDTH * WIDTH) allListen();
  };
  return { counts, ready, listen };
}

export function sealboxTree() {
  return nanosEach(
    WIDTH * WIDTH,
    async () => {
      const { counts, ready, listen } = leaves();
      const runtime = createRuntime(UNLIMITED);
      const leaf = (ctx) => new Promise((done) => listen(ctx.signal, () => done()));
      const fan = (body) => (ctx) => {
        for (let i = 0; i < WIDTH; i++) ctx.spawn(body);
      };
      const top = runtime.spawn(fan(fan(leaf)));
      await ready;
      top.cancel();
      await top.wait();
      check(counts.aborted, WIDTH * WIDTH);
      check(runtime.tree.counts().cancelled, WIDTH * WIDTH + WIDTH + 1);
    },
    TREE_RUNS,
  );
}

export async function effectTree() {
  const { Effect, Fiber } = await import("effect");
  return nanosEach(
    WIDTH * WIDTH,
    async () => {
      const { counts, ready, listen } = leaves();
      const leaf = Effect.promise((signal) => new Promise((done) => listen(signal, () => done())));
      const fan = (child) =>
        Effect.gen(function* () {
          for (let i = 0; i < WIDTH; i++) yield* Effect.forkChild(child);
          yield* Effect.never;
        });
      const top = Effect.runFork(fan(fan(leaf)));
      await ready;
      await Effect.runPromise(Fiber.interrupt(top));
      check(counts.aborted, WIDTH * WIDTH);
    },
    TREE_RUNS,
  );
}

const inOneAgent = (count, body) =>
  nanosEach(count, () => createRuntime({ maxAgents: Infinity }).spawn(body).result(), {
    warm: count < 50_000 ? 5 : 1,
    runs: 3,
  });

export const wide = (count) =>
  inOneAgent(count, (ctx) => {
    for (let i = 0; i < count; i++) ctx.spawn(() => {});
  });

export const sequence = (count) =>
  inOneAgent(count, async (ctx) => {
    for (let i = 0; i < count; i++) await ctx.spawn(() => {}).wait();
  });

export const events = (count) =>
  inOneAgent(count, (ctx) => {
    for (let i = 0; i < count; i++) ctx.progress("working");
  });

export function agentsHeap() {
  const short = (ctx) =>
    ctx.usage({
      route: { provider: "p", model: "m" },
      usage: { input_tokens: 1, output_tokens: 1 },
      cost_usd: 0.001,
    });
  return createRuntime()
    .spawn(async (ctx) => {
      const heapAfter = async (count) => {
        for (let i = 0; i < count; i++) await ctx.spawn(short).wait();
        return heapMegabytes();
      };
      return -(await heapAfter(200_000)) + (await heapAfter(800_000));
    })
    .result();
}
