import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createSdkMcpServer, tool } from "@anthropic-ai/claude-agent-sdk";
import { createRuntime, localClient } from "sealbox";
import { claudeAgent } from "sealbox/claude";
import { checkLog } from "sealbox/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { eventually, firstPending } from "../../../test/support/durable.ts";
import { scratch } from "../../../test/support/files.ts";
import { adapterScenario } from "../scenario.ts";
import { sandbox } from "./sandbox.js";

const use = (name, input) => ({ name, input });
const touch = (word) => use("mcp__test__touch", { word });
const delegate = (prompt, run_in_background = false) =>
  use("Agent", {
    description: prompt.toLowerCase(),
    prompt,
    subagent_type: "general-purpose",
    run_in_background,
  });

function claude(script, { folder = scratch(), env, ...more } = {}) {
  const { options, calls, alive } = sandbox(folder, script);
  const [ran, results] = [[], []];
  const run = async ({ word }) => ({ content: [{ type: "text", text: `call ${ran.push(word)}` }] });
  // Claude runs only read-only tools in parallel.
  const tools = [tool("touch", "Touch", { word: z.string() }, run, { annotations: { readOnlyHint: true } })];
  const body = claudeAgent({
    ...options,
    env: { ...options.env, ...env },
    mcpServers: { test: createSdkMcpServer({ name: "test", tools }) },
    onMessage: (message) => message.type === "result" && results.push(message),
    ...more,
  });
  const saw = () => JSON.stringify(calls());
  return { body, calls, alive, ran, results, saw, folder, cwd: options.cwd };
}

function start(script, { spawn, runtime: settings, ...options } = {}) {
  const made = claude(script, options);
  const [log, errors] = [[], []];
  const runtime = createRuntime({ onError: (error) => errors.push(error), graceMs: 20_000, ...settings });
  runtime.mailbox.subscribe((envelope) => void log.push(envelope));
  onTestFinished(async () => {
    await runtime.close();
    expect([checkLog(log), errors, made.alive()]).toEqual([undefined, [], []]);
  });
  const agent = runtime.spawn(made.body, { id: "top", input: "TOP", ...spawn });
  const sent = (kind) => log.map(({ message }) => message).filter((message) => message.kind === kind);
  const card = (label) => runtime.tree.snapshot().agents.find((each) => each.label === label);
  const answer = async (given) => {
    const request = await firstPending(runtime);
    expect(await runtime.inbox.answer(request.id, given)).toMatchObject({ ok: true });
    return request;
  };
  return { ...made, runtime, agent, sent, card, answer, words: () => made.calls().map(({ word }) => word) };
}

const ALLOW = { spawn: { policy: { mode: "allow" } } };

adapterScenario("claude", () => {
  const { body, calls, alive, ran, saw } = claude({
    TOP: [[delegate("NESTED")], ["Done."]],
    NESTED: [[touch("alpha"), touch("beta")], ["Touched."]],
  });
  return {
    body: (ctx) => body(new Proxy(ctx, { get: (_, key) => (key === "input" ? "TOP" : ctx[key]) })),
    modelCalls: () => calls().length,
    ran: () => ran,
    modelSaw: saw,
    leftovers: alive,
    // Claude prices its calls itself.
    usd: expect.closeTo(0.00213, 5),
  };
});

describe("text and the record", () => {
  test("each agent's thought and answer are streamed once", async () => {
    const { agent, sent, card } = start({
      TOP: [[{ thinking: "Who?" }, "Asking.", delegate("NESTED")], ["Done."]],
      NESTED: [[{ thinking: "Easy." }, "Found."]],
    });
    await agent.result();
    const said = (id) =>
      sent("text").flatMap(({ agent_id, channel = "answer", text }) =>
        agent_id === id ? `${channel} ${text}` : [],
      );
    expect(said("top")).toEqual(["thought Who?", "answer Asking.", "answer Done."]);
    expect(said(card("nested").id)).toEqual(["thought Easy.", "answer Found."]);
  });

  test("with streamText off, only the results hold any of their text", async () => {
    const { agent, runtime } = start(
      {
        TOP: [[{ thinking: "Who?" }, "Asking.", delegate("NESTED")], ["Done."]],
        NESTED: [[{ thinking: "Easy." }, "Found."]],
      },
      { runtime: { streamText: false } },
    );
    expect(await agent.result()).toBe("Done.");
    const log = runtime.mailbox.receiver({ after: 0 }).drain();
    const others = log.filter(({ message }) => message.kind !== "completed");
    expect(JSON.stringify(others)).not.toMatch(/Who\?|Asking\.|Easy\.|Found\.|Done\./);
  });

  test("a model call that the provider refuses is recorded with its prompt and error", async () => {
    const { agent, runtime } = start({ TOP: [{ error: "no such model" }] }, { runtime: { record: true } });
    await agent.wait();
    const { entries } = await localClient(runtime).session(runtime.session).transcript("top");
    expect(entries.find(({ type }) => type === "model_call")).toMatchObject({
      ok: false,
      prompt: [{ role: "user", content: [{ text: "TOP" }] }],
      error: [{ message: expect.stringContaining("no such model") }],
    });
  });
});

