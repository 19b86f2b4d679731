import { APICallError } from "ai";
import { startWorker } from "sealbox";
import { chatAgent } from "sealbox/ai-sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { durable } from "../../../test/support/durable.ts";
import { say, scripted, start, use, writer } from "./script.ts";

const ask = async (chat, text) => (await chat.ask(text)).reply;
const replies = (count) => Array.from({ length: count }, (_, i) => [say(`R${i}`)]);
const PRICED = { provider: "anthropic.messages", modelId: "claude-sonnet-4-5" };
const LIMIT = /a usage limit is reached/;

test("a spent budget refuses turns until it is raised", async () => {
  const model = scripted(replies(2));
  const chat = start().spawn(chatAgent({ model }), { budget: { tokens: 1000 } });
  expect([await ask(chat, "a"), await ask(chat, "b")]).toEqual(["R0", expect.stringMatching(LIMIT)]);
  chat.setBudget({ tokens: 10_000 });
  expect([await ask(chat, "c"), model.prompts.length]).toEqual(["R1", 2]);
});

test("no tool runs once the budget is spent, and a denied budget's question ends only the turn", async () => {
  const { write, ran } = writer();
  const runtime = start({ policy: { allow: ["write"] } });
  const model = scripted([[use("write", { file: "a" })]]);
  const chat = runtime.spawn(chatAgent({ model, tools: { write } }), {
    budget: { tokens: 1000, onLimit: "ask" },
  });
  const reply = ask(chat, "a");
  const { id } = await vi.waitUntil(() => runtime.inbox.list({ status: "pending" })[0]);
  runtime.inbox.answer(id, { behavior: "deny" });
  expect([await reply, await ask(chat, "b"), ran]).toEqual([
    expect.stringMatching(LIMIT),
    expect.stringMatching(LIMIT),
    [],
  ]);
});

test("a scope's daily cap refuses turns until the next day, across a restart", async () => {
  const { open, clock } = durable();
  const options = {
    agents: { chat: chatAgent({ model: scripted(replies(2), PRICED) }) },
    scopeBudget: { usd: 0.001, per: "day" },
  };
  const first = await open(options);
  expect(await ask(first.spawn("chat", { id: "chat" }), "a")).toBe("R0");
  await first.crash();
  const chat = (await open(options)).agent("chat");
  chat.resume();
  expect(await ask(chat, "b")).toMatch(LIMIT);
  await clock.advance(86_400_000);
  expect(await ask(chat, "c")).toBe("R1");
});

test("under a worker, a conversation that begins when the cap is spent goes on the next day", async () => {
  const { connect, clock, client } = durable();
  const agents = { chat: chatAgent({ model: scripted(replies(2), PRICED) }) };
  const worker = await startWorker({
    store: connect(),
    clock,
    agents,
    scopeBudget: { usd: 0.001, per: "day" },
  });
  onTestFinished(() => Promise.all([worker.stop(), clock.advance(60_000)]));
  const write = async (name) => {
    const session = client.session(name);
    await session.enqueue("chat", { id: "chat" });
    return (await session.ask("chat", "hi")).reply;
  };
  expect([await write("first"), await write("second")]).toEqual(["R0", expect.stringMatching(LIMIT)]);
  await clock.advance(86_400_000);
  expect(await write("second")).toBe("R1");
});

test("old turns give way whole and seldom, and the transcript says so", async () => {
  const { write } = writer();
  const model = scripted(
    Array.from({ length: 30 }, () => [[use("write", { file: "a" })], [say("ok")]]).flat(),
  );
  const runtime = start({ policy: { allow: ["write"] } });
  const chat = runtime.spawn(chatAgent({ model, tools: { write }, contextTokens: 3000 }));
  for (let i = 0; i < 30; i++) expect(await ask(chat, `${i} ${"x".repeat(300)}`)).toBe("ok");
  const prompts = model.prompts.map((prompt) => JSON.stringify(prompt).slice(0, -1));
  const cuts = prompts.filter((prompt, i) => i > 0 && !prompt.startsWith(prompts[i - 1])).length;
  expect([cuts > 0 && cuts < 5, runtime.sent("progress").length]).toEqual([true, cuts]);
  expect(runtime.sent("progress")[0].status).toMatch(/^\d+ earlier turns are left out/);
  expect(Math.max(...prompts.map(({ length }) => length))).toBeLessThan(3000 * 4);
  for (const prompt of model.prompts.slice(1))
    expect(prompt.map(({ role }) => role[0]).join("")).toMatch(/^u+(atau)*(at)?$/);
});

