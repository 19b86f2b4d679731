// What the author of an adapter relies on.
import { describe, expect, test } from "vitest";
import { gate } from "../../support/harness.ts";
import { caught, fail, redeployed } from "./redeployed.ts";
import { completed, question, range, site } from "./site.ts";

/** Calls a model once for each variant, one after the other. */
const prompts =
  (...variants) =>
  async (ctx, { op }) => {
    const replies = [];
    for (const variant of variants) replies.push(await op(ctx, "model", { variant }));
    return replies.map((reply) => Number(reply.at(-1)));
  };

describe("an operation with a variant", () => {
  test.each([
    ["keeps its result when a deploy rewords it", ["a"], ["b"], [1]],
    ["keeps its place among equal ones that are all reworded", ["a", "a"], ["b", "b"], [1, 2]],
    ["gets the result of its own variant, in any order", ["a", "b", "c"], ["c", "a", "b"], [3, 1, 2]],
    ["runs anew if it could be either of two", ["a", "b"], ["c"], [3]],
  ])("%s", async (_, before, after, replies) =>
    expect((await redeployed(prompts(...before), prompts(...after))).value).toEqual(replies),
  );

  test.each([
    ["in the last round", () => {}],
    ["before a checkpoint", (ctx) => ctx.checkpoint(1)],
  ])("%s leaves a recorded result to the parallel one whose variant it has", async (_, then) => {
    const together =
      (...variants) =>
      async (ctx, { op }) => {
        const replies = await Promise.all(variants.map((variant) => op(ctx, "model", { variant })));
        if (!ctx.restored) await then(ctx);
        return replies;
      };
    expect((await redeployed(together("a"), together("b", "a"))).value).toEqual(["model #2", "model #1"]);
  });

  test("that a framework tried again gives a retry of the agent the later result", async () => {
    const { start, pass, outcome, ran } = site();
    const model = (ctx) => ctx.external.operation("model", () => (ran.push("model") < 2 ? fail() : "reply"));
    let tries = 0;
    const main = async (ctx) => {
      const reply = await model(ctx).catch(() => model(ctx));
      return ++tries < 2 ? fail() : reply;
    };
    await start({ main }, {}, { retry: { attempts: 2 } });
    await pass(1000);
    expect([await outcome(), ran.length]).toEqual([completed("reply"), 2]);
  });
});

test.each([
  ["another input", { input: 1 }, { input: 2 }],
  ["the same id and another input", { id: "x", input: 1 }, { id: "x", input: 2 }],
])("an operation with %s runs anew, and is no divergence", async (_, before, after) => {
  const body = (options) => (ctx, place) => place.op(ctx, "model", options);
  expect((await redeployed(body(before), body(after))).value).toBe("model #2");
});

test.each([
  ["a step", (ctx, { step }) => step(ctx, "x", { input: 1 }), (ctx, { op }) => op(ctx, "x", { id: "x" })],
  [
    "an operation",
    (ctx, { op }) => op(ctx, "x", { id: "x" }),
    (ctx, { step }) => step(ctx, "x", { input: 1 }),
  ],
])("%s and the other of the two do not diverge by sharing a name", async (_, before, after) =>
  expect((await redeployed(before, after)).value).toBe("x #2"),
);

test("operations with different names keep their own results, in any order", async () => {
  const inOrder =
    (first, second) =>
    async (ctx, { op }) => [await op(ctx, first), await op(ctx, second)];
  expect((await redeployed(inOrder("a", "b"), inOrder("b", "a"))).value).toEqual(["b #2", "a #1"]);
});

describe("a tool inside a new operation", () => {
  const wrapped =
    (name, amount, id, callId) =>
    (ctx, { tool }) =>
      ctx.external.operation(name, () => tool(ctx, "Read", amount, { callId }), { id, input: amount });
  const inStep =
    (amount) =>
    (ctx, { tool }) =>
      ctx.step(`step ${amount}`, () => tool(ctx, "Read", amount));

  test.each([
    ["neither has an id", wrapped("call", 5), wrapped("call", 6)],
    ["only the old one has an id", wrapped("call", 5, "x"), wrapped("call", 6)],
    ["only the new one has an id", wrapped("call", 5), wrapped("call", 6, "x")],
    [
      "a model has made up new call ids",
      wrapped("call", 5, undefined, "a"),
      wrapped("call", 6, undefined, "b"),
    ],
  ])("diverges from the one inside an operation that was passed over, if %s", async (_, before, after) => {
    const { error, ran } = await redeployed(before, after);
    expect([error, ran]).toEqual([expect.stringContaining("diverged"), ["Read 5"]]);
  });

  test.each([
    ["both have an id", wrapped("call", 5, "x"), wrapped("call", 6, "y")],
    ["they have different names", wrapped("call", 5), wrapped("other", 6)],
    [
      "the old one was a step",
      (ctx, { tool }) => ctx.step("call", () => tool(ctx, "Read", 5)),
      wrapped("call", 6),
    ],
    ["the new one is a step", wrapped("step 6", 5), inStep(6)],
  ])("runs if %s", async (_, before, after) =>
    expect((await redeployed(before, after)).value).toBe("Read 6 #2"),
  );
});