describe("asking", () => {
  test("an edited input is what runs", async () => {
    const { agent, answer, cwd, sent } = start({
      TOP: [[use("Bash", { command: "touch asked" })], ["Done."]],
    });
    await answer({ behavior: "allow", updatedInput: { command: "touch edited" } });
    expect(await agent.result()).toBe("Done.");
    expect(["asked", "edited"].map((name) => existsSync(path.join(cwd, name)))).toEqual([false, true]);
    expect(sent("tool_call_completed")).toMatchObject([{ tool_name: "Bash", ok: true }]);
  });

  test.each(["echo team", "exit 3"])(
    "the model is told of an edit to %j and of a message",
    async (command) => {
      const { agent, answer, calls } = start({ TOP: [[use("Bash", { command: "echo all" })], ["Done."]] });
      await answer({ behavior: "allow", updatedInput: { command }, message: "keep it short" });
      await agent.result();
      expect(JSON.stringify(calls()[1].messages.at(-1))).toMatch(
        new RegExp(`echo all.*${command}.*keep it short`),
      );
    },
  );

  test("a deny rule holds for a sub-agent's type, and an ask rule asks", async () => {
    const explore = use("Agent", { description: "look", prompt: "NESTED", subagent_type: "Explore" });
    const policy = { deny: ["Agent(subagent_type:Explore)"], ask: ["Agent(subagent_type:general-purpose)"] };
    const script = { TOP: [[explore], [delegate("NESTED")], ["Done."]], NESTED: [["Looked."]] };
    const { agent, answer, words } = start(script, { spawn: { policy } });
    expect((await answer({ behavior: "deny" })).input.subagent_type).toBe("general-purpose");
    expect([await agent.result(), words()]).toEqual(["Done.", ["TOP", "TOP", "TOP"]]);
  });

  test("a command is judged in the folder that an earlier cd left it in", async () => {
    const folder = scratch();
    const lines = ["cd secrets", "cat key", "touch made"].map((command) => [use("Bash", { command })]);
    const policy = { cwd: path.join(folder, "work"), mode: "allow", deny: ["Read(secrets/key)"] };
    const { agent, saw, cwd } = start({ TOP: [...lines, ["Done."]] }, { folder, spawn: { policy } });
    mkdirSync(path.join(cwd, "secrets"));
    writeFileSync(path.join(cwd, "secrets/key"), "hidden-words");
    await agent.result();
    expect([saw().includes("hidden-words"), existsSync(path.join(cwd, "secrets/made"))]).toEqual([
      false,
      true,
    ]);
  });

  test("a deny rule holds for a call that Claude would not ask about", async () => {
    const folder = scratch();
    const file_path = path.join(folder, "work", ".env");
    const { agent, saw, sent } = start(
      { TOP: [[use("Read", { file_path })], ["Done."]] },
      { folder, allowedTools: ["Read"], spawn: { policy: { mode: "allow", deny: ["Read(.env)"] } } },
    );
    writeFileSync(file_path, "hidden-words");
    await agent.result();
    expect([saw().includes("hidden-words"), saw().includes("Read(.env)"), sent("tool_call_started")]).toEqual(
      [false, true, []],
    );
  });

  test("Claude's own deny rules still hold", async () => {
    const script = { TOP: [[use("Bash", { command: "touch x" })], ["Done."]] };
    const { agent, cwd } = start(script, { ...ALLOW, disallowedTools: ["Bash(touch *)"] });
    await agent.result();
    expect(existsSync(path.join(cwd, "x"))).toBe(false);
  });

  test("questions reach the inbox whatever the policy, and the answers reach the model", async () => {
    const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
    const questions = [
      { question: "Which colors?", header: "Colors", options, multiSelect: true },
      { question: "Which border?", header: "Border", options, multiSelect: false },
    ];
    const { agent, answer, saw } = start(
      { TOP: [[use("AskUserQuestion", { questions })], ["Done."]] },
      ALLOW,
    );
    const request = await answer({ behavior: "allow", answers: { q1: ["Red", "Blue"], q2: "Mauve" } });
    await agent.result();
    expect(request.questions).toMatchObject([{ text: "Which colors?", multi: true }, { header: "Border" }]);
    expect(saw()).toMatch(/Red, Blue.*Mauve/);
  });

  test("no rule allows a change until the plan is approved", async () => {
    const folder = scratch();
    const write = (name) => use("Write", { file_path: path.join(folder, "work", name), content: name });
    const exit = use("ExitPlanMode", {});
    const plan = use("Write", { file_path: "$PLAN", content: "# Tidy up\nWrite a file." });
    const { agent, answer, saw, cwd } = start(
      {
        TOP: [
          [write("early")],
          [use("Bash", { command: "touch early" })],
          [plan],
          [exit],
          [exit],
          [write("late")],
          ["Done."],
        ],
      },
      { ...ALLOW, folder, permissionMode: "plan" },
    );
    expect(await answer({ behavior: "deny" })).toMatchObject({ tool: "Write", asked_by: "force" });
    expect(await answer({ behavior: "deny" })).toMatchObject({ tool: "Bash", asked_by: "force" });
    expect(await answer({ behavior: "deny", message: "think again" })).toMatchObject({
      kind: "plan",
      title: "Tidy up",
    });
    await answer({ behavior: "allow" });
    await agent.result();
    expect(saw()).toContain("think again");
    expect([existsSync(path.join(cwd, "early")), readFileSync(path.join(cwd, "late"), "utf8")]).toEqual([
      false,
      "late",
    ]);
  });
});

