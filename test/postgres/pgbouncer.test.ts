import { openRuntime, storeClient } from "sealbox";
import { postgresStore } from "sealbox/postgres";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { ALLOW } from "../support/harness.ts";
import { postgres, sql } from "../support/postgres.ts";
import { claimOne } from "../support/stored.ts";
import { startPgBouncer } from "./pgbouncer.js";

async function pooler(...settings) {
  const { url, remove } = await startPgBouncer(inject("postgresDirect"), ...settings);
  onTestFinished(remove);
  return url;
}

test("two hosts share one server connection, hear of each other's changes, and leave nothing on it", async () => {
  const url = await pooler("min_pool_size = 1", "default_pool_size = 1");
  const connect = postgres(url);
  const runtime = await openRuntime({ store: connect() });
  const client = storeClient(connect());
  for (let i = 0; i < 3; i++) {
    const permit = runtime.spawn((ctx) => ctx.permit({ tool: "T" }));
    const { id } = await vi.waitUntil(async () => (await client.inbox.list({ status: "pending" }))[0], {
      timeout: 60_000,
    });
    expect([(await client.inbox.answer(id, ALLOW)).ok, (await permit.result()).behavior]).toEqual([
      true,
      "allow",
    ]);
  }
  await runtime.close();
  expect(
    await sql(
      url,
      `SELECT pg_listening_channels() UNION ALL SELECT name FROM pg_prepared_statements
       UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
       UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'`,
    ),
  ).toEqual([]);
});

test("a worker's claim that a paused pooler held back takes no session whose lease ran out meanwhile", async () => {
  const url = await pooler();
  const admin = (command) => sql(Object.assign(new URL(url), { pathname: "pgbouncer" }).href, command);
  const connect = postgres(inject("postgresDirect"));
  const [owner, worker] = [0, 1].map(() => connect({ leaseMs: 3_600_000 }, url));
  const lease = await owner.claim({ scope: "x", session: "s" }, { create: true, temporary: false });
  await lease.commit({ number: 1, events: [], rows: [], purge: [], due: { at: 0, needs: [], deaths: 0 } });
  const take = async () => (await claimOne(worker, { now: 1, names: [] })).ref?.session;
  expect(await take()).toBeUndefined();

  await admin("PAUSE");
  const heldBack = take();
  await vi.waitUntil(async () => (await admin("SHOW POOLS")).some(({ cl_waiting }) => cl_waiting > 0), {
    timeout: 60_000,
  });
  await connect.sql("UPDATE $schema.owners SET seen_at = now(), lease = '0'");
  await admin("RESUME");
  expect(await heldBack).toBeUndefined();
  expect(await vi.waitUntil(take, { timeout: 60_000 })).toBe("s");
});

test.each([
  ["password", "wrong", "refused the login"],
  ["username", "nobody", "refused the login"],
  ["pathname", "/other", "does not exist"],
])("a wrong %s is named as the cause", async (part, value, words) => {
  const store = postgresStore(Object.assign(new URL(await pooler()), { [part]: value }).href);
  await expect(store.orphans()).rejects.toThrow(words);
  await store.close();
});
