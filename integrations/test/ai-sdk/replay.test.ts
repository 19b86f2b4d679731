import { APICallError, generateText, streamText, tool } from "ai";
import { defineAgent } from "sealbox";
import { askUserTool, chatAgent, delegateTool, withContext } from "sealbox/ai-sdk";
import { replayTest } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { bytesWritten } from "../../../test/support/bytes-written.js";
import { durable } from "../../../test/support/durable.ts";
import { Mock, runners, say, scripted, use, writer } from "./script.ts";
import { ALLOW, deployed, until } from "./support.ts";

/** Numbers below `n` that depend only on the seed and the words. */
function pick(n, ...words) {
  let state = 2166136261;
  for (const char of words.join("|")) state = Math.imul(state ^ char.charCodeAt(0), 16777619);
  return ((state >>> 8) + (state >>> 20)) % n;
}

/** An agent made from a seed. Its model's replies depend on the whole prompt, and `seen` gets all that really runs. */
function programOf(seed, seen) {
  const replyTo = (prompt) => {
    const words = JSON.stringify(prompt);
    seen.push(`model ${words}`);
    const step = prompt.filter(({ role }) => role === "assistant").length;
    const text = say(`reply ${pick(1000, seed, words)}.`);
    if (step > pick(3, seed, JSON.stringify(prompt[0]))) return [text];
    const call = (index) => {
      const name = ["write", "write", "fail", "ask", "delegate", "unknown"][pick(6, seed, words, index)];
      const word = `w${pick(3, seed, index, words)}`;
      // Some providers repeat ids, and some inputs are wrong.
      return use(
        name,
        word === "w0" && index ? {} : { file: word, question: word, task: word },
        `call_${index}`,
      );
    };
    return [text, ...Array.from({ length: 1 + pick(2, words, seed) }, (_, index) => call(index))];
  };
  const model = new Mock({
    doGenerate: (params) => scripted([replyTo(params.prompt)]).doGenerate(params),
    doStream: (params) => scripted([replyTo(params.prompt)]).doStream(params),
  });
  const note = ({ file }) => seen.push(`tool ${file}`) && `wrote ${file}`;
  const tools = {
    write: writer({ execute: note }).write,
    fail: writer({ execute: (input) => Promise.reject(new RangeError(note(input))) }).write,
    ask: askUserTool(),
    delegate: delegateTool((ctx) => ctx.tool("pack", { file: ctx.input }, note)),
  };
  const run = (ctx, prompt) =>
    Object.values(runners)[pick(3, prompt, seed)](withContext(ctx, { model, tools }), prompt);
  const shapes = [
    async (ctx) => [await run(ctx, "same"), await run(ctx, "same")],
    (ctx) => Promise.all([run(ctx, "a"), run(ctx, "b"), run(ctx, "a")]),
    async (ctx) => [await ctx.step("draft", () => run(ctx, "draft")), await run(ctx, "polish")],
    async (ctx) => {
      const texts = [...(ctx.restored ?? [])];
      while (texts.length < 3) {
        texts.push(await run(ctx, "round"));
        await ctx.checkpoint(texts);
      }
      return texts;
    },
    async (ctx) => {
      const texts = [];
      for await (const mail of ctx.receive()) {
        texts.push(await run(ctx, mail.text));
        mail.reply(texts.join());
        if (texts.length === 2) return texts;
      }
    },
  ];
  return shapes[seed % shapes.length];
}

/** The same for a request, whenever it is asked. */
const answerTo = (seed, { kind, input }) => {
  if (kind === "question") return { ...ALLOW, answers: { answer: "teal" } };
  return [ALLOW, { ...ALLOW, message: "Careful." }, { behavior: "deny", message: "No." }][
    pick(3, seed, input.file)
  ];
};

