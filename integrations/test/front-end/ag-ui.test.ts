import { startWorker, storeClient } from "sealbox";
import { agUiHandler } from "sealbox/ag-ui";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { durable } from "../../../test/support/durable.ts";
import { ALLOW, DENY, gate, tokens } from "../../../test/support/harness.ts";
import { connect } from "./http-agent.ts";
import { overRandomTrees, post, replying, served, until, write } from "./support.ts";

// The client only warns of a field that it strips and of a patch that fails.
beforeEach(() => void vi.spyOn(console, "warn"));
afterEach(() => {
  expect(console.warn.mock.calls).toEqual([]);
  vi.restoreAllMocks();
});

const start = (turn, ...options) => {
  const world = served(agUiHandler, replying(turn), ...options);
  return { ...world, ...connect(world.handler) };
};

test("a run shows text, reasoning, tools, sub-agents, to-dos and spend, and keeps the client's own state", async () => {
  const { agent, say, lines, events } = start(
    async (ctx) => {
      ctx.text("Hm.", { channel: "thought" });
      ctx.todo([{ id: 1, content: "look", status: "in_progress" }]);
      await ctx.spawn((child) => write(child, "a"), { id: "kid", type: "writer" }).wait();
      ctx.usage({ ...tokens(10, 2), source_id: "1", cost_usd: 0.5 });
      ctx.text("Done.");
      return "Done.";
    },
    { record: true, policy: { allow: ["Write"] } },
  );
  agent.setState({ theme: "dark" });
  expect(await say("go")).toMatchObject({
    outcome: { type: "success" },
    usage: [{ inputTokens: 10, outputTokens: 2 }],
  });
  expect(lines()).toEqual([
    "user: go",
    "reasoning: Hm.",
    'Write({"file":"a"})',
    "tool: wrote a",
    "assistant: Done.",
  ]);
  expect(agent.messages[2].subagentRunId).toBe("kid");
  expect(events.filter(({ type }) => type.startsWith("SUBAGENT"))).toMatchObject([
    { type: "SUBAGENT_STARTED", name: "writer" },
    { type: "SUBAGENT_FINISHED", result: "wrote a" },
  ]);
  expect(agent.state).toMatchObject({
    theme: "dark",
    sealbox: {
      spend: { usd: 0.5 },
      agents: [{ todo: { in_progress_id: 1 } }, { id: "kid", status: "completed" }],
    },
  });
});

test("without record, a call has neither arguments nor a result", async () => {
  const { say, lines, events } = start((ctx) => write(ctx, "secret").then(() => "ok"), {
    policy: { allow: ["Write"] },
  });
  await say("go");
  expect(lines()).toEqual(["user: go", "Write()", "tool: ", "assistant: ok"]);
  expect(JSON.stringify(events)).not.toContain("secret");
});

test("a sub-agent's request is an interrupt, and its resume answers it with an edit in the grant's name", async () => {
  const { agent, say, resume, lines, runtime } = start(
    (ctx) => ctx.spawn((kid) => write(kid, "a"), { id: "kid" }).result(),
    {},
    { mayEdit: () => true },
  );
  await say("go");
  const [{ id, ...interrupt }] = agent.pendingInterrupts;
  expect(interrupt).toMatchObject({
    reason: "approval",
    subagentRunId: "kid",
    toolCallId: agent.messages[1].id,
  });
  expect(runtime.tree.status("kid")).toBe("waiting");
  await resume({ behavior: "allow", updatedInput: { file: "b" } });
  expect(lines()).toEqual(["user: go", 'Write({"file":"b"})', "tool: ", "assistant: wrote b"]);
  expect(runtime.inbox.get(id).by).toBe("ada");
});

test.each([
  [true, "resolved", "wrote a"],
  [{ approved: false, reason: "not that one" }, "resolved", "not that one"],
  [ALLOW, "cancelled", "denied"],
])("the payload %j, %s, gives: %s", async (payload, status, reply) => {
  const { say, resume, lines } = start((ctx) => write(ctx, "a"));
  await say("go");
  await resume(payload, status);
  expect(lines().at(-1).toLowerCase()).toContain(reply);
});

