import { appendFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { hooked } from "../support.ts";

const bash = (command, more) => ({ tool_name: "Bash", tool_input: { command }, ...more });
const NONE = { decision: "none" };

describe("a call that approvals matches", () => {
  const policy = { mode: "allow", approvals: [{ when: "Bash(make deploy)", inbox: "ops", count: 2 }] };
  const call = bash("make deploy", { tool_use_id: "1" });

  test("waits for its people before the tool, and Claude's own prompt does not ask them again", async () => {
    const { send, pending, runtime } = hooked("claude", policy);
    const before = send("PreToolUse", call);
    const { id, requested_by } = await pending();
    const allow = (by) => runtime.inbox.answer(id, { behavior: "allow" }, { by });
    expect((await allow(requested_by[0])).reason).toBe("forbidden");
    for (const by of ["first", "second"]) await allow(by);
    expect([await before, await send("PermissionRequest", bash("make deploy"))]).toEqual([
      NONE,
      { decision: "allow" },
    ]);
  });

  test.each(["PreToolUse", "PermissionRequest"])(
    "is denied at %s if nobody answers, and not left to the user",
    async (name) => {
      const { send, pending, clock } = hooked("claude", policy);
      const outcome = send(name, call);
      await pending();
      await clock.advance(60_000);
      expect(await outcome).toMatchObject({ decision: "deny" });
    },
  );
});

describe("before a tool", () => {
  test.each([
    [{}, "make", "none"],
    [{ allow: ["Bash(make)"] }, "make", "none"],
    [{ mode: "allow" }, "make", "none"],
    [{ mode: "deny" }, "make", "deny"],
    [{ mode: "deny", allow: ["Bash(make)"] }, "make", "none"],
    [{ deny: ["Bash(rm *)"] }, "make && rm -r x", "deny"],
    [{ deny: ["Bash(rm *)"] }, "$TOOL -r x", "ask"],
    [{ deny: ["Read(.env)"] }, "cat .env", "deny"],
    [{ ask: ["Bash(git push *)"] }, "git push origin", "ask"],
  ])("H1 under %j, Claude's %s gets %s, and never an allow", async (policy, command, decision) => {
    expect(await hooked("claude", policy).send("PreToolUse", bash(command))).toMatchObject({ decision });
  });

  test("the mode deny lets Claude keep its to-dos and start sub-agents", async () => {
    const { send, runtime } = hooked("claude", { mode: "deny" });
    const call = { tool_name: "TodoWrite", tool_input: { todos: [{ content: "Paint", status: "pending" }] } };
    expect(await send("PreToolUse", call)).toEqual(NONE);
    await send("PostToolUse", call);
    expect(runtime.tree.get("s.1").todo.items).toMatchObject([{ content: "Paint" }]);
  });

  test("after a cd, relative paths are judged where the shell is, and rules still start at the project", async () => {
    const { send, cwd } = hooked("claude", { deny: ["Read(./config/key)"] });
    const there = { cwd: path.join(cwd, "config") };
    const grep = { tool_name: "Grep", tool_input: { pattern: "x", path: "key" } };
    for (const call of [bash("cat key"), grep]) {
      expect(await send("PreToolUse", call)).toEqual(NONE);
      expect(await send("PreToolUse", { ...call, ...there })).toMatchObject({ decision: "deny" });
    }
  });

  test("an edit to the policy holds from the next call, and one that breaks it decides nothing", async () => {
    const { send, setPolicy } = hooked("claude");
    expect(await send("PreToolUse", bash("make"))).toEqual(NONE);
    setPolicy({ deny: ["Bash(make)"] });
    expect(await send("PreToolUse", bash("make"))).toMatchObject({ decision: "deny" });
    setPolicy({ deny: ["Bash(make"] });
    for (const name of ["PreToolUse", "PreToolUse", "PermissionRequest"])
      await expect(send(name, bash("make"))).rejects.toThrow("Bash(make");
  });

  test("Codex's patch is denied by the files in it", async () => {
    const { send } = hooked("codex", { deny: ["Edit(.env)"] });
    const patch = (file) => ({
      tool_name: "apply_patch",
      tool_input: { command: `*** Begin Patch\n*** Update File: ${file}\n@@\n-a\n+b\n*** End Patch` },
    });
    expect(await send("PreToolUse", patch(".env"))).toMatchObject({ decision: "deny" });
    expect(await send("PreToolUse", patch("a.ts"))).toEqual(NONE);
  });

  test("an allow of Codex's call does not answer its later prompt to leave the sandbox", async () => {
    const { send, answer } = hooked("codex", { ask: ["Bash(make)"] });
    const before = send("PreToolUse", bash("make", { tool_use_id: "1" }));
    expect((await answer({ behavior: "allow" })).options).not.toContain("edit");
    expect(await before).toEqual(NONE);
    const prompt = send("PermissionRequest", bash("make"));
    await answer({ behavior: "deny", message: "  " });
    expect(await prompt).toEqual({ decision: "deny", why: "The request was denied." });
  });

  test.each([
    ["run_shell_command", { command: "rm -r x" }, "deny"],
    ["run_shell_command", { command: "cat key", dir_path: "config" }, "deny"],
    ["run_shell_command", { command: "npm test" }, "none"],
    ["read_file", { file_path: "config/key" }, "deny"],
    ["read_file", { file_path: "a.ts" }, "none"],
    ["read_many_files", { include: ["a.ts", "config/key"] }, "deny"],
    ["grep_search", { pattern: "x", dir_path: "config/key", path: "src" }, "deny"],
    ["replace", { file_path: "config/key", old_string: "a", new_string: "b" }, "deny"],
    ["write_file", { file_path: "a.ts", content: "" }, "undecided"],
    ["web_fetch", { prompt: "Read https://good.test/a" }, "none"],
    ["web_fetch", { prompt: "Read https://bad.test/a" }, "deny"],
    [
      "web_fetch",
      { prompt: "Read https://good.test/a and https://bad.test/a", url: "https://good.test" },
      "deny",
    ],
    ["web_fetch", { prompt: "Read https://good.test/a and https://other.test/a" }, "undecided"],
    ["write_todos", { todos: [] }, "none"],
    ["mcp_db_drop_table", {}, "deny", { server_name: "db", tool_name: "drop_table" }],
  ])(
    "Gemini's %s of %j meets the rules under their names: %s",
    async (tool_name, tool_input, decision, mcp_context) => {
      const { send, clock, pending } = hooked("gemini", {
        allow: ["Bash(npm test)", "WebFetch(domain:good.test)"],
        deny: ["Bash(rm *)", "Read(./config/key)", "WebFetch(domain:bad.test)", "mcp__db__drop_table"],
      });
      const outcome = send("BeforeTool", { tool_name, tool_input, mcp_context });
      if (decision === "undecided") await pending().then(() => clock.advance(60_000));
      expect(await outcome).toMatchObject({ decision });
    },
  );
});

describe("at a prompt", () => {
  test("a remembered answer covers the next prompt, but not in plan mode", async () => {
    const { send, answer } = hooked("claude");
    const first = send("PermissionRequest", bash("make"));
    await answer({ behavior: "allow", remember: "session" });
    expect([await first, await send("PermissionRequest", bash("make"))]).toEqual([
      { decision: "allow" },
      { decision: "allow" },
    ]);
    const planning = send("PermissionRequest", bash("make", { permission_mode: "plan" }));
    await answer({ behavior: "deny" });
    expect(await planning).toMatchObject({ decision: "deny" });
  });

  test("H1 a tool that is harmless by itself is not allowed when Claude wants a person for it", async () => {
    const { send, answer } = hooked("claude");
    const prompt = send("PermissionRequest", { tool_name: "Agent", tool_input: { prompt: "Go" } });
    await answer({ behavior: "deny" });
    expect(await prompt).toMatchObject({ decision: "deny" });
  });

  test("an edit that a deny rule matches is denied", async () => {
    const { send, answer } = hooked("claude", { deny: ["Bash(rm *)"] });
    const prompt = send("PermissionRequest", bash("make"));
    await answer({ behavior: "allow", updatedInput: { command: "rm -r x" } });
    expect(await prompt).toMatchObject({ decision: "deny" });
  });

  test("parallel prompts get each their own answer, and each call its own note and result", async () => {
    const { send, runtime } = hooked("claude");
    const calls = ["a", "b"].map((id) => bash(`make ${id}`, { tool_use_id: id }));
    await Promise.all(calls.map((call) => send("PreToolUse", call)));
    const prompts = ["b", "a"].map((id) => send("PermissionRequest", bash(`make ${id}`)));
    await expect.poll(() => runtime.inbox.list()).toHaveLength(2);
    for (const { id, call_id } of runtime.inbox.list())
      await runtime.inbox.answer(id, { behavior: "allow", message: `for ${call_id}` });
    await Promise.all(prompts);
    expect((await send("PostToolUse", calls[0])).note).toMatch(/for a$/);
    expect((await send("PostToolUseFailure", { ...calls[1], error: "Exit 1" })).note).toMatch(/for b$/);
    expect(runtime.inbox.list().map(({ execution }) => execution.status)).toEqual(["failed", "succeeded"]);
  });

  test.each([
    ["its time is up", "expired", ({ clock }) => clock.advance(60_000)],
    ["its hook has gone", "cancelled", (_, gone) => gone.abort()],
    ["the call has run", "cancelled", ({ send }) => send("PostToolUse", bash("make", { tool_use_id: "1" }))],
    ["the turn has stopped", "cancelled", ({ send }) => send("Stop")],
    ["the user has interrupted", "cancelled", ({ send }) => send("Interrupt")],
  ])("H2 once %s, a request is %s and the prompt is the program's again", async (_, status, happen) => {
    const [claude, gone] = [hooked("claude"), new AbortController()];
    await claude.send("PreToolUse", bash("make", { tool_use_id: "1" }));
    const prompt = claude.send("PermissionRequest", bash("make"), gone.signal);
    const { id } = await claude.pending();
    await happen(claude, gone);
    expect([(await prompt).decision, claude.runtime.inbox.get(id).status]).toEqual(["undecided", status]);
  });
});

describe("the tree", () => {
  test("each prompt is a turn, which ends as the program says", async () => {
    const { send, tree, runtime } = hooked("claude");
    for (const name of ["Stop", "Interrupt", "StopFailure"]) {
      await send("UserPromptSubmit", { prompt: "Go" });
      await send(name, { last_assistant_message: "Said." });
    }
    expect(await tree()).toEqual([
      "root > turn 1: completed",
      "root > turn 2: cancelled",
      "root > turn 3: failed",
    ]);
    expect(runtime.tree.get("s.1").summary).toBe("Said.");
  });

  test("sub-agents in the background keep their parents open, and those that the program dropped are cancelled", async () => {
    const { send, tree, startSubagent } = hooked("claude");
    await send("UserPromptSubmit");
    for (const [id, parent] of [["a"], ["b", "a"], ["c", "b"], ["lost"]]) await startSubagent(id, parent);
    await send("SubagentStop", { agent_id: "a" });
    await send("Stop", { background_tasks: [{ id: "b" }] });
    expect(await tree()).toEqual([
      "root > turn 1: running",
      "turn 1 > a: running",
      "a > b: running",
      "b > c: running",
      "turn 1 > lost: cancelled",
    ]);
    for (const agent_id of ["c", "b"]) await send("SubagentStop", { agent_id });
    expect((await tree()).filter((line) => !line.endsWith("completed"))).toEqual([
      "turn 1 > lost: cancelled",
    ]);
  });

  test("a sub-agent whose start was missed gets a turn, which ends with it", async () => {
    const { send, tree } = hooked("claude");
    await send("SubagentStop", { agent_id: "unknown" });
    await send("PreToolUse", bash("ls", { agent_id: "a", agent_type: "Explore" }));
    await send("SubagentStop", { agent_id: "a" });
    expect(await tree()).toEqual(["root > turn 1: completed", "turn 1 > Explore: completed"]);
  });

  test("a cancelled agent's calls are denied until the next prompt, and its sub-agents' too", async () => {
    const { send, runtime } = hooked("claude", { mode: "allow" });
    await send("UserPromptSubmit");
    runtime.agent("s.1").cancel();
    expect(await send("PreToolUse", bash("ls"))).toMatchObject({ decision: "deny", stop: true });
    await send("Interrupt");
    expect(await send("PreToolUse", bash("ls", { agent_id: "a" }))).toMatchObject({
      decision: "deny",
      stop: false,
    });
    await send("UserPromptSubmit");
    expect(await send("PreToolUse", bash("ls"))).toEqual(NONE);
  });

  test.each([false, true])(
    "with record %s, that is whether prompts, inputs and results are in the log",
    async (record) => {
      const { send, log } = hooked("claude", {}, { record });
      await send("UserPromptSubmit", { prompt: "the prompt" });
      await send("PreToolUse", bash("the input"));
      await send("PostToolUse", bash("the input", { tool_response: "the result" }));
      const kept = ["the prompt", "the input", "the result"].map((text) =>
        JSON.stringify(log).includes(text),
      );
      expect(kept).toEqual([record, record, record]);
    },
  );
});

describe("Claude Code's spend", () => {
  const line = (id, output_tokens, { model = "claude-sonnet-4-5", at = 0 } = {}) => {
    const message = { id, model, content: ["é".repeat(70_000)], usage: { input_tokens: 10, output_tokens } };
    return `${JSON.stringify({ type: "assistant", timestamp: new Date(at), message })}\n`;
  };

  test("a reply counts once, at its last usage, whatever else is in the file and wherever a write ends", async () => {
    const { send, session, runtime, transcript_path } = hooked("claude");
    await send("UserPromptSubmit");
    await session.readSpend();
    const notice = line("x", 0, { model: "<synthetic>" });
    const text = Buffer.from(`${line("a", 1)}{"usage" torn\n\n${notice}${line("a", 50)}${line("b", 7)}`);
    for (let at = 0; at < text.length; at += 100_001) {
      appendFileSync(transcript_path, text.subarray(at, at + 100_001));
      await session.readSpend();
    }
    expect(runtime.meter.subtree("s.1")).toMatchObject({ calls: 2, input_tokens: 20, output_tokens: 57 });
  });

  test.each([
    ["resume", 2],
    ["fork", 1],
  ])("after a %s, %i of an old and a new call count", async (source, calls) => {
    const { send, session, runtime, transcript_path, clock } = hooked("claude");
    await clock.advance(1000);
    writeFileSync(transcript_path, line("old", 1) + line("new", 1, { at: clock.now() }));
    await send("SessionStart", { source });
    await session.readSpend();
    expect(runtime.meter.total().calls).toBe(calls);
  });
});
