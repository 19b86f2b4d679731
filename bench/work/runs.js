// Short runs, each enqueued in a session of its own, from the enqueue to the stored end.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "@hono/node-server";
import { startWorker, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { connect, now, peers, withHost, withStore } from "../hosts.js";
import { check, median } from "../measure.js";

const CONCURRENCY = 100;
const CALLERS = 100;
const ENDED = "SELECT count(*) FROM sessions WHERE scope = 'default' AND state = 'completed'";
const HAS_ENDED =
  "SELECT count(*) FILTER (WHERE state = 'completed') FROM sessions WHERE scope = 'default' AND session = $1";

function work(store, { steps, step, concurrency }) {
  const job = async (ctx) => {
    for (let i = 0; i < steps; i++) await ctx.step(`step ${i}`, () => step(i));
    return ctx.input;
  };
  return startWorker({ store, agents: { job }, maxSessions: concurrency });
}

async function overHttp(client) {
  const token = crypto.randomUUID();
  const server = serve({ fetch: createApp({ client, token }).fetch, hostname: "127.0.0.1", port: 0 });
  await once(server, "listening");
  return httpClient(`http://127.0.0.1:${server.address().port}`, { token });
}

async function ours({ http, processes, waits, ...job }) {
  const store = connect(job);
  // The first call sets the store up.
  await store.orphans();
  const worker = processes ? undefined : await work(store, job);
  const client = http ? await overHttp(storeClient(store)) : storeClient(store);
  const enqueue = async (input) => {
    const session = client.session(crypto.randomUUID());
    const id = await session.enqueue("job", { input });
    if (waits) await session.wait(id);
    return session.name;
  };
  return { enqueue, ended: ENDED, hasEnded: HAS_ENDED, stop: worker?.stop };
}

/** One of several worker processes. */
export async function workerHost(job) {
  await work(connect(job), { ...job, step: async (i) => ({ i }) });
  process.send("ready");
  await once(process, "disconnect");
}

const withWorkers = (count, job, use) =>
  count === 0 ? use() : withHost("runs", "workerHost", job, () => withWorkers(count - 1, job, use));

/** Copies the session that `where` picks, with its events and rows, under new names and agents' ids. */
async function copySession(sql, where, count, change = "") {
  const copies = `generate_series(1, ${count}) n`;
  const own = (text) =>
    `replace(${text}, (SELECT row_key FROM agent_records WHERE session_id = (SELECT id FROM model) AND kind = 'agent' AND state <> 'host'), 'agent_' || left(md5(c.session), 12))`;
  await sql(`CREATE TEMP TABLE model AS SELECT * FROM sessions WHERE ${where} LIMIT 1;
    CREATE TEMP TABLE copies AS SELECT model.*, n FROM model, ${copies};
    UPDATE copies SET id = nextval(pg_get_serial_sequence('sessions', 'id')), session = md5(session || n) ${change};
    ALTER TABLE copies DROP COLUMN n;
    INSERT INTO sessions OVERRIDING SYSTEM VALUE SELECT * FROM copies;
    INSERT INTO events SELECT c.id, e.seq, ${own("envelope")} FROM copies c, events e WHERE session_id = (SELECT id FROM model);
    INSERT INTO agent_records SELECT c.id, at, r.seq, kind, ${own("row_key")}, r.state, ${own("agent")}, r.scope, ${own("data")}
      FROM copies c, agent_records r WHERE session_id = (SELECT id FROM model) ORDER BY c.id;
    DROP TABLE model, copies; ANALYZE`);
}

/** Sessions that have ended, and a backlog of an agent that the worker does not know. */
async function fill(sql, where, { past, backlog }) {
  if (past) await copySession(sql, "state = 'completed'", past, ", state = 'cancelled'");
  if (backlog) {
    await storeClient(connect(where)).session("backlog").enqueue("unknown");
    await copySession(sql, "session = 'backlog'", backlog);
  }
  // A store that grew over time has been vacuumed, and the server would do that now, during the runs.
  await sql("VACUUM sessions, events, agent_records");
}

/** Calls `use` with a queue whose worker is up. `all(count, callers)` enqueues that many runs and waits for their stored ends. */
function withQueue(name, { store = "PostgreSQL", steps = 3, processes = 0, http, waits, url }, use) {
  return withStore(
    store,
    async (where, sql, count) => {
      let [made, started, lastStep] = [0, 0, () => {}];
      const step = async (i) => {
        if (++made === started * steps) lastStep();
        return { i };
      };
      const job = { ...where, steps, concurrency: CONCURRENCY / (processes || 1) };
      const start = name === "sealbox" ? ours : (await peers("runs")).queues[name];
      const { enqueue, ended, hasEnded, stop } = await start({ ...job, step, http, processes, waits });
      const all = async (runs, callers) => {
        let [left, last] = [runs];
        started += runs;
        const stepped = processes || new Promise((resolve) => (lastStep = resolve));
        const call = async () => {
          while (left-- > 0) last = await enqueue({ order: left });
        };
        await Promise.all([stepped, ...Array.from({ length: callers }, call)]);
        // To count all runs again and again would hold up a lone one.
        const [wanted, ...query] = runs === 1 ? [1, hasEnded, [last]] : [started, ended];
        while ((await count(...query)) < wanted) if (processes && runs > 1) await sleep(20);
        if (!processes) check(made, started * steps);
      };
      return withWorkers(processes, job, () => use({ all, sql, count, where })).finally(stop);
    },
    url,
  );
}

/** What each of `runs` runs from 100 callers costs. */
async function measure({ all, count, where }, runs) {
  const read = async () => ({
    µs: now() * 1000,
    ...(where.url && {
      "write transactions": await count("SELECT pg_snapshot_xmax(pg_current_snapshot())"),
      "KB of WAL": (await count("SELECT pg_current_wal_insert_lsn() - '0/0'")) / 1000,
    }),
  });
  const before = await read();
  await all(runs, CALLERS);
  return Object.fromEntries(
    Object.entries(await read()).map(([key, value]) => [key, (value - before[key]) / runs]),
  );
}

/** Milliseconds for one run on an idle worker. */
async function oneAtATime({ all }) {
  const times = [];
  for (let i = 0; i < 40; i++) {
    // At no fixed point of a peer's polling.
    await sleep(20 + (i % 10));
    const start = now();
    await all(1, 1);
    times.push(now() - start);
  }
  return median(times);
}

/** A worker stays up, so it is measured once `warm` runs have had its code compiled. */
export const costs = (name, { runs = 5000, warm = runs, ...options }) =>
  withQueue(name, options, async (queue) => {
    await queue.all(warm, CALLERS);
    return measure(queue, runs);
  });

export const throughput = async (name, options) => (await costs(name, options)).µs;

export const latency = (name, options) =>
  withQueue(name, options, async (queue) => {
    await queue.all(2000, 10);
    return oneAtATime(queue);
  });

/**
 * How much longer runs take in a filled store than in a new one on the same server. The two take turns, so that both
 * meet the same moods of the machine. The time begins at a checkpoint, after which the server logs whole pages again.
 */
export const filled = (options) =>
  withQueue("sealbox", {}, (small) =>
    withQueue("sealbox", { url: small.where.url }, async (full) => {
      await full.all(1, 1);
      await fill(full.sql, full.where, options);
      for (const queue of [small, full]) await queue.all(5000, CALLERS);
      await full.sql("CHECKPOINT");
      const ratio = async (time) => {
        const sums = [0, 0];
        for (let round = 0; round < 5; round++)
          for (const [i, queue] of [small, full].entries()) sums[i] += await time(queue);
        return sums[1] / sums[0];
      };
      const throughput = await ratio(async (queue) => (await measure(queue, 3000)).µs);
      return { throughput, latency: await ratio(oneAtATime) };
    }),
  );

/** Microseconds for each of 2,000 runs that a worker takes from a backlog of this size, after 1,000 to warm up. */
export const draining = (backlog) =>
  withStore("PostgreSQL", async (where, sql) => {
    const store = connect(where);
    await storeClient(store).session("backlog").enqueue("job");
    await copySession(sql, "session = 'backlog'", backlog);
    await sql("CHECKPOINT");
    let [made, start, worker] = [0, 0];
    const micros = await new Promise((resolve, reject) => {
      const step = async (i) => {
        if (++made === 3 * 1000) start = now();
        if (made === 3 * 3000) resolve(((now() - start) * 1000) / 2000);
        return { i };
      };
      worker = work(store, { steps: 3, step, concurrency: CONCURRENCY });
      worker.catch(reject);
    });
    await (await worker).stop();
    return micros;
  });
