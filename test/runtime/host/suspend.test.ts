import { localClient, openRuntime } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { durable, firstPending, sqlite } from "../../support/durable.ts";
import { code, gate, never, setup, tick, untilStopped } from "../../support/harness.ts";

const saying = (words) => expect.stringContaining(words);

/** An owner whose named agent "a" is running, with that agent's context. */
async function start(options) {
  const started = gate();
  const agents = { work: (ctx) => started.open(ctx) ?? untilStopped(ctx), deaf: never };
  const world = durable(sqlite, { agents, policy: { allow: ["Free"] }, ...options });
  const runtime = await world.open();
  const agent = runtime.spawn("work", { id: "a" });
  return { ...world, runtime, agent, ctx: await started };
}

describe("suspend", () => {
  test("ends a client's wait in the name of an agent", async () => {
    const { runtime, ctx } = await start();
    const child = ctx.spawn("work");
    const session = localClient(runtime, { as: "a" }).session(runtime.session);
    const waits = Promise.allSettled([session.wait(child.id), session.ask(child.id, "Ready?")]);
    await tick();
    await runtime.suspend();
    expect((await waits).map(({ reason }) => reason)).toEqual([code("closed"), code("closed")]);
  });

  test("waits for a running tool and no longer, and holds back a tool that comes meanwhile", async () => {
    const { runtime, ctx, agent, clock } = await start({ graceMs: 100 });
    const [started, finish, run] = [gate(), gate(), vi.fn()];
    ctx.tool("Free", 1, () => started.open() ?? finish);
    await started;
    const suspended = runtime.suspend();
    const late = ctx.tool("Free", 2, run);
    await clock.advance(99);
    expect(agent.signal.aborted).toBe(false);
    finish.open();
    await suspended;
    expect(await Promise.race([late, tick().then(() => "open")])).toBe("open");
    expect(run).not.toHaveBeenCalled();
  });

  test("gives a tool up after the grace", async () => {
    const { runtime, ctx, agent, clock } = await start({ graceMs: 100 });
    const started = gate();
    ctx.tool("Free", 1, () => started.open() ?? never());
    await started;
    const suspended = runtime.suspend();
    await clock.advance(100);
    await suspended;
    expect(agent.signal.aborted).toBe(true);
  });

  test("never ends a wait, which the body would take for a denial, and leaves its request pending", async () => {
    const { runtime, ctx, client } = await start();
    const permit = ctx.permit({ tool: "T" });
    const { id } = await firstPending(runtime);
    await runtime.suspend();
    expect(await Promise.race([permit, tick().then(() => "open")])).toBe("open");
    expect((await client.inbox.get(id)).status).toBe("pending");
  });

  test("stops detached agents too", async () => {
    const { runtime, ctx } = await start();
    const child = ctx.spawn("work", { detached: true });
    await runtime.suspend();
    expect(child.signal.aborted).toBe(true);
  });

  test("records the end of an agent that was being cancelled, and fails one without a name", async () => {
    const { runtime, log } = await start();
    const [deaf, nameless] = [runtime.spawn("deaf"), runtime.spawn(never)];
    await tick();
    deaf.cancel();
    await runtime.suspend();
    const last = async ({ id }) => (await log()).findLast(({ message }) => message.agent_id === id).message;
    expect([await last(deaf), await last(nameless)]).toMatchObject([
      { kind: "cancelled" },
      { kind: "failed" },
    ]);
    await expect(nameless.result()).rejects.toEqual(code("agent_failed"));
  });

  const parent = (ctx) => ctx.spawn("deaf", { id: "child" }) && "done";
  async function afterReturn(body) {
    const { open } = durable(sqlite, { agents: { parent, deaf: never } });
    const first = await open();
    first.spawn(body, { id: "p" });
    await tick();
    await first.suspend();
    return open();
  }

  test("lets a parent without a name that has returned complete, and its child outlive it", async () => {
    const second = await afterReturn(parent);
    expect(await second.agent("p").wait()).toMatchObject({ status: "completed", value: "done" });
    expect(second.tree.get("child")).toMatchObject({ status: "interrupted", detached: true });
  });

  test("leaves a named parent that has returned to wait for its child again", async () => {
    const second = await afterReturn("parent");
    expect(second.tree.get("child")).toMatchObject({ status: "interrupted", detached: false });
    second.agent("child").cancel();
    second.resumeAll();
    expect(await second.agent("p").result()).toBe("done");
  });
});

test.each([
  ["suspend", "was suspended"],
  ["crash", "process ended"],
])("after a %s an agent's reason says “%s”", async (stop, words) => {
  const { runtime, open } = await start();
  await runtime[stop]();
  expect((await (await open()).agent("a").wait()).reason).toContain(words);
});

test.each(["suspend", "close"])("after a %s the runtime takes no new work", async (stop) => {
  const { runtime } = await start();
  await runtime[stop]();
  expect(() => runtime.spawn("work")).toThrow(code("closed"));
  expect(() => runtime.inbox.open({ kind: "notification", title: "Late" })).toThrow(code("closed"));
});

describe("close", () => {
  test.each([
    [undefined, "The runtime was closed.", "The runtime was closed."],
    ["new release", "new release", "The runtime was closed: new release"],
  ])("with the reason %s tells agents and waiters why", async (given, reason, message) => {
    const { runtime, agent } = await start();
    const turn = runtime.turn(never);
    await runtime.close(given);
    expect(await agent.wait()).toMatchObject({ status: "cancelled", reason });
    await expect(turn).rejects.toMatchObject({ code: "closed", message });
  });

  test.each([
    ["with a store keeps", () => durable().open(), "pending"],
    ["without a store cancels", () => setup().runtime, "cancelled"],
  ])("%s a notification, and cancels what the host waits for", async (_, make, status) => {
    const runtime = await make();
    runtime.inbox.open({ kind: "notification", title: "Done" });
    runtime.inbox.open({ kind: "approval", tool: "T" });
    await runtime.close();
    expect(runtime.inbox.list()).toMatchObject([
      { status },
      { status: "cancelled", reason: saying("closed") },
    ]);
  });
});

describe("opening", () => {
  test("a session that is owned says how to reach it", async () => {
    const { open } = await start();
    await expect(open()).rejects.toThrow(/"s" has a live owner.*storeClient/);
  });

  test("with a wrong option says where the mistake is", async () => {
    await expect(openRuntime({ store: durable().store, graceMs: -1 })).rejects.toThrow(
      /runtime options.*graceMs/s,
    );
  });

  test("waits for a client that holds the session for a moment", async () => {
    const { open, store } = durable();
    const lease = await store.claim({ scope: "default", session: "s" }, { create: true, temporary: true });
    const opening = open();
    await tick();
    await lease.release();
    const runtime = await opening;
    expect(await runtime.spawn(() => "ran").result()).toBe("ran");
  });
});
