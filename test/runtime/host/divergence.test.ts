import { defineAgent } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { memory } from "../../simulation/memory-store.js";
import { approval, defined, diverged, killedOn, pendingWith, question } from "../../store/killed.ts";
import { durable, eventually } from "../../support/durable.ts";
import { ALLOW, code, DENY, gate, never, tick } from "../../support/harness.ts";

/** With `record`, without which a divergence shows no input of a step or a child. */
const killed = (agents) => killedOn(memory, agents, {}, undefined, { record: true });
/** The code of an agent that does `act`, and then waits for an approval. */
const doing = (act, more) => ({
  main: async (ctx) => {
    const value = await act(ctx);
    await approval(ctx);
    return value;
  },
  echo: ({ input }) => input,
  other: () => "other",
  ...more,
});
const stepWith = (input) => doing((ctx) => ctx.step("s", () => input, { input }));
const childWith = (input, name = "echo") => doing((ctx) => ctx.spawn(name, { id: "kid", input }).result());
const failureOf = (runtime) =>
  runtime
    .agent("main")
    .result()
    .catch((error) => error);

describe("D2 a divergence says what was recorded and what comes now", () => {
  test("in its request", async () => {
    const { again } = await killed(stepWith("old"));
    const request = await diverged(await again({ agents: stepWith("new") }));
    expect(request).toMatchObject({
      tool: "Diverge",
      title: 'Agent "main" has diverged from its journal',
      input: { id: "s", recorded: "a step with old", now: "a step with new" },
    });
    const words = `${request.why} ${request.body}`;
    expect(words).toContain("no rule answers this");
    expect(words).toContain('"s" was a step with old. Now it is a step with new. What was recorded may have');
  });

  test.each([
    [
      "a sleep for a step",
      stepWith(),
      doing((ctx) => ctx.sleep("s", 0)),
      '"s" was a step. Now it is a sleep. Keep',
    ],
    [
      "another agent",
      childWith(),
      childWith(undefined, "other"),
      "was the agent echo. Now it is the agent other.",
    ],
    [
      "a plain function for a named agent",
      childWith(),
      childWith(undefined, () => 1),
      "was the agent echo. Now it is a child.",
    ],
    [
      "a named agent for a plain function",
      childWith(undefined, () => 1),
      childWith(),
      "was a child. Now it is the agent echo.",
    ],
    [
      "a change too far in to show",
      stepWith(`${"x ".repeat(500)}a`),
      stepWith(`${"x ".repeat(500)}b`),
      "Now it is a step with another input.",
    ],
  ])("in its error: %s", async (_, before, agents, words) => {
    const { again } = await killed(before);
    expect((await failureOf(await again({ agents, onDiverge: "fail" }))).message).toContain(words);
  });

  test.each([
    [DENY, "The request was denied."],
    [{ ...DENY, message: "Roll back." }, "Roll back."],
  ])("and, after the denial %j, why it stopped", async (answer, words) => {
    const { again } = await killed(stepWith("old"));
    const runtime = await again({ agents: stepWith("new") });
    await runtime.inbox.answer((await diverged(runtime)).id, answer);
    expect((await failureOf(runtime)).message).toContain(`a step with new. ${words}`);
  });

  test("in its notice, where it may go on", async () => {
    const { again } = await killed(stepWith("old"));
    const runtime = await again({ agents: stepWith("new"), onDiverge: "continue" });
    const { title } = await pendingWith(runtime, ({ kind }) => kind === "notification");
    expect(title).toBe('Agent "main" has diverged from its journal, and goes on');
  });
});

