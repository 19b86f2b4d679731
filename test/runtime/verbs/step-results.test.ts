import { describe, expect, test, vi } from "vitest";
import { memory } from "../../simulation/memory-store.js";
import { durable } from "../../support/durable.ts";
import { delay, gate, never, setup, tick, tokens, untilStopped } from "../../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const stepsOf = (log) => log.map(({ message }) => message).filter(({ kind }) => kind === "step_completed");
const failing = (fields) => vi.fn(() => Promise.reject(Object.assign(new Error("boom"), fields)));

describe("a wrong step or sleep is refused with its remedy", () => {
  test.each([
    ["no function", (ctx) => ctx.step("s", {}), "invalid", /takes a name, the function to run/],
    ["an empty id", (ctx) => ctx.step("", never), "invalid", /name of a step/],
    ["a misspelt option", (ctx) => ctx.step("s", never, { retries: 2 }), "invalid", /step options.*retry/],
    [
      "a limiter that is not there",
      (ctx) => ctx.step("s", never, { limiter: "x" }),
      "not_found",
      /"x"\. Add it/,
    ],
    ["a sleep's misspelt option", (ctx) => ctx.sleep("s", 1, { timeoutMs: 1 }), "invalid", /sleep options/],
    [
      "a sleep with no time",
      (ctx) => ctx.sleep("s", null),
      "invalid",
      /milliseconds from 0 up or a valid Date/,
    ],
    ["a limiter's name that is no text", (ctx) => ctx.external.limit(1), "invalid", /limiter's name/],
    [
      "a sleep's time that cannot be read",
      (ctx) => ctx.sleep("s", new Proxy({}, { getPrototypeOf: () => expect.unreachable() })),
      "invalid",
      /Date of a sleep/,
    ],
  ])("%s", async (_, act, code, words) => {
    await expect(act(await setup().actor())).rejects.toEqual(error(code, words));
  });

  test("an unknown limiter lists those that there are, and leaves the step's id free", async () => {
    const ctx = await setup({ limiters: { a: {}, b: {} } }).actor();
    await expect(ctx.step("s", never, { limiter: "x" })).rejects.toThrow("Choose from a, b, or add it");
    expect(await ctx.step("s", () => 1)).toBe(1);
  });
});

describe("a step", () => {
  test("says how long it took and, with record, what came of it", async () => {
    const { actor, clock, log } = setup({ record: true });
    const ctx = await actor();
    await clock.advance(100);
    await Promise.all([ctx.step("good", () => delay(clock, 30).then(() => 7)), clock.advance(30)]);
    await expect(ctx.step("bad", failing())).rejects.toThrow("boom");
    expect(stepsOf(log)).toMatchObject([
      { step_id: "good", ok: true, duration_ms: 30, result: 7 },
      { step_id: "bad", ok: false, duration_ms: 0, error: [{ message: "boom" }] },
    ]);
  });

  test("is shown to the redactor as a step", async () => {
    const redact = vi.fn((value) => value);
    await (await setup({ record: { redact } }).actor()).step("fetch", () => 7);
    expect(redact).toHaveBeenCalledWith(7, expect.objectContaining({ type: "step" }));
  });

  test("that waits for its limiter does not start if its agent is cancelled as the turn comes", async () => {
    const { runtime, actor } = setup({ limiters: { api: {} } });
    const [ctx, run] = [await actor(), vi.fn()];
    const result = ctx.step("s", run, { limiter: "api" });
    runtime.agent(ctx.id).cancel();
    await expect(result).rejects.toMatchObject({ code: "cancelled" });
    expect(run).not.toHaveBeenCalled();
  });

  test("whose error cannot be read is tried again like any other", async () => {
    const odd = Object.defineProperty(new Error("odd"), "code", { get: () => expect.unreachable() });
    const run = vi.fn(() => "second").mockRejectedValueOnce(odd);
    const ctx = await setup().actor();
    expect(await ctx.step("s", run, { retry: { attempts: 2, delayMs: 0 } })).toBe("second");
  });

  test("may share its id with one of another input, or with a sleep", async () => {
    const ctx = await setup().actor();
    await ctx.sleep("s", 0);
    for (const input of [undefined, 1, 2]) expect(await ctx.step("s", () => input, { input })).toBe(input);
  });

  test("that is tried again shows only its last try", async () => {
    const { actor, log } = setup();
    const [ctx, run] = [await actor(), failing()];
    await expect(ctx.step("s", run, { retry: { attempts: 3, delayMs: 0 } })).rejects.toThrow("boom");
    expect([run.mock.calls.length, stepsOf(log).length]).toEqual([3, 1]);
  });

  test.each([
    ["at once", {}],
    ["with a limiter", { limiter: "api" }],
  ])("does not start %s if its agent is cancelled in the same tick, or later", async (_, options) => {
    const { runtime, actor } = setup({ limiters: { api: {} } });
    const [ctx, run] = [await actor(), vi.fn()];
    await ctx.step("used", () => {});
    runtime.agent(ctx.id).cancel();
    for (const id of ["used", "new"])
      await expect(ctx.step(id, run, options)).rejects.toMatchObject({ code: "cancelled" });
    await expect(ctx.external.limit("api")).rejects.toMatchObject({ code: "cancelled" });
    expect(run).not.toHaveBeenCalled();
  });

  test("that fails because its agent was cancelled keeps its own error, and is not tried again", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor();
    const run = (signal) => new Promise((_, reject) => (signal.onabort = () => reject(new Error("cut off"))));
    const result = ctx.step("s", run, { retry: { attempts: 2 } });
    await tick();
    runtime.agent(ctx.id).cancel();
    await expect(result).rejects.toThrow("cut off");
  });
});

