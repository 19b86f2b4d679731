import { describe, expect, test } from "vitest";
import { ALLOW, setup } from "../support/harness.ts";

// Every command in this file is only decided. None is run.
const bash = (command) => ({ tool: "Bash", input: { command } });
const write = (file_path) => ({ tool: "Write", input: { file_path } });

async function remembering() {
  const { runtime, actor, pending } = setup({ policy: { cwd: "/w", realpath: false } });
  const ctx = await actor();
  const remember = async (spec, rule) => {
    ctx.permit(spec);
    const [{ id }] = await pending();
    expect((await runtime.inbox.answer(id, { ...ALLOW, remember: "session", rule })).ok).toBe(true);
  };
  const allowed = async (spec) => {
    const permit = ctx.permit(spec);
    await pending();
    await runtime.inbox.denyAll();
    return (await permit).behavior === "allow";
  };
  return { rules: runtime.inbox.rules, remember, allowed };
}

describe("P3 a remembered rule", () => {
  test.each([
    ["Bash(npm test *)", bash("npm test"), bash("npm test -- a"), bash("npm publish")],
    ["Bash(npm run a b c *)", bash("npm run a b c"), bash("npm run a b c d"), bash("npm run a b d")],
    ["Bash(* --version)", bash("node --version"), bash("git --version"), bash("git log")],
    ["Bash(cd a && make)", bash("cd a && make"), bash(" cd a && make"), bash("make")],
    ["Bash", bash("make"), { tool: "Bash", input: {} }, write("a")],
    ["Write", write("a"), { tool: "Write", input: {} }, bash("make")],
    ["mcp__git__*", { tool: "mcp__git__log" }, { tool: "mcp__git__diff" }, { tool: "mcp__jira__list" }],
    [
      "T(name:a*)",
      { tool: "T", input: { name: "a1" } },
      { tool: "T", input: { name: "a2" } },
      { tool: "T", input: { name: "b" } },
    ],
  ])("%s, saved for %j, covers %j and not %j", async (rule, first, covered, other) => {
    const { remember, allowed } = await remembering();
    await remember(first, rule);
    expect([await allowed(covered), await allowed(other)]).toEqual([true, false]);
  });

  test("several together cover a line of several commands", async () => {
    const { remember, allowed } = await remembering();
    await remember(bash("git pull"), "Bash(git *)");
    await remember(bash("make"), "Bash(make *)");
    expect([await allowed(bash("git log && make a")), await allowed(bash("git log && ls"))]).toEqual([
      true,
      false,
    ]);
  });

  test("revoking one leaves another for the same program in force", async () => {
    const { rules, remember, allowed } = await remembering();
    await remember(bash("cat a.md"), "Bash(cat *.md)");
    await remember(bash("cat a.txt"), "Bash(cat *.txt)");
    await rules.revoke(rules.list()[0].id);
    expect([await allowed(bash("cat b.md")), await allowed(bash("cat b.txt"))]).toEqual([false, true]);
  });
});
