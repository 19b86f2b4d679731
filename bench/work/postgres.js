import { fork } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import pg from "pg";
import { openRuntime } from "sealbox";
import { postgresStore } from "sealbox/postgres";
import { givenOrNewServer } from "../../test/postgres/server.js";
import { check, message, nanosEach, tick } from "../measure.js";

const UNITS = { sends: 200_000, raw: 200_000, checkpoints: 20_000, rawCommits: 8000 };
const RUNS = { warm: 1, runs: 3 };
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

/** Each `work` prepares one process, and gives the function that does `count` units durably. */
const work = {
  /** A process sends 1,000 events in each turn of its event loop, as the raw peer batches them. */
  async sends({ url, schema, index, sessions }, each) {
    const store = postgresStore(url, { schema });
    const agents = await times(sessions, async (i) => {
      const runtime = await openRuntime({ store, session: `${index}-${i}` });
      const ctx = await new Promise((started) =>
        runtime.spawn((own) => new Promise(() => started(own)), { id: "a" }),
      );
      return { runtime, ctx };
    });
    const send = async (ctx, count) => {
      for (let i = 1; i <= count; i++)
        if ((ctx.progress("working") ?? i) % (1000 / sessions) === 0) await tick();
    };
    // A turn ends with a seal, which waits for the commit.
    return (count) =>
      Promise.all(
        agents.map(({ runtime, ctx }) => runtime.turn(() => (each ?? send)(ctx, count / sessions))),
      );
  },
  checkpoints: (job) =>
    work.sends(job, async (ctx, count) => {
      for (let i = 0; i < count; i++) await ctx.checkpoint(i);
    }),
  /** The same table and the same kind of statement, with no fence. Two batches are under way at a time. */
  async raw({ url, schema, index }, batch = 1000, lanes = 2) {
    const pool = new pg.Pool({ connectionString: url });
    const insert = `INSERT INTO ${schema}.events SELECT $1, unnest($2::bigint[]), unnest(string_to_array($3, chr(10)))`;
    let seq = 0;
    return (count) =>
      times(lanes, async () => {
        for (let done = 0; done < count / lanes; done += batch) {
          const seqs = Array.from({ length: batch }, () => ++seq);
          const envelopes = seqs.map((each) =>
            JSON.stringify({ seq: each, at: Date.now(), message: message() }),
          );
          await pool.query(insert, [index, `{${seqs}}`, envelopes.join("\n")]);
        }
      });
  },
  rawCommits: (job) => work.raw(job, 1, 4),
};

/** One of the processes of `withHosts`. */
export async function host(job) {
  const run = await work[job.name](job);
  process.on("message", async (count) => process.send((await run(count)) && "done")).send("ready");
  await once(process, "disconnect");
  return 0;
}

async function withHosts(name, processes, sessions, use) {
  const server = await givenOrNewServer();
  const [url, schema] = [server.url, `bench_${process.pid}`];
  const store = postgresStore(url, { schema });
  const admin = new pg.Client(url);
  try {
    await Promise.all([store.orphans().then(() => store.close()), admin.connect()]);
    const hosts = await times(processes, async (index) => {
      const job = JSON.stringify({ name, url, schema, index, sessions: sessions / processes });
      const child = fork(path.join(import.meta.dirname, "../child.js"), ["postgres", "host", job], {
        stdio: ["ignore", "ignore", "inherit", "ipc"],
      });
      await once(child, "message");
      return child;
    });
    const all = () =>
      Promise.all(hosts.map((child) => child.send(UNITS[name] / processes) && once(child, "message")));
    const count = async (from) =>
      Number((await admin.query(`SELECT count(*) FROM ${from.replace("$schema", schema)}`)).rows[0].count);
    const figure = await use(all, count);
    await Promise.all(hosts.map((child) => once(child, "exit", child.disconnect())));
    await admin.query(`DROP SCHEMA ${schema} CASCADE`);
    return figure;
  } finally {
    await admin.end();
    await server.remove();
  }
}

export const load = (name, processes, sessions) =>
  withHosts(name, processes, sessions, async (all, count) => {
    const nanos = await nanosEach(UNITS[name], all, RUNS);
    const stored = await count(`$schema.events WHERE envelope ~ '"(progress|checkpointed)"'`);
    check(stored, (RUNS.warm + RUNS.runs) * UNITS[name]);
    return nanos;
  });

export const connections = (sessions) =>
  withHosts("checkpoints", 4, sessions, async (all, count) => {
    await all();
    return count("pg_stat_activity WHERE application_name = 'sealbox'");
  });
