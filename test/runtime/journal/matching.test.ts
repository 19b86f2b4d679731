// Which recorded call each call of a replay gets, and which it waits for. A run can reach most of these states only by
// the luck of its timing, so they are set up directly.
import { describe, expect, test } from "vitest";
import { Replay } from "../../../src/runtime/journal/replay.ts";
import { Rounds } from "../../../src/runtime/journal/rounds.ts";
import { range } from "./site.ts";

const done = (seq) => ({ result: { ok: true, seq } });

/**
 * A call is a step's name or an entry's fields. The `earlier` ones are numbered from 1, and those of the round from 11.
 * Unless it says otherwise, each came after a result.
 */
function replayOf(round, earlier, { setUpTo, beforeLoop = false, tryBeganSeq = 0, ...current } = {}) {
  const journal = {
    agent: { tryBeganSeq, session: {} },
    rounds: { beforeLoop, current: { number: 2, place: 10, ...current } },
  };
  const fieldsOf = (call) => ({ kind: "step", ...(typeof call === "string" ? { name: call } : call) });
  const callsOf = (list, first) =>
    list?.map(fieldsOf).map((fields, i) => ({
      journal,
      entry: { n: first + i, seq: first + i, after: 1, is: `${fields.name}`, ...fields },
    }));
  const replay = new Replay(journal, callsOf(round, 11), callsOf(earlier, 1), setUpTo);
  const take = (call) => replay.take(fieldsOf(call), `${fieldsOf(call).name}`)?.entry.n ?? "new";
  return Object.assign(replay, {
    /** The number of the entry that each of these calls gets. */
    give: (...calls) => calls.map(take),
    missing: (place) => replay.missingBefore(place)?.entry.n,
  });
}

describe("a body that says where its loop begins, and is not there yet,", () => {
  test.each([
    ["gets the set-up's result, and not the round's of that name", ["a"], ["a"], ["a"], [1]],
    ["runs a new call without giving up the set-up", [], ["a"], ["new", "a"], ["new", 1]],
    [
      "is in the loop after all if it makes a call that only the round has",
      ["b"],
      ["a"],
      ["b", "a"],
      [11, "new"],
    ],
  ])("%s", (_, round, earlier, calls, got) =>
    expect(replayOf(round, earlier, { beforeLoop: true }).give(...calls)).toEqual(got),
  );
});

describe("a body that does not say where its loop begins", () => {
  const X = { name: "x", id: "x" };

  test.each([
    ["enters it with the round's first call", ["a", "b"], ["a", "c"], ["a", "c"], [11, "new"]],
    [
      "is still before it at a later call of the round that the set-up has too",
      ["a", "b"],
      ["b"],
      ["b", "a", "b"],
      [1, 11, 12],
    ],
    ["enters it with a call that only the round has", ["a", "b"], ["c"], ["b", "c"], [12, "new"]],
    [
      "enters it with a call that began beside the first",
      ["a", { name: "b", after: undefined }],
      ["b"],
      ["b"],
      [12],
    ],
    [
      "enters it with a call that came after an await of its own",
      ["a", { name: "b", late: 0 }],
      ["b"],
      ["b"],
      [12],
    ],
    [
      "enters it with any call of the round once a new one has come",
      ["a", "b"],
      ["b"],
      ["new", "b"],
      ["new", 12],
    ],
    [
      "after a new call, gets nothing from where the loop began",
      ["a"],
      ["s", { name: "a1" }, "c"],
      ["new", "a1", "c", "s"],
      ["new", "new", "new", 1],
    ],
    ["after a new call, still finds an earlier one by its id", ["a"], ["a", X], ["new", X], ["new", 2]],
    ["gives a call with an id the round's entry, if that opens it", [X], [X], [X], [11]],
    ["takes a new call with an id for no sign of the loop", ["a"], ["s"], [X, "s"], ["new", 1]],
  ])("%s", (_, round, earlier, calls, got) => expect(replayOf(round, earlier).give(...calls)).toEqual(got));

  describe("and whose round has no call yet", () => {
    test.each([
      [
        "gets its set-up, up to the call that opens a round",
        ["s", "t", "a", "b"],
        ["t", "s", "a", "b"],
        [2, 1, "new", "new"],
      ],
      ["enters the loop with a new call", ["s"], ["new", "s"], ["new", "new"]],
      ["gets nothing from after the call that opens a round", ["s", "a", "b"], ["b"], ["new"]],
      [
        "finds a call with an id, though it opens a round",
        [{ name: "a", id: "a" }],
        [{ name: "a", id: "a" }],
        [1],
      ],
    ])("%s", (_, earlier, calls, got) =>
      expect(replayOf([], earlier, { opens_with: "step a" }).give(...calls)).toEqual(got),
    );

    test("gets nothing just after its first checkpoint", () =>
      expect(replayOf([], ["s"], { number: 1 }).give("s")).toEqual(["new"]));
  });
});

