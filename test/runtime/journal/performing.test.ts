// What one call writes, and what it gives when its agent stops or its store fails.
import { describe, expect, test, vi } from "vitest";
import { earlierRequest } from "../../../src/runtime/journal/asking.ts";
import { hashOf, identityOf, limitsOf } from "../../../src/runtime/journal/entry.ts";
import { forgetFatalFailure, joinEarlierTry } from "../../../src/runtime/journal/failures.ts";
import { Frame, isRepeat } from "../../../src/runtime/journal/frame.ts";
import { differenceOf } from "../../../src/runtime/journal/labels.ts";
import { loadJournal } from "../../../src/runtime/journal/load.ts";
import { observers } from "../../../src/runtime/journal/observer.ts";
import { OldRecord } from "../../../src/runtime/journal/old-keys.ts";
import { perform, performNow } from "../../../src/runtime/journal/perform.ts";
import { resultFor } from "../../../src/runtime/journal/results.ts";
import { Rounds } from "../../../src/runtime/journal/rounds.ts";
import { StoredEntries } from "../../../src/runtime/journal/storage.ts";
import { PAGE_BYTES } from "../../../src/store/pages.ts";
import { setup, tick } from "../../support/harness.ts";
import { bareAgent, done, replaying } from "./bare.ts";
import { caught, fail } from "./redeployed.ts";
import { completed, question, range, site } from "./site.ts";

const [STEP, SLEEP] = [{ kind: "step", name: "s" }, { kind: "sleep" }];
const one = async () => 1;
/** The entry that an earlier run has left for this operation. */
const entryFor = (op, fields) => ({ ...op, is: identityOf({ origin: "a" }, op), ...fields });

/** A replay whose writes are collected. `written` gives those since it was last called. */
async function watched(entries, options) {
  const world = await replaying(entries, options);
  const save = vi.spyOn(world.journal.storage, "save");
  const writes = () => save.mock.calls.splice(0).map(([key, entry, lazily]) => ({ key, ...entry, lazily }));
  const written = () =>
    writes().map(({ result, lazily }) => `${result ? "end" : "start"}${lazily ? ", lazily" : ""}`);
  return { ...world, writes, written };
}

describe("a call causes no commit but for its result", () => {
  test("and a step has no row before that, unless a replay begins with it", async () => {
    const { agent, written } = await watched();
    const rows = [];
    for (const op of [STEP, STEP, SLEEP]) rows.push(await perform(agent, op, one).then(written));
    expect(rows).toEqual([["start, lazily", "end"], ["end"], ["start, lazily", "end"]]);
  });

  test("and one that is resumed, or never replayed, has no new row before that", async () => {
    const { agent, written } = await watched([entryFor(SLEEP)]);
    expect(await perform(agent, SLEEP, one).then(written)).toEqual(["end"]);
    const plain = bareAgent({ replayable: false });
    await perform(plain, { ...SLEEP, id: "first", shared: true }, one);
    const save = vi.spyOn(plain.journal.storage, "save");
    await perform(plain, { kind: "tool", id: "second", shared: true }, one);
    expect(save).toHaveBeenCalledOnce();
  });

  test("and one that gives its result at once, or a report, causes none", async () => {
    const { agent, written } = await watched();
    performNow(agent, { kind: "take" }, () => 1);
    isRepeat(agent, ["text"]);
    expect(written()).toEqual(["end, lazily", "start, lazily"]);
  });

  test("and for a time-out, which a restart must find", async () => {
    const { journal, written } = await watched();
    const call = journal.add({ kind: "mail", n: 1 });
    call.limit({ timeoutMs: Infinity });
    expect(written()).toEqual([]);
    call.limit({ timeoutMs: 5 });
    call.remove();
    expect(written()).toEqual(["start", "start, lazily"]);
    expect(call.limit().timeoutAt, "code that has dropped its time-out waits for ever").toBeUndefined();
  });
});

test("a wait without end is the same call as one without a time-out", () =>
  expect(limitsOf({ timeoutMs: Infinity })).toEqual(limitsOf({})));

test("a call starts at once if nothing is left to replay", async () => {
  const [{ agent }, run] = [await replaying(), vi.fn(one)];
  observers.set(agent.session, { admit() {} });
  const ending = perform(agent, STEP, run);
  expect(run).toHaveBeenCalled();
  await ending;
});

