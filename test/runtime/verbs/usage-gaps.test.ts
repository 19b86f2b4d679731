import { checkLog } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { packCalls, unpackCalls } from "../../../src/views/packed-calls.ts";
import { setup } from "../../support/harness.ts";

const route = { provider: "anthropic", model: "claude-haiku-4-5" };
const report = (input_tokens, more = {}, counts = {}) => ({
  source_id: "same",
  route,
  usage: { input_tokens, output_tokens: 0, ...counts },
  ...more,
});

test("an adapter's calls count apart under one id, and each can be corrected under the id that it was given", async () => {
  const { runtime, actor } = setup();
  const ctx = await actor();
  const ids = [1, 2, 3].map(() => ctx.external.usage(report(10)));
  ctx.usage(report(15, { source_id: ids[1] }));
  expect(ids[0]).toBe("same");
  expect(runtime.meter.total()).toMatchObject({ calls: 3, input_tokens: 35 });
});

test("cache savings are what reads saved less what writes added, also under a stated cost", async () => {
  const { runtime, actor } = setup();
  const ctx = await actor();
  ctx.usage(report(1e6, { source_id: "write" }, { prompt_cache_write_tokens: 1e6 }));
  expect(runtime.meter.total().cache_savings_usd).toBe(-0.25);
  ctx.usage(report(1e6, { cost_usd: 3 }, { prompt_cache_hit_tokens: 1e6 }));
  expect(runtime.meter.total().cache_savings_usd).toBe(0.65);
});

describe("under a dollar budget", () => {
  test.each([
    ["a call without usage stops the agent", report(0, { unpriced: true }), true],
    ["a call with no rate for a part stops the agent", report(1, {}, { other_tool_calls: 1 }), true],
    [
      "a call without usage and with a stated cost does not",
      report(0, { unpriced: true, cost_usd: 0.1 }),
      false,
    ],
    [
      "a call that is cut off does not",
      report(0, { incomplete: true, route: { provider: "a", model: "b" } }),
      false,
    ],
  ])("%s", async (_, given, stopped) => {
    const ctx = await setup({ budget: { usd: 1 } }).actor();
    ctx.usage(given);
    expect(ctx.signal.aborted).toBe(stopped);
  });
});

test.each([
  ["counts", report(1000), { usd: 0.001, unpriced_calls: 0 }],
  ["no usage", report(0, { unpriced: true }), { usd: 0, unpriced_calls: 1 }],
  ["an unknown model", report(9, { route: { ...route, model: "unlisted" } }), { usd: 0, unpriced_calls: 1 }],
])("a call that was cut off and then ends with %s is complete", async (_, last, expected) => {
  const { runtime, actor } = setup();
  const ctx = await actor();
  ctx.usage(report(0, { incomplete: true }));
  ctx.usage(last);
  expect(runtime.meter.total()).toMatchObject({ calls: 1, incomplete_calls: 0, ...expected });
});

test.each([
  [
    report(5, {}, { prompt_cache_write_1h_tokens: 5 }),
    /more than prompt_cache_write_tokens, which includes them/,
  ],
  [
    report(5, { iterations: [report(9)].map(({ usage }) => ({ usage })) }),
    /iterations add up to more than usage/,
  ],
])("a part that is larger than its whole is refused, naming the convention", async (given, message) => {
  const ctx = await setup().actor();
  expect(() => ctx.usage(given)).toThrow(message);
});

test("checkLog finds a complete call that is then cut off", () => {
  const logOf = (...states) =>
    states.map((incomplete, i) => ({
      seq: i + 1,
      at: 0,
      message: { kind: "token_usage", agent_id: "root", ...report(1), incomplete },
    }));
  expect(checkLog(logOf(true, false))).toBeUndefined();
  expect(checkLog(logOf(false, true))).toMatchObject({ rule: "V4" });
});

test("a snapshot keeps a call's rarer counts, its savings and its gaps", () => {
  const usage = { input_tokens: 5, output_tokens: 1, web_searches: 2 };
  const call = { agent_id: "a", model: "m", usage, nanousd: 7, savings: -3, partial: true, incomplete: true };
  const read = [];
  unpackCalls(JSON.parse(JSON.stringify(packCalls([["k", call]]))), (_, each) => read.push(each));
  expect(read).toMatchObject([call]);
});
