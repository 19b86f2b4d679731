import { openGateway } from "sealbox/chat";
import { describe, expect, onTestFinished, test } from "vitest";
import { durable, firstPending } from "../support/durable.ts";
import { code, DENY, gate, never, tick } from "../support/harness.ts";
import { bound, memoryChannel } from "./support.ts";

test("a request is posted by the next poll, once", async () => {
  const { open, clock, channel } = await bound();
  await open(undefined, { label: "builder" });
  await clock.advance(1000);
  expect(channel.last()).toMatch(/approval: Bash\nFrom: builder in .*\nInput: command: make/);
  await clock.advance(5000);
  expect(channel.posts).toHaveLength(1);
});

test("a thread bound to an inbox gets only that inbox's unattended requests", async () => {
  const { ask, gateway, runtime, channel } = await bound();
  await gateway.bind("t", { inbox: "ops" });
  await ask({ tool: "Attended" }, { inbox: "ops" });
  runtime.setAttended(false);
  await ask({ tool: "Other" });
  await ask({ tool: "Wanted" }, { inbox: "ops" });
  expect(channel.posts.map(({ text }) => text)).toEqual([expect.stringContaining("Wanted")]);
});

test.each([
  ["outbound", () => ({ mode: "outbound" }), 1],
  ["unable to listen", () => ({ channel: { ...memoryChannel(), listen: undefined } }), 1],
  ["disabled", () => ({ mode: "disabled" }), 0],
])("a channel that is %s takes nothing in", async (_, options, posts) => {
  const { ask, type, channel } = await bound({ ...options(), onMessage: () => "turn" });
  const request = await ask();
  await type("yes");
  expect([request().status, channel.listened()]).toEqual(["pending", false]);
  expect(channel.posts.map(({ buttons }) => buttons)).toEqual(Array(posts).fill(undefined));
});

test("a failing thread is reported, holds up no other, and gets its prompt in the end", async () => {
  const inner = memoryChannel();
  let down = true;
  const post = (thread, message) =>
    down && thread === "t" ? Promise.reject(new Error("down")) : inner.post(thread, message);
  const { open, clock, gateway, errors } = await bound({ channel: { ...inner, post } });
  await gateway.bind("u", gateway.bindings().get("t"));
  await open();
  await clock.advance(20_000);
  expect([errors, inner.posts.map(({ thread }) => thread)]).toEqual([[code("unreachable")], ["u"]]);
  down = false;
  await clock.advance(20_000);
  expect(inner.posts.map(({ thread }) => thread)).toEqual(["u", "t"]);
});

test("a request that is settled during a rate limit is not posted, and close ends the wait", async () => {
  let attempts = 0;
  const post = () => Promise.reject(Object.assign(new Error(`${++attempts}`), { retryAfterMs: 30_000 }));
  const { open, clock, gateway, runtime } = await bound({ channel: { ...memoryChannel(), post } });
  const request = await open();
  await clock.advance(30_000);
  await runtime.inbox.answer(request().id, DENY);
  await clock.advance(5000);
  expect(attempts).toBe(1);
  await open();
  await clock.advance(1000);
  await gateway.close();
  expect([attempts, clock.timers]).toEqual([2, 0]);
});

test("bad options and bindings are refused by name", async () => {
  const { client, channel, gateway } = await bound();
  await expect(openGateway({ client, channel })).rejects.toThrow(/people: expected the ids/);
  await expect(openGateway({ client, people: [] })).rejects.toThrow(/channel: expected a channel/);
  await expect(gateway.bind("t", { session: "a", inbox: "b" })).rejects.toEqual(code("invalid"));
  await expect(gateway.bind("", { session: "a" })).rejects.toEqual(code("invalid"));
  await gateway.close();
  await expect(gateway.bind("t", { session: "a" })).rejects.toEqual(code("closed"));
});

