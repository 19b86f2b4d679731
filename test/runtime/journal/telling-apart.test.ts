import { describe, expect, test } from "vitest";
import { identityOf } from "../../../src/runtime/journal/entry.ts";
import { caught, redeployed } from "./redeployed.ts";
import { HOUR, question, site } from "./site.ts";

// If one of these changes, the runs that are stored no longer find their results.
test.each([
  [{ kind: "tool", name: "Pay", id: "x", input: 1 }, "MOlidCuQ"],
  [{ kind: "permit", name: "Pay", id: "x", input: 1 }, "MOlidCuQ"],
  [{ kind: "tool", name: "Pay", input: 1, touches: { reads: ["a"] } }, "16GNbqmx"],
  [{ kind: "step", name: "x", input: 1 }, "wokYJkfU"],
  [{ kind: "operation", name: "model", id: "x", input: 1 }, "wokYJkfU"],
  [{ kind: "child", name: "helper", id: "x", input: 1 }, "gyx_nVc_"],
])("the stored key of %j stays %s", (op, key) =>
  expect(identityOf({ origin: "a" }, op).slice(0, 8)).toBe(key),
);

describe("steps of one name, in another order after a restart,", () => {
  class Money {
    #usd;
    constructor(usd) {
      this.#usd = usd;
    }
    toJSON() {
      return this.#usd;
    }
  }

  test.each([
    ["a Map", (usd) => new Map([["usd", usd]])],
    ["a class with toJSON beside a BigInt", (usd) => [1n, new Money(usd)]],
  ])("are told apart by an input that is %s", async (_, inputOf) => {
    const inOrder = (amounts) => (ctx) =>
      Promise.all(amounts.map((usd) => ctx.step("pay", () => usd, { input: inputOf(usd) })));
    expect((await redeployed(inOrder([1, 2]), inOrder([2, 1]))).value).toEqual([2, 1]);
  });
});

test("waits that differ only in their time-outs keep their own, in any order", async () => {
  const { start, deploy, pass, outcome } = site();
  const agentsOf = (limits) => ({
    main: (ctx) =>
      Promise.race(limits.map((timeoutMs) => caught(ctx.waitFor("go", { timeoutMs })).then(() => timeoutMs))),
  });
  await start(agentsOf([HOUR, Infinity, 1000]));
  await deploy(agentsOf([1000, undefined, HOUR]));
  await pass(1000);
  expect((await outcome()).value).toBe(1000);
});

test("a sleep whose length is worked out anew keeps the time that it had", async () => {
  const { start, deploy, pass, outcome } = site();
  const agentsOf = (lengths) => ({
    main: (ctx) => Promise.race(lengths.map((ms, i) => ctx.sleep(ms).then(() => i))),
  });
  await start(agentsOf([1000, 2000]));
  await deploy(agentsOf([HOUR, HOUR]));
  await pass(1000);
  expect((await outcome()).value).toBe(0);
});

describe("a divergence is named by", () => {
  const racing =
    (...ids) =>
    (ctx) =>
      ctx.race(
        "best",
        ids.map((id) => ctx.spawn("echo", { id, input: id })),
      );

  test.each([
    [
      "the tool, if the call has no id",
      (ctx, { tool }) => tool(ctx, "Read", 1),
      (ctx, { tool }) => tool(ctx, "Read", 2),
      '"Read" was Read. Now it is Read with another input (input).',
    ],
    [
      "a child, if it has neither an id nor a name",
      (ctx) => ctx.spawn(() => 1, { input: 1 }).wait(),
      (ctx) => ctx.spawn(() => 1, { input: 2 }).wait(),
      '"a child" was a child. Now it is a child with another input.',
    ],
    [
      "the id of a race",
      racing("x", "y"),
      racing("x", "z"),
      '"best" was a race. Now it is a race with another input.',
    ],
    [
      "the id that it lost",
      (ctx, { tool }) => tool(ctx, "Read", 1, { callId: "x" }),
      (ctx, { tool }) => tool(ctx, "Read", 1),
      '"x" was Read. Now it is the same under no id.',
    ],
    [
      "the id that it gained",
      (ctx, { tool }) => tool(ctx, "Read", 1),
      (ctx, { tool }) => tool(ctx, "Read", 1, { callId: "x" }),
      'Now it is the same under the id "x".',
    ],
    [
      "the tool that a permit was for",
      (ctx) => ctx.permit({ tool: "Read", callId: "x", input: { a: 1 } }),
      (ctx) => ctx.permit({ tool: "Read", callId: "x", input: { a: 2 } }),
      '"x" was Read. Now it is Read with another input (a).',
    ],
  ])("%s", async (_, before, after, words) =>
    expect((await redeployed(before, after)).error).toContain(words),
  );
});

test("a divergence that was allowed is not asked about again after the next restart", async () => {
  const { start, deploy, answer, tool, outcome, ran } = site();
  const agentsOf = (...inputs) => ({
    async main(ctx) {
      for (const input of inputs) await tool(ctx, "Read", input).then(() => question(ctx));
    },
  });
  await start(agentsOf(1));
  await deploy(agentsOf(2, 3));
  for (let i = 0; i < 3; i++) await answer();
  expect([(await outcome()).status, ran]).toEqual(["completed", ["Read 1", "Read 2", "Read 3"]]);
});

test("a new call of a parallel branch does not start while a divergence is open", async () => {
  const { start, deploy, answer, tool, step, ran } = site();
  await start({ main: (ctx) => tool(ctx, "Read", 1).then(() => question(ctx)) });
  await deploy({
    main: (ctx) => Promise.all([step(ctx, "before"), tool(ctx, "Read", 2), step(ctx, "after")]),
  });
  await answer();
  expect(ran).toEqual(["Read 1"]);
  await answer();
  expect(ran).toHaveLength(4);
});
