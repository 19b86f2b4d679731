import { localClient, storeClient } from "sealbox";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openOwned } from "../../src/runtime/host/open.ts";
import { durable, eventually, sqlite } from "../support/durable.ts";
import { code, gate, tick, untilStopped } from "../support/harness.ts";

const failure = (expected, words) => ({ code: expected, message: expect.stringMatching(words) });
const ref = { scope: "default", session: "s" };

/** A session whose agents stay alive. `spawn` gives the context of a new one, and `as` a client with its rights. */
async function start(options) {
  const contexts = new Map();
  const idle = (ctx) => contexts.set(ctx.id, ctx) && untilStopped(ctx);
  const world = durable(sqlite, { agents: { idle }, ...options });
  const runtime = await world.open();
  const spawn = async (id, parent = runtime, more = {}) => {
    parent.spawn("idle", { id, ...more });
    await vi.waitFor(() => world.client.session("s").mail(id), { interval: 1 });
    await tick();
    return contexts.get(id);
  };
  const as = (actor) => storeClient(world.store, { as: actor }).session("s");
  return { ...world, runtime, contexts, spawn, as, session: world.client.session("s") };
}

describe("a command that cannot be applied", () => {
  const stranger = { session: "other", agent: "x" };

  test.each([
    ["not_found", /no agent "nope".*tree/, ({ session }) => session.cancel("nope")],
    ["invalid", /loads no files.*--agent/, ({ session }) => session.spawn("")],
    ["forbidden", /"other\/x" can spawn only in its own session/, ({ as }) => as(stranger).spawn("idle")],
    ["forbidden", /can resume only itself and its descendants/, ({ as }) => as(stranger).resume("a")],
    ["not_found", /no agent "root"/, ({ session }) => session.mail("root")],
  ])("is %s and says %s", async (expected, words, call) => {
    const world = await start();
    await world.spawn("a");
    await expect(call(world)).rejects.toMatchObject(failure(expected, words));
  });
});

describe("a command that another program posted", () => {
  /** Posts it as it is stored, and gives its stored result. */
  const post = async (store, data) => {
    const row = { session: "s", kind: "command", key: "c", state: "posted", agent: "", at: 0, seq: 0, data };
    const done = gate();
    const look = async () => {
      const [found] = await store.find("default", { kind: "command", state: "done" });
      if (found) done.open(found.data);
    };
    const unwatch = store.watch(ref, "log", look);
    await store.write("default", [row]);
    return done.finally(unwatch);
  };
  const fromFile = { op: "spawn", name: "", file: "job.ts", options: { id: "a" } };

  test.each([
    ["is from a later release", { op: "teleport" }, /Upgrade/],
    ["names a file", fromFile, /loads no files/],
  ])("and that %s is refused by a plain owner", async (_, command, words) => {
    const { store } = await start();
    expect(await post(store, command)).toEqual({ error: failure("invalid", words) });
  });

  test.each([
    ["runs the agent of a file", fromFile, { value: "a" }],
    ["runs a registered agent", { op: "spawn", name: "known", options: { id: "b" } }, { value: "b" }],
    ["reports a file that fails", { ...fromFile, file: "bad.ts" }, { error: failure("invalid", /bad\.ts/) }],
  ])("to an owner that loads files %s", async (_, command, result) => {
    const { store, connect } = durable();
    const load = async (file, _name, registry) => {
      if (file !== "job.ts") throw new Error(`Cannot load ${file}`);
      registry.add("job", () => {});
      return "job";
    };
    const runtime = await openOwned(
      { store: connect(), session: "s", agents: { known: () => {} } },
      { load },
    );
    onTestFinished(() => runtime.close());
    expect(await post(store, command)).toEqual(result);
  });
});

describe("resume", () => {
  test("takes along what a restart interrupted below, but not what is detached or parked itself", async () => {
    const { runtime, open, session, spawn } = await start();
    const top = await spawn("top");
    await spawn("grandchild", await spawn("child", top));
    await spawn("below-detached", await spawn("detached", top, { detached: true }));
    (await spawn("parked", top)).interrupt("input?");
    await runtime.suspend();
    const second = await open();
    const running = async () => {
      await tick();
      const { agents } = second.tree.snapshot();
      return agents.filter(({ status }) => status === "running").map(({ id }) => id);
    };
    expect(await session.resume("top")).toBe(true);
    expect(await running()).toEqual(["top", "child", "grandchild"]);
    expect((await second.agent("parked").wait()).reason).toBe("input?");
    expect(second.tree.counts().interrupted).toBe(3);
  });

  test("leaves a child that parked itself in this process, and one that is running", async () => {
    const { runtime, session, spawn } = await start();
    const top = await spawn("top");
    await spawn("busy", top);
    (await spawn("parked", top)).interrupt("input?");
    const input = top.interrupt("go on?");
    await session.resume("top", "yes");
    expect([await input, runtime.tree.get("parked").status]).toEqual(["yes", "interrupted"]);
  });
});

