import { createRuntime, localClient, SealboxError } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { ALLOW, code, DENY, delay, gate, never, setup, tick, untilStopped } from "../../support/harness.ts";

/** Throws each of the errors in turn, and then returns the times of all its calls. */
const flaky = (clock, ...errors) => {
  const times = [];
  return () => {
    times.push(clock.now());
    if (times.length <= errors.length) throw errors[times.length - 1];
    return times;
  };
};
const boom = (fields) => Object.assign(new Error("boom"), fields);

describe("D5 retries", () => {
  test("the pause doubles up to maxDelayMs, and holds no slot", async () => {
    const { runtime, clock } = setup({ concurrency: 1 });
    const retry = { attempts: 5, delayMs: 100, maxDelayMs: 300 };
    const run = flaky(clock, boom(), boom(), boom(), boom());
    const handle = runtime.spawn((ctx) => ctx.step("s", run, { retry }));
    expect(await runtime.spawn(() => "other").result()).toBe("other");
    expect(runtime.tree.get(handle.id).waiting_for).toBe("timer");
    await clock.advance(1000);
    expect(await handle.result()).toEqual([0, 100, 300, 600, 900]);
  });

  test.each([
    ["seconds in a Headers", { headers: new Headers({ "Retry-After": "7" }) }],
    ["the AI SDK's responseHeaders", { responseHeaders: { "retry-after": "7" } }],
    ["milliseconds, which come first", { headers: { "retry-after-ms": "7000", "retry-after": "9" } }],
    ["a date on a response", { response: { headers: { "Retry-After": new Date(7000).toUTCString() } } }],
    ["a wrapped error", { cause: boom({ headers: { "retry-after": " 7 " } }) }],
  ])("Retry-After as %s sets the pause, past maxDelayMs too", async (_, fields) => {
    const { runtime, clock } = setup();
    const retry = { attempts: 2, maxDelayMs: 10 };
    const handle = runtime.spawn((ctx) => ctx.step("s", flaky(clock, boom(fields)), { retry }));
    await clock.advance(10_000);
    expect(await handle.result()).toEqual([0, 7000]);
  });

  test.each([
    new SealboxError("permission_denied", "no"),
    new SealboxError("cancelled", "no"),
    new Error("wrapped", { cause: new SealboxError("budget_exhausted", "no") }),
    new DOMException("no", "AbortError"),
    boom({ isRetryable: false }),
  ])("%s is not tried again", async (error) => {
    const { runtime, clock } = setup();
    const handle = runtime.spawn((ctx) => ctx.step("s", flaky(clock, error), { retry: { attempts: 3 } }), {
      retry: { attempts: 3 },
    });
    await expect(handle.result()).rejects.toBe(error);
  });

  test("a child's spent budget does not make its parent try again", async () => {
    const { runtime } = setup({ policy: { allow: ["T"] } });
    const child = vi.fn((ctx) => ctx.tool("T", {}, () => 1));
    const parent = (ctx) => ctx.spawn(child, { budget: { toolCalls: 0 } }).result();
    expect((await runtime.spawn(parent, { retry: { attempts: 3 } }).wait()).status).toBe("failed");
    expect(child).toHaveBeenCalledTimes(1);
  });

  test("a tool is approved once for all its tries, each of which shows in the log", async () => {
    const { runtime, clock, pending, log } = setup();
    const handle = runtime.spawn((ctx) =>
      ctx.tool("T", {}, flaky(clock, boom()), { retry: { attempts: 2 } }),
    );
    await runtime.inbox.answer((await pending())[0].id, ALLOW);
    await clock.advance(1000);
    expect(await handle.result()).toEqual([0, 1000]);
    const ends = log.filter(({ message }) => message.kind === "tool_call_completed");
    expect([ends.map(({ message }) => message.ok), runtime.inbox.list().length]).toEqual([[false, true], 1]);
  });

  test("a denied tool asks once, and a cancel ends the pause at once", async () => {
    const { runtime, clock, pending } = setup();
    const retry = { attempts: 3 };
    const denied = runtime.spawn((ctx) => ctx.tool("T", {}, never, { retry }));
    await runtime.inbox.answer((await pending())[0].id, DENY);
    await expect(denied.result()).rejects.toEqual(code("permission_denied"));
    const pausing = runtime.spawn((ctx) => ctx.step("s", flaky(clock, boom()), { retry }));
    await tick();
    pausing.cancel();
    expect((await pausing.wait()).status).toBe("cancelled");
  });

  test("an agent's next try has its checkpoint, reuses what completed, and runs again what did not", async () => {
    const { runtime, clock } = setup();
    const ran = [];
    const work = (name, fails) => () => {
      if (ran.push(name) && fails && clock.now() === 0) throw boom();
      return name;
    };
    const body = async (ctx) => {
      const { restored } = ctx;
      await ctx.checkpoint("begun");
      const values = [
        await ctx.step("good", work("good")),
        await ctx.spawn(work("child"), { id: "child" }).result(),
      ];
      const slow = ctx.spawn((own) => (clock.now() === 0 ? untilStopped(own) : "slow"), { id: "slow" });
      return [restored, ...values, await ctx.step("bad", work("bad", true)), await slow.result()];
    };
    const handle = runtime.spawn(body, { id: "main", retry: { attempts: 2 } });
    await clock.advance(1000);
    await vi.waitFor(() => expect(runtime.tree.status("main")).toBe("completed"));
    expect(await handle.result()).toEqual(["begun", "good", "child", "bad", "slow"]);
    expect(ran).toEqual(["good", "child", "bad", "bad"]);
    expect(runtime.tree.get("slow~2").retry_of).toBe("slow");
    expect(runtime.tree.status("slow")).toBe("cancelled");
  });
});

