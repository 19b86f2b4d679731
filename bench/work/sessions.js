import { openRuntime, storeClient } from "sealbox";
import { connect, withStore } from "../hosts.js";
import { check, median } from "../measure.js";

const PAGE = 50;
const READS = 200;
const COPIED =
  "seq, generation, owner_is_temporary, created_at, updated_at, due_at, summary, state, pending, notifications";

const READ = {
  page: async (client) => (await client.sessions({ order: "newest", limit: PAGE })).length,
  failed: async (client) =>
    (await client.sessions({ status: "failed", order: "newest", limit: PAGE })).length,
  search: async (client) =>
    (await client.sessions({ search: "nowhere", order: "newest", limit: PAGE })).length,
  overview: async (client) => (await client.overview()).sessions,
};

/** The ms that one read takes among `count` ended sessions, of which only the oldest page has failed. */
export const read = (kind, what, count) =>
  withStore(kind, async (where, sql) => {
    const store = connect(where);
    const copies = { failed: PAGE - 1, completed: count - PAGE - 1 };
    for (const [session, more] of Object.entries(copies)) {
      const runtime = await openRuntime({ store, session });
      await runtime.spawn(() => (session === "failed" ? Promise.reject(new Error("no")) : "done")).wait();
      await runtime.close();
      await sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${more})
        INSERT INTO sessions (scope, session, search, ${COPIED})
          SELECT scope, session || i, search || i, ${COPIED} FROM sessions, n WHERE session = '${session}'`);
    }
    if (kind !== "SQLite") await sql("VACUUM ANALYZE sessions");
    const client = storeClient(store);
    const times = [];
    for (let i = 0; i < READS; i++) {
      const start = performance.now();
      const found = await READ[what](client);
      times.push(performance.now() - start);
      check(found, { search: 0, overview: count }[what] ?? PAGE);
    }
    await store.close();
    return median(times);
  });
