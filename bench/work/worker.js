import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { openRuntime, startWorker, storeClient } from "sealbox";
import { connect, now, withHost, withStore } from "../hosts.js";
import { check, heapMegabytes, median } from "../measure.js";

const ALLOW = { behavior: "allow" };
const SUMMARY = "summary, state, search, pending, notifications, expires_at";
const ANSWERS = 100;
const IDLE_SECONDS = 10;

/** Its request expires in a month, so every waiting session has a due time too. */
const agents = {
  order: (ctx) =>
    ctx.tool("Charge", {}, () => void process.send(now()), { callId: "charge", timeoutMs: 30 * 86_400_000 }),
};

async function pending(client, count, session) {
  for (;;) {
    const list = await client.inbox.list({ session, status: "pending" });
    if (list.length >= count) return list;
    await sleep(5);
  }
}

/** Has a worker leave one session waiting, and copies its rows to make `count` of them. Gives the id of the nth's request. */
async function fill(store, sql, count) {
  const client = storeClient(store);
  const worker = await startWorker({ store, agents });
  await client.session("model").enqueue("order", { id: "a" });
  const [{ id }] = await pending(client, 1);
  await worker.stop();
  const copy = (column) =>
    `replace(replace(${column}, '"model"', '"' || s.session || '"'), '${id}', '${id}' || s.session)`;
  await sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count - 1})
    INSERT INTO sessions (scope, session, seq, generation, owner_is_temporary, created_at, updated_at, due_at, needs, ${SUMMARY})
      SELECT scope, 's' || i, seq, generation, owner_is_temporary, created_at, updated_at, due_at + i, needs, ${SUMMARY} FROM sessions, n;
    INSERT INTO events SELECT s.id, e.seq, ${copy("envelope")} FROM sessions s CROSS JOIN events e WHERE s.session <> 'model';
    INSERT INTO records SELECT r.scope, s.session, kind, ${copy("row_key")}, r.state, agent, at, r.seq, ${copy("data")}
      FROM sessions s CROSS JOIN records r WHERE s.session <> 'model';
    INSERT INTO agent_records SELECT s.id, at, r.seq, kind, row_key, r.state, agent, r.scope, ${copy("data")}
      FROM sessions s CROSS JOIN agent_records r WHERE s.session <> 'model'`);
  check((await store.orphans()).length, count);
  return (n) => `${id}s${n}`;
}

export async function host({ idleMs, ...where }) {
  await startWorker({ store: connect(where), agents, idleMs });
  process.on("message", async (what) => {
    if (what === "heap") return process.send(heapMegabytes());
    const before = process.cpuUsage();
    await sleep(IDLE_SECONDS * 1000);
    const { user, system } = process.cpuUsage(before);
    process.send((user + system) / 1000 / IDLE_SECONDS);
  });
  process.send("ready");
  await once(process, "disconnect");
}

async function answerTimes(client, worker, requestOf) {
  const times = [];
  for (let i = 0; i < ANSWERS; i++) {
    const id = await requestOf(i);
    await sleep(25);
    const start = now();
    const [started, { ok }] = await Promise.all([worker.next(), client.inbox.answer(id, ALLOW)]);
    check(ok, true);
    times.push(started - start);
  }
  return median(times.slice(ANSWERS / 2));
}

/** With `count` sessions waiting: the worker's `heap` in MB, its idle `cpu` in ms a second, or the ms from an `answer` to the tool. */
export const waiting = (kind, what, count) =>
  withStore(kind, async (where, sql) => {
    const store = connect(where);
    const requestOf = await fill(store, sql, count);
    // The copying must not be what the disk is busy with.
    await sql(
      kind === "SQLite"
        ? "PRAGMA wal_checkpoint(TRUNCATE)"
        : "VACUUM ANALYZE sessions, events, records, agent_records",
    );
    if (kind !== "SQLite") await sql("CHECKPOINT");
    const figure = await withHost("worker", "host", where, async (worker) => {
      if (what === "answer")
        return answerTimes(storeClient(store), worker, (i) =>
          requestOf(1 + Math.floor((i * (count - 1)) / ANSWERS)),
        );
      await sleep(2000);
      worker.send(what);
      return worker.next();
    });
    await store.close();
    return figure;
  });

/** The same answer, to a session that its worker still holds. */
export const live = (kind) =>
  withStore(kind, async (where) => {
    const store = connect(where);
    const client = storeClient(store);
    const figure = await withHost("worker", "host", { ...where, idleMs: 1e9 }, (worker) =>
      answerTimes(client, worker, async (i) => {
        await client.session(`s${i}`).enqueue("order");
        return (await pending(client, 1, `s${i}`))[0].id;
      }),
    );
    await store.close();
    return figure;
  });

/** Milliseconds for an answer to a suspended session in which `count` agents each wait for one. */
export const ownerless = (kind, count) =>
  withStore(kind, async (where) => {
    const store = connect(where);
    const client = storeClient(store);
    const runtime = await openRuntime({ store, agents, maxAgents: count });
    for (let i = 0; i < count; i++) runtime.spawn("order", { id: `a${i}` });
    const requests = await pending(client, count);
    await runtime.suspend();
    const times = [];
    for (let i = 0; i < ANSWERS; i++) {
      const start = now();
      check((await client.inbox.answer(requests[(i * count) / ANSWERS].id, ALLOW)).ok, true);
      times.push(now() - start);
    }
    await store.close();
    return median(times);
  });
