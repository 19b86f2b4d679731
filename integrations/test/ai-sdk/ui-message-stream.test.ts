import { validateUIMessages } from "ai";
import { startWorker, storeClient } from "sealbox";
import { chatAgent, uiMessageStream } from "sealbox/ai-sdk";
import { expect, onTestFinished, test } from "vitest";
import { durable } from "../../../test/support/durable.ts";
import { ALLOW, DENY, gate, tokens } from "../../../test/support/harness.ts";
import {
  ADDRESS,
  fetchFrom,
  overRandomTrees,
  post,
  replying,
  served,
  until,
  write,
} from "../front-end/support.ts";
import { say, scripted, use, writer } from "./script.ts";
import { open } from "./use-chat.ts";

async function start(turn, ...options) {
  const world = served(uiMessageStream, replying(turn), ...options);
  return { ...world, ...(await open(world.handler)) };
}

test("a reply has text, reasoning, tools, sub-agents, to-dos and spend, and the history has the same", async () => {
  const { say, lines, parts, chat, handler } = await start(
    async (ctx) => {
      ctx.todo([{ id: 1, content: "look", status: "in_progress" }]);
      ctx.text("Hm.", { channel: "thought" });
      await ctx.spawn((kid) => kid.text("not the answer") ?? write(kid, "a"), { id: "kid" }).wait();
      await ctx.tool("Delete", {}, () => {}).catch(() => {});
      ctx.usage({ ...tokens(10, 2), source_id: "1", cost_usd: 0.5 });
      return "Done.";
    },
    { record: true, policy: { allow: ["Write"], deny: ["Delete"] } },
  );
  await say("go");
  expect(lines()).toEqual(["go", "Hm.", "Write output-available", "Delete output-error", "Done."]);
  const part = (type) => parts().find((each) => each.type === type);
  expect(part("dynamic-tool")).toMatchObject({
    input: { file: "a" },
    output: "wrote a",
    callProviderMetadata: { sealbox: { agent_id: "kid" } },
  });
  expect(part("data-agent").data).toMatchObject({
    status: "completed",
    latest_text: { text: "not the answer" },
  });
  expect(part("data-todo").data.in_progress_id).toBe(1);
  expect(chat.lastMessage.metadata.spend.usd).toBe(0.5);
  expect((await open(handler)).chat.lastMessage).toEqual(chat.lastMessage);
});

test("without record, a call's input and output are null", async () => {
  const { say, parts } = await start((ctx) => write(ctx, "a").then(() => "ok"), {
    policy: { allow: ["Write"] },
  });
  await say("go");
  expect(parts().find(({ toolName }) => toolName)).toMatchObject({
    state: "output-available",
    input: null,
    output: null,
  });
});

test("an approval is answered while another tool runs, in one request, and the message goes on", async () => {
  const slow = gate();
  const { say, respond, lines, chat, requests, asked, runtime } = await start(
    async (ctx) => {
      ctx.text("First. ");
      const reading = ctx.tool("Read", {}, () => slow);
      await until(() => runtime.tree.get("chat").recent_actions.length > 0);
      const wrote = await write(ctx, "a");
      slow.open();
      return reading.then(() => wrote);
    },
    { policy: { allow: ["Read"] } },
  );
  await say("go");
  expect(lines()).toEqual(["go", "First. ", "Read input-available", "Write approval-requested"]);
  const [{ approval, input }] = asked();
  expect(input).toEqual({ file: "a" });
  await respond(true);
  expect(lines()).toEqual(["go", "First. ", "Read output-available", "Write output-available", "wrote a"]);
  expect([chat.messages.length, requests(), runtime.inbox.get(approval.id).by]).toEqual([2, 2, "ada"]);
});

test("a denial's reason reaches the agent", async () => {
  const { say, respond, lines } = await start((ctx) => write(ctx, "a"));
  await say("go");
  await respond(false, "not that one");
  expect(lines()).toEqual(["go", "Write output-denied", "not that one"]);
});

