// What a session tells the store of when it next needs a worker, and which worker.
import { defineAgent, openRuntime } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { never } from "../../../support/harness.ts";
import { scope } from "./scope.ts";

const REF = { scope: "default", session: "s" };
const nap = defineAgent({ name: "nap", run: (ctx) => ctx.sleep("z", 60_000) });
const parkBeside = async (ctx) => {
  const child = ctx.spawn(nap, { id: "c" });
  await ctx.interrupt("Later.");
  await child.result();
};

/** The stored due time, needs and deaths of a session that has no owner. */
async function dueOf(store) {
  const lease = await store.claim(REF, { create: false, temporary: true });
  await lease.release();
  return lease.due;
}

/** Collects the due times that commits through this store carry. */
function watchDue(store, method) {
  const [written, claim] = [[], store[method].bind(store)];
  vi.spyOn(store, method).mockImplementation(async (...args) => {
    const watched = (lease) => ({
      ...lease,
      commit(each) {
        if (each.due) written.push(each.due);
        return lease.commit(each);
      },
    });
    const taken = await claim(...args);
    if (taken.leases) return { ...taken, leases: taken.leases.map(watched) };
    return taken.commit ? watched(taken) : taken;
  });
  return written;
}

/** Runs `body` as the one agent of a session, and says whether its worker still holds that after the idle time. */
async function isKept(body, { options, meanwhile } = {}) {
  const all = scope();
  await all.enqueue("s", "body", options);
  await all.start({ agents: { ...all.agents, body }, idleMs: 100, graceMs: 0 });
  await Promise.all([meanwhile?.(all.client.session("s")), all.pass()]);
  await all.pass(1000);
  return (await all.held()).length > 0;
}

describe("a worker lets go of", () => {
  test("a child whose code only its waiting parent has", async () =>
    expect(await isKept((ctx) => ctx.spawn(nap, { id: "c" }).result())).toBe(false));

  test("such a child once its parked parent is resumed", async () =>
    expect(await isKept(parkBeside, { meanwhile: (session) => session.resume("a") })).toBe(false));

  test("an agent that has answered a mail, and only waits for the next", async () => {
    const body = async (ctx) => {
      for await (const mail of ctx.receive({ redeliver: true })) mail.reply("Done.");
    };
    expect(await isKept(body, { meanwhile: (session) => session.send("a", "Hello.") })).toBe(false);
  });

  test("an agent with a stall limit", async () =>
    expect(await isKept(nap.run, { options: { stallMs: 1e6 } })).toBe(false));

  test("the child of a parked parent once a deploy has listed its code, and wakes it on time", async () => {
    const { enqueue, start, pass, held, client, store } = scope();
    await enqueue("s", "body");
    await (await start({ agents: { body: parkBeside } })).stop();
    await (await store.claim(REF, { create: false, temporary: true })).release(0);
    await start({ agents: { body: parkBeside, nap }, idleMs: 100 });
    await pass(1000);
    expect(await held()).toEqual([]);
    await pass(60_000);
    expect((await client.session("s").snapshot()).tree.counts.completed).toBe(1);
  });

  test("an agent that is parked while it also sleeps", async () =>
    expect(await isKept((ctx) => Promise.all([ctx.sleep("z", 1e6), ctx.interrupt("Later.")]))).toBe(false));

  test("an agent that has returned before its child", async () =>
    expect(await isKept((ctx) => void ctx.spawn("sleeping", { id: "c" }))).toBe(false));

  test("an agent that has answered a mail, and sleeps on it beside its wait for the next", async () => {
    const body = async (ctx) => {
      for await (const mail of ctx.receive({ redeliver: true })) {
        mail.reply("Soon.");
        ctx.sleep(mail.id, 1e6).catch(() => {});
      }
    };
    expect(await isKept(body, { meanwhile: (session) => session.send("a", "Hello.") })).toBe(false);
  });
});

