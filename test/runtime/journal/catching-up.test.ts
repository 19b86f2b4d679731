// What happens while a body is still on its way back to where it was, or between a checkpoint and its next call.
import { describe, expect, test } from "vitest";
import { delay, tokens } from "../../support/harness.ts";
import { completed, HELD, HOUR, question, site } from "./site.ts";

const LET_GO = { idleMs: 50 };
const titlesOf = async ({ messages }) =>
  (await messages("request_opened")).map(({ request }) => request.title);

test.each([
  ["held", HELD],
  ["let go", LET_GO],
])(
  "%s, a timer cancels a child at its wait, and not in the await that it begins with",
  async (_, options) => {
    const place = site();
    const agents = {
      async main(ctx) {
        const child = ctx.spawn("child");
        await ctx.sleep(HOUR);
        child.cancel();
        await child.wait();
      },
      async child(ctx) {
        let stage = "nothing";
        await delay(place.clock, 5);
        try {
          stage = await ctx.step("book", () => "booked");
          await ctx.sleep(2 * HOUR);
        } finally {
          ctx.notify(`Undo: ${stage}`);
        }
      },
    };
    await place.start(agents, options);
    for (const ms of [5, 100, HOUR - 105, 5]) await place.pass(ms);
    expect([await titlesOf(place), (await place.outcome()).status]).toEqual([["Undo: booked"], "completed"]);
  },
);

test("an agent that is cancelled in the middle of its replay repeats no notice or mail", async () => {
  const place = site();
  const agents = {
    async main(ctx) {
      await delay(place.clock, 5);
      ctx.notify("Begun");
      ctx.agent("b").send("hello");
      await question(ctx, "Go on?");
    },
    other: (ctx) => ctx.sleep(HOUR),
  };
  await place.worker(agents, HELD);
  await place.settled(place.session.enqueue("other", { id: "b" }));
  await place.settled(place.session.enqueue("main", { id: "a" }));
  await place.pass(5);
  await place.stop();
  const runtime = await place.open(agents);
  runtime.agent("a").resume();
  await place.pass();
  runtime.agent("a").cancel();
  await place.pass(5);
  expect((await place.outcome()).status).toBe("cancelled");
  expect([await titlesOf(place), (await place.messages("mail_sent")).length]).toEqual([
    ["Begun", "Go on?"],
    1,
  ]);
});

test("a branch that outlives its agent's cancel in a replay is not billed again", async () => {
  const { start, stop, open, pass, clock, messages, outcome } = site();
  const main = (ctx) => Promise.all([delay(clock, 5).then(() => ctx.usage(tokens(100))), ctx.sleep(HOUR)]);
  await start({ main }, HELD);
  await pass(5);
  await stop();
  const runtime = await open({ main });
  runtime.agent("a").resume();
  await pass();
  runtime.agent("a").cancel();
  await pass();
  expect((await outcome()).status).toBe("cancelled");
  await pass(5);
  expect(await messages("token_usage")).toHaveLength(1);
});

test("a wait inside a step wins its race, though the runtime is suspended as it wakes", async () => {
  const { open, settled, pass, outcome } = site();
  const agents = {
    main: (ctx) =>
      Promise.race([
        ctx.sleep(2 * HOUR).then(() => "outside"),
        ctx.step("nap", () => ctx.sleep(HOUR).then(() => "inside")),
      ]),
  };
  const first = await open(agents);
  first.spawn("main", { id: "a" });
  await pass();
  await settled(first.suspend());
  await pass(3 * HOUR);
  const second = await open(agents);
  second.resumeAll();
  await settled(second.suspend());
  await settled((await open(agents)).resumeAll());
  expect(await outcome()).toEqual(completed("inside"));
});

test("a race before a loop keeps its winner past a checkpoint, though that began with an await", async () => {
  const { start, pass, answer, clock, outcome } = site();
  const main = async (ctx) => {
    const branches = [
      ctx.sleep(2 * HOUR).then(() => "slow"),
      delay(clock, 5).then(() => ctx.sleep(HOUR).then(() => "quick")),
    ];
    const winner = await Promise.race(branches);
    await Promise.all(branches);
    for (let round = ctx.restored ?? 0; round < 2; round++) {
      await ctx.checkpoint(round);
      await question(ctx);
    }
    return winner;
  };
  await start({ main }, LET_GO);
  for (const ms of [5, HOUR, 5, HOUR, 5]) await pass(ms);
  for (let round = 0; round < 2; round++) {
    await pass(100);
    await answer();
    await pass(5);
  }
  expect(await outcome()).toEqual(completed("quick"));
});

test("a retry that makes a failed call again is let go, though a later call had followed an await", async () => {
  const { start, pass, answer, clock, step, owned, pending } = site();
  const fail = () => Promise.reject(new Error("It is down."));
  const main = async (ctx) => {
    await ctx.tool("Charge", {}, fail).catch(() => {});
    await ctx.checkpoint(ctx.restored ?? 1);
    await delay(clock, 5);
    await step(ctx, "ship");
    await fail();
  };
  await start({ main }, LET_GO, { retry: { attempts: 2, delayMs: 0 } });
  await answer();
  for (const ms of [5, 100]) await pass(ms);
  expect([(await pending()).length, await owned()]).toEqual([1, false]);
});

describe("a deploy in an await that follows a checkpoint", () => {
  test("asks nothing, though the second round opens with the same tool as the first", async () => {
    const { start, worker, stop, pass, clock, tool, ran, pending, outcome } = site();
    const main = async (ctx) => {
      for (let round = ctx.restored ?? 0; round < 2; round++) {
        await delay(clock, 5);
        await tool(ctx, "Read", "inbox");
        await ctx.checkpoint(round + 1);
      }
      return "done";
    };
    await start({ main }, HELD);
    await pass(5);
    await Promise.all([stop(), pass().then(() => pass(5))]);
    await worker({ main }, HELD);
    await pass(5);
    expect([await pending(), ran, await outcome()]).toEqual([
      [],
      ["Read inbox", "Read inbox"],
      completed("done"),
    ]);
  });

  test("does not give a sleep after the loop the result of one inside it", async () => {
    const { start, deploy, pass, clock, step, outcome } = site();
    const main = async (ctx) => {
      for (let round = ctx.restored ?? 0; round < 2; round++) {
        await step(ctx, "poll");
        await ctx.sleep(HOUR);
        await ctx.checkpoint(round + 1);
      }
      await delay(clock, 5);
      await ctx.sleep(HOUR);
      return "done";
    };
    await start({ main }, HELD);
    for (const ms of [HOUR, HOUR]) await pass(ms);
    await deploy({ main }, HELD);
    await pass(5);
    expect((await outcome()).status).not.toBe("completed");
    await pass(HOUR);
    expect(await outcome()).toEqual(completed("done"));
  });
});
