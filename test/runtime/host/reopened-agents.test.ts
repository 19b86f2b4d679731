import { describe, expect, test, vi } from "vitest";
import { durable, eventually } from "../../support/durable.ts";
import { ALLOW, gate, tick, untilStopped } from "../../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });

test("result() of a suspended agent says how to go on", async () => {
  const runtime = await durable().open({ agents: { idle: untilStopped } });
  const agent = runtime.spawn("idle");
  await runtime.suspend();
  await expect(agent.result()).rejects.toEqual(error("closed", /suspended.*resume it/));
});

test("only the input of a named agent has to be storable", async () => {
  const runtime = await durable().open({ agents: { idle: untilStopped } });
  expect(() => runtime.spawn("idle", { input: Symbol() })).toThrow(
    error("invalid", /input of "idle".*symbol/),
  );
  expect(await runtime.spawn((ctx) => ctx.input, { input: 1n }).result()).toBe(1n);
});

test("a suspended runtime takes no answer, and its request is still open after reopening", async () => {
  const { open, clock } = durable();
  const first = await open();
  const plan = { kind: "plan", title: "P", body: "" };
  const [settled, { id }] = [first.inbox.open(plan), first.inbox.open({ ...plan, timeoutMs: 10 })];
  await first.inbox.answer(settled.id, ALLOW);
  await first.suspend();
  expect(clock.timers).toBe(0);
  await expect(first.inbox.answer(id, ALLOW)).rejects.toMatchObject({ code: "closed" });
  expect((await first.inbox.answer(settled.id, ALLOW)).reason).toBe("already_resolved");
  expect((await (await open()).inbox.answer(id, ALLOW)).ok).toBe(true);
});

test("an answer that lost is told so only once the winner is committed", async () => {
  const { open, log } = durable();
  const { inbox } = await open();
  const { id } = inbox.open({ kind: "plan", title: "P", body: "" });
  void inbox.answer(id, ALLOW);
  expect((await inbox.answer(id, ALLOW)).reason).toBe("already_resolved");
  expect((await log()).at(-1).message.kind).toBe("request_settled");
});

describe("an agent that ended before the restart", () => {
  test("has no result if its value could not be stored", async () => {
    const { open } = durable();
    const first = await open();
    await first.spawn(() => Symbol(), { id: "a" }).wait();
    await first.suspend();
    await expect((await open()).agent("a").result()).rejects.toEqual(
      error("result_unavailable", /"a" completed.*Return JSON/),
    );
  });

  test("gives its outcome for a mail that it never answered, and knows no other mail", async () => {
    const { open } = durable();
    const first = await open();
    const id = first.spawn(() => "done", { id: "a" }).send("hi");
    await first.agent("a").wait();
    await first.suspend();
    const agent = (await open()).agent("a");
    expect(await agent.waitReply(id)).toMatchObject({ outcome: { value: "done" } });
    await expect(agent.waitReply("mail_x")).rejects.toEqual(error("not_found", /no mail.*send returned/));
    await expect(agent.waitReply({ id })).rejects.toEqual(error("invalid", /mail's id must be a string/));
  });
});

describe("an agent that was at work", () => {
  test("is not given again the mail that it had read", async () => {
    const reader = async (ctx) => {
      for await (const { text, reply } of ctx.receive()) reply(text);
    };
    const { open, log } = durable(undefined, { agents: { reader } });
    const first = await open();
    await first.spawn("reader", { id: "a" }).ask("one");
    await first.suspend();
    const second = await open();
    second.agent("a").resume();
    await second.agent("a").ask("two");
    await second.suspend();
    expect((await log()).filter(({ message }) => message.kind === "mail_read").length).toBe(2);
  });

  test("is found once by its id, and then that id is taken", async () => {
    const { open } = durable(undefined, { agents: { idle: untilStopped } });
    const first = await open();
    first.spawn("idle", { id: "a" });
    await first.suspend();
    const second = await open();
    second.spawn("idle", { id: "a" });
    expect(() => second.spawn("idle", { id: "a" })).toThrow(error("duplicate_id", /"a"/));
  });

  test("stays parked when it is found again, if it has parked itself since", async () => {
    const { open } = durable();
    const first = await open({ agents: { work: untilStopped } });
    first.spawn("work", { id: "a" });
    await first.suspend();
    const second = await open({ agents: { work: (ctx) => ctx.interrupt("Which one?") } });
    second.agent("a").resume();
    await second.agent("a").wait();
    const found = second.spawn("work", { id: "a" });
    found.resume("This one.");
    expect(await found.result()).toBe("This one.");
  });

  test("is left for the next process if the store cannot give back its input", async () => {
    const { open, connect, clock, errors } = durable();
    const first = await open({ agents: { work: untilStopped } });
    first.spawn("work", { id: "a", input: "kept" });
    await first.suspend();
    const [store, work] = [connect(), vi.fn((ctx) => ctx.input)];
    const second = await open({ store, agents: { work } });
    vi.spyOn(store, "find").mockRejectedValue(new Error("The disk is on fire."));
    second.resumeAll();
    await clock.advance(5000);
    await expect(second.close()).rejects.toThrow("on fire");
    expect([errors[0].code, work.mock.calls]).toEqual(["store_failed", []]);
    const third = await open({ agents: { work } });
    third.resumeAll();
    expect(await third.agent("a").result()).toBe("kept");
  });

  test("ends at once if it is cancelled before it is resumed", async () => {
    const { open } = durable(undefined, { agents: { idle: untilStopped } });
    const first = await open();
    first.spawn("idle", { id: "a" });
    await first.suspend();
    const second = await open();
    second.agent("a").cancel();
    expect(second.tree.status("a")).toBe("cancelled");
  });

  test("joins the turn that spawns it again, with its attached children", async () => {
    const { open, log } = durable();
    const agents = (child) => ({
      child,
      async parent(ctx) {
        ctx.spawn("child", { id: "loose", detached: true });
        await ctx.spawn("child", { id: "held" }).result();
      },
    });
    const first = await open({ agents: agents(untilStopped) });
    first.spawn("parent", { id: "a" });
    await eventually(first, () => first.tree.status("held") === "running");
    await first.suspend();
    const finish = gate();
    const second = await open({ agents: agents(() => finish) });
    const turn = second.turn((own) => void own.spawn("parent", { id: "a" }), { id: "t" });
    await eventually(second, () => second.tree.counts().running === 3);
    await tick();
    finish.open();
    await turn;
    await second.suspend();
    const ends = (await log()).filter(({ message }) => message.kind === "completed");
    expect(Object.fromEntries(ends.map(({ message, turn_id }) => [message.agent_id, turn_id]))).toStrictEqual(
      {
        a: "t",
        held: "t",
        loose: undefined,
      },
    );
  });
});