test.each(["answered elsewhere", "expired"])("a request that was %s does not wedge the chat", async (how) => {
  const { say, respond, lines, runtime, pending, clock, sent, requests } = await start((ctx) =>
    write(ctx, "a", { timeoutMs: 50 }),
  );
  await say("go");
  await (how === "expired" ? clock.advance(50) : runtime.inbox.answer(pending()[0].id, DENY));
  await respond(true);
  expect(lines()).toEqual(["go", "Write output-error", sent("mail_replied")[0].text]);
  expect(requests()).toBe(2);
});

test("a call that was allowed elsewhere shows as run, though the user says no", async () => {
  const { say, respond, lines, runtime, pending } = await start((ctx) => write(ctx, "a"));
  await say("go");
  await runtime.inbox.answer(pending()[0].id, ALLOW);
  await respond(false);
  expect(lines()).toEqual(["go", "Write output-available", "wrote a"]);
});

test("a question takes its answer from the reason, and asks again after a wrong one", async () => {
  const questions = [{ id: "size", text: "Size?", options: [{ label: "S" }, { label: "L" }] }];
  const { say, respond, lines, chat, asked } = await start(
    async (ctx) => (await ctx.request({ kind: "question", questions })).answers.size,
  );
  await say("go");
  expect(asked()[0].input.questions).toEqual(questions);
  await respond(true, "XL");
  expect(chat.error.message).toMatch(/"XL" was not offered/);
  await respond(true, "l");
  expect(lines()).toEqual(["go", "question output-available", "L"]);
});

test("a new message in place of an answer denies the request", async () => {
  const { say, sent, lines, pending } = await start((ctx, text) =>
    text === "go" ? write(ctx, "a") : "fine",
  );
  await say("go");
  await say("never mind");
  expect(sent("request_settled")[0].answer).toMatchObject(DENY);
  expect([lines().at(-1), pending()]).toEqual(["fine", []]);
});

test("a page that is loaded in the middle of a reply gets it once, even if it ends before the page resumes", async () => {
  const rest = gate();
  const { say, lines, chat, handler } = await start(async (ctx) => {
    ctx.text("one ");
    await rest;
    ctx.text("two");
    return "one two";
  });
  const said = say("count");
  await until(() => lines().includes("one "));
  await Promise.all([chat.stop(), said]);
  const [quick, late] = [await open(handler), await open(handler)];
  expect(quick.lines()).toEqual(["count", "one "]);
  const resumed = quick.chat.resumeStream();
  await until(() => quick.chat.status === "streaming");
  rest.open();
  await resumed;
  await late.chat.resumeStream();
  for (const page of [quick, late]) expect(page.lines()).toEqual(["count", "one two"]);
});

test.each([true, false])(
  "a page that is loaded while a request waits can answer it (resuming: %s)",
  async (resumes) => {
    const { say, handler } = await start((ctx) => write(ctx, "a"));
    await say("go");
    const page = await open(handler);
    if (resumes) await page.chat.resumeStream();
    await page.respond(true);
    expect(page.lines()).toEqual(["go", "Write output-available", "wrote a"]);
  },
);

test("regenerate replaces a turn, and the same words again are a new one", async () => {
  let turns = 0;
  const { say, chat, lines } = await start(() => `turn ${++turns}`);
  await say("more");
  await chat.regenerate();
  await say("more");
  await chat.regenerate();
  expect(lines()).toEqual(["more", "turn 2", "more", "turn 4"]);
});

test("bad input and a failed agent give the chat an error in words", async () => {
  const turn = (_, text) => (text === "fail" ? Promise.reject(new Error("boom")) : text);
  const { handler, chat, say, lines } = await start(turn, {}, { maxBodyBytes: 5000 });
  const refusal = (body) =>
    post(handler, body).then(async (response) => `${response.status} ${await response.text()}`);
  expect(await refusal("{")).toMatch(/^400 The body is not JSON/);
  expect(await refusal({ id: "s", messages: [] })).toMatch(/^400 Invalid body. messages/);
  expect(await refusal({ pad: "x".repeat(5000) })).toMatch(/^413 The body is over 5000 bytes/);
  await chat.sendMessage({ files: [{ type: "file", mediaType: "image/png", url: "/a.png" }] });
  expect(chat.error.message).toMatch(/as a data: URL/);
  await say("fine");
  expect(lines()).toEqual(["fine", "fine"]);
  await say("fail");
  expect(chat.error.message).toMatch(/^The agent failed\. \(error err_\w+\)$/);
});

