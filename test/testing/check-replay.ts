import { setTimeout as delay } from "node:timers/promises";
import { defineAgent, openRuntime, startWorker, storeClient } from "sealbox";
import { checkReplay } from "sealbox/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { question } from "../runtime/journal/site.ts";

const READS = ["unfinished", "sessions", "find", "events", "attachments", "attachmentBytes"];

/** `fresh` gives a function that connects to a new, empty store. */
export function checkReplaySuite(fresh) {
  function site() {
    const connect = fresh();
    const [store, ran] = [connect(), []];
    const tool = (ctx, input) => ctx.tool("Pay", input, () => ran.push(input));
    const open = async (agents, { pending = 1, ...options } = {}) => {
      const runtime = await openRuntime({
        store,
        agents,
        policy: { allow: ["Pay", "Make"] },
        session: "s",
        ...options,
      });
      runtime.spawn("main", { id: "a" });
      await vi.waitFor(() => expect(runtime.inbox.list({ status: "pending" })).toHaveLength(pending), {
        interval: 2,
        timeout: 10_000,
      });
      return runtime;
    };
    return {
      connect,
      tool,
      open,
      /** Leaves `main` in the store, where it waits for a person. */
      leave: async (agents, options) => (await open(agents, options)).suspend(),
      pays:
        (...amounts) =>
        async (ctx) => {
          for (const amount of amounts) await tool(ctx, { amount });
          await question(ctx);
          await tool(ctx, "later");
        },
      /** The store that it checks has only methods that read, and no tool may run. */
      async check(agents, options = {}) {
        const [other, before] = [connect(), ran.length];
        const reads = Object.fromEntries(READS.map((name) => [name, (...args) => other[name](...args)]));
        const claim = () => expect.unreachable("a lease was asked for");
        const { ok, problems } = await checkReplay({ store: { ...reads, claim }, agents, ...options });
        expect([ran.length, ok]).toEqual([before, problems.length === 0]);
        return problems.map(
          ({ scope, session, agent_id, kind, message }) =>
            `${scope} ${session} ${agent_id} ${kind}: ${message}`,
        );
      },
    };
  }
  const lines = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

  describe("checkReplay", () => {
    test("names what new code does to a run that waits", async () => {
      const { leave, check, pays, tool } = site();
      await leave({ main: pays(5) });
      expect(await check({ main: pays(5) })).toEqual([]);
      expect(await check([defineAgent({ name: "new", aliases: ["main"], run: pays(5) })])).toEqual([]);
      expect(await check({ main: pays(6) })).toEqual(lines(/^default s a diverged: .*Pay.*\(amount\)/));
      expect(await check({ main: pays() })).toEqual(lines(/unreached: .*the tool "Pay"/));
      expect(await check({ main: (ctx) => tool(ctx, { amount: 5 }) })).toEqual(
        lines(/unreached: Its body returns .*request/),
      );
      expect(await check({ other: pays(5) })).toEqual(lines(/missing_agent: .*"main"/));
      expect(await check({ main: async (ctx) => (await tool(ctx, { amount: 5 })).a.b })).toEqual(
        lines(/threw: .*undefined/),
      );
      expect(await check({ main: () => new Promise(() => {}) }, { timeoutMs: 30 })).toEqual(
        lines(/hangs.*"Pay"/, /hangs/),
      );
    });

    test("starts no new step, child or other program", async () => {
      const { leave, check, pays } = site();
      await leave({ main: pays(5) });
      const started = vi.fn();
      const main = (ctx) =>
        Promise.all([
          ctx.step("new", started),
          ctx.spawn(started).result(),
          ctx.external.operation("model", started),
          pays(5)(ctx),
        ]);
      expect(await check({ main })).toEqual([]);
      expect(await check({ main: (ctx) => ctx.external.hold("It runs a program.") ?? started() })).toEqual(
        [],
      );
      expect(started).not.toHaveBeenCalled();
    });

    test("checks children that only their parent knows, and those that parked themselves", async () => {
      const { leave, check, pays, tool } = site();
      const tree = (a, b, c) => ({
        async main(ctx) {
          ctx.spawn(defineAgent({ name: "own", run: pays(a) }), { id: "defined" });
          ctx.spawn(pays(b), { id: "plain" });
          ctx.spawn((child) => tool(child, c).then(() => child.notify("Parked") ?? child.interrupt("Look")), {
            id: "parked",
          });
        },
      });
      await leave(tree(1, 2, 3), { pending: 3 });
      expect(await check(tree(1, 2, 3))).toEqual([]);
      expect(await check(tree(7, 8, 9))).toEqual(
        lines(/defined diverged/, /plain diverged/, /parked diverged/),
      );
    });

    test("a child that no replay spawns is missing, and so is a run of a higher version", async () => {
      const { leave, check, pays } = site();
      const own = defineAgent({ name: "own", version: 2, run: pays(1) });
      const main = (ctx) => void ctx.spawn(own, { id: "kid", detached: true });
      await leave({ main });
      expect(await check({ main })).toEqual(lines(/kid missing_agent: .*"own"/));
      expect(await check({ main, own })).toEqual([]);
      expect(await check({ main, own: { ...own, version: 1 } })).toEqual(
        lines(/kid missing_agent: .*version 2/),
      );
    });

    test("finds nothing wrong with checkpoints, awaits of its own, an open step or a result that cannot be kept", async () => {
      const { leave, check, tool } = site();
      const main = async (ctx) => {
        await tool(ctx, "before");
        for (let i = ctx.restored ?? 0; i < 2; i++) await tool(ctx, i).then(() => ctx.checkpoint(i + 1));
        await delay(20);
        await tool(ctx, "late");
        const open = ctx.step("open", () => ctx.spawn((child) => question(child)).result());
        await ctx.tool("Make", {}, () => new (class Connection {})());
        await Promise.all([open, question(ctx)]);
      };
      await leave({ main }, { pending: 2 });
      expect(await check({ main })).toEqual([]);
    });

    test("covers every scope or one, and a session that has an owner", async () => {
      const { leave, open, check, pays } = site();
      await leave({ main: pays(5) }, { scope: "it's é" });
      const live = await open({ main: pays(5) }, { scope: "y" });
      expect(await check({ main: pays(6) })).toEqual(lines(/^it's é s a diverged/, /^y s a diverged/));
      expect(await check({ main: pays(6) }, { scope: "it's é" })).toEqual(lines(/^it's é s a/));
      await live.inbox.answer(live.inbox.list()[0].id, { behavior: "allow", answers: {} });
      expect(await live.agent("a").wait()).toMatchObject({ status: "completed" });
      await live.close();
    });

    test.each([
      ["another agent each time", (reading) => `a${reading % 2}`, []],
      ["the same agent", () => "a0", ["unreadable"]],
    ])("readings of a session that moves on, which lack the row of %s", async (_, lacking, kinds) => {
      const { connect } = site();
      const store = connect();
      for (const id of ["a0", "a1"]) await storeClient(store).session("s").enqueue("main", { id });
      const [sessions, find] = [store.sessions.bind(store), store.find.bind(store)];
      let reading = 0;
      vi.spyOn(store, "sessions").mockImplementation(async (...args) =>
        (await sessions(...args)).map((info) => ({ ...info, updated_at: ++reading })),
      );
      vi.spyOn(store, "find").mockImplementation(async (...args) =>
        (await find(...args)).filter(({ key }) => key !== lacking(reading)),
      );
      const { problems } = await checkReplay({ store, agents: { main() {} } });
      expect(problems.map(({ kind }) => kind)).toEqual(kinds);
    });

    test("a run that a worker moves on meanwhile is no problem", async () => {
      const { connect } = site();
      let over = false;
      const main = async (ctx) => {
        for (let i = ctx.restored ?? 0; !(await ctx.step("over", () => over)); i++) {
          await ctx.spawn((child) => child.step("work", () => i), { input: i }).result();
          await ctx.checkpoint(i + 1);
        }
      };
      const [store, errors] = [connect(), []];
      const worker = await startWorker({
        store: connect(),
        agents: { main },
        onError: (error) => errors.push(error),
      });
      onTestFinished(worker.stop);
      const session = storeClient(store).session("s");
      const id = await session.enqueue("main");
      for (let i = 0; i < 10; i++)
        expect(await checkReplay({ store, agents: { main } })).toEqual({
          ok: true,
          problems: [],
          sessions: 1,
        });
      over = true;
      expect([(await session.wait(id)).status, errors]).toEqual(["completed", []]);
    });
  });
}