test("an entry says which result its call came after, but none from before the checkpoint", async () => {
  const { start, store, step } = site();
  const main = async (ctx) => {
    for (const name of "ab") await step(ctx, name);
    await ctx.checkpoint(1);
    await step(ctx, "c");
    await question(ctx);
  };
  await start({ main });
  const rows = await store.find("default", { session: "s", kind: "call" });
  const [a, b, c] = [..."abc"].map((name) => rows.find(({ data }) => data.name === name).data);
  expect([a.after, b.after, c.after]).toEqual([undefined, a.result.seq, undefined]);
});

test("a call that a deploy adds before the loop is kept apart from the round's", async () => {
  const { agent, writes } = await watched([], { round: { from: 1, marks_loop: true } });
  await perform(agent, STEP, one);
  expect(writes().at(-1)).toMatchObject({ early: true, kept: true });
});

test("a call that a next try makes again counts for divergences again, and still may have run if it is refused", async () => {
  const { agent, writes } = await watched([entryFor(STEP, { replaced: true, started: true })]);
  await caught(perform(agent, STEP, () => fail()));
  expect(writes().at(-1)).toMatchObject({ replaced: undefined, started: true });
});

test("a call with an id that failed before it ran leaves the id free for its repeat", async () => {
  const { agent, writes } = await watched();
  const op = { kind: "tool", name: "Pay", id: "x", shared: true };
  await caught(perform(agent, op, () => fail()));
  expect(writes().slice(-2)).toMatchObject([
    { kind: "tool", result: { ok: false } },
    { kind: "shared", key: identityOf(agent, op) },
  ]);
  expect(await perform(agent, op, one)).toBe(1);
});

test("a verb is told whether its result comes from an earlier format, whose row is rewritten with no commit", async () => {
  const { is } = entryFor(STEP);
  const old = { key: is, is: undefined, kind: undefined, seq: undefined, what: "a step", ...done(1) };
  const { agent, written } = await watched([old, entryFor(SLEEP, done(2))]);
  const migrated = [];
  for (const op of [STEP, SLEEP])
    await perform(agent, { ...op, replayed: (call) => migrated.push(call.migrated) }, one);
  expect([migrated, written()]).toEqual([[true, false], ["end, lazily"]]);
});

describe("a value that never changes", () => {
  const op = { kind: "attachment", name: "file", reread: true };

  test("is not stored in the journal", () => {
    const call = { journal: { storage: new StoredEntries() }, entry: {} };
    expect(resultFor(call, op, { value: "bytes" }, 5, false)).toEqual({ seq: 5, ok: true });
  });

  test.each([
    [one, 1],
    [() => fail("It is gone."), new Error("It is gone.")],
  ])("is read again by a replay, which gets what that gives (%#)", async (read, got) => {
    const { agent } = await replaying([entryFor(op, done(1))]);
    expect(await caught(perform(agent, op, read))).toEqual(got);
  });
});

describe("an agent that is stopped", () => {
  const stopped = async () => "stopped";

  test("before a recorded result has its turn does not get it", async () => {
    const { agent } = await replaying([entryFor(STEP, done(1))]);
    const ending = perform(agent, STEP, stopped);
    agent.active = false;
    expect(await ending).toBe("stopped");
  });

  test("while a new call waits for the end of the replay records nothing of that call", async () => {
    const { agent, written } = await watched([entryFor(SLEEP)]);
    const ending = perform(agent, STEP, stopped);
    agent.active = false;
    expect([await ending, written()]).toEqual(["stopped", []]);
  });

  test("does not get a recorded child", async () => {
    const op = { kind: "child" };
    const { agent } = await replaying([entryFor(op, done(1))]);
    agent.active = false;
    expect(performNow(agent, op, () => "stopped")).toBe("stopped");
  });
});

test.each([
  [true, "The store has failed."],
  [false, "It is down."],
])("when the commit of a failure fails, a call that is durable: %s throws: %s", async (durable, message) => {
  const { agent } = await replaying();
  agent.session.persistence = { committed: () => fail("The store has failed."), waitsChanged() {} };
  await expect(perform(agent, { ...STEP, durable }, () => fail())).rejects.toThrow(message);
});

