// What a person does in a chat, through each protocol's own client, on a store.
import { lastAssistantMessageIsCompleteWithToolCalls, tool } from "ai";
import { storeClient } from "sealbox";
import { agUiHandler } from "sealbox/ag-ui";
import { chatAgent, uiMessageStream } from "sealbox/ai-sdk";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { durable } from "../../../test/support/durable.ts";
import { connect } from "../front-end/http-agent.ts";
import { ADDRESS, fetchFrom, post, until } from "../front-end/support.ts";
import { say, scripted, use, writer } from "./script.ts";
import { open } from "./use-chat.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUg==";
const get = (handler, path) => fetchFrom(handler)(`${ADDRESS}/s/${path}`);
const stop = async (handler) => (await fetchFrom(handler)(`${ADDRESS}/s/stop`, { method: "POST" })).json();
const textsOf = (prompt) => prompt.flatMap(({ content }) => content.flatMap((part) => part.text ?? []));

async function useChat(handler) {
  const { chat, parts, say } = await open(handler);
  const userAt = (turn) => chat.messages.filter(({ role }) => role === "user").at(turn);
  return {
    say,
    texts: () => parts().flatMap(({ text }) => text ?? []),
    regenerate: (turn = -1) => chat.regenerate({ messageId: userAt(turn).id }),
    edit: (turn, text) => chat.sendMessage({ text, messageId: userAt(turn).id }),
    attach: (text) =>
      chat.sendMessage({
        text,
        files: [
          { type: "file", filename: "a.png", mediaType: "image/png", url: `data:image/png;base64,${PNG}` },
        ],
      }),
    fileUrl: () => parts().find(({ type }) => type === "file").url,
    status: () => chat.lastMessage.metadata,
  };
}

async function agUi(handler) {
  const { agent, run, say } = connect(handler);
  await run();
  const upTo = (turn, change) => {
    const user = agent.messages.filter(({ role }) => role === "user").at(turn);
    agent.setMessages([...agent.messages.slice(0, agent.messages.indexOf(user)), { ...user, ...change }]);
    return run();
  };
  return {
    say,
    texts: () =>
      agent.messages.flatMap(({ role, content }) =>
        role === "tool" || !content ? [] : (content[0].text ?? content),
      ),
    regenerate: (turn = -1) => upTo(turn),
    edit: (turn, content) => upTo(turn, { content }),
    attach: (text) =>
      say([
        { type: "text", text },
        {
          type: "image",
          source: { type: "data", value: PNG, mimeType: "image/png" },
          metadata: { filename: "a.png" },
        },
      ]),
    fileUrl: () => agent.messages[0].content[1].source.value,
    status: () => ({ ...agent.state.sealbox, ...agent.state.sealbox.turn }),
  };
}

/** A `chatAgent` behind a handler. `crash` kills its process, and `restart` starts another. */
async function serve(create, replies, { agent = {}, handler: options = {}, runtime: settings = {} } = {}) {
  const { open, store, clock, client } = durable();
  const model = scripted(replies.map((reply) => (typeof reply === "string" ? [say(reply)] : reply)));
  const boot = () => open({ agents: { chat: chatAgent({ model, ...agent }) }, ...settings });
  let runtime = await boot();
  runtime.spawn("chat", { id: "chat" });
  await until(() => clock.advance(100).then(() => runtime.tree.get("chat").waiting_for === "mail"));
  await runtime.inbox.rules.revoke("flush");
  const handler = create({
    agent: "chat",
    client: () => storeClient(store, { clock }),
    authorize: () => ({ scope: "default" }),
    onError() {},
    ...options,
  });
  const crash = () => runtime.crash();
  const restart = async () => {
    runtime = await boot();
    runtime.agent("chat").resume();
  };
  return {
    handler,
    model,
    client,
    crash,
    restart,
    deploy: () => crash().then(restart),
    sees: () => textsOf(model.prompts.at(-1)),
  };
}