describe("R6 a client with an agent's rights", () => {
  test("may send to a parent that waits for it, while an ask is refused and sends nothing", async () => {
    const { runtime, spawn, as } = await start();
    const parent = await spawn("parent");
    await spawn("child", parent);
    parent.agent("child").wait();
    await expect(as("child").ask("parent", "asked")).rejects.toEqual(code("deadlock"));
    await as("child").send("parent", "sent");
    expect(runtime.agent("parent").mail()).toMatchObject([{ text: "sent" }]);
  });

  test("may wait for the reply of a peer, but not for its end", async () => {
    const { spawn, as } = await start();
    const parent = await spawn("parent");
    const [, peer] = [await spawn("me", parent), await spawn("peer", parent)];
    await expect(as("me").wait("peer")).rejects.toEqual(code("forbidden"));
    const id = await as("me").send("peer", "ping");
    (await peer.receive().next()).value.reply("pong");
    expect(await as("me").waitReply("peer", id)).toEqual({ reply: "pong" });
  });

  /** "a" has the only slot, so "b" starts just when the owner takes up a's wait for it. */
  const waiting = async (options) => {
    const world = await start({ concurrency: 1 });
    await world.spawn("a");
    await world.spawn("b");
    const ended = world
      .as("a")
      .wait("b", options)
      .catch((error) => error);
    await eventually(world.runtime, () => world.runtime.tree.get("b").status === "running");
    return { ...world, ended };
  };

  test("is part of a cycle for as long as it waits, and no longer", async () => {
    const controller = new AbortController();
    const { session, contexts, ended, clock } = await waiting({ signal: controller.signal });
    const waitBack = async () => {
      await session.send("a", "The owner has now seen all that came before.");
      const back = contexts.get("b").agent("a").wait({ timeoutMs: 0 });
      await clock.advance(0);
      return back;
    };
    await expect(waitBack()).rejects.toEqual(code("deadlock"));
    controller.abort("enough");
    expect(await ended).toBe("enough");
    await expect(waitBack()).rejects.toEqual(code("timeout"));
  });

  test("has its time limit kept by the owner, whatever other commands come between", async () => {
    const { session, ended, clock } = await waiting({ timeoutMs: 3_600_000 });
    await clock.advance(1_800_000);
    await session.send("a", "meanwhile");
    await clock.advance(1_800_000);
    expect(await ended).toEqual(code("timeout"));
  });
});

describe("S1 with no owner alive", () => {
  const ownerless = async (options) => {
    const world = await start(options);
    const parent = await world.spawn("a");
    await world.spawn("child", parent);
    await world.runtime.spawn(() => {}, { id: "ended" }).wait();
    await world.runtime.suspend();
    return world;
  };

  test("what needs an agent's code says how to get an owner", async () => {
    const { session } = await ownerless();
    await expect(session.spawn("idle")).rejects.toMatchObject(failure("no_owner", /new agent.*openRuntime/));
    await expect(session.resume("a")).rejects.toMatchObject(failure("no_owner", /resume.*openRuntime/));
    expect(await session.resume("ended")).toBe(false);
  });

  test("the last owner's limits and the agents' rights still hold", async () => {
    const { session, as } = await ownerless({ limits: { mailBytes: 10 } });
    await expect(session.send("a", "x".repeat(11))).rejects.toEqual(code("too_large"));
    await expect(as("child").wait("a")).rejects.toEqual(code("forbidden"));
  });

  test("an agent that is named with its session has its own rights there", async () => {
    const { session, as } = await ownerless();
    await as({ session: "s", agent: "a" }).cancel("child");
    expect((await session.wait("child")).status).toBe("cancelled");
  });

  test("a notification can be dismissed", async () => {
    const { runtime, client } = await start();
    const { id } = runtime.inbox.open({ kind: "notification", title: "Done" });
    await runtime.close();
    expect(await client.inbox.dismiss(id, { by: "ann" })).toMatchObject({
      ok: true,
      request: { status: "resolved", by: "ann" },
    });
  });

  /** Has the client's next claim go through `around`. */
  const atClaim = (store, around) => {
    const claim = store.claim.bind(store);
    vi.spyOn(store, "claim").mockImplementationOnce((...args) => around(() => claim(...args)));
  };

  test("an owner that comes just before the client applies the command", async () => {
    const { store, session, open } = await ownerless();
    atClaim(store, (claim) => open().then(claim));
    expect(await session.resume("a")).toBe(true);
  });

  test("an owner that comes just after the client waits its turn", async () => {
    const { store, session, open } = await ownerless();
    let opening;
    atClaim(store, (claim) =>
      claim().finally(() => {
        opening = open();
      }),
    );
    await session.send("a", "hello");
    expect((await opening).agent("a").mail()).toMatchObject([{ text: "hello" }]);
  });

  test("a command does not bring back a session that was deleted under it", async () => {
    const { store, session, client, connect } = await ownerless();
    atClaim(store, (claim) => storeClient(connect()).session("s").delete().then(claim));
    await expect(session.send("a", "hello")).rejects.toEqual(code("not_found"));
    expect(await client.sessions()).toEqual([]);
  });
});

describe("R5 a wait in the name of an agent whose body is not running", () => {
  const waitAs = (runtime, as, target) => localClient(runtime, { as }).session("s").wait(target);

  test.each(["before", "after"])(
    "leaves a queued agent its place, if it ends %s the agent starts",
    async (when) => {
      const runtime = await durable().open({ concurrency: 1 });
      const [first, second] = [gate(), gate()];
      runtime.spawn(() => first);
      const queued = runtime.spawn(() => second, { id: "queued" });
      const target = runtime.spawn(untilStopped, { id: "target" });
      const waited = waitAs(runtime, "queued", "target");
      if (when === "after") first.open();
      await tick();
      target.cancel();
      await waited;
      first.open();
      second.open("ran");
      expect([await queued.result(), await runtime.spawn(() => "a slot is free").result()]).toEqual([
        "ran",
        "a slot is free",
      ]);
    },
  );

  test("takes no slot for one that a restart interrupted", async () => {
    const { open } = durable(undefined, { concurrency: 1, agents: { work: untilStopped } });
    const first = await open();
    first.spawn("work", { id: "a" });
    await first.suspend();
    const second = await open();
    second.spawn(tick, { id: "target" });
    await waitAs(second, "a", "target");
    expect(await second.spawn(() => "a slot is free").result()).toBe("a slot is free");
  });
});
