import { describe, expect, test } from "vitest";
import { setup } from "../../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });

describe("an agent's own events", () => {
  test.each([
    [
      "data",
      (ctx) => ctx.emit("delta", { text: "hi" }),
      { kind: "custom", name: "delta", data: { text: "hi" } },
    ],
    ["no data", (ctx) => ctx.emit("ping"), { kind: "custom", name: "ping" }],
    ["a checkpoint, but not its data", (ctx) => ctx.checkpoint({ page: 2 }), { kind: "checkpointed" }],
  ])("the log gets %s", async (_, act, message) => {
    const { actor, log } = setup();
    await act(await actor({ id: "a" }));
    expect(log.at(-1).message).toStrictEqual({ agent_id: "a", ...message });
  });

  test("a finished to-do list is at 100%", async () => {
    const { runtime, actor } = setup();
    (await actor({ id: "a" })).todo([{ id: 1, content: "read", status: "completed" }]);
    expect(runtime.tree.get("a").todo.completion_pct).toBe(100);
  });

  test.each([
    [(ctx) => ctx.progress(null), /progress status must be a string, and is null/],
    [(ctx) => ctx.emit(7), /event's name must be a string, and is number/],
    [(ctx) => ctx.emit("delta", { n: 1n }), /event "delta".*bigint/],
    [(ctx) => ctx.checkpoint({ n() {} }), /checkpoint of agent "a".*function/],
    [(ctx) => ctx.todo([{ id: 1 }]), /to-do list.*content/],
    [(ctx) => ctx.usage({}), /usage report.*route/],
    [(ctx) => ctx.agent("a").send(7), /mail must be a string/],
  ])("a wrong argument is named (%#)", async (act, words) => {
    const ctx = await setup().actor({ id: "a" });
    await expect((async () => act(ctx))()).rejects.toEqual(error("invalid", words));
  });

  test("once it has ended, it can neither checkpoint nor send mail", async () => {
    const { runtime, actor } = setup();
    await actor({ id: "b" });
    const ctx = await runtime.spawn((own) => own, { id: "a" }).result();
    const ended = error("agent_ended", /"a" has ended.*Await its work/);
    await expect(ctx.checkpoint(1)).rejects.toEqual(ended);
    expect(() => ctx.agent("b").send("hi")).toThrow(ended);
  });
});

describe("the summary of a completed agent", () => {
  const unreadable = {
    get field() {
      throw new Error("No.");
    },
  };
  test.each([
    ["is empty without a value", undefined, ""],
    ["is a text of up to 2,000 characters as it is", "x".repeat(2000), "x".repeat(2000)],
    ["previews any other value", { files: 3 }, expect.stringMatching(/files.*3/)],
    ["is empty for a value that cannot be read", unreadable, ""],
  ])("%s", async (_, value, summary) => {
    const { runtime, log } = setup();
    const outcome = await runtime.spawn(() => value, { id: "a" }).wait();
    expect(log.at(-1).message).toEqual({ kind: "completed", agent_id: "a", summary });
    expect("value" in outcome).toBe(value !== undefined);
  });
});

describe("an agent that another program runs", () => {
  test.each([
    ["fails", (child) => child.fail(new Error("Lost.")), { status: "failed", error: "Lost." }],
    ["is cancelled", (child) => child.cancel("Enough."), { status: "cancelled", reason: "Enough." }],
    ["completes", (child) => child.complete(1), { status: "completed", value: 1 }],
  ])("%s once, and later reports change nothing", async (_, end, outcome) => {
    const { runtime, actor, kinds } = setup();
    const child = (await actor()).external.agent({ id: "x" });
    end(child);
    child.complete(2);
    child.fail(new Error("Late."));
    expect(await runtime.agent("x").wait()).toEqual({ agent_id: "x", ...outcome });
    expect(kinds("x")).toEqual(["child_spawned", "started", outcome.status]);
  });

  test("is cancelled when the agent that reported on it returns", async () => {
    const { runtime } = setup();
    await runtime.spawn((ctx) => void ctx.external.agent({ id: "x" })).wait();
    await expect(runtime.agent("x").result()).rejects.toEqual(error("cancelled", /"x".*has returned/));
  });

  test("a tool call reported without its input is counted and not judged", async () => {
    const { actor, kinds } = setup({ policy: { deny: ["Bash"] } });
    (await actor({ id: "a" })).external.tool("Bash");
    expect(kinds("a").at(-1)).toBe("tool_call_started");
  });
});

describe("mail", () => {
  test("a reply is on the log", async () => {
    const { runtime, actor, log } = setup();
    const ctx = await actor({ id: "a" });
    const mail_id = runtime.agent("a").send("Ready?");
    (await ctx.receive().next()).value.reply("Yes.");
    expect(log.at(-1).message).toEqual({ kind: "mail_replied", agent_id: "a", mail_id, text: "Yes." });
  });

  test("a limit that refuses a mail is named", async () => {
    const { runtime, actor } = setup({ limits: { mailBytes: 4, unreadMails: 1 } });
    await actor({ id: "a" });
    const agent = runtime.agent("a");
    expect(() => agent.send("hello")).toThrow(error("too_large", /limits\.mailBytes/));
    agent.send("hi");
    expect(() => agent.send("hi")).toThrow(error("too_large", /limits\.unreadMails/));
  });

  test("only the latest 10,000 that were read stay listed", async () => {
    const { runtime, actor } = setup();
    const mails = (await actor({ id: "a" })).receive();
    const agent = runtime.agent("a");
    for (let i = 0; i <= 10_000; i++) {
      agent.send(`${i}`);
      await mails.next();
    }
    expect([agent.mail().length, agent.mail()[0].text]).toEqual([10_000, "1"]);
  });
});
