import { DatabaseSync } from "@photostructure/sqlite";
import { storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { expect, test } from "vitest";
import { storedFile } from "../support/stored.ts";
import { expectFormat1ToBeFenced } from "./mid-run.ts";
import { storedTests } from "./stored.ts";

storedTests((name) => sqliteStore(storedFile(name)));

test("a format 1 process that is still running keeps its sessions, and cannot take one of format 2", () => {
  const file = storedFile("format-1-mid-run");
  const old = new DatabaseSync(file);
  const claim =
    old.prepare(`INSERT INTO sessions (scope, session, generation, owner, brief, created_at, updated_at) VALUES ('default', ?, 1, 'old', 0, 0, 0)
      ON CONFLICT DO UPDATE SET generation = generation + 1, commits = 0, owner = excluded.owner, brief = excluded.brief RETURNING *`);
  const release = old.prepare("UPDATE sessions SET owner = NULL WHERE session = ?");
  return expectFormat1ToBeFenced(
    sqliteStore(file),
    async (session) => claim.get(session),
    (session) => release.run(session),
  ).finally(() => old.close());
});

test("T4 the commit of a format 1 process that is still running renews its session's summary", async () => {
  const file = storedFile("format-1-mid-run");
  const [store, old] = [sqliteStore(file), new DatabaseSync(file)];
  const client = storeClient(store);
  const { seq } = (await client.sessions({ status: "completed", search: "finished" }))[0];
  const envelope = {
    seq: seq + 1,
    at: 0,
    message: { kind: "child_spawned", parent_id: "root", child_id: "late" },
  };
  old
    .prepare("INSERT INTO events SELECT id, ?, ? FROM sessions WHERE session = 'finished'")
    .run(seq + 1, JSON.stringify(envelope));
  old.exec("UPDATE sessions SET seq = seq + 1 WHERE session = 'finished'");
  expect(await client.sessions({ status: "died", search: "finished" })).toMatchObject([
    { counts: { pending: 1 } },
  ]);
  old.close();
  await store.close();
});
