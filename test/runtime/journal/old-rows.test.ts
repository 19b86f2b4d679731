// Rows of formats 1 and 2 that the stored fixtures do not have.
import { describe, expect, test } from "vitest";
import { hashOf } from "../../../src/runtime/journal/entry.ts";
import { caught } from "./redeployed.ts";
import { completed, HOUR, question, site } from "./site.ts";

const key = (...parts) => hashOf({ origin: "a" }, parts);
const stepKey = (name, input) => key({ kind: "step" }, name, input);
const toolKey = (id, input) => key("Read", id, input);
/** The key of the `count`th call without an id that had this content. */
const contentKey = (content, count = 0) => `${key(content, undefined)}.${count}`;

/** Gives a run that has made no call yet these rows and this checkpoint, and wakes it with `main` as its code. */
async function upgraded(rows, main, { checkpoint, ...options } = {}) {
  const place = site();
  const { start, stop, store, worker, pass } = place;
  await start({ main: (ctx) => ctx.sleep(HOUR) });
  await stop();
  const [own] = await store.find("default", { session: "s", kind: "call" });
  await store.write("default", [
    { ...own, data: undefined },
    ...Object.entries(rows).map(([key, data], i) => ({ ...own, key, at: 0, seq: 1 + i, data })),
    ...(checkpoint ? [{ ...own, kind: "checkpoint", key: "a", at: 0, seq: 0, data: checkpoint }] : []),
  ]);
  await worker(
    { main: (ctx) => main(ctx, place), echo: (ctx) => ctx.input },
    { onDiverge: "fail", ...options },
  );
  await pass(HOUR);
  return place;
}

const ok = (value) => ({ ok: true, value, seq: 1 });
const read = (ctx, { tool }) => tool(ctx, "Read", 1, { callId: "x" });
const READ = toolKey("x", { input: 1 });

describe("an old row", () => {
  test("of format 1, which has no id, gives its tool's result", async () => {
    const { outcome, ran } = await upgraded({ [READ]: { result: ok("old") } }, read);
    expect([await outcome(), ran]).toEqual([completed("old"), []]);
  });

  test("that has only the words of an error gives an Error with them", async () => {
    const rows = {
      [READ]: { what: "Read", id: "call:x", result: { ok: false, again: false, error: "It is down." } },
    };
    const { outcome } = await upgraded(rows, (ctx, place) => caught(read(ctx, place)).then(String));
    expect(await outcome()).toEqual(completed("Error: It is down."));
  });

  test("of a tool whose result was not kept has a person say whether it runs again", async () => {
    const { pending, ran } = await upgraded(
      { [READ]: { what: "Read", id: "call:x", result: { ok: true, unavailable: true } } },
      read,
    );
    expect([await pending(), ran]).toMatchObject([[{ why: expect.stringContaining("may have run") }], []]);
  });

  test.each([
    [undefined, "could not be kept. Return JSON within the limits."],
    ["It was too large.", "could not be kept. It was too large."],
  ])("of a step whose result was not kept, for the reason %s, says so", async (why, words) => {
    const rows = {
      [stepKey("s")]: { what: "a step", id: "call:s", result: { ok: true, unavailable: true, why } },
    };
    expect((await (await upgraded(rows, (ctx, { step }) => step(ctx, "s"))).outcome()).error).toContain(
      words,
    );
  });

  test.each([
    [{ what: "a step", id: "call:to:do" }, '"to:do" was a step.'],
    [{ what: "a sleep", id: "call:to:do" }, '"to:do" was a sleep.'],
    [{ what: "a race", id: "call:to:do" }, '"to:do" was a race.'],
    [{ what: "Book", id: "call:to:do" }, '"to:do" was Book.'],
  ])("%j diverges from another call under its id: %s", async (row, words) => {
    const main = (ctx, { tool }) => tool(ctx, "Read", 1, { callId: "to:do" });
    const { outcome } = await upgraded({ other: { ...row, result: ok(1) } }, main);
    expect((await outcome()).error).toContain(words);
  });

  test("of a child diverges from another agent under its id", async () => {
    const rows = {
      [key({ kind: "child" }, "kid", undefined)]: { id: "child:kid", name: "gone", child: "kid" },
    };
    const { outcome } = await upgraded(rows, (ctx) => ctx.spawn("echo", { id: "kid" }).result());
    expect((await outcome()).error).toContain("was the agent gone. Now it is the agent echo.");
  });

  test("is no divergence from a tool of its name without an id, since such calls had no rows", async () => {
    const rows = { [READ]: { what: "Read", id: "call:x", result: ok("old") } };
    expect(await (await upgraded(rows, (ctx, { tool }) => tool(ctx, "Read", 2))).outcome()).toEqual(
      completed("Read 2 #1"),
    );
  });

  test.each([
    [2, "completed"],
    [1, "failed"],
  ])("is a divergence only if it came since the checkpoint, which is at %i: %s", async (seq, status) => {
    const rows = { [stepKey("s", 1)]: { what: "a step", id: "call:s", result: ok("old") } };
    const main = (ctx, { step }) => step(ctx, "s", { input: 2 });
    expect((await (await upgraded(rows, main, { checkpoint: { data: 1, seq } })).outcome()).status).toBe(
      status,
    );
  });

  test("serves one call, and is still there after the next restart", async () => {
    const rows = { [stepKey("s")]: { what: "a step", id: "call:s", result: ok("old") } };
    const main = async (ctx, { step }) => [
      await step(ctx, "s"),
      await step(ctx, "s"),
      (await question(ctx)).behavior,
    ];
    const { answer, outcome } = await upgraded(rows, main);
    await answer();
    expect(await outcome()).toEqual(completed(["old", "s #1", "allow"]));
  });

  test("of an operation with an id is found after a new checkpoint", async () => {
    const rows = { [stepKey("turn")]: { what: "a step", id: "call:turn", result: ok("old") } };
    const main = async (ctx) => {
      if (!ctx.restored) await ctx.checkpoint(1);
      await question(ctx);
      return ctx.external.recall("turn");
    };
    const { answer, outcome } = await upgraded(rows, main);
    await answer();
    expect(await outcome()).toEqual(completed("old"));
  });

  test("of a tool is not taken by a permit with its callId", async () => {
    const main = async (ctx, place) => [
      (await ctx.permit({ tool: "Read", callId: "x", input: { input: 1 } })).behavior,
      await read(ctx, place),
    ];
    const { outcome } = await upgraded({ [READ]: { what: "Read", id: "call:x", result: ok("old") } }, main);
    expect(await outcome()).toEqual(completed(["allow", "old"]));
  });
});