/** Answers one request at a time, once nothing else happens. With `letGo`, another process takes over before each. */
async function play(seed, letGo) {
  const seen = [];
  const { open, log } = durable(undefined, { agents: { top: programOf(seed, seen) }, onDiverge: "fail" });
  let runtime = await open();
  const top = runtime.spawn("top", { id: "top" });
  for (const text of ["hello", "hello"]) top.send(text);
  const settle = async () => {
    for (let before; before !== runtime.mailbox.seq + seen.length; ) {
      before = runtime.mailbox.seq + seen.length;
      await runtime.inbox.rules.revoke("flush");
      for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
    }
  };
  for (await settle(); runtime.inbox.list({ status: "pending" }).length > 0; await settle()) {
    const [request] = runtime.inbox.list({ status: "pending" });
    if (letGo) {
      await runtime.suspend();
      runtime = await open();
      runtime.agent("top").resume();
    }
    await runtime.inbox.answer(request.id, answerTo(seed, request));
  }
  const value = await runtime.agent("top").result();
  const messages = (await log()).map(({ message }) => message);
  const of = (wanted) => messages.filter(({ kind }) => kind === wanted);
  return {
    value,
    seen: seen.toSorted(),
    bill: runtime.meter.total(),
    text: [...of("text").flatMap(({ text }) => [...text])].sort().join(""),
    tools: of("tool_call_started")
      .map(({ tool_name }) => tool_name)
      .sort(),
    asked: runtime.inbox.list().length,
  };
}

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 15) }, (_, seed) => seed);

test.each(SEEDS)(
  "program %i has the same calls, tools, bill and text when it is let go at every request",
  async (seed) => {
    const held = await play(seed, false);
    expect(held.bill.calls).toBe(held.seen.filter((each) => each.startsWith("model")).length);
    expect(await play(seed, true)).toEqual(held);
  },
);

test.each(SEEDS.slice(0, SEEDS.length / 3))("program %i passes replayTest", async (seed) => {
  const answers = (request) => answerTo(seed, request);
  const { outcome, replays } = await replayTest(programOf(seed, []), { answers, mail: ["hello", "hello"] });
  expect([outcome.status, replays > 3]).toEqual(["completed", true]);
});

test("a chat passes replayTest", async () => {
  const model = new Mock({
    doStream({ prompt }) {
      const reply =
        prompt.at(-1).role === "user" ? use("write", { file: "a" }) : say(`${prompt.length} seen`);
      return scripted([[reply]]).doStream({ prompt });
    },
  });
  const chat = chatAgent({ model, tools: { write: writer().write } });
  const { replays } = await replayTest(chat, { input: "hi", mail: ["one", "one", "two"] });
  expect(replays).toBeGreaterThan(10);
});

/** Runs `body`, restarts after it, and gives what it gave each time. */
async function twice(body, options) {
  const gave = [];
  const top = async (ctx) => {
    gave.push(await body(ctx));
    await ctx.permit({ tool: "Publish" });
  };
  const session = await deployed({ top }, options);
  await session.pending();
  await session.deploy();
  await session.answer();
  await session.top().result();
  return { gave, session };
}

const refusal = (isRetryable) =>
  new APICallError({
    message: "Overloaded",
    url: "http://127.0.0.1/",
    requestBodyValues: {},
    statusCode: 529,
    responseHeaders: { "retry-after-ms": "1" },
    isRetryable,
  });

/** A model that throws in place of each reply that is an error. */
function flaky(replies) {
  const model = scripted(replies.filter((reply) => !(reply instanceof Error)));
  const calls = [];
  const wrap = (method) => (params) => {
    const reply = replies[calls.push(params) - 1];
    return reply instanceof Error ? Promise.reject(reply) : model[method](params);
  };
  return Object.assign(new Mock({ doGenerate: wrap("doGenerate"), doStream: wrap("doStream") }), { calls });
}

