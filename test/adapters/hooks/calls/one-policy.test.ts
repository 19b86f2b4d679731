// The shapes of these events are the real programs', which integrations/test/hooks runs.
import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { hooked } from "../support.ts";

const patch = (...headers) => ({
  command: `*** Begin Patch\n${headers.map((each) => `*** ${each}\n+x\n`).join("")}*** End Patch`,
});

/** A session in a project that has src/a.txt, prod/conf.txt and secrets/my key.txt. */
function session(program, policy) {
  const made = hooked(program, policy);
  for (const file of ["src/a.txt", "prod/conf.txt", "secrets/my key.txt"].map((name) =>
    path.join(made.cwd, name),
  )) {
    mkdirSync(path.dirname(file));
    writeFileSync(file, "old");
  }
  return made;
}

/** Whether the call is denied, brought to a person, or left to run. */
async function outcome(program, policy, [tool_name, tool_input, more]) {
  const { send, runtime } = session(program, policy);
  const asked = new Promise((resolve) =>
    runtime.mailbox.subscribe(() => void (runtime.inbox.list().length > 0 && resolve({ decision: "ask" }))),
  );
  const sent = send(program === "gemini" ? "BeforeTool" : "PreToolUse", { tool_name, tool_input, ...more });
  return (await Promise.race([sent, asked])).decision;
}

const mcp = (tool, input) => [
  [`mcp__my-db__${tool}`, input],
  [`mcp__my_db__${tool.replace("-", "_")}`, input],
  [`mcp_my-db_${tool}`, input, { mcp_context: { server_name: "my-db", tool_name: tool } }],
];
/** Each as Claude Code, Codex and Gemini CLI make the call. */
const WORK = {
  "change src/a.txt": [
    ["Edit", { file_path: "src/a.txt" }],
    ["apply_patch", patch("Update File: src/a.txt")],
    ["replace", { file_path: "src/a.txt", old_string: "old" }],
  ],
  "add src/b.txt": [
    ["Write", { file_path: "src/b.txt" }],
    ["apply_patch", patch("Add File: src/b.txt")],
    ["write_file", { file_path: "src/b.txt" }],
  ],
  "view src/a.png": [
    ["Read", { file_path: "src/a.png" }],
    ["view_image", { path: "src/a.png", file_path: "elsewhere" }],
    ["read_file", { file_path: "src/a.png", path: "elsewhere" }],
  ],
  "start a sub-agent": [
    ["Agent", { subagent_type: "generalist" }],
    ["spawn_agent", { agent_type: "generalist" }],
    ["invoke_agent", { agent_name: "generalist", agent_type: "other" }],
  ],
  "keep to-dos": [
    ["TodoWrite", { todos: [] }],
    ["update_plan", {}],
    ["write_todos", {}],
  ],
  "drop a table": mcp("drop-table", {}),
  "read through MCP": mcp("read-file", { path: "secrets/my key.txt" }),
};

test.each([
  ["change src/a.txt", { mode: "deny", allow: ["Edit(src/**)"] }, "none"],
  ["change src/a.txt", { mode: "deny", allow: ["Write(src/**)"] }, "deny"],
  ["change src/a.txt", { mode: "allow", ask: ["Edit(src/**)"] }, "ask"],
  ["add src/b.txt", { mode: "deny", allow: ["Edit(src/**)"] }, "none"],
  ["add src/b.txt", { mode: "deny", allow: ["Write(src/**)"] }, "none"],
  ["add src/b.txt", { mode: "deny", allow: ["Edit(lib/**)"] }, "deny"],
  ["add src/b.txt", { allow: ["Edit"], deny: ["Write"] }, "deny"],
  ["add src/b.txt", { allow: ["Write"], deny: ["Edit"] }, "deny"],
  ["view src/a.png", { mode: "deny", allow: ["Read(src/**)"] }, "none"],
  ["view src/a.png", { deny: ["Read(src/**)"] }, "deny"],
  ["start a sub-agent", { mode: "deny" }, "none"],
  ["start a sub-agent", { deny: ["Agent(subagent_type:generalist)"] }, "deny"],
  ["keep to-dos", { mode: "deny" }, "none"],
  ["keep to-dos", { deny: ["TodoWrite"] }, "deny"],
  ["drop a table", { mode: "deny", allow: ["mcp__my-db__drop-table"] }, "none"],
  ["drop a table", { deny: ["mcp__my-db__drop-table"] }, "deny"],
  ["drop a table", { deny: ["mcp__my_db__drop_table"] }, "deny"],
  ["read through MCP", { allow: ["mcp__my-db__*"], deny: ["Read(secrets/**)"] }, "deny"],
])("to %s under %j gets %s in all three programs", async (work, policy, decision) => {
  const outcomes = ["claude", "codex", "gemini"].map((program, at) =>
    outcome(program, policy, WORK[work][at]),
  );
  expect(await Promise.all(outcomes)).toEqual([decision, decision, decision]);
});

