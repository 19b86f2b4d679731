// The smallest cases of what the simulation has found: a body with several strands, and a worker that lets go at once.
import { defineAgent, startWorker, storeClient } from "sealbox";
import { manualClock } from "sealbox/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { memory } from "../../../simulation/memory-store.js";
import { ALLOW, DENY, gate } from "../../../support/harness.ts";

const define = (name, run) => defineAgent({ name, run });
const hold = (ctx, callId = "hold") => ctx.permit({ tool: "Hold", callId });
const fail = () => Promise.reject(Object.assign(new Error("No."), { code: "own" }));

/** Enqueues `main`. Each `deploy` stops the worker before it. */
async function fleet(options = {}, spawnOptions = {}) {
  const [connect, clock] = [memory(), manualClock(0)];
  const store = connect();
  const client = storeClient(store, { clock });
  const session = client.session("s");
  let worker;
  /** Lets everything happen that takes no time. */
  const settle = async () => {
    for (let turn = 0; turn < 40; turn++) await clock.advance(0).then(() => new Promise(setImmediate));
  };
  const pending = (tool) =>
    client.inbox.list({ status: "pending" }).then((list) => list.filter((each) => each.tool === tool));
  onTestFinished(() => worker.stop());
  await session.enqueue("main", { id: "main", ...spawnOptions });
  return {
    clock,
    session,
    settle,
    pending,
    stop: () => worker.stop(),
    cards: async () => (await session.snapshot()).tree.agents,
    owned: async () => (await store.sessions("default"))[0].owned,
    async deploy(main, ...others) {
      await worker?.stop();
      worker = await startWorker({
        store,
        clock,
        agents: [define("main", main), ...others],
        idleMs: 0,
        ...options,
      });
      await settle();
    },
    async answer(tool, answer = ALLOW) {
      await client.inbox.answer((await pending(tool))[0].id, answer);
      await settle();
    },
    value: async () => (await session.wait("main", { timeoutMs: 0 })).value,
  };
}

describe("D1 a replay sees what the first run saw", () => {
  test("a sleep that ends while a step's result is being committed does not overtake it", async () => {
    const { deploy, answer } = await fleet();
    const winners = [];
    await deploy(async (ctx) => {
      const ran = gate();
      await ctx.step("before", () => {});
      const step = ctx.step("a", () => setImmediate(ran.open) && "step");
      // In a replay the step does not run, and only its result opens the gate.
      const sleep = Promise.race([ran, step]).then(() => ctx.sleep("b", 0));
      winners.push(await Promise.race([sleep.then(() => "sleep"), step]));
      await hold(ctx);
    });
    await answer("Hold");
    expect(winners).toEqual(["step", "step"]);
  });

  test("children that had both ended before Promise.race have the same winner", async () => {
    const { deploy, answer } = await fleet();
    const kid = define("kid", (ctx) => ctx.input);
    const winners = [];
    // A child, because an enqueued agent's first run is already a resume.
    const judge = define("judge", async (ctx) => {
      const early = ctx.spawn(kid, { id: "early", input: "early" });
      await early.wait();
      const late = ctx.spawn(kid, { id: "late", input: "late" });
      await late.wait();
      winners.push(await Promise.race([late.result(), early.result()]));
      await hold(ctx);
    });
    await deploy((ctx) => ctx.spawn(judge, { id: "judge" }).result(), judge, kid);
    await answer("Hold");
    expect(winners).toEqual(["late", "late"]);
  });

  test("a reply that came after a sleep had won does not win in the replay", async () => {
    const { deploy, answer, clock, settle, value } = await fleet();
    const desk = define("desk", async (ctx) => {
      await hold(ctx);
      ctx.takeMail().reply("late");
    });
    await deploy(async (ctx) => {
      const reply = ctx.spawn(desk, { id: "desk" }).ask("?");
      const first = await Promise.race([reply, ctx.sleep("limit", 10).then(() => "timed out")]);
      await reply;
      await hold(ctx);
      return first;
    }, desk);
    await clock.advance(10);
    await settle();
    await answer("Hold");
    await answer("Hold");
    expect(await value()).toBe("timed out");
  });

  test("a notice that was sent beside a running step is not sent again", async () => {
    const { deploy, answer, pending } = await fleet();
    const told = gate();
    await deploy(async (ctx) => {
      const tell = () => [ctx.notify("Half way"), told.open()];
      await Promise.all([
        ctx.step("slow", async () => void (await told)),
        ctx.step("quick", () => 1).then(tell),
      ]);
      await hold(ctx);
    });
    await answer("Hold");
    expect(await pending(undefined)).toHaveLength(1);
  });

  test("a map fails with its first failure, and not with the cancel of an earlier item", async () => {
    const { deploy, answer, value } = await fleet();
    const item = define("item", (ctx) => (ctx.input ? fail() : ctx.sleep("long", 1000)));
    await deploy(async (ctx) => {
      const { code } = await ctx.map([false, true], item, { id: "all" }).catch((error) => error);
      await hold(ctx);
      return code;
    }, item);
    await answer("Hold");
    expect(await value()).toBe("own");
  });

  test("outcomes() does not wait for a child that the body spawns only later", async () => {
    const { deploy, answer, value } = await fleet();
    const kid = define("kid", (ctx) => ctx.input && hold(ctx));
    await deploy(async (ctx) => {
      const seen = [];
      ctx.spawn(kid, { id: "first" });
      for await (const { agent_id } of ctx.outcomes()) seen.push(agent_id);
      await ctx.spawn(kid, { id: "later", input: true }).result();
      return seen;
    }, kid);
    await answer("Hold");
    expect(await value()).toEqual(["first"]);
  });

  test("a recorded denial does not wait for the budget", async () => {
    const { deploy, answer, value } = await fleet({}, { budget: { toolCalls: 1, onLimit: "ask" } });
    await deploy(async (ctx) => {
      const { code } = await ctx.tool("Drop", 1, () => {}, { callId: "a" }).catch((error) => error);
      await ctx.tool("Read", 1, () => {}, { callId: "b" });
      await hold(ctx);
      return code;
    });
    await answer("Drop", DENY);
    await answer("Read");
    await answer("Hold");
    expect(await value()).toBe("permission_denied");
  });

  test("a child whose next try begins before its parent comes to it again is the same child", async () => {
    const { deploy, clock, settle, value } = await fleet();
    const kid = define("kid", vi.fn(() => "done").mockImplementationOnce(fail));
    await deploy(async (ctx) => {
      for (const id of ["a", "b", "c", "d"]) await ctx.step(id, () => {});
      return ctx.spawn(kid, { id: "kid", retry: { attempts: 2, delayMs: 10 } }).result();
    }, kid);
    await clock.advance(10);
    await settle();
    expect(await value()).toBe("done");
  });
});

