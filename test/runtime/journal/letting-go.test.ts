import { defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { gate } from "../../support/harness.ts";
import { completed, HELD_AND_LET_GO, HOUR, question, range, site } from "./site.ts";

const asker = (ctx) => question(ctx).then(() => "answered");

class Draft {
  text = "Dear Ann";
}

test.each([
  ["an approval without a callId", (ctx) => ctx.tool("Charge", {}, () => 1)],
  ["a permit", (ctx) => ctx.permit({ tool: "Charge" })],
  ["an answer, after a tool without a callId", (ctx) => ctx.tool("Read", {}, () => 1).then(() => asker(ctx))],
  ["mail, with a time-out", (ctx) => ctx.receive({ timeoutMs: HOUR }).next()],
  ["a child without an id", (ctx) => ctx.spawn("asker").result()],
  ["a child, with a time-out", (ctx) => ctx.spawn("asker").result({ timeoutMs: HOUR })],
  ["a child with a deadline", (ctx) => ctx.spawn("sleeper", { deadlineMs: HOUR }).result()],
  ["a map without an id", (ctx) => ctx.map([1, 2], "asker")],
  ["a reply", (ctx) => ctx.spawn("asker").ask("hello")],
  ["its children, after it has returned", (ctx) => void ctx.spawn("asker")],
  ["an answer inside a step", (ctx) => ctx.step("ask", () => asker(ctx))],
  ["a sleep inside a step", (ctx) => ctx.step("nap", () => ctx.sleep(HOUR))],
  [
    "a child inside an idempotent tool",
    (ctx) => ctx.tool("Read", {}, () => ctx.spawn("asker").result(), { idempotent: true }),
  ],
])("a worker lets go of an agent that waits for %s", async (_, main) => {
  const { start, pass, owned, card } = site();
  await start({ main, asker, sleeper: (ctx) => ctx.sleep("long", 2 * HOUR) });
  await pass(1000);
  expect([await owned(), (await card()).ended_at]).toEqual([false, undefined]);
});

test("a hundred approvals without a callId leave a worker room for other work", async () => {
  const { start, client, settled, pass, pending, tool, outcome, session } = site();
  const agents = { main: (ctx) => tool(ctx, "Charge", 1), quick: () => "done" };
  await start(agents, { idleMs: 10_000 });
  for (const i of range(99)) await client.session(`other-${i}`).enqueue("main");
  await pass();
  await settled(client.session("last").enqueue("quick"));
  await pass(1000);
  expect(await pending()).toHaveLength(100);
  expect((await client.session("last").summary()).status).toBe("completed");
  await pass(10_000);
  expect([(await session.summary()).owned, await outcome()]).toEqual([false, { status: "waiting" }]);
});

test("an idempotent tool that was let go while its child waited goes on with the same child", async () => {
  const { start, answer, messages, outcome } = site();
  const main = (ctx) => ctx.tool("Read", {}, () => ctx.spawn("asker").result(), { idempotent: true });
  await start({ main, asker });
  await answer();
  expect([await outcome(), (await messages("child_spawned")).length]).toEqual([completed("answered"), 2]);
});

test("a worker keeps a session while a step works beside a wait, and lets go when the step ends", async () => {
  const { start, pass, owned } = site();
  const work = gate();
  await start({ main: (ctx) => Promise.all([ctx.step("work", () => work), asker(ctx)]) });
  await pass(HOUR);
  expect(await owned()).toBe(true);
  work.open();
  await pass();
  expect(await owned()).toBe(false);
});

test("a tool that is not idempotent runs once though it waits inside, and takes none of maxSessions", async () => {
  const { start, pass, client, settled, answer, ran, outcome } = site();
  const main = (ctx) => ctx.tool("Read", {}, () => ran.push("charged") && asker(ctx));
  await start({ main, quick: () => "done" }, { maxSessions: 1 });
  await settled(client.session("other").enqueue("quick"));
  await pass(1000);
  expect((await client.session("other").summary()).status).toBe("completed");
  await answer();
  expect([await outcome(), ran]).toEqual([completed("answered"), ["charged"]]);
});

test("the card says why a worker keeps an agent that waits, and only for as long as that lasts", async () => {
  const { start, answer, card } = site();
  await start({ main: (ctx) => ctx.tool("Read", {}, () => asker(ctx)).then(() => asker(ctx)) });
  expect((await card()).kept_because).toBe("It waits inside Read, a tool that is not idempotent.");
  await answer();
  expect(await card()).toMatchObject({ status: "waiting" });
  expect((await card()).kept_because).toBeUndefined();
});

test("a session that waits at a limiter takes none of maxSessions", async () => {
  const { start, pass, client, settled, card } = site();
  const main = async (ctx) => {
    for (const name of ["first", "second"]) await ctx.step(name, () => name, { limiter: "api" });
  };
  await start({ main, quick: () => "done" }, { maxSessions: 1, limiters: { api: { perMinute: 1 } } });
  await settled(client.session("other").enqueue("quick"));
  await pass(1000);
  expect((await client.session("other").summary()).status).toBe("completed");
  expect((await card()).waiting_for).toBe("limiter");
});

describe("a result that cannot be kept", () => {
  test.each(HELD_AND_LET_GO)(
    "is refused at once from a step that is %s, with its class",
    async (_, options) => {
      const { start, answer, outcome } = site();
      const seen = [];
      const main = async (ctx) => {
        seen.push(
          await ctx.step("draft", () => new Draft()).catch(({ code, message }) => ({ code, message })),
        );
        return asker(ctx);
      };
      await start({ main }, options);
      expect(seen).toEqual([{ code: "invalid", message: expect.stringMatching(/Draft.*[Rr]eturn/s) }]);
      await answer();
      expect([await outcome(), seen.at(-1)]).toEqual([completed("answered"), seen[0]]);
    },
  );

  const drafting = (ran) => async (ctx) => {
    const draft = await ctx.tool("Read", {}, () => ran.push("drafted") && new Draft());
    await question(ctx);
    return draft instanceof Draft;
  };

  test("is handed over by a tool, and keeps the session with its worker without taking one of maxSessions", async () => {
    const { start, pass, client, settled, owned, answer, ran, outcome } = site();
    await start({ main: drafting(ran), quick: () => "done" }, { maxSessions: 1 });
    await settled(client.session("other").enqueue("quick"));
    await pass(HOUR);
    expect([await owned(), (await client.session("other").summary()).status]).toEqual([true, "completed"]);
    await answer();
    expect([await outcome(), ran]).toEqual([completed(true), ["drafted"]]);
  });

  test("makes its tool one that may have run after a deploy, and fails no run", async () => {
    const { start, deploy, pending, answer, ran, outcome } = site();
    await start({ main: drafting(ran) });
    await deploy({ main: drafting(ran) });
    await answer();
    expect([JSON.stringify(await pending()), ran]).toEqual([
      expect.stringContaining("may have run"),
      ["drafted"],
    ]);
    await answer();
    expect([await outcome(), ran]).toEqual([completed(true), ["drafted", "drafted"]]);
  });
});

describe.each([
  ["a step", (ctx, run) => ctx.step("work", run)],
  ["a tool", (ctx, run) => ctx.tool("Read", {}, run, { callId: "work" })],
  ["a child", (ctx) => ctx.spawn("child", { id: "work" }).result()],
])("the error of %s", (_, call) => {
  class OutOfStock extends Error {}

  test.each([
    ["a class of the program's own", () => new OutOfStock("None left.")],
    ["no code", () => new Error("None left.")],
    ["a built-in class and a code", () => Object.assign(new RangeError("None left."), { code: "none" })],
  ])("takes the same branch in a replay if it has %s", async (_, make) => {
    const { start, answer } = site();
    const seen = [];
    const fail = () => Promise.reject(make());
    const main = async (ctx) => {
      const error = await call(ctx, fail).catch((thrown) => thrown);
      const { name, code, message } = error;
      seen.push({
        name,
        code,
        message,
        own: error instanceof OutOfStock,
        range: error instanceof RangeError,
      });
      await question(ctx);
    };
    await start({ main, child: fail });
    await answer();
    expect(seen).toEqual([seen[0], seen[0]]);
    expect(seen[0].message).toContain("None left.");
  });
});

test("a resume of a child whose code has gone with its parent does not keep workers busy", async () => {
  const { start, deploy, session, settled, pass, store, outcome } = site();
  const unlisted = defineAgent({ name: "unlisted", run: (child) => child.interrupt("later") });
  const main = async (ctx) => {
    await ctx.spawn(unlisted, { id: "left" }).wait();
    return "done";
  };
  await start({ main });
  await deploy({ main });
  expect(await outcome()).toEqual(completed("done"));
  await settled(session.resume("left"));
  await pass(HOUR);
  expect(await store.claimDue({ now: Infinity, names: [] })).toMatchObject({ leases: [] });
});

test("a worker lets go of a child that began to wait before its parent's replay had come to it", async () => {
  const { start, answer, pass, owned } = site();
  const [slow, runs] = [gate(), []];
  // The worker learns this definition from the top's replay, and resumes both agents that have it.
  const node = defineAgent({
    name: "node",
    async run(ctx) {
      if (ctx.input === "leaf") return asker(ctx).then(() => asker(ctx));
      if (runs.push(1) > 1) await slow;
      return ctx.spawn(node, { input: "leaf" }).result();
    },
  });
  await start({ main: (ctx) => ctx.spawn(node).result() });
  await answer();
  slow.open();
  await pass(1000);
  await pass(1000);
  expect([runs.length, await owned()]).toEqual([2, false]);
});
