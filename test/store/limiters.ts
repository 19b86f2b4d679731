import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startWorker, storeClient } from "sealbox";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { durable } from "../support/durable.ts";
import { scratch } from "../support/files.ts";
import { gate } from "../support/harness.ts";

const until = (look) => vi.waitUntil(look, { timeout: 25_000, interval: 5 });
const ROUTE = { provider: "test", model: "m", billing_mode: "local" };

/** The shares of the limiter `api`, as the store has them. */
async function sharesIn(store, scope = "") {
  return (await store.changeLimiter({ scope, name: "api" }, (seen) => ({ seen, wakes: false }))).seen;
}

function hosts(backend, limiter) {
  const world = durable(backend);
  const started = [];
  let opened = 0;
  const total = async (field, scope) =>
    (await sharesIn(world.store, scope)).reduce((sum, share) => sum + share[field], 0);
  return {
    ...world,
    started,
    /** Resolves once so many calls have started, and the store knows of so many that wait. */
    settled: (starts, waiting, scope) =>
      until(async () => (await total("waiting", scope)) === waiting && started.length === starts),
    async host(options) {
      const limiters = { api: { ...limiter } };
      const runtime = await world.open({ session: `s${opened++}`, limiters, graceMs: 0, ...options });
      const call = (name, run) =>
        runtime.spawn((ctx) =>
          ctx.step("call", () => [started.push(name), run?.(ctx)][1], { limiter: "api" }),
        );
      return Object.assign(runtime, { call });
    },
  };
}

export function limiterSuite(backend) {
  describe("a limiter in a store", () => {
    test("perMinute: 5 lets 5 calls start in a minute on two hosts together", async () => {
      const { host, settled, clock } = hosts(backend, { perMinute: 5 });
      for (const each of [await host(), await host()]) for (let i = 0; i < 6; i++) each.call(i);
      await settled(5, 7);
      await clock.advance(59_999);
      await settled(5, 7);
      await clock.advance(1);
      await settled(10, 2);
    });

    test("hosts take turns, however many calls one of them has waiting", async () => {
      const { host, settled, started, store } = hosts(backend, { concurrency: 1 });
      const [a, b, first] = [await host(), await host(), gate()];
      const calls = [a.call("a", () => first), ...[1, 2, 3, 4].map(() => a.call("a"))];
      await settled(1, 4);
      calls.push(b.call("b"), b.call("b"));
      await settled(1, 6);
      first.open();
      await Promise.all(calls.map((call) => call.result()));
      expect(started.join("")).toBe("aababaa");
      await until(async () => (await sharesIn(store)).length === 0);
    });

    test("scopes take turns", async () => {
      const { host, settled, started, connect } = hosts(backend, { concurrency: 1 });
      const [store, first] = [connect(), gate()];
      const [big, small] = [await host({ store, scope: "big" }), await host({ store, scope: "small" })];
      const calls = [big.call("b", () => first), ...[1, 2, 3, 4].map(() => big.call("b"))];
      await settled(1, 4);
      calls.push(small.call("s"));
      await settled(1, 5);
      first.open();
      await Promise.all(calls.map((call) => call.result()));
      expect(started.join("")).toBe("bbsbbb");
    });

    test("perScope gives each scope the limits for itself, across hosts", async () => {
      const { host, settled, started } = hosts(backend, { perMinute: 2, perScope: true });
      for (const scope of ["x", "x", "y", "y"]) {
        const each = await host({ scope });
        for (let i = 0; i < 2; i++) each.call(scope);
      }
      await settled(4, 2, "x");
      await settled(4, 2, "y");
      expect(started.sort().join("")).toBe("xxyy");
    });

    test("a Retry-After holds the other hosts, also once the host that got it is gone", async () => {
      const { host, settled, clock, store } = hosts(backend, { concurrency: 8 });
      const [a, b] = [await host(), await host()];
      const refusal = Object.assign(new Error("429"), { headers: { "retry-after": "30" } });
      await a.call("a", () => Promise.reject(refusal)).wait();
      await until(async () => (await sharesIn(store))[0]?.pausedUntil);
      await a.crash();
      b.call("b");
      await settled(1, 1);
      await clock.advance(29_999);
      await settled(1, 1);
      await clock.advance(1);
      await settled(2, 0);
    });

    test("tokensPerMinute reserves what the last calls used, and settles against what each reports", async () => {
      const { host, settled, clock } = hosts(backend, { tokensPerMinute: 1000 });
      const [a, b, first, next] = [await host(), await host(), gate(), gate()];
      const uses = (tokens, when) => async (ctx) => {
        await when;
        ctx.usage({ route: ROUTE, usage: { input_tokens: tokens - 10, output_tokens: 10 } });
      };
      a.call("first", uses(300, first));
      await settled(1, 0);
      for (let i = 0; i < 4; i++) b.call(i, uses(i === 0 ? 100 : 300, next));
      // Nobody knows yet what a call uses.
      await settled(1, 4);
      first.open();
      await settled(3, 2);
      next.open();
      // 700 are used, which leaves room for one more of 300.
      await settled(4, 1);
      await clock.advance(60_000);
      await settled(5, 0);
    });

    test("a dead host's places come back, and its calls still count in their minute", async () => {
      const { host, settled, clock } = hosts(backend, { concurrency: 2, perMinute: 3 });
      const [a, b] = [await host(), await host()];
      for (let i = 0; i < 3; i++) a.call("a", gate);
      await settled(2, 1);
      for (let i = 0; i < 2; i++) b.call("b");
      await settled(2, 3);
      await a.crash();
      await settled(3, 1);
      await clock.advance(60_000);
      await settled(4, 0);
    });

    test("a host that does not take its turn is passed over", async () => {
      const { host, settled, clock, connect } = hosts(backend, { concurrency: 1 });
      const stuck = { id: "stuck", running: 0, waiting: 1, reserved: 0, uses: [], pausedUntil: 0 };
      await connect().changeLimiter({ scope: "", name: "api" }, (_, { self }) => ({
        shares: [{ ...stuck, owner: self }],
      }));
      (await host()).call("a");
      await settled(0, 2);
      await until(() => clock.timers > 0);
      await clock.advance(2000);
      await settled(1, 1);
    });

    test("a suspended runtime leaves neither a place nor a waiter behind, though its store stays open", async () => {
      const { host, settled, store, clock } = hosts(backend, { concurrency: 1 });
      const runtime = await host({ agents: { hog: (ctx) => ctx.external.limit("api").then(gate) } });
      for (let i = 0; i < 3; i++) runtime.spawn("hog");
      await settled(0, 2);
      await Promise.all([runtime.suspend(), clock.advance(1)]);
      await until(async () => (await sharesIn(store)).length === 0);
    });

    test("a worker that lets go of a session gives back the turn that its agent held", async () => {
      const { connect, store, client, clock } = hosts(backend);
      const agents = { hog: (ctx) => ctx.external.limit("api").then(() => ctx.permit({ tool: "T" })) };
      const limiters = { api: { concurrency: 1 } };
      const worker = await startWorker({ store: connect(), clock, agents, limiters });
      await client.session("s").enqueue("hog");
      await until(async () => (await client.inbox.list({ status: "pending" })).length > 0);
      expect(await sharesIn(store)).toMatchObject([{ running: 1 }]);
      await worker.stop();
      await until(async () => (await sharesIn(store)).length === 0);
    });

    test("hosts that race for places, each by what it last saw, never pass the limit and leave none behind", async () => {
      const { host, store } = hosts(backend, { concurrency: 5 });
      let [running, most] = [0, 0];
      const call = async (ms) => {
        most = Math.max(most, ++running);
        await sleep(ms);
        running--;
      };
      const body = async (ctx) => {
        for (let i = 0; i < 15; i++)
          await ctx.step(`call ${i}`, () => call((i * 7) % 10), { limiter: "api" });
      };
      const runtimes = [await host(), await host(), await host(), await host()];
      await Promise.all(runtimes.flatMap((each) => [each.spawn(body).result(), each.spawn(body).result()]));
      expect(most).toBeLessThanOrEqual(5);
      await until(async () => (await sharesIn(store)).length === 0);
    });

    test("far from its limits, calls share round trips and show no wait", async () => {
      const { host, connect, log } = hosts(backend, { concurrency: 1000, perMinute: 100_000 });
      const store = connect();
      const trips = vi.spyOn(store, "changeLimiter");
      const runtime = await host({ store });
      const body = async (ctx) => {
        for (let i = 0; i < 10; i++) await ctx.step(`call ${i}`, () => i, { limiter: "api" });
      };
      await Promise.all(Array.from({ length: 50 }, () => runtime.spawn(body).result()));
      expect(trips.mock.calls.length).toBeLessThan(100);
      expect(JSON.stringify(await log("s0"))).not.toContain("limiter");
    });
  });
}

