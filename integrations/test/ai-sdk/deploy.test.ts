import { copyFileSync } from "node:fs";
import path from "node:path";
import { tool } from "ai";
import { defineAgent, openRuntime } from "sealbox";
import { checkpoint, delegateTool, restored, withContext } from "sealbox/ai-sdk";
import { sqliteStore } from "sealbox/sqlite";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { scratch } from "../../../test/support/files.ts";
import { runners, say, scripted, start, use, writer } from "./script.ts";
import { agentsOf, policy } from "./stored-run.js";
import { ALLOW, deployed, underWorker, until } from "./support.ts";

const run = runners.generateText;
const cents = z.object({ cents: z.number(), currency: z.string().default("eur") });

describe.each(["generateText", "streamText"])("D3 a run of %s that waits for an approval", (name) => {
  test.each([
    ["instructions", { system: "Be terse." }],
    ["prompt, if it has an id", { prompt: "Fill order 7", id: "order" }],
    ["model", { modelId: "newer" }],
    ["way to call the model", { runner: name === "streamText" ? "generateText" : "streamText" }],
    ["default of a tool", { schema: cents.extend({ currency: z.string().default("usd") }) }],
    ["schema, which refuses the recorded input", { schema: z.object({ euros: z.number() }) }],
    ["tool list", { without: ["Charge", "delegate"] }],
  ])("repeats nothing after a change of its %s", async (_, change) => {
    const ran = [];
    const code = (
      model,
      { system = "Be brief.", prompt = "Order 7", runner = name, schema = cents, without = [] },
    ) => {
      const does = (name, inputSchema) =>
        tool({ inputSchema, execute: () => ran.push(name) && `${name} done` });
      const tools = {
        Charge: does("Charge", schema),
        delegate: delegateTool("worker"),
        Ship: does("Ship", z.object({})),
      };
      for (const name of without) delete tools[name];
      return {
        top: (ctx) =>
          runners[runner]({ ...withContext(ctx, { model, tools, id: change.id }), system }, prompt),
        worker: () => ran.push("worker") && "packed",
      };
    };
    const old = scripted([
      [say("Charging."), use("Charge", { cents: 5 })],
      [use("delegate", { task: "pack" })],
      [use("Ship", {})],
    ]);
    const session = await deployed(code(old, {}), { policy: { allow: ["Charge"] }, onDiverge: "fail" });
    await session.pending();
    const model = scripted([[say("shipped")]], change.modelId && { modelId: change.modelId });
    await session.deploy(code(model, change));
    await session.answer();
    expect([await session.top().result(), ran]).toEqual(["shipped", ["Charge", "worker", "Ship"]]);
    expect([session.runtime.inbox.list().length, model.prompts.length]).toEqual([1, 1]);
    expect(model.saw()).toMatch(
      new RegExp(
        `${change.system ?? "brief"}.*${change.prompt ?? "Order"}.*Charging.*Charge done.*packed.*Ship done`,
      ),
    );
    const [{ tools }] = [...model.doGenerateCalls, ...model.doStreamCalls];
    expect(tools).toHaveLength(change.without ? 1 : 3);
  });
});

test.each([
  ["removed", () => ({}), /has been removed/],
  [
    "given another meaning",
    (more) => ({ write: { ...more, inputSchema: z.object({ file: z.string().transform((f) => `/${f}`) }) } }),
    /has changed/,
  ],
])("D3 a waiting call whose tool was %s does not run, and the model is told", async (_, toolsOf, told) => {
  const model = scripted([[use("write", { file: "a" })], [say("done")]]);
  const { ran, write } = writer();
  const code = (tools) => ({ top: (ctx) => run(withContext(ctx, { model, tools })) });
  const session = await deployed(code({ write }));
  await session.pending();
  await session.deploy(code(toolsOf(write)));
  await session.answer();
  await session.top().result();
  expect([ran, model.saw()]).toEqual([[], expect.stringMatching(told)]);
});

test("finished runs with ids are played under new prompts, and a question is not asked again", async () => {
  const model = scripted([[say("one")], [say("two")]]);
  const code = (word) => [
    defineAgent({
      name: "top",
      async run(ctx) {
        await ctx.request({ kind: "plan", title: "Plan", body: "Write two drafts." });
        const drafts = await Promise.all(
          [1, 2].map((n) => run(withContext(ctx, { model, id: `draft ${n}` }), `${word} ${n}`)),
        );
        return ctx.tool("Publish", drafts, () => drafts, { callId: "publish" });
      },
    }),
  ];
  const session = await deployed(code("Draft"), { onDiverge: "fail" });
  await session.answer();
  await session.pending();
  await session.deploy(code("Write"));
  await session.answer();
  expect([await session.top().result(), session.runtime.inbox.list().length]).toEqual([["one", "two"], 2]);
});