describe("the due time", () => {
  test("is written only when it changes, and stays in the past while the session works", async () => {
    const { enqueue, start, own, pass, clock } = scope();
    const written = watchDue(own, "claimDue");
    const body = async (ctx) => {
      for (let i = 0; i < 3; i++)
        await ctx.step(`${i}`, () => new Promise((done) => clock.setTimer(10, done)));
      await ctx.sleep("z", 500);
    };
    await enqueue("s", "body");
    await start({ agents: { body } });
    for (let i = 0; i < 3; i++) await pass(10);
    expect(written).toEqual([{ at: 1530, needs: ["body"], deaths: 0 }]);
  });

  test("names the agents that are live, when one takes the place of another", async () => {
    const { enqueue, start, pass, store, agents } = scope();
    const body = async (ctx) => {
      await ctx.spawn("napping", { id: "first", input: 50 }).result();
      await ctx.spawn("sleeping", { id: "second" }).result();
    };
    await enqueue("s", "body");
    const worker = await start({ agents: { ...agents, body } });
    await pass(50);
    await worker.stop();
    expect((await dueOf(store)).needs).toEqual(["body", "sleeping"]);
  });

  test("is the next of its agents' times, after the first has passed", async () => {
    const { enqueue, start, pass, store } = scope();
    await enqueue("s", "family");
    const worker = await start();
    await pass(3000);
    await worker.stop();
    expect((await dueOf(store)).at).toBe(6000);
  });

  test("outlasts a client's change to a session with no owner", async () => {
    const { enqueue, start, store, client } = scope();
    await enqueue("s", "sleeping");
    await (await start()).stop();
    await client.session("s").setBudget("a", { usd: 1 });
    expect((await dueOf(store)).at).toBe(61_000);
  });

  test("is gone once the only agent with a resume to come is cancelled", async () => {
    const { enqueue, start, store, client } = scope();
    await enqueue("s", "body");
    await enqueue("s", "body", { id: "b" });
    await (await start({ agents: { body: (ctx) => ctx.interrupt("Later.") } })).stop();
    await client.session("s").resume("a");
    expect((await dueOf(store)).at).toBe(1000);
    await client.session("s").cancel("a");
    expect((await dueOf(store)).at).toBe(null);
  });

  test("is never set for agents without a name", async () => {
    const { own, clock, pass } = scope();
    const written = watchDue(own, "claim");
    const runtime = await openRuntime({ store: own, session: "s", clock });
    runtime.spawn(never);
    await pass();
    expect(written).toEqual([]);
  });
});

describe("a session whose owner is killed has died", () => {
  const statusAfterKill = async ({ own, client }) => {
    await own.close();
    return (await client.sessions())[0].status;
  };

  test("if it was at work", async () => {
    const all = scope();
    await all.enqueue("s", "busy");
    await all.start({ graceMs: 0 });
    expect(await statusAfterKill(all)).toBe("died");
  });

  test("if it only waited, but no worker would take it", async () => {
    const all = scope();
    const { own: store, clock, agents } = all;
    (await openRuntime({ store, session: "s", clock, agents, onError() {} })).spawn("waiting");
    await all.pass();
    expect(await statusAfterKill(all)).toBe("died");
  });
});

test("a worker does not open as its own a due session that needs none of its agents", async () => {
  const { store, clock, start } = scope();
  await (await openRuntime({ store, session: "s", clock })).suspend();
  await (await store.claim(REF, { create: false, temporary: true })).release(0);
  const onOpen = vi.fn();
  await start({ onOpen });
  expect([onOpen.mock.calls, (await dueOf(store)).at]).toEqual([[], null]);
});

describe("a session whose workers have died three times", () => {
  async function parked(body) {
    const all = scope();
    await all.enqueue("s", "body");
    await (await all.start({ agents: { body } })).stop();
    const lease = await all.store.claim(REF, { create: false, temporary: true });
    await lease.commit({
      number: 1,
      events: [],
      purge: [],
      rows: [],
      due: { at: 0, needs: ["body"], deaths: 3 },
    });
    await lease.release();
    await (await all.start({ agents: { body } })).stop();
    const [notice] = await all.client.inbox.list();
    return { ...all, notice };
  }

  test("says which agent to resume, and is not due for its timers or its mail", async () => {
    const { notice, client, store } = await parked(nap.run);
    expect(notice.body).toMatch(/died 3 times .* resume agent "a"\.$/);
    await client.session("s").send("a", "Hello.");
    expect((await dueOf(store)).at).toBe(null);
  });

  test("names none if all had parked themselves", async () => {
    const { notice } = await parked((ctx) => ctx.interrupt("Later."));
    expect(notice.body).toMatch(/resume one of its agents\.$/);
  });
});
