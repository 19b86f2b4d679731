import { cpSync } from "node:fs";
import path from "node:path";
import { tool } from "ai";
import { localClient, startWorker, storeClient } from "sealbox";
import { agUiHandler } from "sealbox/ag-ui";
import { chatAgent, uiMessageStream } from "sealbox/ai-sdk";
import { openGateway } from "sealbox/chat";
import { sqliteStore } from "sealbox/sqlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { memoryChannel } from "../../../test/chat/support.ts";
import { durable, firstPending } from "../../../test/support/durable.ts";
import { scratch } from "../../../test/support/files.ts";
import { LARGEST_BODIES, survivesLargestBodies } from "../../../test/support/small-heap.ts";
import { say, scripted, use } from "../ai-sdk/script.ts";
import { install } from "./install.ts";
import { ADDRESS, fetchFrom, post, replying, served, until } from "./support.ts";

const LEAK = "401 from https://llm.test/v1?key=sk-123";
const textOf = async (response) => (await response).text();
const run = (handler, fields) => post(handler, { threadId: "s", runId: "r", messages: [], ...fields });

const PROTOCOLS = {
  "AG-UI": {
    create: agUiHandler,
    send: (handler, texts) =>
      run(handler, { messages: texts.map((content, i) => ({ id: `${i}`, role: "user", content })) }),
    reload: (handler) => run(handler),
  },
  useChat: {
    create: uiMessageStream,
    send: (handler, texts) =>
      post(handler, {
        id: "s",
        messages: texts.map((text, i) => ({ id: `${i}`, role: "user", parts: [{ type: "text", text }] })),
      }),
    reload: (handler) => fetchFrom(handler)(`${ADDRESS}/s/messages`),
  },
};

test.each(Object.entries(PROTOCOLS))(
  "%s leaves a call that approvals matches to its inbox, and names who chats",
  async (_, { create, send }) => {
    const refund = (ctx) => ctx.tool("refund", { usd: 900 }, () => "paid");
    const policy = { approvals: [{ when: "refund", inbox: "managers" }] };
    const authorize = () => ({ by: "ann", inboxes: ["managers"] });
    const { handler, runtime } = served(create, replying(refund), { policy }, { authorize });
    const shown = textOf(send(handler, ["go"]));
    const { id, requested_by } = await firstPending(runtime);
    await runtime.inbox.answer(id, { behavior: "allow" }, { by: "bob" });
    expect([requested_by, await shown]).toEqual([["ann"], expect.stringContaining("paid")]);
    expect(await shown).not.toMatch(/interrupt|tool-approval-request/);
    expect(await shown).not.toContain("approval rule");
  },
);

test.each(Object.entries(PROTOCOLS))(
  "%s keeps apart the chats of two people in one scope, who give the same id",
  async (_, { create, send, reload }) => {
    const store = sqliteStore(path.join(scratch(), "store.db"));
    const worker = await startWorker({ store, agents: { chat: replying((_ctx, text) => `Noted ${text}`) } });
    onTestFinished(() => worker.stop().then(() => store.close()));
    const client = storeClient(store);
    const session = ({ by }, id) => `${by}:${id}`;
    const [ann, bob] = ["ann", "bob"].map((by) =>
      create({ client, agent: "chat", session, authorize: () => ({ by }) }),
    );
    expect(await textOf(send(ann, ["my address"]))).toContain("Noted my address");
    expect(await textOf(reload(bob))).not.toContain("my address");
    expect(await textOf(send(bob, ["hello"]))).toContain("Noted hello");
    expect(await textOf(reload(ann))).toContain("my address");
    expect((await client.sessions()).map(({ session }) => session).sort()).toEqual(["ann:s", "bob:s"]);
  },
);

