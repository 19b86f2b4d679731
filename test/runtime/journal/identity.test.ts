import { defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { code, DENY, delay, setup } from "../../support/harness.ts";
import { completed, HELD, HOUR, question, range, site } from "./site.ts";

describe.each([
  ["a bare function", (_name, run) => run],
  ["a definition", (name, run) => defineAgent({ name, run })],
])("%s that gives no ids", (_, make) => {
  test("is charged once, though a deploy comes between the charge and the next approval", async () => {
    const { start, answer, deploy, tool, ran, outcome } = site();
    const main = make("main", async (ctx) => [await tool(ctx, "Charge", 7), await tool(ctx, "Ship", 7)]);
    await start({ main }, HELD);
    await answer();
    await deploy({ main }, HELD);
    await answer();
    expect([ran, await outcome()]).toEqual([["Charge 7", "Ship 7"], completed(["Charge 7 #1", "Ship 7 #2"])]);
  });

  test("runs each item of a map once, though a deploy follows it", async () => {
    const { start, answer, deploy, tool, ran, outcome } = site();
    const agents = {
      email: make("email", (ctx) => tool(ctx, "Read", ctx.input).then(() => ctx.input)),
      main: make("main", async (ctx) => {
        const sent = await ctx.map(range(10), "email");
        await question(ctx);
        return sent;
      }),
    };
    await start(agents, HELD);
    await deploy(agents, HELD);
    await answer();
    expect([ran.length, await outcome()]).toEqual([10, completed(range(10))]);
  });

  test("repeats no tool, answer, notice or mail when openRuntime resumes it", async () => {
    const { open, settled, pass, answer, tool, ran, messages, outcome } = site();
    const agents = {
      echo: make("echo", async (ctx) => {
        for await (const mail of ctx.receive()) if (mail.reply(mail.text) && mail.text === "last") return;
      }),
      main: make("main", async (ctx) => {
        const echo = ctx.spawn("echo");
        ctx.notify("Begun");
        const got = [await tool(ctx, "Read", 1), (await echo.ask("first")).reply];
        got.push((await question(ctx, "One?")).behavior, (await question(ctx, "Two?")).behavior);
        echo.send("last");
        return got;
      }),
    };
    const first = await open(agents);
    first.spawn("main", { id: "a" });
    await pass();
    await answer(DENY);
    await settled(first.suspend());
    await settled((await open(agents)).resumeAll());
    await answer();
    expect(await outcome()).toEqual(completed(["Read 1 #1", "first", "deny", "allow"]));
    expect(ran).toEqual(["Read 1"]);
    expect((await messages("request_opened")).map(({ request }) => request.title)).toEqual([
      "Begun",
      "One?",
      "Two?",
    ]);
    expect((await messages("mail_sent")).map(({ text }) => text)).toEqual(["first", "last"]);
  });
});

test("a program without ids runs without a store", async () => {
  const { runtime, clock } = setup();
  const nap = (ctx) => ctx.sleep(ctx.input).then(() => ctx.input);
  const agent = runtime.spawn(async (ctx) => {
    const got = [];
    for (const i of range(2)) got.push(await ctx.step("count", () => i));
    await ctx.sleep(new Date(100));
    return [...got, await ctx.race([20, 10].map((input) => ctx.spawn(nap, { input }))), clock.now()];
  });
  await clock.advance(1000);
  expect(await agent.result()).toEqual([0, 1, 10, 110]);
});

describe("calls with the same name and input", () => {
  test("are counted, so each runs once and keeps its own result", async () => {
    const { start, answer, tool, outcome } = site();
    const main = async (ctx) => {
      const got = [];
      for (const _ of range(3)) got.push(await tool(ctx, "Charge", 5));
      return got;
    };
    await start({ main });
    for (const _ of range(3)) await answer();
    expect(await outcome()).toEqual(completed(["Charge 5 #1", "Charge 5 #2", "Charge 5 #3"]));
  });

  test("are one call if they share a callId, before a wake and after it", async () => {
    const { start, answer, tool, outcome } = site();
    const main = async (ctx) => {
      const read = () => tool(ctx, "Read", 5, { callId: "once" });
      const before = [await read(), await read()];
      await question(ctx);
      return [...before, await read()];
    };
    await start({ main });
    await answer();
    expect(await outcome()).toEqual(completed(["Read 5 #1", "Read 5 #1", "Read 5 #1"]));
  });

  test("are new after the end of the record, be they permits or children", async () => {
    const { start, answer, step, outcome, messages } = site();
    const main = async (ctx) => {
      const got = [];
      for (const _ of range(2)) {
        got.push(await ctx.spawn("child", { input: 1 }).result());
        got.push((await ctx.permit({ tool: "Charge", input: 1 })).behavior);
      }
      return got;
    };
    await start({ main, child: (ctx) => step(ctx, "work") });
    await answer(DENY);
    await answer();
    expect(await outcome()).toEqual(completed(["work #1", "deny", "work #2", "allow"]));
    expect(await messages("request_opened")).toHaveLength(2);
  });
});

test("a call that the policy denied stays denied in a replay under a wider policy", async () => {
  const { start, answer, deploy, tool, ran, outcome, messages } = site();
  const main = async (ctx) => {
    const got = await tool(ctx, "Delete", 1).catch((error) => error.code);
    await question(ctx);
    return got;
  };
  await start({ main });
  await deploy({ main }, { policy: { allow: ["Delete"] } });
  await answer();
  expect([await outcome(), ran]).toEqual([completed("permission_denied"), []]);
  expect(await messages("tool_call_denied")).toHaveLength(1);
});

describe("a step's name", () => {
  test("may be repeated by a plain loop", async () => {
    const { start, answer, step, outcome } = site();
    const main = async (ctx) => {
      const got = [];
      for (const _ of range(3)) {
        got.push(await step(ctx, "fetch"));
        await question(ctx);
      }
      return got;
    };
    await start({ main });
    for (const _ of range(3)) await answer();
    expect(await outcome()).toEqual(completed(["fetch #1", "fetch #2", "fetch #3"]));
  });

  /** Ann comes to the step first, and in the replay Bob does. */
  async function swapped(optionsOf) {
    const { start, pass, answer, pending, clock, outcome } = site();
    let runs = 0;
    const main = async (ctx) => {
      const order = runs++ === 0 ? ["ann", "bob"] : ["bob", "ann"];
      const branch = async (name) => {
        await delay(clock, 1 + order.indexOf(name));
        return ctx.step("greet", () => `Hello, ${name}`, optionsOf(name));
      };
      const got = await Promise.all([branch("ann"), branch("bob")]).catch((error) => error.code);
      if (got !== "duplicate_id") await question(ctx);
      return got;
    };
    const passDelays = async () => {
      for (const ms of [1, 1, 100]) await pass(ms);
    };
    await start({ main }, { idleMs: 50 });
    await passDelays();
    if ((await pending()).length > 0) await answer();
    await passDelays();
    return { runs, value: (await outcome()).value };
  }

  test("may be shared by branches that swap in a replay, if each gives its input", async () => {
    expect(await swapped((input) => ({ input }))).toEqual({ runs: 2, value: ["Hello, ann", "Hello, bob"] });
  });

  test("is refused on the first run if such branches give no input", async () => {
    expect(await swapped(() => ({}))).toEqual({ runs: 1, value: "duplicate_id" });
  });
});

describe("a child", () => {
  test("has the same id in a replay, though it was given none", async () => {
    const { start, answer, messages } = site();
    const ids = [];
    const main = async (ctx) => {
      ids.push(ctx.spawn("child").id);
      await question(ctx);
    };
    await start({ main, child: () => 1 });
    await answer();
    expect(ids).toEqual([ids[0], ids[0]]);
    expect(await messages("child_spawned")).toHaveLength(2);
  });

  test("may have the id that another parent gave its own", async () => {
    const { start, settled, session, answer, outcome } = site();
    const agents = {
      research: (ctx) => question(ctx).then(() => `about ${ctx.input}`),
      main: (ctx) => ctx.spawn("research", { id: "research", input: ctx.input }).result(),
    };
    await start(agents, {}, { input: "ants" });
    await settled(session.enqueue("main", { id: "b", input: "bees" }));
    await answer();
    await answer();
    expect([await outcome("a"), await outcome("b")]).toEqual([
      completed("about ants"),
      completed("about bees"),
    ]);
  });

  test("whose id was used before a checkpoint never gives its result for another input", async () => {
    const agents = {
      child: (ctx) => ctx.input,
      async main(ctx) {
        const run = async (input) => ctx.spawn("child", { id: "kid", input }).result();
        if (!ctx.restored) await ctx.checkpoint(await run("old"));
        await question(ctx);
        return run("new").catch((error) => error.code);
      },
    };
    const values = [];
    for (const options of [HELD, {}]) {
      const { start, answer, outcome } = site();
      await start(agents, options);
      await answer();
      values.push((await outcome()).value);
    }
    expect(["new", "duplicate_id"]).toContain(values[0]);
    expect(values[1]).toBe(values[0]);
  });
});

test("a race has the same winner in a replay, when both entrants have long ended", async () => {
  const { start, pass, answer, outcome } = site();
  const main = async (ctx) => {
    const naps = [2, 1].map((hours) => ctx.sleep(hours * HOUR).then(() => hours));
    const children = [2, 1].map((input) => ctx.spawn("nap", { input }));
    const winners = await Promise.all([Promise.race(naps), ctx.race(children)]);
    await Promise.all(naps);
    await question(ctx);
    return winners;
  };
  await start({ main, nap: (ctx) => ctx.sleep(ctx.input * HOUR).then(() => ctx.input) });
  await pass(HOUR);
  await pass(HOUR);
  await answer();
  expect(await outcome()).toEqual(completed([1, 1]));
});

test("an enqueue that is repeated by an alias gives the same agent", async () => {
  const { open, session, settled, answer, step, ran } = site();
  const run = (ctx) => step(ctx, "work").then(() => question(ctx));
  await open([defineAgent({ name: "lead", aliases: ["main"], run })]);
  const enqueue = (name) => settled(session.enqueue(name, { id: "a" }));
  expect([await enqueue("main"), await enqueue("main"), await enqueue("lead")]).toEqual(["a", "a", "a"]);
  await answer();
  expect([await enqueue("main"), await enqueue("lead"), ran]).toEqual(["a", "a", ["work"]]);
});

test.each([
  ["receive", "redelivr", (ctx) => ctx.receive({ redelivr: true }).next()],
  ["takeMail", "redelivr", (ctx) => ctx.takeMail({ redelivr: true })],
  ["step", "inpt", (ctx) => ctx.step("work", () => 1, { inpt: 1 })],
  ["tool", "callID", (ctx) => ctx.tool("Read", {}, () => 1, { callID: "x" })],
])("%s refuses the misspelt option %s by its name", async (_, name, call) => {
  const { runtime } = setup({ policy: { allow: ["Read"] } });
  const agent = runtime.spawn(call);
  agent.send("hello");
  await expect(agent.result()).rejects.toEqual(code("invalid"));
  await expect(agent.result()).rejects.toThrow(name);
});
