// Which rule a decision names, and what it says of it. Every command in this file is only decided.
import { createPolicy } from "sealbox";
import { describe, expect, test } from "vitest";
import { PolicyLayer } from "../../src/policy/layer.ts";
import { ToolCall } from "../../src/policy/tool-call.ts";

const ELSEWHERE = { cwd: "/w", realpath: false };
const LEGAL = (when) => ({ approvals: [{ when, inbox: "legal" }] });
const bash = (command) => new ToolCall("Bash", { command });

test.each([
  [LEGAL("Pay(usd:>5)"), { usd: 6 }, "The approval rule Pay(usd:>5) matches."],
  [
    LEGAL("Pay(usd:>5)"),
    {},
    'The approval rule Pay(usd:>5) cannot be checked: the input has no number in "usd".',
  ],
  [{ mode: "deny", deny: ["Pay"] }, {}, "The deny rule Pay matches."],
  [{ mode: "deny", ask: ["Pay"] }, {}, "The ask rule Pay matches."],
  [{ ...LEGAL("Pay(usd:>5)"), ask: ["Pay"] }, {}, "The ask rule Pay matches."],
  [{ allow: ["Pay(usd:>5)", "Pay(usd:>1)"] }, { usd: 2 }, "Allowed by Pay(usd:>1)."],
  [{ allow: ["Pay(to:x)", "Pay(usd:>5)", "Pay(to:a*)"] }, { usd: 6, to: "ann" }, "Allowed by Pay(usd:>5)."],
  [{ allow: ["P*", "Pay(to:ann)", "Pay"] }, { to: "ann" }, "Allowed by P*."],
  [{ allow: ["P*", "Pay"] }, {}, "Allowed by P*."],
])("under %j, a payment of %j is told: %s", (policy, input, why) =>
  expect(createPolicy(policy).decide("Pay", input).why).toBe(why),
);

test.each([
  [{ allow: ["Bash(git *)"] }, { command: "FOO=$(id) make" }, /^No pattern can allow this line, because/],
  [{ allow: ["Bash(make | tee)"] }, { command: "FOO=$(id) make" }, /^No rule matches/],
  [{ deny: ["Bash(rm *)"] }, {}, /the input has no usable "command"/],
  [{ deny: ["Bash(rm *)"], tools: { Bash: { command: "script" } } }, {}, /the input has no usable "script"/],
  [{ deny: ["Read(.env)"] }, { command: "cat a/.e*" }, /: a\/\.e\* may match a\/\.env\.$/],
  [{ deny: ["Read(a/secret)"] }, { command: "grep -r x a" }, /: a may hold a file that it covers\.$/],
  [{ deny: ["Read(.env)"] }, { command: "cat a\0b /proc/self/cwd/a" }, /cannot be checked/],
])("under %j, the shell call %j is told %s", (policy, input, why) =>
  expect(createPolicy({ ...ELSEWHERE, ...policy }).decide("Bash", input).why).toMatch(why),
);

test("a Bash rule that cannot find the line of another shell tool says so", () =>
  expect(createPolicy({ deny: ["Bash(rm *)"] }).decide("Monitor", { command: 5 }).why).toContain(
    'no usable "command"',
  ));

test("a rule of a settings file is named once, though it has become several rules that allow the call", () => {
  const source = (rule) => ({ list: "allow", rule, written: "Bash(build)", file: "team.json" });
  const allow = ["Bash(make)", "Bash(ninja)"];
  const policy = createPolicy({ allow, sources: allow.map(source) });
  expect(policy.decide("Bash", { command: "make && ninja" }).why).toBe("Allowed by Bash(build).");
});

describe("the parts of a line that a person is pointed to", () => {
  test.each([
    [{ ask: ["Bash(rm *)"] }, "ls && rm a", ["rm a"]],
    [{ ask: ["Bash"] }, "ls && rm a", undefined],
    [{ deny: ["Bash(rm *)"] }, "ls && rm a", undefined],
    [{ allow: ["Bash(ls)"] }, "ls && rm a", ["rm a"]],
    [{ allow: ["Bash(ls)"], mode: "allow" }, "ls && rm a", undefined],
    [{ allow: ["Bash(ls)"] }, "ls 'a", []],
    [{ ask: ["Bash(rm *)"] }, "rm a; rm b", ["rm a"]],
  ])("under %j, of %j, are %j", (policy, line, parts) =>
    expect(new PolicyLayer(policy).decide(bash(line)).parts).toEqual(parts),
  );
});

describe("among an agent's policy and those above it", () => {
  test.each([
    [["Pay(usd:>5)"], ["Pay"], "deny", "The deny rule Pay matches."],
    [["Pay(usd:>5)"], ["Pay(eur:>5)"], "ask", 'no number in "usd"'],
  ])("with the deny rules %j and then %j, a certain one goes before a doubt: %s", (top, own, decision, why) =>
    expect(
      new PolicyLayer({ deny: own }, new PolicyLayer({ deny: top })).decide(new ToolCall("Pay", {})),
    ).toMatchObject({
      decision,
      why: expect.stringContaining(why),
    }),
  );

  test.each([
    [{ allow: ["Bash"] }, { allow: ["Bash(ls)"] }, "Allowed by Bash(ls)."],
    [{ allow: ["Bash"] }, { allow: [], mode: "allow" }, 'No rule matches, and the mode is "allow".'],
  ])("under %j, a child with %j is allowed for its own reason", (top, own, why) =>
    expect(new PolicyLayer(own, new PolicyLayer(top), false).decide(bash("ls")).why).toBe(why),
  );
});

test("the mode and a remembered rule name no rule of the policy", () => {
  const layer = new PolicyLayer();
  expect(layer.decide(bash("ls"))).toMatchObject({ source: "mode", rules: [] });
  expect(layer.decide(bash("ls"), () => "Bash(ls *)")).toEqual({
    decision: "allow",
    source: "rule",
    why: "Allowed by the remembered rule Bash(ls *).",
    rules: [],
  });
  expect(new PolicyLayer({ allow: ["Bash"] }).decide(bash("ls"))).toMatchObject({
    source: "rule",
    rules: [{ text: "Bash" }],
  });
});