test("T5 without a store, a retry under record reuses what completed", async () => {
  const { runtime, clock } = setup({ record: true });
  const [good, bad] = [vi.fn(() => "good"), flaky(clock, boom())];
  const body = async (ctx) => [ctx.input, await ctx.step("good", good), await ctx.step("bad", bad)];
  await runtime.spawn(body, { id: "a", input: 7 }).wait();
  const id = await localClient(runtime).session("default").retry("a");
  expect(await runtime.agent(id).result()).toEqual([7, "good", [0, 0]]);
  expect(good).toHaveBeenCalledTimes(1);
});

describe("limiters", () => {
  const starts = (runtime, clock, count, run) =>
    Promise.all(
      Array.from({ length: count }, () =>
        runtime
          .spawn((ctx) => ctx.step("s", async () => [clock.now(), await run?.()][0], { limiter: "api" }))
          .result(),
      ),
    );

  test("all agents share the concurrency, and one that waits for its turn has no slot", async () => {
    const { runtime, clock } = setup({ concurrency: 3, limiters: { api: { concurrency: 2 } } });
    const all = starts(runtime, clock, 5, () => delay(clock, 10));
    expect(await runtime.spawn(() => "other").result()).toBe("other");
    expect(runtime.tree.snapshot().agents.filter((card) => card.waiting_for === "limiter")).toHaveLength(3);
    await clock.advance(100);
    expect(await all).toEqual([0, 0, 10, 10, 20]);
  });

  test("no minute has more starts than perMinute, and an idle limiter keeps no timer", async () => {
    const { runtime, clock } = setup({ limiters: { api: { perMinute: 2 } } });
    await starts(runtime, clock, 1);
    await clock.advance(50_000);
    const all = starts(runtime, clock, 4);
    await clock.advance(70_000);
    expect([await all, clock.timers]).toEqual([[50_000, 60_000, 110_000, 120_000], 0]);
  });

  test("one 429 with Retry-After holds everyone, in each runtime that was given the same options", async () => {
    const limiters = { api: { concurrency: 8 } };
    const { runtime, clock } = setup({ limiters });
    const other = createRuntime({ clock, limiters });
    const refused = flaky(clock, boom({ status: 429, headers: { "retry-after": "30" } }));
    await runtime.spawn((ctx) => ctx.step("s", refused, { limiter: "api" })).wait();
    const all = starts(other, clock, 2);
    await clock.advance(30_000);
    expect(await all).toEqual([30_000, 30_000]);
  });

  test("a cancelled waiter leaves the queue, and a turn that was never released ends with its agent", async () => {
    const { runtime, clock } = setup({ limiters: { api: { concurrency: 1 } } });
    const done = gate();
    runtime.spawn((ctx) => ctx.external.limit("api").then(() => done));
    const waiter = runtime.spawn((ctx) => ctx.external.limit("api"));
    await tick();
    waiter.cancel();
    done.open();
    expect(await starts(runtime, clock, 1)).toEqual([0]);
  });

  const report = (ctx, tokens, source_id) =>
    ctx.usage({
      route: { provider: "p", model: "m" },
      usage: { input_tokens: tokens, output_tokens: 0 },
      source_id,
    });
  const api = { limiter: "api" };

  test.each([
    ["within the step", 60_000, (ctx) => ctx.step("s", () => report(ctx, 100), api)],
    ["right after the step", 60_000, (ctx) => ctx.step("s", () => {}, api).then(() => report(ctx, 100))],
    [
      "by a child of the step",
      60_000,
      (ctx) => ctx.step("s", () => ctx.spawn((child) => report(child, 100)).result(), api),
    ],
    [
      "during an adapter's turn",
      60_000,
      (ctx) => ctx.external.limit("api").then((turn) => [report(ctx, 100), turn.release()]),
    ],
    [
      "twice for one call, and so count once",
      0,
      (ctx) => ctx.step("s", () => [report(ctx, 40, "c"), report(ctx, 50, "c")], api),
    ],
    [
      "by a step of another limiter that runs beside it",
      0,
      (ctx) =>
        Promise.all([ctx.step("s", tick, api), ctx.step("t", () => report(ctx, 100), { limiter: "other" })]),
    ],
  ])("tokens that are reported %s", async (_, nextAt, body) => {
    const limiters = { api: { tokensPerMinute: 100 }, other: { tokensPerMinute: 100 } };
    const { runtime, clock } = setup({ limiters });
    await runtime.spawn(body).result();
    const next = starts(runtime, clock, 1);
    await tick();
    await clock.advance(60_000);
    expect(await next).toEqual([nextAt]);
  });

  test("calls of one size never pass tokensPerMinute, however many start together", async () => {
    const { runtime, clock } = setup({ limiters: { api: { tokensPerMinute: 1000 } } });
    const reportedAt = [];
    for (let i = 0; i < 40; i++) {
      const call = (ctx) =>
        delay(clock, 1 + ((i * 7919) % 9000)).then(() => [report(ctx, 90), reportedAt.push(clock.now())]);
      runtime.spawn((ctx) => ctx.step("s", () => call(ctx), api));
    }
    await clock.advance(300_000);
    const inMinuteFrom = (from) => reportedAt.filter((at) => at >= from && at < from + 60_000).length;
    expect([reportedAt.length, Math.max(...reportedAt.map(inMinuteFrom))]).toEqual([40, 11]);
  });

  test("an unknown limiter is refused before anyone is asked", async () => {
    const { runtime } = setup({ limiters: { api: {} } });
    const handle = runtime.spawn((ctx) => ctx.tool("T", {}, never, { limiter: "apl" }));
    await expect(handle.result()).rejects.toThrow('No limiter is named "apl". Choose from api');
  });
});
