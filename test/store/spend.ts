import { startWorker, storeClient } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { durable, firstPending } from "../support/durable.ts";
import { ALLOW, code, DENY, gate, tokens } from "../support/harness.ts";

const DAY = 86_400_000;
const until = (check) => vi.waitUntil(check, { timeout: 20_000, interval: 5 });
const dollars = (cost_usd, more) => ({ ...tokens(1), cost_usd, ...more });
const budget = { usd: 2, onLimit: "ask", warnAt: 0.5 };

const agents = {
  /** Makes `input` calls of $1 each. */
  async spend(ctx) {
    for (let done = ctx.restored ?? 0; done < ctx.input; ) {
      await ctx.ready();
      ctx.usage(dollars(1));
      await ctx.checkpoint(++done);
    }
    return "done";
  },
  lead: (ctx) => ctx.spawn("spend", { id: "child", input: ctx.input }).result(),
};

const questions = async (client) =>
  (await client.inbox.list({ status: "pending" })).filter(({ kind }) => kind === "question");
const question = (client) => until(async () => (await questions(client))[0]);

/** R11, R12 and reports on any store. */
export function spendSuite(backend) {
  describe("R11 across processes", () => {
    test.each(["crash", "suspend"])(
      "after a %s it is the same question, and no second warning",
      async (end) => {
        const { open, client } = durable(backend, { agents });
        const first = await open();
        first.spawn("lead", { id: "top", input: 3, budget, tags: { team: "x" } });
        const { id } = await question(client);
        await first[end]();
        const second = await open();
        second.resumeAll();
        expect(second.inbox.list().map(({ kind }) => kind)).toEqual(["notification", "question"]);
        await second.inbox.answer(id, { ...ALLOW, answers: { limit: "50" } });
        expect([await second.agent("top").result(), second.meter.total().usd]).toEqual(["done", 3]);
        await second.close();
        expect((await client.cost({ tag: "team=x" })).total.usd).toBe(3);
      },
    );

    test.each([
      ["an allow", (client, id) => client.inbox.answer(id, ALLOW), { value: "done" }, 3],
      ["a denial", (client, id) => client.inbox.answer(id, DENY), { stopped_by: "usd_budget" }, 2],
      [
        "setBudget",
        (client, _, owner) => client.session("s").setBudget(owner, { usd: 9 }),
        { value: "done" },
        3,
      ],
    ])("a worker lets go of a held session, and %s settles it", async (_, settle, outcome, usd) => {
      for (const owner of ["top", "root"]) {
        const { client, connect, clock, errors } = durable(backend);
        const onError = (error) => errors.push(error);
        const options = { store: connect(), clock, agents, onError, idleMs: 1000 };
        const worker = await startWorker({ ...options, budget: owner === "root" ? budget : undefined });
        const session = client.session("s");
        await session.enqueue("lead", { id: "top", input: 3, budget: owner === "top" ? budget : undefined });
        const { id } = await question(client);
        await until(() => clock.advance(1000).then(async () => !(await client.sessions())[0].owned));
        await settle(client, id, owner);
        expect(await session.wait("top")).toMatchObject(outcome);
        expect([(await client.cost()).total.usd, await questions(client), errors]).toEqual([usd, [], []]);
        await worker.stop();
      }
    });

    test("a runtime's raised budget lasts until the session is opened with another", async () => {
      const { open } = durable(backend);
      const limit = async (usd, raise) => {
        const runtime = await open({ budget: { usd } });
        if (raise) runtime.setBudget({ usd: raise });
        const status = await runtime.spawn((ctx) => ctx.budget()).result();
        await runtime.close();
        return status.usd.limit;
      };
      expect([await limit(1, 5), await limit(1), await limit(2), await limit(1)]).toEqual([5, 5, 2, 1]);
    });

    test("opening with a larger budget withdraws the runtime's question", async () => {
      const { open } = durable(backend, { agents });
      const first = await open({ budget: { usd: 1, onLimit: "ask" } });
      first.spawn("spend", { id: "a", input: 2 });
      await firstPending(first);
      await first.suspend();
      const second = await open({ budget: { usd: 5, onLimit: "ask" } });
      second.resumeAll();
      expect(await second.agent("a").result()).toBe("done");
    });
  });

  test("a retry of an agent keeps its tags", async () => {
    const { open, client } = durable(backend, {
      agents: {
        flaky: (ctx) => ctx.step("call", () => ctx.usage(dollars(1)) ?? Promise.reject(new Error("no"))),
      },
    });
    await (await open({ record: true })).spawn("flaky", { id: "a", tags: { team: "x" } }).wait();
    await client.session("s").wait(await client.session("s").retry("a"));
    expect((await client.cost({ tag: "team" })).total.usd).toBe(2);
  });

  describe("R12 a scope's budget", () => {
    test.each([
      ["day", DAY, "1970-01-02"],
      ["month", 31 * DAY, "1970-02-01"],
    ])(
      "holds over sessions and their deletion for a %s, and then begins anew",
      async (per, length, renewal) => {
        const { open, client, clock } = durable(backend, { agents, scopeBudget: { usd: 5, per } });
        const [a, b] = [await open({ session: "a" }), await open({ session: "b" })];
        const waiting = b.spawn((ctx) => ctx.interrupt("later").then(() => ctx.ready().then(ctx.budget)));
        await a.spawn("spend", { input: 3 }).result();
        await client.session("a").delete();
        expect(await b.spawn("lead", { input: 9 }).wait()).toMatchObject({
          stopped_by: "usd_budget",
          error: expect.stringContaining(`$5 a ${per}. Raise scopeBudget.usd, or wait until ${renewal}`),
        });
        await clock.advance(length - 2000);
        const c = await open({ session: "c" });
        expect(() => c.spawn("spend")).toThrow(code("budget_exhausted"));
        expect(await (await open({ scope: "other" })).spawn("spend", { input: 1 }).result()).toBe("done");
        await clock.advance(1000);
        await c.spawn("spend", { input: 1 }).result();
        waiting.resume();
        expect(await waiting.result()).toEqual({ usd: { limit: 5, spent: 1, left: 4 } });
        expect((await client.cost()).total.usd).toBe(6);
      },
    );

    test("an agent that never calls ready is stopped soon after its next call", async () => {
      const { open } = durable(backend, { agents, scopeBudget: { usd: 3, per: "day" } });
      const [a, b, go] = [await open({ session: "a" }), await open({ session: "b" }), gate()];
      const late = b.spawn((ctx) => go.then(() => ctx.usage(dollars(1)) ?? ctx.interrupt("idle")));
      await a.spawn("spend", { input: 2 }).result();
      go.open();
      await expect(late.result()).rejects.toThrow(/Scope "default" spent \$3/);
    });

    test("a call with no price stops its tree, and leaves the scope open", async () => {
      const runtime = await durable(backend, { agents, scopeBudget: { usd: 3, per: "day" } }).open();
      expect((await runtime.spawn((ctx) => ctx.usage(tokens(1))).wait()).stopped_by).toBe("unpriced_model");
      expect(await runtime.spawn("spend", { input: 1 }).result()).toBe("done");
    });
  });

  describe("cost reports", () => {
    test("every grouping adds up to the meters, with repeats counted once, and outlives the sessions", async () => {
      const { open, client, store, clock } = durable(backend);
      const model = 'it\'s\0 "m", {NULL}\\';
      for (const [session, customer] of [
        ["a", "acme"],
        ["b", "zed"],
      ]) {
        const runtime = await open({ session });
        const body = (ctx) => {
          ctx.usage(dollars(0.1, { source_id: "r", incomplete: true }));
          ctx.usage({ ...tokens(10, 5), source_id: "r", cost_usd: 0.2 });
          const child = (own) => own.usage({ ...tokens(7), route: { provider: "p", model } });
          return ctx.spawn(child, { id: "child", label: "Child", tags: { step: "x" } }).wait();
        };
        await runtime.spawn(body, { id: "top", tags: { customer } }).result();
        await runtime.spawn((ctx) => ctx.usage(dollars(0.1, { incomplete: true })), { id: "bare" }).result();
        await runtime.close();
        expect((await client.cost({ session })).total).toEqual(runtime.meter.total());
        await clock.advance(DAY);
      }
      await client.session("a").delete();
      const rows = async (query, ...names) =>
        (await client.cost(query)).rows.map((row) => [...names.map((name) => row[name]), row.calls, row.usd]);
      for (const by of ["day", "tag", "agent", "model", "session", "mail"])
        expect((await client.cost({ by })).total).toMatchObject({
          calls: 6,
          usd: 0.6,
          unpriced_calls: 2,
          incomplete_calls: 2,
        });
      expect(await rows({ by: "day" }, "day")).toEqual([
        ["1970-01-01", 3, 0.3],
        ["1970-01-02", 3, 0.3],
      ]);
      expect(await rows({ by: "model" }, "model")).toEqual([
        ["m", 4, 0.6],
        [model, 2, 0],
      ]);
      expect(await rows({ by: "tag" }, "tag", "value")).toEqual([
        ["", "", 2, 0.2],
        ["customer", "acme", 2, 0.2],
        ["customer", "zed", 2, 0.2],
        ["step", "x", 2, 0],
      ]);
      expect(await rows({ by: "tag", tag: "step" }, "value")).toEqual([["x", 2, 0]]);
      expect(await rows({ tag: "customer=zed" }, "session")).toEqual([["b", 2, 0.2]]);
      expect(await rows({ since: DAY + 1000 }, "session")).toEqual([["b", 3, 0.3]]);
      expect(await rows({ until: DAY + 1000 }, "session")).toEqual([["a", 3, 0.3]]);
      expect(await rows({ by: "agent", session: "a", under: "top" }, "label")).toEqual([
        ["top", 1, 0.2],
        ["Child", 1, 0],
      ]);
      expect((await storeClient(store, { scope: "other" }).cost()).rows).toEqual([]);
    });
  });
}