describe("an operation with an id", () => {
  const LARGE = "x".repeat(100_000);

  test.each([
    ["small", "reply"],
    ["large", LARGE],
  ])("runs once in an agent's life, and its %s result can be recalled past checkpoints", async (_, reply) => {
    const { start, answer, outcome, ran } = site();
    const main = async (ctx) => {
      const once = () => ctx.external.operation("turn", () => ran.push("turn") && reply, { id: "turn 2" });
      for (let round = ctx.restored ?? 0; round < 5; await ctx.checkpoint(++round)) {
        await ctx.external.operation("turn", () => {}, { id: `other ${round}` });
        if (round === 2) await once();
        await question(ctx);
      }
      return [await ctx.external.recall("turn 2"), await ctx.external.recall("none"), await once()].map(
        (each) => each === reply,
      );
    };
    await start({ main });
    for (const _ of range(5)) await answer();
    expect([await outcome(), ran]).toEqual([completed([true, false, true]), ["turn"]]);
  });

  test("gives each repeat the error of its one run", async () => {
    const twice = async (ctx, { ran }) => {
      const once = () => caught(ctx.external.operation("x", () => ran.push("x") && fail(), { id: "x" }));
      return [(await once()).message, (await once()).message];
    };
    const { value, ran } = await redeployed(twice);
    expect([value, ran]).toEqual([["It is down.", "It is down."], ["x"]]);
  });

  test("is not run again once keptBytes has no room for its result", async () => {
    const body = async (ctx, { ran }) => {
      const once = (id) => ctx.external.operation("x", () => ran.push(id) && id.repeat(2000), { id });
      for (const id of "abcdefgh") await once(id);
      return (await once("a")).length;
    };
    const { value, ran } = await redeployed(body, body, { keptBytes: 1 });
    expect([value, ran.join("")]).toEqual([2000, "abcdefgh"]);
  });
});

test("count never gives a number twice, past restarts and checkpoints", async () => {
  const { start, answer, outcome, ran } = site();
  const main = async (ctx) => {
    const count = () => ctx.external.operation("count", () => void ran.push(ctx.external.count()));
    for (let round = ctx.restored ?? 0; round < 3; await ctx.checkpoint(++round)) {
      await question(ctx);
      await count();
      await question(ctx);
      await count();
    }
  };
  await start({ main });
  for (const _ of range(6)) await answer();
  expect([(await outcome()).status, ran]).toEqual(["completed", [1, 2, 3, 4, 5, 6]]);
});

describe("hold keeps a session with its worker", () => {
  const WHY = "A browser is open.";
  const hold = (ctx) => ctx.external.hold(WHY);

  test.each([
    ["in the body", async (ctx) => hold(ctx), WHY],
    ["in an operation, until that ends", (ctx) => ctx.external.operation("x", () => hold(ctx)), undefined],
    [
      "in a body without a marked loop, until a checkpoint",
      (ctx) => hold(ctx) ?? ctx.checkpoint(1),
      undefined,
    ],
    ["in a loop, until its checkpoint", (ctx) => ctx.restored ?? hold(ctx) ?? ctx.checkpoint(1), undefined],
    ["before a loop, past its checkpoints", (ctx) => hold(ctx) ?? ctx.restored ?? ctx.checkpoint(1), WHY],
    [
      "not from an operation that has ended",
      async (ctx) => {
        const ended = gate();
        await ctx.external.operation("x", () => void ended.then(() => hold(ctx)));
        ended.open();
      },
      undefined,
    ],
  ])("%s", async (_, act, why) => {
    const { start, card, owned } = site();
    await start({ main: (ctx) => act(ctx).then(() => question(ctx)) });
    expect([(await card()).kept_because, await owned()]).toEqual([why, why !== undefined]);
  });
});