test("with a store, an agent that is never replayed gets from a call with an id the very error, and any value", async () => {
  const { open, settled } = site();
  const [error, draft] = [new (class Down extends Error {})(), new (class Draft {})()];
  const main = async (ctx) => [
    (await caught(ctx.tool("Read", {}, () => Promise.reject(error), { callId: "a" }))) === error,
    (await ctx.tool("Read", {}, () => draft, { callId: "b" })) === draft,
  ];
  expect(await settled((await open({})).spawn(main).result())).toEqual([true, true]);
});

test.each([[null], ["It is down."]])(
  "without a store, a step that throws %j gives the body just that",
  async (thrown) => {
    const main = async (ctx) => [await caught(ctx.step("s", () => Promise.reject(thrown)))];
    expect(
      await setup()
        .runtime.spawn(main, { retry: { attempts: 2 } })
        .result(),
    ).toEqual([thrown]);
  },
);

test.each([
  [
    "is taken out of the journal, and may be passed over",
    true,
    [{ kind: "sleep", result: undefined, replaced: true }],
  ],
  ["stays if the agent was stopped", false, []],
])("a time-out that fails a try %s", async (_, active, rows) => {
  const { agent, writes } = await watched();
  const error = await caught(perform(agent, SLEEP, () => fail()));
  writes();
  forgetFatalFailure(Object.assign(agent, { active }), error);
  expect(writes()).toMatchObject(rows);
});

test.each([
  ["has left no row", undefined],
  ["has left no result", { started: true }],
])("a next try goes on with a call of the last that %s", async (_, entry) => {
  const { journal } = await replaying();
  const call = journal.add({ ...STEP, n: 1 });
  if (entry) call.save(entry);
  await joinEarlierTry(call, fail());
  expect([call.entry.result, call.entry.started]).toEqual([undefined, entry?.started]);
});

test.each([
  [{}, 1],
  [undefined, 0],
])(
  "a replay with the tries %j waits for the store to have what this process wrote %i times",
  async (attempts, times) => {
    const { agent } = await replaying([], { attempts });
    agent.session.persistence = { committed: vi.fn() };
    await loadJournal(agent);
    expect(agent.session.persistence.committed).toHaveBeenCalledTimes(times);
  },
);

test.each([
  ["in memory", { status: "pending" }, undefined, "pending"],
  ["only in the store", undefined, { status: "resolved" }, "resolved"],
  ["lost", undefined, undefined, undefined],
  ["expired", { status: "expired" }, undefined, undefined],
])(
  "an earlier request that is %s is used if it can be, and else asked anew",
  async (_, inMemory, stored, status) => {
    const agent = bareAgent();
    Object.assign(agent.session, {
      requestManager: { current: () => inMemory },
      findRequest: async () => stored,
    });
    expect((await earlierRequest(agent, "req"))?.status).toBe(status);
  },
);

test("a step that ends withdraws only the open requests that it has passed over", async () => {
  const entries = [{}, { request_id: "open" }, { request_id: "answered", ...done(1) }];
  const { agent, journal } = await replaying(
    entries.map((entry) => ({ ...entry, within: "9.0" })),
    { children: [{ inline: true }] },
  );
  const withdraw = vi.fn();
  agent.session.requestManager = { withdraw };
  const frame = new Frame(journal, journal.add({ ...STEP, n: 9 }), true);
  frame.countCall();
  frame.end();
  expect(withdraw.mock.calls.map(([id]) => id)).toEqual(["open"]);
});

test("reports from before a frame's first call have a row apart from all later ones", async () => {
  const { agent, body, journal } = await replaying();
  for (const text of "abc") {
    isRepeat(agent, [text]);
    body.countCall();
  }
  const rows = await journal.storage.load(0);
  expect(rows.map(([, { after, digests }]) => [after !== undefined, digests.length])).toEqual([
    [false, 1],
    [true, 2],
  ]);
});

