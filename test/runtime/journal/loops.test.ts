// Which calls a replay from a checkpoint takes for those before the loop, and which for those of its last round.
import { describe, expect, test } from "vitest";
import { Rounds } from "../../../src/runtime/journal/rounds.ts";
import { completed, HELD, question, range, site } from "./site.ts";

/** A loop of four rounds, each with a question. With `early`, it reads `ctx.restored` before `setUp`, which hides where the loop begins. */
const looping =
  ({ early, setUp = () => {}, before = () => {}, after = () => {} }) =>
  (place) =>
  async (ctx) => {
    const restored = early ? ctx.restored : undefined;
    const got = await setUp(ctx, place);
    for (let round = (early ? restored : ctx.restored) ?? 0; round < 4; await ctx.checkpoint(++round)) {
      await before(ctx, place, round);
      await question(ctx);
      await after(ctx, place, round);
    }
    return got;
  };

/** Answers `rounds` questions with the first code, and the rest with the second. */
async function play(first, second = first, { rounds = 2, ...options } = {}) {
  const place = site();
  const settings = { onDiverge: "fail", ...options };
  await place.start({ main: first(place) }, settings);
  for (const _ of range(rounds)) await place.answer();
  await place.deploy({ main: second(place) }, settings);
  for (const _ of range(4 - rounds)) if ((await place.pending()).length > 0) await place.answer();
  return { ...place, ...(await place.outcome()) };
}

const steps =
  (...names) =>
  async (ctx, { step }) => {
    const got = [];
    for (const name of names) got.push(await step(ctx, name));
    return got;
  };

describe.each([
  ["at the loop", false],
  ["at its top", true],
])("a body that reads ctx.restored %s", (_, early) => {
  test("runs its set-up once, and each round's step once", async () => {
    const { value, ran } = await play(
      looping({ early, setUp: steps("plan", "hire"), before: steps("work") }),
    );
    expect([value, ran]).toEqual([
      ["plan #1", "hire #2"],
      ["plan", "hire", ...range(4).map(() => "work")],
    ]);
  });

  test("gives a round no result of the set-up, or of an earlier round, that has its name", async () => {
    const { value, ran } = await play(
      looping({ early, setUp: steps("plan"), before: steps("work"), after: steps("plan", "work") }),
    );
    expect([value, ran.length]).toEqual([["plan #1"], 13]);
  });

  test("runs a step once that a deploy adds to its set-up", async () => {
    const before = steps("work");
    const { value, ran } = await play(
      looping({ early, setUp: steps("plan"), before }),
      looping({ early, setUp: steps("new", "plan"), before }),
      { rounds: 1 },
    );
    expect([value, ran]).toEqual([
      ["new #4", "plan #1"],
      ["plan", "work", "work", "new", "work", "work"],
    ]);
  });

  test("runs a step in each later round that a deploy puts at the top of the loop", async () => {
    const setUp = steps("plan");
    const { ran } = await play(
      looping({ early, setUp, before: steps("work") }),
      looping({ early, setUp, before: steps("new", "work") }),
    );
    expect(ran).toEqual(["plan", "work", "work", "work", "new", "new", "work"]);
  });

  test("gives no round the result of a step that only an earlier round had, though a deploy adds a call before it", async () => {
    const setUp = steps("plan");
    const first = (ctx, place, round) => (round === 0 ? steps("work", "check") : steps("work"))(ctx, place);
    const { ran } = await play(
      looping({ early, setUp, before: first }),
      looping({ early, setUp, before: steps("new", "check", "work") }),
    );
    expect(ran.slice(5)).toEqual(["new", "check", "new", "check", "work"]);
  });

  test("makes the reports of its set-up once, also one that a deploy has reworded", async () => {
    const reporting = (text) =>
      looping({
        early,
        setUp: (ctx) => ctx.progress(text),
        before: (ctx, _, round) => ctx.progress(`round ${round}`),
      });
    const { messages } = await play(reporting("old"), reporting("new"));
    expect((await messages("progress")).map(({ status }) => status)).toEqual([
      "old",
      ...range(4).map((i) => `round ${i}`),
    ]);
  });

  test("finds a tool with a callId from its set-up, and runs it once", async () => {
    const setUp = (ctx, { tool }) => tool(ctx, "Read", 1, { callId: "once" });
    const { value, ran } = await play(looping({ early, setUp, before: steps("work") }));
    expect([value, ran.length]).toEqual(["Read 1 #1", 5]);
  });

  test("diverges if a deploy changes a tool of its set-up", async () => {
    const reading = (input) => looping({ early, setUp: (ctx, { tool }) => tool(ctx, "Read", input) });
    expect((await play(reading(1), reading(2))).error).toContain("diverged");
  });

  test("keeps the order in which the branches of its set-up ended", async () => {
    const setUp = (ctx, { step }) =>
      Promise.race([
        step(ctx, "a")
          .then(() => step(ctx, "b"))
          .then(() => step(ctx, "slow")),
        step(ctx, "c").then(() => step(ctx, "quick")),
      ]);
    expect((await play(looping({ early, setUp }))).value).toMatch(/^quick/);
  });

  test("does not begin again at a checkpoint that its set-up saves", async () => {
    const main =
      ({ step }) =>
      async (ctx) => {
        const restored = early ? ctx.restored : undefined;
        await step(ctx, "plan");
        await ctx.checkpoint(0);
        const plan = await step(ctx, "hire");
        for (let round = (early ? restored : ctx.restored) ?? 0; round < 4; await ctx.checkpoint(++round))
          await question(ctx).then(() => step(ctx, "work"));
        return plan;
      };
    const { value, ran } = await play(main);
    expect([value, ran.length]).toEqual(["hire #2", 6]);
  });

  test.each([1, 2, 3])(
    "runs each round's step once if the process ends just after checkpoint %i",
    async (at) => {
      const { start, deploy, pass, step, ran, outcome } = site();
      const agentsOf = (stopsAt) => ({
        async main(ctx) {
          const restored = early ? ctx.restored : undefined;
          await ctx.external.operation("plan", () => ran.push("plan"), { id: "plan" });
          for (let round = (early ? restored : ctx.restored) ?? 0; round < 4; ) {
            await step(ctx, "work");
            await step(ctx, "check");
            await ctx.checkpoint(++round);
            if (round === stopsAt) await new Promise(() => {});
          }
        },
      });
      await start(agentsOf(at), { graceMs: 0 });
      await deploy(agentsOf(undefined));
      await pass();
      expect([(await outcome()).status, ran.join(" ")]).toEqual([
        "completed",
        `plan${" work check".repeat(4)}`,
      ]);
    },
  );
});

