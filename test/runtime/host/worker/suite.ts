import { defineAgent, openRuntime, startWorker, storeClient } from "sealbox";
import { checkLog, manualClock } from "sealbox/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ALLOW, code, DENY, gate, never } from "../../../support/harness.ts";

const IDLE_MS = 5000;
const unlisted = (run) => defineAgent({ name: "unlisted", run });
const nap = unlisted((ctx) => ctx.sleep("z", 1e9));
export const until = (check) => vi.waitUntil(check, { timeout: 20_000, interval: 5 });

/** Workers and a client on one new store, under one manual clock. Every log must be sound at the end. */
export function fleet(backend) {
  const connect = backend();
  const [clock, store, ran, errors, started] = [manualClock(1000), connect(), [], [], []];
  const client = storeClient(store, { clock });
  const run = (ctx, name, options) =>
    ctx.tool(name, { for: ctx.input ?? null }, () => ran.push(`${name} ${ctx.input}`) && name, {
      callId: name,
      ...options,
    });
  const agents = {
    quick: (ctx) => run(ctx, "Read"),
    order: async (ctx) => [await run(ctx, "Read"), await run(ctx, "Charge")],
  };
  const log = (session) => store.events({ scope: "default", session }, 0, 1e6);
  const owned = async (session = "s") => (await store.sessions("default", session))[0].owned;
  const shared = { clock, policy: { allow: ["Read"] }, onError: (error) => errors.push(error) };
  onTestFinished(async () => {
    const stopped = Promise.all(started.map(({ worker }) => worker.stop()));
    for (const ms of [60_000, 600_000]) await clock.advance(ms);
    await stopped;
    for (const { session } of await store.sessions("default"))
      expect(checkLog(await log(session))).toBeUndefined();
    expect(clock.timers).toBe(0);
    await Promise.all([store, ...started.map((each) => each.store)].map((each) => each.close()));
  });
  return {
    clock,
    connect,
    store,
    client,
    ran,
    errors,
    agents,
    run,
    owned,
    log,
    s: client.session("s"),
    open: (options) => openRuntime({ ...shared, store, session: "s", agents, ...options }),
    async worker(options) {
      const [own, opened] = [options?.store ?? connect(), []];
      const onOpen = (runtime) => opened.push(runtime.session);
      const worker = await startWorker({
        ...shared,
        store: own,
        agents,
        idleMs: IDLE_MS,
        onOpen,
        ...options,
      });
      started.push({ worker, store: own });
      // With its store closed first, it leaves its sessions as a killed process does.
      return { ...worker, opened, crash: () => own.close() };
    },
    pending: (count = 1) =>
      until(async () => {
        const list = await client.inbox.list({ status: "pending" });
        return list.length >= count && list;
      }),
    /** Lets the idle time pass, and waits for the release. */
    async rest(session = "s") {
      await clock.advance(IDLE_MS);
      await until(async () => !(await owned(session)));
    },
    /** What is due now, for an owner that knows every agent. It is given back at once. */
    async due(names = Object.keys(agents)) {
      const [lease] = (await store.claimDue({ now: clock.now(), names })).leases;
      await lease?.release();
      return lease?.ref.session;
    },
  };
}