describe("D2 a question about a divergence", () => {
  test.each([
    ["a step", stepWith],
    ["a child", childWith],
  ])("of %s is withdrawn when the code is rolled back", async (_, release) => {
    const { again } = await killed(release("old"));
    const deployed = await again({ agents: release("new") });
    const { id } = await diverged(deployed);
    await deployed.crash();
    const runtime = await again();
    expect(await runtime.finish()).toBe("old");
    expect(runtime.inbox.get(id)).toMatchObject({
      status: "cancelled",
      reason: "Its agent no longer goes that way.",
    });
  });

  test("has its answer stored before the agent goes on", async () => {
    const { again, connect } = await killed(stepWith("old"));
    const [store, run] = [connect(), vi.fn()];
    let disk;
    const claim = store.claim.bind(store);
    store.claim = async (...given) => {
      const lease = await claim(...given);
      const commit = lease.commit.bind(lease);
      return Object.assign(lease, {
        commit: (what) => Promise.resolve(disk).then(() => commit(what)),
      });
    };
    const runtime = await again({ store, agents: doing((ctx) => ctx.step("s", run, { input: "new" })) });
    const { id } = await diverged(runtime);
    disk = gate();
    void runtime.inbox.answer(id, ALLOW);
    for (let i = 0; i < 10; i++) await tick();
    expect(run).not.toHaveBeenCalled();
    disk.open();
    await runtime.finish();
    expect(run).toHaveBeenCalledOnce();
  });

  test("is the same one after a restart", async () => {
    const { again } = await killed(stepWith("old"));
    const agents = stepWith("new");
    const second = await again({ agents });
    const { id } = await diverged(second);
    await second.crash();
    const runtime = await again({ agents });
    await eventually(runtime, () => runtime.tree.get("main").waiting_for === "person");
    await tick();
    expect(await runtime.inbox.answer(id, ALLOW)).toMatchObject({ ok: true });
    expect(await runtime.finish()).toBe("new");
    expect(runtime.inbox.list().filter(({ tool }) => tool === "Diverge")).toHaveLength(1);
  });

  test("that a retry was denied while no process ran fails that retry", async () => {
    const { again, client } = await killed(stepWith("old"));
    const second = await again({ agents: stepWith("new") });
    await second.inbox.answer((await diverged(second)).id, DENY);
    await failureOf(second);
    const retry = await client.session("s").retry("main");
    const { id } = await diverged(second);
    await second.crash();
    await client.inbox.answer(id, DENY);
    const runtime = await again({ agents: stepWith("new") });
    await expect(runtime.agent(retry).result()).rejects.toEqual(code("diverged"));
  });

  test("is not opened for an agent that is cancelled as it diverges", async () => {
    const { again } = await killed(stepWith("old"));
    const main = (ctx) => {
      const step = ctx.step("s", never, { input: "new" });
      queueMicrotask(() => runtime.agent("main").cancel());
      return step;
    };
    const runtime = await again({ agents: { main } });
    expect((await runtime.agent("main").wait()).status).toBe("cancelled");
    await runtime.suspend();
    expect(runtime.inbox.list().filter(({ tool }) => tool === "Diverge")).toEqual([]);
  });

  test("gives way to another when the code changes once more, and each is asked once", async () => {
    const { again } = await killed(stepWith("old"));
    const second = await again({ agents: stepWith("new") });
    await diverged(second);
    await second.crash();
    const runtime = await again({ agents: stepWith("newer") });
    const { id } = await pendingWith(runtime, ({ input }) => input?.now === "a step with newer");
    await runtime.inbox.answer(id, ALLOW);
    expect(await runtime.finish()).toBe("newer");
    const asked = runtime.inbox.list().filter(({ tool }) => tool === "Diverge");
    expect(asked.map(({ status }) => status)).toEqual(["cancelled", "resolved"]);
  });

  test("is not mistaken for an agent's own request that looks like one", async () => {
    const main = async (ctx) => {
      await ctx.step("s", () => {});
      void ctx.permit({ tool: "Other", callId: "other", data: { diverged: { id: "s" } } });
      void ctx.permit({ tool: "Diverge", callId: "own" });
      question(ctx, "Go?", { data: { diverged: { id: "s" } } }).catch(() => {});
      await approval(ctx);
    };
    const runtime = await (await killed({ main: defined(main) })).again();
    await runtime.finish();
    expect(runtime.inbox.list().filter(({ kind }) => kind === "question")).toHaveLength(1);
    expect(runtime.inbox.list().flatMap(({ tool }) => tool ?? [])).toEqual(["Other", "Diverge", "Hold"]);
  });

  test("is asked for each divergence, and one answer does not do for the next", async () => {
    const release = (input) =>
      doing(async (ctx) => {
        for (const id of ["one", "two"]) await ctx.step(id, () => {}, { input });
      });
    const runtime = await (await killed(release("old"))).again({ agents: release("new") });
    for (const id of ["one", "two"])
      await runtime.inbox.answer((await pendingWith(runtime, ({ input }) => input?.id === id)).id, ALLOW);
    await runtime.finish();
    expect(runtime.inbox.list().filter(({ tool }) => tool === "Diverge")).toHaveLength(2);
  });

  test("is asked about a child whose old agent is no longer registered, and about each later one", async () => {
    const only = (name) => ({ main: childWith(undefined, name).main, [name]: () => name });
    const { again } = await killed(only("first"));
    for (const name of ["second", "third"]) {
      const runtime = await again({ agents: only(name) });
      await runtime.inbox.answer((await diverged(runtime)).id, ALLOW);
      if (name === "third") expect(await runtime.finish()).toBe(name);
      else await eventually(runtime, () => runtime.tree.counts().completed === 2).then(runtime.crash);
    }
  });

  test("is asked for an agent that only its parent knows", async () => {
    const release = (input) => {
      const kid = defineAgent({
        name: "kid",
        async run(ctx) {
          ctx.notify("Started");
          return stepWith(input).main(ctx);
        },
      });
      return { main: (ctx) => ctx.spawn(kid, { id: "kid" }).result() };
    };
    const runtime = await (await killed(release("old"))).again({ agents: release("new") });
    await runtime.inbox.answer((await diverged(runtime)).id, ALLOW);
    expect(await runtime.finish()).toBe("new");
    expect(runtime.inbox.list().filter(({ kind }) => kind === "notification")).toHaveLength(1);
  });

  test("holds the new child through a restart, even if someone resumes it", async () => {
    const echo = vi.fn(({ input }) => input);
    const agents = { ...childWith("new"), echo };
    const { again, open, client } = await killed(childWith("old"));
    const second = await again({ agents });
    await diverged(second);
    await second.crash();
    const runtime = await open({ agents });
    const [, kid] = runtime.tree.children("main");
    expect([runtime.agent(kid).resume(), await client.session("s").resume(kid)]).toEqual([false, false]);
    runtime.resumeAll();
    await runtime.inbox.answer((await diverged(runtime)).id, DENY);
    expect((await runtime.agent(kid).wait()).status).toBe("cancelled");
    expect(echo).not.toHaveBeenCalled();
  });

  test("that was allowed cancels the old child, and says why", async () => {
    const release = (input) => ({
      main: (ctx) => ctx.spawn("kid", { id: "kid", input }).result(),
      kid: approval,
    });
    const { again } = await killed(release("old"));
    const runtime = await again({ agents: release("new") });
    await runtime.inbox.answer((await diverged(runtime)).id, ALLOW);
    expect((await runtime.agent("kid").wait()).reason).toMatch(/gone on with another child/);
    expect(runtime.tree.children("main")[1]).toMatch(/^kid~[\w-]{8}$/);
  });
});