describe.each(Object.entries(runners))("%s", (_, run) => {
  test("the SDK's own retry goes the same way in a replay", async () => {
    const model = flaky([refusal(true), [say("ok")]]);
    const { gave } = await twice((ctx) => run(withContext(ctx, { model })));
    expect([gave, model.calls.length]).toEqual([["ok", "ok"], 2]);
  });

  test("a retry of the agent takes the reply that the SDK's own retry had got", async () => {
    const model = flaky([refusal(true), [use("write", { file: "a" })], refusal(false), [say("ok")]]);
    const { ran, write } = writer();
    const top = async (ctx) => (await run(withContext(ctx, { model, tools: { write } }))) || Promise.reject();
    const { client, ...session } = await deployed({ top }, { policy: { mode: "allow" } });
    expect((await session.top().wait()).status).toBe("failed");
    const retried = await client.session("s").retry("top");
    expect([(await client.session("s").wait(retried)).value, ran, model.calls.length]).toEqual([
      "ok",
      ["a"],
      4,
    ]);
  });
});

test.each([{}, { retry: { attempts: 2 } }])(
  "with %j, a provider's error has its class both times",
  async (options) => {
    const model = flaky([refusal(false)]);
    const { gave } = await twice((ctx) =>
      runners
        .generateText(withContext(ctx, { model, ...options }))
        .catch((error) => [APICallError.isInstance(error), error instanceof APICallError, error.statusCode]),
    );
    expect([gave, model.calls.length]).toEqual([Array(2).fill([true, true, 529]), 1]);
  },
);

test.each([
  [
    "ends with an error",
    (controller) => [controller.enqueue({ type: "error", error: refusal(false) }), controller.close()],
  ],
  ["breaks off", (controller) => controller.error(refusal(false))],
])("a stream that %s is replayed piece by piece, and not paid for again", async (_, end) => {
  const parts = [
    { type: "text-start", id: "0" },
    ...["He", "llo"].map((delta) => ({ type: "text-delta", id: "0", delta })),
  ];
  const doStream = async () => {
    const left = [...parts];
    const pull = (controller) => void (left.length > 0 ? controller.enqueue(left.shift()) : end(controller));
    return { stream: new ReadableStream({ pull }, { highWaterMark: 0 }) };
  };
  const model = new Mock({ doStream });
  const { gave } = await twice(async (ctx) => {
    const got = [];
    const onError = ({ error }) => void got.push(APICallError.isInstance(error));
    try {
      for await (const piece of streamText({ ...withContext(ctx, { model }), prompt: "go", onError })
        .textStream)
        got.push(piece);
    } catch (error) {
      onError({ error });
    }
    return got.toSorted();
  });
  expect([gave, model.doStreamCalls.length]).toEqual([Array(2).fill(["He", "llo", true]), 1]);
});

test("what the body does with each piece of a stream is done once", async () => {
  const model = scripted([[say("abc")]]);
  const { session } = await twice(async (ctx) => {
    const onChunk = ({ chunk }) => chunk.type === "text-delta" && ctx.emit("chunk", chunk.text);
    for await (const piece of streamText({ ...withContext(ctx, { model }), prompt: "go", onChunk })
      .textStream)
      ctx.emit("piece", piece);
  });
  expect((await session.log()).filter(({ message }) => message.kind === "custom")).toHaveLength(6);
});

describe("runs that differ only in their instructions", () => {
  const model = new Mock({
    doGenerate: ({ prompt }) => scripted([[say(`as ${prompt[0].content}`)]]).doGenerate({ prompt }),
  });
  const panel = (roles) => ({
    async top(ctx) {
      const ask = (system) => generateText({ ...withContext(ctx, { model }), system, prompt: "Review it." });
      const results = await Promise.all(roles.map(ask));
      await ctx.permit({ tool: "Publish" });
      return results.map(({ text }) => text);
    },
  });

  test.each([
    [["a", "b"], ["b", "a"], 2],
    [["a"], ["new", "a"], 2],
    [["a", "b"], ["c", "d"], 4],
  ])("%j deployed as %j each get their own reply", async (before, after, calls) => {
    const session = await deployed(panel(before));
    await session.pending();
    await session.deploy(panel(after));
    await session.answer();
    expect(await session.top().result()).toEqual(after.map((role) => `as ${role}`));
    expect(session.runtime.meter.total().calls).toBe(calls);
  });
});