test.each([
  [{ kind: "send", name: "kid", input: ["Hello"] }, ["mail", "kid", "Hello"]],
  [{ kind: "attachment", name: "a.txt" }, ["attachment", "a.txt"]],
])("%j finds the row of an earlier format by its content", (op, content) => {
  const agent = bareAgent({ mail: {} });
  const call = { key: `${hashOf(agent, [content, undefined])}.0`, entry: {} };
  const old = new OldRecord(agent, [call]);
  expect([old.take({ kind: "race", name: "new" }, ""), old.take(op, "")]).toEqual([undefined, call]);
});

test("count goes on after the numbers of the last round", () =>
  expect(
    new Rounds({ round: { number: 1, from: 1, count: 2 } }, [{ ...STEP, count: 7 }, STEP]).nextCount(),
  ).toBe(8));

test("a tool after the first checkpoint makes no later call necessary", () => {
  const rounds = new Rounds({ round: { number: 1 } });
  rounds.reachLoop();
  rounds.noteCall({ kind: "tool" });
  expect(rounds.needsFirstCall).toBe(false);
});

test("the call after the first checkpoint is owed by the code that saved it, and by no other", async () => {
  const { journal, body } = await replaying();
  journal.rounds.reachLoop();
  journal.rounds.noteCall({ kind: "tool" });
  journal.beginRound(body, { data: 1 });
  expect([body.owesCall, new Frame(journal, journal.add({ ...STEP, n: 9 })).owesCall]).toEqual([true, false]);
});

test("a divergence from a call that looks the same says so", () =>
  expect(differenceOf(bareAgent(), entryFor(STEP), STEP).now).toBe("a call that cannot be told from it"));

test("a replay of many results lets timers and sockets have their turn before its end", async () => {
  const { body } = await replaying();
  let handed = 0;
  const all = Promise.all(range(600).map((place) => body.order.turn(place, true).then(() => handed++)));
  await tick();
  expect(handed).toBeLessThan(600);
  await all;
});

describe("the rows of large values", () => {
  test.each([
    [PAGE_BYTES / 40, [10]],
    [PAGE_BYTES, []],
  ])(
    "of %i bytes are read along in pages of %j, so that a replay holds little at a time",
    async (bytes, limits) => {
      const persistence = { loadPage: vi.fn(async () => []), loadScratch: async () => "value" };
      expect(await new StoredEntries({}, persistence).readLarge({ n: 1 }, "row", bytes)).toBe("value");
      expect(persistence.loadPage.mock.calls.map((args) => args.at(-1))).toEqual(limits);
    },
  );

  test("lie in the order of their calls", () => {
    const saveScratch = vi.fn();
    new StoredEntries({}, { saveScratch }).saveIfLarge(
      { key: "row", entry: { n: 7 } },
      { data: "x".repeat(100_000) },
    );
    expect(saveScratch.mock.calls[0].at(-1)).toEqual({ at: 0, seq: 7 });
  });
});

test("a call with an id is found in the storage after 4,096 later ones, also in an earlier format", async () => {
  const { journal } = await replaying();
  journal.shared.get("first");
  journal.storage.save("first", { what: "Pay", ...done(1) });
  for (const i of range(4096)) journal.shared.get(`${i}`);
  const { call, reading } = journal.shared.get("first");
  await reading;
  expect(call.entry).toMatchObject({ kind: "tool", name: "Pay" });
});

describe("the question about a divergence", () => {
  const reading = (place, input) => ({
    main: (ctx) => place.tool(ctx, "Read", input).then((got) => question(ctx).then(() => got)),
  });
  async function diverged() {
    const place = site();
    await place.start(reading(place, 1));
    await place.deploy(reading(place, 2));
    await place.answer();
    return place;
  }

  test("says that no rule answers it, and may be allowed with a message", async () => {
    const { pending, answer, outcome } = await diverged();
    expect((await pending())[0].why).toContain("no rule answers this");
    await answer({ behavior: "allow", message: "Go on." });
    expect(await outcome()).toEqual(completed("Read 2 #2"));
  });

  test.each([
    ["rolled back", 1],
    ["changed again", 3],
  ])("says why it went when the code is %s", async (_, input) => {
    const place = await diverged();
    await place.stop();
    await place.settled((await place.open(reading(place, input))).resumeAll());
    expect(await place.client.inbox.list({ status: "cancelled" })).toMatchObject([
      { reason: "Its agent no longer goes that way." },
    ]);
  });
});
