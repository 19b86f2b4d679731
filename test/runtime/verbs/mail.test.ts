import { describe, expect, test, vi } from "vitest";
import { code, gate, setup, tick, untilStopped } from "../../support/harness.ts";

const error = (expected, words) =>
  expect.objectContaining({ code: expected, message: expect.stringMatching(words) });

async function reader(options) {
  const world = setup(options);
  const ctx = await world.actor({ id: "a" });
  return { ...world, ctx, handle: world.runtime.agent("a") };
}

describe("a mail that is refused says why", () => {
  test.each([
    ["no text", ({ handle }) => handle.send(5), "invalid", /A mail/],
    ["too long", ({ handle }) => handle.send("12345"), "too_large", /over 4 bytes.*limits\.mailBytes/],
    [
      "one too many",
      ({ handle }) => ["a", "b"].map((text) => handle.send(text)),
      "too_large",
      /"a" has 1 unread/,
    ],
    [
      "a reply that is too long",
      ({ handle, ctx }) => handle.send("a") && ctx.takeMail().reply("12345"),
      "too_large",
      /over 4 bytes/,
    ],
  ])("%s", async (_, act, expected, words) => {
    const world = await reader({ limits: { mailBytes: 4, unreadMails: 1 } });
    expect(() => act(world)).toThrow(error(expected, words));
  });

  test("to an agent that has ended, or from one", async () => {
    const { runtime } = await reader();
    const ended = runtime.spawn((ctx) => ctx.agent("a"), { id: "b" });
    const handleOfEnded = await ended.result();
    expect(() => ended.send("late")).toThrow(error("agent_ended", /"b" has ended.*spawn another/));
    expect(() => handleOfEnded.send("late")).toThrow(/"b"/);
    expect(runtime.agent("a").mail()).toEqual([]);
  });
});

describe("a mail's life", () => {
  test("shows in its record and in the log, and it takes one reply", async () => {
    const { ctx, handle, kinds } = await reader();
    const id = handle.send("Hi");
    const record = { id, from: "root", to: "a", text: "Hi", at: 0 };
    expect(handle.mail()).toStrictEqual([{ ...record, state: "unread" }]);
    const mail = ctx.takeMail();
    expect(handle.mail()).toStrictEqual([{ ...record, state: "read" }]);
    expect([mail.reply("Yes"), mail.reply("No")]).toEqual([true, false]);
    expect(handle.mail()).toStrictEqual([{ ...record, state: "replied", reply: "Yes" }]);
    expect(await handle.waitReply(id)).toStrictEqual({ reply: "Yes" });
    expect(kinds("a").slice(2)).toEqual(["mail_sent", "mail_read", "mail_replied"]);
  });

  test("carries attachments both ways", async () => {
    const { ctx, handle, log } = await reader();
    const attachments = [await ctx.attach("a.txt", "text")];
    const reply = handle.ask("See this", { attachments });
    const mail = ctx.takeMail();
    mail.reply("And this", { attachments: mail.attachments });
    expect(await reply).toEqual({ reply: "And this", attachments });
    expect(log.filter(({ message }) => message.attachments).map(({ message }) => message.kind)).toEqual([
      "mail_sent",
      "mail_replied",
    ]);
  });

  test("an agent that is stopping takes none, and one that has ended answers none", async () => {
    const { ctx, handle } = await reader();
    for (const text of ["taken", "left"]) handle.send(text);
    const mail = ctx.takeMail();
    handle.cancel();
    expect(ctx.takeMail()).toBeUndefined();
    await handle.wait();
    expect([mail.reply("late"), handle.mail().map(({ state }) => state)]).toEqual([
      false,
      ["read", "unread"],
    ]);
  });

  test("a wait for mail that times out names its agent", async () => {
    const { ctx, clock } = await reader();
    const next = ctx
      .receive({ timeoutMs: 5 })
      .next()
      .catch((thrown) => thrown);
    await clock.advance(5);
    expect(await next).toEqual(error("timeout", /mail to "a"/));
  });

  test("a call made after the mail was answered is not priced with it", async () => {
    const { ctx, handle, runtime } = await reader();
    const id = handle.send("Hi");
    const spend = (cost_usd) =>
      ctx.usage({
        route: { provider: "p", model: "m" },
        usage: { input_tokens: 1, output_tokens: 0 },
        cost_usd,
      });
    const mail = ctx.takeMail();
    spend(1);
    mail.reply("Yes");
    spend(2);
    expect(runtime.meter.mail(id).usd).toBe(1);
  });
});