test.each(Object.entries(PROTOCOLS))(
  "%s keeps a chat in its scope, whatever name a grant has",
  async (_, { create, send, reload }) => {
    const store = sqliteStore(path.join(scratch(), "store.db"));
    const worker = await startWorker({ store, agents: { chat: replying((_ctx, text) => `Noted ${text}`) } });
    onTestFinished(() => worker.stop().then(() => store.close()));
    const as = (scope, by) =>
      create({
        client: () => storeClient(store, { scope }),
        agent: "chat",
        authorize: () => ({ scope, by }),
      });
    await textOf(send(as("user-1", "Ann Lee"), ["my address"]));
    expect(await textOf(reload(as("user-1", "Ann Park")))).toContain("my address");
    expect(await textOf(reload(as("user-2", "Ann Lee")))).not.toContain("my address");
  },
);

describe.each(Object.entries(PROTOCOLS))("%s, of a request for staff,", (_, { create, send, reload }) => {
  const policy = { ask: ["refund(usd:>100)"] };
  const refund = (ctx) =>
    ctx.tool("refund", { usd: 900 }, () => "paid", { touches: { reads: ["/private"] } });

  test.each([
    ["why a rule asks", refund, { behavior: "allow" }],
    ["the note with a denial", refund, { behavior: "deny", message: "private: fraud" }],
    [
      "a question or its answer",
      (ctx) =>
        ctx.request({ kind: "question", title: "private", questions: [{ id: "q", text: "private?" }] }),
      { behavior: "allow", answers: { q: "private" } },
    ],
    [
      "a plan",
      (ctx) => ctx.request({ kind: "plan", title: "private", body: "private" }),
      { behavior: "allow" },
    ],
    ["a directory", (ctx) => ctx.request({ kind: "directory", path: "/private" }), { behavior: "allow" }],
  ])("does not show %s", async (_, ask, answer) => {
    const turn = (ctx) => Promise.allSettled([ask(ctx)]).then(() => "Settled.");
    const mayAnswer = ({ kind, why }) => kind === "approval" && !why.includes("usd:>100");
    const { handler, runtime } = served(create, replying(turn), { policy }, { mayAnswer });
    const streamed = textOf(send(handler, ["go"]));
    expect((await runtime.inbox.answer((await firstPending(runtime)).id, answer)).ok).toBe(true);
    for (const shown of [await streamed, await textOf(reload(handler))]) {
      expect(shown).toContain("Settled.");
      expect(shown).not.toMatch(/private|usd:>100/);
    }
  });

  test("says why only if the person may answer after all", async () => {
    const { handler } = served(create, replying(refund), { policy });
    expect(await textOf(send(handler, ["go"]))).toContain("usd:>100");
  });
});