test.each([
  ["a tool that waits", use("write", { file: "b" })],
  ["a sub-agent", use("delegate", { task: "pack it" })],
])("a run under a new prompt has diverged when it comes to %s of the old one", async (_, call) => {
  const model = scripted([[use("delegate", { task: "pack" })], [use("write", { file: "a" })], [call]]);
  const { ran, write } = writer();
  const tools = {
    write,
    delegate: delegateTool(defineAgent({ name: "packer", run: () => ran.push("packer") })),
  };
  const code = (prompt) => ({
    top: (ctx) => runners.generateText(withContext(ctx, { model, tools }), prompt),
  });
  const session = await deployed(code("Order 7"), { onDiverge: "fail" });
  await session.pending();
  await session.deploy(code("Fill order 7"));
  await expect(session.top().result()).rejects.toMatchObject({ code: "diverged" });
  expect(ran).toEqual(["packer"]);
});

test("a retry of the agent does not start again a sub-agent whose failure the model has read", async () => {
  const model = flaky([[use("delegate", { task: "pack" })], refusal(false), [say("ok")]]);
  let runs = 0;
  const tools = { delegate: delegateTool(() => Promise.reject(new Error(`no boxes ${++runs}`))) };
  const { client, top } = await deployed({
    top: (ctx) => runners.generateText(withContext(ctx, { model, tools })),
  });
  await top().wait();
  const session = client.session("s");
  expect([(await session.wait(await session.retry("top"))).value, runs]).toEqual(["ok", 1]);
  expect(JSON.stringify(model.calls[2].prompt)).toContain("no boxes 1");
});

test("a tool's result that cannot be kept is handed over, and after a restart it may have run", async () => {
  class Receipt {
    paid = true;
  }
  const model = scripted([[use("pay", {})], [use("write", { file: "a" })]]);
  const tools = {
    pay: tool({ inputSchema: z.object({}), execute: () => new Receipt() }),
    write: writer().write,
  };
  const top = (ctx) => runners.generateText(withContext(ctx, { model, tools }));
  const session = await deployed({ top }, { policy: { allow: ["pay"] } });
  await session.pending();
  expect(model.saw()).toContain('"paid":true');
  await session.deploy();
  await until(() =>
    session.runtime.inbox.list({ status: "pending" }).some(({ why }) => /may have run/.test(why)),
  );
});

test("the bytes that a run writes are linear in its replies", async () => {
  const written = async (count) => {
    const reply = [say("x".repeat(2000)), use("write", { file: "a" })];
    const model = scripted([...Array(count).fill(reply), [say("done")]]);
    const settings = { prompt: "go", stopWhen: () => false };
    const top = async (ctx) =>
      (await generateText({ ...withContext(ctx, { model, tools: { write: writer().write } }), ...settings }))
        .text;
    const { open, connect } = durable(undefined, { agents: { top }, policy: { mode: "allow" } });
    const store = connect();
    const bytes = bytesWritten(store);
    expect(await (await open({ store })).spawn("top").result()).toBe("done");
    return bytes() / count;
  };
  const [short, long] = [await written(20), await written(80)];
  expect([short > 2000, long / short < 1.05]).toEqual([true, true]);
});

test("calls with one id in one reply each run once, with their own input", async () => {
  const model = scripted([["a", "b", "a"].map((file) => use("write", { file }, "call_0")), [say("done")]]);
  const { ran, write } = writer();
  const body = (ctx) => runners.generateText(withContext(ctx, { model, tools: { write }, id: "run" }));
  const { gave } = await twice(body, { policy: { allow: ["write"] } });
  expect([gave, ran.toSorted()]).toEqual([
    ["done", "done"],
    ["a", "a", "b"],
  ]);
});
