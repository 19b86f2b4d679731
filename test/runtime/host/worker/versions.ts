import { defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { ALLOW, code, gate, untilStopped } from "../../../support/harness.ts";
import { fleet, until } from "./suite.ts";

const [OLD, NEW] = [20270101, 20270102];

/** Waits for an approval, and gives the version of its run and that of the code which ended it. */
const order = (version, more) =>
  defineAgent({
    name: "order",
    version,
    async run(ctx) {
      await ctx.tool("Ship", {}, () => {}, { callId: "ship" });
      return [ctx.version, version];
    },
    ...more,
  });

/** On any store. */
export function versionSuite(backend) {
  /** A fleet in whose session `agent` has begun as "a", was let go, and is now due. */
  async function begunBy(agent) {
    const all = fleet(backend);
    await all.s.enqueue(agent.name, { id: "a" });
    const first = await all.worker({ agents: [agent] });
    const [{ id }] = await all.pending();
    await all.rest();
    await first.stop();
    await all.client.inbox.answer(id, ALLOW);
    return all;
  }
  const completed = (s, id = "a") =>
    until(async () => {
      const outcome = await s.wait(id);
      return outcome.status !== "interrupted" && outcome;
    });

  test("a run that has made no call yet keeps the version that it started with", async () => {
    const { s, worker } = fleet(backend);
    const started = gate();
    await s.enqueue("order", { id: "a" });
    const first = await worker({
      agents: [order(OLD, { run: (ctx) => started.open() ?? untilStopped(ctx) })],
    });
    await started;
    await until(async () => (await s.snapshot()).tree.agents[0].status === "running");
    await first.crash();
    await worker({ agents: [order(NEW, { run: (ctx) => ctx.version })] });
    expect((await completed(s)).value).toBe(OLD);
  });

  describe("a run of a higher version", () => {
    test.each([
      ["an older definition", [order(OLD)]],
      ["an older definition that knows it by an alias", [order(OLD, { name: "sale", aliases: ["order"] })]],
      ["a bare function", { order: () => "wrong" }],
    ])("is left alone by a worker with %s", async (_, agents) => {
      const { s, worker, errors } = await begunBy(order(NEW));
      const old = await worker({ agents });
      await worker({ agents: [order(NEW + 1, { name: "sale", aliases: ["order"] })] });
      expect([(await s.wait("a")).value, old.opened, errors]).toEqual([[NEW, NEW + 1], [], []]);
    });

    test("keeps no older worker from its session once it has ended", async () => {
      const { s, worker } = await begunBy(order(NEW));
      const second = await worker({ agents: [order(NEW)] });
      await s.wait("a");
      await second.stop();
      await s.enqueue("order", { id: "b" });
      await worker({ agents: [order(OLD, { run: (ctx) => ctx.version })] });
      expect((await s.wait("b")).value).toBe(OLD);
    });

    test("is passed on, once, by a worker whose parent spawns an older child", async () => {
      const lead = (version) =>
        defineAgent({ name: "lead", run: (ctx) => ctx.spawn(order(version), { id: "child" }).wait() });
      const { s, worker, owned, errors } = await begunBy(lead(NEW));
      const old = await worker({ agents: [lead(OLD)] });
      await until(async () => old.opened.length > 0 && !(await owned()));
      await worker({ agents: [lead(NEW)] });
      expect((await completed(s)).value).toMatchObject({ status: "completed", value: [NEW, NEW] });
      expect([old.opened, errors]).toEqual([["s"], []]);
    });

    test.each(["enqueue", "spawn"])("waits for a newer worker after a client's %s", async (start) => {
      const { s, worker, pending, rest, errors } = fleet(backend);
      const quick = (version) => order(version, { name: "quick", run: () => version });
      await s.enqueue("order", { id: "a" });
      const old = await worker({ agents: [order(OLD), quick(OLD)] });
      await pending();
      await s[start](quick(NEW), { id: "b" });
      await rest();
      await worker({ agents: [order(NEW), quick(NEW)] });
      expect([(await s.wait("b")).value, old.opened, errors]).toEqual([NEW, ["s"], []]);
    });

    test("stays interrupted under an older runtime, which says why and spawns none", async () => {
      const { s, open, worker } = await begunBy(order(NEW));
      const runtime = await open({ agents: [order(OLD)] });
      const resumed = [runtime.resumeAll(), runtime.agent("a").resume(), await s.resume("a")];
      expect(resumed).toEqual([[], false, false]);
      expect(runtime.tree.get("a")).toMatchObject({
        status: "interrupted",
        summary: expect.stringContaining(`version ${NEW} of "order", and this process has version ${OLD}`),
      });
      await expect(s.spawn(order(NEW))).rejects.toEqual(code("not_found"));
      await runtime.suspend();
      await worker({ agents: [order(NEW)] });
      expect((await completed(s)).value).toEqual([NEW, NEW]);
    });
  });
}
