// What an agent's next try makes of the calls of the one that failed.
import { defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { DENY, gate, never, setup } from "../../support/harness.ts";
import { caught, fail } from "./redeployed.ts";
import { completed, HELD, HOUR, question, site } from "./site.ts";

const TWICE = { retry: { attempts: 2 } };
/** Fails the first time that it is called. */
const failsOnce =
  (calls = []) =>
  () =>
    calls.push(1) === 1 ? fail() : undefined;
const event = (ctx, name = "go") => ctx.waitFor(name, { timeoutMs: 5000 });

describe("a time-out", () => {
  test.each([
    ["that failed the agent", event],
    [
      "that caused the agent's error",
      (ctx) => event(ctx).catch((cause) => Promise.reject(new Error("No.", { cause }))),
    ],
    ["that failed a step", (ctx) => ctx.step("wait", () => event(ctx))],
    ["two steps deep", (ctx) => ctx.step("outer", () => ctx.step("inner", () => event(ctx)))],
  ])("%s begins anew", async (_, main) => {
    const { start, pass, outcome } = site();
    await start({ main }, {}, TWICE);
    for (const ms of [5000, 1000, 4999]) await pass(ms);
    expect((await outcome()).status).toBe("running");
    await pass(1);
    expect((await outcome()).status).toBe("failed");
  });

  test("that the body caught and went on from stands", async () => {
    const { start, pass, outcome } = site();
    const stumble = failsOnce();
    const main = async (ctx) => {
      const { code } = await caught(event(ctx));
      await stumble();
      return code;
    };
    await start({ main }, {}, TWICE);
    for (const ms of [5000, 1000]) await pass(ms);
    expect(await outcome()).toEqual(completed("timeout"));
  });

  test("that was still running when the agent failed begins anew", async () => {
    const { start, pass, outcome } = site();
    const stumble = failsOnce();
    const main = (ctx) => Promise.all([event(ctx), ctx.sleep(10).then(stumble)]);
    await start({ main }, {}, { retry: { attempts: 2, delayMs: 990 } });
    for (const ms of [10, 990, 4999]) await pass(ms);
    expect((await outcome()).status).toBe("running");
  });
});

test.each([undefined, "pay"])(
  "a denial that failed the agent, with the callId %s, is asked anew",
  async (callId) => {
    const { start, answer, settled, session, tool, outcome } = site();
    await start({ main: (ctx) => tool(ctx, "Pay", 5, { callId }) }, { onDiverge: "fail" });
    await answer(DENY);
    const id = await settled(session.retry("a"));
    await answer();
    expect(await outcome(id)).toEqual(completed("Pay 5 #1"));
  },
);

test.each([undefined, "pay"])(
  "a denial that the body went on from, with the callId %s, stands",
  async (callId) => {
    const { start, answer, pass, tool, outcome } = site();
    const stumble = failsOnce();
    const main = async (ctx) => [(await caught(tool(ctx, "Pay", 5, { callId }))).code, await stumble()][0];
    await start({ main }, {}, TWICE);
    await answer(DENY);
    await pass(1000);
    expect(await outcome()).toEqual(completed("permission_denied"));
  },
);

test("a step that failed runs again, and reuses what had completed inside it", async () => {
  const { start, pass, tool, outcome, ran } = site();
  const stumble = failsOnce();
  await start({ main: (ctx) => ctx.step("work", () => tool(ctx, "Read", 1).finally(stumble)) }, {}, TWICE);
  await pass(1000);
  expect([await outcome(), ran]).toEqual([completed("Read 1 #1"), ["Read 1"]]);
});

describe("a next try that goes another way", () => {
  async function retried(first) {
    const place = site();
    const tries = [];
    const main = (ctx) => (tries.length > 0 ? place.tool(ctx, "Pay", 6) : first(ctx, place));
    await place.start({ main }, { onDiverge: "fail", policy: { allow: ["Pay(input:>1)"] } });
    if ((await place.pending()).length > 0 && (await place.outcome()).status !== "failed")
      await place.answer(DENY);
    tries.push(1);
    const id = await place.settled(place.session.retry("a"));
    return place.outcome(id);
  }

  test.each([
    ["was denied", (ctx, { tool }) => tool(ctx, "Pay", 1)],
    [
      "still waited for its approval",
      (ctx, { tool }) => Promise.all([tool(ctx, "Pay", 1), ctx.step("x", fail)]),
    ],
    ["threw", (ctx) => ctx.tool("Pay", { input: 5 }, () => fail())],
  ])("is no divergence from a tool that %s", async (_, first) =>
    expect(await retried(first)).toEqual(completed("Pay 6 #1")),
  );

  test("is one from a tool that had run", async () =>
    expect((await retried((ctx, { tool }) => tool(ctx, "Pay", 5).then(() => fail()))).error).toContain(
      "diverged",
    ));

  test("is none without a store, where the code cannot have changed", async () => {
    const { runtime } = setup({ policy: { mode: "allow" } });
    let tries = 0;
    const main = (ctx) =>
      ctx.tool("Pay", { usd: ++tries }, () => tries).then((got) => (got < 2 ? fail() : got));
    expect(await runtime.spawn(main, { retry: { attempts: 2, delayMs: 0 } }).result()).toBe(2);
  });
});

describe("a call that the failed try left running", () => {
  async function leftRunning(call) {
    const place = site();
    const [work, stumble] = [gate(), failsOnce()];
    const run = () => (place.ran.push("work") === 1 ? work : "again");
    const main = async (ctx) => (await Promise.all([call(ctx, run), ctx.sleep(10).then(stumble)]))[0];
    await place.start({ main }, HELD, TWICE);
    for (const ms of [10, 1000]) await place.pass(ms);
    return { ...place, work };
  }

  describe.each([
    ["a tool", (ctx, run) => ctx.tool("Read", {}, run)],
    ["a step", (ctx, run) => ctx.step("work", run)],
  ])("%s", (_, call) => {
    test("is waited for, and gives the next try its result", async () => {
      const { work, pass, outcome, ran } = await leftRunning(call);
      work.open("first");
      await pass();
      expect([await outcome(), ran]).toEqual([completed("first"), ["work"]]);
    });

    test("runs again if it then fails", async () => {
      const { work, pass, outcome } = await leftRunning(call);
      work.open(fail());
      await pass();
      expect(await outcome()).toEqual(completed("again"));
    });
  });
});

test("a branch of a failed try begins nothing more, and is told why", async () => {
  const { start, pass, step, ran } = site();
  const [late, stumble, errors] = [gate(), failsOnce(), []];
  const main = async (ctx) => {
    void late.then(() => step(ctx, "late")).catch((error) => errors.push(error));
    await stumble();
  };
  await start({ main }, HELD, TWICE);
  late.open();
  await pass();
  expect([errors, ran]).toMatchObject([
    [{ code: "cancelled", message: expect.stringContaining('try of agent "a" has failed') }],
    [],
  ]);
});

test("the notice that a try failed is sent for each, though the words are those of a report of the body", async () => {
  const { start, pass, messages } = site();
  const main = async (ctx) => {
    ctx.progress("Try 2 of 3 failed: It is down.");
    await fail();
  };
  await start({ main }, HELD, { retry: { attempts: 3 } });
  for (const ms of [1000, 2000]) await pass(ms);
  expect(JSON.stringify(await messages("progress")).match(/Try 2 of 3/g)).toHaveLength(2);
});

describe("without a store, a next try", () => {
  const retrying = (main, options) =>
    setup(options)
      .runtime.spawn(main, { retry: { attempts: 2, delayMs: 0 } })
      .result();

  test("begins from the last checkpoint, with what came before the loop", async () => {
    const [ran, stumble] = [[], failsOnce()];
    const main = async (ctx) => {
      const plan = await ctx.step("plan", () => ran.push("plan"));
      for (let round = ctx.restored ?? 0; round < 4; await ctx.checkpoint(++round)) {
        await ctx.step("work", () => ran.push(round));
        if (round === 3) await stumble();
      }
      return plan;
    };
    expect([await retrying(main), ran]).toEqual([1, ["plan", 0, 1, 2, 3]]);
  });

  test("gets a denial that it went on from again, as a plain error once keptBytes has no room for it", async () => {
    const got = [];
    const main = async (ctx) => {
      got.push(await caught(ctx.tool("T".repeat(200), {}, never)));
      if (got.length === 2) return;
      for (const name of "abcdefgh") await ctx.step(name, () => "x".repeat(2000));
      await fail();
    };
    await retrying(main, { keptBytes: 1, policy: { mode: "deny" } });
    expect(got[1].message).toBe(got[0].message);
  });

  test("of a failed agent reuses what had completed", async () => {
    const { runtime } = setup();
    const [ran, stumble] = [[], failsOnce()];
    const child = (ctx) => ctx.step("plan", () => ran.push("plan")).finally(stumble);
    const main = (ctx) => ctx.spawn(child, { id: "child" }).result();
    expect([await runtime.spawn(main, { retry: { attempts: 2, delayMs: 0 } }).result(), ran]).toEqual([
      1,
      ["plan"],
    ]);
  });
});

test("a question that expired is an answer like any other, and stands", async () => {
  const { start, pass, outcome } = site();
  const stumble = failsOnce();
  const main = async (ctx) =>
    [(await question(ctx, "Soon?", { timeoutMs: HOUR })).reason, await stumble()][0];
  await start({ main }, {}, TWICE);
  for (const ms of [HOUR, 1000]) await pass(ms);
  expect(await outcome()).toEqual(completed("expired"));
});

test("a retry of a child that outlives its parent keeps its input and its journal", async () => {
  const place = site();
  const stumble = failsOnce();
  await place.start({
    async main(ctx) {
      await ctx.spawn("child", { id: "c", input: "tea" }).wait();
      await question(ctx);
    },
    async child(ctx) {
      const bought = await place.tool(ctx, "Read", ctx.input);
      await stumble();
      await ctx.interrupt("Go on?");
      return bought;
    },
  });
  const id = await place.settled(place.session.retry("c"));
  await place.answer();
  expect((await place.outcome()).status).toBe("completed");
  await place.settled(place.session.resume(id));
  expect([await place.outcome(id), place.ran]).toEqual([completed("Read tea #1"), ["Read tea"]]);
});

test("an idempotent tool that was let go in a wait starts anew in the log of a retry", async () => {
  const place = site();
  let fails = false;
  const main = async (ctx) => {
    if (fails) throw new Error("Not now.");
    return ctx.tool("Read", {}, () => question(ctx).then(() => "read"), { idempotent: true });
  };
  await place.start({ main });
  fails = true;
  await place.answer();
  fails = false;
  const id = await place.settled(place.session.retry("a"));
  expect(await place.outcome(id)).toEqual(completed("read"));
  expect((await place.messages("tool_call_started")).map(({ agent_id }) => agent_id)).toEqual(["a", id]);
});

test("a child that a retry spawns again gets what its slow schema makes of the input", async () => {
  const [place, got] = [site(), []];
  const child = defineAgent({
    name: "child",
    input: z.string().transform(async (text) => Number(text)),
    run(ctx) {
      if (got.push(ctx.input) === 1) throw new Error("Not now.");
    },
  });
  const main = (ctx) => ctx.spawn(child, { input: "7" }).result();
  await place.start({ main, child });
  await place.settled(place.session.retry("a"));
  expect(got).toEqual([7, 7]);
});
