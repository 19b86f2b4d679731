import { describe, expect, test } from "vitest";
import { collect, gate, never, setup, tick, untilStopped } from "../../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const stepsOf = (log) => log.map(({ message }) => message).filter(({ kind }) => kind === "step_completed");

describe("a map", () => {
  test.each([["abc"], [null], [{}], [3]])("over %j is refused", async (inputs) => {
    const ctx = await setup().actor();
    await expect(ctx.map(inputs, never)).rejects.toEqual(error("invalid", /takes a list of inputs/));
  });

  test.each([{ input: 1 }, { detached: true }, { concurrency: 0 }])(
    "refuses the option %j",
    async (options) => {
      const ctx = await setup().actor();
      await expect(ctx.map([1], never, options)).rejects.toEqual(error("invalid", /map options/));
    },
  );

  test.each([
    [3, 3],
    [100, 64],
  ])("in a runtime with %d slots has %d children live by default", async (concurrency, live) => {
    const { runtime } = setup({ concurrency });
    runtime.spawn((ctx) => ctx.map(Array(70).keys(), untilStopped), { id: "p" });
    await tick();
    expect(runtime.tree.children("p")).toHaveLength(live);
  });

  test("takes its children's outcomes, so outcomes() gives only the others", async () => {
    const ctx = await setup().actor();
    ctx.spawn(() => "other");
    expect(await ctx.map([1, 2], ({ input }) => input)).toEqual([1, 2]);
    expect((await collect(ctx.outcomes())).map(({ value }) => value)).toEqual(["other"]);
  });

  test("goes on waiting for a child that parks, and shows as waiting for an agent", async () => {
    const { runtime, actor, clock } = setup();
    const ctx = await actor({ id: "p" });
    const values = ctx.map([0], (own) => own.interrupt("Your turn."), { id: "m" });
    await clock.advance(100);
    expect(runtime.tree.get("p").waiting_for).toBe("agent");
    runtime.agent("p.m.0").resume("go");
    expect(await values).toEqual(["go"]);
  });

  test("says why it cancelled the rest", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor({ id: "p" });
    const item = (own) => (own.input ? Promise.reject(new Error("no")) : untilStopped(own));
    await expect(ctx.map([0, 1], item, { id: "m" })).rejects.toThrow("no");
    expect((await runtime.agent("p.m.0").wait()).reason).toMatch(/Another agent of its map failed/);
  });

  test("rejects when its agent is cancelled, and does not blame its children", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor({ id: "p" });
    const values = ctx.map([0], untilStopped, { id: "m" });
    runtime.agent("p").cancel("Enough.");
    await expect(values).rejects.toEqual(error("cancelled", /Enough/));
    expect((await runtime.agent("p.m.0").wait()).reason).not.toMatch(/map/);
  });

  test("refuses a child's ask of the agent that waits for it, as a deadlock", async () => {
    const { runtime } = setup();
    const asking = (own) => own.agent("p").ask("There?");
    const parent = runtime.spawn((ctx) => ctx.map([0], asking), { id: "p" });
    await expect(parent.result()).rejects.toMatchObject({ code: "deadlock" });
  });
});

describe("a wait for a child whose own child asks the waiter", () => {
  const askTop = (own) => own.agent("p").ask("There?");

  test("is refused as a deadlock when the race begins", async () => {
    const ctx = await setup().actor({ id: "p" });
    const middle = ctx.spawn((own) => own.spawn(askTop) && untilStopped(own));
    await tick();
    await expect(ctx.race("r", [middle])).rejects.toMatchObject({ code: "deadlock" });
  });

  test("has that ask refused if it comes later", async () => {
    const { actor } = setup();
    const ctx = await actor({ id: "p" });
    const middle = await actor({ id: "middle" }, ctx);
    const leaf = await actor({}, middle);
    ctx.race("r", [ctx.agent("middle")]).catch(() => {});
    await tick();
    await expect(askTop(leaf)).rejects.toMatchObject({ code: "deadlock" });
  });

  test("is refused as a deadlock when a parked agent between them goes on", async () => {
    const { runtime, actor } = setup({ maxDepth: 4 });
    const ctx = await actor({ id: "p" });
    const parked = await actor({ id: "parked" }, await actor({ id: "middle" }, ctx));
    const leaf = await actor({}, parked);
    parked.interrupt("Your turn.");
    const raced = ctx.race("r", [ctx.agent("middle")]);
    await tick();
    askTop(leaf).catch(() => {});
    await tick();
    runtime.agent("parked").resume();
    await expect(raced).rejects.toMatchObject({ code: "deadlock" });
  });
});

