import { createRuntime } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { ALLOW, code, delay, never, setup, tick, tokens, untilStopped } from "../../support/harness.ts";

describe("R7 spawn limits", () => {
  test("depth, live agents and ids are limited, and a refused spawn sends nothing", async () => {
    const { runtime, actor } = setup({ maxDepth: 2, maxAgents: 3 });
    const top = await actor({ id: "top" });
    const deep = await actor({ id: "deep", detached: true }, top);
    expect(() => deep.spawn(never)).toThrow(/"deep" is at depth 2, the limit. Raise maxDepth/);
    expect(() => top.spawn(never, { id: "deep" })).toThrow(code("duplicate_id"));
    const third = top.spawn(never);
    const { seq } = runtime.mailbox;
    expect(() => top.spawn(never)).toThrow(code("agent_limit"));
    expect(runtime.mailbox.seq).toBe(seq);
    third.cancel();
    expect(await top.spawn(() => 1).result()).toBe(1);
  });

  test.each([
    { concurrency: 0 },
    { maxDepth: 1.5 },
    { graceMs: -1 },
    { budget: { token: 1 } },
    { concurency: 2 },
    { limits: { nesting: 0 } },
    { policy: { mode: "yes" } },
  ])("the runtime option %j is refused by name", (options) =>
    expect(() => createRuntime(options)).toThrow(Object.keys(options)[0]),
  );

  test.each([
    { id: "root" },
    { id: "" },
    { deadlineMs: Number.NaN },
    { budget: { usd: -1 } },
    { deadline: 5 },
    { policy: { deny: ["Bash("] } },
  ])("the spawn option %j is refused", (options) =>
    expect(() => setup().runtime.spawn(never, options)).toThrow(code("invalid")),
  );
});

describe("R7 budgets", () => {
  test("reaching a token budget stops the subtree in that tick, detached agents too", async () => {
    const { runtime, actor } = setup();
    const top = await actor({ id: "top", budget: { tokens: 100 } });
    const [child, loose, outsider] = [
      await actor({}, top),
      await actor({ detached: true }, top),
      await actor(),
    ];
    outsider.usage(tokens(1000));
    loose.usage(tokens(50, 49));
    expect(top.signal.aborted).toBe(false);
    child.usage(tokens(0, 1));
    expect([top, child, loose, outsider].map((ctx) => ctx.signal.aborted)).toEqual([true, true, true, false]);
    expect(await runtime.agent("top").wait()).toMatchObject({ status: "failed", stopped_by: "token_budget" });
    await expect(runtime.agent("top").result()).rejects.toThrow("Raise budget.tokens");
    expect([child, loose].map(({ id }) => runtime.tree.get(id).status)).toEqual(["cancelled", "cancelled"]);
  });

  test("when its owner has ended, the topmost live agents fail, and keep what they return", async () => {
    const { runtime } = setup();
    const spender = async (ctx) => {
      await tick();
      ctx.usage({ ...tokens(1), cost_usd: 0.1 });
      ctx.usage({ ...tokens(1), cost_usd: 0.2 });
      return "partial";
    };
    await runtime
      .spawn((ctx) => void ctx.spawn(spender, { id: "bg", detached: true }), { budget: { usd: 0.3 } })
      .result();
    expect(await runtime.agent("bg").wait()).toMatchObject({
      status: "failed",
      stopped_by: "usd_budget",
      value: "partial",
    });
  });

  test("an unknown price under a dollar budget counts the tokens and stops the tree", async () => {
    const { runtime } = setup({ budget: { usd: 1 } });
    const outcome = await runtime.spawn((ctx) => ctx.usage(tokens(50_000))).wait();
    expect(outcome).toMatchObject({ status: "failed", stopped_by: "unpriced_model" });
    expect(runtime.meter.total()).toMatchObject({ input_tokens: 50_000, unpriced_calls: 1, usd: 0 });
    expect(() => runtime.spawn(never)).toThrow(code("budget_exhausted"));
  });

  test("tool call N + 1 does not run, even when all are tried at once", async () => {
    const { runtime } = setup({ policy: { mode: "allow" } });
    const run = vi.fn(never);
    const agent = runtime.spawn(
      async (ctx) => {
        ctx.tool("T", {}, run);
        await tick();
        ctx.spawn((child) => Promise.all([1, 2, 3].map(() => child.tool("T", {}, run))));
        await untilStopped(ctx);
      },
      { budget: { toolCalls: 2 } },
    );
    expect((await agent.wait()).stopped_by).toBe("tool_budget");
    expect(run).toHaveBeenCalledTimes(2);
  });

  test("using exactly N tool calls is within the budget", async () => {
    const { runtime } = setup({ policy: { mode: "allow" }, budget: { toolCalls: 1 } });
    expect(
      await runtime
        .spawn(async (ctx) => (await ctx.tool("T", {}, () => 1)) + (await ctx.spawn(() => 1).result()))
        .result(),
    ).toBe(2);
  });
});

