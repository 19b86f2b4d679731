// When a worker asks the store for work, and what it does when that goes wrong.
import { getEventListeners } from "node:events";
import { describe, expect, test, vi } from "vitest";
import { code, gate } from "../../../support/harness.ts";
import { claimOne } from "../../../support/stored.ts";
import { RETRY, scope } from "./scope.ts";

describe("a worker lets go of a session", () => {
  test("as soon as its agents have ended", async () => {
    const { enqueue, start, held, status } = scope();
    await enqueue("s", "quick");
    await start();
    expect([await held(), await status("s")]).toEqual([[], "completed"]);
  });

  test("that has only waited for 10 s, counted from its last change", async () => {
    const { enqueue, start, held, pass, client } = scope();
    await enqueue("s", "reading");
    await start();
    await pass(6000);
    await Promise.all([client.session("s").send("a", "hello"), pass()]);
    await pass(9900);
    expect(await held()).toEqual(["s"]);
    await pass(200);
    expect(await held()).toEqual([]);
  });

  test.each([
    ["a sleep", "sleeping", {}],
    ["the pause before a step's next try", "flakyStep", {}],
    ["the pause before an agent's next try", "flaky", { retry: RETRY }],
  ])("during %s, and takes it again when that ends", async (_, name, options) => {
    const { enqueue, start, held, pass, status } = scope();
    await enqueue("s", name, options);
    await start({ idleMs: 100 });
    await pass(1000);
    expect(await held()).toEqual([]);
    await pass(59_000);
    expect(await status("s")).toBe("completed");
  });

  test("that has waited for 100 ms, once it is full, and holds no more than maxSessions", async () => {
    const { enqueue, start, held, pass, errors } = scope();
    await enqueue("one", "waiting");
    await start({ maxSessions: 2 });
    await pass(5000);
    expect(await held()).toEqual(["one"]);
    for (const session of ["two", "three", "four"]) await enqueue(session, "busy");
    await pass(1);
    expect((await held()).length).toBe(2);
    expect(await held()).not.toContain("one");
    expect(errors).toEqual([]);
  });
});

describe("a session that was let go", () => {
  const next = (own, clock, names) => claimOne(own, { now: clock.now(), names });

  test("is taken at each of its agents' times, and not between them", async () => {
    const { enqueue, start, pass, clock, status } = scope();
    const taken = [];
    await enqueue("s", "family");
    await start({ idleMs: 0, onOpen: () => taken.push(clock.now() - 1000) });
    for (let second = 0; second < 9; second++) await pass(1000);
    expect([taken, await status("s")]).toEqual([[0, 3000, 5000, 9000], "completed"]);
  });

  test("is not due at the expiry of a request that was answered", async () => {
    const { enqueue, start, pass, client, own, clock } = scope();
    await enqueue("s", "expiring");
    const worker = await start({ idleMs: 100 });
    const [{ id }] = await client.inbox.list({ status: "pending" });
    await Promise.all([client.inbox.answer(id, { behavior: "allow" }), pass()]);
    await pass(1000);
    await worker.stop();
    expect((await next(own, clock, ["expiring"])).nextAt).toBeUndefined();
  });

  test("needs no worker that knows the agents which have ended", async () => {
    const { enqueue, start, own, clock } = scope();
    await enqueue("s", "delegating");
    await (await start({ idleMs: 0 })).stop();
    expect(await next(own, clock, ["delegating"])).toEqual({ nextAt: 6000 });
    await clock.advance(5000);
    expect((await next(own, clock, ["delegating"])).due.needs).toEqual(["delegating"]);
  });
});

describe("when the store fails", () => {
  test("a worker reports it, and asks again a second later", async () => {
    const { own, enqueue, start, errors, pass, status } = scope();
    await start();
    const failure = new Error("The network is down.");
    const claimDue = vi.spyOn(own, "claimDue").mockRejectedValue(failure);
    await enqueue("s", "quick");
    await pass();
    claimDue.mockRestore();
    await pass(999);
    expect([errors[0], await status("s")]).toEqual([failure, "pending"]);
    await pass(1);
    expect(await status("s")).toBe("completed");
  });

  test("for good, because it was closed, a worker reports it once and stops", async () => {
    const { own, enqueue, start, errors, pass, clock } = scope();
    await start();
    vi.spyOn(own, "claimDue").mockImplementationOnce(() => own.close().then(() => own.claimDue({})));
    await enqueue("s", "quick");
    await pass(5000);
    expect([errors, clock.timers]).toEqual([[code("closed")], 0]);
  });
});

