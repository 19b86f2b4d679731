import { existsSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createRuntime } from "sealbox";
import { acpAgent } from "sealbox/acp";
import { checkLog } from "sealbox/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, firstPending } from "../../../test/support/durable.ts";
import { scratch } from "../../../test/support/files.ts";
import { adapterScenario } from "../scenario.ts";

const PROGRAM = path.join(import.meta.dirname, "program.js");

function alive(pid) {
  try {
    process.kill(pid, 0);
    // An orphan stays a zombie where nothing reaps it, as in some containers.
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

function program({ mode = "", ...options } = {}) {
  const file = path.join(scratch(), "journal");
  const noted = (key) =>
    (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []).flatMap(
      (line) => JSON.parse(line)[key] ?? [],
    );
  const env = { JOURNAL: file, ...options.env };
  const body = acpAgent({ command: process.execPath, args: [PROGRAM, mode], ...options, env });
  return { body, noted, leftovers: () => noted("pid").filter(alive) };
}

function start(input, { spawn, runtime: settings, ...options } = {}) {
  const { body, noted, leftovers } = program(options);
  const [log, errors] = [[], []];
  const runtime = createRuntime({ onError: (error) => errors.push(error), ...settings });
  runtime.mailbox.subscribe((envelope) => void log.push(envelope));
  onTestFinished(async () => {
    await runtime.close();
    expect([checkLog(log), errors, leftovers()]).toEqual([undefined, [], []]);
  });
  const agent = runtime.spawn(body, { id: "top", input, ...spawn });
  const sent = (kind) => log.map(({ message }) => message).filter((message) => message.kind === kind);
  const children = () => runtime.tree.snapshot().agents.filter((card) => card.parent_id === "top");
  return { runtime, agent, noted, leftovers, sent, children };
}

adapterScenario("acp", () => {
  const { body, noted, leftovers } = program();
  return {
    body: (ctx) => body(new Proxy(ctx, { get: (_, key) => (key === "input" ? "scenario" : ctx[key]) })),
    modelCalls: () => noted("model").length,
    ran: () => noted("ran"),
    leftovers,
    counts: ["input_tokens", "prompt_cache_hit_tokens", "output_tokens", "usd"],
    budget: { usd: 0.5 },
    showsModelCalls: false,
  };
});

test("thought and answer are streamed as text", async () => {
  const { agent, sent } = start("work");
  await agent.result();
  const said = [
    ["thought", "Hm."],
    ["text", "Let me look."],
    ["text", "Done."],
  ];
  expect(sent("text").map(({ channel = "text", text }) => [channel, text])).toEqual(said);
});

test("with streamText off, only the result holds any of the program's text", async () => {
  const { agent, runtime } = start("work", { runtime: { streamText: false } });
  expect(await agent.result()).toBe("Done.");
  const log = runtime.mailbox.receiver({ after: 0 }).drain();
  const withText = log.filter((envelope) => /Hm\.|Let me look|Done\./.test(JSON.stringify(envelope)));
  expect(withText.map(({ message }) => message.kind)).toEqual(["completed"]);
});

describe("prompts", () => {
  test("the plan, the tool calls and the last answer are reported", async () => {
    const { runtime, agent, sent } = start("work");
    expect(await agent.result()).toBe("Done.");
    expect(runtime.tree.get("top").todo).toMatchObject({ completion_pct: 50, in_progress_id: 2 });
    expect(sent("tool_call_completed").map(({ tool_name, ok }) => [tool_name, ok])).toEqual([
      ["Read", true],
      ["find", false],
    ]);
  });

  test("cwd and env reach the program", async () => {
    const cwd = scratch();
    const { agent } = start("where", { cwd, env: { GREETING: "hello", PATH: undefined } });
    expect(JSON.parse(await agent.result())).toEqual([cwd, "hello", false]);
  });

  test("mail becomes further prompts of the same session, each charged its own cost", async () => {
    const { runtime, agent } = start("echo a");
    expect(await Promise.all([agent.ask("echo b"), agent.ask("echo c")])).toEqual([
      { reply: "2: b" },
      { reply: "3: c" },
    ]);
    expect(await agent.result()).toBe("3: c");
    expect(runtime.meter.byModel()["scripted-1"]).toMatchObject({ calls: 3, usd: 1.5 });
  });

  test("a teammate's message is marked as not the user's, and its answer goes back as news", async () => {
    const { body, noted } = program();
    const lead = async (ctx) => {
      const { team } = ctx.external;
      team.send(team.start({ name: "acp", run: body }, "m", { input: "echo a" }), "echo b");
      const news = [];
      while ((await team.wait()) === "mail") news.push(ctx.takeMail());
      return news.map(({ team, text }) => [team.kind, text]);
    };
    expect(await createRuntime().spawn(lead).result()).toEqual([
      ["reply", "2: b"],
      ["ended", ""],
    ]);
    expect(noted("prompt")[1]).toMatch(/^\[News of the agent "parent".*not from the user.*\n> echo b$/s);
  });

  test("with idleMs it waits for mail until it is cancelled", async () => {
    const { agent } = start("echo a", { idleMs: Infinity });
    expect(await agent.ask("echo b")).toEqual({ reply: "2: b" });
    expect(await agent.ask("echo c")).toEqual({ reply: "3: c" });
    agent.cancel();
    expect((await agent.wait()).status).toBe("cancelled");
  });

  test("it completes when idleMs passes", async () => {
    expect(await start("echo a", { idleMs: 1 }).agent.result()).toBe("1: a");
  });

  test("a missing prompt or command is refused", async () => {
    expect((await start(undefined).agent.wait()).error).toMatch(/has no prompt/);
    expect(() => acpAgent({ command: "" })).toThrow(/needs a command/);
    expect(() => acpAgent({ command: "x", idleMs: -1 })).toThrow(/idleMs/);
  });
});

describe("permissions", () => {
  const ask = (spec) => `ask ${JSON.stringify(spec)}`;
  const shell = (command) => ({ toolCallId: "same", title: "Run", kind: "execute", rawInput: { command } });

  test("rules judge shell lines and paths whatever the program calls its tools", async () => {
    const edit = {
      toolCallId: "e",
      title: "Edit",
      name: "replace",
      kind: "edit",
      locations: [{ path: "/a/.env" }],
    };
    const calls = [{ ...shell("git status"), name: "run_shell" }, shell("rm -r x"), edit];
    const policy = { allow: ["Bash(git *)", "Edit"], deny: ["Bash(rm *)", "Edit(.env)"] };
    const { agent, sent } = start(ask({ calls }), { spawn: { policy } });
    expect(await agent.result()).toBe("allow_once,reject_once,reject_once");
    expect(sent("tool_call_started")).toHaveLength(1);
  });

  const at = (...paths) => ({ locations: paths.map((each) => ({ path: each })) });
  test.each([
    ...["delete", "move", "search", "other", "fetch"].map((kind) => [
      `a ${kind} there`,
      { kind, ...at("/a/.env") },
    ]),
    ["a read of it among others", { kind: "read", ...at("/a/ok.ts", "/a/.env") }],
    [
      "a read whose input names another file",
      { kind: "read", rawInput: { file_path: "/a/ok.ts" }, ...at("/a/.env") },
    ],
    ["a move onto it", { kind: "move", rawInput: { source: "/a/ok.ts", destination: "/a/.env" } }],
    ["a read under another key", { kind: "read", rawInput: { filePath: "/a/.env" } }],
    ["a patch of it", { kind: "edit", rawInput: { changes: { "/a/ok.ts": {}, "/a/.env": {} } } }],
    [
      "a diff of it",
      { kind: "other", rawInput: { n: 1 }, content: [{ type: "diff", path: "/a/.env", newText: "" }] },
    ],
    ["a location that the request leaves out", { kind: "delete", ...at("/a/.env"), asking: at("/a/ok.ts") }],
    ["a list of words", { kind: "execute", rawInput: { command: ["bash", "-lc", "rm -r 'my src'"] } }],
    ["a line under another key", { kind: "execute", rawInput: { cmd: "rm -r src" } }],
  ])("deny rules hold for %s", async (_, fields) => {
    const policy = { mode: "allow", deny: ["Read(.env)", "Bash(rm *)"] };
    const calls = [{ toolCallId: "c", title: "Do it", ...fields }];
    expect(await start(ask({ calls }), { spawn: { policy } }).agent.result()).toBe("reject_once");
  });

  test("no pattern allows a command by its title", async () => {
    const calls = [{ toolCallId: "c", title: "git status", kind: "execute" }];
    const policy = { mode: "deny", allow: ["Bash(git *)"] };
    expect(await start(ask({ calls }), { spawn: { policy } }).agent.result()).toBe("reject_once");
  });

  test("a deny rule sends a command that has only a title to a person", async () => {
    const calls = [{ toolCallId: "c", title: "Clean up", kind: "execute" }];
    const { runtime } = start(ask({ calls }), { spawn: { policy: { mode: "allow", deny: ["Bash(rm *)"] } } });
    expect((await firstPending(runtime)).why).toMatch(/cannot be checked/);
  });

  test("allow rules cover a list of words, a command located in its folder, and a read by its location", async () => {
    const folder = scratch();
    writeFileSync(path.join(folder, ".env"), "");
    const calls = [
      shell(["git", "commit", "-m", "it's done"]),
      { ...shell(""), rawInput: { command: "git status", cwd: folder }, ...at(folder) },
      { toolCallId: "r", title: "Read", kind: "read", ...at(path.join(folder, "a.ts")) },
    ];
    const policy = { cwd: folder, mode: "deny", allow: ["Bash(git *)", "Read(*.ts)"], deny: ["Read(.env)"] };
    expect(await start(ask({ calls }), { spawn: { policy } }).agent.result()).toBe(
      "allow_once,allow_once,allow_once",
    );
  });

  test("a remembered answer stays in sealbox, and an edit is not offered", async () => {
    const { runtime, agent } = start(ask({ calls: [shell("make"), shell("make")] }));
    const { id } = await firstPending(runtime);
    const edited = await runtime.inbox.answer(id, { behavior: "allow", updatedInput: { command: "ls" } });
    expect(edited.reason).toBe("invalid");
    await runtime.inbox.answer(id, { behavior: "allow", remember: "session" });
    expect([await agent.result(), runtime.inbox.list().length]).toEqual(["allow_once,allow_once", 1]);
  });

  test.each([
    [{ rawInput: {}, title: "", locations: [], content: [] }],
    [{ rawInput: null, title: null, kind: null }],
    [{ rawInput: { command: "" }, kind: "other" }],
    [{ rawInput: { description: "Tidy up" } }],
  ])("rules see the announced command when the request holds only %j", async (asking) => {
    const calls = ["ls", "rm -r src"].map((line) => ({ ...shell(line), asking }));
    const policy = { allow: ["Bash(ls)"], deny: ["Bash(rm *)"] };
    expect(await start(ask({ calls }), { spawn: { policy } }).agent.result()).toBe("allow_once,reject_once");
  });

  test("a second request about a denied call is judged on the same command, and a new command on itself", async () => {
    const again = { toolCallId: "same", unannounced: true };
    const calls = [shell("rm -r src"), again, { ...again, asking: { rawInput: { command: "ls" } } }];
    const policy = { mode: "allow", deny: ["Bash(rm *)"] };
    const { agent, sent } = start(ask({ calls }), { spawn: { policy } });
    expect(await agent.result()).toBe("reject_once,reject_once,allow_once");
    expect(sent("tool_call_completed")).toMatchObject([{ tool_name: "Bash", ok: true }]);
  });

  test("a diff is still shown when the request replaces the content with a note", async () => {
    const content = [{ type: "diff", path: "/a/b.ts", newText: "x" }];
    const asking = { content: [{ type: "content", content: { type: "text", text: "Fixes it" } }] };
    const { runtime } = start(
      ask({ calls: [{ toolCallId: "e", title: "Edit", kind: "edit", content, asking }] }),
    );
    expect((await firstPending(runtime)).input).toMatchObject({
      file_path: "/a/b.ts",
      diffs: [{ new_text: "x" }],
    });
  });

  test("a call that has only a title cannot be remembered", async () => {
    const { runtime } = start(
      ask({ calls: [{ toolCallId: "t", title: "Run", kind: "execute", rawInput: {} }] }),
    );
    const { id, input } = await firstPending(runtime);
    const { reason } = await runtime.inbox.answer(id, { behavior: "allow", remember: "session" });
    expect([input, reason]).toEqual([{ title: "Run" }, "invalid"]);
  });

  test.each([
    "Loaded 3 plugins\r\n",
    '{"level":30,"command":"rm -r src"}\n',
    "null\n",
    "\u001b]0;title\u0007",
  ])("%j on stdout is passed over, and no rule sees it", async (text) => {
    const policy = { allow: ["Bash(touch alpha)"], mode: "deny" };
    const { agent, sent } = start(`log ${JSON.stringify(text)}`, { spawn: { policy } });
    expect([await agent.result(), sent("tool_call_started").length]).toEqual(["allow_once", 1]);
  });

  test("an option that reaches beyond the call is never chosen", async () => {
    const { runtime, agent } = start(ask({ kinds: ["allow_always", "reject_always"] }), {
      spawn: { policy: { mode: "allow" } },
    });
    expect(await agent.result()).toBe("cancelled");
    expect(runtime.inbox.list()).toMatchObject([{ kind: "notification", title: "Bash was refused" }]);
  });

  test("a call past the tool budget is not allowed", async () => {
    const { agent, noted } = start(ask({ calls: [shell("a"), shell("b")] }), {
      spawn: { policy: { mode: "allow" }, budget: { toolCalls: 1 } },
    });
    expect([(await agent.wait()).stopped_by, noted("ran").length]).toEqual(["tool_budget", 1]);
  });

  test("a form becomes questions, and its answers keep their types", async () => {
    const properties = {
      color: { type: "string", oneOf: [{ const: "b", title: "Blue" }] },
      size: { type: "integer" },
      loud: { type: "boolean", default: true },
      tags: { type: "array", items: { type: "string", enum: ["x", "y"] } },
      note: { type: "string" },
    };
    const { runtime, agent } = start(`form ${JSON.stringify({ properties, required: ["color", "size"] })}`);
    const answer = async (size) => {
      const { id, body } = await firstPending(runtime);
      await runtime.inbox.answer(id, { behavior: "allow", answers: { color: "Blue", size, tags: ["y"] } });
      return body;
    };
    await answer("large");
    expect(await answer("3")).toContain('"size" takes a whole number');
    expect(JSON.parse(await agent.result())).toEqual({
      action: "accept",
      content: { color: "b", size: 3, loud: true, tags: ["y"] },
    });
  });
});

describe("sub-agents", () => {
  test("one is cancelled alone, and what it spends afterwards still counts", async () => {
    const { runtime, agent, noted, children } = start("pair");
    await firstPending(runtime, 2);
    runtime.agent(children()[0].id).cancel();
    await runtime.inbox.answer((await firstPending(runtime)).id, { behavior: "allow" });
    await agent.result();
    expect(children()).toMatchObject([
      { label: "one", status: "cancelled" },
      { label: "two", status: "completed", summary: "allow_once" },
    ]);
    expect([noted("cancelled"), noted("ran"), runtime.meter.total().usd]).toEqual([["one"], ["beta"], 1]);
  });

  test("one that works on after the prompt is waited for", async () => {
    const { runtime, agent, noted } = start("background");
    await runtime.inbox.answer((await firstPending(runtime)).id, { behavior: "allow" });
    await agent.result();
    expect(noted("ran")).toEqual(["alpha"]);
  });

  test("each spell of work is an agent with its own outcome", async () => {
    const { agent, children } = start("reuse");
    await agent.result();
    expect(children()).toMatchObject([
      { label: "worker", status: "completed", summary: "first" },
      { label: "worker", status: "failed", summary: expect.stringContaining("out of disk") },
      { label: "mute", status: "completed" },
    ]);
  });

  test("one past maxDepth is cancelled and allowed nothing", async () => {
    const { agent, noted } = start("pair", { runtime: { maxDepth: 1, policy: { mode: "allow" } } });
    await agent.result();
    expect([noted("cancelled"), noted("ran")]).toEqual([["one", "two"], []]);
  });
});

describe("usage", () => {
  test.each([
    ["inside", { inputTokens: 100, outputTokens: 30 }],
    ["beside", { inputTokens: 40, outputTokens: 20 }],
  ])("cached and thought tokens count once when they are reported %s the others", async (_, counts) => {
    const usage = { ...counts, cachedReadTokens: 60, thoughtTokens: 10, totalTokens: 130 };
    const { runtime, agent } = start(`usage ${JSON.stringify(usage)}`);
    await agent.result();
    expect(runtime.meter.total()).toMatchObject({ input_tokens: 100, output_tokens: 30, unpriced_calls: 1 });
  });

  test("another currency is not taken for dollars", async () => {
    const { agent } = start("euros", { spawn: { budget: { usd: 5 } } });
    expect((await agent.wait()).stopped_by).toBe("unpriced_model");
  });
});

describe("endings", () => {
  test("a cancel ends a program and its child that ignore every polite request", async () => {
    const { runtime, agent, noted, leftovers, sent } = start("stubborn");
    await eventually(runtime, () => sent("text").length);
    expect(leftovers()).toHaveLength(2);
    agent.cancel();
    expect([(await agent.wait()).status, noted("cancelled"), leftovers()]).toEqual([
      "cancelled",
      ["top"],
      [],
    ]);
  });

  test("a cancel ends a program that has not opened its session", async () => {
    const { runtime, agent, sent } = start("echo a", { mode: "silent" });
    await eventually(runtime, () => sent("started").length);
    agent.cancel();
    expect((await agent.wait()).status).toBe("cancelled");
  });

  test("a crash gives the exit code and stderr, keeps the cost and ends the program's child", async () => {
    const { runtime, agent, leftovers } = start("crash");
    expect((await agent.wait()).error).toMatch(/exited with code 3 .* out of memory/);
    expect([runtime.meter.total().usd, leftovers()]).toEqual([0.5, []]);
  });

  test("a crash while it waits for mail fails the agent", async () => {
    const { agent, noted } = start("echo a", { idleMs: Infinity });
    await agent.ask("last");
    process.kill(noted("pid")[0], "SIGUSR2");
    expect((await agent.wait()).error).toMatch(/exited with code 4/);
  });

  test.each([
    ["text without a newline", 'print "Password: "', {}, /not ACP to stdout: "Password: "/],
    ["text that runs into a message", 'log "Loading"', {}, /mixed other text into a message.*"Loading/],
    ["a closed stdout", "hangup", {}, /closed its stdout/],
    ["a refusal", "refuse", {}, /refused to go on/],
    ["an error", "unscripted", {}, /answered with error -32603/],
    ["a missing sign-in", "echo a", { mode: "locked" }, /Sign in with the program/],
    ["another protocol version", "echo a", { mode: "future" }, /protocol version 99/],
    ["silence", "echo a", { mode: "silent", startTimeoutMs: 1 }, /raise startTimeoutMs/],
    ["a missing program", "echo a", { command: "/no/such/program" }, /could not start .*ENOENT/],
  ])("%s fails the agent with the cause", async (_, input, options, message) => {
    const { agent } = start(input, options);
    await expect(agent.result()).rejects.toMatchObject({
      code: "agent_failed",
      message: expect.stringMatching(message),
    });
  });
});
