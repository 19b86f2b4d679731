// The real Claude Code program runs the settings that `sealbox hook claude --print` gives.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import path from "node:path";
import { PassThrough } from "node:stream";
import { query } from "@anthropic-ai/claude-agent-sdk";
import { storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { checkLog } from "sealbox/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../../test/support/files.ts";
import { sandbox } from "./sandbox.js";

const ROOT = path.resolve(import.meta.dirname, "../../..");
const CLI = path.join(ROOT, "dist/cli/main.js");
const READABLE = [ROOT, realpathSync(path.join(ROOT, "node_modules")), process.execPath];

const use = (name, input) => ({ name, input });
const bash = (command) => use("Bash", { command });
const delegate = (prompt, run_in_background = false) =>
  use("Agent", {
    description: prompt.toLowerCase(),
    prompt,
    subagent_type: "general-purpose",
    run_in_background,
  });
const until = (check) => vi.waitUntil(check, { timeout: 25_000, interval: 50 });

/** `ownPrompt` stands for Claude's own dialog. By default nobody answers that. */
function start(
  script,
  { flags = [], policy = {}, ownPrompt = () => new Promise(() => {}), broken = false, ...more } = {},
) {
  const folder = scratch();
  const { options, calls, alive } = sandbox(folder, script, READABLE);
  const file = path.join(folder, "store/sealbox.db");
  mkdirSync(path.dirname(file));
  writeFileSync(path.join(folder, "policy.json"), JSON.stringify(policy));
  const args = ["--store", file, "--policy", path.join(folder, "policy.json"), ...flags];
  const printed = execFileSync(process.execPath, [CLI, "hook", "claude", "--print", ...args], {
    stdio: "pipe",
  });
  if (broken) writeFileSync(file, "This is no database, and has never been one.");
  const store = broken ? undefined : sqliteStore(file);
  const client = store && storeClient(store);
  const prompts = new PassThrough({ objectMode: true });
  const say = (content) =>
    prompts.write({ type: "user", message: { role: "user", content }, parent_tool_use_id: null });
  const settings = path.join(folder, "settings.json");
  writeFileSync(settings, printed);
  const run = query({
    prompt: prompts,
    options: {
      ...options,
      settings,
      permissionMode: "default",
      ...(ownPrompt && { canUseTool: ownPrompt }),
      ...more,
    },
  });
  const results = [];
  const read = (async () => {
    for await (const message of run) if (message.type === "result") results.push(message);
  })().catch(() => {});
  say("TOP");
  const sessions = () => client.sessions();
  const log = async () =>
    store.events({ scope: "default", session: (await sessions())[0].session }, 0, 10_000);
  onTestFinished(async () => {
    if (store) expect(checkLog(await log())).toBeUndefined();
    prompts.end();
    run.close();
    await read;
    await until(() => alive().length === 0);
    await store?.close();
  });
  const pending = () => until(async () => (await client.inbox.list({ status: "pending" }))[0]);
  return {
    run,
    say,
    client,
    results,
    sessions,
    pending,
    folder,
    async answer(given) {
      const request = await pending();
      expect(await client.inbox.answer(request.id, given)).toMatchObject({ ok: true });
      return request;
    },
    idle: () => until(async () => results.length > 0 && (!client || (await sessions())[0].status === "idle")),
    sent: async (kind) =>
      (await log()).map(({ message }) => message).filter((message) => message.kind === kind),
    cwd: options.cwd,
    made: (name) => existsSync(path.join(options.cwd, name)),
    saw: () => JSON.stringify(calls().at(-1)),
    calls,
  };
}

test("prompts are allowed, edited and denied from the inbox, rules decide the rest, and the model is told", async () => {
  const claude = start(
    {
      TOP: [
        [bash("touch a")],
        [bash("touch b")],
        [bash("touch c")],
        [bash("echo secret")],
        [bash("mkdir d")],
        ["Done."],
      ],
    },
    { flags: ["--deny", "Bash(echo *)", "--allow", "Bash(mkdir *)"] },
  );
  const first = await claude.answer({ behavior: "allow" });
  await claude.answer({
    behavior: "allow",
    updatedInput: { command: "touch edited" },
    message: "keep it short",
  });
  await claude.answer({ behavior: "deny", message: "not that one" });
  await claude.idle();
  expect(["a", "b", "edited", "c", "d"].filter(claude.made)).toEqual(["a", "edited", "d"]);
  for (const told of ["keep it short", "not that one", "The deny rule Bash(echo *) matches."])
    expect(claude.saw()).toContain(told);
  expect(await claude.client.inbox.get(first.id)).toMatchObject({
    tool: "Bash",
    execution: { status: "succeeded" },
  });
  expect(await claude.sessions()).toMatchObject([{ label: "Claude Code in work", owned: true }]);
});

test("a prompt that attaches a denied file is not sent, and a rule of Edit also allows Write", async () => {
  const claude = start(
    { TOP: [["Ready."], [use("Write", { file_path: "src/a.txt", content: "new" })], ["Done."]] },
    { policy: { allow: ["Edit(src/**)"], deny: ["Read(key.txt)"] } },
  );
  await claude.idle();
  for (const name of ["key", "notes"])
    writeFileSync(path.join(claude.cwd, `${name}.txt`), `the ${name} itself`);
  claude.say("Explain @key.txt, please");
  await until(() => claude.results.length === 2);
  claude.say("Explain @notes.txt");
  await until(() => claude.results.length === 3);
  expect(claude.saw()).toContain("the notes itself");
  expect(JSON.stringify(claude.calls())).not.toMatch(/the key itself|@key/);
  expect(claude.made("src/a.txt")).toBe(true);
});

test("an ask rule brings a call to the inbox that Claude would just run", async () => {
  const claude = start(
    { TOP: [[bash("ls .")], ["Done."]] },
    { policy: { ask: ["Bash(ls *)"] }, allowedTools: ["Bash(ls *)"] },
  );
  expect(await claude.answer({ behavior: "deny", message: "no looking" })).toMatchObject({
    asked_by: "rule",
  });
  await claude.idle();
  expect(claude.saw()).toContain("no looking");
});

test("sub-agents form a tree, ask as themselves, and the spend is Claude's own total", async () => {
  const claude = start({
    TOP: [[delegate("ONE"), delegate("TWO", true)], ["Waiting."], ["Done."]],
    ONE: [[delegate("DEEP")], ["One is done."]],
    DEEP: [[bash("touch deep")], ["Deep is done."]],
    TWO: [[bash("touch two")], ["Two is done."]],
  });
  const asked = [await claude.answer({ behavior: "allow" }), await claude.answer({ behavior: "allow" })];
  await claude.idle();
  const spawned = await claude.sent("child_spawned");
  const labelOf = (id) => spawned.find(({ child_id }) => child_id === id)?.label;
  const turn = "Claude Code in work, turn 1";
  const parents = Object.fromEntries(spawned.map(({ label, parent_id }) => [label, labelOf(parent_id)]));
  expect(parents).toMatchObject({ one: turn, two: turn, deep: "one" });
  expect(asked.map(({ agent_id }) => labelOf(agent_id)).sort()).toEqual(["deep", "two"]);
  await vi.waitFor(async () => {
    const [{ spend, counts }] = await claude.sessions();
    expect(spend.calls).toBe(claude.calls().length);
    expect(spend.usd).toBeCloseTo(claude.results.at(-1).total_cost_usd, 9);
    expect(counts).toMatchObject({ running: 0, cancelled: 0 });
  }, 20_000);
  const spenders = (await claude.sent("token_usage")).map(({ agent_id }) => labelOf(agent_id));
  expect(spenders).toEqual(expect.arrayContaining([turn, "one", "two", "deep"]));
});

test("a question and a plan are answered from the inbox", async () => {
  const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which colour?", header: "Colour", options, multiSelect: false }];
  const claude = start(
    {
      TOP: [
        [use("AskUserQuestion", { questions })],
        [use("Write", { file_path: "$PLAN", content: "# Paint it" })],
        [use("ExitPlanMode", {})],
        ["Done."],
      ],
    },
    { permissionMode: "plan" },
  );
  expect(await claude.answer({ behavior: "allow", answers: { q1: "Blue" } })).toMatchObject({
    kind: "question",
  });
  expect(await claude.answer({ behavior: "allow" })).toMatchObject({ kind: "plan", title: "Paint it" });
  await claude.idle();
  expect(claude.saw()).toMatch(/Which colour\?\W+Blue.*approved your plan/);
});

test("an answer in Claude's own dialog withdraws the request", async () => {
  let answerThere;
  const claude = start(
    { TOP: [[bash("touch a")], ["Done."]] },
    {
      ownPrompt: (_, updatedInput) =>
        new Promise((resolve) => {
          answerThere = () => resolve({ behavior: "allow", updatedInput });
        }),
    },
  );
  const { id } = await claude.pending();
  (await until(() => answerThere))();
  await claude.idle();
  expect([claude.made("a"), (await claude.client.inbox.get(id)).status]).toEqual([true, "cancelled"]);
});

test("a request that nobody answers expires, and is left to Claude's own dialog", async () => {
  let answerThere;
  const claude = start(
    { TOP: [[bash("touch a")], ["Done."]] },
    {
      flags: ["--timeout", "1s"],
      ownPrompt: () =>
        new Promise((resolve) => {
          answerThere = resolve;
        }),
    },
  );
  await until(async () => answerThere && (await claude.client.inbox.list({ status: "expired" })).length > 0);
  answerThere({ behavior: "deny", message: "denied at the terminal" });
  await claude.idle();
  expect(claude.made("a")).toBe(false);
  expect(claude.saw()).toContain("denied at the terminal");
});

test("with no dialog, as under claude -p, the inbox still answers", async () => {
  const claude = start({ TOP: [[bash("touch a")], ["Done."]] }, { ownPrompt: null });
  await claude.answer({ behavior: "allow" });
  await claude.idle();
  expect(claude.made("a")).toBe(true);
});

test("with a broken store, a call that Claude would just run goes to its own dialog, which says why", async () => {
  const ownPrompt = vi.fn(async () => ({ behavior: "deny", message: "No." }));
  const claude = start(
    { TOP: [[bash("touch a")], ["Done."]] },
    { broken: true, ownPrompt, allowedTools: ["Bash(touch *)"] },
  );
  await claude.idle();
  expect(claude.made("a")).toBe(false);
  expect(ownPrompt.mock.calls[0][2].decisionReason).toMatch(/sealbox failed: .*sealbox\.db/);
});

test("a cancel stops the turn, an interrupt withdraws its request, and /clear ends the session", async () => {
  const claude = start({ TOP: [[bash("touch a")], [bash("touch b")], ["Done."]] });
  const first = await claude.pending();
  await claude.client.session(first.session).cancel(first.agent_id);
  await claude.idle();
  expect(claude.calls()).toHaveLength(1);
  claude.say("Go on");
  const second = await claude.pending();
  await claude.run.interrupt();
  await until(async () => (await claude.client.inbox.get(second.id)).status === "cancelled");
  await claude.idle();
  claude.say("/clear");
  await until(async () => !(await claude.client.session(first.session).summary()).owned);
  expect(["a", "b"].filter(claude.made)).toEqual([]);
  expect(await claude.client.session(first.session).summary()).toMatchObject({
    status: "cancelled",
    counts: { cancelled: 2 },
  });
});
