import { defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { gate } from "../../support/harness.ts";
import { completed, question, site } from "./site.ts";

/** Runs `before` up to a question, deploys `after` in its place, and answers. */
async function change(before, after, options = { onDiverge: "fail" }) {
  const place = site();
  const agentsOf = (call) => ({
    child: (ctx) => place.tool(ctx, "Read", ctx.input),
    async main(ctx) {
      const got = await call(ctx, place.tool);
      await question(ctx);
      return got;
    },
  });
  await place.start(agentsOf(before), options);
  await place.deploy(agentsOf(after), options);
  await place.answer();
  return place;
}

const pay = (input, callId) => (ctx, tool) => tool(ctx, "Read", input, { callId });
const hire = (input, id) => (ctx) => ctx.spawn("child", { input, id }).result();

describe.each([
  ["a tool", pay],
  ["a child", hire],
])("%s that the new code passes over, beside a new one of the same name,", (_, call) => {
  test.each([
    ["its id is renamed", call(5, "pay"), call(5, "payment")],
    ["it gains an id", call(5), call(5, "pay")],
    ["it loses its id", call(5, "pay"), call(5)],
    ["it has another input and no id", call(5), call(6)],
    ["it has another input and the same id", call(5, "pay"), call(6, "pay")],
  ])("is a divergence if %s", async (_, before, after) => {
    const { outcome, ran } = await change(before, after);
    expect(ran).toEqual(["Read 5"]);
    expect(await outcome()).toMatchObject({ status: "failed", error: expect.stringMatching(/diverged/) });
  });

  test("is none if the new one has both its own id and another input", async () => {
    const { outcome } = await change(call(5, "pay"), call(6, "tip"));
    expect(await outcome()).toEqual(completed("Read 6 #2"));
  });

  test("is asked about by default, and nothing runs until a person allows it", async () => {
    const { pending, ran, answer } = await change(call(5), call(6), {});
    expect([await pending(), ran]).toMatchObject([[{ data: { diverged: expect.anything() } }], ["Read 5"]]);
    await answer();
    expect(ran).toEqual(["Read 5", "Read 6"]);
  });
});

test("calls that new code adds after the end of the record are no divergence", async () => {
  const { start, deploy, answer, tool, outcome } = site();
  const old = async (ctx) => [await tool(ctx, "Read", 1), (await question(ctx)).behavior];
  await start({ main: old });
  const main = async (ctx) => [...(await old(ctx)), await tool(ctx, "Read", 1), await tool(ctx, "Read", 2)];
  await deploy({ main }, { onDiverge: "fail" });
  await answer();
  expect(await outcome()).toEqual(completed(["Read 1 #1", "allow", "Read 1 #2", "Read 2 #3"]));
});

test("a worker leaves a run of a higher version to one that has it", async () => {
  const { start, deploy, answer, step, owned, outcome } = site();
  const release = (version) => [
    defineAgent({
      name: "main",
      version,
      run: (ctx) => question(ctx).then(() => (version === 2 ? step(ctx, "check") : "unchecked")),
    }),
  ];
  await start(release(2));
  await deploy(release(1));
  await answer();
  expect([(await outcome()).value, await owned()]).toEqual([undefined, false]);
  await deploy(release(2));
  expect(await outcome()).toEqual(completed("check #1"));
});

test("a worker takes a run of a lower version", async () => {
  const { start, deploy, answer, outcome } = site();
  const run = (ctx) => question(ctx).then(() => ctx.version);
  await start([defineAgent({ name: "main", version: 1, run })]);
  await deploy([defineAgent({ name: "main", version: 2, run })]);
  await answer();
  expect(await outcome()).toEqual(completed(1));
});

test("a tool that is under way when another branch diverges gives its result while the person is asked", async () => {
  const place = site();
  const slowCall = gate();
  const got = [];
  const before = async (ctx) => {
    await place.step(ctx, "load");
    await hire(5)(ctx);
    await question(ctx);
  };
  const after = async (ctx) => {
    await place.step(ctx, "load");
    const slow = ctx.tool("Read", "slow", () => slowCall).then(() => got.push("slow"));
    await ctx.step("new", () => {});
    await Promise.all([slow, hire(6)(ctx)]);
  };
  await place.start({ main: before, child() {} });
  await place.deploy({ main: after, child() {} });
  await place.answer();
  slowCall.open();
  await place.pass();
  expect([await place.pending(), got]).toMatchObject([[{ data: { diverged: expect.anything() } }], ["slow"]]);
});