test("a loop inside a step goes on from its checkpoint", async () => {
  const inStep = (place) => (ctx) => ctx.step("loop", () => looping({ before: steps("work") })(place)(ctx));
  const { status, ran } = await play(inStep);
  expect([status, ran.length]).toEqual(["completed", 4]);
});

test("a wake reads no entries of the rounds that are over, whatever counter their names hold", async () => {
  const { start, store, step } = site();
  const main = async (ctx) => {
    for (let round = ctx.restored ?? 0; round < 12; await ctx.checkpoint(++round)) {
      await step(ctx, `work ${round}`);
      await ctx.tool("Read", { round }, () => {});
      await ctx.spawn("child").wait();
      await ctx.sleep(`nap ${"x".repeat(round)}`, 0);
    }
    await question(ctx);
  };
  await start({ main, child() {} }, HELD);
  const rows = await store.find("default", { session: "s", kind: "call" });
  const kept = rows.filter(({ data }) => data.kept).map(({ data }) => data.name);
  expect(kept).toEqual(expect.arrayContaining(["work 0", "Read", "child"]));
  expect(kept.length).toBeLessThan(12);
});

test.each([
  ["a step", (ctx, name) => ctx.step(name, () => Math.random())],
  ["a child", (ctx, name) => ctx.spawn(name).result()],
  ["an operation", (ctx, name) => ctx.external.operation(name, () => Math.random())],
])("%s between two loops keeps its result through the second", async (_, call) => {
  const { start, answer, outcome } = site();
  const seen = new Set();
  const main = async (ctx) => {
    await call(ctx, "first");
    await ctx.checkpoint(0);
    seen.add(await call(ctx, "second"));
    for (let round = ctx.restored ?? 0; round < 3; await ctx.checkpoint(++round)) await question(ctx);
    return seen.size;
  };
  await start({ main, first: () => 1, second: () => Math.random() });
  for (const _ of range(3)) await answer();
  expect(await outcome()).toEqual(completed(1));
});

test("of two loops over mail, the second does not make a replay forget what the first has read", async () => {
  const { start, send, outcome } = site();
  const main = async (ctx) => {
    const texts = [];
    for (const count of [1, 3])
      for await (const mail of ctx.receive({ redeliver: true })) {
        mail.reply("ok");
        if (texts.push(mail.text) === count) break;
      }
    return texts;
  };
  await start({ main });
  for (const text of "abc") await send(text);
  expect(await outcome()).toEqual(completed(["a", "b", "c"]));
});