describe.each([
  ["useChat", uiMessageStream, useChat],
  ["AG-UI", agUiHandler, agUi],
])("%s", (_, create, load) => {
  test.each(["heeds", "ignores"])(
    "Stop during a tool that %s its signal ends the turn, and the next is answered",
    async (how) => {
      let signal;
      const execute = (_, { abortSignal }) => {
        signal = abortSignal;
        return new Promise(
          (_, reject) => how === "heeds" && signal.addEventListener("abort", () => reject(signal.reason)),
        );
      };
      const { handler, model, sees, deploy } = await serve(
        create,
        [[say("Looking."), use("slow", {})], "Fine."],
        {
          agent: { tools: { slow: tool({ inputSchema: z.object({}), execute }) } },
          runtime: { policy: { allow: ["slow"] } },
        },
      );
      const page = await load(handler);
      const turn = page.say("look");
      await until(() => signal);
      expect(await stop(handler)).toEqual({ stopped: true });
      await turn;
      expect([signal.aborted, page.status().stopped, await stop(handler)]).toEqual([
        true,
        true,
        { stopped: false },
      ]);
      await deploy();
      await page.say("and now?");
      expect(page.texts()).toEqual(["look", "Looking.", "and now?", "Fine."]);
      expect((await load(handler)).texts()).toEqual(page.texts());
      expect([sees(), model.saw()]).toEqual([
        ["look", "Looking.", "and now?"],
        expect.stringContaining("The user stopped"),
      ]);
    },
  );

  test("a stop while no process runs withdraws the request, and its call never runs", async () => {
    const { write, ran } = writer();
    const { handler, client, crash, restart, model } = await serve(
      create,
      [[use("write", { file: "a" })], "Fine."],
      { agent: { tools: { write } } },
    );
    await (await load(handler)).say("write");
    await crash();
    expect(await stop(handler)).toEqual({ stopped: true });
    expect(await client.inbox.list({ status: "pending" })).toEqual([]);
    await restart();
    const page = await load(handler);
    await page.say("something else");
    expect([page.texts(), ran, model.prompts.length]).toEqual([["write", "something else", "Fine."], [], 2]);
  });

  test.each([false, true])(
    "regenerate and edit replace a turn and drop those after it (after a reload and a crash: %s)",
    async (anew) => {
      const { write } = writer();
      const replies = ["A", [use("write", { file: "x" })], "B", "C", "C again", "B again", "B edited", "D"];
      const { handler, sees, deploy } = await serve(create, replies, {
        agent: { tools: { write } },
        runtime: { policy: { allow: ["write"] } },
      });
      let page = await load(handler);
      const then = async (act, shown) => {
        if (anew) page = await deploy().then(() => load(handler));
        await act();
        expect([page.texts(), (await load(handler)).texts()]).toEqual([shown, shown]);
      };
      for (const text of ["a", "b", "c"]) await page.say(text);
      await then(() => page.regenerate(), ["a", "A", "b", "B", "c", "C again"]);
      expect(sees()).toEqual(["a", "A", "b", "B", "c"]);
      await then(() => page.regenerate(1), ["a", "A", "b", "B again"]);
      await then(() => page.edit(1, "b2"), ["a", "A", "b2", "B edited"]);
      await then(() => page.say("d"), ["a", "A", "b2", "B edited", "d", "D"]);
      expect(sees()).toEqual([
        "a",
        "A",
        expect.stringContaining('write({"file":"x"}) gave "wrote x"'),
        "b2",
        "B edited",
        "d",
      ]);
    },
  );

  test("regenerate answers a message whose model call failed", async () => {
    const { handler, model, sees } = await serve(create, ["Here."]);
    vi.spyOn(model, "doStream").mockRejectedValueOnce(new Error("down"));
    const page = await load(handler);
    await page.say("hi");
    expect(page.texts()[1]).toMatch(/could not be answered/);
    await page.regenerate();
    expect([page.texts(), sees()]).toEqual([["hi", "Here."], ["hi"]]);
  });

  test("a file reaches the model, is served again, and stays with a message that is regenerated after a reload", async () => {
    const { handler, model, deploy } = await serve(create, ["A cat.", "A dog."]);
    await (await load(handler)).attach("What is it?");
    await deploy();
    const page = await load(handler);
    const served = await fetchFrom(handler)(new URL(page.fileUrl(), ADDRESS));
    expect([
      served.headers.get("content-type"),
      Buffer.from(await served.arrayBuffer()).toString("base64"),
    ]).toEqual(["image/png", PNG]);
    await page.regenerate();
    expect(page.texts()).toEqual(["What is it?", "A dog."]);
    for (const [{ content }] of model.prompts)
      expect([content[1].mediaType, content[1].data.data ?? content[1].data]).toEqual(["image/png", PNG]);
  });

  test("a person who writes while staff are asked is told that it waits, and is answered afterwards", async () => {
    const { write, ran } = writer();
    const { handler, client, sees } = await serve(create, [[use("write", { file: "a" })], "Both done."], {
      agent: { tools: { write } },
      handler: { mayAnswer: () => false },
    });
    const [page, other] = [await load(handler), await load(handler)];
    const first = page.say("write");
    await vi.waitFor(() => expect(page.status().waiting).toBe(true), 10_000);
    const second = other.say("hello?");
    await vi.waitFor(() => expect(other.status().waiting).toBe(true), 10_000);
    const [{ id }] = await client.inbox.list({ status: "pending" });
    await client.inbox.answer(id, { behavior: "allow" });
    await Promise.all([first, second]);
    expect([other.texts().at(-1), other.status().waiting, ran, sees()]).toEqual([
      "Both done.",
      false,
      ["a"],
      ["write", "hello?"],
    ]);
  });

  test("a long history comes in pages, without what was replaced, and a request that waits in it can be stopped", async () => {
    const { write } = writer();
    const turns = Array.from({ length: 56 }, (_, i) => i);
    const { handler, client, deploy } = await serve(
      create,
      [...turns.map((i) => `R${i}`), "again", [use("write", { file: "a" })]],
      { agent: { tools: { write } } },
    );
    for (const i of turns) await client.session("s").ask("chat", `m${i}`);
    await deploy();
    const page = await load(handler);
    expect(page.texts()).toHaveLength(100);
    await page.regenerate(-3);
    await page.say("write");
    const pages = [];
    for (let before = ""; before !== undefined; ) {
      const body = await (await get(handler, `messages?limit=2${before && `&before=${before}`}`)).json();
      pages.unshift(
        ...(body.messages ?? body).flatMap(
          ({ content, parts }) => content ?? parts?.flatMap(({ text }) => text ?? []) ?? [],
        ),
      );
      before = body.messages ? body.before : body[0].metadata?.before;
    }
    expect(pages).toEqual([
      ...turns.slice(0, 53).flatMap((i) => [`m${i}`, `R${i}`]),
      "m53",
      "again",
      "write",
    ]);
    expect(await stop(handler)).toEqual({ stopped: true });
  });
});

