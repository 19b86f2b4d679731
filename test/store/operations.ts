import { setTimeout as sleep } from "node:timers/promises";
import { localClient, startWorker, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { durable, firstPending } from "../support/durable.ts";
import { gate, untilStopped } from "../support/harness.ts";
import { listen } from "../support/serving.ts";

const NONE = { due: 0, working: 0, waiting: 0, parked: 0, oldest_due_ms: 0 };
const soon = (read) => expect.poll(read, { timeout: 20_000, interval: 10 });

const agents = {
  quick: () => "done",
  broken: () => Promise.reject(new Error("It broke.")),
  busy: (ctx) => ctx.step("work", () => untilStopped(ctx)),
  asks: (ctx) => ctx.permit({ tool: "T" }),
  naps: (ctx) => ctx.sleep("nap", 60_000),
  reads: (ctx) => ctx.receive().next(),
  parks: (ctx) => ctx.interrupt("Look at this."),
  tells: (ctx) => void ctx.notify("Done."),
};

function service(backend) {
  const world = durable(backend, { agents, graceMs: 0 });
  const { store, clock, connect, errors } = world;
  const clientOf = (scope) => storeClient(store, { scope, clock });
  return {
    ...world,
    clientOf,
    stats: (scope) => store.stats({ scope, now: clock.now() }),
    names: async (scope = "default") => (await store.sessions(scope)).map(({ session }) => session).sort(),
    async enqueue(names, scope = "default") {
      for (const name of names)
        await clientOf(scope).session(name).enqueue(name.replace(/\d+$/, ""), { id: "a" });
    },
    async worker(options) {
      const own = connect();
      const onError = (error) => errors.push(error);
      const worker = await startWorker({
        store: own,
        clock,
        agents,
        idleMs: 0,
        graceMs: 0,
        onError,
        ...options,
      });
      onTestFinished(() => Promise.all([worker.stop(), clock.advance(1)]));
      return Object.assign(worker, { store: own });
    },
    /** Like `soon`, and lets the timers fire by which a worker lets go of sessions. */
    settles: (read) => soon(() => clock.advance(0).then(read)),
  };
}

export function operationsSuite(backend) {
  describe("stats", () => {
    test("count each unfinished session once, by scope, and give the age of the oldest due one", async () => {
      const { enqueue, worker, stats, clock, settles } = service(backend);
      expect(await stats()).toEqual({ workers: 0, scopes: [] });
      await enqueue(["quick", "broken", "busy", "asks", "naps", "reads", "parks"], "a");
      await enqueue(["quick"], "b");
      await clock.advance(5000);
      await enqueue(["busy"], "b");
      const b = { scope: "b", ...NONE, due: 2, oldest_due_ms: 5000 };
      expect((await stats()).scopes).toEqual([{ scope: "a", ...NONE, due: 7, oldest_due_ms: 5000 }, b]);

      await worker({ scope: "a" });
      const a = { scope: "a", ...NONE, working: 1, waiting: 3, parked: 1 };
      await settles(stats).toEqual({ workers: 1, scopes: [a, b] });
      expect([await stats("a"), await stats("b")]).toEqual([
        { workers: 1, scopes: [a] },
        { workers: 0, scopes: [b] },
      ]);
    });

    test("a worker counts until it stops or dies, and then its sessions are due", async () => {
      const { enqueue, worker, stats, clock, settles } = service(backend);
      await enqueue(["busy", "naps"]);
      const doomed = await worker();
      await settles(stats).toMatchObject({ scopes: [{ working: 1, waiting: 1 }] });
      const idle = await worker({ agents: { quick: agents.quick } });
      expect((await stats("any")).workers).toBe(2);
      await idle.stop();
      expect((await stats()).workers).toBe(1);
      await doomed.store.close();
      await clock.advance(60_000);
      await soon(stats).toMatchObject({ workers: 0, scopes: [{ due: 2, working: 0, waiting: 0 }] });
    });

    test("a host's own session works, waits, and is parked once its process has died", async () => {
      const { open, client } = service(backend);
      const [runtime, go] = [await open(), gate()];
      runtime.spawn((ctx) => go.then(() => ctx.permit({ tool: "T" })));
      const both = () => Promise.all([localClient(runtime).stats(), client.stats()]);
      await soon(both).toEqual(Array(2).fill({ workers: 0, ...NONE, working: 1 }));
      go.open();
      await firstPending(runtime);
      await soon(both).toEqual(Array(2).fill({ workers: 0, ...NONE, waiting: 1 }));
      await runtime.crash();
      expect(await client.stats()).toEqual({ workers: 0, ...NONE, parked: 1 });
    });

    test("over HTTP they are those of the grant's scope, whatever is asked", async () => {
      const { enqueue, clientOf } = service(backend);
      await enqueue(["quick"], "mine");
      await enqueue(["quick1", "quick2"], "theirs");
      const authorize = () => ({ scope: "mine", readOnly: true });
      const { url } = await listen(createApp({ client: ({ scope }) => clientOf(scope), authorize }));
      const mine = { workers: 0, ...NONE, due: 1 };
      expect(await httpClient(url).stats()).toEqual(mine);
      expect(await (await fetch(new URL("api/stats?scope=theirs", url))).json()).toEqual(mine);
    });
  });

  describe("retainMs", () => {
    test("deletes the sessions that have ended, with their rows, and never one that waits", async () => {
      const { enqueue, worker, names, clock, open, store, errors } = service(backend);
      const host = await open({ session: "open" });
      await host.spawn("quick").result();
      const asked = await open({ session: "asked" });
      await asked
        .spawn(
          (ctx) =>
            void ctx.request({
              kind: "question",
              questions: [{ id: "q", text: "Why?" }],
              response_capability: "message",
            }),
        )
        .result();
      await asked.close();
      await enqueue(["quick", "broken", "tells", "busy", "asks", "reads", "parks", "unknown"]);
      await enqueue(["quick"], "other");
      await worker({ scope: "other" });
      await worker({ scope: "default", retainMs: 0 });
      const kept = ["asked", "asks", "busy", "open", "parks", "reads", "unknown"];
      await soon(() => clock.advance(1000).then(() => names())).toEqual(kept);
      expect(await store.find("default", { session: "quick", kind: ["agent", "outcome"] })).toEqual([]);
      expect([await names("other"), errors]).toEqual([["quick"], []]);
    });

    test("counts from a session's last event, and spares one for which a command waits", async () => {
      const { open, store, names } = service(backend);
      const run = async (session) => {
        const runtime = await open({ session });
        await runtime.spawn("quick").result();
        await runtime.close();
      };
      for (const session of ["old", "used again", "wanted"]) await run(session);
      const command = { kind: "command", key: "c", state: "posted", agent: "", at: 0, seq: 0, data: {} };
      await store.write("default", [{ session: "wanted", ...command }]);
      await sleep(20);
      const between = Date.now();
      await sleep(500);
      await run("used again");
      expect(await store.deleteEnded({ olderThanMs: 3_600_000, limit: 10 })).toBe(0);
      await store.deleteEnded({ olderThanMs: Date.now() - between, limit: 10 });
      expect(await names()).toEqual(["used again", "wanted"]);
    });

    test("works through a backlog in small batches, without waiting for its next round", async () => {
      const { enqueue, worker, names, stats, settles, connect, store } = service(backend);
      await Promise.all(Array.from({ length: 110 }, (_, i) => enqueue([`quick${i}`])));
      const first = await worker();
      await settles(async () => (await stats()).scopes).toEqual([]);
      await first.stop();
      await soon(async () => (await store.sessions("default")).some(({ owned }) => owned)).toBe(false);
      const own = connect();
      const batches = vi.spyOn(own, "deleteEnded");
      await worker({ store: own, retainMs: 0 });
      await soon(names).toEqual([]);
      expect(await Promise.all(batches.mock.results.map(({ value }) => value))).toEqual([50, 50, 10]);
    });
  });
}
