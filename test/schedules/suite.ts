import { defineAgent, startWorker, storeClient } from "sealbox";
import { manualClock } from "sealbox/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { ALLOW, code, tokens } from "../support/harness.ts";

const HOUR = 3_600_000;
const START = Date.parse("2030-01-01T00:10Z");
const hour = (n) => START - 600_000 + n * HOUR;
const PATIENCE = { timeout: 20_000, interval: 5 };
const HOURLY = { cron: "0 * * * *", agent: "quick" };

const agents = {
  quick: (ctx) => ctx.usage({ ...tokens(10), cost_usd: 0.5 }) ?? ctx.input,
  waits: (ctx) => ctx.waitFor("go"),
  asks: (ctx) => ctx.tool("Bash", { command: "make" }, () => "made"),
};

/** What schedules do on every store. `backend` gives a function that opens one more connection to a new one. */
export function scheduleSuite(backend) {
  function setUp() {
    const [connectTo, clock, errors, stores, workers] = [backend(), manualClock(START), [], [], []];
    const connect = () => stores[stores.push(connectTo()) - 1];
    const store = connect();
    let holds = false;
    const client = storeClient(store, { clock });
    onTestFinished(async () => {
      await Promise.all(workers.map((each) => each.stop()));
      await Promise.all(stores.map((each) => each.close()));
      expect(errors).toEqual([]);
    });
    /** Lets the timers that are due fire, until `look` gives `wanted`. */
    const until = (look, wanted) =>
      vi.waitFor(async () => expect(await clock.advance(0).then(look)).toEqual(wanted), PATIENCE);
    const runs = async (name = "n") =>
      (await client.schedules.runs(name)).map(({ at, status }) => [at, status]).reverse();
    return {
      store,
      client,
      clock,
      until,
      runs,
      schedules: client.schedules,
      /** Not while a worker is letting go of a session, whose time-outs the jump would fire. */
      async goTo(at) {
        const atRest = ({ owned, counts }) => !owned && counts.pending === 0;
        if (!holds) await until(async () => (await client.sessions()).every(atRest), true);
        await clock.advance(at - clock.now());
      },
      nextIs: (at) => until(async () => (await client.schedules.get("n")).next_at, at),
      pending: () => client.inbox.list({ status: "pending" }),
      async worker(options) {
        holds = options?.idleMs > 0;
        const onError = (error) => errors.push(error);
        workers.push(await startWorker({ store: connect(), agents, clock, idleMs: 0, onError, ...options }));
      },
    };
  }

  test("three workers fire each due time once, with the schedule's input, budget and tags", async () => {
    const { schedules, client, worker, goTo, until, runs } = setUp();
    const spec = { ...HOURLY, input: { at: new Date(5) }, budget: { usd: 2 }, tags: { team: "a" } };
    expect(await schedules.put("n", spec)).toMatchObject({
      next_at: hour(1),
      next_times: [1, 2, 3].map(hour),
    });
    await Promise.all([worker(), worker(), worker()]);
    for (const n of [1, 2]) {
      await goTo(hour(n));
      await until(
        async () => (await runs()).map(([at, status]) => status !== "completed" || at),
        [1, 2].slice(0, n).map(hour),
      );
    }
    const [{ last_run }] = await schedules.list();
    const session = client.session(last_run.session);
    expect([last_run.spend.usd, (await client.sessions()).length]).toEqual([0.5, 2]);
    expect((await session.wait(last_run.session)).value).toEqual({ at: new Date(5).toJSON() });
    expect((await session.snapshot()).tree.agents).toMatchObject([
      { budget: { usd: 2 }, tags: { team: "a", schedule: "n" } },
    ]);
    expect((await client.cost({ by: "schedule" })).rows).toMatchObject([{ schedule: "n", usd: 1 }]);
    await session.delete();
    expect((await schedules.get("n")).last_run).toMatchObject({ status: "deleted", spend: { usd: 0.5 } });
  });

  test.each([
    ["latest", "skip", [3]],
    ["none", "skip", []],
    ["all", "allow", [1, 2, 3]],
    ["all", "skip", [1, 2, 3]],
  ])(
    "catchUp %s with overlap %s, after hours without a worker and a put at the start, fires %j",
    async (catchUp, overlap, fired) => {
      const { schedules, worker, goTo, until, runs, nextIs, clock } = setUp();
      await schedules.put("n", { ...HOURLY, catchUp, overlap });
      await goTo(hour(3.5));
      await schedules.put("n", { ...HOURLY, catchUp, overlap, input: "new" });
      await worker();
      await until(
        () => clock.advance(200).then(runs),
        fired.map((n) => [hour(n), "completed"]),
      );
      await nextIs(hour(4));
    },
  );

  test("overlap skip counts the skipped times, with one notification, and refuses to run now", async () => {
    const { schedules, client, worker, goTo, until, runs, nextIs, pending } = setUp();
    await schedules.put("n", { ...HOURLY, agent: "waits" });
    await worker();
    for (const n of [1, 2, 3]) await goTo(hour(n)).then(() => nextIs(hour(n + 1)));
    const { skipped, last_run } = await schedules.get("n");
    expect([skipped, await pending()]).toMatchObject([
      2,
      [{ kind: "notification", session: last_run.session }],
    ]);
    await expect(schedules.run("n")).rejects.toEqual(code("session_busy"));
    await client.session(last_run.session).post("go");
    await until(runs, [[hour(1), "completed"]]);
    await goTo(hour(4));
    await until(async () => (await runs()).map(([at]) => at), [1, 4].map(hour));
  });

  test.each([
    ["replace", 0, "cancelled"],
    ["replace", 100 * HOUR, "cancelled"],
    ["allow", 0, "waiting"],
  ])("overlap %s, with idleMs %i, leaves the last run %s", async (overlap, idleMs, status) => {
    const { schedules, worker, goTo, until, runs } = setUp();
    await schedules.put("n", { ...HOURLY, agent: "asks", overlap });
    await worker({ idleMs });
    await goTo(hour(1));
    await until(runs, [[hour(1), "waiting"]]);
    await goTo(hour(2));
    await until(runs, [
      [hour(1), status],
      [hour(2), "waiting"],
    ]);
  });

  test("a pause outlasts a put, lets a run be started by hand, and its times never fire", async () => {
    const { schedules, worker, goTo, until, runs } = setUp();
    await schedules.put("n", { ...HOURLY, catchUp: "all" });
    await schedules.pause("n");
    expect(await schedules.put("n", { ...HOURLY, cron: "@hourly", catchUp: "all" })).toMatchObject({
      paused: true,
      next_times: [],
    });
    await worker();
    await goTo(hour(2.5));
    await schedules.run("n");
    await until(runs, [[hour(2.5), "completed"]]);
    expect(await schedules.resume("n")).toMatchObject({
      paused: false,
      next_at: hour(3),
      last_run: { manual: true },
    });
    await goTo(hour(3));
    await until(
      runs,
      [2.5, 3].map((n) => [hour(n), "completed"]),
    );
  });

  test("a time that a dead worker had taken is fired by another, and the first one's late write changes nothing", async () => {
    const { schedules, store, client, worker, goTo, until, runs } = setUp();
    await schedules.put("n", HOURLY);
    await goTo(hour(1));
    const query = { now: hour(1), limit: 5, until: hour(1) + 10_000 };
    const [taken] = (await store.schedules.takeDue(query)).rows;
    expect(await store.schedules.takeDue(query)).toEqual({ rows: [], nextAt: query.until });
    await worker();
    await goTo(query.until);
    await until(runs, [[hour(1), "completed"]]);
    const start = { number: 1, events: [], purge: [], rows: [] };
    const late = { ...taken, was: taken.version, version: "late", lastSession: "twice", start };
    expect([await store.schedules.change(late), (await client.sessions()).length]).toEqual([false, 1]);
  });

  test("a call that is allowed for a schedule is allowed in its later runs alone, until it is revoked or deleted", async () => {
    const { schedules, client, worker, until, pending } = setUp();
    for (const name of ["n", "other"])
      await schedules.put(name, { ...HOURLY, agent: "asks", overlap: "allow" });
    await worker();
    const asked = async (session) => {
      await until(async () => (await client.inbox.list({ session })).length, 1);
      return (await client.inbox.list({ session }))[0];
    };
    const remember = (request) => client.inbox.answer(request.id, { ...ALLOW, remember: "schedule" });
    const first = await asked(await schedules.run("n"));
    expect(first).toMatchObject({ schedule: "n", options: expect.arrayContaining(["schedule", "always"]) });
    expect(await remember(first)).toMatchObject({ ok: true });
    const second = await schedules.run("n");
    await until(async () => (await schedules.get("n")).last_run.status, "completed");
    expect(await client.inbox.list({ session: second })).toEqual([]);
    await asked(await schedules.run("other"));
    await client.session("tagged").enqueue("asks", { tags: { schedule: "n" } });
    expect(await remember(await asked("tagged"))).toMatchObject({ ok: false, reason: "invalid" });

    const [rule] = await client.inbox.rules.list();
    expect(rule).toMatchObject({ remember: "schedule", schedule: { name: "n" } });
    await client.inbox.rules.revoke(rule.id);
    await remember(await asked(await schedules.run("n")));
    expect([
      await schedules.delete("n"),
      await schedules.delete("n"),
      await client.inbox.rules.list(),
    ]).toEqual([true, false, []]);
    await schedules.delete("other");
    expect(await remember((await pending())[0])).toMatchObject({
      ok: false,
      message: expect.stringContaining("deleted"),
    });
    await schedules.put("n", { ...HOURLY, agent: "asks" });
    await asked(await schedules.run("n"));
  });

  test("scopes are kept apart, a worker fires only its own, and erasing one ends its schedules", async () => {
    const { schedules, store, clock, worker, goTo, nextIs } = setUp();
    const other = storeClient(store, { clock, scope: "other" });
    await Promise.all([schedules, other.schedules].map((each) => each.put("n", HOURLY)));
    await worker({ scope: "default" });
    await goTo(hour(1));
    await nextIs(hour(2));
    expect(await other.schedules.list()).toMatchObject([{ next_at: hour(1) }]);
    await other.erase();
    expect([await other.schedules.list(), (await schedules.list()).length]).toEqual([[], 1]);
  });

  test("puts at once make one schedule each, which are listed in pages by name", async () => {
    const { schedules } = setUp();
    const names = Array.from({ length: 300 }, (_, i) => `n"\\${String(i).padStart(3, "0")}`);
    await Promise.all(
      [...names, ...names.slice(0, 9)].map((name, input) => schedules.put(name, { ...HOURLY, input })),
    );
    expect((await schedules.list()).map(({ name }) => name)).toEqual(names);
    expect(await schedules.list({ after: names[5], limit: 1 })).toMatchObject([{ name: names[6] }]);
  });

  test.each([
    [{ cron: "0 25 * * *" }, "invalid", "hour"],
    [{ timeZone: "Berlin" }, "invalid", "no time zone"],
    [{ timezone: "UTC" }, "invalid", "timezone"],
    [{ overlap: "queue" }, "invalid", "overlap"],
    [{ budget: { usd: -1 } }, "invalid", "usd"],
    [{ id: "a" }, "invalid", "no id"],
    [{ tags: { schedule: "x" } }, "invalid", "tags"],
    [{ agent: undefined }, "invalid", "agent"],
    [{ agent: defineAgent({ name: "typed", input: z.number(), run() {} }), input: "1" }, "invalid", "input"],
    [{ input: "x".repeat(300_000) }, "too_large", "input"],
  ])("wrong terms are refused, and nothing is stored: %#", async (wrong, why, word) => {
    const { schedules } = setUp();
    await expect(schedules.put("n", { ...HOURLY, ...wrong })).rejects.toMatchObject({
      code: why,
      message: expect.stringContaining(word),
    });
    await expect(schedules.get("n")).rejects.toEqual(code("not_found"));
  });
}
