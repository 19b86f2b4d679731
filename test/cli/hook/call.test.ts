import { spawnSync } from "node:child_process";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { describe, expect, test, vi } from "vitest";
import { CLI, workspace } from "../../support/cli.ts";

const GATES = [
  ["claude", "PreToolUse"],
  ["claude", "PermissionRequest"],
  ["codex", "PreToolUse"],
  ["codex", "PermissionRequest"],
  ["gemini", "BeforeTool"],
];
const bash = (command) => ({ tool_name: "Bash", tool_input: { command } });
const until = (check) => vi.waitUntil(check, { timeout: 25_000, interval: 50 });
const specific = (hookEventName, fields) => ({ hookSpecificOutput: { hookEventName, ...fields } });
const before = (permissionDecision, permissionDecisionReason) =>
  specific("PreToolUse", { permissionDecision, permissionDecisionReason });

/** What each program is told when sealbox has no decision. */
const undecided = (program, name, why) =>
  name === "PermissionRequest"
    ? { systemMessage: why }
    : program === "gemini"
      ? { decision: "deny", reason: why }
      : before(program === "claude" ? "ask" : "deny", why);

function hooks() {
  const space = workspace();
  const { cwd, start, client } = space;
  const event = (hook_event_name, fields) =>
    JSON.stringify({ session_id: "s", cwd, hook_event_name, ...fields });
  const send = (program, name, fields, ...flags) => {
    const run = start(["hook", program, ...flags], event(name, fields));
    return run.then(({ out, err, code }) => {
      expect([err, code]).toEqual(["", 0]);
      return out && JSON.parse(out);
    });
  };
  const pending = (count = 1) =>
    until(async () => {
      const requests = await client().inbox.list({ status: "pending" });
      return requests.length === count && requests;
    });
  /** The ids of the hosts that this workspace's hooks have started. */
  const hosts = () =>
    readdirSync("/proc")
      .map(Number)
      .filter((pid) => {
        try {
          return (
            readlinkSync(`/proc/${pid}/cwd`) === cwd &&
            readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("hook-host.js")
          );
        } catch {
          return false;
        }
      });
  return { ...space, event, send, pending, hosts };
}