describe("R7 time", () => {
  test("a 60 s deadline does not run during 300 s of waiting for a descendant's approval", async () => {
    const { runtime, clock, pending } = setup();
    const agent = runtime.spawn(
      async (ctx) => {
        await delay(clock, 10_000);
        await ctx
          .spawn((child) => child.tool("T", {}, () => delay(clock, 10_000)), { deadlineMs: 60_000 })
          .result();
      },
      { deadlineMs: 60_000 },
    );
    await clock.advance(310_000);
    await runtime.inbox.answer((await pending())[0].id, ALLOW);
    await clock.advance(10_000);
    expect((await agent.wait()).status).toBe("completed");
  });

  test("a deadline goes on where it paused, and takes attached children with it", async () => {
    const { runtime, clock, actor } = setup();
    const ctx = await actor({ deadlineMs: 100 });
    const [child, loose] = [await actor({ deadlineMs: 5000 }, ctx), await actor({ detached: true }, ctx)];
    await clock.advance(60);
    ctx.interrupt("parked");
    await clock.advance(1000);
    runtime.agent(ctx.id).resume();
    await clock.advance(39);
    expect(ctx.signal.aborted).toBe(false);
    await clock.advance(1);
    expect(await runtime.agent(ctx.id).wait()).toMatchObject({ status: "failed", stopped_by: "deadline" });
    expect([runtime.tree.get(child.id).status, loose.signal.aborted]).toEqual(["cancelled", false]);
  });

  test("a stall is silence while working, and waiting is not", async () => {
    const { runtime, clock, actor } = setup();
    const ctx = await actor({ stallMs: 100 });
    await clock.advance(99);
    ctx.progress("alive");
    await clock.advance(99);
    ctx.spawn(() => delay(clock, 1000)).wait();
    await clock.advance(1099);
    expect(ctx.signal.aborted).toBe(false);
    await clock.advance(1);
    expect((await runtime.agent(ctx.id).wait()).stopped_by).toBe("stall");
  });

  test("a deadline beyond what setTimeout can hold does not fire early", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    const agent = createRuntime().spawn(untilStopped, { deadlineMs: 2 ** 31 + 1000 });
    await vi.advanceTimersByTimeAsync(2 ** 31);
    const early = agent.signal.aborted;
    await vi.advanceTimersByTimeAsync(1000);
    vi.useRealTimers();
    expect([early, agent.signal.aborted]).toEqual([false, true]);
  });
});

describe("size limits", () => {
  const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
  const circular = {};
  circular.self = circular;

  test.each([
    ["too_large", "x".repeat(8 * 1024 * 1024)],
    ["too_large", "é".repeat(5 * 1024 * 1024)],
    ["too_large", nested(65)],
    ["too_large", circular],
    ["invalid", { when: new Date() }],
    ["invalid", { size: 1n }],
    ["invalid", { lookup: new Map() }],
  ])("a tool input is refused with %s (%#)", async (expected, input) => {
    const ctx = await setup({ policy: { mode: "allow" } }).actor();
    await expect(ctx.tool("T", input, () => {})).rejects.toEqual(code(expected));
    expect(await ctx.tool("T", nested(64), () => "fits")).toBe("fits");
  });

  test("a result need not be JSON", async () => {
    expect(
      await setup()
        .runtime.spawn(() => circular)
        .result(),
    ).toBe(circular);
  });
});