describe("D4 the next try of an agent", () => {
  /** `first` gets three mails and fails. Resolves with the context of the second try. */
  async function secondTry(first, options, texts = ["one", "two", "three"]) {
    const world = setup(options);
    const begun = gate();
    const body = vi.fn((ctx) => begun.open(ctx) ?? untilStopped(ctx));
    body.mockImplementationOnce(async (ctx) => {
      await first(ctx);
      throw new Error("boom");
    });
    const handle = world.runtime.spawn(body, { id: "a", retry: { attempts: 2, delayMs: 0 } });
    const ids = texts.map((text) => handle.send(text));
    return { ...world, handle, ids, ctx: await begun };
  }
  const takeAll = (ctx, options) => {
    const texts = [];
    for (let mail = ctx.takeMail(options); mail; mail = ctx.takeMail(options)) texts.push(mail.text);
    return texts;
  };

  test("gets again what the last had read, oldest first and once, and it is read only once in the log", async () => {
    const { ctx, kinds } = await secondTry((first) => [first.takeMail(), first.takeMail()]);
    expect(takeAll(ctx)).toEqual(["one", "two", "three"]);
    expect(kinds("a").filter((kind) => kind === "mail_read")).toHaveLength(3);
  });

  test("does not get what a checkpoint followed", async () => {
    const { ctx } = await secondTry(async (first) => {
      first.takeMail();
      await first.checkpoint("one is done");
      first.takeMail();
    });
    expect(takeAll(ctx, { redeliver: true })).toEqual(["two", "three"]);
  });

  test("does not get that either after a checkpoint of its own", async () => {
    const { ctx } = await secondTry((first) => first.takeMail() && first.checkpoint("one is done"));
    await ctx.checkpoint("another");
    expect(takeAll(ctx, { redeliver: true })).toEqual(["two", "three"]);
  });

  test("loses no mail to a loop that the last left open", async () => {
    let left;
    const { ctx, handle } = await secondTry((first) => {
      takeAll(first);
      left = first.receive({ background: true }).next();
    });
    expect(takeAll(ctx)).toEqual(["one", "two", "three"]);
    handle.send("four");
    await tick();
    expect([(await left).done, takeAll(ctx)]).toEqual([true, ["four"]]);
  });
});

describe("old mail", () => {
  const heavy = (i) => String(i).repeat(2000);

  test("past keptBytes, what was answered is forgotten, and what was not can still be answered", async () => {
    const { ctx, handle } = await reader({ keptBytes: 1 });
    const ids = Array.from({ length: 9 }, (_, i) => handle.send(heavy(i)));
    ctx.takeMail().reply("done");
    const open = ctx.takeMail();
    expect(handle.mail().filter(({ state }) => state === "unread")).toHaveLength(7);
    while (ctx.takeMail());
    expect(handle.mail().map(({ id }) => id)).toEqual(ids.slice(-4));
    await expect(handle.waitReply(ids[0])).rejects.toEqual(code("not_found"));
    open.reply("late");
    expect(handle.mail()[0]).toMatchObject({ id: ids[1], text: heavy(1), reply: "late" });
  });

  test("what an agent never read counts against keptBytes once it has ended", async () => {
    const { handle } = await reader({ keptBytes: 1 });
    for (let i = 0; i < 9; i++) handle.send(heavy(i));
    handle.cancel();
    await handle.wait();
    expect(handle.mail()).toHaveLength(4);
  });

  test("the latest 10,000 that were read are kept", async () => {
    const { ctx, handle } = await reader();
    for (let i = 0; i <= 10_000; i++) handle.send(String(i)) && ctx.takeMail();
    const kept = handle.mail();
    expect([kept.length, kept[0].text]).toEqual([10_000, "1"]);
  });
});