test("a map whose list cannot be read says so", async () => {
  const ctx = await setup().actor();
  const inputs = new Proxy([], { get: () => expect.unreachable() });
  await expect(ctx.map(inputs, never)).rejects.toThrow("The list of inputs");
});

describe("a race", () => {
  test("of an agent that the racer may not cancel says so", async () => {
    const { runtime, actor } = setup();
    await expect((await actor()).race("r", [runtime.spawn(untilStopped)])).rejects.toThrow(/can cancel only/);
  });

  test("cancels its losers in the tick that records its winner", async () => {
    const { runtime, actor } = setup();
    const [ctx, late] = [await actor(), gate()];
    const slow = ctx.spawn(() => late);
    const atResult = [];
    runtime.mailbox.subscribe(
      ({ message }) =>
        void (message.kind === "step_completed" && queueMicrotask(() => atResult.push(slow.signal.aborted))),
    );
    await ctx.race("r", [slow, ctx.spawn(() => "fast")]);
    late.open();
    expect(atResult).toEqual([true]);
  });

  test("shows in the log as one step with its winner's value", async () => {
    const { actor, log } = setup({ record: true });
    const ctx = await actor({ id: "p" });
    const fast = ctx.spawn(() => "fast");
    await ctx.race("r", [fast, fast]);
    expect(stepsOf(log)).toStrictEqual([
      { kind: "step_completed", agent_id: "p", step_id: "r", ok: true, result: "fast" },
    ]);
  });

  test("whose first to end has failed throws that error, and cancels the others", async () => {
    const { actor, log } = setup({ record: true });
    const ctx = await actor();
    const slow = ctx.spawn(untilStopped);
    const broken = ctx.spawn(() => Promise.reject(new Error("broken")));
    await expect(ctx.race("r", [slow, broken])).rejects.toThrow("broken");
    expect(stepsOf(log)).toMatchObject([{ ok: false, error: [{ message: "broken" }] }]);
    expect((await slow.wait()).reason).toBe('It lost the race "r".');
  });

  test("among agents that have ended is won by the earliest, in whatever order they are given", async () => {
    const ctx = await setup().actor();
    const ended = [];
    for (const value of ["a", "b", "c"]) await ended[ended.push(ctx.spawn(() => value)) - 1].wait();
    const [a, b, c] = ended;
    const orders = [
      [a, b, c],
      [b, a, c],
      [c, b, a],
    ];
    for (const [i, order] of orders.entries()) expect(await ctx.race(`r${i}`, order)).toBe("a");
  });

  test("whose agent is cancelled has no result, and its entrants lose no race", async () => {
    const { runtime, actor, log } = setup();
    const ctx = await actor({ id: "p" });
    const detached = ctx.spawn(untilStopped, { detached: true });
    const raced = ctx.race("r", [detached]);
    await tick();
    runtime.agent("p").cancel();
    await expect(raced).rejects.toMatchObject({ code: "cancelled" });
    await tick();
    expect([stepsOf(log), runtime.tree.status(detached.id)]).toEqual([[], "running"]);
  });

  test("refuses an entrant that waits for a reply from the racer, as a deadlock", async () => {
    const { actor } = setup();
    const ctx = await actor({ id: "p" });
    const asker = ctx.spawn((own) => own.agent("p").ask("There?"));
    await tick();
    await expect(ctx.race("r", [asker])).rejects.toMatchObject({ code: "deadlock" });
  });

  test("may use a name again, or none", async () => {
    const { actor } = setup();
    const ctx = await actor({ id: "p" });
    const done = gate();
    const raced = ctx.race("r", [ctx.spawn(() => done)]);
    done.open("won");
    expect(await raced).toBe("won");
    expect([await ctx.race("r", [ctx.spawn(() => 1)]), await ctx.race([ctx.spawn(() => 2)])]).toEqual([1, 2]);
  });
});