describe("D2 without record, a divergence names the fields that changed", () => {
  const fields = (count, first) =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, i || first]));

  test.each([
    ["of up to 32", fields(32, "old"), fields(32, "new"), " (f0)"],
    ["but none of more", fields(33, "old"), fields(33, "new"), ""],
    ["nor if the old input had none", "text", { a: 1 }, ""],
    ["nor if the new one has none", { a: 1 }, "text", ""],
    ["nor of a Map", new Map([[1, 1n]]), new Map([[1, 2n]]), ""],
    ["nor of an input that cannot be stored", { a: 1 }, { a: Symbol.iterator, b: 1n }, ""],
  ])("%s", async (_, before, after, named) => {
    const { again } = await killedOn(memory, stepWith(before));
    const { input } = await diverged(await again({ agents: stepWith(after) }));
    expect(input.now).toBe(`a step with another input${named}`);
  });
});

describe("D2 what is no divergence", () => {
  const steps = (...inputs) =>
    doing(async (ctx) => {
      for (const input of inputs) await ctx.step("s", () => {}, { input });
      return inputs.join();
    });

  test("an id's recorded inputs in another order, and then a new one", async () => {
    const { again } = await killed(steps("a", "b"));
    expect(await (await again({ agents: steps("b", "a", "c"), onDiverge: "fail" })).finish()).toBe("b,a,c");
  });

  test("but a new input is one while another of that id has yet to come", async () => {
    const { again } = await killed(steps("a", "b"));
    const runtime = await again({ agents: steps("a", "c"), onDiverge: "fail" });
    expect((await failureOf(runtime)).message).toContain("was a step with b. Now it is a step with c.");
  });

  test("a child and a step that share an id, or a child that is new", async () => {
    const { again } = await killed(stepWith("old"));
    const agents = doing((ctx) => ctx.spawn("echo", { id: "s", input: "new" }).result());
    const runtime = await again({ agents, onDiverge: "fail" });
    expect([await runtime.finish(), runtime.tree.children("main")]).toEqual(["new", ["s"]]);
  });
});

