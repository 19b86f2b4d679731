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
  return { runtime, rules: runtime.inbox.rules, remember, allowed };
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

describe("P3 after a move to another folder, a remembered rule", () => {
  const call = (tool, input, touches?) => ({ tool, input, touches });
  const afterMove = async (spec, rule, later = spec) => {
    const { runtime, remember, allowed } = await remembering();
    await remember(spec, rule);
    runtime.setPolicy({ cwd: "/releases/2", realpath: false });
    return allowed(later);
  };

  test.each([
    [call("SendDigest", undefined)],
    [call("SendDigest", { to: ["ann@example.com"], zone: "Europe/Berlin", profile: "See notes.md" })],
    [call("SendDigest", { day: 1 }), "SendDigest", call("SendDigest", { day: 2 })],
    [call("WebFetch", { url: "https://example.com/a.html" }), "WebFetch(domain:example.com)"],
    [call("mcp__github__issues", { repo: "acme/shop" }), "mcp__github__*"],
    [call("Refund", { usd: 5 }), "Refund(usd:<=50)", call("Refund", { usd: 50 })],
  ])("holds for %j, which names no path", async (...args) => expect(await afterMove(...args)).toBe(true));

  test.each([
    [bash("make clean")],
    [bash("make clean"), "Bash"],
    [write("a"), "Write"],
    [call("Grep", { pattern: "a" })],
    [call("Monitor", { command: "make" })],
    [call("remove", { targets: [{ filePath: "build" }] })],
    [call("move", { from: "a.txt", to: "b.txt" })],
    [call("clean", { what: "./build" })],
    [call("deploy", {}, { commands: ["make deploy"] })],
    [call("mcp__fs__roots", {}), "mcp__fs__*", call("mcp__fs__delete", { path: "src" })],
    [call("Refund", { usd: 5 }), "Refund(usd:<=50)", call("Refund", { usd: 51 })],
  ])("asks again for %j", async (...args) => expect(await afterMove(...args)).toBe(false));
});