describe("a worker's stop", () => {
  /** Holds the worker's next claim until the gate opens. */
  function slowClaim(own) {
    const [go, claim] = [gate(), own.claimDue.bind(own)];
    vi.spyOn(own, "claimDue").mockImplementationOnce((query) => go.then(() => claim(query)));
    return go;
  }

  test("waits for a claim that is under way, and gives that session back unrun", async () => {
    const { own, enqueue, start, held, pass, status } = scope();
    const worker = await start();
    const go = slowClaim(own);
    await enqueue("s", "quick");
    await pass();
    const stopped = worker.stop();
    go.open();
    await stopped;
    expect(await held()).toEqual([]);
    await pass();
    expect([await held(), await status("s")]).toEqual([[], "pending"]);
  });

  test("keeps quiet about a claim that fails meanwhile", async () => {
    const { own, enqueue, start, errors, pass } = scope();
    const [worker, go] = [await start(), gate()];
    vi.spyOn(own, "claimDue").mockImplementationOnce(() => go.then(() => Promise.reject(new Error("Gone."))));
    await enqueue("s", "quick");
    await pass();
    await Promise.all([worker.stop(), go.open()]);
    expect(errors).toEqual([]);
  });

  test("lets go of its signal", async () => {
    const { signal } = new AbortController();
    await (await scope().start({ signal })).stop();
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test.each(["before", "while", "after"])("follows a signal that aborts %s it starts", async (when) => {
    const { own, enqueue, start, pass, status } = scope();
    const controller = new AbortController();
    const abort = () => controller.abort(new Error("Enough."));
    if (when === "before") abort();
    if (when === "while") slowClaim(own).open(void queueMicrotask(abort));
    const started = start({ signal: controller.signal });
    await (when === "before" ? expect(started).rejects.toThrow("Enough.") : started.then(abort));
    await enqueue("s", "quick");
    await pass();
    expect(await status("s")).toBe("pending");
  });
});

test("onOpen is told the scope, and a wrong option is named as the worker's", async () => {
  const { enqueue, start } = scope();
  const onOpen = vi.fn();
  await enqueue("s", "quick");
  await start({ onOpen });
  expect(onOpen.mock.calls.map(([runtime, name]) => [runtime.session, name])).toEqual([["s", "default"]]);
  await expect(start({ onOpen: 1 })).rejects.toThrow("Invalid worker options. onOpen");
});

describe("a worker", () => {
  test("with nothing to do keeps no timer, and one without agents is refused", async () => {
    const { start, clock, own } = scope();
    const [setTimer, claimDue] = [vi.spyOn(clock, "setTimer"), vi.spyOn(own, "claimDue")];
    await start();
    expect([setTimer.mock.calls.length, claimDue.mock.calls.length]).toEqual([0, 2]);
    await expect(start({ agents: {} })).rejects.toEqual(code("invalid"));
  });

  test("takes every session that is due, with no word from the store", async () => {
    const { enqueue, start, held, own } = scope();
    vi.spyOn(own, "watch").mockReturnValue(() => {});
    for (const session of ["a", "b", "c", "d"]) await enqueue(session, "busy");
    await start();
    expect(await held()).toEqual(["a", "b", "c", "d"]);
  });

  test("asks the store for no work, and sets no timer, for each step of a session", async () => {
    const { enqueue, start, own, clock, working } = scope();
    const [setTimer, claimDue] = [vi.spyOn(clock, "setTimer"), vi.spyOn(own, "claimDue")];
    // This store would wake the worker after every commit.
    vi.spyOn(own, "watch").mockReturnValue(() => {});
    const counts = [];
    const body = async (ctx) => {
      for (let i = 0; i < 6; i++)
        counts.push(await ctx.step(`${i}`, () => setTimer.mock.calls.length + claimDue.mock.calls.length));
      await working;
    };
    await enqueue("s", "body");
    await start({ agents: { body } });
    expect(counts.slice(2)).toEqual(Array(4).fill(counts[2]));
  });

  test("is not attended, so its requests go to an inbox", async () => {
    const { enqueue, start, client } = scope();
    await enqueue("s", "waiting");
    await start();
    expect(await client.inbox.list()).toMatchObject([{ visibility: "inbox" }]);
  });

  test.each([
    ["the heap's share for one of its sessions", { maxSessions: 1e9 }, 2],
    ["the keptBytes that it is given", { maxSessions: 1e9, keptBytes: 1e6 }, 0],
  ])("keeps no more results in memory than %s", async (_, options, reads) => {
    const { enqueue, start, own, status } = scope();
    const find = vi.spyOn(own, "find");
    const body = async (ctx) => {
      for (let i = 0; i < 7; i++) await ctx.tool("Read", {}, () => "x".repeat(1000), { callId: `${i % 6}` });
    };
    await enqueue("s", "body");
    await start({ ...options, agents: { body }, policy: { allow: ["Read"] } });
    const lookups = find.mock.calls.filter(([, { kind, key }]) => kind === "call" && key);
    expect([await status("s"), lookups.length]).toEqual(["completed", reads]);
  });
});
