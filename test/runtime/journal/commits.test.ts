// What the body may rely on being stored when it gets a result, and what costs no commit of its own.
import { describe, expect, test } from "vitest";
import { DENY, gate, never, setup, tokens } from "../../support/harness.ts";
import { caught, fail } from "./redeployed.ts";
import { completed, HELD, HOUR, question, range, site } from "./site.ts";

/** Runs `act` in an agent whose store, from just before that, answers no commit. Says whether `act` got its result. */
async function endsUncommitted(act) {
  const { open, connect, pass } = site();
  const [store, go, free] = [connect(), gate(), gate()];
  let [stalled, ended] = [false, false];
  const stalling = (owner) =>
    new Proxy(owner, {
      get: (target, key) =>
        key === "commit"
          ? (...args) => (stalled ? free : Promise.resolve()).then(() => target.commit(...args))
          : target[key],
    });
  const { claim } = store;
  store.claim = async (...args) => {
    const claimed = await claim(...args);
    return claimed.lease ? { ...claimed, lease: stalling(claimed.lease) } : stalling(claimed);
  };
  const main = async (ctx) => {
    await ctx.step("first", () => go);
    stalled = true;
    await caught(act(ctx));
    ended = true;
  };
  (await open({ main }, { store })).spawn("main");
  go.open();
  await pass();
  const result = ended;
  free.open();
  await pass();
  expect([stalled, ended]).toEqual([true, true]);
  return result;
}

test.each([
  ["a step's result", (ctx) => ctx.step("s", () => 1), false],
  ["a step's error", (ctx) => ctx.step("s", () => fail()), false],
  ["a denial", (ctx) => ctx.tool("Delete", {}, never), false],
  ["an adapter's internal result", (ctx) => ctx.external.operation("x", () => 1, { internal: true }), true],
  [
    "an adapter's internal error",
    (ctx) => ctx.external.operation("x", () => fail(), { internal: true }),
    true,
  ],
  ["the end of a sleep", (ctx) => ctx.sleep(0), true],
])("%s reaches the body before it is committed only if losing it does no harm", async (_, act, early) =>
  expect(await endsUncommitted(act)).toBe(early),
);

test("an agent is told of its 10,000th call without a checkpoint, and what to do", async () => {
  const { runtime, pending } = setup();
  const main = (ctx) => range(10_000).map(() => ctx.takeMail()).length;
  await runtime.spawn(main, { id: "a", retry: { attempts: 2 } }).result();
  expect(await pending()).toMatchObject([
    {
      title: 'Agent "a" has made 10,000 calls without a checkpoint',
      body: expect.stringContaining("ctx.checkpoint"),
    },
  ]);
});

test("a step that is used again after an await of the body's own is refused with the remedy", async () => {
  const body = async (ctx) => {
    await ctx.step("s", () => 1);
    await new Promise((resolve) => setImmediate(resolve));
    return (await caught(ctx.step("s", () => 2))).message;
  };
  const { start, outcome } = site();
  await start({ main: body });
  expect((await outcome()).value).toMatch(/uses the step "s" again.*own input or name/);
});

test("a repeat of a call with a callId hears of the edit that the first run heard of", async () => {
  const { start, answer, outcome } = site();
  const main = async (ctx) => {
    const heard = [];
    const pay = () =>
      ctx.tool("Pay", { usd: 5 }, () => {}, {
        callId: "pay",
        onFeedback: ({ message }) => heard.push(message),
      });
    await pay();
    await pay();
    return heard;
  };
  await start({ main }, HELD);
  await answer({ behavior: "allow", message: "Only once." });
  expect(await outcome()).toEqual(completed(["Only once.", "Only once."]));
});

test("a repeat of a call with a callId gets the very error that its one run threw, without a store", async () => {
  const ctx = await setup({ policy: { mode: "allow" } }).actor();
  const error = new Error("It is down.");
  const pay = () => caught(ctx.tool("Pay", {}, () => Promise.reject(error), { callId: "pay" }));
  expect([(await pay()) === error, (await pay()) === error]).toEqual([true, true]);
});

test("a denial of a call with a callId stands for its repeat, also after a restart", async () => {
  const { start, answer, tool, outcome, messages } = site();
  const pay = (ctx) => caught(tool(ctx, "Pay", 5, { callId: "pay" })).then(({ code }) => code);
  await start({ main: async (ctx) => [await pay(ctx), (await question(ctx)).behavior, await pay(ctx)] });
  await answer(DENY);
  await answer();
  expect(await outcome()).toEqual(completed(["permission_denied", "allow", "permission_denied"]));
  expect(await messages("request_opened")).toHaveLength(2);
});