describe("Codex", () => {
  test.each([
    [{ mode: "deny", allow: ["Edit(src/**)"] }, ["Update File: src/a.txt", "Add File: b.txt"], "deny"],
    [{ mode: "deny", allow: ["Edit(src/**)"] }, ["Update File: src/a.txt", "Move to: b.txt"], "deny"],
    [{ mode: "deny", allow: ["Write(src/**)"] }, ["Add File: src/b.txt", "Delete File: src/a.txt"], "deny"],
    [{ deny: ["Write"] }, ["Update File: src/a.txt", "Add File: b.txt"], "deny"],
    [{ deny: ["apply_patch"], allow: ["Edit"] }, ["Update File: src/a.txt"], "deny"],
    [{ mode: "deny", allow: ["apply_patch"] }, ["Update File: src/a.txt"], "none"],
    [{ allow: ["apply_patch"], deny: ["Edit(prod/**)"] }, ["Update File: sr\tc/a.txt"], "ask"],
  ])("under %j, a patch of %j gets %s", async (policy, headers, decision) =>
    expect(await outcome("codex", policy, ["apply_patch", patch(...headers)])).toBe(decision),
  );

  test.each([
    ...["bash", "cd src && exec zsh -l", "sudo -s", "cat | sh", "python3", "node -i"].map((line) => [
      line,
      "ask",
    ]),
    ...["bash -c ls", "bash build.sh", "bash -eu build.sh", "bash --version", "sh <<'E'\nls\nE"].map(
      (line) => [line, "none"],
    ),
    ...["python3 a.py", "python3 - <<'E'\n1\nE", "echo 1 | node", "node -v"].map((line) => [line, "none"]),
  ])(
    "with all of Bash allowed, only what can be typed into needs a person: %j gets %s",
    async (command, decision) =>
      expect(await outcome("codex", { allow: ["Bash"] }, ["Bash", { command }])).toBe(decision),
  );

  test("a remembered rule of Edit answers the next patch's prompt, unless the patch's folder is unknown", async () => {
    const { send, answer } = session("codex", {});
    const event = (file) => ({ tool_name: "apply_patch", tool_input: patch(`Add File: ${file}`) });
    const prompt = (file) =>
      send("PreToolUse", event(file)).then(() => send("PermissionRequest", event(file)));
    await Promise.all([
      prompt("src/b"),
      answer({ behavior: "allow", remember: "session", rule: "Edit(src/**)" }),
    ]);
    expect(await prompt("src/c")).toEqual({ decision: "allow" });
    const [, request] = await Promise.all([
      send("PermissionRequest", event("src/d")),
      answer({ behavior: "deny" }),
    ]);
    expect(request.body).toContain("in which folder");
  });
});

describe("Gemini CLI", () => {
  const deny = [
    "Edit(prod/**)",
    "Bash(git push *)",
    "WebFetch(domain:raw.githubusercontent.com)",
    "mcp__my_db__wipe",
  ];
  test.each([
    ["replace", { file_path: "conf.txt", old_string: "old" }, "deny"],
    ["replace", { file_path: "conf.txt", old_string: "" }, "none"],
    ["replace", { file_path: "elsewhere.txt", old_string: "old" }, "ask"],
    ["replace", { file_path: "@src/a.txt", old_string: "old" }, "none"],
    ["write_file", { file_path: "src/100%.txt" }, "none"],
    ["run_shell_command", { command: `bash -c "sh -c git push origin"` }, "deny"],
    ["run_shell_command", { command: `"C:\\Program Files\\pwsh.exe" -nop -c git push` }, "deny"],
    ["run_shell_command", { command: 'pwsh -c "git `push"' }, "ask"],
    ["run_shell_command", { command: "bash -c 'git status'" }, "none"],
    ["web_fetch", { prompt: "Read https://github.com/a/b/blob/main/c" }, "deny"],
    ["mcp_my_db_wipe", {}, "deny"],
  ])("%s of %j gets %s", async (tool, input, decision) =>
    expect(await outcome("gemini", { mode: "allow", deny }, [tool, input])).toBe(decision),
  );

  test("a rule may use its own name for an MCP tool", async () =>
    expect(await outcome("gemini", { deny: ["mcp_my-db_drop-table"] }, WORK["drop a table"][2])).toBe(
      "deny",
    ));

  test("the mode deny stops a sub-agent that may run elsewhere", async () =>
    expect(await outcome("gemini", { mode: "deny" }, ["invoke_agent", { agent_name: "remote" }])).toBe(
      "deny",
    ));
});

const ATTACHED = "\n--- Content from referenced files ---\nContent from @src/a.txt:\nSee @prod/conf.txt";

test.each([
  ["claude", 'See @"secrets/my key.txt"', "deny"],
  ["claude", "See @prod/conf.txt#L1-2.", "deny"],
  ["claude", "See @src/a.txt, @secrets/none and me@prod/conf.txt", "none"],
  ["claude", "<task-notification>See @prod/conf.txt", "none"],
  ["gemini", `See @secrets/my key.txt now${ATTACHED}`, "deny"],
  ["gemini", `See @src/a.txt${ATTACHED}`, "none"],
  ["codex", "See @prod/conf.txt", "none"],
])("a prompt is refused if it attaches a denied file: %s's %j gets %s", async (program, prompt, decision) => {
  const { send } = session(program, { mode: "deny", deny: ["Read(secrets/**)", "Read(prod/**)"] });
  expect(await send(program === "gemini" ? "BeforeAgent" : "UserPromptSubmit", { prompt })).toMatchObject({
    decision,
  });
});
