import { createRuntime } from "sealbox";
import { claudeAgent } from "sealbox/claude";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../../test/support/files.ts";
import { sandbox } from "./sandbox.js";

vi.mock("@anthropic-ai/claude-agent-sdk", async (original) => {
  const { query } = await original();
  const gone = { usage_EXPERIMENTAL_MAY_CHANGE_DO_NOT_RELY_ON_THIS_API_YET: undefined };
  return { query: (params) => Object.assign(query(params), gone) };
});

async function run(budget) {
  const { options, calls } = sandbox(scratch(), {
    TOP: [
      [{ name: "Agent", input: { description: "d", prompt: "NESTED", run_in_background: false } }],
      ["Done."],
    ],
    NESTED: [[{ name: "Bash", input: { command: "true" } }], ["Ran."]],
  });
  const runtime = createRuntime({ policy: { mode: "allow" }, prices: () => 0.25, graceMs: 20_000 });
  onTestFinished(() => runtime.close());
  let usd: number | undefined;
  const onMessage = (message) => {
    usd = message.total_cost_usd ?? usd;
  };
  const outcome = await runtime
    .spawn(claudeAgent({ ...options, onMessage }), { input: "TOP", budget })
    .wait();
  return { outcome, usd, calls: calls().length, total: runtime.meter.total() };
}

test("without the SDK's running totals, the result still corrects every call", async () => {
  const { total, usd } = await run();
  expect(total).toMatchObject({
    calls: 4,
    input_tokens: 4000,
    output_tokens: 200,
    usd: expect.closeTo(usd, 9),
  });
});

test("without the SDK's running totals, a budget goes by the runtime's prices", async () => {
  const { outcome, calls } = await run({ usd: 0.5 });
  expect([outcome.stopped_by, calls]).toEqual(["usd_budget", 2]);
});