describe("an answer over AG-UI", () => {
  const mayAnswer = (request) => request.tool !== "refund" || request.input.usd <= 100;

  async function asked(options = {}, turn = undefined) {
    const paid = [];
    const refund = (ctx) => ctx.tool("refund", { usd: 5 }, ({ usd }) => `${paid.push(usd)}`);
    const world = served(agUiHandler, replying(turn ?? refund), {}, { mayAnswer, ...options });
    const shown = await textOf(PROTOCOLS["AG-UI"].send(world.handler, ["go"]));
    const [{ id: interruptId }] = world.pending();
    const answer = (payload) =>
      textOf(run(world.handler, { resume: [{ interruptId, status: "resolved", payload }] }));
    const [interrupt] = JSON.parse(shown.trim().split("data: ").at(-1)).outcome.interrupts;
    return { ...world, paid, answer, interrupt };
  }

  test.each([
    { behavior: "allow", updatedInput: { usd: 5000 } },
    { behavior: "allow", updatedInput: { usd: 6 } },
    { behavior: "allow", updatedInput: null },
    { behavior: "allow", remember: "always", rule: "refund" },
    { behavior: "allow", remember: "session" },
    { behavior: "allow", attachments: [] },
    { behavior: "deny", cancel_agent: true },
  ])("%j is refused, and the request can still be allowed as it was shown", async (payload) => {
    const { answer, paid, runtime } = await asked();
    expect(await answer(payload)).toMatch(/RUN_ERROR.*"forbidden"/);
    await answer({ behavior: "allow", updatedInput: { usd: 5 } });
    expect([paid, await runtime.inbox.rules.list()]).toEqual([[5], []]);
  });

  test.each([
    ["customer-1", ["customer-1"]],
    ["admin-1", []],
  ])("mayAnswer judges the real token %s, which the person never reads", async (token, expected) => {
    const used = [];
    const { answer, interrupt } = await asked(
      { mayAnswer: ({ input }) => !input.token.startsWith("admin") },
      (ctx) => ctx.tool("call", { token }, (input) => `${used.push(input.token)}`),
    );
    expect(JSON.stringify(interrupt) + (await answer({ behavior: "allow" }))).not.toContain(token);
    expect(used).toEqual(expected);
  });

  test("an interrupt offers no rule, and an edit only with mayEdit", async () => {
    const offered = async (options) => {
      const { responseSchema, metadata } = (await asked(options)).interrupt;
      return [Object.keys(responseSchema.properties), metadata.request.options, metadata.request.saves];
    };
    expect(await offered()).toEqual([["behavior", "message"], ["allow", "deny"], undefined]);
    expect((await offered({ mayEdit: () => true }))[0]).toContain("updatedInput");
  });

  test("an edit needs both mayEdit and mayAnswer to agree", async () => {
    const mayEdit = vi.fn(async (_, { usd }) => (usd === 7 ? "yes" : usd !== 6));
    const { answer, paid } = await asked({ mayEdit });
    for (const usd of [6, 7, 5000])
      expect(await answer({ behavior: "allow", updatedInput: { usd } })).toMatch(/"forbidden"/);
    await answer({ behavior: "allow", updatedInput: { usd: 4 } });
    expect(paid).toEqual([4]);
    expect(mayEdit).toHaveBeenLastCalledWith(
      expect.objectContaining({ input: { usd: 5 } }),
      { usd: 4 },
      { by: "ada" },
    );
  });

  test.each([
    [{ kind: "directory", path: "/srv/a" }, { path: "/" }],
    [{ kind: "directory", path: "/srv/a" }, { writable: true }],
    [{ kind: "plan", title: "Plan", body: "Do it." }, { mode: "bypassPermissions" }],
  ])("%j cannot be widened by %j", async (request, more) => {
    const { answer, pending } = await asked({}, async (ctx) => (await ctx.request(request)).behavior);
    expect(await answer({ behavior: "allow", ...more })).toMatch(/"forbidden"/);
    expect(pending()).toHaveLength(1);
  });

  test("a message on it is no longer than a mail", async () => {
    const { answer } = await asked();
    expect(await answer({ behavior: "deny", message: "x".repeat(300_000) })).toMatch(/over 262144 bytes/);
  });
});