// At these sizes a run through the runtime takes too long.
describe("the bounds of a long-lived agent's journal", () => {
  const at = (number, more) => ({ round: { number, from: 100 * number, place: 0, ...more } });
  const next = (rounds) => rounds.begin({}, { from: rounds.current.from + 100, place: 0 });
  const step = (i) => ({ kind: "step", name: String.fromCodePoint(0x100 + i) });
  const count = (times, act) => range(times).filter(act).length;

  test("all of the first round is kept, and of later ones 256 names and 10,000 calls", () => {
    const [first, names, calls] = [new Rounds(), new Rounds(at(1)), new Rounds(at(1))];
    expect(count(300, (i) => first.keeps(step(i)))).toBe(300);
    expect(count(300, (i) => names.keeps(step(i)))).toBe(256);
    expect(count(10_001, () => calls.keeps(step(0)))).toBe(10_000);
  });

  test("a restart does not lift these bounds", () => {
    const kept = (i, n) => ({ ...step(i), n, kept: true });
    const rounds = new Rounds(at(2), [
      kept(0, 1),
      kept(0, 200),
      ...range(9996).map(() => kept(1, 200)),
      { ...step(2), n: 1 },
    ]);
    expect([0, 1, 2, 3].map((i) => rounds.keeps(step(i)))).toEqual([false, true, true, false]);
  });

  test("a child is kept in every round only if it has an id, and no other call is", () => {
    const ops = [{ kind: "child", id: "x" }, { kind: "child" }, { kind: "tool", id: "x" }];
    const rounds = new Rounds();
    for (const op of ops) rounds.keeps(op);
    next(rounds);
    expect(ops.map((op) => rounds.keeps(op))).toEqual([true, false, false]);
  });

  test("the warning comes with the 10,000th call of a round, counted across restarts, and never again", () => {
    const made = range(9998).map(() => ({ kind: "sleep", n: 100 }));
    const rounds = new Rounds(at(1), [{ kind: "sleep", n: 99 }, { kind: "reports", n: 100 }, ...made]);
    expect(range(3).map(() => rounds.countCall())).toEqual([false, true, false]);
    const later = [new Rounds(next(rounds)), new Rounds(at(1), [...made, ...made.slice(0, 2)])];
    expect(later.map((each) => count(10_001, () => each.countCall()))).toEqual([0, 0]);
  });

  test("a checkpoint begins the count anew, and does not use up the warning", () => {
    const rounds = new Rounds();
    count(9999, () => rounds.countCall());
    const restarted = new Rounds(next(rounds));
    expect([rounds.countCall(), count(10_000, () => restarted.countCall())]).toEqual([false, 1]);
  });
});

test("a call between a checkpoint and a loop over mail with redeliver is not made again", async () => {
  const place = site();
  await place.start({
    async main(ctx) {
      if (!ctx.restored) {
        await place.tool(ctx, "Read", "before");
        await ctx.checkpoint(1);
      }
      const greeting = await place.tool(ctx, "Read", "after");
      for await (const mail of ctx.receive({ redeliver: true })) mail.reply(greeting);
    },
  });
  for (const text of ["one", "two", "three"]) await place.send(text);
  expect([place.ran, await place.replies()]).toEqual([
    ["Read before", "Read after"],
    Array(3).fill("Read after #2"),
  ]);
});

test("after a deploy that is rolled back, no call is repeated that the new code made in place of the round's first", async () => {
  const place = site();
  const main = (first) => async (ctx) => {
    for (let round = ctx.restored ?? 0; round < 2; await ctx.checkpoint(++round)) {
      if (round === 1) await first(ctx);
      await place.tool(ctx, "Read", round);
      await question(ctx, `round ${round}`);
    }
  };
  const [old, changed] = [main((ctx) => question(ctx, "first")), main((ctx) => place.step(ctx, "other"))];
  const options = { onDiverge: "continue" };
  await place.start({ main: old }, options);
  await place.answer();
  await place.deploy({ main: changed }, options);
  await place.send("wake");
  expect(place.ran).toEqual(["Read 0", "other", "Read 1"]);
  await place.deploy({ main: old }, options);
  while ((await place.pending()).some(({ kind }) => kind === "question")) await place.answer();
  expect([(await place.outcome()).status, place.ran]).toEqual(["completed", ["Read 0", "other", "Read 1"]]);
});