describe("D1 a child's id after a restart", () => {
  test("gives the child once, and is then taken", async () => {
    const spawn = (ctx) => ctx.spawn("echo", { id: "kid", input: 1 });
    const twice = doing(async (ctx) => {
      await spawn(ctx).result();
      expect(() => spawn(ctx)).toThrow(code("duplicate_id"));
    });
    await (await (await killed(twice)).again()).finish();
  });

  test("does not give the child of another parent", async () => {
    const { again } = await killed(childWith("mine"));
    const runtime = await again();
    const other = runtime.spawn((ctx) => ctx.spawn("echo", { id: "kid", input: "theirs" }).wait(), {
      id: "other",
    });
    expect(await other.result()).toEqual({ agent_id: "other.kid", status: "completed", value: "theirs" });
  });

  test("of a plain function gives what that returned, and does not run it again", async () => {
    const run = vi.fn(() => "once");
    const { again } = await killed(childWith(undefined, run));
    expect([await (await again({ onDiverge: "fail" })).finish(), run.mock.calls.length]).toEqual(["once", 1]);
  });

  test("of one that failed gives that failure", async () => {
    const broken = vi.fn(() => Promise.reject(new Error("broken")));
    const { again } = await killed(doing((ctx) => ctx.spawn("broken", { id: "kid" }).wait(), { broken }));
    expect([(await (await again()).finish()).error, broken.mock.calls.length]).toEqual(["broken", 1]);
  });
});

describe("D1 what a replay gives again", () => {
  test("a sleep that has ended keeps its place before a later step", async () => {
    const agents = doing(async (ctx) => {
      const order = [];
      const nap = ctx.sleep("nap", 0).then(() => order.push("nap"));
      await ctx.step("late", () => nap).then(() => order.push("late"));
      return order;
    });
    expect(await (await (await killed(agents)).again()).finish()).toEqual(["nap", "late"]);
  });

  test("a sleep that has ended is not slept again, whatever time the code gives it", async () => {
    const { again } = await killed(doing((ctx) => ctx.sleep("nap", 0).then(() => "awake")));
    const agents = doing((ctx) => ctx.sleep("nap", 1e9).then(() => "awake"));
    expect(await (await again({ agents })).finish()).toBe("awake");
  });

  test("the next try of a named agent has its checkpoint and its record, and notices a divergence", async () => {
    const { open } = durable(memory);
    const seen = [];
    const main = async (ctx) => {
      seen.push(ctx.restored);
      await ctx.checkpoint("begun");
      await ctx.step("s", () => {}, { input: seen.length });
      throw new Error("boom");
    };
    const runtime = await open({ agents: { main }, onDiverge: "fail" });
    const handle = runtime.spawn("main", { retry: { attempts: 2, delayMs: 0 } });
    await expect(handle.result()).rejects.toEqual(code("diverged"));
    expect(seen).toEqual([undefined, "begun"]);
  });

  test("a step's result is stored before the body gets it", async () => {
    const { open, log } = durable(memory);
    const runtime = await open();
    const kinds = await runtime
      .spawn(async (ctx) => {
        await ctx.step("s", () => {});
        return (await log()).map(({ message }) => message.kind);
      })
      .result();
    expect(kinds).toContain("step_completed");
  });

  test("a tool without a call id does not run again", async () => {
    const order = [];
    const agents = doing((ctx) =>
      Promise.all([
        ctx.step("s", () => {}).then(() => order.push("step")),
        ctx.tool("Read", {}, () => order.push("tool")),
      ]),
    );
    const { again } = await killed(agents);
    order.length = 0;
    await (await again()).finish();
    expect(order).toEqual(["step"]);
  });

  test("a call id that is used twice in a run gives one result, and is no divergence", async () => {
    const run = vi.fn(() => "once");
    const read = (ctx, input) => ctx.tool("Read", input, run, { callId: "read" });
    const agents = doing(async (ctx) => [await read(ctx, 1), await read(ctx, 1), await read(ctx, 2)]);
    const runtime = await (await killed(agents)).again({ onDiverge: "fail" });
    expect([await runtime.finish(), run.mock.calls.length]).toEqual([["once", "once", "once"], 2]);
  });

  test("a race that failed fails again, with the entrant of the first run", async () => {
    let entrant = () => Promise.reject(new Error("first run"));
    const agents = doing(async (ctx) => {
      const handle = ctx.spawn(entrant);
      const error = await ctx.race("r", [handle]).catch((thrown) => thrown);
      return [error.message, (await handle.wait()).status];
    });
    const { again } = await killed(agents);
    entrant = (ctx) => ctx.interrupt("Never resumed.");
    expect(await (await again()).finish()).toEqual(["first run", "failed"]);
  });

  test("a step whose result could not be kept is named, with the remedy", async () => {
    const agents = doing((ctx) => ctx.step("s", () => Symbol.iterator).catch((error) => error.message));
    expect(await (await (await killed(agents)).again()).finish()).toMatch(
      /^The result of "s" holds a symbol.*Return only/,
    );
  });

  test("a bare function gives its notice once, as a defined agent does", async () => {
    const run = async (ctx) => {
      ctx.notify("Started");
      await approval(ctx);
    };
    for (const main of [run, defineAgent({ name: "main", run })]) {
      const runtime = await (await killed({ main })).again();
      await runtime.finish();
      expect(runtime.inbox.list().filter(({ kind }) => kind === "notification")).toHaveLength(1);
    }
  });
});