test.each([[undefined], ["false"], [{ approved: true, editedArgs: {} }], [{ behavior: "maybe" }]])(
  "the payload %j is an error that runs nothing, and the interrupt can still be answered",
  async (payload) => {
    const { say, resume, lines, sent } = start((ctx) => write(ctx, "a"));
    await say("go");
    expect(await resume(payload)).toMatchObject({ type: "RUN_ERROR", code: "invalid" });
    expect(sent("tool_call_started")).toEqual([]);
    await resume(ALLOW);
    expect(lines().at(-1)).toBe("assistant: wrote a");
  },
);

test("a question's interrupt describes its answers", async () => {
  const questions = [{ id: "size", text: "Size?", options: [{ label: "S" }, { label: "L" }] }];
  const { agent, say, resume, lines } = start(
    async (ctx) => (await ctx.request({ kind: "question", questions })).answers.size,
  );
  await say("go");
  expect(agent.pendingInterrupts[0].responseSchema.properties.answers.properties.size.enum).toEqual([
    "S",
    "L",
  ]);
  await resume({ behavior: "allow", answers: { size: "L" } });
  expect(lines().at(-1)).toBe("assistant: L");
});

test.each(["answered elsewhere", "expired"])(
  "a request that was %s does not wedge the thread",
  async (how) => {
    const { say, resume, lines, runtime, pending, clock, sent } = start((ctx) =>
      write(ctx, "a", { timeoutMs: 60_000 }),
    );
    await say("go");
    await (how === "expired" ? clock.advance(60_000) : runtime.inbox.answer(pending()[0].id, DENY));
    expect((await resume(ALLOW)).outcome).toEqual({ type: "success" });
    expect(lines().at(-1)).toBe(`assistant: ${sent("mail_replied")[0].text}`);
    expect(sent("tool_call_started")).toEqual([]);
  },
);

test("an interrupt that the client knows to have expired is cancelled to go on", async () => {
  const { say, resume, clock } = start((ctx) => write(ctx, "a", { timeoutMs: 1000 }), { now: 0 });
  await say("go");
  await clock.advance(1000);
  await expect(resume(ALLOW)).rejects.toThrow("expired at 1970-01-01T00:00:01.000Z");
  expect((await resume(undefined, "cancelled")).outcome).toEqual({ type: "success" });
});

test("a client that loses its run gets the rest with the next, and no message is sent twice", async () => {
  const rest = gate();
  const { handler, say, lines, agent, sent } = start(async (ctx, text) => {
    if (text === "hi") return "hello";
    ctx.text("one ");
    await rest;
    ctx.text("two");
    return "one two";
  });
  await say("hi");
  const lost = say("count");
  const posted = [...agent.messages];
  await until(() => lines().includes("assistant: one "));
  await agent.detachActiveRun();
  await lost;
  const [retried, reloaded] = [connect(handler, { initialMessages: posted }), connect(handler)];
  const runs = [retried.run(), reloaded.run()];
  await until(() => [retried, reloaded].every((each) => each.lines().includes("assistant: one ")));
  rest.open();
  await Promise.all(runs);
  const whole = ["user: hi", "assistant: hello", "user: count", "assistant: one two"];
  expect([retried.lines(), reloaded.lines()]).toEqual([whole, whole]);
  await say("hi");
  expect(sent("mail_sent").map(({ text }) => text)).toEqual(["hi", "count", "hi"]);
});

test("a run ends when an agent that never replies waits for its next mail", async () => {
  const { handler, clock } = served(agUiHandler, async (ctx) => {
    for await (const { text } of ctx.receive()) ctx.text(`heard ${text}`);
  });
  const { say, lines } = connect(handler);
  const run = say("this");
  await until(() => lines().length === 2);
  await clock.advance(100);
  expect((await run).outcome.type).toBe("success");
});

