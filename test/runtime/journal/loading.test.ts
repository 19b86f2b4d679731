// What a run of a body begins with.
import { describe, expect, test, vi } from "vitest";
import { forThisTry } from "../../../src/runtime/journal/failures.ts";
import { Journal, takeOverJournal } from "../../../src/runtime/journal/journal.ts";
import { EntriesInMemory, StoredEntries } from "../../../src/runtime/journal/storage.ts";
import { never } from "../../support/harness.ts";
import { bareAgent, done, replaying } from "./bare.ts";

const names = (calls) => calls.map(({ entry }) => entry.name);

test("calls are replayed in the order in which they began, however the store lists them", async () => {
  const { body } = await replaying([2, 3, 1].map((n) => ({ name: `${n}`, n })));
  expect(names(body.replay.unreached)).toEqual(["1", "2", "3"]);
});

test.each([
  ["a result", done(70)],
  ["the cancelling of a mail", { cancelled_at: 70 }],
])(
  "new calls and results come after all that is recorded, up to %s, whatever the session's seq",
  async (_, last) => {
    const { journal } = await replaying([done(60), { n: 30 }, { n: 50, ...last }]);
    const places = [70, journal.recordEnd, journal.nextPlace(), journal.nextPlace()];
    expect(journal.nextNumber()).toBe(51);
    expect(places.map((place, i) => i === 0 || place > places[i - 1])).not.toContain(false);
  },
);

test("results lie between the session's messages, so that both have one order", async () => {
  const { journal, agent } = await replaying();
  agent.session.seq = 9;
  expect([journal.nextPlace(), journal.nextPlace()].map(Math.floor)).toEqual([9, 9]);
});

test("a row that only holds an id's request, a row of reports and an old row without an id are no calls to replay", async () => {
  const old = { kind: undefined, seq: undefined, outcome: { seq: 1 } };
  const { body } = await replaying([{ kind: "shared" }, { kind: "reports" }, old, { name: "step" }]);
  expect(names(body.replay.unreached)).toEqual(["step"]);
});

test.each([
  [undefined, 0],
  [{ from: 1 }, 1],
])(
  "with the checkpoint %j, a call with an id costs a read only if its row may be in an earlier round",
  async (round, reads) => {
    const { journal } = await replaying([{ name: "x", key: "x", ...done(1) }], { round });
    const read = vi.spyOn(journal.storage, "read");
    expect([journal.shared.get("x").call.entry.name, read.mock.calls.length]).toEqual(["x", 0]);
    expect([journal.shared.get("new").call.entry.kind, read.mock.calls.length]).toEqual(["shared", reads]);
  },
);

test("a new agent's first call with an id costs no read", () => {
  const journal = new Journal(bareAgent());
  const read = vi.spyOn(journal.storage, "read");
  journal.shared.get("x");
  expect(read).not.toHaveBeenCalled();
});

describe("after a checkpoint", () => {
  test("the last round begins at its first number, without the calls that a deploy has added to the set-up", async () => {
    const entries = [
      { name: "over", kept: true },
      { name: "first" },
      { name: "added", early: true },
      { name: "second" },
    ];
    const { body } = await replaying(entries, { round: { from: 2 } });
    expect([names(body.replay.unreachedOfRound), names(body.replay.unreached)]).toEqual([
      ["first", "second"],
      ["first", "second", "over", "added"],
    ]);
  });

  test("a body that has made no call is known to have begun from it", async () => {
    const { body } = await replaying([], { round: { from: 1 } });
    expect([body.replay.beforeFirstCall, body.replay.unreached]).toEqual([true, []]);
  });

  test("that a step saved, the body itself is replayed whole", async () => {
    const { body } = await replaying([{ name: "loop", kept: true }], { round: { from: 5, within: "1.0" } });
    expect([body.replay.beforeFirstCall, names(body.replay.unreachedOfRound)]).toEqual([false, ["loop"]]);
  });

  test("the rows of an earlier format are found by no call without an id", async () => {
    const { journal } = await replaying([{ kind: undefined, seq: undefined, kept: true }], {
      round: { from: 5 },
    });
    expect(journal.old).toBeUndefined();
  });
});

