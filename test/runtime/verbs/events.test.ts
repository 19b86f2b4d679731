import { createRuntime, localClient } from "sealbox";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { activityOf } from "../../../src/views/format.ts";
import { completed, HELD_AND_LET_GO, HOUR, question, range, site } from "../journal/site.ts";

const orCode = (promise) => promise.catch((error) => error.code);
const payment = z.object({ usd: z.number() });
const poster = (place) => (topic, data, options) => place.settled(place.session.post(topic, data, options));

describe.each(HELD_AND_LET_GO)("events, %s", (_, mode) => {
  test("those posted before the session exists are taken oldest first, by topic", async () => {
    const place = site();
    for (const [topic, data] of [
      ["paid", 1],
      ["other", 2],
      ["paid", undefined],
      ["paid", 4],
    ])
      await poster(place)(topic, data);
    const main = async (ctx) =>
      [await ctx.waitFor("paid"), await ctx.waitFor("paid"), await question(ctx)].slice(0, 2);
    await place.start({ main }, mode);
    await place.answer();
    expect(await place.outcome()).toEqual(completed([1, null]));
    expect(await place.session.untaken()).toMatchObject([
      { topic: "other", data: 2, state: "kept" },
      { topic: "paid", data: 4, state: "kept" },
    ]);
  });

  test("each goes to one of the agents that wait", async () => {
    const place = site();
    await place.start(
      { main: (ctx) => ctx.map(range(3), "taker"), taker: (ctx) => ctx.waitFor("job") },
      mode,
    );
    for (const n of range(3)) await poster(place)("job", n);
    expect((await place.outcome()).value.sort()).toEqual([0, 1, 2]);
  });

  test("the card names the topics, also once they change", async () => {
    const place = site();
    const main = async (ctx) => {
      await ctx.waitFor("paid");
      await Promise.race([ctx.waitFor("shipped"), ctx.waitFor("lost"), ctx.sleep(HOUR)]);
    };
    await place.start({ main }, mode);
    await place.pass(50);
    expect(await place.card()).toMatchObject({ waiting_for: "event", waiting_topics: ["paid"] });
    await poster(place)("paid");
    await place.pass(50);
    expect(activityOf(await place.card())).toBe('waits for the event "shipped" or "lost"');
  });

  test("one that fails the schema is set aside with one notification, and the time-out runs on", async () => {
    const place = site();
    const main = (ctx) => orCode(ctx.waitFor("paid", { schema: payment, timeoutMs: HOUR }));
    await place.start({ main }, mode);
    await place.pass(HOUR - 1);
    await poster(place)("paid", { usd: "90", password: "hunter2hunter2" });
    await place.pass(1);
    expect(await place.outcome()).toEqual(completed("timeout"));
    expect(await place.pending()).toMatchObject([
      { kind: "notification", title: 'An event "paid" was set aside' },
    ]);
    const untaken = await place.session.untaken();
    expect(untaken).toMatchObject([{ state: "set_aside", why: expect.stringContaining("usd: ") }]);
    expect(JSON.stringify([untaken, await place.log()])).not.toContain("hunter2");
  });

  test("the body gets what an asynchronous schema makes of the data, on a replay too", async () => {
    const place = site();
    const schema = z.string().transform(async (text) => new Date(text));
    const main = async (ctx) => {
      const date = await ctx.waitFor("at", { schema });
      await question(ctx);
      return date.getUTCFullYear();
    };
    await place.start({ main }, mode);
    await poster(place)("at", "2030-01-01");
    await place.answer();
    expect(await place.outcome()).toEqual(completed(2030));
  });

  test("a repeated key changes nothing, before the event is taken, after, and after the end", async () => {
    const place = site();
    const post = (data, topic = "paid") => poster(place)(topic, data, { key: "k" });
    const ids = [await post(1), await post(2)];
    const main = async (ctx) => [
      await ctx.waitFor("paid"),
      await orCode(ctx.waitFor("paid", { timeoutMs: HOUR })),
    ];
    await place.start({ main }, mode);
    ids.push(await post(3));
    await place.pass(HOUR);
    ids.push(await post(4));
    expect([await place.outcome(), new Set(ids).size]).toEqual([completed([1, "timeout"]), 1]);
    await post(5, "other");
    expect(await place.session.untaken()).toMatchObject([{ data: 5 }]);
  });

  test("a wait that was aborted, or that a failed try left open, takes none", async () => {
    const place = site();
    let tries = 0;
    const main = async (ctx) => {
      const stop = new AbortController();
      await Promise.race([ctx.waitFor("paid", { signal: stop.signal }), ctx.sleep(10)]);
      stop.abort();
      const paid = ctx.waitFor("paid");
      await ctx.step("flaky", () => tries++ === 0 && Promise.reject(new Error("once")));
      return paid;
    };
    await place.start({ main }, mode, { retry: { attempts: 2, delayMs: 0 } });
    await place.pass(10);
    await place.pass(10);
    await poster(place)("paid", 1);
    expect([await place.outcome(), tries]).toEqual([completed(1), 2]);
  });

  test("a mail with a repeated key is sent once, even to an agent that has ended since", async () => {
    const place = site();
    const main = async (ctx) => {
      for await (const mail of ctx.receive())
        if (mail.reply(`re ${mail.text}`) && mail.text === "last") return;
    };
    await place.start({ main }, mode);
    const send = (text, key) => place.settled(place.session.send("a", text, { key }));
    const ids = [await send("one", "k"), await send("two", "k")];
    await send("last", "l");
    ids.push(await send("three", "k"));
    expect([await place.replies(), new Set(ids).size]).toEqual([["re one", "re last"], 1]);
    expect(await place.settled(place.session.ask("a", "four", { key: "k" }))).toEqual({ reply: "re one" });
  });
});