/** With workers in processes of their own, which need the build. */
export function limiterProcessSuite(backend) {
  function processes(limiter) {
    const connect = backend();
    const [store, effects] = [connect(), path.join(scratch(), "effects")];
    writeFileSync(effects, "");
    onTestFinished(() => store.close());
    const client = storeClient(store);
    return {
      store,
      lines: () => readFileSync(effects, "utf8").split("\n").slice(0, -1),
      start(name, callMs) {
        const options = JSON.stringify({
          file: connect.file,
          url: connect.url,
          effects,
          limiter,
          name,
          callMs,
        });
        const script = path.join(import.meta.dirname, "limiter-host.js");
        const child = spawn(process.execPath, [script, options], { stdio: ["pipe", "inherit", "inherit"] });
        onTestFinished(() => void child.kill("SIGKILL"));
        return child;
      },
      async enqueue(name, count) {
        for (let i = 0; i < count; i++) await client.session(`${name}${i}`).enqueue(name);
      },
    };
  }

  test("three worker processes never pass a limiter's concurrency", async () => {
    const { start, enqueue, lines } = processes({ concurrency: 2 });
    for (const name of ["a", "b", "c"]) await enqueue(name, 10);
    for (const name of ["a", "b", "c"]) start(name, 60);
    await until(() => lines().length === 60);
    let running = 0;
    expect(Math.max(...lines().map((line) => (running += line.startsWith("start") ? 1 : -1)))).toBe(2);
  }, 60_000);

  test("the places of a killed worker go to one that waits, and not before", async () => {
    const { start, enqueue, lines, store } = processes({ concurrency: 2 });
    await enqueue("a", 3);
    await enqueue("b", 2);
    const doomed = start("a", 600_000);
    await until(() => lines().length === 2);
    start("b", 0);
    await until(async () => (await sharesIn(store)).some(({ waiting }) => waiting === 2));
    expect(lines()).toEqual(["start a", "start a"]);
    doomed.kill("SIGKILL");
    await until(() => lines().filter((line) => line === "end b").length === 2);
    await until(async () => (await sharesIn(store)).length === 0);
  }, 60_000);
}
