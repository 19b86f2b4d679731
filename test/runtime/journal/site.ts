import { getActiveResourcesInfo } from "node:process";
import { openRuntime, startWorker, storeClient } from "sealbox";
import { checkLog, manualClock } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";
import { memory } from "../../simulation/memory-store.js";
// It loads what a client needs to stand in for an owner, which would otherwise take real time that `pass` cannot see.
import "../../simulation/simulate.js";
import { ALLOW } from "../../support/harness.ts";

export const HOUR = 3_600_000;
export const range = (count) => Array.from({ length: count }, (_, i) => i);
/** Worker options under which a session that waits stays in memory. */
export const HELD = { idleMs: 1000 * HOUR };
/** For `test.each`: the two ways in which a program must do the same. */
export const HELD_AND_LET_GO = [
  ["held", HELD],
  ["let go", {}],
];

export const question = (ctx, text = "Go on?", options = {}) =>
  ctx.request({ kind: "question", questions: [{ id: "q", text, initial: "yes" }], ...options });

/**
 * One store in memory with its hosts and a client, under a manual clock. A worker lets go at every wait unless it is
 * given `HELD`. `Read` is allowed, `Delete` is denied, and other tools ask. Each method resolves once nothing more happens.
 */
export function site() {
  const connect = memory();
  const [clock, store, ran, errors, stops] = [manualClock(1000), connect(), [], [], []];
  const client = storeClient(store, { clock });
  const session = client.session("s");
  const shared = {
    clock,
    policy: { allow: ["Read"], deny: ["Delete"] },
    onError: (error) => errors.push(error),
  };
  const log = (name = "s") => store.events({ scope: "default", session: name }, 0, 1e6);
  let current;

  let passing = Promise.resolve();
  /** Moves the clock on. Calls take turns, since each would take the other's `setImmediate` for unfinished work. */
  function pass(ms = 0) {
    passing = passing.then(async () => {
      await clock.advance(ms);
      for (let quiet = 0; quiet < 3; quiet = getActiveResourcesInfo().includes("Immediate") ? 0 : quiet + 1)
        await clock.advance(0);
    });
    return passing;
  }
  async function settled(promise) {
    await Promise.allSettled([promise, pass()]);
    await pass();
    return promise;
  }

  async function worker(agents, options = {}) {
    current = await settled(startWorker({ ...shared, store: connect(), agents, idleMs: 0, ...options }));
    stops.push(current.stop);
  }
  const stop = () => settled(current.stop());
  const card = async (id = "a") => (await session.snapshot()).tree.agents.find((each) => each.id === id);
  const pending = () => client.inbox.list({ status: "pending" });

  onTestFinished(async () => {
    const stopped = Promise.allSettled(stops.map((each) => each()));
    await pass();
    await pass(HOUR);
    await stopped;
    for (const each of await store.sessions("default"))
      expect(checkLog(await log(each.session))).toBeUndefined();
  });

  return {
    clock,
    store,
    connect,
    client,
    session,
    errors,
    pass,
    settled,
    worker,
    stop,
    card,
    pending,
    log,
    /** What the tools and steps below have done, in order. */
    ran,
    /** Each of these two gives `NAME INPUT #N`, where N counts all that ran. */
    tool: (ctx, name, input, options) =>
      ctx.tool(name, { input }, () => `${name} ${input} #${ran.push(`${name} ${input}`)}`, options),
    step: (ctx, name, options) => ctx.step(name, () => `${name} #${ran.push(name)}`, options),
    /** Starts a worker, and enqueues the agent `main` as "a". */
    async start(agents, options, spawnOptions) {
      await worker(agents, options);
      await settled(session.enqueue("main", { id: "a", ...spawnOptions }));
    },
    async deploy(agents, options) {
      await stop();
      await worker(agents, options);
    },
    async open(agents, options) {
      const runtime = await settled(
        openRuntime({ ...shared, store: connect(), session: "s", agents, ...options }),
      );
      stops.push(() => runtime.suspend());
      return runtime;
    },
    /** Answers the oldest request that waits for an answer. */
    async answer(given = ALLOW) {
      const request = (await pending()).find(({ kind }) => kind !== "notification");
      expect(request, "a pending request").toBeDefined();
      expect(await settled(client.inbox.answer(request.id, given))).toMatchObject({ ok: true });
    },
    send: (text, to = "a") => settled(session.send(to, text)),
    replies: async (id = "a") => (await session.mail(id)).map(({ reply }) => reply),
    messages: async (kind) =>
      (await log()).map(({ message }) => message).filter((each) => each.kind === kind),
    owned: async () => (await session.summary()).owned,
    /** That of an agent which has not ended is only its status. */
    async outcome(id = "a") {
      const { status } = await card(id);
      return ["completed", "failed", "cancelled"].includes(status) ? settled(session.wait(id)) : { status };
    },
  };
}

export const completed = (value) => expect.objectContaining({ status: "completed", value });
