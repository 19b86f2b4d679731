// Bodies and steps that await things which sealbox cannot see.
import { describe, expect, test } from "vitest";
import { delay, gate, never } from "../../support/harness.ts";
import { completed, HOUR, question, range, site } from "./site.ts";

describe("a replay that misses a call which came after an await of the body's own", () => {
  /** In the first run the await takes `took`, and in the replay it is `again`. An answer comes after the call. */
  async function replaying(took, again) {
    const place = site();
    const { clock, step, ran } = place;
    const agentsOf = (wait) => ({
      async main(ctx) {
        await ctx.sleep(10_000);
        void wait(clock).then(() => step(ctx, "late"));
        await ctx.sleep(took + 1);
        ran.push("woke");
        await question(ctx);
      },
    });
    await place.start(
      agentsOf(() => delay(clock, took)),
      { idleMs: HOUR },
    );
    await place.pass(10_000);
    await place.pass(took);
    await place.pass(1);
    await place.deploy(agentsOf(again), { idleMs: HOUR });
    await place.answer();
    ran.length = 0;
    return place;
  }

  test.each([
    [1000, 7000],
    [100_000, 60_000],
  ])("and took %i ms, waits %i ms for it, and then goes on without it", async (took, patience) => {
    const { pass, ran, outcome } = await replaying(took, never);
    await pass(patience - 1);
    expect((await outcome()).status).not.toBe("completed");
    await pass(1);
    expect([(await outcome()).status, ran]).toEqual(["completed", ["woke"]]);
  });

  test("goes on as soon as the call comes, and leaves no timer", async () => {
    const arrives = gate();
    const { pass, ran, outcome, stop, clock } = await replaying(1000, () => arrives);
    arrives.open();
    await pass();
    expect([(await outcome()).status, ran]).toEqual(["completed", ["woke"]]);
    await stop();
    expect(clock.timers).toBe(0);
  });

  test("does not keep a cancelled agent waiting", async () => {
    const { session, settled, outcome, ran } = await replaying(1000, never);
    await settled(session.cancel("a"));
    expect([(await outcome()).status, ran.includes("late")]).toEqual(["cancelled", false]);
  });
});

test("a replay waits for no call that its new code has simply dropped", async () => {
  const { start, deploy, answer, outcome, step } = site();
  const agentsOf = (names) => ({
    async main(ctx) {
      for (const name of names) await step(ctx, name);
      return (await question(ctx)).behavior;
    },
  });
  await start(agentsOf(["a", "b", "c"]));
  await deploy(agentsOf(["c"]));
  await answer();
  expect(await outcome()).toEqual(completed("allow"));
});

describe.each([
  ["a sleep", (ctx) => ctx.sleep(100 * HOUR)],
  ["a wait for mail", (ctx) => ctx.receive().next()],
])("a step whose only open call is %s that lost a race", (_, loser) => {
  async function racing(work) {
    const place = site();
    const run = (ctx) => Promise.race([loser(ctx), place.step(ctx, "quick")]).then(() => work(ctx));
    await place.start({ main: (ctx) => ctx.step("work", () => run(ctx)) });
    return place;
  }

  test("may be working, so its worker keeps it for ten minutes before it lets go", async () => {
    const { pass, owned } = await racing(never);
    await pass(599_000);
    expect(await owned()).toBe(true);
    await pass(1000);
    expect(await owned()).toBe(false);
  });

  test("is let go at once when it begins another wait", async () => {
    const { owned } = await racing(question);
    expect(await owned()).toBe(false);
  });

  test("leaves no timer once it ends", async () => {
    const work = gate();
    const { pass, stop, clock } = await racing(() => work);
    work.open();
    await pass();
    await stop();
    expect(clock.timers).toBe(0);
  });
});

test("a step that has a result and still waits for an answer is let go at once", async () => {
  const { start, step, owned } = site();
  await start({ main: (ctx) => ctx.step("work", () => Promise.all([question(ctx), step(ctx, "quick")])) });
  expect(await owned()).toBe(false);
});

test("a long loop of steps lets timers and sockets have their turn", async () => {
  const { start, outcome } = site();
  const main = async (ctx) => {
    let turns = 0;
    setImmediate(() => turns++);
    for (const _ of range(520)) await ctx.external.operation("x", () => {}, { internal: true });
    return turns;
  };
  await start({ main });
  expect(await outcome()).toEqual(completed(1));
});

describe("after an await of the body's own", () => {
  const tick = () => new Promise((resolve) => setImmediate(resolve));

  test("a step may be used again with the very same function, or by two in one go", async () => {
    const { start, outcome, ran } = site();
    const work = () => ran.push("work");
    const main = async (ctx) => {
      await ctx.step("same", work);
      await tick();
      await ctx.step("same", work);
      await tick();
      return Promise.all(range(2).map((i) => ctx.step("together", () => i)));
    };
    await start({ main });
    expect(await outcome()).toEqual(completed([0, 1]));
  });

  test("a second function without an id or an input keeps its parent with the worker, which says why", async () => {
    const { start, card } = site();
    const main = async (ctx) => {
      for (const i of range(2))
        await ctx
          .spawn(() => i)
          .result()
          .then(tick);
      await question(ctx);
    };
    await start({ main });
    expect((await card()).kept_because).toContain("Give each an id or an input.");
  });
});

test("a step that a checkpoint has left behind keeps its agent with the worker, which says why", async () => {
  const { start, card } = site();
  const main = async (ctx) => {
    const left = ctx.restored ? undefined : ctx.step("left", () => question(ctx));
    await ctx.checkpoint(1);
    await left;
  };
  await start({ main });
  expect((await card()).kept_because).toBe("A replay would not come to its unfinished call of left.");
});
