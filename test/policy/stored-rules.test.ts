// A session's deny, ask and approval rules go on applying in a process that opens it with another policy.
import { describe, expect, test } from "vitest";
import { PolicyLayer } from "../../src/policy/layer.ts";
import { storedRestrictions } from "../../src/policy/stored-restrictions.ts";
import { ToolCall } from "../../src/policy/tool-call.ts";

function reopened(before, now, untilSet = false) {
  const first = new PolicyLayer({ cwd: "/old", realpath: false, ...before });
  const layer = new PolicyLayer({ cwd: "/new", realpath: false, mode: "allow", ...now });
  layer.keep(storedRestrictions(first.options, first.pathContext.cwd, first.shapes), { untilSet });
  return layer;
}
const read = (file_path) => new ToolCall("Read", { file_path });

test.each([
  ["vault/a", "deny"],
  ["/old/vault/a", "deny"],
  ["../old/vault/a", "deny"],
  ["/new/vault/a", "allow"],
  ["src/a", "allow"],
])("a stored path rule takes %s from either working folder: %s", (file, decision) =>
  expect(reopened({ deny: ["Read(vault/**)"] }).decide(read(file)).decision).toBe(decision),
);

test("an agent with a folder of its own has its paths start there alone", () => {
  const child = new PolicyLayer({ cwd: "/other" }, reopened({ deny: ["Read(vault/**)"] }));
  expect(["vault/a", "../old/vault/a"].map((file) => child.decide(read(file)).decision)).toEqual([
    "allow",
    "deny",
  ]);
});

describe("a stored rule about files", () => {
  const deny = ["Read(/vault/**)"];
  const tools = (path) => ({ copy: { path } });

  test.each([
    [tools("from"), tools("to"), { from: "/vault/a", to: "b" }, "deny"],
    [tools("from"), tools("to"), { from: "b", to: "/vault/a" }, "deny"],
    [tools("from"), tools("to"), { from: "a", to: "b" }, "allow"],
    [tools("from"), {}, { from: "/vault/a" }, "deny"],
    [{}, tools("to"), { to: "/vault/a" }, "deny"],
  ])("with the tools %j then and %j now, gives %j: %s", (then, now, input, decision) =>
    expect(reopened({ deny, tools: then }, { tools: now }).decide(new ToolCall("copy", input)).decision).toBe(
      decision,
    ),
  );
});

test("a stored rule refuses a tool that neither policy describes, also after a person has allowed it", () =>
  expect(reopened({ deny: ["Pay"] }).denialReason(new ToolCall("Pay", {}))).toBe(
    "The deny rule Pay matches.",
  ));

test("a stored approval rule binds a call that it matches from either folder", () => {
  const layer = reopened({ approvals: [{ when: "Read(vault/**)", inbox: "legal" }] });
  expect([layer.approvalsFor(read("vault/a")), layer.approvalsFor(read("a"))]).toMatchObject([
    [{ inbox: "legal" }],
    [],
  ]);
});

test("a tool that another program runs is checked by the stored deny rules, and by no ask rule", () => {
  const layer = reopened({
    deny: ["Read(/a)"],
    ask: ["Read(/b)"],
    approvals: [{ when: "Read(/c)", inbox: "legal" }],
  });
  expect(["/a", "/b", "/c"].map((file) => layer.decideByDenyRules(read(file)).decision)).toEqual([
    "deny",
    "allow",
    "allow",
  ]);
});

test.each([
  ["the program that owns the session replaces them", true, "allow"],
  ["a worker or a client keeps them", false, "deny"],
])("by setting a policy, %s", (_, untilSet, decision) => {
  const layer = reopened({ deny: ["Read"] }, {}, untilSet);
  expect(layer.keepsRules).toBe(true);
  layer.set({ mode: "allow" });
  expect([layer.decide(read("a")).decision, layer.keepsRules]).toEqual([decision, !untilSet]);
});