/** D6 on any store. */
export function workerSuite(backend) {
  describe("D6 enqueue", () => {
    test("an agent that is enqueued with no process up is pending, and a later worker runs it", async () => {
      const { s, worker, ran, log } = fleet(backend);
      expect(await s.enqueue("quick", { id: "a", input: 7 })).toBe("a");
      expect((await s.snapshot()).tree.agents).toMatchObject([{ id: "a", type: "quick", status: "pending" }]);
      const outcome = s.wait("a");
      await worker();
      expect([await outcome, ran]).toEqual([
        { agent_id: "a", status: "completed", value: "Read" },
        ["Read 7"],
      ]);
      expect((await log("s")).map(({ message }) => message.kind)).not.toContain("interrupted");
    });

    test("a repeat gives the same agent, before and after its run, and another name under that id is refused", async () => {
      const { s, worker, ran, owned } = fleet(backend);
      const enqueue = () => s.enqueue("quick", { id: "a", input: 1 });
      expect(await Promise.all([enqueue(), enqueue()])).toEqual(["a", "a"]);
      const { stop } = await worker();
      await s.wait("a");
      await stop();
      expect([await enqueue(), await owned(), ran]).toEqual(["a", false, ["Read 1"]]);
      await expect(s.enqueue("order", { id: "a" })).rejects.toEqual(code("duplicate_id"));
    });

    const renamed = defineAgent({
      name: "new",
      aliases: ["old"],
      run: (ctx) => ctx.input && ctx.interrupt("?"),
    });

    test.each([
      ["ended", "old", "new", false],
      ["ended", "new", "old", false],
      ["parked", "old", "new", true],
      ["parked", "new", "old", true],
    ])(
      "a repeat by another name gives the %s agent (%s, then %s), with or without an owner",
      async (_, first, second, input) => {
        const { s, worker } = fleet(backend);
        await s.enqueue(first, { id: "a", input, type: "mine" });
        const { stop } = await worker({ agents: [renamed] });
        await s.wait("a");
        expect(await s.enqueue(second, { id: "a", input })).toBe("a");
        await stop();
        await s.setBudget("root", { usd: 1 });
        expect(await s.enqueue(second, { id: "a", input })).toBe("a");
        await expect(s.enqueue("other", { id: "a", type: "mine" })).rejects.toEqual(code("duplicate_id"));
      },
    );

    test("a repeat by another name gives the same agent before any run, if either call has the definition", async () => {
      const { s } = fleet(backend);
      await s.enqueue(renamed, { id: "a" });
      await s.setBudget("a", { usd: 1 });
      await s.enqueue("old", { id: "b" });
      expect([await s.enqueue("old", { id: "a" }), await s.enqueue(renamed, { id: "b" })]).toEqual([
        "a",
        "b",
      ]);
    });

    test("a retry with a larger budget needs no owner, and a worker repeats nothing of it", async () => {
      const { s, worker, ran } = fleet(backend);
      const options = { record: true, policy: { allow: ["Read", "Charge"] } };
      await s.enqueue("order", { id: "a", input: 1, budget: { toolCalls: 1 } });
      const { stop } = await worker(options);
      expect((await s.wait("a")).status).toBe("failed");
      await stop();
      const id = await s.retry("a", { budget: { toolCalls: 5 } });
      await worker(options);
      expect([(await s.wait(id)).status, ran]).toEqual(["completed", ["Read 1", "Charge 1"]]);
      expect((await s.snapshot()).tree.agents.at(-1).budget).toEqual({ tool_calls: 5 });
    });

    test("wrong options, a wrong name and an agent's client are refused, and leave no session", async () => {
      const { s, client, store } = fleet(backend);
      await expect(s.enqueue("quick", { deadlineMs: -1 })).rejects.toThrow(/deadlineMs/);
      await expect(s.enqueue("")).rejects.toEqual(code("invalid"));
      await expect(client.session("").enqueue("quick")).rejects.toEqual(code("invalid"));
      expect(await client.sessions()).toEqual([]);
      await s.enqueue("quick", { id: "a" });
      await expect(storeClient(store, { as: "a" }).session("s").enqueue("quick")).rejects.toEqual(
        code("forbidden"),
      );
    });

    test("an agent that is cancelled before a worker comes never runs", async () => {
      const { s, due } = fleet(backend);
      await s.enqueue("quick", { id: "a" });
      await s.cancel("a");
      expect([(await s.wait("a")).status, await due()]).toEqual(["cancelled", undefined]);
    });

    test("a live owner runs an agent that it knows at once", async () => {
      const { s, open } = fleet(backend);
      const runtime = await open();
      expect((await s.wait(await s.enqueue("quick"))).value).toBe("Read");
      await runtime.close();
    });
  });

  describe("D6 waiting is free", () => {
    test("a session that waits is let go with its cards as they are, and an answer wakes it on another worker", async () => {
      const { s, worker, pending, rest, client, ran, due, clock, owned } = fleet(backend);
      const first = await worker();
      await s.enqueue("order", { id: "a", input: 7 });
      const [request] = await pending();
      await clock.advance(IDLE_MS - 1);
      expect(await owned()).toBe(true);
      await rest();
      await first.stop();
      expect([(await s.snapshot()).tree.agents[0].status, await due()]).toEqual(["waiting", undefined]);
      const outcome = s.wait("a");
      await worker();
      expect((await client.inbox.answer(request.id, ALLOW)).ok).toBe(true);
      expect([(await outcome).value, ran]).toEqual([
        ["Read", "Charge"],
        ["Read 7", "Charge 7"],
      ]);
    });

    test.each([
      ["a person", "order", "waiting"],
      ["mail", "reader", "scheduled"],
    ])("a session that waits for %s has not died when its worker does", async (_, name, status) => {
      const { s, client, worker, agents, owned, clock, log } = fleet(backend);
      const reader = async (ctx) => (await ctx.receive().next()).value.text;
      const first = await worker({ agents: { ...agents, reader } });
      await s.enqueue(name, { id: "a" });
      const summary = async () => (await client.sessions())[0];
      await until(async () => {
        await clock.advance(20);
        return (await log("s")).some(({ message }) => ["request_opened", "waiting"].includes(message.kind));
      });
      expect(await summary()).toMatchObject({ status, owned: true });
      await first.crash();
      await until(async () => !(await owned()));
      expect(await summary()).toMatchObject({ status, owned: false });
      expect((await summary()).resume).toBeUndefined();
    });

    test("a session stays due until its card says that it waits for mail", async () => {
      const { s, worker, due, owned } = fleet(backend);
      const begun = gate();
      const { crash } = await worker({ agents: { body: (ctx) => begun.open() ?? ctx.receive().next() } });
      await s.enqueue("body", { id: "a" });
      await begun;
      // Its reply comes after a commit.
      await s.resume("a");
      await crash();
      await until(async () => !(await owned()));
      expect(await due(["body"])).toBe("s");
    });

    test("a body that is let go sees its signal abort, and neither a denial nor the end of its mail", async () => {
      const { s, worker, pending, rest, run } = fleet(backend);
      const seen = [];
      const body = async (ctx) => {
        ctx.signal.addEventListener("abort", () => seen.push("abort"));
        const note = () => seen.push("went on");
        await Promise.all([run(ctx, "Charge").then(note, note), ctx.receive().next().then(note, note)]);
      };
      await worker({ agents: { body } });
      await s.enqueue("body");
      await pending();
      await rest();
      expect(seen).toEqual(["abort"]);
    });

    test("mail wakes a tree whose parent waits for its child", async () => {
      const { s, worker, rest } = fleet(backend);
      const listening = gate();
      const agents = {
        parent: (ctx) => ctx.spawn("child", { id: "c" }).result(),
        async child(ctx) {
          listening.open();
          for await (const mail of ctx.receive()) return mail.reply("heard") && mail.text;
        },
      };
      const { opened } = await worker({ agents });
      await s.enqueue("parent", { id: "p" });
      await listening;
      await rest();
      expect([await s.ask("c", "hello"), (await s.wait("p")).value, opened]).toEqual([
        { reply: "heard" },
        "hello",
        ["s", "s"],
      ]);
    });

    test("a request expires at its time with no owner, and its agent is denied", async () => {
      const { s, worker, pending, rest, clock, run, ran, owned } = fleet(backend);
      const body = (ctx) => run(ctx, "Charge", { timeoutMs: 60_000 }).catch((error) => error.code);
      const { opened } = await worker({ agents: { body } });
      await s.enqueue("body", { id: "a" });
      await pending();
      await rest();
      await clock.advance(60_000 - IDLE_MS - 1);
      expect([await owned(), opened]).toEqual([false, ["s"]]);
      await clock.advance(1);
      expect([(await s.wait("a")).value, ran]).toEqual(["permission_denied", []]);
    });

    test("a sleep ends at its time in a session that nobody holds", async () => {
      const { s, worker, rest, clock, run, ran, owned } = fleet(backend);
      const asleep = gate();
      const body = async (ctx) => {
        await run(ctx, "Read");
        const slept = ctx.sleep("nap", 60_000);
        asleep.open(ctx.step("committed", () => {}));
        await slept;
        return clock.now();
      };
      await worker({ agents: { body } });
      await s.enqueue("body", { id: "a", input: 1 });
      await asleep;
      await rest();
      await clock.advance(60_000 - IDLE_MS - 1);
      expect(await owned()).toBe(false);
      await clock.advance(1);
      expect([(await s.wait("a")).value, ran]).toEqual([61_000, ["Read 1"]]);
    });

    test("a conversation is let go between mails and in the middle of one, and loses none", async () => {
      const { s, worker, rest, pending, client, ran } = fleet(backend);
      const body = async (ctx) => {
        for await (const { id, text, reply } of ctx.receive({ redeliver: true }))
          reply(await ctx.tool(text, {}, () => ran.push(text) && `did ${text}`, { callId: id }));
      };
      await worker({ agents: { body } });
      await s.enqueue("body", { id: "a" });
      expect(await s.ask("a", "Read")).toEqual({ reply: "did Read" });
      await rest();
      const reply = s.ask("a", "Charge");
      const [request] = await pending();
      await rest();
      await client.inbox.answer(request.id, ALLOW);
      expect([await reply, ran]).toEqual([{ reply: "did Charge" }, ["Read", "Charge"]]);
    });

    test("a resume of an agent that parked itself needs no owner, and carries its input", async () => {
      const { s, worker, rest } = fleet(backend);
      const agents = { body: (ctx) => ctx.interrupt("which?") };
      const { stop } = await worker({ agents });
      await s.enqueue("body", { id: "a" });
      expect(await s.wait("a")).toMatchObject({ status: "interrupted", reason: "which?" });
      await rest();
      await stop();
      expect(await s.resume("a", "the red one")).toBe(true);
      const outcome = s.wait("a");
      await worker({ agents });
      expect((await outcome).value).toBe("the red one");
    });

    test.each([
      [
        "a tool whose result cannot be kept",
        (ctx) => ctx.tool("Read", {}, () => new WeakMap()).then(() => ctx.receive().next()),
      ],
      [
        "a tool that runs beside a wait",
        (ctx) => Promise.all([ctx.tool("Read", {}, never), ctx.receive().next()]),
      ],
      ["work of its own", never],
      ["a child whose code only its parked parent has", (ctx) => ctx.spawn("parker", { id: "p" }).result()],
    ])("a session is kept for %s", async (_, work) => {
      const { s, worker, clock } = fleet(backend);
      const [begun, held] = [gate(), gate()];
      const body = (ctx) => begun.open(ctx.signal) ?? work(ctx);
      const parker = async (ctx) => {
        ctx.spawn(nap, { id: "c" });
        await ctx.sleep("first", 1);
        await ctx.interrupt("later");
      };
      await worker({ agents: { body, parker }, onOpen: held.open });
      await s.enqueue("body", { id: "a" });
      const signal = await begun;
      for (let i = 0; i < 3; i++) {
        // Its reply comes after a commit, by when the body has got to its wait.
        await s.resume("a");
        await clock.advance(2 * IDLE_MS);
      }
      expect([signal.aborted, (await held).mailbox.sealed]).toEqual([false, false]);
    });

    test("a checkpoint after a tool without a call id lets the session go", async () => {
      const { s, worker, pending, rest, run } = fleet(backend);
      const body = async (ctx) => {
        if (!ctx.restored) await ctx.checkpoint(await ctx.tool("Read", {}, () => 1));
        await run(ctx, "Charge");
      };
      await worker({ agents: { body } });
      await s.enqueue("body");
      await pending();
      await rest();
    });

    test("a full worker makes room by letting go of sessions that wait", async () => {
      const { client, worker, clock, store } = fleet(backend);
      for (let i = 0; i < 5; i++) await client.session(`s${i}`).enqueue("order");
      const { opened } = await worker({ maxSessions: 2, idleMs: 1e9 });
      await until(async () => {
        expect((await store.sessions("default")).filter(({ owned }) => owned).length).toBeLessThanOrEqual(2);
        await clock.advance(100);
        return (await client.inbox.list({ status: "pending" })).length === 5;
      });
      expect(opened.sort()).toEqual(["s0", "s1", "s2", "s3", "s4"]);
    });
  });

  describe("D6 many workers", () => {
    test("three workers run each of 30 sessions once", async () => {
      const { client, worker, ran } = fleet(backend);
      const workers = await Promise.all([worker(), worker(), worker()]);
      const names = Array.from({ length: 30 }, (_, i) => `s${i}`);
      await Promise.all(
        names.map(async (name) =>
          client.session(name).wait(await client.session(name).enqueue("quick", { input: name })),
        ),
      );
      expect(ran.sort()).toEqual(names.map((name) => `Read ${name}`).sort());
      expect(workers.flatMap(({ opened }) => opened).sort()).toEqual(names.sort());
    });

    test("a worker leaves alone the sessions of other agents and other scopes", async () => {
      const { client, s, worker, agents, store, clock, log } = fleet(backend);
      await s.enqueue("order", { id: "a" });
      await storeClient(store, { scope: "other", clock }).session("far").enqueue("quick");
      const before = await log("s");
      const { opened } = await worker({ agents: { quick: agents.quick }, scope: "default" });
      await client.session("known").wait(await client.session("known").enqueue("quick"));
      expect([opened, await log("s")]).toEqual([["known"], before]);
    });

    test("a worker hands over a session in which an agent that it does not know was enqueued", async () => {
      const { s, worker, agents, pending, rest } = fleet(backend);
      await worker();
      await s.enqueue("order");
      await pending();
      await s.enqueue("newer", { id: "n" });
      await rest();
      await worker({ agents: { ...agents, newer: () => "ran" } });
      expect((await s.wait("n")).value).toBe("ran");
    });

    test("a worker that stops lets its running tool finish, and the next one runs nothing twice", async () => {
      const { s, worker, run, ran } = fleet(backend);
      const [running, finish] = [gate(), gate()];
      const slow = () => running.open() ?? finish.then(() => ran.push("slow"));
      const agents = {
        async body(ctx) {
          await ctx.tool("Read", {}, slow, { callId: "slow" });
          return run(ctx, "Read");
        },
      };
      const old = await worker({ agents });
      await s.enqueue("body", { id: "a", input: 1 });
      const outcome = s.wait("a");
      await running;
      const next = await worker({ agents });
      const stopped = old.stop();
      finish.open();
      await stopped;
      expect([(await outcome).status, ran, next.opened]).toEqual(["completed", ["slow", "Read 1"], ["s"]]);
    });

    test("a session that a host suspended while it waited is not due until it is answered", async () => {
      const { open, pending, due, client } = fleet(backend);
      const runtime = await open();
      runtime.spawn("order");
      const [request] = await pending();
      await runtime.suspend();
      expect(await due()).toBeUndefined();
      await client.inbox.answer(request.id, DENY);
      expect([await due(["quick"]), await due()]).toEqual([undefined, "s"]);
    });
  });

  describe("D6 deaths", () => {
    /** Starts a worker, and kills it once its body has begun. */
    const killOnce = async ({ worker, s }, before = () => {}) => {
      const begun = gate();
      const body = async (ctx) => {
        await before(ctx);
        begun.open();
        await never();
      };
      const { crash } = await worker({ agents: { body } });
      await begun;
      await s.send("a", "once this is committed, so is the start");
      await crash();
    };

    test("after three with no progress the session is parked with a notification, until a resume", async () => {
      const all = fleet(backend);
      const { s, worker, pending, due, owned } = all;
      await s.enqueue("body", { id: "a" });
      for (let i = 0; i < 3; i++)
        await killOnce(all, (ctx) => ctx.checkpoint("the same each time").then(() => {}));
      // The first checkpoint was progress, so that death was the first of the three.
      const { opened } = await worker({ agents: { body: () => "fixed" } });
      expect(await pending()).toMatchObject([{ kind: "notification", title: 'Session "s" is parked' }]);
      await until(async () => !(await owned()));
      await s.send("a", "mail does not wake it");
      expect([(await s.wait("a")).status, await due(["body"]), opened]).toEqual([
        "interrupted",
        undefined,
        ["s"],
      ]);
      await s.resume("a");
      expect((await s.wait("a")).value).toBe("fixed");
    });

    test("a session that gets further between them goes on", async () => {
      const all = fleet(backend);
      await all.s.enqueue("body", { id: "a" });
      for (let i = 0; i < 4; i++)
        await killOnce(all, (ctx) => ctx.tool("Read", { i }, () => i, { callId: `${i}` }));
      await all.worker({ agents: { body: () => "done" } });
      expect((await all.s.wait("a")).value).toBe("done");
    });

    test("sessions on their last try run one at a time, so that one does not park the other", async () => {
      const { client, store, worker, run } = fleet(backend);
      for (const session of ["x", "y"]) {
        await client.session(session).enqueue("body", { id: "a" });
        const lease = await store.claim({ scope: "default", session }, { create: false, temporary: true });
        await lease.commit({ number: 1, events: [], rows: [], purge: [], due: { ...lease.due, deaths: 2 } });
        await lease.release();
      }
      const go = gate();
      const body = (ctx) => go.then(() => run(ctx, "Read")).then(never);
      const { opened } = await worker({ agents: { body, quick: () => {} } });
      await client.session("z").wait(await client.session("z").enqueue("quick"));
      expect(opened).toHaveLength(2);
      go.open();
      await until(() => opened.length === 3);
    });

    test("a session that cannot be opened is reported and put off, and the others run", async () => {
      const { client, s, store, worker, errors, due } = fleet(backend);
      await s.enqueue("quick", { id: "a" });
      await store.write("default", [
        { session: "s", kind: "agent", key: "a", state: "", agent: "", at: 0, seq: 0 },
      ]);
      await worker();
      await client.session("sound").wait(await client.session("sound").enqueue("quick"));
      await until(() => errors.length > 0);
      expect([errors, await due()]).toEqual([[code("store_format")], undefined]);
      await s.delete();
    });

    test("a resume that only a parked parent could act on does not keep the session due", async () => {
      const { s, worker, clock, due, owned } = fleet(backend);
      const child = unlisted((ctx) => ctx.interrupt("which?"));
      const body = async (ctx) => [await ctx.spawn(child, { id: "c" }).wait(), await ctx.interrupt("later")];
      const first = await worker({ agents: { body } });
      await s.enqueue("body", { id: "a" });
      await s.wait("a");
      await first.stop();
      await s.resume("c", "the red one");
      const { opened } = await worker({ agents: { body } });
      await until(() => opened.length > 0);
      await until(async () => {
        await clock.advance(IDLE_MS);
        return !(await owned());
      });
      expect([await due(["body"]), opened]).toEqual([undefined, ["s"]]);
    });

    test("the policy that onOpen sets holds for an agent that a waiting command starts", async () => {
      const { s, store, worker, ran } = fleet(backend);
      await s.enqueue("quick", { id: "a", input: 1 });
      const data = { op: "enqueue", name: "quick", options: { id: "b", input: 2 } };
      await store.write("default", [
        { session: "s", kind: "command", key: "c", state: "posted", agent: "", at: 0, seq: 0, data },
      ]);
      await worker({ onOpen: (runtime) => runtime.setPolicy({ deny: ["Read"] }) });
      expect([(await s.wait("a")).status, (await s.wait("b")).status, ran]).toEqual(["failed", "failed", []]);
    });

    test("no agent runs in a session whose onOpen throws", async () => {
      const { s, worker, errors, ran, owned, clock } = fleet(backend);
      await s.enqueue("quick", { id: "a", input: 1 });
      const onOpen = vi.fn().mockImplementationOnce(() => {
        throw new Error("no policy for this scope");
      });
      await worker({ onOpen });
      await until(async () => errors.length > 0 && !(await owned()));
      expect([errors[0].message, ran]).toEqual(["no policy for this scope", []]);
      await clock.advance(30_000);
      expect((await s.wait("a")).status).toBe("completed");
    });
  });

  describe("an answer to a session with no owner", () => {
    const waiting = async (all, count) => {
      const agents = {
        ...all.agents,
        lead: (ctx) =>
          Promise.all(
            Array.from({ length: count }, (_, i) => ctx.spawn("order", { id: `c${i}`, input: i }).wait()),
          ),
      };
      const runtime = await all.open({ agents });
      runtime.spawn("lead", { id: "lead" });
      const requests = await all.pending(count);
      await runtime.suspend();
      return { agents, requests };
    };

    test("reads neither the log nor the other agents, and leaves the session whole", async () => {
      const all = fleet(backend);
      const { agents, requests } = await waiting(all, 20);
      const [events, find] = [vi.spyOn(all.store, "events"), vi.spyOn(all.store, "find")];
      expect(await all.client.inbox.answer(requests[0].id, ALLOW, { by: "ann" })).toMatchObject({
        ok: true,
        request: { status: "resolved", by: "ann" },
      });
      expect(events).not.toHaveBeenCalled();
      expect((await Promise.all(find.mock.results.map(({ value }) => value))).flat().length).toBeLessThan(12);
      expect(await all.client.inbox.answer(requests[1].id, { behavior: "maybe" })).toMatchObject({
        ok: false,
      });
      await Promise.all(requests.slice(1).map(({ id }) => all.client.inbox.answer(id, DENY)));
      await all.worker({ agents });
      await until(async () => (await all.s.wait("lead")).status === "completed");
      expect(all.ran.filter((each) => each.startsWith("Charge"))).toEqual([
        `Charge ${requests[0].input.for}`,
      ]);
    });

    test("still settles what a remembered rule covers, and still cancels", async () => {
      const all = fleet(backend);
      const { requests } = await waiting(all, 3);
      await all.client.inbox.answer(requests[0].id, { ...DENY, cancel_agent: true });
      expect((await all.s.wait(requests[0].agent_id)).status).toBe("cancelled");
      await all.client.inbox.answer(requests[1].id, { ...ALLOW, remember: "session", rule: "Charge" });
      expect(await all.client.inbox.list({ status: "pending" })).toEqual([]);
    });
  });
}