describe.each(["generateText", "streamText"])(
  "D2 a bare function whose finished %s gets another prompt",
  (name) => {
    /** The first run charges 5 cents. After the deploy, the model goes on with `replies`. */
    async function reworded(replies, { named, ...options } = {}) {
      const charged = [];
      const model = scripted([[use("Charge", { cents: 5 })], [say("one")], ...replies]);
      const tools = {
        Charge: tool({ inputSchema: cents, execute: (input) => charged.push(input.cents) }),
        Ship: tool({ inputSchema: z.object({}), execute: () => "shipped" }),
      };
      const code = (prompt, waits) => ({
        async top(ctx) {
          const text = await runners[name](
            withContext(ctx, { model, tools, id: named ? prompt : undefined }),
            prompt,
          );
          if (waits) await ctx.interrupt("finished");
          return text;
        },
      });
      const session = await deployed(code("Order 7", true), { policy: { allow: ["Charge"] }, ...options });
      await session.top().wait();
      await session.deploy(code("Order 8"));
      return { session, charged, model, code };
    }
    const chargesAgain = () => [[use("Charge", { cents: 5 })], [say("two")]];

    test("asks before it makes the same call again, and only once across restarts", async () => {
      const { session, charged, code } = await reworded(chargesAgain());
      expect((await session.pending()).data.diverged.recorded).toContain("Charge");
      await session.deploy(code("Order 8"));
      await until(() => session.runtime.tree.status("top") === "waiting");
      expect(charged).toEqual([5]);
      await session.answer();
      expect([await session.top().result(), charged, session.runtime.inbox.list().length]).toEqual([
        "two",
        [5, 5],
        1,
      ]);
    });

    test("with onDiverge fail, repeats nothing", async () => {
      const { session, charged } = await reworded(chargesAgain(), { onDiverge: "fail" });
      await expect(session.top().result()).rejects.toMatchObject({ code: "diverged" });
      expect(charged).toEqual([5]);
    });

    test("has diverged also if the model gives the tool another input", async () => {
      const { session, charged } = await reworded([[use("Charge", { cents: 6 })]], { onDiverge: "fail" });
      await expect(session.top().result()).rejects.toMatchObject({ code: "diverged" });
      expect(charged).toEqual([5]);
    });

    test("goes on with its next item if each run has an id", async () => {
      const { session, charged } = await reworded(chargesAgain(), { named: true });
      expect([await session.top().result(), charged]).toEqual(["two", [5, 5]]);
      expect(session.runtime.inbox.list()).toEqual([]);
    });

    test.each(["Order 8", "Fill order 8"])(
      "is not given the earlier item's replies when it resumes with %j",
      async (prompt) => {
        const { session, charged, code, model } = await reworded([[use("Ship", {})], [say("two")]]);
        await session.pending();
        await session.deploy(code(prompt));
        await session.answer();
        expect([await session.top().result(), charged, model.prompts.length]).toEqual(["two", [5], 4]);
      },
    );
  },
);

test("a run for a new mail is not given the reply to an earlier one", async () => {
  const model = scripted([[say("one")], [say("two")]]);
  const top = defineAgent({
    name: "top",
    async run(ctx) {
      for await (const mail of ctx.receive()) mail.reply(await run(withContext(ctx, { model }), mail.text));
    },
  });
  const session = await deployed([top]);
  await session.top().ask("first");
  await session.deploy();
  expect((await session.top().ask("second")).reply).toBe("two");
});

test("a run in parallel that had no reply yet does not take another's", async () => {
  const [first, second] = [scripted([[say("a1")], [say("a2")]]), scripted([[say("b1")], [say("b2")]])];
  let restarted = false;
  const top = defineAgent({
    name: "top",
    run(ctx) {
      const call = (model, prompt) => run(withContext(ctx, { model }), prompt);
      const a = call(first, "a1").then(async () => {
        if (!restarted) await ctx.permit({ tool: "Wait", callId: "w" });
        return call(first, "a2");
      });
      const b = call(second, "b1")
        .then(() => ctx.step("between", () => 0))
        .then(() => call(second, "b2"));
      return Promise.all([a, b]);
    },
  });
  const session = await deployed([top]);
  await vi.waitUntil(() => second.prompts.length === 2 && session.runtime.meter.total().calls === 3);
  await session.runtime.inbox.rules.revoke("flush");
  restarted = true;
  await session.deploy();
  expect(await session.top().result()).toEqual(["a2", "b2"]);
});