test("a sleep ends when its signal aborts", async () => {
  const ctx = await setup().actor();
  const controller = new AbortController();
  const nap = ctx.sleep("nap", 1000, { signal: controller.signal });
  await tick();
  controller.abort(new Error("Wake up."));
  await expect(nap).rejects.toThrow("Wake up.");
});

test.each([
  ["its next try", { retry: { attempts: 2 } }, () => {}],
  ["its limiter", { limiter: "api" }, (ctx) => ctx.external.limit("api")],
  ["a larger budget", { limiter: "api" }, (ctx) => ctx.external.limit("api"), true],
])("a tool that waits for %s ends when its signal aborts", async (_, options, before, held) => {
  const { actor } = setup({ policy: { mode: "allow" }, limiters: { api: { concurrency: 1 } } });
  const [ctx, controller] = [await actor({ budget: { usd: 1, onLimit: "ask" } }), new AbortController()];
  const turn = await before(ctx);
  const result = ctx.tool("T", {}, failing(), { ...options, signal: controller.signal });
  await tick();
  if (held) turn.release(void ctx.usage({ ...tokens(1), cost_usd: 1 }));
  await tick();
  controller.abort(new Error("Enough."));
  await expect(result).rejects.toThrow("Enough.");
});

describe("D5 retries", () => {
  test.each([0, 1000])(
    "an agent that is cancelled after a failed try does not run again, with a pause of %d",
    async (delayMs) => {
      const { runtime, clock } = setup();
      const body = failing();
      const handle = runtime.spawn(body, { retry: { attempts: 2, delayMs } });
      runtime.mailbox.subscribe(() => handle.cancel(), { kinds: ["progress"] });
      await clock.advance(2000);
      expect([(await handle.wait()).status, body.mock.calls.length]).toEqual(["cancelled", 1]);
    },
  );

  test("an agent's next try runs again a child whose failure was the last thing to happen", async () => {
    const { runtime } = setup();
    const child = vi.fn(() => "fixed").mockRejectedValueOnce(new Error("boom"));
    const body = (ctx) => ctx.spawn(child, { id: "kid" }).result();
    expect(await runtime.spawn(body, { retry: { attempts: 2, delayMs: 0 } }).result()).toBe("fixed");
  });

  test("each try of a child has an id of its own, and the one that completed serves all later tries", async () => {
    const { runtime } = setup();
    const child = vi.fn((ctx) => (ctx.id === "kid~3" ? "fixed" : Promise.reject(new Error("boom"))));
    const values = [];
    const body = async (ctx) => {
      if (values.push(await ctx.spawn(child, { id: "kid" }).result()) === 1) throw new Error("later");
    };
    await runtime.spawn(body, { id: "a", retry: { attempts: 4, delayMs: 0 } }).result();
    expect([runtime.tree.children("a"), values]).toEqual([
      ["kid", "kid~2", "kid~3"],
      ["fixed", "fixed"],
    ]);
  });

  test("the id of an agent that is on its next try is still taken", async () => {
    const { runtime, actor } = setup();
    const [ctx, body] = [await actor(), vi.fn(untilStopped).mockRejectedValueOnce(new Error("boom"))];
    ctx.spawn(body, { id: "kid", retry: { attempts: 2, delayMs: 0 } });
    await tick();
    expect([body.mock.calls.length, runtime.tree.status("kid")]).toEqual([2, "running"]);
    expect(() => ctx.spawn(body, { id: "kid" })).toThrow(error("duplicate_id", /kid/));
  });

  test.each([{ code: "closed" }, { code: "diverged" }, { code: "result_unavailable" }, { retryable: false }])(
    "an error with %j is not tried again",
    async (fields) => {
      const ctx = await setup().actor();
      const run = failing(fields);
      await expect(ctx.step("s", run, { retry: { attempts: 2, delayMs: 0 } })).rejects.toThrow("boom");
      expect(run).toHaveBeenCalledTimes(1);
    },
  );

  test.each([
    [40_000, [0, 40_000, 100_000]],
    [90_000, [0, 90_000, 180_000]],
  ])(
    "with no maxDelayMs, a pause of %d grows to a minute at most, and never shrinks",
    async (delayMs, times) => {
      const { runtime, clock } = setup();
      const seen = [];
      const run = () => Promise.reject(new Error(`try ${seen.push(clock.now())}`));
      runtime.spawn((ctx) => ctx.step("s", run, { retry: { attempts: 3, delayMs } }));
      await clock.advance(400_000);
      expect(seen).toEqual(times);
    },
  );

  test("an agent says which try failed, and the failure cancels its attached children only", async () => {
    const { runtime, clock, log } = setup({ record: true });
    const children = [];
    const body = async (ctx) => {
      if (children.length === 0)
        for (const detached of [false, true])
          children.push(ctx.spawn((own) => own.sleep("s", 1e6), { detached }));
      await tick();
      throw new Error("boom");
    };
    const handle = runtime.spawn(body, { id: "a", retry: { attempts: 3, delayMs: 0 } });
    await expect(handle.result()).rejects.toThrow("boom");
    await clock.advance(1);
    const said = (kind) =>
      log.map(({ message }) => message).filter((m) => m.agent_id === "a" && m.kind === kind);
    expect(said("progress").map(({ status }) => status)).toEqual([
      "Try 1 of 3 failed: boom",
      "Try 2 of 3 failed: boom",
    ]);
    expect(said("recorded").filter(({ type }) => type === "error").length).toBeGreaterThanOrEqual(2);
    expect((await children[0].wait()).reason).toBe('A try of agent "a" failed.');
    expect(runtime.tree.status(children[1].id)).toBe("running");
  });

  test("an agent's next try begins only once the children of the last have stopped", async () => {
    const { runtime, clock } = setup();
    const stopped = gate();
    const body = vi.fn(() => "second");
    body.mockImplementationOnce(async (ctx) => {
      ctx.spawn(() => stopped);
      await tick();
      throw new Error("boom");
    });
    const handle = runtime.spawn(body, { retry: { attempts: 2, delayMs: 0 } });
    await tick();
    await tick();
    await clock.advance(100);
    expect([body.mock.calls.length, runtime.tree.get(handle.id).waiting_for]).toEqual([1, "agent"]);
    stopped.open();
    expect(await handle.result()).toBe("second");
  });

  test("an agent's next try gets again the mail that the last did not answer, if it asks for that", async () => {
    const { runtime } = setup();
    const seen = [];
    const body = async (ctx) => {
      for await (const mail of ctx.receive({ redeliver: true })) {
        if (seen.push(mail.text) === 1) throw new Error("boom");
        return mail.reply("done");
      }
    };
    expect(await runtime.spawn(body, { retry: { attempts: 2, delayMs: 0 } }).ask("job")).toEqual({
      reply: "done",
    });
    expect(seen).toEqual(["job", "job"]);
  });
});