describe("to-dos", () => {
  test("tasks are the list of the agent that made them", async () => {
    const create = (subject) => [use("TaskCreate", { subject, description: subject })];
    const update = (taskId, status) => [use("TaskUpdate", { taskId, status })];
    const steps = [
      create("read"),
      create("drop"),
      create("write"),
      update("1", "completed"),
      update("2", "deleted"),
    ];
    const { runtime, agent } = start({ TOP: [...steps, ["Done."]] });
    await agent.result();
    expect(runtime.tree.get("top").todo.items).toEqual([
      { id: "1", content: "read", status: "completed" },
      { id: "3", content: "write", status: "pending" },
    ]);
  });

  test("TodoWrite replaces a sub-agent's own list", async () => {
    const todos = [{ content: "read", status: "in_progress", activeForm: "reading" }];
    const { agent, card } = start(
      { TOP: [[delegate("NESTED")], ["Done."]], NESTED: [[use("TodoWrite", { todos })], ["Listed."]] },
      { env: { CLAUDE_CODE_ENABLE_TASKS: "0" } },
    );
    await agent.result();
    expect(card("nested").todo.items).toEqual([{ id: 1, content: "read", status: "in_progress" }]);
  });
});

describe("sub-agents", () => {
  const pair = (background) => ({
    TOP: [[delegate("FIRST", background), delegate("SECOND", background)], ["Done."], ["Done."], ["Done."]],
    FIRST: [[touch("alpha")], ["One."]],
    SECOND: [[touch("beta")], ["Two."]],
  });

  test.each([false, true])("one is cancelled alone (in the background: %s)", async (background) => {
    const { runtime, agent, card, answer, ran, words, results } = start(pair(background));
    await firstPending(runtime, 2);
    runtime.agent(card("first").id).cancel();
    await answer({ behavior: "allow" });
    expect(await agent.result()).toBe("Done.");
    expect([card("first").status, card("second").summary, ran]).toEqual(["cancelled", "Two.", ["beta"]]);
    expect(words().filter((word) => word === "FIRST")).toHaveLength(1);
    expect(runtime.meter.total()).toMatchObject({
      calls: words().length,
      output_tokens: 50 * words().length,
    });
    expect(runtime.meter.total().usd).toBeCloseTo(results.at(-1).total_cost_usd, 9);
  });

  test("a cancel with sub-agents in the background starts no model call", async () => {
    const { runtime, agent, ran, words } = start(pair(true));
    await firstPending(runtime, 2);
    await eventually(runtime, () => runtime.meter.total().calls === 4);
    agent.cancel();
    expect([(await agent.wait()).status, ran, words().length]).toEqual(["cancelled", [], 4]);
  });

  test("a sub-agent's sub-agent asks from its own depth", async () => {
    const { agent, answer, card } = start({
      TOP: [[delegate("MIDDLE")], ["Done."]],
      MIDDLE: [[delegate("INNER")], ["Passed on."]],
      INNER: [[touch("alpha")], ["Touched."]],
    });
    const { ancestors, agent_id } = await answer({ behavior: "allow" });
    await agent.result();
    expect([...ancestors, agent_id]).toEqual(["top", card("middle").id, card("inner").id]);
  });

  test("one past maxDepth is stopped before its first model call", async () => {
    const { agent, words } = start(pair(false), { ...ALLOW, runtime: { maxDepth: 1 } });
    await agent.result();
    expect(words()).toEqual(["TOP", "TOP"]);
  });

  test("one that fails does not fail its parent", async () => {
    const { agent, card } = start({
      TOP: [[delegate("NESTED")], ["Done."]],
      NESTED: [{ error: "no such thing" }],
    });
    expect([await agent.result(), card("nested").status]).toEqual(["Done.", "failed"]);
  });
});

