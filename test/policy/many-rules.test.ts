// A decision must not get slower with each rule of a policy, so it looks only at the rules that could match.
import { createPolicy } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { PolicyLayer } from "../../src/policy/layer.ts";
import { RememberedRules } from "../../src/policy/remembered.ts";
import { parseRule } from "../../src/policy/rule.ts";
import { RuleSet } from "../../src/policy/rule-set.ts";
import { ToolCall } from "../../src/policy/tool-call.ts";

const ELSEWHERE = { cwd: "/w", realpath: false };
const NAMES = ["alpha", "beta", "gamma", "delta", "omega"];
const bash = (command) => ["Bash", { command }];
const read = (file_path) => ["Read", { file_path }];

/** The names for which the rule is looked at, when there is such a rule for each. */
function lookedAt(template, [tool, input]) {
  const { shapes, pathContext } = new PolicyLayer(ELSEWHERE);
  const rules = NAMES.map((name) => parseRule(template.replace("NAME", name), shapes, pathContext));
  const found = new RuleSet(rules, pathContext).candidates(new ToolCall(tool, input), "/w");
  return NAMES.filter((_, i) => found.includes(rules[i]));
}

test.each([
  ["Bash(NAME *)", bash("gamma beta")],
  ["Bash(git NAME)", bash("git gamma beta")],
  ["Bash(git NAME *)", bash("git gamma beta")],
  ["Bash(git NAME *)", bash("git gamma $X")],
  ["Bash(git NAME x*y)", bash("git gamma beta")],
  ["Bash(git NAME * x*y)", bash("git gamma beta")],
  ["Bash(git NAME x*y *)", bash("git gamma beta")],
  ["Bash(git * NAME)", bash("git push gamma")],
  ["Bash(*NAME*)", bash("gamma")],
  ["Bash(/usr/bin/NAME *)", bash("gamma")],
  ["Bash(git 'NAME *' x)", bash("git 'gamma 1' x")],
  ["Bash(git * NAME*x)", bash("git be ta gamma-x")],
])("of the rules %s, %j meets only its own, and the first to explain a refusal", (template, call) =>
  expect(lookedAt(template, call)).toEqual(["alpha", "gamma"]),
);

test.each([
  ["Read(NAME/**)", read("gamma/a")],
  ["Read(src/*.{a,b}.NAME)", read("src/x.a.gamma")],
  ["Read(NAME/[ab])", read("gamma/a")],
  ["Read(../NAME/**)", read("../gamma/a")],
  ["Pay(to:NAME*)", ["Pay", { to: "gamma" }]],
  ["Bash(NAME | tee)", bash("gamma | tee")],
  ["NAME_*", ["gamma_read", {}]],
  ["*_NAME", ["beta-x_gamma", {}]],
])("of the rules %s, %j meets only its own", (template, call) =>
  expect(lookedAt(template, call)).toEqual(["gamma"]),
);

describe("a deny rule among others of its kind is still found", () => {
  test.each([
    ["Bash(psql -c 'DROP *')", bash("psql -c 'DROP TABLE a'"), "deny"],
    ["Bash('*drop*' x)", bash("dropdb x"), "deny"],
    ["Bash(/bin/rm *)", bash("rm a"), "deny"],
    ["Bash(git * --force)", bash("git push $FLAGS"), "ask"],
    ["Bash(git * --force)", bash("git push --force"), "deny"],
    ["Bash(git * push --force)", bash("git -C a push --force"), "deny"],
    ["Bash(*.env*)", bash("A=.env make"), "deny"],
    ["Bash(*.env)", bash("make; A=.env"), "deny"],
    ["Bash(*/bin/x*)", bash("A=/bin/x make"), "deny"],
    ["Bash(*.env* !--example)", bash("cp .env --example"), "allow"],
    ["Bash(m*.env)", bash("make; A=.env"), "allow"],
    ["Read(build/../secret)", read("secret"), "deny"],
    ["Read(a/b/longest/..)", read("a/b/c"), "deny"],
    ["Read(*.{pem,keystore})", read("a.pem"), "deny"],
    ["Read(**/@(pem|keystore))", read("pem"), "deny"],
  ])("%s gives %j: %s", (rule, call, decision) => {
    const others = ["Bash(git * --mirror)", "Bash(*.key*)", "Read(vault/**)"];
    const policy = createPolicy({ ...ELSEWHERE, mode: "allow", deny: [...others, rule] });
    expect(policy.decide(...call).decision).toBe(decision);
  });
});

test.each([
  ["Bash(git NAME *)", bash("git gamma beta")],
  ["Bash(a b c NAME e *)", bash("a b c gamma e")],
  ["Read(NAME/**)", read("gamma/beta")],
  ["NAME", ["gamma", {}]],
])("of the remembered rules %s, %j meets only its own", (template, [tool, input]) => {
  const [layer, rules] = [new PolicyLayer(ELSEWHERE), new RememberedRules()];
  for (const id of NAMES) {
    const rule = template.replace("NAME", id);
    rules.add({ id, tool, rule, cwd: "/w", shape: layer.shapes.get(tool) }, layer.pathContext);
  }
  const get = vi.spyOn(rules, "get");
  expect(rules.recall(new ToolCall(tool, input), layer)).toBe(template.replace("NAME", "gamma"));
  expect(get.mock.calls).toEqual([["gamma"]]);
});

test("a policy without path rules, or a call without paths, does not look at the disk", () => {
  const realpath = vi.fn((file) => file);
  const deny = ["Read(vault/**)"];
  const policies = [{ allow: ["Read(other:x)"] }, { deny }].map((rules) =>
    createPolicy({ cwd: "/w", realpath, ...rules }),
  );
  const layer = new PolicyLayer({ cwd: "/w", realpath });
  realpath.mockClear();
  policies[0].decide(...read("a"));
  policies[1].decide("Pay", { usd: 1 });
  new RememberedRules().recall(new ToolCall(...read("a")), layer);
  expect(realpath).not.toHaveBeenCalled();
});

test("a child's rules are parsed once, and again only when a policy above it is replaced", () => {
  const parent = new PolicyLayer();
  const child = new PolicyLayer({ deny: ["Pay"] }, parent);
  const { shapes } = child;
  expect([child.shapes === shapes, child.pathContext === parent.pathContext]).toEqual([true, true]);
  parent.set({ mode: "allow" });
  expect(child.shapes).not.toBe(shapes);
});

test.each([
  ["git push -f", "deny"],
  ["git push $FLAGS", "ask"],
  ["git push", "allow"],
])("among deny rules that begin with the same word, %s is: %s", (line, decision) => {
  const policy = createPolicy({ mode: "allow", deny: ["Bash(git a*b)", "Bash(git * -f)"] });
  expect(policy.decide(...bash(line)).decision).toBe(decision);
});

test("without deny rules, the check just before a tool runs does not look at the disk", () => {
  const realpath = vi.fn((file) => file);
  const layer = new PolicyLayer({ cwd: "/w", realpath, allow: ["Read(src/**)"] });
  realpath.mockClear();
  expect([layer.denialReason(new ToolCall(...read("src/a"))), realpath.mock.calls]).toEqual([undefined, []]);
});

test("a child in its parent's folder has its call decided once by each of the two", () => {
  const recall = vi.fn();
  new PolicyLayer({}, new PolicyLayer(), false).decide(new ToolCall("Pay", {}), recall);
  expect(recall).toHaveBeenCalledTimes(2);
});