test.each([
  [400, "prompt is too long: 208310 tokens > 200000 maximum"],
  [400, "input length and `max_tokens` exceed context limit: 198981 + 21333 > 200000"],
  [
    400,
    "This model's maximum context length is 128000 tokens. However, your messages resulted in 130532 tokens.",
  ],
  [400, "Your input exceeds the context window of this model. Please adjust your input and try again."],
  [400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."],
  [400, "Input is too long for requested model."],
  [400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens."],
  [400, "Please reduce the length of the messages or completion."],
  [400, "Too many input tokens. Max input tokens: 8192, request input token count: 9279"],
  [400, "prompt token count of 131835 exceeds the limit of 128000"],
  [400, "The number of tokens to keep from the initial prompt is greater than the context length"],
  [400, "invalid params, context window exceeds limit"],
  [400, "Input tokens exceed the configured limit of 272000 tokens."],
  [400, "You passed 202753 input tokens. However, the model's context length is only 202752 tokens."],
  [400, "total message size 10176584 exceeds limit 2097152"],
  [413, "Request exceeds the maximum size"],
])("a turn is answered though the provider says %i %s", async (statusCode, message) => {
  const model = scripted(replies(12));
  const accept = model.doStream;
  const refusal = new APICallError({ message, statusCode, url: "", requestBodyValues: {} });
  let refused = 0;
  model.doStream = (params) =>
    params.prompt.length > 12 && ++refused ? Promise.reject(refusal) : accept(params);
  const chat = start().spawn(chatAgent({ model }));
  for (let i = 0; i < 12; i++) expect(await ask(chat, "x".repeat(300))).toBe(`R${i}`);
  expect(refused).toBe(1);
});

test("a message that is too long by itself costs no history", async () => {
  const model = scripted(replies(2));
  const accept = model.doStream;
  model.doStream = (params) =>
    JSON.stringify(params.prompt).length > 2000
      ? Promise.reject(new Error("prompt is too long"))
      : accept(params);
  const chat = start().spawn(chatAgent({ model }));
  await ask(chat, "remember me");
  expect(await ask(chat, "x".repeat(3000))).toMatch(/it is too long/);
  expect([await ask(chat, "and?"), model.saw()]).toEqual(["R1", expect.stringContaining("remember me")]);
});

test("compact summarises once, is billed, is not streamed, and outlives a crash", async () => {
  const { open, log } = durable();
  const [model, writes] = [scripted(replies(5)), scripted([[say("They said xs.")]])];
  const agents = { chat: chatAgent({ model, contextTokens: 1000, compact: { model: writes } }) };
  const first = await open({ agents });
  const before = first.spawn("chat", { id: "chat" });
  for (let i = 0; i < 4; i++) await ask(before, `${i} ${"x".repeat(600)}`);
  await first.crash();
  const runtime = await open({ agents });
  runtime.agent("chat").resume();
  await ask(runtime.agent("chat"), "and?");
  expect([writes.prompts.length, runtime.meter.total().calls]).toEqual([1, 6]);
  expect([writes.saw(), model.saw()]).toEqual([
    expect.stringContaining("user: 0 x"),
    expect.stringContaining("They said xs."),
  ]);
  expect(model.saw()).not.toContain("0 x");
  expect((await log()).filter(({ message }) => message.kind === "text" && /They/.test(message.text))).toEqual(
    [],
  );
});

test("a restart brings back only recent mail, and a client still finds all of it and its spend", async () => {
  const { open, client } = durable();
  const model = scripted(replies(71));
  const agents = { chat: chatAgent({ model, historyTurns: 1 }) };
  const first = await open({ agents });
  const before = first.spawn("chat", { id: "chat" });
  const oldest = before.send("first", { key: "k" });
  await before.waitReply(oldest);
  for (let i = 1; i < 70; i++) await ask(before, "more");
  await first.suspend();
  const session = client.session("s");
  const unread = await session.send("chat", "last");
  const runtime = await open({ agents });
  runtime.agent("chat").resume();
  expect((await session.waitReply("chat", unread)).reply).toBe("R70");
  expect([
    runtime.agent("chat").mail().length,
    runtime.meter.mail(oldest).calls,
    runtime.meter.total().calls,
  ]).toEqual([33, 0, 71]);
  expect([
    await session.send("chat", "first", { key: "k" }),
    await session.cancelMail("chat", oldest),
  ]).toEqual([oldest, false]);
  expect([(await session.mail("chat")).length, (await client.cost({ by: "mail" })).rows.length]).toEqual([
    71, 71,
  ]);
});
