import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";
import { lintPolicy } from "../../src/policy/settings/lint.ts";

const decide = (options, input, tool = "Refund") => createPolicy(options).decide(tool, input).decision;
const denying = (rule, input) => decide({ mode: "allow", deny: [`Refund(${rule})`] }, input);
const allowing = (rule, input) => decide({ allow: [`Refund(${rule})`] }, input);

test("an ask rule on an amount stops only the large refunds", () => {
  const policy = createPolicy({ allow: ["Refund"], ask: ["Refund(usd:>500)"] });
  expect([900, 5, undefined].map((usd) => policy.decide("Refund", { usd }))).toEqual([
    { decision: "ask", why: "The ask rule Refund(usd:>500) matches." },
    { decision: "allow", why: "Allowed by Refund." },
    {
      decision: "ask",
      why: 'The ask rule Refund(usd:>500) cannot be checked: the input has no number in "usd".',
    },
  ]);
});

test.each([
  [">500", 500.01, 500],
  [">=500", 500, 499.99],
  ["<0", -1, 0],
  ["<=-1.5", -1.5, -1],
  [" > 1_000", 1001, 1000],
  [">1e3", "1000.50", "999"],
  [">\u00a0.5", 1, "0.125"],
])("usd:%s matches %j and not %j", (pattern, inside, outside) => {
  const rule = `usd:${pattern}`;
  expect([inside, outside].flatMap((usd) => [denying(rule, { usd }), allowing(rule, { usd })])).toEqual([
    "deny",
    "allow",
    "allow",
    "ask",
  ]);
});

test.each(
  [
    undefined,
    null,
    true,
    NaN,
    -Infinity,
    {},
    [],
    [[1]],
    "",
    " 1",
    "$1",
    "1,000",
    "1.000",
    "1e3",
    "0x1",
    "010",
    "1".repeat(16),
  ].map((usd) => [usd]),
)("%j is no number: a deny rule asks, and an allow rule does not match", (usd) => {
  expect([denying("usd:>5000", { usd }), allowing("usd:<5000", { usd })]).toEqual(["ask", "ask"]);
});

describe("a nested field", () => {
  test.each([
    [{ order: { usd: 900 } }, "deny", "ask"],
    [{ order: { usd: 5 } }, "allow", "allow"],
    [{ order: [{ usd: 5 }, { usd: 900 }] }, "deny", "ask"],
    [{ order: [{ usd: 5 }, { usd: [6, 7] }] }, "allow", "allow"],
    [{ order: [{ usd: 5 }, {}] }, "ask", "ask"],
    [{ "order.usd": 5 }, "allow", "allow"],
    [{ "order.usd": 5, order: { usd: 900 } }, "deny", "ask"],
    [{ order: '{"usd":900}' }, "ask", "ask"],
  ])("of %j gives %s under a deny rule and %s under an allow rule", (input, ...expected) => {
    expect([denying("order.usd:>500", input), allowing("order.usd:<=500", input)]).toEqual(expected);
  });

  test.each([
    [{}, "allow"],
    [{ order: { usd: null } }, "allow"],
    [{ order: { usd: "lots" } }, "ask"],
    [{ order: '{"usd":900}' }, "ask"],
    [{ order: { usd: 900 } }, "deny"],
  ])("that is optional gives, for %j, %s", (input, decision) =>
    expect(denying("order.usd?:>500", input)).toBe(decision),
  );
});

test.each([
  "usd:>$500",
  "usd:>1,000",
  "usd:>5k",
  "usd:=>500",
  "usd:≥500",
  "usd:>0 <9",
  "usd:>500*",
  "usd:>",
  "usd:>1e999",
  "usd>500",
])("Refund(%s) is refused, and does not silently match nothing", (rule) =>
  expect(() => createPolicy({ ask: [`Refund(${rule})`] })).toThrow(
    /one plain number|Write Refund\(usd:>500\)/,
  ),
);

test("text and redirects that begin with such a sign stay text", () => {
  const options = { mode: "allow", deny: ["Post(body:<script*)", "Bash(line:>1)", "Bash(timeout?:>600)"] };
  expect([
    decide(options, { body: "<script>" }, "Post"),
    decide(options, { command: "ls >1" }, "Bash"),
    decide(options, { command: "ls" }, "Bash"),
    decide(options, { command: "ls", timeout: 601 }, "Bash"),
  ]).toEqual(["deny", "deny", "allow", "deny"]);
});

test.each([
  [">500", ">500", 1],
  [">500", ">=501", 1],
  [">500", ">=500", 0],
  [">500", "<900", 0],
  ["<=0", "<0", 1],
])("beside ask a.b:%s, lint finds allow a.b:%s shadowed %i times", (ask, allow, count) => {
  expect(lintPolicy({ ask: [`T(a.b:${ask})`], allow: [`T(a.b:${allow})`] })).toHaveLength(count);
});
