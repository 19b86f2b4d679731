import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { startWorker, storeClient } from "sealbox";
import { manualClock } from "sealbox/testing";
import { connect, now, withHost, withStore } from "../hosts.js";
import { check, median } from "../measure.js";

const YEARLY = { cron: "0 0 1 1 *", agent: "job" };
const YEAR_MS = 366 * 86_400_000;
const IDLE_SECONDS = 4;
const FIRINGS = 5;
const CALLERS = 100;

/** Schedules that are not due for a year, as copies of one. */
async function fill(kind, store, sql, count) {
  await storeClient(store, { clock: manualClock(Date.now() + YEAR_MS) }).schedules.put("model", YEARLY);
  await sql(`WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ${count})
    INSERT INTO schedules SELECT scope, 'copy ' || n, version, due_at + n, last_session, data FROM schedules, copies`);
  await sql(kind === "SQLite" ? "PRAGMA wal_checkpoint(TRUNCATE)" : "VACUUM ANALYZE schedules");
  if (kind !== "SQLite") await sql("CHECKPOINT");
}

/** A worker in a process of its own. It tells how long after a full second each run starts, and its idle CPU when asked. */
export async function host(where) {
  await startWorker({ store: connect(where), agents: { job: () => void process.send(Date.now() % 1000) } });
  process.on("message", async () => {
    const before = process.cpuUsage();
    await sleep(IDLE_SECONDS * 1000);
    const { user, system } = process.cpuUsage(before);
    process.send((user + system) / 1000 / IDLE_SECONDS);
  });
  process.send("ready");
  await once(process, "disconnect");
}

/** Beside `count` schedules: a worker's idle `cpu` in ms a second, or the `delay` in ms from a due time to its run's body. */
export const among = (kind, what, count) =>
  withStore(kind, async (where, sql) => {
    const store = connect(where);
    await fill(kind, store, sql, count);
    const figure = await withHost("schedules", "host", where, async (worker) => {
      if (what === "cpu") {
        await sleep(1500);
        worker.send(what);
        return worker.next();
      }
      await storeClient(store).schedules.put("often", { cron: "* * * * * *", agent: "job" });
      const delays = [];
      while (delays.length <= FIRINGS) delays.push(await worker.next());
      return median(delays.slice(1));
    });
    await store.close();
    return figure;
  });

async function callAll(count, call) {
  let next = 0;
  const caller = async () => {
    while (next < count) await call(`run ${next++}`);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

/** Microseconds for each of `count` runs to start on one worker, if they are all `due` at once or are `enqueued` by 100 callers. */
export const burst = (kind, how, count) =>
  withStore(kind, async (where) => {
    const store = connect(where);
    const lastYear = storeClient(store, { clock: manualClock(Date.now() - YEAR_MS) });
    // Either way, the code of an enqueue has run as often before.
    const ahead = how === "due" ? lastYear : storeClient(store, { clock: manualClock(Date.now() + YEAR_MS) });
    await callAll(count, (name) => ahead.schedules.put(name, YEARLY));
    let [started, allStarted] = [0, undefined];
    const done = new Promise((resolve) => (allStarted = resolve));
    const began = now();
    const worker = await startWorker({
      store,
      agents: { job: () => void (++started === count && allStarted()) },
    });
    const client = storeClient(store);
    if (how === "enqueued") await callAll(count, (name) => client.session(name).enqueue("job"));
    await done;
    const micros = ((now() - began) * 1000) / count;
    await worker.stop();
    await store.close();
    check(started, count);
    return micros;
  });