test("a loop over mail with redeliver goes through none of the answered mail again, and keeps its checkpoint", async () => {
  const { start, send, replies } = site();
  const seen = [];
  const main = async (ctx) => {
    if (!ctx.restored) await ctx.checkpoint("saved");
    for await (const mail of ctx.receive({ redeliver: true }))
      mail.reply(`${seen.push(mail.text)} ${ctx.restored}`);
  };
  await start({ main });
  for (const text of "abc") await send(text);
  expect([seen, (await replies()).at(-1)]).toEqual([["a", "b", "c"], "3 saved"]);
});

test("a loop over mail with a call beside it is replayed whole, so that the call is found again", async () => {
  const { start, send, answer, ran, step } = site();
  const main = async (ctx) => {
    void question(ctx).then(() => step(ctx, "answered"));
    for await (const mail of ctx.receive({ redeliver: true })) mail.reply("ok");
  };
  await start({ main });
  await send("a");
  await answer();
  for (const text of "bc") await send(text);
  expect(ran).toEqual(["answered"]);
});

test("each try of a step has calls of its own", async () => {
  const { start, pass, answer, tool, outcome } = site();
  const run = async (ctx) => {
    const got = await tool(ctx, "Read", 1);
    if (got.endsWith("#3")) return question(ctx).then(() => got);
    await fail();
  };
  await start({ main: (ctx) => ctx.step("work", () => run(ctx), { retry: { attempts: 3 } }) });
  for (const ms of [1000, 2000]) await pass(ms);
  await answer();
  expect(await outcome()).toEqual(completed("Read 1 #3"));
});

describe("a parent's context that is used", () => {
  test("by its child has the call recorded with the child, whose replay comes to it", async () => {
    const { start, answer, tool, outcome } = site();
    const child = (parent) => async (ctx) => [await tool(parent, "Read", 1), await question(ctx)][0];
    const main = async (ctx) => [
      await ctx.spawn(child(ctx), { id: "kid" }).result(),
      await question(ctx),
      await tool(ctx, "Read", 1),
    ];
    await start({ main });
    await answer();
    await answer();
    expect((await outcome()).value).toMatchObject(["Read 1 #1", {}, "Read 1 #2"]);
  });
});

test("a stopped agent's replay sends no notice again that it comes to on its way out", async () => {
  const { start, stop, open, pass, messages } = site();
  const late = gate();
  const agentsOf = (wait) => ({
    async main(ctx) {
      await wait;
      ctx.notify("Hello");
      await ctx.sleep(HOUR);
    },
  });
  await start(agentsOf());
  await stop();
  const runtime = await open(agentsOf(late));
  void runtime.resumeAll();
  await pass();
  runtime.agent("a").cancel();
  late.open();
  await pass();
  expect(await messages("request_opened")).toHaveLength(1);
});

test("a step that ends while its budget stops the agent keeps its result for a retry", async () => {
  const { start, settled, session, outcome, ran } = site();
  const main = (ctx) => ctx.step("model", () => ctx.usage(tokens(100)) ?? ran.push("model"));
  await start({ main }, {}, { budget: { tokens: 50 } });
  const id = await settled(session.retry("a", { budget: { tokens: 1000 } }));
  expect([await outcome(id), ran]).toEqual([completed(1), ["model"]]);
});

test("a hold, and a step that works on after a race, need no store", async () => {
  const { runtime, clock } = setup();
  const run = (ctx) =>
    Promise.race([ctx.sleep(HOUR), ctx.sleep(0)]).then(
      () => new Promise((done) => clock.setTimer(700_000, done)),
    );
  const main = (ctx) => ctx.external.hold("A browser is open.") ?? ctx.step("work", () => run(ctx));
  const handle = runtime.spawn(main, { retry: { attempts: 2 } });
  await new Promise((resolve) => setImmediate(resolve));
  await clock.advance(700_000);
  expect((await handle.wait()).status).toBe("completed");
});

test("a result that ends after a restart comes after all that were recorded, in the next replay too", async () => {
  const { start, answer, outcome } = site();
  const main = async (ctx) => {
    const order = [];
    const quiet = (name) =>
      ctx.external.operation(name, () => {}, { internal: true }).then(() => order.push(name));
    const asked = question(ctx).then(() => Promise.all([quiet("c"), quiet("d")]));
    await Promise.all([quiet("a"), quiet("b"), asked]);
    await question(ctx);
    return order.join("");
  };
  await start({ main });
  await answer();
  await answer();
  expect(await outcome()).toEqual(completed("abcd"));
});
