import { SealboxError } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { durable, firstPending, sqlite } from "../../support/durable.ts";
import { ALLOW, code, gate, never, tick, untilStopped } from "../../support/harness.ts";

/** An owner with one live agent, on a store whose commits first await `disk.before`. */
async function owner(options = {}) {
  const world = durable(sqlite, { policy: { allow: ["Free"] } });
  const [store, lost, started] = [world.connect(), new AbortController(), gate()];
  const disk = { commits: [], before: () => {}, afterRelease: () => {} };
  const claim = store.claim.bind(store);
  vi.spyOn(store, "claim").mockImplementation(async (...args) => {
    const lease = await claim(...args);
    return {
      ...lease,
      onLost: (listener) => lost.signal.addEventListener("abort", () => listener(lost.signal.reason)),
      async commit(commit) {
        disk.commits.push(commit);
        await disk.before();
        await lease.commit(commit);
      },
      release: () => lease.release().then(disk.afterRelease),
    };
  });
  const runtime = await world.open({ store, ...options });
  const agent = runtime.spawn((ctx) => started.open(ctx) ?? untilStopped(ctx));
  const ctx = await started;
  await ctx.checkpoint(0);
  /** Holds back every commit until the gate that it gives is opened. */
  const hold = () => {
    const held = gate();
    disk.before = () => held;
    return held;
  };
  return { ...world, store, disk, lost, runtime, agent, ctx, hold };
}

const fire = new Error("disk on fire");

describe("S2 while a commit is under way", () => {
  test("a person's allow is kept from the agent, and what the policy allows goes ahead", async () => {
    const { runtime, ctx, hold } = await owner();
    const told = vi.fn();
    const permit = ctx.permit({ tool: "T" }).then(told);
    const { id } = await firstPending(runtime);
    const held = hold();
    runtime.inbox.answer(id, ALLOW);
    expect([await ctx.permit({ tool: "Free" }), await ctx.tool("Free", {}, () => "ran")]).toEqual([
      ALLOW,
      "ran",
    ]);
    await tick();
    expect(told).not.toHaveBeenCalled();
    held.open();
    await permit;
    expect(told).toHaveBeenCalledWith(ALLOW);
  });

  test("a sender that awaits ready is held up while a capacity of events is uncommitted", async () => {
    const { runtime, ctx, hold } = await owner({ capacity: 8 });
    const [held, ready] = [hold(), vi.fn()];
    for (let i = 0; i < 8; i++) {
      await runtime.mailbox.ready();
      ctx.progress("busy");
      if (i === 3) await tick();
    }
    const room = runtime.mailbox.ready().then(ready);
    await tick();
    expect(ready).not.toHaveBeenCalled();
    held.open();
    await room;
  });

  test("what happens meanwhile waits, and then goes into one commit", async () => {
    const { ctx, disk, hold } = await owner();
    const held = hold();
    disk.commits.length = 0;
    const saved = [];
    for (const step of [1, 2, 3]) {
      saved.push(ctx.checkpoint(step));
      await tick();
    }
    expect(disk.commits).toHaveLength(1);
    held.open();
    await Promise.all(saved);
    expect(disk.commits.map(({ events }) => events.length)).toEqual([1, 2]);
  });
});

describe("I4 with a store", () => {
  test.each(["committed", "being committed", "not yet committed"])(
    "a call that has left memory is not run again when its result is %s",
    async (state) => {
      const { ctx, hold, store } = await owner();
      const find = vi.spyOn(store, "find");
      let held;
      const run = vi.fn(() => {
        if (state !== "committed") held = hold();
        return "once";
      });
      const call = () => ctx.tool("Free", {}, run, { callId: "first" });
      await call();
      expect(find.mock.calls.filter(([, { kind }]) => kind === "call")).toEqual([]);
      if (state !== "not yet committed") await tick();
      for (let i = 0; i < 4096; i++) ctx.permit({ tool: "Free", callId: `${i}` });
      const repeat = call();
      await tick();
      held?.open();
      expect([await repeat, run.mock.calls.length]).toEqual(["once", 1]);
    },
  );
});