describe("a limiter's turn", () => {
  const limited = async (api) => {
    const world = setup({ limiters: { api } });
    const ctx = await world.actor();
    return { ...world, ctx, turn: (options) => ctx.external.limit("api", options) };
  };

  test("that is released twice frees one place", async () => {
    const { turn } = await limited({ concurrency: 1 });
    const [first, started] = [await turn(), vi.fn()];
    for (const _ of [1, 2]) turn().then(started, () => {});
    first.release();
    first.release();
    await tick();
    expect(started).toHaveBeenCalledTimes(1);
  });

  test("is kept while its agent is parked", async () => {
    const { runtime, ctx, turn } = await limited({ concurrency: 1 });
    await turn();
    ctx.interrupt("Wait.").catch(() => {});
    const other = runtime.spawn((own) => own.external.limit("api"));
    await tick();
    expect(runtime.tree.get(other.id).waiting_for).toBe("limiter");
  });

  test("that timed out names the limiter, leaves the queue and leaves no timer", async () => {
    const { turn, clock } = await limited({ perMinute: 1 });
    (await turn()).release();
    const late = turn({ timeoutMs: 5 }).catch((thrown) => thrown);
    await clock.advance(5);
    expect([await late, clock.timers]).toEqual([error("timeout", /the limiter "api"/), 0]);
  });

  test("is refused to nobody after a failure without Retry-After, and the longer of two pauses holds", async () => {
    const { turn, clock } = await limited({});
    (await turn()).release(new Error("boom"));
    const [long, short] = [await turn(), await turn()];
    long.release({ headers: { "retry-after": "30" } });
    short.release({ headers: { "retry-after": "1" } });
    const next = turn().then(clock.now);
    await clock.advance(30_000);
    expect(await next).toBe(30_000);
  });

  test("is not shared with a runtime on another clock", async () => {
    const api = { concurrency: 1 };
    const [one, other] = [await limited(api), await limited(api)];
    await one.turn();
    expect(await other.turn()).toHaveProperty("release");
  });
});

test("a step does not start once another agent has spent the scope's budget", async () => {
  const runtime = await durable(memory).open({ scopeBudget: { usd: 1, per: "day" } });
  const [begun, spent, run] = [gate(), gate(), vi.fn()];
  const late = runtime.spawn((ctx) => begun.open() ?? spent.then(() => ctx.step("s", run)));
  await begun;
  await runtime.spawn((ctx) => ctx.usage({ ...tokens(1), cost_usd: 1 })).wait();
  spent.open();
  expect([(await late.wait()).stopped_by, run.mock.calls]).toEqual(["usd_budget", []]);
});

test("an agent that is cancelled while its record is read for the next try does not run again", async () => {
  const { open } = durable(memory);
  const main = failing();
  const runtime = await open({ agents: { main } });
  const handle = runtime.spawn("main", { retry: { attempts: 2, delayMs: 0 } });
  runtime.mailbox.subscribe(
    async () => {
      for (let i = 0; i < 3; i++) await undefined;
      handle.cancel();
    },
    { kinds: ["progress"] },
  );
  expect([(await handle.wait()).status, main.mock.calls.length]).toEqual(["cancelled", 1]);
});
