import { SealboxError } from "sealbox";
import { describe, expect, test } from "vitest";
import { TokenAccount } from "../../../src/runtime/journal/limit-tokens.ts";
import { gate, setup, tick } from "../../support/harness.ts";
import { caught, fail } from "./redeployed.ts";
import { completed, HELD, site } from "./site.ts";

const api = { limiter: "api" };

describe("the turn that reported tokens count for", () => {
  const agentBelow = (parent) => ({ parent, isBelow: (other) => other === parent });

  /** A turn of the agent, which says how many tokens it got and how it was released. */
  function turnOf(agent) {
    const place = { used: 0, released: [] };
    const limiter = {
      settle(_, count) {
        place.used += count;
      },
      release: (_, succeeded) => place.released.push(succeeded),
    };
    return Object.assign(new TokenAccount(agent, limiter, place), { place });
  }
  const used = (...turns) => turns.map(({ place }) => place.used);

  test("is, among those that an adapter holds, the oldest without a report, and else the oldest", () => {
    const agent = agentBelow();
    const turns = [turnOf(agent), turnOf(agent)];
    for (const count of [1, 10, 100]) TokenAccount.charge(agent, count);
    expect(used(...turns)).toEqual([101, 10]);
  });

  test("is one that has just ended, for the first report that has tokens and for no later one", () => {
    const agent = agentBelow();
    const turn = turnOf(agent);
    turn.close(true);
    for (const count of [0, 1, 10]) TokenAccount.charge(agent, count);
    expect(used(turn)).toEqual([1]);
  });

  test("is still that one after a parallel step has reported its own", () => {
    const agent = agentBelow();
    const [ended, working] = [turnOf(agent), turnOf(agent)];
    working.run(() => {
      ended.close(true);
      TokenAccount.charge(agent, 1);
    });
    TokenAccount.charge(agent, 10);
    expect(used(ended, working)).toEqual([10, 1]);
  });

  test.each([
    ["failed", false, 0],
    ["had its report", true, 5],
  ])("is none that has %s, and such a turn is released at once, and once", (_, succeeded, before) => {
    const agent = agentBelow();
    const turn = turnOf(agent);
    TokenAccount.charge(agent, before);
    turn.close(succeeded);
    turn.close(!succeeded);
    TokenAccount.charge(agent, 100);
    expect(turn.place).toEqual({ used: before, released: [succeeded] });
  });

  test("is a step's for its child only while the step runs, and never for another agent", () => {
    const agent = agentBelow();
    const [turn, child] = [turnOf(agent), agentBelow(agent)];
    turn.run(() => {
      TokenAccount.charge(child, 1);
      TokenAccount.charge(agentBelow(), 10);
      turn.close(true);
      TokenAccount.charge(child, 100);
    });
    expect(used(turn)).toEqual([1]);
  });
});

test("a call that failed does not count as one that needs no tokens", async () => {
  const { runtime, clock } = setup({ limiters: { api: { tokensPerMinute: 100 } } });
  await runtime.spawn((ctx) => caught(ctx.step("s", () => fail(), api))).result();
  const started = [];
  for (const i of [1, 2]) runtime.spawn((ctx) => ctx.step("s", () => started.push(i) && ctx.sleep(5), api));
  await tick();
  await tick();
  expect(started).toEqual([1]);
  await clock.advance(10);
});

describe("a limiter in a store", () => {
  const limiters = () => ({ api: { concurrency: 1 } });

  /** A runtime whose store answers for the limiter only once `answers` has settled. */
  async function slowStore(answers) {
    const place = site();
    const store = place.connect();
    const { changeLimiter } = store;
    store.changeLimiter = (...args) => answers().then(() => changeLimiter(...args));
    const main = async (ctx) =>
      void place.ran.push(await caught(ctx.external.limit("api").then(() => "turn")));
    const runtime = await place.open({ main }, { store, limiters: limiters() });
    const handle = runtime.spawn("main");
    await place.pass();
    return { ...place, handle };
  }

  test("is shared by runtimes that were each given their own options", async () => {
    const { open, pass, ran } = site();
    const work = gate();
    const main = (ctx) => ctx.step("call", () => ran.push("call") && work, api);
    for (const session of ["s", "t"]) (await open({ main }, { session, limiters: limiters() })).spawn("main");
    await pass();
    expect(ran).toHaveLength(1);
    work.open();
    await pass();
    await pass(1000);
    expect(ran).toHaveLength(2);
  });

  test("that fails is reported, and its caller gets the turn once it works again", async () => {
    const answers = [() => fail("No connection.")];
    const { pass, ran, errors } = await slowStore(() => answers.shift()?.() ?? Promise.resolve());
    expect([ran, errors]).toMatchObject([[], [{ message: "No connection." }]]);
    await pass(1000);
    expect(ran).toEqual(["turn"]);
  });

  test("that is closed fails its caller", async () => {
    const closed = new SealboxError("closed", "The store is closed.");
    const { ran, errors, pass } = await slowStore(() => Promise.reject(closed));
    await pass(100);
    expect([ran, errors]).toEqual([[closed], []]);
  });

  test("gives no turn to an agent that was cancelled while the store was asked", async () => {
    const answers = gate();
    const { handle, pass, ran } = await slowStore(() => answers);
    handle.cancel();
    answers.open();
    await pass();
    expect(ran).toMatchObject([{ code: "cancelled" }]);
  });

  test("gets back the turn of an agent that its worker lets go", async () => {
    const { start, client, settled, pass } = site();
    const agents = {
      main: (ctx) => ctx.external.limit("api").then(() => ctx.receive().next()),
      quick: (ctx) => ctx.step("s", () => {}, api),
    };
    await start(agents, { limiters: limiters() });
    await settled(client.session("other").enqueue("quick"));
    await pass(1000);
    expect((await client.session("other").summary()).status).toBe("completed");
  });
});

test.each(["permission_denied", "cancelled", "closed", "budget_exhausted", "diverged", "result_unavailable"])(
  "a step that fails with %s is not tried again",
  async (code) => {
    const { start, outcome } = site();
    let tries = 0;
    const run = () => ++tries && Promise.reject(Object.assign(new Error("No."), { code }));
    await start(
      { main: (ctx) => caught(ctx.step("s", run, { retry: { attempts: 2, delayMs: 0 } })).then(() => tries) },
      HELD,
    );
    expect(await outcome()).toEqual(completed(1));
  },
);

test("a step that comes during a suspend is left for the next process", async () => {
  const { open, pass, step, ran } = site();
  const [work, late] = [gate(), gate()];
  const main = (ctx) => Promise.all([ctx.step("work", () => work), late.then(() => step(ctx, "late"))]);
  const runtime = await open({ main });
  runtime.spawn("main");
  await pass();
  const suspended = runtime.suspend();
  late.open();
  await pass();
  work.open();
  await pass();
  await suspended;
  expect(ran).toEqual([]);
});
