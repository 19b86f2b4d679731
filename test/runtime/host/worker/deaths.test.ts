import { describe, expect, test } from "vitest";
import { HOUR, range, site } from "../../journal/site.ts";

/** Workers that follow each other on one store. `die` ends the current one, which then does and stores nothing more. */
function deadly(agentsOf) {
  const all = site();
  const { clock, connect, worker, pass, client } = all;
  const state = { deaths: 0, alive: false, die: undefined };
  const nap = (ms) => new Promise((done) => clock.setTimer(ms, done));
  async function revive() {
    const store = connect();
    let alive = true;
    state.alive = true;
    state.die = () => {
      if (alive) [alive, state.alive, state.deaths] = [false, false, state.deaths + 1];
      void store.close();
      return new Promise(() => {});
    };
    await worker(agentsOf(nap, state.die), { store, onError() {} });
  }
  return {
    ...all,
    state,
    enqueue: (session, name, input) => all.settled(client.session(session).enqueue(name, { id: "a", input })),
    /** Lets time pass, with a new worker after each death. */
    async run(ms, stepMs = 50) {
      for (let passed = 0; passed < ms; passed += stepMs) {
        if (!state.alive) await revive();
        await pass(stepMs);
      }
    },
    statuses: async () => (await client.sessions()).map(({ session, status }) => `${session} ${status}`),
  };
}

describe("a session that kills its worker", () => {
  const healthy = range(5).map((i) => `healthy${i}`);
  const agents = (nap, die) => ({
    healthy: (ctx) => ctx.step("slow", () => nap(5000)),
    poison: (ctx) =>
      ctx.map(
        range(60),
        (item) => item.step("work", () => (item.input === 5 ? nap(ctx.input).then(die) : nap(30))),
        {
          concurrency: 2,
        },
      ),
  });

  test("is parked after three deaths whatever its siblings achieve, and the others go on together", async () => {
    const { enqueue, run, statuses, state } = deadly(agents);
    for (const name of healthy) await enqueue(name, "healthy");
    await enqueue("poison", "poison", 120);
    await run(8000);
    expect(await statuses()).toEqual([...healthy.map((name) => `${name} completed`), "poison interrupted"]);
    expect(state.deaths).toBe(3);
  });

  test("is parked in the end if it takes its time about it, and no other is", async () => {
    const { enqueue, run, statuses, state } = deadly(agents);
    for (const name of healthy) await enqueue(name, "healthy");
    await enqueue("poison", "poison", 1000);
    await run(45_000, 200);
    expect(await statuses()).toEqual([...healthy.map((name) => `${name} completed`), "poison interrupted"]);
    expect(state.deaths).toBeLessThan(15);
  });

  test("ends a client's wait, also if it never came to a commit", async () => {
    const { enqueue, run, client, settled } = deadly((_, die) => ({ poison: die }));
    await enqueue("s", "poison");
    await run(500);
    expect(await settled(client.session("s").wait("a"))).toMatchObject({ status: "interrupted" });
  });
});

test("sessions whose workers are killed eleven times in the middle of one step all finish", async () => {
  const { enqueue, run, statuses, state } = deadly((nap) => ({
    slow: (ctx) => ctx.step("slow", () => nap(6000)),
  }));
  for (const name of ["a", "b", "c"]) await enqueue(name, "slow");
  for (const ms of [2200, 200, 4000, 1000, 3000, 200, 200, 2400, 5000, 1200, 3600]) {
    await run(ms, 200);
    void state.die();
  }
  await run(20_000, 500);
  expect(await statuses()).toEqual(["a completed", "b completed", "c completed"]);
});

describe.each([
  ["step", (ctx, run) => ctx.step("slow", run)],
  ["tool", (ctx, run) => ctx.tool("Read", {}, run)],
])("a deploy during a slow %s", (_, call) => {
  async function deployed(ms, options) {
    const all = site();
    const { clock, ran, start, stop, worker } = all;
    const main = (ctx) =>
      call(ctx, () => ran.push("began") && new Promise((done) => clock.setTimer(ms, done)));
    await start({ main }, options);
    void stop();
    await worker({ main });
    return all;
  }

  test("lets the old worker finish it", async () => {
    const { pass, ran, outcome, pending } = await deployed(80_000);
    for (let i = 0; i < 9; i++) await pass(10_000);
    expect([(await outcome()).status, ran, await pending()]).toEqual(["completed", ["began"], []]);
  });

  test.each([
    ["ten minutes", {}, 600_000],
    ["the graceMs that it was given", { graceMs: 20_000 }, 20_000],
  ])("gives it up after %s", async (_, options, ms) => {
    const { pass, messages } = await deployed(HOUR / 2, options);
    await pass(5000);
    await pass(ms - 5001);
    expect(await messages("interrupted")).toEqual([]);
    await pass(1);
    expect((await messages("interrupted")).length).toBe(1);
  });
});