describe.each(Object.keys(PROTOCOLS))("%s", (name) => {
  const { create, send, reload } = PROTOCOLS[name];

  test("a mayAnswer that gives a promise admits nothing", async () => {
    const turn = (ctx) => ctx.tool("refund", {}, () => "paid");
    const { handler, pending, errors } = served(create, replying(turn), {}, { mayAnswer: async () => false });
    const shown = await textOf(send(handler, ["go"]));
    expect(shown).not.toContain(pending()[0].id);
    expect(errors.splice(0)[0].message).toMatch(/mayAnswer returned a promise/);
  });

  test("thousands of new messages in one POST are a 400, and none is mailed", async () => {
    const { handler, sent } = served(
      create,
      replying(() => "ok"),
    );
    for (const count of [11, 5000, 20_000])
      expect((await send(handler, Array(count).fill("hi"))).status).toBe(400);
    expect(sent("mail_sent")).toEqual([]);
    await textOf(send(handler, Array(10).fill("hi")));
    expect(sent("mail_sent")).toHaveLength(10);
  });

  const boom = () => Promise.reject(new Error(LEAK, { cause: new Error(LEAK) }));
  const quietly = (turn) =>
    replying((ctx) =>
      turn(ctx).then(
        () => "ok",
        () => "ok",
      ),
    );
  const failing = {
    "a provider": () => chatAgent({ model: Object.assign(scripted([]), { doStream: boom }) }),
    "a model's tool": () =>
      chatAgent({
        model: scripted([[use("look", {})], [say("ok")]]),
        tools: { look: tool({ inputSchema: z.object({}), execute: boom }) },
      }),
    "a tool": () => quietly((ctx) => ctx.tool("look", {}, boom)),
    "a sub-agent": () => quietly((ctx) => ctx.spawn(boom).result()),
    "the agent, above a child that asks": () =>
      replying(async (ctx) => {
        ctx.spawn((kid) => kid.tool("Write", {}, () => {}));
        await until(() => ctx.inbox.list().length > 0);
        return boom();
      }),
  };

  test.each(Object.keys(failing))(
    "the error of %s is an id, also after a reload, and onError has it once",
    async (who) => {
      const runtimeOptions = { record: true, policy: { allow: ["look"] } };
      const { handler, errors } = served(create, failing[who](), runtimeOptions, { mayAnswer: () => false });
      const shown = (await textOf(send(handler, ["go"]))) + (await textOf(reload(handler)));
      const ids = [...new Set(shown.match(/err_\w+/g))];
      expect([shown.includes("llm.test"), ids.length]).toEqual([false, 1]);
      expect(errors.map(({ message }) => message)).toEqual([expect.stringMatching(`^${ids[0]}: .*llm.test`)]);
    },
  );

  test.each([
    ["throws", () => boom()],
    ["gives what the runtime refuses", () => ({ [LEAK]: true })],
  ])("a spawnOptions that %s is the host's to read", async (_, spawnOptions) => {
    const { handler, errors } = served(
      create,
      replying(() => "ok"),
      {},
      { spawnOptions },
    );
    const shown = await textOf(send(handler, ["go"]));
    expect([shown.includes("llm.test"), shown]).toEqual([false, expect.stringMatching(/\(error err_\w+\)/)]);
    expect(errors.splice(0)[0].message).toContain("llm.test");
  });
});

test("the person who chats neither sees nor answers the question about a divergence", async () => {
  const { open } = durable();
  const calling = (name) => ({
    policy: { mode: "allow" },
    agents: {
      async chat(ctx) {
        await ctx.tool(name, {}, () => "done", { callId: "first" });
        await ctx.request({ kind: "plan", title: "Plan", body: "Go on." });
      },
    },
  });
  const before = await open(calling("old"));
  before.spawn("chat", { id: "chat" });
  await firstPending(before);
  await before.suspend();
  const runtime = await open(calling("new"));
  runtime.resumeAll();
  const { id } = await firstPending(runtime, 2);
  const handler = agUiHandler({ agent: "chat", client: localClient(runtime), authorize: () => ({}) });
  const shown = await textOf(
    run(handler, { resume: [{ interruptId: id, status: "resolved", payload: true }] }),
  );
  expect([shown.includes("Diverge"), runtime.inbox.get(id)]).toMatchObject([
    false,
    { tool: "Diverge", status: "pending" },
  ]);
});

test("a chat thread reads neither the reply nor the notification of a chatAgent with its provider's error", async () => {
  const model = Object.assign(scripted([]), { doStream: () => Promise.reject(new Error(LEAK)) });
  const { runtime } = served(agUiHandler, chatAgent({ model }));
  const agent = runtime.spawn("chat");
  const [channel, onError] = [memoryChannel(), vi.fn()];
  const onMessage = async ({ text }) => (await agent.ask(text)).reply;
  const gateway = await openGateway({
    client: localClient(runtime),
    channel,
    people: ["ana"],
    onMessage,
    onError,
  });
  onTestFinished(() => gateway.close());
  await gateway.bind("t", { session: "s" });
  await channel.type("hello");
  await until(() => gateway.flush().then(() => channel.posts.length === 2));
  const [id] = /err_\w+/.exec(onError.mock.calls[0][0].message);
  for (const { text } of channel.posts)
    expect([text.includes(id), text.includes("llm.test")]).toEqual([true, false]);
});

test("uiMessageStream outlives its largest bodies in a heap of 256 MB", () => {
  const script = path.join(install(), "largest-bodies.js");
  cpSync(LARGEST_BODIES, script);
  return survivesLargestBodies("ai-sdk", script);
}, 240_000);