describe("turns", () => {
  test("run one at a time in a thread, beside other threads, and one that throws is answered too", async () => {
    const slow = gate();
    const { type, flush, channel, errors } = await bound({
      async onMessage({ text, binding }) {
        if (text === "slow") await slow;
        if (text === "bad") throw new Error("no model\x1b[2J");
        return text === "quiet" ? undefined : `${text} ${binding ? "bound" : "unbound"}`;
      },
    });
    for (const text of ["slow", "bad", "quiet", "last"]) await type(text);
    await type("aside", { thread: "u" });
    slow.open();
    await flush();
    expect(channel.posts.map(({ text }) => text)).toEqual([
      "aside unbound",
      "slow bound",
      expect.stringMatching(/^That failed\. \(error err_\w+\)$/),
      "last bound",
    ]);
    expect(errors).toHaveLength(1);
  });

  test("can wait for an answer from their own thread, after which yes is talk again", async () => {
    const { type, flush, channel, runtime } = await bound({
      onMessage: ({ text }) =>
        text === "yes" ? "talk" : runtime.spawn((ctx) => ctx.tool("Deploy", {}, () => "deployed")).result(),
    });
    await type("ship it");
    await type("yes");
    await flush();
    expect(channel.last()).toBe("deployed");
    await type("yes");
    expect(channel.last()).toBe("talk");
  });

  test("queue up to a limit, and close does not wait for a handler that hangs", async () => {
    const signals = [];
    const { channel, gateway, flush } = await bound({
      onMessage: ({ signal }) => signals.push(signal) && never(),
    });
    for (let i = 0; i < 21; i++) await channel.type("work");
    await flush();
    expect(channel.last()).toContain("that one was dropped");
    await gateway.close();
    expect([signals.map(({ aborted }) => aborted), channel.listened()]).toEqual([[true], false]);
    expect(channel.last()).toContain("The host stopped");
  });
});

describe("with a store", () => {
  async function stored() {
    const world = durable(undefined, {
      agents: { asker: (ctx) => ctx.permit({ tool: ctx.input, timeoutMs: 30_000 }) },
    });
    const channel = memoryChannel();
    const runtime = await world.open();
    const start = async (options) => {
      const { client, clock, connect, errors } = world;
      const onError = (error) => errors.push(error);
      const gateway = await openGateway({
        client,
        channel,
        clock,
        onError,
        store: connect(),
        people: ["ana"],
        ...options,
      });
      onTestFinished(() => gateway.close());
      return gateway;
    };
    const ask = async (input, count) => {
      runtime.spawn("asker", { input });
      const { id } = await firstPending(runtime, count);
      // Waits for the commit.
      await runtime.inbox.rules.revoke("none");
      return id;
    };
    return { ...world, channel, runtime, start, ask };
  }

  test("a restart of gateway and runtime neither loses nor repeats a prompt", async () => {
    const { start, ask, channel, runtime, client } = await stored();
    const before = await start();
    await before.bind("t", { session: "s" });
    const first = await ask("First", 1);
    await before.flush();
    await channel.type("ok?", { id: "old" });
    await before.close();
    const second = await ask("Second", 2);
    await runtime.crash();

    const after = await start();
    await after.flush();
    await after.flush();
    expect([...after.bindings()]).toEqual([["t", { session: "s" }]]);
    await channel.type("no", { id: "old", replyTo: "m1" });
    await tick();
    expect(
      channel.posts.map(({ text }) => /First|Second|Its process died|still pending/.exec(text)[0]),
    ).toEqual(["First", "still pending", "Its process died", "Second"]);
    await channel.type("yes", { replyTo: "m1" });
    expect((await client.inbox.get(first)).answer.behavior).toBe("allow");
    expect((await client.inbox.get(second)).status).toBe("pending");
    expect((await start({ name: "other", channel: memoryChannel() })).bindings().size).toBe(0);
  });

  test("a request that expires while its session has no owner is marked so", async () => {
    const { start, ask, channel, runtime, clock } = await stored();
    const gateway = await start();
    await gateway.bind("t", { session: "s" });
    await ask("First", 1);
    await runtime.suspend();
    await gateway.flush();
    await clock.advance(31_000);
    expect(channel.last()).toContain("Outcome: expired");
  });

  test("a post that is in flight at close, or whose record failed at first, is not repeated", async () => {
    const { start, ask, channel, connect, errors } = await stored();
    const [store, posting, posted] = [connect(), gate(), gate()];
    let failures = 0;
    const before = await start({
      store: {
        find: (...args) => store.find(...args),
        write: (...args) => (failures-- > 0 ? Promise.reject(new Error("disk full")) : store.write(...args)),
      },
      channel: {
        ...channel,
        async post(...args) {
          posting.open();
          await posted;
          return channel.post(...args);
        },
      },
    });
    await before.bind("t", { session: "s" });
    await ask("First", 1);
    const flushed = before.flush();
    await posting;
    const closed = before.close();
    failures = 2;
    posted.open();
    await Promise.all([flushed, closed]);
    await (await start()).flush();
    expect([channel.posts.length, errors.map(({ message }) => message)]).toEqual([1, ["disk full"]]);
  });
});