describe("usage", () => {
  const nested = { TOP: [[delegate("NESTED")], ["Done."]], NESTED: [[touch("alpha")], ["Touched."]] };

  test("the totals are modelUsage, also on the default model, and each agent has its own calls", async () => {
    const { runtime, agent, card, results } = start(nested, {
      model: undefined,
      spawn: { ...ALLOW.spawn, budget: { usd: 5 } },
    });
    await agent.result();
    const [[model, total]] = Object.entries(results.at(-1).modelUsage);
    expect(runtime.meter.byModel()[model]).toMatchObject({
      calls: 4,
      input_tokens: total.inputTokens + total.cacheReadInputTokens + total.cacheCreationInputTokens,
      output_tokens: total.outputTokens,
      usd: expect.closeTo(total.costUSD, 9),
      unpriced_calls: 0,
    });
    expect(runtime.meter.own(card("nested").id)).toMatchObject({
      calls: 2,
      input_tokens: 2000,
      output_tokens: 100,
    });
  });

  test.each([
    ["usd_budget", { usd: 0.004 }],
    ["tool_budget", { toolCalls: 1 }],
  ])("a %s stops the next tool and model call", async (limit, budget) => {
    const { agent, words, ran } = start(nested, { spawn: { ...ALLOW.spawn, budget } });
    expect([(await agent.wait()).stopped_by, words().length, ran]).toEqual([limit, 2, []]);
  });

  test("a resumed session is not charged for its past", async () => {
    const script = { TOP: [["First."], ["Second."]] };
    const first = start(script);
    await first.agent.result();
    const { runtime, agent } = start(script, { folder: first.folder, resume: first.results[0].session_id });
    expect(await agent.result()).toBe("Second.");
    expect(runtime.meter.total()).toEqual(first.runtime.meter.total());
  });
});

describe("endings", () => {
  test("a cancel in the middle of a model call counts its input", async () => {
    const { runtime, agent, sent, words } = start({ TOP: [["HANG"]] });
    await eventually(runtime, () => sent("text").length);
    agent.cancel();
    expect([(await agent.wait()).status, words().length]).toEqual(["cancelled", 1]);
    expect(runtime.meter.total()).toMatchObject({ calls: 1, input_tokens: 1000 });
  });

  test("a cancel while the program starts lets no model call out", async () => {
    const { runtime, agent, alive, words, sent } = start({ TOP: [["Done."]] });
    await eventually(runtime, () => sent("started").length);
    agent.cancel();
    expect([(await agent.wait()).status, words(), alive()]).toEqual(["cancelled", [], []]);
  });

  test("an error from the API fails the agent with its message", async () => {
    const { agent } = start({ TOP: [{ error: "no such thing" }] });
    await expect(agent.result()).rejects.toMatchObject({
      code: "agent_failed",
      message: expect.stringContaining("no such thing"),
    });
  });

  test("a crash fails the agent, withdraws its requests and keeps what was spent", async () => {
    const { runtime, agent, alive } = start({ TOP: [[touch("alpha")]] });
    await firstPending(runtime);
    alive()[0].kill("SIGKILL");
    expect((await agent.wait()).error).toMatch(/exited with code/);
    expect([runtime.inbox.list({ status: "pending" }), runtime.meter.total().input_tokens]).toEqual([
      [],
      1000,
    ]);
  });

  test("a throw in onMessage fails the agent and stops Claude", async () => {
    const onMessage = ({ type }) => {
      if (type === "assistant") throw new Error("my own bug");
    };
    const { agent, words, ran } = start({ TOP: [[touch("alpha")], ["Done."]] }, { ...ALLOW, onMessage });
    expect([(await agent.wait()).error, words().length, ran]).toEqual(["my own bug", 1, []]);
  });

  test("options that would go around the policy, and a missing prompt, are refused", async () => {
    expect(() => claudeAgent({ permissionMode: "bypassPermissions" })).toThrow(/give the agent a policy/);
    expect(() => claudeAgent({ canUseTool() {} })).toThrow(/takes no canUseTool/);
    expect((await start({}, { spawn: { input: " " } }).agent.wait()).error).toMatch(/has no prompt/);
  });
});
