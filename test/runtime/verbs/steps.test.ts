import { createRuntime } from "sealbox";
import { manualClock } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { code, delay, gate, never, setup, tick, untilStopped } from "../../support/harness.ts";

describe("steps and sleeps", () => {
  test("a step passes no policy, and shows on the card", async () => {
    const { runtime, kinds } = setup({ policy: { deny: ["*"] } });
    expect(await runtime.spawn((ctx) => ctx.step("fetch", () => 7), { id: "a" }).result()).toBe(7);
    expect(kinds("a")).toEqual(["child_spawned", "started", "step_completed", "completed"]);
    expect(runtime.tree.get("a").recent_actions).toEqual(["fetch"]);
  });

  test("a name that a loop uses twice does not give the first round's result", async () => {
    const { actor } = setup();
    const ctx = await actor();
    await ctx.step("round", () => 1);
    expect(await ctx.step("round", () => 2)).toBe(2);
  });

  test("a sleep takes a time or a date, and frees the slot", async () => {
    const { runtime, clock } = setup({ concurrency: 1 });
    const sleepers = [500, new Date(200), new Date(-5)].map((until) =>
      runtime.spawn((ctx) => ctx.sleep("nap", until).then(clock.now), { stallMs: 50 }).result(),
    );
    await clock.advance(500);
    expect(await Promise.all(sleepers)).toEqual([500, 200, 0]);
  });

  test("a sleep outlasts a timer that fires early", async () => {
    const clock = manualClock();
    const setTimer = (ms, fire) => clock.setTimer(Math.max(1, ms - 1), fire);
    const runtime = createRuntime({ clock: { now: clock.now, setTimer } });
    const woke = runtime.spawn((ctx) => ctx.sleep("nap", 100).then(clock.now)).result();
    await clock.advance(200);
    expect(await woke).toBe(100);
  });

  test.each([-1, NaN, Infinity, "5", new Date(NaN), undefined])(
    "a sleep until %s is refused",
    async (until) => {
      const ctx = await setup().actor();
      await expect(ctx.sleep("nap", until)).rejects.toEqual(code("invalid"));
    },
  );
});

describe("map and race", () => {
  test("a map keeps the order of its inputs, and has no more than its concurrency live", async () => {
    const { runtime, clock } = setup({ maxAgents: 3 });
    const item = (ctx) => delay(clock, ctx.input).then(() => [ctx.id, clock.now()]);
    const handle = runtime.spawn((ctx) => ctx.map(new Set([30, 10, 5]), item, { id: "m", concurrency: 2 }), {
      id: "p",
    });
    await clock.advance(30);
    expect(await handle.result()).toEqual([
      ["p.m.0", 30],
      ["p.m.1", 10],
      ["p.m.2", 15],
    ]);
  });

  test("the first failure rejects the map, cancels the running items and starts no more", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor({ id: "p" });
    const item = (own) => (own.input === 2 ? Promise.reject(new Error("two")) : untilStopped(own));
    await expect(ctx.map([1, 2, 3], item, { concurrency: 2 })).rejects.toThrow("two");
    await tick();
    expect(runtime.tree.children("p").map(runtime.tree.status)).toEqual(["cancelled", "failed"]);
  });

  test("a race gives the value of the first to end, and cancels the others", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor();
    const slow = ctx.spawn(untilStopped);
    expect(await ctx.race("r", [slow, ctx.spawn(() => "fast")])).toBe("fast");
    expect(await slow.wait()).toMatchObject({ status: "cancelled", reason: 'It lost the race "r".' });
    await expect(ctx.race("none", [])).rejects.toEqual(code("invalid"));
    await expect(ctx.race("theirs", [runtime.spawn(untilStopped)])).rejects.toEqual(code("forbidden"));
  });

  test("among agents that have already ended, the earliest wins", async () => {
    const ctx = await setup().actor();
    const late = gate();
    const [first, second] = [ctx.spawn(() => late), ctx.spawn(() => "early")];
    await second.wait();
    late.open("late");
    await first.wait();
    expect(await ctx.race("r", [first, second])).toBe("early");
  });
});