describe("sealbox hook", { timeout: 60_000 }, () => {
  test("three programs' prompts wait in one inbox, and each is answered in its own form", async () => {
    const { send, pending, sealbox, json } = hooks();
    const replies = [
      send("claude", "PermissionRequest", bash("make a")),
      send("codex", "PermissionRequest", {
        ...bash("make b"),
        session_id: "019a0000-0000-7000-8000-0123456789ab",
      }),
      send("gemini", "BeforeTool", { tool_name: "run_shell_command", tool_input: { command: "make c" } }),
    ];
    const requests = await pending(3);
    expect((await json("ls")).map(({ session, status }) => `${session} ${status}`).sort()).toEqual([
      "claude-s waiting",
      "codex-0123456789ab waiting",
      "gemini-s waiting",
    ]);
    const idOf = (command) => requests.find(({ input }) => input.command === command).id;
    await sealbox("allow", idOf("make a"), "--input", '{"command":"make z"}');
    await sealbox("allow", idOf("make b"), "--message", "be quick");
    await sealbox("deny", idOf("make c"), "--message", "not today");
    expect(await Promise.all(replies)).toEqual([
      specific("PermissionRequest", { decision: { behavior: "allow", updatedInput: { command: "make z" } } }),
      specific("PermissionRequest", { decision: { behavior: "allow" } }),
      { decision: "deny", reason: "not today" },
    ]);
  });

  test.each(GATES)("H2 %s's %s is answered when its request expires", async (program, name) => {
    const { send, client, cwd } = hooks();
    client();
    writeFileSync(path.join(cwd, "policy.json"), '\uFEFF{ "ask": ["Bash"] }\r\n');
    const why =
      program === "claude" && name === "PreToolUse"
        ? "The ask rule Bash matches."
        : "Nobody answered in sealbox's inbox in time.";
    expect(await send(program, name, bash("make"), "--policy", "policy.json", "--timeout", "100ms")).toEqual(
      undecided(program, name, why),
    );
  });

  test.each(GATES)(
    "H1 %s's %s is no allow with a broken store, a wrong flag or a bad event",
    async (program, name) => {
      const { send, cwd } = hooks();
      writeFileSync(path.join(cwd, "broken.db"), "This is no database, and has never been one.");
      for (const [why, fields, ...flags] of [
        ["broken.db", bash("ls"), "--store", "broken.db", "--allow", "Bash"],
        ["--polcy", bash("ls"), "--polcy", "a.json"],
        ["--timeout", bash("ls"), "--timeout", "soon"],
        ["no tool_name", {}],
        ["no session_id", { ...bash("ls"), session_id: 7 }],
      ])
        expect(await send(program, name, fields, ...flags)).toEqual(
          undecided(program, name, expect.stringContaining(why)),
        );
    },
  );

  test("a missing policy is named at a call, and a failure blocks no other event", async () => {
    const { send, client } = hooks();
    client();
    expect(await send("codex", "PreToolUse", bash("ls"), "--policy", "gone.json")).toEqual(
      before("deny", expect.stringContaining("gone.json")),
    );
    expect(await send("codex", "Stop", {}, "--polcy")).toEqual({
      systemMessage: expect.stringContaining("--polcy"),
    });
    expect(await send("codex", "SomeLaterEvent", {})).toBe("");
  });

  test.each(
    [
      ["", "Unexpected end"],
      ["[1]", "no JSON object"],
      [`{"a":"${"x".repeat(8 * 1024 * 1024)}"}`, "over 8388608 bytes"],
      ['{"hook_event_name":"BeforeTool"}', "sealbox hook gemini"],
    ].map(([input, why]) => ({ input, why })),
  )("H1 input that may be a call and cannot be read blocks: $why", async ({ input, why }) => {
    expect(await workspace().start(["hook", "claude"], input)).toEqual({
      code: 2,
      out: "",
      err: expect.stringContaining(why),
    });
  });

  test("a folder for sockets that others can write to is refused", () => {
    const { cwd, event } = hooks();
    const folder = path.join(cwd, `sealbox-${process.getuid()}`);
    mkdirSync(folder);
    chmodSync(folder, 0o777);
    const { stdout } = spawnSync(process.execPath, [CLI, "hook", "codex"], {
      cwd,
      env: { TMPDIR: cwd },
      input: event("PreToolUse", bash("ls")),
    });
    expect(JSON.parse(stdout)).toEqual(before("deny", expect.stringContaining("only you")));
  });
});

describe.runIf(process.platform === "linux")("a session's host", { timeout: 60_000 }, () => {
  test("H3 parallel first hooks share one, which is gone after the session's end", async () => {
    const { send, hosts, client } = hooks();
    const calls = ["ls a", "rm b", "ls c", "rm d"].map((line) =>
      send("claude", "PreToolUse", bash(line), "--deny", "Bash(rm *)"),
    );
    const denied = before("deny", "The deny rule Bash(rm *) matches.");
    expect(await Promise.all(calls)).toEqual(["", denied, "", denied]);
    await until(() => hosts().length === 1);
    await send("claude", "Stop");
    await until(async () => (await client().sessions())[0].status === "idle");
    await send("claude", "SessionEnd");
    await until(() => hosts().length === 0);
    expect(await client().sessions()).toMatchObject([{ status: "completed", counts: { completed: 2 } }]);
  });

  test("H3 it ends when the program does without a word", async () => {
    const { start, event, hosts, client } = hooks();
    const script = `const [cli, ...args] = process.argv.slice(1);
      require("child_process").spawnSync("sh", ["-c", '"$@" || exit 2', "sh", process.execPath, cli, ...args], { input: ${JSON.stringify(event("UserPromptSubmit"))} });
      setInterval(() => {}, 1000);`;
    const program = start(["hook", "claude"], undefined, [process.execPath, "-e", script]);
    client();
    await until(async () => (await client().sessions())[0]?.status === "running");
    program.child.kill("SIGKILL");
    await until(() => hosts().length === 0);
    expect(await client().sessions()).toMatchObject([{ status: "cancelled", owned: false }]);
  });

  test("H1 its crash allows nothing, and the next hook goes on with the session", async () => {
    const { send, pending, hosts, client } = hooks();
    const prompt = send("codex", "PermissionRequest", bash("make"));
    await pending();
    process.kill(hosts()[0], "SIGKILL");
    expect(await prompt).toEqual({ systemMessage: expect.stringContaining("ended before it answered") });
    expect(await send("codex", "PreToolUse", bash("ls"))).toBe("");
    await pending(0);
    await until(async () => (await client().sessions())[0].status === "running");
  });

  test("the next host keeps the project, though its first event comes from a subfolder", async () => {
    const { send, hosts, client, cwd } = hooks();
    client();
    mkdirSync(path.join(cwd, "prod"));
    await send("codex", "UserPromptSubmit");
    process.kill(hosts()[0], "SIGKILL");
    await until(() => hosts().length === 0);
    const call = { ...bash("touch a"), cwd: path.join(cwd, "prod") };
    expect(await send("codex", "PreToolUse", call, "--deny", "Edit(prod/**)")).toEqual(
      before("deny", "The deny rule Edit(prod/**) matches."),
    );
  });

  test("H2 a hook that is killed withdraws its request", async () => {
    const { start, event, pending } = hooks();
    const hook = start(["hook", "claude"], event("PermissionRequest", bash("make")));
    await pending();
    hook.child.kill("SIGKILL");
    expect(await pending(0)).toEqual([]);
  });
});

