import { describe, expect, test, vi } from "vitest";
import { ALLOW, code, DENY, gate, setup } from "../../support/harness.ts";

const denied = (words, reason = "cancelled") => ({
  behavior: "deny",
  reason,
  message: expect.stringContaining(words),
});
const plan = { kind: "plan", title: "Rewrite it" };
const question = { kind: "question", questions: [{ id: "q", text: "Which?" }] };

describe("a call that is put wrongly", () => {
  test.each([
    ["ctx.permit", (ctx) => ctx.request({ kind: "approval", tool: "T" })],
    ["ctx.notify", (ctx) => ctx.request({ kind: "notification", title: "Done" })],
    ["request", (ctx) => ctx.request()],
    ["the function that runs the tool", (ctx) => ctx.tool("T", {})],
    ["tool call", (ctx) => ctx.permit({ tool: "" })],
    ["The input of Deploy", (ctx) => ctx.tool("Deploy", { when: new Date(0) }, () => {})],
    ["A tool's name", async (ctx) => ctx.external.tool(7)],
  ])("is invalid, says “%s”, and asks nobody", async (words, call) => {
    const { runtime, actor } = setup();
    await expect(call(await actor())).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringContaining(words),
    });
    expect(runtime.inbox.list()).toEqual([]);
  });
});

describe.each([
  ["permit", (ctx, options) => ctx.permit({ tool: "T", ...options })],
  ["plan", (ctx, options) => ctx.request({ ...plan, ...options })],
])("I2 a %s", (_, ask) => {
  test("whose signal is already aborted is denied without a request", async () => {
    const { runtime, actor } = setup();
    expect(await ask(await actor(), { signal: AbortSignal.abort() })).toEqual(denied("withdrew"));
    expect(runtime.inbox.list()).toEqual([]);
  });

  test("is denied if its agent is cancelled right after the allow", async () => {
    const { runtime, actor, pending } = setup();
    const answer = ask(await actor({ id: "a" }));
    runtime.inbox.answer((await pending())[0].id, ALLOW);
    runtime.agent("a").cancel("too late");
    expect(await answer).toEqual(denied("too late"));
  });

  test("keeps the words of a denial if its agent is cancelled right after", async () => {
    const { runtime, actor, pending } = setup();
    const answer = ask(await actor({ id: "a" }));
    runtime.inbox.answer((await pending())[0].id, { ...DENY, message: "No." });
    runtime.agent("a").cancel();
    expect(await answer).toEqual({ ...DENY, reason: "denied", message: "No." });
  });

  test("gets the message of an allow", async () => {
    const { runtime, actor, pending } = setup();
    const answer = ask(await actor());
    await runtime.inbox.answer((await pending())[0].id, { ...ALLOW, message: "Be quick." });
    expect(await answer).toMatchObject({ ...ALLOW, message: "Be quick." });
  });
});

