import { expect, test } from "vitest";
import { ALLOW, setup, tokens } from "../support/harness.ts";

const dollars = (cost_usd) => ({ ...tokens(1), cost_usd });

/** The request that opens when an agent with this budget reports this usage. */
async function reached(budget, usage, options) {
  const { runtime, actor, pending } = setup(options);
  const ctx = await actor({ id: "a", budget: { onLimit: "ask", ...budget } });
  ctx.usage(usage);
  const [request] = await pending();
  const raise = (limit) => runtime.inbox.answer(request.id, { ...ALLOW, answers: { limit } });
  return { ctx, request, raise };
}

test.each([
  [{ usd: 4 }, dollars(4.99), ["$6.00", "$8.00"]],
  [{ usd: 4 }, dollars(5), ["$7.50", "$10.00"]],
  [{ usd: 0.505 }, dollars(0.505), ["$0.76", "$1.01"]],
  [{ usd: 0.011 }, dollars(0.011), ["$0.0165", "$0.022"]],
  [{ usd: 0.00001 }, dollars(0.00001), ["$0.0002"]],
  [{ tokens: 3 }, tokens(3), ["5 tokens", "6 tokens"]],
])("the budget %j, after %j, offers round amounts above the spend: %j", async (budget, usage, offers) => {
  const { request } = await reached(budget, usage);
  expect(request.questions[0].options.map(({ label }) => label)).toEqual(offers);
  expect(request.why).toContain("can raise a budget");
});

test.each([
  ["usd", "12,345", 12_345],
  ["usd", "1,000,000.25", 1_000_000.25],
  ["usd", ".75", 0.75],
  ["usd", "1 dollar", 1],
  ["tokens", "1k token", 1000],
])("a budget in %s takes the answer %j", async (unit, typed, limit) => {
  const { ctx, raise } = await reached(unit === "usd" ? { usd: 0.5 } : { tokens: 1 }, dollars(0.5));
  await raise(typed);
  expect(ctx.budget()[unit].limit).toBe(limit);
});

test.each(["5 euros", "5 or so", "lots", "0.5"])(
  "the answer %j is refused, and told what is needed",
  async (typed) => {
    const { raise } = await reached({ usd: 1 }, dollars(1));
    expect(await raise(typed)).toMatchObject({
      reason: "invalid",
      message: expect.stringContaining(`"${typed}" is not an amount above the $1.00 used so far`),
    });
  },
);

test("a call without a price gets a question that says so", async () => {
  const { request } = await reached({ usd: 1 }, tokens(5));
  expect(request.title).toBe("The budget cannot count a call");
  expect(request.questions[0].text).toMatch(/^1 call had no known price/);
});

test.each([
  ["ask", "At the limit the work holds, and you are asked."],
  ["stop", "At the limit the work stops."],
])("a warning says what onLimit %s will do, and carries the figures", async (onLimit, body) => {
  const { request } = await reached({ usd: 2, warnAt: 0.5, onLimit }, dollars(1));
  expect(request).toMatchObject({
    body,
    data: { budget: { agent_id: "a", unit: "usd", limit: 2, spent: 1 } },
  });
});

test("a parent that is no approver may deny its child's budget", async () => {
  const { actor, pending } = setup();
  const parent = await actor();
  (await actor({ budget: { usd: 1, onLimit: "ask" } }, parent)).usage(dollars(1));
  const [{ id }] = await pending();
  expect(await parent.inbox.answer(id, { behavior: "deny" })).toMatchObject({ ok: true });
});