describe("--print", { timeout: 30_000 }, () => {
  test.each([
    ["claude", "PreToolUse", 150],
    ["codex", "PreToolUse", 150],
    ["gemini", "BeforeTool", 150_000],
  ])(
    "%s's settings run from any folder, outlast the request, and block if Node is gone",
    async (program, name, timeout) => {
      const { sealbox, start, cwd, event, client } = hooks();
      client();
      writeFileSync(path.join(cwd, "it's $a policy.json"), '{ "deny": ["Bash"] }');
      const { out } = await sealbox(
        "hook",
        program,
        "--print",
        "--timeout",
        "2m",
        "--policy",
        "it's $a policy.json",
      );
      const [hook] = JSON.parse(out).hooks[name][0].hooks;
      const run = (command) => start([], event(name, bash("ls")), ["/bin/sh", "-c", `cd / && ${command}`]);
      expect(hook.timeout).toBe(timeout);
      expect((await run(hook.command)).out).toContain("The deny rule Bash matches.");
      expect((await run(hook.command.replace(process.execPath, "/no/node"))).code).toBe(2);
    },
  );

  test("a store's URL is kept in a private file, so the settings need no variable and hold no password", async () => {
    const { cwd, event } = hooks();
    const url = `postgres://me:hunter2@/x?host=${cwd}/no-server`;
    const options = { cwd, env: { HOME: cwd }, encoding: "utf8" };
    const { stdout, stderr } = spawnSync(
      process.execPath,
      [CLI, "hook", "codex", "--print", "--store", url],
      options,
    );
    const [{ command }] = JSON.parse(stdout).hooks.PreToolUse[0].hooks;
    const [, file] = /--store-file='(.*?)'/.exec(command);
    expect([readFileSync(file, "utf8"), statSync(file).mode & 0o777]).toEqual([`${url}\n`, 0o600]);
    const run = spawnSync("/bin/sh", ["-c", command], { ...options, input: event("PreToolUse", bash("ls")) });
    expect(JSON.parse(run.stdout)).toEqual(before("deny", expect.stringContaining("no-server")));
    expect(stdout + stderr + run.stdout).not.toContain("hunter2");
  });

  test.each([
    ["claude", "CLAUDE.md"],
    ["codex", "types into a program"],
    ["gemini", "GEMINI.md"],
  ])("%s's set-up says what reaches no hook", async (program, route) => {
    expect((await workspace().sealbox("hook", program, "--print")).err).toMatch(
      new RegExp(`no rule applies.*${route}`),
    );
  });

  test("a wrong rule or program is refused", async () => {
    const { sealbox } = workspace();
    expect(await sealbox("hook", "claude", "--print", "--deny", "Bash(rm")).toMatchObject({
      code: 2,
      out: "",
    });
    expect(await sealbox("hook", "cursor", "--print")).toMatchObject({
      code: 2,
      err: expect.stringContaining("claude, codex or gemini"),
    });
  });
});
