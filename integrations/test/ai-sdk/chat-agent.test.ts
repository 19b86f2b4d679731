import { chatAgent, withContext } from "sealbox/ai-sdk";
import { describe, expect, test, vi } from "vitest";
import { bytesWritten } from "../../../test/support/bytes-written.js";
import { durable } from "../../../test/support/durable.ts";
import { Mock, runners, say, scripted, start, use, writer } from "./script.ts";
import { ALLOW, deployed, underWorker, until } from "./support.ts";

/** The last prompt, with one word or phrase for each message. */
const lastPrompt = (model) =>
  model.prompts.at(-1).map(({ content }) => {
    const [part] = content;
    return typeof content === "string" ? content : (part.text ?? part.output?.value ?? part.toolName);
  });
const ask = async (handle, text) => (await handle.ask(text)).reply;

test("each mail is answered and streamed, with the earlier turns in view", async () => {
  const model = scripted([[say("hi")], [use("write", { file: "a" })], [say("two")], [say("three")]]);
  const runtime = start({ policy: { mode: "allow" } });
  const body = chatAgent({ model, tools: { write: writer().write }, instructions: "Be kind." });
  const chat = runtime.spawn(body, { input: "hello" });
  expect([await ask(chat, "second"), await ask(chat, " ")]).toEqual(["two", "three"]);
  expect(lastPrompt(model)).toEqual([
    "Be kind.",
    "hello",
    "hi",
    "second",
    "write",
    "wrote a",
    "two",
    "(empty message)",
  ]);
  expect(
    runtime
      .sent("text")
      .map(({ text }) => text)
      .join(""),
  ).toBe("hitwothree");
});

test("mails that wait together get a turn each, and historyTurns bounds what the model sees", async () => {
  const model = scripted([[say("1")], [say("2")], [say("3")]]);
  const chat = start().spawn(chatAgent({ model, historyTurns: 1 }));
  expect(await Promise.all(["a", "b", "c"].map((text) => ask(chat, text)))).toEqual(["1", "2", "3"]);
  expect(lastPrompt(model)).toEqual(["b", "2", "c"]);
});

test("a turn that fails is answered with an id, and the conversation goes on without it", async () => {
  const model = scripted([[say("fine")]]);
  vi.spyOn(model, "doStream").mockRejectedValueOnce(new Error("prompt is too long"));
  const chat = start().spawn(chatAgent({ model }));
  expect(await ask(chat, "poison")).toMatch(
    /^This message could not be answered, because it is too long\. Send less at once\. \(error err_\w+\)$/,
  );
  expect([await ask(chat, "again"), lastPrompt(model)]).toEqual(["fine", ["again"]]);
});

test("a tool call that gets no result does not spoil later turns", async () => {
  const model = scripted([[say("Writing."), use("write", { file: "a" })], [say("ok")]]);
  const chat = start().spawn(chatAgent({ model, tools: { write: writer({ execute: undefined }).write } }));
  expect([await ask(chat, "a"), await ask(chat, "b")]).toEqual(["Writing.", "ok"]);
});

test("an answer that is too long for a mail is cut, and kept whole in the history", async () => {
  const model = scripted([[say("x".repeat(300))], [say("ok")]]);
  const chat = start({ limits: { mailBytes: 100 } }).spawn(chatAgent({ model }));
  expect(await ask(chat, "a")).toMatch(/^x{50,99}/);
  await ask(chat, "b");
  expect(lastPrompt(model)[1]).toHaveLength(300);
});

test.each([
  [{}, /needs a model/],
  [{ model: scripted([]), historyTurns: -1 }, /historyTurns/],
])("wrong options are refused at once", (options, message) =>
  expect(() => chatAgent(options)).toThrow(message),
);

test("D4 a turn that is steered, and crashed and redeployed twice, answers both mails once", async () => {
  const write = (file) => [use("write", { file })];
  const model = scripted([[say("hi")], write("a"), write("b"), [say("done")], [say("bye")]]);
  const tool = writer();
  const code = (instructions) => ({ top: chatAgent({ model, tools: { write: tool.write }, instructions }) });
  const session = await deployed(code("v1"));
  await ask(session.top(), "hello");
  const first = session.top().send("write a");
  await session.pending();
  const second = session.top().send("and b");
  await session.deploy(code("v2"));
  await session.answer();
  await session.pending();
  await session.deploy(code("v3"));
  await session.answer();
  for (const id of [first, second]) expect((await session.top().waitReply(id)).reply).toBe("done");
  await session.deploy(code("v4"));
  expect(await ask(session.top(), "thanks")).toBe("bye");
  expect(lastPrompt(model).join()).toBe("v4,hello,hi,write a,write,wrote a,and b,write,wrote b,done,thanks");
  expect([tool.ran, model.prompts.length]).toEqual([["a", "b"], 5]);
});

test("D4 a crash in the middle of a model call loses no reply", async () => {
  const hanging = new Mock({ doStream: () => new Promise(() => {}) });
  const session = await deployed({ top: chatAgent({ model: hanging }) });
  const id = session.top().send("hello");
  await until(() => hanging.doStreamCalls.length > 0);
  await session.deploy({ top: chatAgent({ model: scripted([[say("hi")]]) }) });
  expect((await session.top().waitReply(id)).reply).toBe("hi");
});

test("D6 a worker lets go of it while it waits for mail or an approval, and either wakes it", async () => {
  const model = scripted([[say("hi")], [use("write", { file: "a" })], [say("done")]]);
  const { ran, write } = writer();
  const { session, letGo, pending, answer } = await underWorker(
    { top: chatAgent({ model, tools: { write } }) },
    "hello",
  );
  await until(() => model.prompts.length === 1);
  await letGo();
  const id = await session.send("top", "write a");
  const request = await pending();
  await letGo();
  await answer(request);
  expect((await session.waitReply("top", id)).reply).toBe("done");
  expect([ran, lastPrompt(model).join()]).toEqual([["a"], "hello,hi,write a,write,wrote a"]);
});

test.each([false, true])("with record %s, turn 60 writes as many bytes as turn 10", async (record) => {
  const model = scripted(Array.from({ length: 60 }, (_, i) => [say(`${i} ${"answer ".repeat(10)}`)]));
  const { open, connect } = durable();
  const store = connect();
  const bytes = bytesWritten(store);
  const runtime = await open({ store, record, agents: { top: chatAgent({ model }) } });
  const chat = runtime.spawn("top");
  const written = [];
  for (let turn = 0; turn < 60; turn++) {
    await ask(chat, `${turn} ${"question ".repeat(10)}`);
    await runtime.inbox.rules.revoke("flush");
    written.push(bytes());
  }
  expect(written[9]).toBeGreaterThan(1000);
  expect(written[59] / written[9]).toBeLessThan(1.15);
});

describe.each(Object.entries(runners))("withContext in %s", (_, run) => {
  test.each([true, false])(
    "with steer %s, decides whether mail joins the run, also across a restart",
    async (steer) => {
      const model = scripted([[use("write", { file: "a" })], [use("write", { file: "b" })], [say("done")]]);
      const session = await deployed({
        top: (ctx) => run(withContext(ctx, { model, tools: { write: writer().write }, steer })),
      });
      await session.pending();
      const id = session.top().send("b too");
      await session.answer(ALLOW);
      await session.pending();
      await session.deploy();
      await session.answer();
      expect((await session.top().waitReply(id)).reply).toBe(steer ? "done" : undefined);
      await session.top().result();
      expect(lastPrompt(model).join()).toBe(`go,write,wrote a,${steer ? "b too," : ""}write,wrote b`);
    },
  );
});
