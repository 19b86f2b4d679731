import { localClient, openRuntime, storeClient } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { durable, eventually, firstPending } from "../support/durable.ts";
import { ALLOW, code, collect, DENY, gate, never, tick, tokens, untilStopped } from "../support/harness.ts";

const running = (runtime, count) => eventually(runtime, () => runtime.tree.counts().running === count);

/** S1 to S4 on any store. */
export function recoverySuite(backend) {
  describe("S1 one writer", () => {
    test("a second owner is refused until the first lets go, and scopes do not collide", async () => {
      const { open } = durable(backend);
      const first = await open();
      await expect(open()).rejects.toEqual(code("session_busy"));
      await open({ scope: "other" });
      await first.close();
      expect((await open()).session).toBe("s");
    });

    test("an owner that was replaced stops its agents with session_lost and writes nothing", async () => {
      const { open, store, errors, log } = durable(backend);
      let lease;
      const spied = new Proxy(store, {
        get:
          (_, name) =>
          (...args) =>
            name === "claim" ? store.claim(...args).then((given) => (lease = given)) : store[name](...args),
      });
      const old = await open({ store: spied });
      const agent = old.spawn(untilStopped);
      await running(old, 1);
      await old.inbox.rules.revoke("flush");
      await lease.release();
      await open();
      const before = await log();
      agent.send("anyone there?");
      await agent.wait();
      await expect(old.close()).rejects.toEqual(code("session_lost"));
      expect([agent.signal.reason.code, errors[0].code, await log()]).toEqual([
        "session_lost",
        "session_lost",
        before,
      ]);
    });

    test("an owner that is replaced while it opens the session says so, and does not call it damaged", async () => {
      const { open, store } = durable(backend, { agents: { work: untilStopped } });
      const first = await open();
      first.spawn("work");
      await first.suspend();
      let lease;
      let takenOver;
      const takeOver = async () => {
        await lease.release();
        const second = await open();
        second.spawn("work");
        await second.suspend();
      };
      const slow = {
        claim: async (...args) => (lease = await store.claim(...args)),
        // The agents' rows have been read by now, so they lack the one that these events spawn.
        async events(...args) {
          takenOver ??= takeOver();
          await takenOver;
          return store.events(...args);
        },
      };
      const stalling = new Proxy(store, {
        get: (_, name) => slow[name] ?? ((...args) => store[name](...args)),
      });
      await expect(open({ store: stalling })).rejects.toEqual(code("session_lost"));
    });
  });

  describe("S2 durable before it matters", () => {
    const slow = (store, beforeCommit) =>
      new Proxy(store, {
        get:
          (_, name) =>
          (...args) =>
            name !== "claim"
              ? store[name](...args)
              : store.claim(...args).then((lease) => ({
                  ...lease,
                  commit: async (commit) => {
                    await beforeCommit(commit);
                    await lease.commit(commit);
                  },
                })),
      });

    test("an answer's ok, an approved tool, a checkpoint and a seal all wait for the commit", async () => {
      const { open, store } = durable(backend);
      let held;
      const runtime = await open({ store: slow(store, () => held) });
      const done = [];
      runtime.spawn((ctx) => ctx.tool("T", {}, () => done.push("tool")));
      const { id } = await firstPending(runtime);
      held = gate();
      const all = Promise.all([
        runtime.inbox.answer(id, ALLOW).then(() => done.push("answer")),
        runtime.turn(() => {}).then(() => done.push("seal")),
        runtime
          .spawn((ctx) => ctx.checkpoint(1))
          .wait()
          .then(() => done.push("checkpoint")),
      ]);
      for (let i = 0; i < 5; i++) await tick();
      expect(done).toEqual([]);
      held.open();
      await all;
      await eventually(runtime, () => runtime.tree.counts().completed === 2);
      expect(done.sort()).toEqual(["answer", "checkpoint", "seal", "tool"]);
    });

    test("a passing failure is retried, and one that lasts closes the runtime with its error", async () => {
      const { open, store, clock, errors } = durable(backend);
      let failures = 0;
      const runtime = await open({
        store: slow(store, () => failures-- > 0 && Promise.reject(new Error("disk on fire"))),
      });
      failures = 2;
      const sealed = runtime.turn(() => "fine");
      await tick();
      await clock.advance(100);
      expect([await sealed, errors]).toEqual(["fine", []]);
      failures = Infinity;
      const agent = runtime.spawn(untilStopped);
      await tick();
      await clock.advance(10_000);
      await expect(runtime.close()).rejects.toThrow("disk on fire");
      expect([agent.signal.reason.code, errors.length]).toEqual(["store_failed", 1]);
    });

    test("a reader that lags, or starts before a restart, catches up from the store", async () => {
      const { open } = durable(backend, { capacity: 8 });
      const chatty = (ctx) => {
        for (let i = 0; i < 1500; i++) ctx.progress(`${i}`);
      };
      const first = await open();
      await first.spawn(chatty).wait();
      await first.close();
      const runtime = await open();
      const [receiver, handled] = [runtime.mailbox.receiver({ after: 0 }), []];
      runtime.mailbox.subscribe(async ({ seq }) => handled.push(seq), { after: 0, kinds: ["progress"] });
      await runtime.spawn(chatty).wait();
      await runtime.close();
      expect((await collect(receiver)).map(({ seq }) => seq)).toEqual(
        Array.from({ length: 3006 }, (_, i) => i + 1),
      );
      expect([handled.length, handled.at(-1)]).toEqual([3000, 3005]);
    });
  });

  describe.each(["crash", "suspend"])("S3 recovery after a %s", (stop) => {
    test("two running agents are interrupted once, one stays completed, and the turn completes", async () => {
      const { open, log } = durable(backend, {
        agents: { work: untilStopped, quick: (ctx) => ctx.usage(tokens(5)) ?? { n: 1 } },
      });
      const first = await open();
      const turn = first.turn(
        (t) => ["work", "work", "quick"].map((name, i) => t.spawn(name, { id: `${i}` })),
        { id: "t" },
      );
      await first.agent("2").wait();
      await first[stop]();
      const second = await open();
      expect(second.tree.counts()).toMatchObject({ interrupted: 2, completed: 1, running: 0 });
      expect([await second.agent("2").result(), second.meter.turn("t").input_tokens]).toEqual([{ n: 1 }, 5]);
      const events = await log();
      expect(events.at(-1).message.kind).toBe("turn_completed");
      await second[stop]();
      expect([(await open()).mailbox.seq, await log()]).toEqual([events.length, events]);
      if (stop === "suspend") await expect(turn).rejects.toEqual(code("closed"));
    });

    test("the same requests can be answered, and an expired one says so", async () => {
      const ran = [];
      const ask = (ctx) =>
        Promise.allSettled(
          [undefined, undefined, 50].map((timeoutMs, n) =>
            ctx.tool("T", n, () => ran.push(n), { callId: "c", timeoutMs }),
          ),
        );
      const { open, clock, client } = durable(backend, { agents: { ask } });
      const first = await open();
      first.spawn("ask", { id: "a" });
      await firstPending(first, 3);
      const ids = first.inbox.list().map(({ id }) => id);
      await first[stop]();
      await clock.advance(50);
      expect((await client.inbox.list({ status: "pending" })).map(({ id }) => id)).toEqual(ids.slice(0, 2));
      expect((await client.inbox.answer(ids[0], ALLOW)).ok).toBe(true);
      expect((await client.inbox.answer(ids[2], ALLOW)).reason).toBe("expired");
      const second = await open();
      second.agent("a").resume();
      await second.inbox.answer(ids[1], ALLOW);
      expect((await second.agent("a").result())[2].reason).toEqual(code("permission_denied"));
      expect([ran.sort(), second.inbox.list().length]).toEqual([[0, 1], 3]);
    });

    test("a resumed agent has its input, checkpoint, unread mail, question, policy and children", async () => {
      const agents = {
        child: (ctx) =>
          ctx.input === "quick" || ctx.restored
            ? ctx.input
            : ctx.checkpoint(true).then(() => ctx.receive().next()),
        async parent(ctx) {
          const children = ["quick", "slow"].map((id) => ctx.spawn("child", { id, input: id }));
          await children[0].wait();
          if (!ctx.restored) for (const step of [1, 2]) await ctx.checkpoint({ step });
          const { answers } = await ctx.request({ kind: "question", questions: [{ id: "q", text: "?" }] });
          const mail = (await ctx.receive().next()).value.text;
          const { behavior } = await ctx.permit({ tool: "Denied" });
          return [
            ctx.input,
            ctx.restored,
            answers.q,
            mail,
            behavior,
            ...(await Promise.all(children.map((child) => child.result()))),
          ];
        },
      };
      const { open, client, store, log } = durable(backend, { agents });
      const first = await open();
      first.spawn("parent", { id: "p", input: { task: 1 }, policy: { deny: ["Denied"] } }).send("unread");
      const { id } = await firstPending(first);
      await first[stop]();
      await client.inbox.answer(id, { ...ALLOW, answers: { q: "yes" } });
      expect(JSON.stringify([await log(), await client.session("s").snapshot()])).not.toContain("step");
      const second = await open();
      expect(await second.spawn("parent", { id: "p" }).result()).toEqual([
        { task: 1 },
        { step: 2 },
        "yes",
        "unread",
        "deny",
        "quick",
        "slow",
      ]);
      await second.close();
      expect(await store.find("default", { kind: "checkpoint" })).toEqual([]);
    });

    test("only the rest of a budget and a deadline is left", async () => {
      const contexts = new Map();
      const { open, clock } = durable(backend, {
        policy: { mode: "allow" },
        agents: { work: (ctx) => contexts.set(ctx.id, ctx) && untilStopped(ctx) },
      });
      const first = await open();
      const limits = {
        time: { deadlineMs: 100 },
        tokens: { budget: { tokens: 10 } },
        tools: { budget: { toolCalls: 1 } },
      };
      for (const [id, options] of Object.entries(limits)) first.spawn("work", { id, ...options });
      const spend = () =>
        contexts.get("tokens").usage(tokens(5)) ??
        contexts
          .get("tools")
          .tool("T", {}, () => {})
          .catch(() => {});
      await clock.advance(70);
      await spend();
      await first[stop]();
      await clock.advance(20);
      const second = await open();
      for (const id of Object.keys(limits)) second.agent(id).resume();
      await running(second, 3);
      // The first is a replay.
      await spend();
      await spend();
      await clock.advance(9);
      expect(second.tree.get("time").status).toBe("running");
      await clock.advance(1);
      expect(Object.keys(limits).map((id) => second.tree.get(id).stopped_by)).toEqual([
        "deadline",
        "token_budget",
        "tool_budget",
      ]);
    });

    test("an agent without a name fails, saying why, and a cancel that was under way stands", async () => {
      const { open } = durable(backend, { agents: { deaf: never } });
      const first = await open();
      first.spawn((ctx) => ctx.permit({ tool: "T" }), { id: "nameless" });
      const deaf = first.spawn("deaf");
      const { id } = await firstPending(first);
      deaf.cancel("enough");
      await first[stop]();
      const second = await open();
      expect(await second.agent("nameless").wait()).toMatchObject({
        status: "failed",
        error: expect.stringContaining("its body has no name"),
      });
      expect(second.inbox.get(id)).toMatchObject({
        status: "cancelled",
        response_capability: "not_resumable",
      });
      expect(await second.agent(deaf.id).wait()).toMatchObject({ status: "cancelled", reason: "enough" });
    });

    test("resumeAll resumes what the restart interrupted at any depth, and leaves what had parked itself", async () => {
      const agents = {
        parker: (ctx) => ctx.interrupt("name?"),
        work: untilStopped,
        other: untilStopped,
        top: (ctx) => void ctx.spawn("work", { id: "loose", detached: true }),
      };
      const { open, store } = durable(backend, { agents });
      const first = await open();
      await Promise.all(["parker", "top"].map((name) => first.spawn(name, { id: name }).wait()));
      first.spawn("other", { id: "other" });
      await first[stop]();
      expect(await store.orphans()).toEqual([{ scope: "default", session: "s" }]);
      const lacking = await open({ agents: { work: untilStopped } });
      expect(() => lacking.resumeAll()).toThrow(code("not_found"));
      expect(lacking.tree.counts()).toMatchObject({ pending: 0, running: 0 });
      await lacking.suspend();
      const second = await open();
      expect([second.resumeAll(), second.resumeAll()]).toEqual([["loose", "other"], []]);
      expect(await second.agent("parker").wait()).toMatchObject({ status: "interrupted", reason: "name?" });
    });

    test("an agent that had parked itself gets the input of its resume", async () => {
      const { open } = durable(backend, { agents: { parker: (ctx) => ctx.interrupt("name?") } });
      const first = await open();
      await first.spawn("parker", { id: "a" }).wait();
      await first[stop]();
      const agent = (await open()).agent("a");
      expect((await agent.wait()).reason).toBe("name?");
      agent.resume("Ada");
      expect(await agent.result()).toBe("Ada");
    });
  });

  describe("S3 what a restart keeps", () => {
    test("the reply of an agent that has ended can still be read", async () => {
      const once = async (ctx) => (await ctx.receive().next()).value.reply("pong");
      const { open } = durable(backend, { agents: { once } });
      const first = await open();
      const agent = first.spawn("once", { id: "a" });
      const id = agent.send("ping");
      await agent.wait();
      await first.suspend();
      const second = await open();
      expect(await second.agent("a").waitReply(id)).toEqual({ reply: "pong" });
      expect(await localClient(second).session("s").mail("a")).toEqual(agent.mail());
      await expect(second.agent("a").waitReply("nope")).rejects.toEqual(code("not_found"));
    });

    test("limits that were lifted stay lifted for a client with no owner", async () => {
      const { open, client } = durable(backend, { agents: { ask: (ctx) => ctx.permit({ tool: "T" }) } });
      const limits = { mailBytes: Infinity, valueBytes: Infinity, unreadMails: Infinity };
      const runtime = await open({ limits });
      runtime.spawn("ask", { id: "a" });
      const { id } = await firstPending(runtime);
      await runtime.suspend();
      expect((await client.inbox.answer(id, ALLOW)).ok).toBe(true);
      await client.session("s").send("a", "x".repeat(300_000));
    });

    test("a call whose record could not be read at first gets its result, and never the store's error", async () => {
      const contexts = [];
      const { open, connect, clock } = durable(backend, {
        policy: { mode: "allow" },
        agents: { work: (ctx) => contexts.push(ctx) && untilStopped(ctx) },
      });
      const first = await open();
      first.spawn("work", { id: "a" });
      await running(first, 1);
      const call = (run) => contexts.at(-1).tool("T", {}, run, { callId: "1" });
      await call(() => "first");
      await first.suspend();
      const store = connect();
      const second = await open({ store });
      const find = store.find.bind(store);
      let failures = 1;
      vi.spyOn(store, "find").mockImplementation((scope, query) =>
        query.kind === "call" && failures-- > 0 ? Promise.reject(new Error("blip")) : find(scope, query),
      );
      second.agent("a").resume();
      await vi.waitUntil(() => failures === 0);
      await clock.advance(10);
      await running(second, 1);
      expect([await call(() => "second"), failures]).toEqual(["first", -1]);
    });
  });

  describe("S3 long histories", () => {
    test("bursts that are sent while a commit is under way are stored as they were sent", async () => {
      const { open, log } = durable(backend);
      const runtime = await open();
      const sent = [];
      runtime.mailbox.subscribe((envelope) => void sent.push(envelope));
      await runtime.turn((turn) =>
        turn.spawn(async (ctx) => {
          for (let i = 1; i <= 4000; i++) if ((ctx.progress(`${i}`) ?? i) % 700 === 0) await tick();
        }),
      );
      expect((await log()).slice(-sent.length)).toEqual(sent);
    });

    test("a turn that opened before the last snapshot completes after a crash", async () => {
      const { open, log } = durable(backend);
      const first = await open();
      const chatty = (ctx) => {
        for (let i = 0; i < 5000; i++) ctx.progress("");
      };
      const sent = gate();
      first.turn((turn) => turn.spawn(chatty).wait().then(sent.open).then(never), { id: "t" });
      await sent;
      await first.crash();
      await open();
      expect((await log()).at(-1)).toMatchObject({ turn_id: "t", message: { kind: "turn_completed" } });
    });

    test("reopening gives the same views without replaying it all, and a repeated call still counts once", async () => {
      const { open, connect } = durable(backend);
      const first = await open();
      const report = { source_id: "r", ...tokens(7) };
      await first
        .spawn(
          async (ctx) => {
            ctx.usage(report);
            for (let i = 0; i < 20_000; i++)
              if ((ctx.progress(`${i}`) ?? i) % 1000 === 0) await ctx.checkpoint(i);
            return new WeakMap();
          },
          { id: "a" },
        )
        .wait();
      await first.crash();
      const store = connect();
      const events = vi.spyOn(store, "events");
      const second = await open({ store });
      expect((await Promise.all(events.mock.results.map(({ value }) => value))).flat().length).toBeLessThan(
        6000,
      );
      expect([second.tree.snapshot(), second.meter.snapshot()]).toEqual([
        first.tree.snapshot(),
        first.meter.snapshot(),
      ]);
      await second.spawn((ctx) => ctx.usage(report)).wait();
      expect(second.meter.total().calls).toBe(1);
      expect((await second.agent("a").wait()).value_unavailable).toBe(true);
      await expect(second.agent("a").result()).rejects.toEqual(code("result_unavailable"));
    });
  });

  describe("S4 no silent second run", () => {
    test("a completed call gives its result, and an unfinished one asks unless it is idempotent", async () => {
      const runs = [];
      let hang = true;
      const call = (ctx, name, run, options) =>
        ctx
          .tool(name, {}, () => runs.push(name) && run(), { callId: name, ...options })
          .catch((error) => error.message);
      const work = async (ctx) => [
        await call(ctx, "done", () => 42),
        await call(ctx, "threw", () => Promise.reject(new Error("no"))),
        ...(await Promise.all(
          [false, true].map((idempotent) =>
            call(ctx, `open ${idempotent}`, () => (hang ? never() : "again"), { idempotent }),
          ),
        )),
      ];
      const { open } = durable(backend, { agents: { work }, policy: { mode: "allow" } });
      const first = await open();
      first.spawn("work", { id: "a" });
      await vi.waitFor(() => expect(runs.length).toBe(4), { interval: 1 });
      await first.crash();
      hang = false;
      const second = await open();
      second.agent("a").resume();
      const request = await firstPending(second);
      expect([request.tool, request.why]).toEqual(["open false", expect.stringContaining("may have run")]);
      await second.inbox.answer(request.id, { ...DENY, message: "leave it" });
      expect(await second.agent("a").result()).toEqual([42, "no", "leave it", "again"]);
      expect(runs.slice(4)).toEqual(["open true"]);
    });

    test("a call that may have run asks again after its request expired", async () => {
      const [started, contexts] = [gate(), []];
      const { open, clock } = durable(backend, {
        policy: { mode: "allow" },
        agents: { work: (ctx) => contexts.push(ctx) && untilStopped(ctx) },
      });
      const call = (run) => contexts.at(-1).tool("T", {}, run, { callId: "1", timeoutMs: 10 });
      const first = await open();
      first.spawn("work", { id: "a" });
      await running(first, 1);
      call(() => started.open() ?? never());
      await started;
      await first.crash();
      const second = await open();
      second.agent("a").resume();
      await running(second, 1);
      const unanswered = call(() => "again");
      await firstPending(second);
      await clock.advance(10);
      await expect(unanswered).rejects.toEqual(code("permission_denied"));
      const retried = call(() => "again");
      await second.inbox.answer((await Promise.race([firstPending(second), retried])).id, ALLOW);
      expect(await retried).toBe("again");
    });

    test("suspend lets a running tool finish, and starts no other", async () => {
      const [started, finish, runs] = [gate(), gate(), []];
      const work = async (ctx) => [
        await ctx.tool("A", {}, () => runs.push("A") && (started.open() ?? finish), { callId: "1" }),
        await ctx.tool("B", {}, () => runs.push("B"), { callId: "2" }),
      ];
      const { open } = durable(backend, { agents: { work }, policy: { mode: "allow" } });
      const first = await open();
      const agent = first.spawn("work", { id: "a" });
      await started;
      const suspended = first.suspend();
      finish.open("result");
      await suspended;
      expect([runs, (await agent.wait()).status]).toEqual([["A"], "interrupted"]);
      expect(await (await open()).spawn("work", { id: "a" }).result()).toEqual(["result", 2]);
    });
  });

  describe("P3 rules that last", () => {
    const npmTest = { tool: "Bash", input: { command: "npm test" }, timeoutMs: 0 };
    const decided = async (world, runtime, policy) => {
      const agent = runtime.spawn((ctx) => ctx.spawn((child) => child.permit(npmTest), { policy }).result());
      await world.clock.advance(0);
      return (await agent.result()).behavior;
    };

    test.each([
      ["always", "allow"],
      ["session", "deny"],
    ])("%s holds after a restart, and in another session means %s", async (remember, elsewhere) => {
      const world = durable(backend);
      const first = await world.open();
      await first.inbox.answer(first.inbox.open({ ...npmTest, kind: "approval", timeoutMs: 9 }).id, {
        ...ALLOW,
        remember,
      });
      await first.close();
      const second = await world.open();
      expect([await decided(world, second), await decided(world, second, { deny: ["Bash(npm *)"] })]).toEqual(
        ["allow", "deny"],
      );
      expect(await decided(world, await world.open({ session: "t" }))).toBe(elsewhere);
      expect(await decided(world, await world.open({ scope: "other" }))).toBe("deny");
      expect(await storeClient(world.store, { scope: "other" }).inbox.rules.list()).toEqual([]);
    });

    test("live sessions follow a rule that another one saves, and its revocation", async () => {
      const world = durable(backend);
      const [one, two] = [await world.open(), await world.open({ session: "t" })];
      const agents = [one, two].map((runtime) =>
        runtime.spawn((ctx) => ctx.permit({ ...npmTest, timeoutMs: undefined })),
      );
      await one.inbox.answer((await firstPending(one)).id, { ...ALLOW, remember: "always" });
      expect((await agents[1].result()).behavior).toBe("allow");
      await world.client.inbox.rules.revoke(two.inbox.rules.list()[0].id);
      await vi.waitFor(() => expect([one, two].flatMap(({ inbox }) => inbox.rules.list())).toEqual([]), {
        interval: 1,
        timeout: 5000,
      });
    });
  });

  test("wrong options create no session", async () => {
    const { store } = durable(backend);
    await expect(openRuntime({ store, policy: { deny: ["("] } })).rejects.toEqual(code("invalid"));
    await expect(openRuntime({ session: "s" })).rejects.toThrow("expected a store");
    expect(await store.sessions("default")).toEqual([]);
  });
}