describe("a store that fails", () => {
  test("for good rejects all who wait for it after seven tries, and is sent nothing more", async () => {
    const { runtime, ctx, disk, clock, errors } = await owner();
    disk.commits.length = 0;
    disk.before = () => Promise.reject(fire);
    disk.afterRelease = () => Promise.reject(fire);
    const first = ctx.checkpoint(1);
    await tick();
    const second = ctx.checkpoint(2);
    await clock.advance(60_000);
    const failure = { code: "store_failed", cause: fire };
    for (const waiting of [first, second, runtime.close()])
      await expect(waiting).rejects.toMatchObject(failure);
    await tick();
    expect([errors, disk.commits.length]).toMatchObject([[failure], 7]);
  });

  test("because it was closed is not tried again", async () => {
    const { ctx, disk } = await owner();
    disk.before = () => Promise.reject(new SealboxError("closed", "The store is closed."));
    await expect(ctx.checkpoint(1)).rejects.toEqual(code("closed"));
  });

  test("during a suspension stops the agents with its error", async () => {
    const { runtime, ctx, agent, disk, clock } = await owner({ graceMs: 30_000 });
    const started = gate();
    ctx.tool("Free", {}, () => started.open() ?? never());
    await started;
    disk.before = () => Promise.reject(fire);
    const suspended = runtime.suspend();
    await clock.advance(30_000);
    await expect(suspended).rejects.toEqual(code("store_failed"));
    expect([agent.signal.reason.code, (await agent.wait()).status]).toEqual(["store_failed", "cancelled"]);
  });

  test("to release the session is reported, and the runtime still closes", async () => {
    const { runtime, disk, errors } = await owner();
    disk.afterRelease = () => Promise.reject(fire);
    await runtime.close();
    expect(errors).toEqual([fire]);
  });

  test("once in reading commands leaves the owner at work", async () => {
    const { store, client, agent, errors } = await owner();
    const failed = gate();
    vi.spyOn(store, "find").mockImplementationOnce(() => failed.open() ?? Promise.reject(fire));
    const send = (text) => client.session("s").send(agent.id, text);
    const first = send("one");
    await failed;
    await Promise.all([first, send("two")]);
    expect([agent.signal.aborted, agent.mail().length, errors]).toEqual([false, 2, []]);
  });
});

describe("S1 an idle owner", () => {
  test("stops its agents as soon as its store is closed", async () => {
    const { store, agent, errors } = await owner();
    await store.close();
    await agent.wait();
    expect([agent.signal.reason, errors]).toEqual([code("closed"), [code("closed")]]);
  });

  test("stops its agents as soon as the store says that it was replaced", async () => {
    const { lost, agent, errors } = await owner();
    const error = new SealboxError("session_lost", "Another process took over.");
    lost.abort(error);
    await agent.wait();
    expect([agent.signal.reason, errors]).toEqual([error, [error]]);
  });
});

describe("the snapshot of the views", () => {
  const chatter = (ctx, count) => {
    for (let i = 0; i < count; i++) ctx.progress("busy");
    return ctx.checkpoint(count);
  };
  const snapshots = ({ commits }) =>
    commits.flatMap(({ rows }) => rows).filter(({ kind }) => kind === "snapshot").length;

  test("is left by a close, so that the next opening replays nothing", async () => {
    const { runtime, ctx, open, connect } = await owner();
    await chatter(ctx, 500);
    await runtime.close();
    const store = connect();
    const events = vi.spyOn(store, "events");
    expect((await open({ store })).tree.snapshot()).toEqual(runtime.tree.snapshot());
    expect(Math.min(...events.mock.calls.map(([, after]) => after))).toBeGreaterThan(500);
  });

  test("is renewed after thousands of events, and not with each commit or close", async () => {
    const { runtime, ctx, disk } = await owner();
    const counts = [];
    for (const count of [100, 4200, 10]) {
      await chatter(ctx, count);
      counts.push(snapshots(disk));
    }
    await runtime.close();
    expect([...counts, snapshots(disk)]).toEqual([0, 1, 1, 1]);
  });
});