test.each([
  [["a"], undefined, false, false],
  [["a"], [], false, true],
  [[], [], false, false],
  [[], [], true, true],
])(
  "with the round %j after %j, and a marked loop ahead: %s, a new call or report is of the set-up: %s",
  (round, earlier, beforeLoop, is) => {
    const replay = replayOf(round, earlier, { beforeLoop });
    expect([replay.beforeLoop, replay.mayBeBeforeLoop, replay.beforeFirstCall]).toEqual([
      is,
      is,
      earlier !== undefined,
    ]);
  },
);

describe("a checkpoint that a replay comes to", () => {
  test("before its loop is an old one, but no more of them are than were saved", () => {
    const replay = replayOf(["a"], []);
    expect(range(3).map(() => replay.repeatsCheckpoint(false))).toEqual([true, true, false]);
  });

  test("with another value is new, if the body may be in its loop", () =>
    expect(replayOf([], []).repeatsCheckpoint(false)).toBe(false));

  test("with the restored value opens the round, so that no earlier result is given after it", () => {
    const replay = replayOf(["a"], ["s"]);
    expect([replay.repeatsCheckpoint(true), replay.give("s", "a")]).toEqual([true, ["new", 11]]);
  });

  test("that is new ends the replay, but a tool that was passed over can still be diverged from", () => {
    const tool = { kind: "tool", name: "Pay" };
    const replay = replayOf(["a", tool], ["s"]);
    replay.end();
    expect([replay.expectsMore, replay.give("s", "a", tool)]).toEqual([false, ["new", "new", "new"]]);
    expect(replay.unreached.map(({ entry }) => entry.name)).toEqual(["Pay"]);
  });
});

describe("among recorded calls of one identity", () => {
  const model = (more) => ({ kind: "operation", name: "m", ...more });

  test("an operation gets the one with a result before one that failed in an earlier try", () =>
    expect(
      replayOf([model({ replaced: true }), model({ replaced: true, ...done(20) })]).give(model()),
    ).toEqual([12]));

  test("an operation does not get the entry of a step", () =>
    expect(replayOf([{ name: "m", variant: "x" }]).give(model())).toEqual(["new"]));

  test("a sleep gets the one of its length, also after one that an earlier try left", () => {
    const sleep = (length, more) => ({ kind: "sleep", length, ...more });
    expect(replayOf([sleep(1, { replaced: true }), sleep(2), sleep(3)]).give(sleep(3))).toEqual([13]);
  });

  test("the search for a length ends after 64, so that a long loop is replayed in linear time", () => {
    const sleeps = range(70).map((length) => ({ kind: "sleep", length }));
    expect([63, 64].map((i) => replayOf(sleeps).give(sleeps[i])[0])).toEqual([11 + 63, 11]);
  });
});