describe("I4 a repeat of a named call", () => {
  const call = { tool: "T", input: 1, callId: "c" };

  test("gives up by its own time limit or signal, and leaves the request to the first", async () => {
    const { runtime, actor, pending, clock } = setup();
    const [ctx, controller] = [await actor(), new AbortController()];
    const [first, hasty, aborted] = [{}, { timeoutMs: 10 }, { signal: controller.signal }].map((options) =>
      ctx.permit({ ...call, ...options }),
    );
    await clock.advance(10);
    controller.abort();
    expect([await hasty, await aborted]).toEqual([denied("in time", "expired"), denied("withdrew")]);
    await runtime.inbox.answer((await pending())[0].id, ALLOW);
    expect([await first, runtime.inbox.list().length]).toEqual([{ ...ALLOW, updatedInput: 1 }, 1]);
  });

  test("shares the failure of its one run", async () => {
    const ctx = await setup({ policy: { mode: "allow" } }).actor();
    const run = vi.fn(() => Promise.reject(new Error("no route")));
    for (let i = 0; i < 2; i++)
      await expect(ctx.tool("T", 1, run, { callId: "c" })).rejects.toThrow("no route");
    expect(run).toHaveBeenCalledTimes(1);
  });

  test.each([undefined, "ann"])("that is forced shares the allow of a person named %s", async (by) => {
    const { runtime, actor, pending } = setup();
    const ctx = await actor();
    const both = [ctx.permit(call), ctx.permit({ ...call, force: true })];
    await runtime.inbox.answer((await pending())[0].id, ALLOW, { by });
    expect(await pending()).toEqual([]);
    expect(await Promise.all(both)).toMatchObject([ALLOW, ALLOW]);
  });

  test("that is forced asks anew, saying why, if a rule answered the first", async () => {
    const { runtime, actor, pending } = setup();
    const ctx = await actor();
    ctx.permit({ ...call, callId: "other" });
    const [plain, forced] = [ctx.permit(call), ctx.permit({ ...call, force: true })];
    await runtime.inbox.answer((await pending())[0].id, { ...ALLOW, remember: "session" });
    expect(await plain).toMatchObject(ALLOW);
    const [again] = await pending();
    expect(again.why).toContain("forced");
    await runtime.inbox.answer(again.id, DENY);
    expect(await forced).toMatchObject(DENY);
  });
});

describe("a tool's run", () => {
  const toolEvents = (log) =>
    log.map(({ message }) => message).filter(({ kind }) => kind.startsWith("tool_call"));

  test("is numbered from 1, and its end says whether it went well", async () => {
    const { actor, log } = setup({ policy: { mode: "allow" } });
    const ctx = await actor();
    await ctx.tool("Good", {}, () => {});
    await ctx.tool("Bad", {}, () => Promise.reject(new Error("no"))).catch(() => {});
    expect(toolEvents(log).map(({ tool_name, step, ok }) => [tool_name, step, ok])).toEqual([
      ["Good", 1, undefined],
      ["Good", 1, true],
      ["Bad", 2, undefined],
      ["Bad", 2, false],
    ]);
  });

  test.each([
    ["its caller's signal", (_, controller) => controller.abort()],
    ["its agent's cancel", (runtime) => runtime.agent("a").cancel()],
  ])("is told to stop by %s", async (_, stop) => {
    const { runtime, actor } = setup({ policy: { mode: "allow" } });
    const [ctx, controller, started] = [await actor({ id: "a" }), new AbortController(), gate()];
    ctx.tool("T", {}, (_, signal) => started.open(signal), { signal: controller.signal });
    const signal = await started;
    expect(signal.aborted).toBe(false);
    stop(runtime, controller);
    expect(signal.aborted).toBe(true);
  });

  test("in another program ends once, however often that is reported", async () => {
    const { actor, log } = setup();
    const { complete } = (await actor()).external.tool("T");
    complete(false);
    complete(true);
    expect(toolEvents(log).map(({ ok }) => ok)).toEqual([undefined, false]);
  });

  test.each([
    ["deny", { command: "rm x" }],
    ["ask", { command: "$WHAT x" }],
  ])("in another program is refused with the decision %s for %j", async (decision, input) => {
    const ctx = await setup({ policy: { deny: ["Bash(rm *)"] } }).actor();
    expect(() => ctx.external.tool("Bash", { input })).toThrow(
      expect.objectContaining({ code: "permission_denied", cause: { decision } }),
    );
  });
});

test("a cancelled agent can neither report a tool call nor leave a question behind", async () => {
  const { runtime, actor } = setup();
  const ctx = await actor({ id: "a" });
  runtime.agent("a").cancel();
  expect(() => ctx.external.tool("T")).toThrow(code("cancelled"));
  await expect(ctx.request({ ...question, response_capability: "message" })).rejects.toEqual(
    code("cancelled"),
  );
  expect(runtime.inbox.list()).toEqual([]);
});