test("a request that is not this person's is neither shown as an interrupt nor answered, and the run waits", async () => {
  const { say, run, lines, pending, runtime, handler } = start(
    (ctx) => write(ctx, "a"),
    {},
    { mayAnswer: () => false },
  );
  const first = say("go");
  const { id } = await until(() => pending()[0]);
  const other = connect(handler);
  const second = other.run({ resume: [{ interruptId: id, status: "resolved", payload: ALLOW }] });
  await until(() => other.lines().length > 0);
  expect((await runtime.inbox.answer(id, { behavior: "deny", message: "no" })).ok).toBe(true);
  await Promise.all([first, second]);
  await run();
  expect(lines().at(-1)).toBe("assistant: no");
});

test("the person who chats is not asked to raise the budget, whatever mayAnswer admits", async () => {
  const turn = async (ctx) => {
    ctx.usage({ ...tokens(1), source_id: "1", cost_usd: 2 });
    await ctx.ready();
    return "on";
  };
  const { say, pending, runtime, events } = start(
    turn,
    {},
    { spawnOptions: () => ({ budget: { usd: 1, onLimit: "ask" } }), mayAnswer: () => true },
  );
  const run = say("go");
  await until(() => pending()[0] && JSON.stringify(events).includes('"status":"waiting"'));
  runtime.agent("chat").setBudget({ usd: 5 });
  expect((await run).outcome.type).toBe("success");
  expect(events.filter(({ type }) => type.startsWith("TOOL_CALL"))).toEqual([]);
});

test("a failed, a parked and a cancelled agent each end the run", async () => {
  const failing = start(() => Promise.reject(new Error("boom")));
  expect(await failing.say("go")).toMatchObject({ type: "RUN_ERROR", code: "agent_failed" });
  expect(await failing.say("again")).toMatchObject({ type: "RUN_ERROR", code: "agent_ended" });
  const parked = start((ctx) => ctx.interrupt("lunch"));
  expect((await parked.say("go")).code).toBe("agent_failed");
  expect(JSON.stringify(parked.events)).not.toContain("lunch");
  expect(parked.errors[0].message).toMatch(/interrupted until.*lunch/);
  const cancelled = start((ctx) => void cancelled.runtime.agent(ctx.id).cancel() ?? "");
  expect((await cancelled.say("go")).outcome.type).toBe("cancelled");
});

test("bad input gets an error that names the cause, and the thread goes on", async () => {
  const { handler, say, lines } = start(
    (_, text) => text,
    { limits: { mailBytes: 100 } },
    { maxBodyBytes: 5000 },
  );
  const refusal = async (body) => {
    const response = await post(handler, body);
    return `${response.status} ${(await response.json()).error.message}`;
  };
  expect(await refusal("{")).toMatch(/^400 The body is not JSON/);
  expect(await refusal({ threadId: "s", runId: "r" })).toMatch(/^400 .*messages/);
  expect(await refusal({ pad: "x".repeat(5000) })).toMatch(/^413 .*5000 bytes/);
  expect((await say([{ type: "image", source: { type: "url", value: "a.png" } }])).message).toMatch(
    /as a data: URL/,
  );
  expect(await say("x".repeat(101))).toMatchObject({
    code: "too_large",
    message: "The mail is over 100 bytes. Send less at once.",
  });
  await say([{ type: "text", text: "fine" }]);
  expect(lines()).toEqual(["user: fine", "assistant: fine"]);
});