test("a chatAgent's approval outlives its worker, in its user's scope alone", async () => {
  const { store, connect, clock } = durable();
  const { write, ran } = writer();
  const model = scripted([[say("I will."), use("write", { file: "a" })], [say("Written.")]]);
  const work = () =>
    startWorker({ store: connect(), clock, agents: { chat: chatAgent({ model, tools: { write } }) } });
  const stop = (worker) => Promise.all([worker.stop(), clock.advance(60_000)]);
  const ticking = (check) => until(() => clock.advance(100).then(check));
  const handler = uiMessageStream({
    agent: "chat",
    client: ({ scope }) => storeClient(store, { scope, clock }),
    authorize: ({ headers }) => headers.has("user") && { scope: headers.get("user") },
  });
  const as = (user) => open(handler, { id: "a chat", headers: { user } });
  const first = await work();
  const ada = await as("ada");
  await Promise.all([ada.say("go"), ticking(() => ada.asked().length > 0)]);
  await stop(first);

  const bob = await as("bob");
  await bob.chat.resumeStream();
  expect(bob.chat.messages).toEqual([]);
  bob.chat.messages = structuredClone(ada.chat.messages);
  await bob.respond(true);
  expect(bob.chat.error.message).toMatch(/has no message/);
  expect((await fetchFrom(handler)(`${ADDRESS}/a%20chat/messages`)).status).toBe(401);

  const answered = ada.respond(true);
  await until(async () => (await storeClient(store, { scope: "ada" }).inbox.list({ status: "resolved" }))[0]);
  const second = await work();
  onTestFinished(async () => void (await stop(second)));
  await Promise.all([answered, ticking(() => ada.lines().includes("Written."))]);
  expect([ada.lines(), ran]).toEqual([["go", "I will.", "write output-available", "Written."], ["a"]]);
  expect((await as("ada")).lines()).toEqual(ada.lines());
});

test("the SDK accepts every stream of a random tree, posts each answer once, and has the agent's text once", async () => {
  let answers = 0;
  await overRandomTrees(uiMessageStream, async ({ handler, runtime, during, settle, choose, sent }) => {
    const { chat, asked, respond, requests, parts } = await open(handler);
    await during(chat.resumeStream());
    let rounds = 1;
    for (; asked().length > 0 && !chat.error; rounds++, answers++) {
      const choice = choose();
      if (choice === "elsewhere")
        await runtime.inbox.answer(asked()[0].approval.id, rounds % 2 ? ALLOW : DENY);
      await during(respond(choice !== "deny"));
    }
    expect(requests()).toBe(rounds);
    if (chat.error) expect(chat.error.message).toMatch(/\(error err_\w+\)$/);
    const thought = (all) => all.flatMap(({ type, text }) => (type === "reasoning" ? text : [])).join("");
    const streamed = thought(parts());
    const calls = parts().flatMap(({ toolCallId }) => toolCallId ?? []);
    expect(calls).toEqual([...new Set(calls)]);
    const over = runtime.tree.status("chat") === "completed" && !chat.error;
    await settle();
    const logged = sent("text").filter(
      ({ agent_id, channel }) => agent_id === "chat" && channel === "thought",
    );
    const whole = logged.map(({ text }) => text).join("");
    const history = await open(handler);
    expect([
      thought(history.parts()),
      over && !sent("waiting").some(({ waiting_for }) => waiting_for === "mail")
        ? whole
        : whole.slice(0, streamed.length),
    ]).toEqual([whole, streamed]);
    expect(history.parts().filter(({ toolName, state }) => toolName && !state.startsWith("output-"))).toEqual(
      [],
    );
    for (const { messages } of [chat, history.chat])
      if (messages.length > 0) await validateUIMessages({ messages });
  });
  expect(answers).toBeGreaterThan(50);
}, 600_000);