test.each([
  [
    uiMessageStream,
    { id: "s", messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "order" }] }] },
  ],
  [agUiHandler, { threadId: "s", runId: "r", messages: [{ id: "m", role: "user", content: "order" }] }],
])(
  "the same POST twice at once, and again after its reply and a crash, is one turn (%#)",
  async (create, body) => {
    const { handler, model, deploy } = await serve(create, ["!"]);
    const send = async () => (await post(handler, body)).text();
    const streams = await Promise.all([send(), send()]);
    await deploy();
    for (const stream of [...streams, await send()]) expect(stream).toContain('"!"');
    expect(model.prompts).toHaveLength(1);
  },
);

test("useChat runs a tool that has no execute, once, across a crash", async () => {
  const tools = { locate: tool({ inputSchema: z.object({ exact: z.boolean() }) }) };
  const { handler, model, deploy } = await serve(
    uiMessageStream,
    [[use("locate", { exact: true })], "In Oslo."],
    { agent: { tools }, handler: { mayAnswer: () => false } },
  );
  const calls = [];
  const options = {
    onToolCall: ({ toolCall }) => void calls.push(toolCall),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
  };
  const { chat, say, lines } = await open(handler, options);
  await say("Where am I?");
  await deploy();
  await chat.addToolOutput({ tool: "locate", toolCallId: calls[0].toolCallId, output: { city: "Oslo" } });
  await until(() => lines().includes("In Oslo.") && chat.status === "ready");
  const reloaded = await open(handler, options);
  await reloaded.chat.resumeStream();
  expect(calls).toMatchObject([{ toolName: "locate", input: { exact: true } }]);
  expect(reloaded.parts().find(({ type }) => type === "tool-locate").output).toEqual({ city: "Oslo" });
  expect(model.prompts[1].at(-1).content[0].output.value).toEqual({ city: "Oslo" });
});