describe("old rows of calls that had no id", () => {
  const done = (value) => ({ outcome: { value, seq: 1 } });

  test("keep equal notices from being sent again, as many as there were", async () => {
    const content = ["notice", "Hello", "there"];
    const main = (ctx) => [0, 1, 2].map(() => ctx.notify("Hello", "there")).length;
    const { messages } = await upgraded(
      { [contentKey(content)]: done(), [contentKey(content, 1)]: done() },
      main,
    );
    expect(await messages("request_opened")).toHaveLength(1);
  });

  test("give an interrupt the input of its resume", async () => {
    const rows = { [contentKey(["interrupt", "Later"])]: done({ data: "go" }) };
    expect(await (await upgraded(rows, (ctx) => ctx.interrupt("Later"))).outcome()).toEqual(completed("go"));
  });
});

describe("an old row of a race", () => {
  const RACE = key({ kind: "race" }, "best", undefined);
  const racing = (ctx) => ctx.race("best", [ctx.spawn("echo", { input: "new" })]);
  const race = (result) => ({ [RACE]: { what: "a race", id: "call:best", result } });

  test.each([
    ["gives the winner's value", ok("old"), { value: "old" }],
    [
      "gives its failure",
      { ok: false, again: false, error: "All lost." },
      { error: expect.stringContaining("All lost.") },
    ],
    [
      "says that its value was not kept",
      { ok: true, unavailable: true },
      { error: expect.stringContaining("could not be kept") },
    ],
    ["with a large value takes that from the winner", { ok: true, row: RACE }, { value: "new" }],
  ])("%s", async (_, result, outcome) =>
    expect(await (await upgraded(race(result), racing)).outcome()).toMatchObject(outcome),
  );

  test("that was not decided is decided now", async () =>
    expect(await (await upgraded(race(undefined), racing)).outcome()).toEqual(completed("new")));
});

test("the reports that come before an old record's end are not made again, and later ones are", async () => {
  const main = async (ctx, { step }) => {
    for (const name of ["s", "new"]) {
      ctx.progress(`before ${name}`);
      await step(ctx, name);
    }
    ctx.progress("after");
  };
  const { messages } = await upgraded(
    { [stepKey("s")]: { what: "a step", id: "call:s", result: ok(1) } },
    main,
  );
  expect((await messages("progress")).map(({ status }) => status)).toEqual(["after"]);
});

test.each([
  [{ data: { sealbox_ai_sdk: 1, data: "mine", serial: 7 }, seq: 1 }, ["mine", 7, 8, undefined]],
  [{ data: { data: "mine" }, seq: 1 }, [{ data: "mine" }, undefined, 1, undefined]],
])("the old checkpoint %j gives the user's data and the adapter's apart", async (checkpoint, value) => {
  const main = async (ctx) => {
    const got = [ctx.restored, ctx.external.oldReplies()?.serial, ctx.external.count()];
    await ctx.checkpoint("next");
    return [...got, ctx.external.oldReplies()].map((each) => each ?? null);
  };
  expect(await (await upgraded({}, main, { checkpoint })).outcome()).toEqual(
    completed(value.map((each) => each ?? null)),
  );
});

test("a new checkpoint is the user's alone, whatever its fields are called", async () => {
  const { start, answer, outcome } = site();
  const saved = { sealbox_ai_sdk: 1, data: "mine" };
  const main = async (ctx) => {
    if (!ctx.restored) await ctx.checkpoint(saved);
    return question(ctx).then(() => ctx.restored);
  };
  await start({ main });
  await answer();
  expect(await outcome()).toEqual(completed(saved));
});