test("each scope has its own threads and requests, and only a grant that may write gets a run", async () => {
  const { store, clock } = durable();
  const worker = await startWorker({
    store,
    clock,
    agents: { chat: replying((ctx, text) => write(ctx, text, { callId: text })) },
  });
  onTestFinished(async () => void (await Promise.all([worker.stop(), clock.advance(60_000)])));
  const handler = agUiHandler({
    agent: "chat",
    client: ({ scope }) => storeClient(store, { scope, clock }),
    authorize: ({ headers }) =>
      headers.has("user") && { scope: headers.get("user"), readOnly: headers.has("guest") },
  });
  const [ada, bob] = ["ada", "bob"].map((user) => connect(handler, { headers: { user } }));
  const running = ada.say("a");
  await until(() => clock.advance(100).then(() => ada.agent.pendingInterrupts.length > 0));
  await running;
  await bob.run({
    resume: [{ interruptId: ada.agent.pendingInterrupts[0].id, status: "resolved", payload: ALLOW }],
  });
  expect(bob.lines()).toEqual([]);
  expect(await storeClient(store, { scope: "ada" }).inbox.list()).toMatchObject([{ status: "pending" }]);
  const body = { threadId: "s", runId: "r", messages: [] };
  const refused = [{}, { user: "ada", guest: "1" }, { user: "ada", origin: "http://other.example" }];
  expect(
    await Promise.all(refused.map(async (headers) => (await post(handler, body, headers)).status)),
  ).toEqual([401, 403, 403]);
});

test("the client accepts every run of a random tree, and what it builds agrees with the log", async () => {
  const seen = new Set();
  await overRandomTrees(agUiHandler, async ({ handler, runtime, during, settle, choose, sent, record }) => {
    const { agent, run, say, events } = connect(handler);
    await during(choose() === "deny" ? say("hello") : run());
    const held = [...agent.messages];
    while (events.at(-1).outcome?.type === "interrupt") {
      const resume = [];
      for (const { id } of agent.pendingInterrupts) {
        const choice = choose();
        if (choice === "elsewhere") await runtime.inbox.answer(id, ALLOW);
        resume.push({
          interruptId: id,
          status: choice === "deny" ? "cancelled" : "resolved",
          payload: ALLOW,
        });
      }
      await during(run({ resume }));
      held.push(...agent.messages);
    }
    for (const { type, outcome, code } of events) seen.add(`${type} ${outcome?.type ?? code ?? ""}`.trim());
    const streamed = agent.state.sealbox?.agents ?? [];
    await settle();
    const last = connect(handler);
    await last.run();
    const { messages, state } = last.agent;
    for (const { content = "", ...message } of held) {
      const final = messages.find(({ id }) => id === message.id);
      if (message.role === "user" && !final) continue;
      expect(final).toMatchObject(message);
      expect((final.content ?? "").slice(0, content.length)).toBe(content);
    }
    expect(state.sealbox.agents.slice(0, streamed.length).map(({ id }) => id)).toEqual(
      streamed.map(({ id }) => id),
    );
    for (const { id, status } of runtime.tree.snapshot().agents) {
      const thoughts = messages.filter(
        (each) => each.role === "reasoning" && (each.subagentRunId ?? "chat") === id,
      );
      const logged = sent("text").filter(({ agent_id, channel }) => agent_id === id && channel === "thought");
      expect(thoughts.map(({ content }) => content).join("")).toBe(logged.map(({ text }) => text).join(""));
      expect(state.sealbox.agents).toContainEqual(expect.objectContaining({ id, status }));
    }
    const results = messages.filter(({ role }) => role === "tool");
    expect(results).toHaveLength(messages.filter(({ toolCalls }) => toolCalls).length);
    const succeeded = results.filter(({ metadata }) => metadata.status === "succeeded");
    expect(succeeded).toHaveLength(sent("tool_call_completed").filter(({ ok }) => ok).length);
    if (!record) expect(succeeded.filter(({ content }) => content)).toEqual([]);
    expect(state.sealbox.spend).toEqual(runtime.meter.total());
  });
  expect([...seen]).toEqual(
    expect.arrayContaining([
      ...["success", "interrupt", "cancelled"].map((outcome) => `RUN_FINISHED ${outcome}`),
      ...["FINISHED success", "FINISHED suspended", "ERROR cancelled"].map((end) => `SUBAGENT_${end}`),
      ...["RUN_ERROR agent_failed", "TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT", "TOOL_CALL_RESULT"],
    ]),
  );
  expect([...seen]).not.toContain("RUN_ERROR invalid");
}, 600_000);
