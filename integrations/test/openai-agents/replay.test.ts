import { copyFileSync } from "node:fs";
import path from "node:path";
import { Agent, MemorySession, shellTool, tool } from "@openai/agents";
import { assistantMessage, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { runAgent } from "sealbox/openai-agents";
import { sqliteStore } from "sealbox/sqlite";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { durable, firstPending } from "../../../test/support/durable.ts";
import { scratch } from "../../../test/support/files.ts";
import {
  ALLOW,
  answerRepeat,
  describeToolThatThrows,
  killedAt,
  retriedAfter,
  sameHeldAndLetGo,
  until,
} from "../replays.ts";
import { call, usage } from "./script.ts";
import { agentsOf } from "./stored-run.js";

/** Agents and tools that keep nothing, as those of a new process. `during` may make a call hang. */
function kit(effects, during = () => {}) {
  const effect = (what) => effects.push(what) && during(what);
  const isResult = ({ type }) => /_result$|_output$/.test(type);
  /** It makes the calls of each turn, and then says what they gave. */
  const agent = (name, turns, options) => {
    const respond = async ({ request }) => {
      const results = [request.input].flat().filter(isResult);
      const turn = turns.findIndex(([first]) => !results.some(({ callId }) => callId === first.callId));
      await effect(`${name} ${turn < 0 ? "answers" : turn}`);
      const said = results.map(({ output }) => output.text ?? output[0].stdout).join("; ");
      return { usage: usage(), output: turns[turn] ?? [assistantMessage(`${name}: ${said}`)] };
    };
    const model = new ScriptedModel(Array.from({ length: 9 }, () => modelResponder(respond)));
    return new Agent({ name, model, tools: [act("write", true), act("read", false)], ...options });
  };
  const act = (name, needsApproval, options) =>
    tool({
      name,
      needsApproval,
      description: name,
      parameters: z.object({ file: z.string() }),
      async execute({ file }) {
        await effect(`${name} ${file}`);
        return `${name} ${file}`;
      },
      ...options,
    });
  return { agent, act, effect };
}

const [read, write] = ["read", "write"].map((name) => (file) => call(name, { file }));
const running = (build, options) => (effects, during) => async (ctx) =>
  (await runAgent(ctx, build(kit(effects, during)), "go", options)).finalOutput;

const writer = ({ agent }) =>
  agent("writer", [[read("a"), read("b")], [write("c"), write("no")], [write("d")]]);
const above = (name, build, options) => (parts) => {
  const below = build(parts);
  const tools = [below.asTool({ toolName: below.name, ...options }), parts.act("read", false)];
  return parts.agent(name, [[call(below.name, { input: "go" }), read(name)]], { tools });
};

describe("held, or let go at every wait", () => {
  test.each([
    ["parallel tools and approvals", writer],
    ["a streamed run", writer, { onEvent() {} }],
    ["agent tools at depth three", above("lead", above("middle", writer))],
    ["a streamed agent tool", above("lead", writer, { onStream() {} })],
    [
      "a handoff",
      (parts) =>
        parts.agent("lead", [[read("x")], [call("transfer_to_writer", {})]], { handoffs: [writer(parts)] }),
    ],
  ])("%s", async (_, build, options) => {
    const { value, effects, asked } = await sameHeldAndLetGo(running(build, options));
    expect(value).toMatch(/read a; read b; write c; .*not that.*; write d/);
    expect([effects, asked]).toEqual([[...new Set(effects)], ["Publish", "write", "write", "write"]]);
  });

  test("two calls of one agent tool, of which one has ended when the other asks", async () => {
    const build = ({ agent }) => {
      const tools = [agent("quick", [[read("a")]]), agent("slow", [[write("b")], [write("c")]])].map((each) =>
        each.asTool({ toolName: each.name }),
      );
      return agent("lead", [[call("quick", { input: "1" }), call("slow", { input: "2" })]], { tools });
    };
    expect((await sameHeldAndLetGo(running(build))).value).toBe(
      "lead: quick: read a; slow: write b; write c",
    );
  });

  test("a shell call, and a tool that timed out", async () => {
    const build = ({ agent, act, effect }) => {
      const run = async () => ({
        output: [{ stdout: `${effect("ls")}`, stderr: "", outcome: { type: "timeout" } }],
      });
      const slow = act("slow", false, { timeoutMs: 1, execute: () => new Promise(() => effect("slow")) });
      const ls = { type: "shell_call", callId: "s", status: "completed", action: { commands: ["ls"] } };
      const tools = [shellTool({ shell: { run } }), slow, act("write", true)];
      return agent("worker", [[ls], [call("slow", { file: "a" })], [write("b")]], { tools });
    };
    const { value, effects } = await sameHeldAndLetGo(running(build));
    expect([value, effects.slice(0, 2)]).toEqual([expect.stringContaining("timed out"), ["ls", "slow"]]);
  });

  test.each(["inside", "outside"])("a session that is made %s the body has each item once", async (where) => {
    const { value } = await sameHeldAndLetGo((effects) => {
      const outside = new MemorySession();
      return async (ctx) => {
        const session = where === "inside" ? new MemorySession() : outside;
        for (const file of ["a", "b"])
          await runAgent(ctx, kit(effects).agent(file, [[write(file)]]), file, { session });
        return (await session.getItems()).map(({ type }) => type).join();
      };
    });
    expect(value).toBe(Array(2).fill("message,function_call,function_call_result,message").join());
  });

  test("a model's failure that the body has caught", async () => {
    const { value, effects } = await sameHeldAndLetGo((effects) => (ctx) => {
      const failing = kit(effects, () => Promise.reject(new RangeError("no quota"))).agent("broken", []);
      return runAgent(ctx, failing, "go").catch(String);
    });
    expect([value, effects]).toEqual(["RangeError: no quota", ["broken answers"]]);
  });
});

describe.each([
  ["at the top", writer],
  ["in an agent tool", above("lead", writer)],
])("killed %s", (_, build) => {
  const ofWriter = (effects) => effects.filter((effect) => !effect.startsWith("lead"));

  test("a model call in flight is made again, and nothing before it", async () => {
    const { top, effects, runtime } = await killedAt("writer 2", running(build));
    expect(await top.result()).toContain("read a; read b; write c; write no; write d");
    expect([ofWriter(effects), runtime.inbox.list()]).toEqual([
      ["writer 2", "write d", "writer answers"],
      [],
    ]);
  });

  test.each([
    [ALLOW, ["read b"], "read a; read b;"],
    [{ behavior: "deny" }, [], "read a; This call may have run"],
  ])("a tool in flight asks whatever the policy allows: %j", async (answer, again, told) => {
    const killed = await killedAt("read b", running(build));
    const { effects, runtime } = killed;
    expect(await answerRepeat(killed, answer)).toContain(told);
    expect(effects.filter((effect) => effect.startsWith("read"))).toEqual(again);
    expect(runtime.meter.total().calls).toBe(build === writer ? 4 : 6);
  });
});

test("a tool that cannot be recorded asks after a restart", async () => {
  const build = ({ agent, act }) =>
    agent("worker", [[read("a")]], { tools: [Object.freeze(act("read", false))] });
  const { pending, effects } = await killedAt("worker answers", running(build));
  expect([(await pending()).body, effects]).toEqual([expect.stringContaining("may have run"), []]);
});

test("a retry makes the model call that failed again, and no other call", async () => {
  const { value, repeated } = await retriedAfter("writer 2", running(writer));
  expect([value, repeated]).toEqual([expect.stringContaining("write d"), ["writer 2"]]);
});

describeToolThatThrows(
  running(({ agent, act }) =>
    agent("worker", [[read("b")]], { tools: [act("read", false, { errorFunction: null })] }),
  ),
);

test("a run that format 2 left waiting goes on, also past a further restart", async () => {
  const file = path.join(scratch(), "sealbox.db");
  copyFileSync(path.join(import.meta.dirname, "format-2.db"), file);
  const ran = [];
  const { open } = durable(() => () => sqliteStore(file), { agents: agentsOf(ran) });
  let runtime;
  for (const waiting of ["b", "c"]) {
    await runtime?.suspend();
    runtime = await open();
    const request = await firstPending(runtime);
    expect(request.input).toEqual({ file: waiting });
    runtime.agent("top").resume();
    await runtime.inbox.answer(request.id, ALLOW);
    if (waiting === "b") await firstPending(runtime);
  }
  expect([await runtime.agent("top").result(), ran]).toEqual([
    ["0 files", "3 files"],
    ["b", "model", "c", "model"],
  ]);
  expect([runtime.inbox.list().length, runtime.meter.total().calls]).toEqual([2, 5]);
});

test("a tool that a suspend aborts asks before it runs again", async () => {
  const effects = [];
  const top = running(({ agent, act }) => {
    const execute = (_input, _context, { signal }) =>
      new Promise(
        (_, reject) => effects.push("read") && signal.addEventListener("abort", () => reject(signal.reason)),
      );
    return agent("worker", [[read("a")]], { tools: [act("read", false, { execute })] });
  })(effects);
  const { open, clock } = durable(undefined, { agents: { top } });
  const first = await open();
  first.spawn("top", { id: "top" });
  await until(() => effects.includes("read"));
  await Promise.all([first.suspend(), clock.advance(60_000)]);
  const runtime = await open();
  runtime.agent("top").resume();
  expect([(await firstPending(runtime)).body, effects]).toEqual([
    expect.stringContaining("may have run"),
    ["worker 0", "read"],
  ]);
});