describe("a result waits for a call that had been made before it", () => {
  const mail = (more) => ({ kind: "mail", ...more });
  const tool = { kind: "tool", name: "T", ...done(20) };

  test.each([
    ["if it is an answer", [mail(), mail(done(20))], 11],
    ["unless the call came later", [mail({ after: 20 })], undefined],
    ["unless the call was replaced", [mail({ replaced: true })], undefined],
    ["unless the call is of an earlier format, which has no order", [mail({ seq: undefined })], undefined],
  ])("%s", (_, round, missing) => expect(replayOf(round).missing(20)).toBe(missing));

  test.each([
    ["a call that is still open, which its function may have caused", mail(), undefined],
    ["a call that ended later", mail(done(21)), undefined],
    ["a call that had ended", mail(done(19)), 11],
    ["a step", "a", 11],
  ])("but that of a tool only for some: %s", (_, call, missing) => {
    const replay = replayOf([call, tool]);
    replay.give(tool);
    expect(replay.missing(20)).toBe(missing);
  });

  test("and no longer once it has been made", () => {
    const replay = replayOf(["a"]);
    expect([replay.expectsMore, replay.give("a"), replay.expectsMore]).toEqual([true, [11], false]);
  });

  test("but one from before the checkpoint waits for no call of the round", () =>
    expect([9, 10, 11].map((place) => replayOf(["a"], []).missing(place))).toEqual([
      undefined,
      undefined,
      11,
    ]));

  test("and so does one of a step's own frame, whatever checkpoints the body has saved", () =>
    expect(replayOf(["a"]).missing(9)).toBe(11));

  test("of the set-up, but for none of a round that is over", () => {
    const earlier = [{ name: "old", replaced: true }, "s", "over"];
    const replay = replayOf(["a"], earlier, { beforeLoop: true, setUpTo: 2 });
    expect([replay.missing(5), replay.missing(20), replay.give("s"), replay.missing(5)]).toEqual([
      2,
      2,
      [2],
      undefined,
    ]);
  });
});

describe("in an agent's next try, which began at 13,", () => {
  test.each([
    ["is open again", {}, true],
    ["has ended in this try", { seq: 13, ...done(13) }, true],
    ["had ended in the last", done(11), false],
  ])("a call that followed one that %s may be long in coming", (_, first, may) => {
    const replay = replayOf([{ name: "a", ...first }, { name: "b", ...done(12) }, "c"], undefined, {
      tryBeganSeq: 13,
    });
    expect(replay.unreached.map(({ entry }) => replay.mayFollowRetried(entry))).toEqual([false, may, false]);
  });
});

describe("the first checkpoint", () => {
  function after(count, { setUp = [], loop = [] }) {
    const rounds = new Rounds();
    for (const entry of setUp) rounds.noteCall(entry);
    rounds.reachLoop();
    for (const entry of loop) rounds.noteCall(entry);
    for (const from of range(count)) rounds.begin({}, { from });
    return rounds;
  }

  test.each([
    [1, { loop: [{ kind: "tool" }] }, true],
    [2, { loop: [{ kind: "tool" }] }, false],
    [1, { loop: [{ kind: "tool", id: "x" }] }, false],
    [1, { loop: [{ kind: "step" }] }, false],
    [1, { setUp: [{ kind: "tool", n: 1 }] }, false],
  ])(
    "needs a call after it only to tell a tool without an id from the set-up: after %i with %j, %s",
    (count, calls, needs) => expect(after(count, calls).needsFirstCall).toBe(needs),
  );

  test("records where the set-up ended, and the later ones pass that on", () => {
    const setUp = [7, 5].map((n) => ({ kind: "step", n }));
    expect(after(2, { setUp }).current.before_loop).toBe(7);
  });
});

test("a checkpoint records the call that opened its round, also after a restart, but not that of the set-up", () => {
  const entries = [
    { kind: "mail", n: 1 },
    { kind: "sleep", n: 11, early: true },
    { kind: "race", n: 12 },
    { kind: "take", n: 13 },
  ];
  const [first, later] = [
    new Rounds(undefined, entries),
    new Rounds({ round: { number: 1, from: 10 } }, entries),
  ];
  expect([first, later].map((rounds) => rounds.begin({}, {}).round.opens_with)).toEqual([undefined, "race"]);
});

test("a body is known to be before its loop only if the run that saved the checkpoint had marked that", () =>
  expect(
    [true, undefined].map((marks_loop) => new Rounds({ round: { number: 1, marks_loop } }).beforeLoop),
  ).toEqual([true, false]));
