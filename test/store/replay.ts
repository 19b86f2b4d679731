import { defineAgent } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { durable, eventually, firstPending } from "../support/durable.ts";
import { ALLOW, code, collect, DENY, gate, never } from "../support/harness.ts";
import {
  approval,
  defined,
  diverged,
  held,
  killedOn,
  OPEN,
  pendingWith,
  question,
  statusOf,
} from "./killed.ts";

/** D1 to D5 on any store. */
export function replaySuite(backend) {
  const killedAtApproval = (...given) => killedOn(backend, ...given);

  describe("D1 replay gives what the first run got", () => {
    const rich = () => ({
      at: new Date(0),
      raw: Buffer.from("hi"),
      bytes: new Uint8Array([1, 2]),
      map: new Map([[1n, new Set([NaN, -0, undefined])]]),
      none: undefined,
    });

    test("a tool's result, a step's, a child's, the input and the checkpoint keep their types", async () => {
      const run = vi.fn(rich);
      const main = async (ctx) => {
        const restored = ctx.restored;
        if (!restored) await ctx.checkpoint(rich());
        const values = [
          await ctx.tool("Read", {}, run, { callId: "read" }),
          await ctx.step("step", run),
          await ctx.spawn("child", { id: "child" }).result(),
        ];
        await approval(ctx);
        return [...values, ctx.input, restored];
      };
      const { again } = await killedAtApproval({ main, child: run }, { input: rich() });
      expect(await (await again()).finish()).toStrictEqual(Array.from({ length: 5 }, rich));
      expect(run).toHaveBeenCalledTimes(3);
    });

    test("a result that would come back as something else is refused from a step, and a child gives it anew", async () => {
      class Money {
        toJSON = () => "5 EUR";
      }
      const [run, amount] = [vi.fn(() => ({ price: new Money() })), vi.fn(() => 5)];
      const main = async (ctx) => {
        const tried = [ctx.step("price", run), ctx.spawn("child", { id: "child" }).result()];
        const results = await Promise.all(tried.map((each) => each.catch((error) => error)));
        await approval(ctx);
        return results;
      };
      const { again } = await killedAtApproval({
        main,
        child: async (ctx) => ({ price: new Money(await ctx.step("amount", amount)) }),
      });
      const [step, child] = await (await again()).finish();
      expect([step, child]).toEqual([code("invalid"), { price: expect.any(Money) }]);
      expect(step.message).toContain('a Money at "price"');
      expect([run.mock.calls.length, amount.mock.calls.length]).toEqual([1, 1]);
    });

    test("an error keeps its name, message, code, plain fields and causes", async () => {
      const missing = () => {
        const cause = new TypeError("deeper", { cause: { at: new Date(5) } });
        throw Object.assign(new Error("no such file", { cause }), { code: "ENOENT", errno: -2, retry() {} });
      };
      const plain = () => Promise.reject(new RangeError("too far"));
      const main = async (ctx) => {
        const errors = [];
        for (const attempt of [
          () => ctx.tool("Read", {}, missing, { callId: "read" }),
          () => ctx.spawn("missing", { id: "child" }).result(),
          () => ctx.step("plain", plain),
        ])
          await attempt().catch((error) => errors.push(error));
        await approval(ctx);
        return errors;
      };
      const { again } = await killedAtApproval({ main, missing });
      const [tool, child, step] = await (await again()).finish();
      for (const error of [tool, child]) {
        expect({ ...error, message: error.message }).toEqual({
          code: "ENOENT",
          errno: -2,
          message: "no such file",
        });
        expect(error.cause).toBeInstanceOf(TypeError);
        expect(error.cause.cause).toEqual({ at: new Date(5) });
      }
      expect(step).toBeInstanceOf(RangeError);
      expect([step.name, step.code, step.message]).toEqual(["RangeError", undefined, "too far"]);
    });

    test.each([
      ["Promise.race", (_, both) => Promise.race(both.map((each) => each.result()))],
      ["ctx.race", (ctx, both) => ctx.race("fastest", both)],
      ["outcomes", async (ctx) => (await ctx.outcomes().next()).value.value],
    ])("with %s the second child wins again, and what followed has run once", async (_, winnerOf) => {
      const slow = gate();
      const book = vi.fn(slow.open);
      const main = async (ctx) => {
        const both = ["a", "b"].map((id) => ctx.spawn("runner", { id, input: id }));
        const winner = await winnerOf(ctx, both);
        await ctx.tool("Book", { winner }, book, { callId: "book" });
        await both[0].wait();
        await approval(ctx);
        return winner;
      };
      const runner = async ({ input }) => (input === "a" ? slow.then(() => "a") : "b");
      const { again } = await killedAtApproval({ main, runner });
      expect(await (await again()).finish()).toBe("b");
      expect(book).toHaveBeenCalledTimes(1);
    });

    test("chains of steps finish in their first order", async () => {
      const slow = gate();
      const main = async (ctx) => {
        const order = [];
        await Promise.all([
          ctx.step("slow", () => slow).then(() => order.push("slow")),
          (async () => {
            for (const id of ["one", "two", "three"]) order.push(await ctx.step(id, () => id));
            slow.open();
          })(),
        ]);
        await approval(ctx);
        return order;
      };
      const { again } = await killedAtApproval({ main });
      expect(await (await again()).finish()).toEqual(["one", "two", "three", "slow"]);
    });

    test("outcomes() gives no child before the body has spawned it again", async () => {
      const main = async (ctx) => {
        const rounds = [];
        for (const id of ["a", "b"]) {
          ctx.spawn("echo", { id, input: id });
          rounds.push((await collect(ctx.outcomes())).map(({ value }) => value));
        }
        await approval(ctx);
        return rounds;
      };
      const { again } = await killedAtApproval({ main, echo: ({ input }) => input });
      expect(await (await again()).finish()).toEqual([["a"], ["b"]]);
    });

    test("a defined agent's questions, notices, interrupts and asks are not made a second time", async () => {
      const served = vi.fn();
      const server = async (ctx) => {
        for await (const mail of ctx.receive())
          mail.reply(await ctx.step("serve", () => `re: ${served(mail.text) ?? mail.text}`));
      };
      const main = async (ctx) => {
        const helper = ctx.spawn("server", { id: "server" });
        ctx.notify("Started");
        const got = [(await question(ctx, "Go?")).answers.q, (await question(ctx, "Go?")).answers.q];
        got.push(await ctx.interrupt("Your turn."), (await helper.ask("hello")).reply);
        await approval(ctx);
        helper.cancel();
        return got;
      };
      const { again } = await killedAtApproval({ main: defined(main), server }, {}, async (first) => {
        for (const q of ["one", "two"]) {
          const { id } = await pendingWith(first, ({ kind }) => kind === "question");
          await first.inbox.answer(id, { behavior: "allow", answers: { q } });
        }
        await statusOf(first, "main", "interrupted");
        first.agent("main").resume(new Date(7));
      });
      const runtime = await again();
      expect(await runtime.finish()).toEqual(["one", "two", new Date(7), "re: hello"]);
      expect(runtime.inbox.list().map(({ kind }) => kind)).toEqual([
        "notification",
        "question",
        "question",
        "approval",
      ]);
      expect(served).toHaveBeenCalledTimes(1);
    });

    test.each([
      [
        "after a checkpoint",
        async (ctx) => ctx.restored ?? question(ctx, "Go?").then(() => ctx.checkpoint(1)),
      ],
      ["in another step", (ctx) => ctx.step("first", () => question(ctx, "Go?"))],
    ])("an answer is not given to the same question %s", async (_, askOnce) => {
      const main = async (ctx) => {
        await askOnce(ctx);
        await approval(ctx);
        return (await question(ctx, "Go?")).answers.q;
      };
      const answer = async (runtime, q) => {
        const { id } = await pendingWith(runtime, ({ kind }) => kind === "question");
        await runtime.inbox.answer(id, { behavior: "allow", answers: { q } });
      };
      const { again } = await killedAtApproval({ main: defined(main) }, {}, (first) => answer(first, "old"));
      const runtime = await again();
      const [result] = await Promise.all([runtime.finish(), answer(runtime, "new")]);
      expect(result).toBe("new");
    });

    test("a map goes on where it was, and runs no item twice", async () => {
      const ran = [];
      const item = async (ctx) => {
        if (ctx.input === 3) await approval(ctx);
        if (!ctx.signal.aborted) ran.push(ctx.input);
        return ctx.input * 2;
      };
      const main = (ctx) => ctx.map([1, 2, 3, 4, 5], "item", { id: "items", concurrency: 1 });
      const { again } = await killedAtApproval({ main, item });
      expect(await (await again()).finish()).toEqual([2, 4, 6, 8, 10]);
      expect(ran).toEqual([1, 2, 3, 4, 5]);
    });
  });

  describe("D2 divergence is never silent", () => {
    const booking = (hotel, ran) => ({
      main: async (ctx) => {
        const booked = ctx.tool("Book", { hotel }, () => ran.push(hotel) && hotel, { callId: "book" });
        // Its name is new with each hotel, so that it is not in the record.
        const beside = ctx.step(`beside ${hotel}`, () => ran.push("beside"));
        await Promise.all([booked, beside, booked.then(() => approval(ctx))]);
        return booked;
      },
    });

    test("another input under a recorded id asks, shows both, and holds everything else until it is allowed", async () => {
      const ran = [];
      const { again } = await killedAtApproval(booking("Ritz", []));
      const runtime = await again({ agents: booking("Savoy", ran) });
      const request = await diverged(runtime);
      expect(request).toMatchObject({
        kind: "approval",
        asked_by: "force",
        options: ["allow", "deny"],
        data: { diverged: { id: "book", recorded: "Book", now: "Book with another input (hotel)" } },
      });
      await runtime.crash();
      const next = await again({ agents: booking("Savoy", ran) });
      await statusOf(next, "main", "waiting");
      expect(ran).toEqual([]);
      await next.inbox.answer(request.id, ALLOW);
      expect(await next.finish()).toBe("Savoy");
      expect(ran.sort()).toEqual(["Savoy", "beside"]);
      expect(next.inbox.list().filter(({ data }) => data?.diverged)).toHaveLength(1);
    });

    const hidden = { recorded: "Book", now: "Book with another input (hotel)" };
    test.each([
      [
        "record",
        { record: true },
        { recorded: "Book with hotel: Ritz, nights: 2", now: "Book with hotel: Savoy, nights: 2" },
      ],
      ["no record", {}, hidden],
      ["a redactor", { record: { redact: () => undefined } }, hidden],
      ["an approval", { policy: {} }, { ...hidden, recorded: "Book with hotel: Ritz, nights: 2" }],
    ])("with %s, it shows an input only where the log may hold it", async (_, options, shown) => {
      const code = (hotel) => ({
        main: (ctx) =>
          ctx.tool("Book", { hotel, nights: 2 }, () => {}, { callId: "b" }).then(() => approval(ctx)),
      });
      const { open } = durable(backend, { ...OPEN, ...options });
      const first = await open({ agents: code("Ritz") });
      first.spawn("main", { id: "main" });
      if (options.policy) await first.inbox.answer((await firstPending(first)).id, ALLOW);
      await held(first);
      await first.crash();
      const second = await open({ agents: code("Savoy") });
      second.resumeAll();
      expect((await diverged(second)).data.diverged).toEqual({ id: "b", ...shown });
    });

    test.each([
      [{ a: 1, b: { c: 1 } }, { b: { c: 2 }, a: 1, d: 1 }, " (b, d)"],
      [{ a: 1, b: 1 }, { a: 1 }, " (fewer fields)"],
      ["text", "other text", ""],
    ])("the change of an input from %j to %j is named by its fields", async (before, after, named) => {
      const code = (input) => ({
        main: (ctx) => ctx.step("s", () => 0, { input }).then(() => approval(ctx)),
      });
      const { again } = await killedAtApproval(code(before));
      const { data } = await diverged(await again({ agents: code(after) }));
      expect(data.diverged.now).toBe(`a step with another input${named}`);
    });

    test.each(["ask", "fail"])("with %s, a refusal fails the agent and runs nothing", async (onDiverge) => {
      const ran = [];
      const { again } = await killedAtApproval(booking("Ritz", []));
      const runtime = await again({ agents: booking("Savoy", ran), onDiverge });
      if (onDiverge === "ask") await runtime.inbox.answer((await diverged(runtime)).id, DENY);
      const error = await runtime
        .agent("main")
        .result()
        .catch((thrown) => thrown);
      expect([error.code, ran]).toEqual(["diverged", []]);
      expect(error.message).toContain("Book with another input (hotel)");
    });

    test("with continue in the agent's definition, it goes on and leaves a notice", async () => {
      const { again } = await killedAtApproval(booking("Ritz", []));
      const agents = [defineAgent({ name: "main", onDiverge: "continue", run: booking("Savoy", []).main })];
      const runtime = await again({ agents });
      expect(await runtime.finish()).toBe("Savoy");
      expect(runtime.inbox.list().find(({ kind }) => kind === "notification").body).toContain("(hotel)");
    });

    test("a step in the place of a tool diverges, and the tool's pending request goes once that is allowed", async () => {
      const { again } = await killedAtApproval({ main: approval });
      const runtime = await again({ agents: { main: (ctx) => ctx.step("hold", () => "stepped") } });
      await runtime.inbox.answer((await diverged(runtime)).id, ALLOW);
      expect(await runtime.agent("main").result()).toBe("stepped");
      expect(runtime.inbox.list()[0]).toMatchObject({
        status: "cancelled",
        reason: "Its agent has gone on another way.",
      });
    });

    test("an id from before the last checkpoint is free for another input", async () => {
      const main = async (ctx) => {
        for (let i = ctx.restored ?? 0; i < 2; i++) {
          if (i === 1) await approval(ctx);
          await ctx.tool("Book", { i }, () => i, { callId: "book" });
          await ctx.checkpoint(i + 1);
        }
        return "done";
      };
      const { again } = await killedAtApproval({ main });
      expect(await (await again({ onDiverge: "fail" })).finish()).toBe("done");
    });

    test("saving the restored checkpoint again does not hide a divergence", async () => {
      const code = (hotel) => ({
        main: async (ctx) => {
          await ctx.checkpoint("start");
          return booking(hotel, []).main(ctx);
        },
      });
      const { again } = await killedAtApproval(code("Ritz"));
      const runtime = await again({ agents: code("Savoy"), onDiverge: "fail" });
      await expect(runtime.agent("main").result()).rejects.toMatchObject({ code: "diverged" });
    });

    test.each([
      ["input", "worker", "b"],
      ["agent", "other", "a"],
    ])(
      "a child of another %s waits for the answer, across a restart too, and replaces the old one",
      async (_, name, input) => {
        const ran = [];
        const agents = (child, given) => ({
          main: (ctx) => ctx.spawn(child, { id: "kid", input: given }).result(),
          worker: async (ctx) => (ctx.input === "a" ? approval(ctx) : ran.push("new") && "new"),
          other: () => ran.push("new") && "new",
        });
        const { again } = await killedAtApproval(agents("worker", "a"));
        const deployed = { agents: agents(name, input), concurrency: 1 };
        const runtime = await again(deployed);
        const request = await diverged(runtime);
        await runtime.crash();
        const next = await again(deployed);
        await statusOf(next, "main", "waiting");
        expect(ran).toEqual([]);
        await next.inbox.answer(request.id, ALLOW);
        expect(await next.agent("main").result()).toBe("new");
        expect([ran, next.tree.status("kid"), next.tree.children("main").length]).toEqual([
          ["new"],
          "cancelled",
          2,
        ]);
      },
    );
  });

  describe("D3 deploys are safe", () => {
    test("a renamed agent resumes under its alias, as the same child, with the version that began the run", async () => {
      const code = (name, more) => {
        const child = defineAgent({
          name,
          ...more,
          run: async (ctx) => (await approval(ctx)) && ctx.version,
        });
        const main = defineAgent({
          name: "main",
          run: async (ctx) => [
            await ctx.spawn(child, { id: "old" }).result(),
            await ctx.spawn(child, { id: "new", policy: { allow: ["Hold"] } }).result(),
          ],
        });
        return [main, child];
      };
      const { again } = await killedAtApproval(code("check"), { approver: true });
      const runtime = await again({
        agents: code("review", { aliases: ["check"], version: 2 }),
        onDiverge: "fail",
      });
      expect(await runtime.finish()).toEqual([1, 2]);
    });

    test("an agent whose name is gone stays interrupted, says so, and resumes once it is back", async () => {
      const { open, again } = await killedAtApproval({ main: async (ctx) => (await approval(ctx)).behavior });
      const without = await open({ agents: { other: never } });
      expect(() => without.resumeAll()).toThrow(code("not_found"));
      expect(without.tree.get("main")).toMatchObject({
        status: "interrupted",
        summary: expect.stringContaining('No agent named "main" is registered'),
      });
      await without.suspend();
      expect(await (await again()).finish()).toBe("allow");
    });

    test("a child whose definition is not in agents is resumed by its parent", async () => {
      const child = defineAgent({ name: "child", run: async (ctx) => (await approval(ctx)).behavior });
      const { again } = await killedAtApproval({ main: (ctx) => ctx.spawn(child, { id: "kid" }).result() });
      expect(await (await again()).finish()).toBe("allow");
    });
  });

  describe("D4 mail is not lost", () => {
    const reader = (seen, options) => async (ctx) => {
      for await (const mail of ctx.receive(options)) {
        seen.push(mail.text);
        if (mail.text === "answered") mail.reply("done");
        if (mail.text === "saved") await ctx.checkpoint("saved");
        if (mail.text === "last") return mail.reply((await approval(ctx)).behavior);
      }
    };
    const TEXTS = ["saved", "answered", "only read", "last"];

    test("with redeliver, what was neither answered nor followed by a checkpoint comes again, and its sender gets the reply", async () => {
      const [seen, ids] = [[], []];
      const main = reader(seen, { redeliver: true });
      const { again } = await killedAtApproval({ main }, {}, (first) => {
        for (const text of TEXTS) ids.push(first.agent("main").send(text));
      });
      const runtime = await again();
      const reply = runtime.agent("main").waitReply(ids[3]);
      await runtime.finish();
      expect([seen, await reply]).toEqual([[...TEXTS, "only read", "last"], { reply: "allow" }]);
    });

    test("an agent that asks again gets its mail to a reader without redeliver, once", async () => {
      const seen = [];
      const main = async (ctx) => (await ctx.spawn("reader", { id: "reader" }).ask("last")).reply;
      const { again } = await killedAtApproval({ main: defined(main), reader: reader(seen) });
      const runtime = await again();
      expect(await runtime.finish()).toBe("allow");
      expect([seen, runtime.agent("reader").mail().length]).toEqual([["last", "last"], 1]);
    });
  });

  describe("T5 a retry goes on from the step that failed", () => {
    const build = (ran, broken) => {
      const work = (name, fails) => () => {
        ran.push(name);
        if (fails && broken.now) throw new Error("broken");
        return name;
      };
      return {
        main: async (ctx) => [
          ctx.input,
          await ctx.tool("Book", {}, work("book"), { callId: "book" }),
          ...(await ctx.map(["good", "bad"], "item", { id: "items", concurrency: 1 })),
        ],
        item: async ({ step, input }) =>
          [
            await step("one", work(`${input} 1`)),
            await step("two", work(`${input} 2`, input === "bad")),
          ].join(),
      };
    };
    const VALUE = [new Date(1), "book", "good 1,good 2", "bad 1,bad 2"];
    const RAN = ["book", "good 1", "good 2", "bad 1", "bad 2", "bad 2", "bad 2"];

    test.each(["the same process", "a later process", "no owner"])(
      "in %s, also a second time",
      async (where) => {
        const [ran, broken] = [[], { now: true }];
        const { open, client } = durable(backend, { ...OPEN, record: true, agents: build(ran, broken) });
        let runtime = await open();
        await runtime.spawn("main", { id: "main", input: new Date(1) }).wait();
        const retry = async () => {
          if (where !== "the same process") await runtime.suspend();
          if (where === "a later process") runtime = await open();
          const id = await client.session("s").retry("main");
          if (where === "no owner") {
            expect(await client.session("s").retry("main")).toBe(id);
            runtime = await open();
            runtime.resumeAll();
          }
          return runtime.agent(id);
        };
        await expect((await retry()).result()).rejects.toThrow("broken");
        broken.now = false;
        const last = await retry();
        expect([await last.result(), ran]).toEqual([VALUE, RAN]);
        expect([last.id, runtime.tree.get(last.id).retry_of]).toEqual(["main~3", "main~2"]);
        expect(await client.session("s").retry("main")).toBe("main~3");
      },
    );

    test.each(["denied", "expired"])(
      "the approval that failed the agent by being %s is asked anew, and one that it got past is not",
      async (how) => {
        const kid = async (ctx) => {
          const first = await ctx.tool("First", {}, never, { callId: "a" }).catch(({ code }) => code);
          const second = ctx.tool("Second", {}, () => "ran", { callId: "b", timeoutMs: 1000 });
          return [first, await second.catch((cause) => Promise.reject(new Error("wrapped", { cause })))];
        };
        const agents = { kid, main: (ctx) => ctx.spawn("kid", { id: "kid" }).result() };
        const { open, client, clock } = durable(backend, { record: true, agents });
        const runtime = await open();
        const asked = (name) => pendingWith(runtime, ({ tool }) => tool === name);
        const main = runtime.spawn("main", { id: "main" });
        await runtime.inbox.answer((await asked("First")).id, DENY);
        const { id } = await asked("Second");
        await (how === "denied" ? runtime.inbox.answer(id, DENY) : clock.advance(1000));
        expect((await main.wait()).status).toBe("failed");

        const retried = runtime.agent(await client.session("s").retry("main"));
        await runtime.inbox.answer((await asked("Second")).id, ALLOW);
        expect(await retried.result()).toEqual(["permission_denied", "ran"]);
      },
    );

    test("a tool that may have run, and whose repeat was denied, is asked about as such again", async () => {
      const run = vi.fn(() => new Promise(() => {}));
      const agents = { main: (ctx) => ctx.tool("Book", {}, run, { callId: "book" }) };
      const { open, client } = durable(backend, { ...OPEN, record: true, agents });
      const first = await open();
      first.spawn("main", { id: "main" });
      await vi.waitFor(() => expect(run).toHaveBeenCalled());
      await first.crash();
      const runtime = await open();
      runtime.resumeAll();
      await runtime.inbox.answer((await firstPending(runtime)).id, DENY);
      await statusOf(runtime, "main", "failed");
      await client.session("s").retry("main");
      expect((await firstPending(runtime)).why).toContain("may have run");
      expect(run).toHaveBeenCalledOnce();
    });

    test("a divergence that was denied is asked anew", async () => {
      const release = (input) => ({
        main: async (ctx) => [await ctx.step("s", () => input, { input }), await approval(ctx)][0],
      });
      const { again, client } = await killedOn(backend, release("old"), {}, undefined, { record: true });
      const runtime = await again({ agents: release("new") });
      await runtime.inbox.answer((await diverged(runtime)).id, DENY);
      await statusOf(runtime, "main", "failed");
      const retried = runtime.agent(await client.session("s").retry("main"));
      await runtime.inbox.answer((await diverged(runtime)).id, ALLOW);
      await runtime.inbox.answer((await held(runtime)).id, ALLOW);
      expect(await retried.result()).toBe("new");
    });

    test("an agent that completed or whose parent has ended is refused with the reason, and one without record is not", async () => {
      const agents = build([], { now: true });
      const { open, client } = durable(backend, { ...OPEN, agents });
      const plain = await open();
      await plain.spawn("item", { id: "plain", input: "bad" }).wait();
      await plain.suspend();
      const runtime = await open({ record: true });
      await runtime.spawn("main", { id: "main" }).wait();
      const { retry } = client.session("s");
      expect(await retry("plain")).toBe("plain~2");
      await expect(retry("main.items.0")).rejects.toThrow("it is completed");
      await expect(retry("main.items.1")).rejects.toThrow('its parent "main" has ended');
    });
  });

  describe("D5 time is data", () => {
    const shown = (runtime, what) =>
      eventually(runtime, () => runtime.tree.get("main")?.waiting_for === what);

    test("a sleep outlives its process, and ends once at its first time", async () => {
      const { open, clock } = durable(backend);
      const agents = { main: (ctx) => ctx.sleep("nap", 10_000).then(() => clock.now()) };
      const first = await open({ agents });
      first.spawn("main", { id: "main" });
      await shown(first, "timer");
      await clock.advance(4000);
      await first.crash();
      const runtime = await open({ agents });
      expect(runtime.tree.get("main")).toMatchObject({ status: "interrupted", waiting_for: "timer" });
      runtime.resumeAll();
      await statusOf(runtime, "main", "running");
      await shown(runtime, "timer");
      await clock.advance(6000);
      expect(await runtime.agent("main").result()).toBe(11_000);
    });

    test.each([
      ["an approval", (ctx) => ctx.permit({ tool: "Pay", callId: "pay", timeoutMs: 1000 })],
      ["a question", (ctx) => question(ctx, "Go?", { timeoutMs: 1000 })],
    ])("%s that expired while nobody ran is a denial, and is not asked anew", async (_, main) => {
      const { open, clock } = durable(backend);
      const first = await open({ agents: { main } });
      first.spawn("main", { id: "main" });
      await firstPending(first);
      await first.crash();
      await clock.advance(60_000);
      const runtime = await open({ agents: { main } });
      runtime.resumeAll();
      expect((await runtime.agent("main").result()).behavior).toBe("deny");
      expect(runtime.inbox.list().map(({ status }) => status)).toEqual(["expired"]);
    });

    const RETRY = { retry: { attempts: 2, delayMs: 10_000 } };
    test.each([
      ["a step", (run) => (ctx) => ctx.step("flaky", run, RETRY), {}],
      ["a tool", (run) => (ctx) => ctx.tool("Book", {}, run, { callId: "flaky", ...RETRY }), {}],
      ["an agent", (run) => (ctx) => ctx.step("flaky", run), RETRY],
    ])("the pause and the count of tries of %s outlive the process", async (_, body, options) => {
      const { open, clock } = durable(backend, OPEN);
      const tries = [];
      const agents = { main: body(() => Promise.reject(new Error(`try ${tries.push(clock.now())}`))) };
      const first = await open({ agents });
      first.spawn("main", { id: "main", ...options });
      await shown(first, "timer");
      await first.crash();
      const runtime = await open({ agents });
      runtime.resumeAll();
      await statusOf(runtime, "main", "running");
      await shown(runtime, "timer");
      await clock.advance(10_000);
      await expect(runtime.agent("main").result()).rejects.toThrow("try 2");
      expect(tries).toEqual([1000, 11_000]);
    });

    test.each([true, false])(
      "a tool's failed tries still count after a crash in the next one, with idempotent: %s",
      async (idempotent) => {
        const { open } = durable(backend, OPEN);
        let tries = 0;
        const run = () => (++tries === 2 ? new Promise(() => {}) : Promise.reject(new Error(`try ${tries}`)));
        const options = { callId: "flaky", idempotent, retry: { attempts: 2, delayMs: 0 } };
        const agents = { main: (ctx) => ctx.tool("Book", {}, run, options) };
        const first = await open({ agents });
        first.spawn("main", { id: "main" });
        await vi.waitFor(() => expect(tries).toBe(2));
        await first.crash();
        let runtime = await open({ agents });
        runtime.resumeAll();
        if (!idempotent) {
          await firstPending(runtime);
          await runtime.crash();
          runtime = await open({ agents });
          runtime.resumeAll();
          await runtime.inbox.answer((await firstPending(runtime)).id, ALLOW);
        }
        await expect(runtime.agent("main").result()).rejects.toThrow("try 3");
      },
    );
  });
}