describe("R5 mail beside work", () => {
  const serve = async (ctx, options) => {
    for await (const mail of ctx.receive(options)) mail.reply("here");
  };

  test.each([
    ["a tool", (ctx, work) => [serve(ctx), ctx.tool("T", {}, work)][1]],
    ["a step", (ctx, work) => [serve(ctx), ctx.step("s", work)][1]],
    ["anything, with background", (ctx, work) => [serve(ctx, { background: true }), work()][1]],
  ])("with %s, no more work at once than there are slots, and stallMs fires", async (_, body) => {
    const { runtime, clock } = setup({ concurrency: 2, policy: { allow: ["T"] } });
    let [working, most] = [0, 0];
    const work = async () => {
      most = Math.max(most, ++working);
      await delay(clock, 10);
      working--;
    };
    const all = Array.from({ length: 20 }, () => runtime.spawn((ctx) => body(ctx, work), { stallMs: 50 }));
    await clock.advance(100);
    expect([most, runtime.tree.counts().completed]).toEqual([2, all.length]);
    const stuck = runtime.spawn((ctx) => body(ctx, never), { stallMs: 50 });
    expect(await stuck.ask("there?")).toEqual({ reply: "here" });
    await clock.advance(10_000);
    expect((await stuck.wait()).stopped_by).toBe("stall");
  });

  test("a tool that itself waits for mail frees the slot", async () => {
    const { runtime, clock } = setup({ concurrency: 1, policy: { allow: ["T"] } });
    const waiting = runtime.spawn((ctx) => ctx.tool("T", {}, () => serve(ctx)), { stallMs: 50 });
    expect(await runtime.spawn(() => "other").result()).toBe("other");
    await clock.advance(1000);
    expect(runtime.tree.get(waiting.id)).toMatchObject({ status: "running", waiting_for: "mail" });
  });

  test("takeMail gives what has come, and does not wait", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor();
    expect(ctx.takeMail()).toBeUndefined();
    runtime.agent(ctx.id).send("hello");
    expect([ctx.takeMail().text, ctx.takeMail()]).toEqual(["hello", undefined]);
  });
});

describe("waiting_for", () => {
  test("a card says what its agent waits for, and a brief wait leaves nothing in the log", async () => {
    const { runtime, clock, kinds } = setup();
    const child = gate();
    runtime.spawn(
      async (ctx) => {
        await ctx.spawn(() => 1).result();
        await ctx.spawn(() => child).result();
        await ctx.permit({ tool: "T" });
      },
      { id: "a" },
    );
    await tick();
    expect(kinds("a")).not.toContain("waiting");
    await clock.advance(20);
    expect(runtime.tree.get("a").waiting_for).toBe("agent");
    child.open();
    await tick();
    expect(runtime.tree.get("a").waiting_for).toBe("person");
    runtime.agent("a").cancel();
    await tick();
    expect(runtime.tree.get("a").waiting_for).toBeUndefined();
  });
});

describe("R8 an interrupt's limits", () => {
  test("once its signal has aborted, the agent is no longer parked and a resume says so", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor();
    const controller = new AbortController();
    const parked = ctx.interrupt("Wait.", { signal: controller.signal });
    controller.abort(new Error("enough"));
    expect(runtime.agent(ctx.id).resume("late")).toBe(false);
    await expect(parked).rejects.toThrow("enough");
    expect(runtime.tree.status(ctx.id)).toBe("running");
  });

  test("a time-out returns at once while every slot is taken", async () => {
    const { runtime, clock } = setup({ concurrency: 1 });
    const handle = runtime.spawn((ctx) =>
      ctx.interrupt("Wait.", { timeoutMs: 100 }).catch(({ code }) => code),
    );
    runtime.spawn(untilStopped);
    await clock.advance(100);
    expect(await handle.result()).toBe("timeout");
  });
});
