import { openRuntime, storeClient } from "sealbox";
import { expect, test } from "vitest";
import { versionKey } from "../../src/store/versions.ts";
import { claimOne } from "../support/stored.ts";

const FIXTURES = ["format-1", "format-1-mid-run", "format-2-mid-run"];

/** What formats 1 and 2 send to take a session, and to read, write and delete a record, less the parts that differ by store. */
const OLD_STATEMENTS = [
  "UPDATE $schema.sessions SET commits = 0, owner = 'old', brief = false",
  "SELECT session, kind, key, state, agent, at, seq, data FROM $schema.records",
  `INSERT INTO $schema.records VALUES ('default', 'killed', 'command', 'c', 'posted', '', 0, 0, '{}')
     ON CONFLICT (scope, kind, key, session) DO NOTHING`,
  "DELETE FROM $schema.records WHERE kind = 'command' AND key = 'c'",
];

/**
 * `copyOf(name)` gives `{ open, sql }` for a copy of that fixture, or for an empty store without a name. `sql`
 * stands for another process. `layout` is a query for the tables' columns, indexes and triggers.
 */
export function migrationTests(copyOf, layout) {
  test.each(FIXTURES)("%s ends up with the tables of a new store", async (name) => {
    const layoutOf = async ({ open, sql }) => {
      await open().orphans();
      return sql(layout);
    };
    const expected = await layoutOf(await copyOf());
    expect(expected.length).toBeGreaterThan(60);
    expect(await layoutOf(await copyOf(name))).toEqual(expected);
  });

  test.each(FIXTURES)(
    "a process that had %s open loses its sessions, and can take or write nothing",
    async (name) => {
      const { open, sql } = await copyOf(name);
      for (const statement of OLD_STATEMENTS) await sql(statement);
      await open().orphans();
      // A commit is written only while its session has an owner.
      expect(await sql("SELECT id FROM $schema.sessions WHERE owner IS NOT NULL")).toEqual([]);
      for (const statement of OLD_STATEMENTS) await expect(sql(statement)).rejects.toThrow(/column/);
    },
  );

  test("a run that format 2 left is claimed only with its version", async () => {
    const { open, sql } = await copyOf("format-2-waiting");
    await sql("UPDATE $schema.sessions SET due_at = CASE session WHEN 'tools' THEN 0 END, needs = '[]'");
    await sql(`UPDATE $schema.records SET data = '{"parent_id":"root","name":"order","version":20270102}'
      WHERE session = 'tools' AND kind = 'agent' AND key = 'tools'`);
    const store = open();
    const claim = (version) =>
      claimOne(store, { now: 1, names: [], versions: { [versionKey("order")]: version } });
    expect(await claim(20270101)).toEqual({ nextAt: undefined });
    expect((await claim(20270102)).ref.session).toBe("tools");
  });

  test("the spend of format 1 counts towards its scope's days", async () => {
    const store = (await copyOf("format-1")).open();
    expect(await store.spentOnDays("default", 0, 1e6)).toBe(0.5e9);
  });

  test("the spend that format 2 had yet to count is added to what it had counted", async () => {
    const { open, sql } = await copyOf("format-2-waiting");
    await sql("DELETE FROM $schema.spend WHERE session = 'loop' AND seq < 10");
    await sql("UPDATE $schema.sessions SET spend_seq = 0 WHERE session = 'loop'");
    const client = storeClient(open());
    expect((await client.cost({ session: "loop" })).total).toMatchObject({ calls: 8, input_tokens: 404 });
    expect(await client.session("loop").summary()).toMatchObject({ status: "scheduled" });
  });

  test.each([
    ["is missing", "DELETE FROM $schema.events"],
    ["is no JSON", "UPDATE $schema.events SET envelope = '{'"],
  ])("a log of format 1 in which an event %s does not keep the others from opening", async (_, damage) => {
    const { open, sql } = await copyOf("format-1-mid-run");
    await sql(
      `${damage} WHERE seq = 2 AND session_id = (SELECT id FROM $schema.sessions WHERE session = 'finished')`,
    );
    const store = open();
    const client = storeClient(store);
    expect((await client.sessions()).map(({ label, status }) => [label, status])).toEqual([
      ["(damaged)", "failed"],
      ["answered", "interrupted"],
      ["lead", "died"],
    ]);
    await expect(openRuntime({ store, session: "finished" })).rejects.toThrow();
    await client.session("finished").delete();
    expect(await client.sessions()).toHaveLength(2);
  });

  test("a migration that fails leaves the store in its old format", async () => {
    const { open, sql } = await copyOf("format-1-mid-run");
    await sql("CREATE TABLE $schema.unfolded (taken integer)");
    await expect((async () => open().orphans())()).rejects.toThrow(/already exists/);
    for (const statement of OLD_STATEMENTS) await sql(statement);
    await sql("DROP TABLE $schema.unfolded");
    expect(await storeClient(open()).sessions()).toHaveLength(3);
  });
}
