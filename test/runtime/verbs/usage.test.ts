import { listPrice } from "sealbox";
import { describe, expect, test } from "vitest";
import { setup, tokens } from "../../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const idle = () => {};

describe("what prices returns", () => {
  test.each([[0], [1_000_000]])("%d dollars is a price", async (usd) => {
    const { runtime, actor, errors } = setup({ prices: () => usd });
    (await actor()).usage(tokens(1));
    expect(runtime.meter.total()).toMatchObject({ usd, unpriced_calls: 0 });
    expect(errors).toEqual([]);
  });

  test.each([[-1], ["1"], [Number.NaN], [1_000_001]])("%j is reported, and prices nothing", async (usd) => {
    const { runtime, actor, errors } = setup({ prices: () => usd });
    (await actor()).usage(tokens(1));
    expect(runtime.meter.total()).toMatchObject({ usd: 0, unpriced_calls: 1 });
    expect(errors).toEqual([error("invalid", `prices gave ${usd} for m.*Return dollars`)]);
  });
});

describe("a call that is reported again", () => {
  test.each([
    [undefined, undefined, 1, 5],
    [2, 2, 1, 2],
    [2, 1, 1, 2],
    [2, 3, 2, 3],
    [undefined, 0, 2, 0],
    [undefined, 5, 2, 5],
  ])("with the costs %s and %s makes %d events and costs $%d", async (first, second, events, usd) => {
    const { runtime, actor, kinds } = setup({ prices: () => 5 });
    const ctx = await actor({ id: "a" });
    for (const cost_usd of [first, second]) ctx.usage({ ...tokens(10), source_id: "c", cost_usd });
    expect(kinds("a").filter((kind) => kind === "token_usage").length).toBe(events);
    expect(runtime.meter.total()).toMatchObject({ calls: 1, usd });
  });

  test("counts against the budget of whoever reported it first", async () => {
    const { actor } = setup();
    const [first, second] = [await actor({ budget: { tokens: 20 } }), await actor()];
    first.usage({ ...tokens(10), source_id: "c" });
    second.usage({ ...tokens(20), source_id: "c" });
    expect([first.signal.aborted, second.signal.aborted]).toEqual([true, false]);
  });
});

test("usage after the close goes to onError with its counts", async () => {
  const { runtime, actor, errors } = setup();
  const ctx = await actor({ id: "a" });
  await runtime.close();
  ctx.usage(tokens(12, 3));
  expect(errors).toEqual([error("closed", /"a".*12 input and 3 output.*graceMs/)]);
  expect(errors[0].cause).toMatchObject({ kind: "token_usage", usage: { input_tokens: 12 } });
});

describe("listPrice", () => {
  const usage = { input_tokens: 100_000, output_tokens: 0 };

  test("a cache write costs a quarter more than plain input at Anthropic", () => {
    const route = { provider: "anthropic", model: "claude-sonnet-4-20250514" };
    const written = listPrice(route, { ...usage, prompt_cache_write_tokens: 100_000 });
    expect(written / listPrice(route, usage)).toBeCloseTo(1.25);
  });

  test("a model that is listed without prices is unknown, not free", () =>
    expect(listPrice({ provider: "google", model: "gemma-3" }, usage)).toBeUndefined());

  test("a call is priced as of its day: o3 became 80% cheaper in June 2025", () => {
    const on = (dispatched_at) => listPrice({ provider: "openai", model: "o3", dispatched_at }, usage);
    expect(on("2025-07-01T00:00:00Z") / on("2025-05-01T00:00:00Z")).toBeCloseTo(0.2);
    expect(on(undefined)).toBeLessThan(on("2025-05-01T00:00:00Z"));
  });
});

describe("a limit that is reached", () => {
  const callTool = (ctx) =>
    expect(() => ctx.external.tool("T")).toThrow(error("budget_exhausted", /toolCalls/));
  test.each([
    [{ tokens: 5 }, (ctx) => ctx.usage(tokens(7)), /"a" used 7 tokens.*Raise budget\.tokens/],
    [{ usd: 1 }, (ctx) => ctx.usage({ ...tokens(1), cost_usd: 2 }), /"a" spent \$2.*Raise budget\.usd/],
    [{ usd: 1 }, (ctx) => ctx.usage(tokens(1)), /"a".*no known price.*cost_usd/],
    [{ toolCalls: 0 }, callTool, /"a".*budget of 0.*Raise budget\.toolCalls/],
  ])("%j fails its owner and cancels those below, saying why (%#)", async (budget, spend, words) => {
    const { runtime, actor } = setup();
    const owner = await actor({ id: "a", budget });
    spend(await actor({ id: "b" }, owner));
    await expect(runtime.agent("a").result()).rejects.toEqual(error("agent_failed", words));
    expect(await runtime.agent("b").wait()).toMatchObject({
      status: "cancelled",
      reason: expect.stringMatching(words),
    });
  });

  test.each([
    [{ tokens: 5 }, (ctx) => ctx.usage(tokens(5)), /The runtime used 5 tokens/],
    [{ toolCalls: 0 }, callTool, /The runtime has used up its budget/],
  ])("the runtime's %j refuses every later spawn", async (budget, spend, words) => {
    const { runtime, actor } = setup({ budget });
    spend(await actor());
    expect(() => runtime.spawn(idle)).toThrow(error("budget_exhausted", words));
  });

  test.each([
    ["deadlineMs", /"a" passed its deadline of 100 ms.*Raise deadlineMs/],
    ["stallMs", /"a" sent nothing for 100 ms.*raise stallMs/],
  ])("%s spares a detached child, which can still spawn", async (limit, words) => {
    const { runtime, clock, actor } = setup();
    const child = await actor(
      { detached: true },
      await actor({ id: "a", [limit]: 100, budget: { tokens: 5 } }),
    );
    await clock.advance(100);
    await expect(runtime.agent("a").result()).rejects.toEqual(error("agent_failed", words));
    expect(await child.spawn(() => "fine").result()).toBe("fine");
  });
});