test("an AG-UI client's tools are offered if clientTools names them, and their results go to the model", async () => {
  const { handler, model, deploy } = await serve(
    agUiHandler,
    [[use("paint", { color: "red" })], "Painted."],
    { handler: { clientTools: ["paint"] } },
  );
  const tools = ["paint", "other"].map((name) => ({
    name,
    description: name,
    parameters: { type: "object" },
  }));
  const { agent, say, run, lines } = connect(handler);
  expect((await say("Make it red", { tools })).outcome).toMatchObject({ type: "success" });
  expect(model.doStreamCalls[0].tools.map(({ name }) => name)).toEqual(["paint"]);
  await deploy();
  agent.addMessage({
    id: "result",
    role: "tool",
    toolCallId: agent.messages.at(-1).toolCalls[0].id,
    content: "done",
  });
  await run({ tools });
  expect(lines()).toEqual([
    "user: Make it red",
    'paint({"color":"red"})',
    "tool: done",
    "assistant: Painted.",
  ]);
});

test("an AG-UI client is told which call is its own, also after a reload, and may answer in parts", async () => {
  const { handler, model } = await serve(agUiHandler, [[use("look", {})], "Seen."], {
    handler: { clientTools: true },
  });
  const tools = [{ name: "look", description: "Looks." }];
  const pendingIn = async ({ agent, events }, run) => {
    const pending = [];
    agent.subscribe({ onRunFinishedEvent: (end) => void pending.push(...end.pendingToolCallIds) });
    await run();
    const started = events.filter(({ type }) => type === "TOOL_CALL_START");
    expect(pending).toEqual(started.map(({ toolCallId }) => toolCallId));
    return [...pending];
  };
  const [page, reloaded] = [connect(handler), connect(handler)];
  const [toolCallId] = await pendingIn(page, () => page.say("Look.", { tools }));
  expect(await pendingIn(reloaded, () => reloaded.run({ tools }))).toEqual([toolCallId]);
  expect(reloaded.lines()).toEqual(["user: Look.", "look({})"]);
  const picture = { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } };
  const content = [{ type: "text", text: "A seal." }, picture];
  reloaded.agent.addMessage({ id: "result", role: "tool", toolCallId, content });
  await reloaded.run({ tools });
  expect(model.prompts[1].at(-1).content[0].output.value).toBe("A seal.\n(The tool's image is left out.)");
});

test("an approval of a request that a newer message has denied shows that, and runs nothing", async () => {
  const { write, ran } = writer();
  const { handler } = await serve(uiMessageStream, [[use("write", { file: "a" })], "Dropped."], {
    agent: { tools: { write } },
  });
  const page = await open(handler);
  await page.say("write");
  await (await open(handler)).say("never mind");
  await page.respond(true);
  const { state, errorText } = page.parts().find(({ toolName }) => toolName);
  expect([state, errorText, ran]).toEqual([
    "output-error",
    expect.stringContaining("sent a new message"),
    [],
  ]);
});

test("a long conversation shows no error of its agent, though it begins from a snapshot", async () => {
  const onError = () => Promise.reject(new Error("key sk-secret"));
  const { handler, client } = await serve(agUiHandler, Array(55).fill("ok"), { agent: { onError } });
  for (let i = 0; i < 56; i++) await client.session("s").ask("chat", "more");
  const { run, events } = connect(handler);
  expect((await run()).message).toMatch(/^The agent failed\. \(error err_\w+\)$/);
  expect(JSON.stringify(events)).not.toContain("sk-secret");
});
