// Without a store, a journal is bounded by `keptBytes` and by counts.
import { describe, expect, test } from "vitest";
import { Journal } from "../../../src/runtime/journal/journal.ts";
import { EntriesInMemory, StoredEntries } from "../../../src/runtime/journal/storage.ts";
import { Kept } from "../../../src/util/kept.ts";
import { setup } from "../../support/harness.ts";
import { range } from "./site.ts";

const LARGE = "x".repeat(2000);
const entryOf = (n, ending = { value: LARGE }) => ({ n, result: { ok: "value" in ending, ending } });

describe("the bytes of a result stop counting", () => {
  test.each([
    ["when its entry is replaced", (entries) => entries.save("a", { n: 0 })],
    ["when its entry is deleted", (entries) => entries.save("a", undefined)],
    [
      "when 10,000 later entries have pushed it out",
      (entries) => range(10_000).map((n) => entries.save(`${n}`, { n })),
    ],
    ["when its agent is done", (entries) => entries.forget()],
  ])("%s", (_, act) => {
    const [kept, entry] = [new Kept(Infinity), entryOf(0)];
    const entries = new EntriesInMemory(kept);
    entries.save("a", entry);
    expect(kept.bytesOf(entry.result)).toBeGreaterThan(2000);
    act(entries);
    expect(kept.bytesOf(entry.result)).toBe(0);
  });
});

test("a large error that has no room is kept as its first words", async () => {
  const entries = new EntriesInMemory(new Kept(1));
  entries.save("a", entryOf(0, { error: Object.assign(new Error(LARGE.repeat(5)), { body: LARGE }) }));
  for (const n of range(4)) entries.save(`${n}`, entryOf(n));
  const { error } = (await entries.read("a")).result.ending;
  expect([error.code, error.message.length, error.body]).toEqual(["tool_failed", 2000, undefined]);
});

test("a next try reads the last round and what is kept, and nothing that was deleted", async () => {
  const entries = new EntriesInMemory(new Kept(1));
  for (const n of range(5)) entries.save(`${n}`, { n, kept: n === 0 });
  entries.save("4", undefined);
  expect((await entries.load(2)).map(([key]) => key)).toEqual(["0", "2", "3"]);
});

test("a stored journal of several pages is read whole", async () => {
  const rows = range(4096).map((seq) => ({ key: `${seq}`, seq, data: {} }));
  const loadPage = async (_, __, { seq, key }, limit) =>
    rows.filter((row) => row.seq > seq || (row.seq === seq && row.key > key)).slice(0, limit);
  expect((await new StoredEntries({}, { loadPage }).load(0)).map(([, { n }]) => n)).toEqual(range(4096));
});

describe("a call with an id", () => {
  function journal(limit = Infinity) {
    const kept = new Kept(limit);
    const agent = { session: { kept, seq: 1 }, ended: false };
    return { kept, agent, journal: new Journal(agent) };
  }

  test.each([
    ["its agent's journal is released", (own) => own.release()],
    ["4,096 later ones have pushed it out", (own) => range(4096).map((i) => own.shared.get(`${i}`))],
  ])("holds its result until %s", (_, act) => {
    const { kept, journal: own } = journal();
    own.storage.read = () => undefined;
    const shared = own.shared.get("a");
    own.shared.noteEnd(shared, LARGE);
    expect(kept.bytesOf(shared)).toBeGreaterThan(0);
    act(own);
    expect(kept.bytesOf(shared)).toBe(0);
  });

  test("that ends after its agent holds nothing", () => {
    const { kept, agent, journal: own } = journal();
    const shared = own.shared.get("a");
    agent.ended = true;
    own.shared.noteEnd(shared, LARGE);
    expect(kept.bytesOf(shared)).toBe(0);
  });

  test("is not run again once its result has gone from memory, and its repeat is told so", async () => {
    const { actor } = setup({ keptBytes: 1, policy: { mode: "allow" } });
    const [ctx, ran] = [await actor(), []];
    const once = (callId) => ctx.tool("T", {}, () => ran.push(callId) && LARGE, { callId });
    for (const callId of "abcdefgh") await once(callId);
    await expect(once("a")).rejects.toMatchObject({ code: "result_unavailable" });
    expect(ran).toHaveLength(8);
  });
});