describe("D4 a sender that comes to its mail again", () => {
  const sending = (send, seen, checkpoints) => ({
    main: defined(async (ctx) => {
      const reader = ctx.spawn("reader", { id: "reader" });
      const ids = [await send(reader, "one"), await send(reader, "two")];
      reader.send("stop");
      return [ids, await reader.result()];
    }),
    reader: async (ctx) => {
      for await (const { text } of ctx.receive()) {
        seen.push(text);
        if (checkpoints && text === "one") await ctx.checkpoint(text);
        if (text === "stop") return approval(ctx).then(() => "stopped");
      }
    },
  });

  test.each([
    [false, ["one", "two", "stop"]],
    [true, ["two", "stop"]],
  ])(
    "sends no second one, and its reader (checkpoint: %s) gets again what it has lost",
    async (checkpoints, lost) => {
      const seen = [];
      const { again } = await killed(sending((to, text) => to.send(text), seen, checkpoints));
      seen.length = 0;
      const runtime = await again();
      const [ids] = await runtime.finish();
      const mail = runtime.agent("reader").mail();
      expect([seen, mail.length, ids]).toEqual([lost, 3, mail.slice(0, 2).map(({ id }) => id)]);
    },
  );

  test("in another order leaves its reader the first order", async () => {
    const seen = [];
    const release = (texts) => ({
      ...sending(undefined, seen),
      main: defined((ctx) => {
        const reader = ctx.spawn("reader", { id: "reader" });
        for (const text of texts) reader.send(text);
        return reader.result();
      }),
    });
    const { again } = await killed(release(["one", "two", "stop"]));
    seen.length = 0;
    await (await again({ agents: release(["stop", "one", "two"]) })).finish();
    expect(seen).toEqual(["one", "two", "stop"]);
  });

  test("sends one whose text has changed", async () => {
    const release = (text) => ({
      main: defined((ctx) => ctx.spawn("reader", { id: "reader" }).send(text) && approval(ctx)),
      reader: (ctx) => ctx.sleep("s", 1e9),
    });
    const runtime = await (await killed(release("old"))).again({ agents: release("new") });
    await vi.waitUntil(() => runtime.agent("reader").mail().length === 2, { interval: 5, timeout: 20_000 });
    expect(runtime.agent("reader").mail()).toMatchObject([{ text: "old" }, { text: "new" }]);
  });

  test("gets the replies in their first order", async () => {
    const main = defined(async (ctx) => {
      const [reader, order] = [ctx.spawn("reader", { id: "reader" }), []];
      await Promise.all(
        ["one", "two"].map((text) => reader.ask(text).then(({ reply }) => order.push(reply))),
      );
      await approval(ctx);
      return order;
    });
    const reader = async (ctx) => {
      const inbox = ctx.receive();
      const [one, two] = [(await inbox.next()).value, (await inbox.next()).value];
      two.reply("two");
      await ctx.step("between", () => {});
      one.reply("one");
    };
    expect(await (await (await killed({ main, reader })).again()).finish()).toEqual(["two", "one"]);
  });
});