test.each([
  ["wins if it is stored before the time-out", HOUR - 1, 90, 0],
  ["stays untaken if it is stored after the time-out", HOUR + 1, "timeout", 1],
])("an event %s, however late a worker comes", async (_, ms, value, left) => {
  const place = site();
  const agents = { main: (ctx) => orCode(ctx.waitFor("paid", { timeoutMs: HOUR })) };
  await place.start(agents);
  await place.stop();
  await place.pass(ms);
  await poster(place)("paid", 90);
  await place.pass(5 * HOUR);
  await place.worker(agents);
  expect([await place.outcome(), (await place.session.untaken()).length]).toEqual([completed(value), left]);
});

test("an agent that waits for an event needs no worker meanwhile", async () => {
  const place = site();
  await place.start({ main: (ctx) => ctx.step("inside", () => ctx.waitFor("paid")) });
  expect(await place.owned()).toBe(false);
  await poster(place)("paid", 1);
  expect(await place.outcome()).toEqual(completed(1));
});

test.each([
  ["an empty topic", ["", 1], "invalid"],
  ["an empty key", ["t", 1, { key: "" }], "invalid"],
  ["too much data", ["t", "x".repeat(300_000)], "too_large"],
])("%s is refused, and makes no session", async (_, args, code) => {
  const place = site();
  await expect(poster(place)(...args)).rejects.toMatchObject({ code });
  expect(await place.client.sessions()).toEqual([]);
});

test("without a store, keys hold for concurrent posts and for a handle's send, and a topic's events are bounded", async () => {
  await using runtime = createRuntime({ limits: { unreadMails: 2 } });
  const session = localClient(runtime).session("default");
  const agent = runtime.spawn(async (ctx) => [await ctx.waitFor("paid"), await ctx.waitFor("end")]);
  expect(agent.send("a", { key: "k" })).toBe(agent.send("b", { key: "k" }));
  await Promise.all(range(3).map((n) => session.post("paid", n, { key: "k" })));
  const ids = [await session.post("junk", 1), await session.post("junk", 2)];
  await expect(session.post("junk", 3)).rejects.toMatchObject({ code: "too_large" });
  await session.post("end", "bye");
  expect([await agent.result(), agent.mail().length]).toEqual([[0, "bye"], 1]);
  expect(await session.untaken({ after: ids[0] })).toMatchObject([{ id: ids[1], data: 2 }]);
});