test("without a checkpoint there is no set-up to pass, and without calls nothing to replay", async () => {
  expect((await replaying([{}])).body.replay.beforeFirstCall).toBe(false);
  expect((await replaying()).body.replay).toBeUndefined();
});

test("the calls of a step's function are given to its first run alone", async () => {
  const { journal } = await replaying([{ within: "1.0" }]);
  expect([journal.takeReplay("1.0"), journal.takeReplay("1.0")].map(Boolean)).toEqual([true, false]);
});

describe("in a try that began at 10", () => {
  const failed = (more) => ({ result: { ok: false, seq: 1, again: false, ...more } });

  test("a failure that stood is made again if the step around it is, and only then", async () => {
    const { loaded } = await replaying(
      [
        { n: 11, ...failed({ again: true }) },
        { n: 12, ...done(1) },
        { n: 13 },
        ...[11, 12, 13].map((n) => ({ n: n + 10, within: `${n}.0`, ...failed() })),
      ],
      { tryBeganSeq: 10 },
    );
    expect(loaded.slice(3).map(({ result }) => result !== undefined)).toEqual([false, true, true]);
  });

  test.each([
    ["a failure of this try stands", { seq: 10, ...failed({ again: true }) }, true],
    ["a failure of an earlier format is made again", { seq: 1, result: { ok: false } }, false],
    ["a failure that is kept in memory stands", { seq: 1, result: { ok: false, ending: {} } }, true],
  ])("%s", (_, entry, stands) =>
    expect(forThisTry({ tryBeganSeq: 10 }, entry, false).result !== undefined).toBe(stands),
  );

  test.each([
    [{}, true],
    [{ started: true }, false],
    [{ question: {} }, false],
  ])("the open call %j may be passed over without a divergence: %s", (fields, replaced) =>
    expect(forThisTry({ tryBeganSeq: 10 }, { seq: 1, ...fields }, false).replaced).toBe(replaced),
  );
});

test("a step that a try leaves running is saved, so that the next try finds it", async () => {
  const { journal, body } = await replaying();
  const [open, ended, outside] = [{}, done(1), {}].map((fields, n) =>
    journal.add({ kind: "step", n, ...fields }),
  );
  for (const call of [open, ended]) call.reach(body);
  for (const call of [open, ended, outside]) journal.noteOpen(call, never());
  const save = vi.spyOn(journal.storage, "save");
  journal.saveUnfinished();
  expect(save.mock.calls).toEqual([[open.key, open.entry, true]]);
});

describe("with a store", () => {
  const stored = (fields) => {
    const agent = bareAgent(fields);
    agent.session.persistence = {};
    return agent;
  };

  test.each([
    ["that a restart resumes", { resumable: true }, StoredEntries],
    ["that is never replayed, for its calls with an id", { replayable: false }, StoredEntries],
    ["that only a retry in this process replays", {}, EntriesInMemory],
  ])("the journal of an agent %s is kept where it is needed", (_, fields, kind) =>
    expect(new Journal(stored(fields)).storage).toBeInstanceOf(kind),
  );

  test("a retry writes its entries in its own name, and not in that of the failed agent", () => {
    const [failed, retry] = [stored({ resumable: true }), stored({ resumable: true })];
    failed.setJournal(new Journal(failed));
    takeOverJournal(retry, failed);
    expect(retry.journal).toBeUndefined();
  });
});

test("an agent that is done gives back the memory of its results", () => {
  const journal = new Journal(bareAgent());
  const result = { ok: true, ending: { value: "x".repeat(2000) } };
  journal.add({ kind: "step" }).save({ result });
  journal.release();
  expect(journal.agent.session.kept.bytesOf(result)).toBe(0);
});