describe("D2 while a divergence waits for a person", () => {
  const kid = define("kid", (ctx) => ctx.input);
  const release = (input) => async (ctx) => {
    const result = await ctx.spawn(kid, { id: "kid", input }).result();
    await hold(ctx);
    return result;
  };
  async function diverged() {
    const all = await fleet();
    await all.deploy(release("old"), kid);
    await all.deploy(release("new"), kid);
    await all.answer("Hold");
    return all;
  }

  test("the worker lets go, and the new child runs once that is allowed", async () => {
    const { owned, answer, value } = await diverged();
    expect(await owned()).toBe(false);
    await answer("Diverge");
    expect(await value()).toBe("new");
  });

  test("a rollback withdraws the question, and cancels the child that never ran", async () => {
    const { deploy, session, settle, cards, value } = await diverged();
    await deploy(release("old"), kid);
    await session.resume("main");
    await settle();
    const { requests } = await session.snapshot();
    expect(requests.settled.at(-1).reason).toMatch(/no longer goes that way/);
    expect([await value(), (await cards()).at(-1).status]).toEqual(["old", "cancelled"]);
  });
});

describe("D6 no wake-up is lost", () => {
  test("a strand goes on through its steps while another waits for a person", async () => {
    const { deploy } = await fleet();
    const ran = [];
    const steps = async (ctx) => {
      for (const id of ["a", "b", "c"]) await ctx.step(id, () => ran.push(id)).then(() => ctx.checkpoint(id));
    };
    await deploy((ctx) => Promise.all([hold(ctx), steps(ctx)]));
    expect(ran).toEqual(["a", "b", "c"]);
  });

  test("a step that ends during a worker's stop leaves the session due", async () => {
    const { deploy, stop } = await fleet();
    const [finish, next] = [gate(), vi.fn()];
    const main = (ctx) =>
      Promise.all([
        hold(ctx),
        ctx.step("a", async () => void (await finish)).then(() => ctx.step("b", next)),
      ]);
    await deploy(main);
    const stopped = stop();
    finish.open();
    await stopped;
    await deploy(main);
    expect(next).toHaveBeenCalledOnce();
  });

  test("a resume is kept if the worker lets go before the body has come to its interrupt again", async () => {
    const { deploy, session, settle, clock, answer, value } = await fleet({ idleMs: 100 });
    await deploy((ctx) => ctx.interrupt("Which?"));
    await deploy((ctx) => hold(ctx).then(() => ctx.interrupt("Which?")));
    // Another agent keeps the session in the worker, which so applies the resume itself.
    await session.enqueue("main", { id: "other" });
    await settle();
    await session.resume("main", "this one");
    await settle();
    await clock.advance(100);
    await settle();
    await answer("Hold");
    await answer("Hold");
    expect(await value()).toBe("this one");
  });

  test("the retry of a child that no worker could run is refused", async () => {
    const { deploy, session } = await fleet({ record: true });
    await deploy((ctx) =>
      ctx
        .spawn(define("kid", fail), { id: "kid" })
        .wait()
        .then(() => hold(ctx)),
    );
    await expect(session.retry("kid")).rejects.toThrow(/only through its parent/);
  });

  test("an agent that a denial fails while nobody runs its session can be retried", async () => {
    const { deploy, answer, session } = await fleet(
      { record: true },
      { budget: { toolCalls: 1, onLimit: "ask" } },
    );
    await deploy(async (ctx) => {
      for (const callId of ["a", "b"]) await ctx.tool("Read", 1, () => {}, { callId });
    });
    await answer("Read");
    await answer(undefined, DENY);
    expect(await session.retry("main")).toBe("main~2");
  });
});