test("a loop that begins each round with a checkpoint keeps that round's replies", async () => {
  const model = scripted([[use("write", { file: "a" })], [say("done")]]);
  const top = async (ctx) => {
    await checkpoint(ctx, restored(ctx) ?? 0);
    return run(withContext(ctx, { model, tools: { write: writer().write } }));
  };
  const session = await deployed({ top });
  await session.pending();
  await session.deploy();
  await session.answer();
  expect([await session.top().result(), model.prompts.length]).toEqual(["done", 2]);
});

test.each(["Be brief.", "Be terse."])(
  "a run stored in format 1 goes on with the instructions %j",
  async (system) => {
    const file = path.join(scratch(), "stored.db");
    copyFileSync(path.join(import.meta.dirname, "format-1.db"), file);
    const [store, ran] = [sqliteStore(file), []];
    const resume = async () => {
      const opened = await openRuntime({ store, session: "s", policy, agents: agentsOf(ran, system) });
      opened.agent("top").resume();
      return opened;
    };
    const first = await resume();
    await until(() => first.tree.get("top").waiting_for === "person");
    await first.suspend();
    const runtime = await resume();
    await runtime.inbox.answer(runtime.inbox.list({ status: "pending" })[0].id, ALLOW);
    expect([await runtime.agent("top").result(), ran]).toEqual(["shipped", ["Ship", "model"]]);
    await runtime.close();
    await store.close();
  },
);

test("T5 a retry pays for no finished model call, and runs no tool or child that the model has answered", async () => {
  const model = scripted([
    [use("write", { file: "a" }), use("delegate", { task: "pack" })],
    [use("delegate", { task: "send" })],
    undefined,
    [say("done")],
  ]);
  const ran = [];
  const { write } = writer({ execute: () => Promise.reject(new Error(`disk full ${ran.push("write")}`)) });
  const agents = {
    top: (ctx) => run(withContext(ctx, { model, tools: { write, delegate: delegateTool("worker") } })),
    worker: (ctx) => ran.push(ctx.input),
  };
  const { client, top } = await deployed(agents, { record: true, policy: { mode: "allow" } });
  expect((await top().wait()).status).toBe("failed");
  const session = client.session("s");
  expect((await session.wait(await session.retry("top"))).value).toBe("done");
  expect([ran.toSorted(), model.prompts.length]).toEqual([["pack", "send", "write"], 4]);
  expect(model.saw()).toContain("disk full");
});

test("D6 a worker lets go of an agent whose delegate waits for a person", async () => {
  const model = scripted([
    [use("delegate", { task: "write" })],
    [use("write", { file: "a" })],
    [say("written")],
    [say("done")],
  ]);
  const { ran, write } = writer();
  const worker = defineAgent({
    name: "worker",
    run: (ctx) => run(withContext(ctx, { model, tools: { write } })),
  });
  const top = (ctx) => run(withContext(ctx, { model, tools: { delegate: delegateTool(worker) } }));
  const { session, letGo, pending, answer } = await underWorker({ top });
  const request = await pending();
  await letGo();
  await answer(request);
  expect([(await session.wait("top")).value, ran, model.prompts.length]).toEqual(["done", ["a"], 4]);
});

describe("delegateTool with a definition", () => {
  async function delegate(input, ...written) {
    const model = scripted([...written.map((each) => [use("delegate", each)]), [say("done")]]);
    const got = [];
    const tools = {
      delegate: delegateTool(defineAgent({ name: "review", input, run: (ctx) => got.push(ctx.input) })),
    };
    await start()
      .spawn((ctx) => run(withContext(ctx, { model, tools })))
      .result();
    return { got, saw: model.saw(), schema: model.doGenerateCalls[0].tools[0].inputSchema };
  }

  test("offers its input's schema, and tells the model which field is wrong", async () => {
    const input = z.object({ file: z.string(), line: z.number().transform((line) => line + 1) });
    const { got, saw, schema } = await delegate(input, { file: "a", line: "x" }, { file: "a", line: 1 });
    expect(schema).toMatchObject({ properties: { line: { type: "number" } }, required: ["file", "line"] });
    expect([got, saw]).toEqual([
      [{ file: "a", line: 2 }],
      expect.stringMatching(/Invalid input of agent.*line: /),
    ]);
  });

  test("offers an input that is no object as the field task", async () => {
    const { got, schema } = await delegate(z.array(z.string()), { task: ["a"] });
    expect([got, schema]).toMatchObject([
      [["a"]],
      { type: "object", properties: { task: { type: "array" } } },
    ]);
  });
});
