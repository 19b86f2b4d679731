import { execFileSync, spawn } from "node:child_process";
import { on } from "node:events";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { openRuntime, storeClient } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { check, median, message, nanosEach, scratchFile, tick } from "../measure.js";

const ANSWERS = 31;
const clock = () => Number(process.hrtime.bigint()) / 1e6;

function rawDatabase(file) {
  const db = new DatabaseSync(file, { timeout: 5000 });
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
  db.exec(
    "CREATE TABLE IF NOT EXISTS events (session INTEGER, seq INTEGER, envelope TEXT, PRIMARY KEY (session, seq)) WITHOUT ROWID",
  );
  return db;
}

export function rawInserts(batch) {
  const db = rawDatabase(scratchFile());
  const insert = db.prepare("INSERT INTO events VALUES (1, ?, ?)");
  const count = batch === 1 ? 500 : 100_000;
  let seq = 0;
  const commit = () => {
    db.exec("BEGIN IMMEDIATE");
    for (let i = 0; i < batch; i++)
      insert.run(++seq, JSON.stringify({ seq, at: Date.now(), message: message() }));
    db.exec("COMMIT");
  };
  return nanosEach(count, () => {
    for (let i = 0; i < count / batch; i++) commit();
  });
}

/** In bursts of 1,000, as the raw peer commits them. Each run ends with a seal, which waits for the commit. */
export async function durableSends() {
  const runtime = await openRuntime({ store: sqliteStore(scratchFile()) });
  const body = async (ctx) => {
    for (let i = 1; i <= 100_000; i++) if ((ctx.progress("working") ?? i) % 1000 === 0) await tick();
  };
  return nanosEach(100_000, () =>
    runtime.turn((turn) => turn.spawn(body, { id: `a${runtime.mailbox.seq}` }).result()),
  );
}

/** The other process of `answerLatency`. It says when it waits, and when each tool starts. */
export async function waitForAnswers(how, file) {
  if (how === "polling") {
    const db = rawDatabase(file);
    const last = db.prepare("SELECT count(*) AS count FROM events");
    for (let seen = 0; seen < ANSWERS; seen++) {
      process.send({});
      while (last.get().count === seen) await sleep(100);
      process.send({ started: clock() });
    }
    // The driver closes a database that nothing refers to any more.
    return sleep(1000).then(() => db.close());
  }
  const runtime = await openRuntime({ store: sqliteStore(file) });
  runtime.mailbox.subscribe(({ message: { request } }) => process.send({ id: request.id }), {
    kinds: ["request_opened"],
  });
  runtime.spawn(async (ctx) => {
    for (let i = 0; i < ANSWERS; i++)
      await ctx.tool("T", i, () => process.send({ started: clock() }), { callId: "c" });
  });
  return sleep(60_000);
}

export async function answerLatency(how) {
  const file = scratchFile();
  const db = how === "polling" ? rawDatabase(file) : undefined;
  const raw = db?.prepare("INSERT INTO events VALUES (1, ?, 'allow')");
  const client = raw || storeClient(sqliteStore(file));
  const args = [
    path.join(import.meta.dirname, "../child.js"),
    "store",
    "waitForAnswers",
    JSON.stringify(how),
    JSON.stringify(file),
  ];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "inherit", "ipc"] });
  const latencies = [];
  let answeredAt = 0;
  for await (const [{ id, started }] of on(child, "message")) {
    if (started && latencies.push(started - answeredAt) === ANSWERS) break;
    if (started) continue;
    // Spread evenly over the polling period.
    await sleep(20 + (100 * latencies.length) / ANSWERS);
    answeredAt = clock();
    if (raw) raw.run(latencies.length);
    else check((await client.inbox.answer(id, { behavior: "allow" })).ok, true);
  }
  child.kill();
  // Until here, so that it is not collected, which would close it.
  db?.close();
  return median(latencies);
}

export async function idle() {
  const file = scratchFile();
  (await openRuntime({ store: sqliteStore(file) })).spawn((ctx) => ctx.permit({ tool: "T" }));
  void (async () => {
    for await (const _ of storeClient(sqliteStore(file)).session("default").events());
  })();
  // V8 tidies its heap once, some seconds after a process goes quiet.
  await sleep(12_000);
  const before = process.cpuUsage();
  await sleep(8000);
  const { user, system } = process.cpuUsage(before);
  return (100 * (user + system)) / 8e6;
}

/** 100 agents share the events, one in a hundred of which is a model call. The owner then dies without a last snapshot. */
export async function reopen(events) {
  const file = scratchFile();
  const store = sqliteStore(file);
  async function work(ctx) {
    for (let i = 1; i <= events / 100; i++) {
      if (i % 100) ctx.progress("working");
      else
        await (ctx.usage({
          route: { provider: "p", model: "m" },
          usage: { input_tokens: 9, output_tokens: 1 },
          cost_usd: 0.01,
        }) ?? tick());
    }
    await ctx.checkpoint("done");
    await ctx.interrupt("idle");
  }
  const first = await openRuntime({ store, agents: { work }, onError() {} });
  await Promise.all(Array.from({ length: 100 }, () => first.spawn("work").wait()));
  await first.turn(() => {});
  await store.close();
  const times = [];
  for (let run = 0; run < 5; run++) {
    const start = clock();
    const again = sqliteStore(file);
    check(
      (await openRuntime({ store: again, agents: { work }, onError() {} })).meter.total().calls,
      events / 100,
    );
    times.push(clock() - start);
    await again.close();
  }
  return median(times);
}

export async function start(what) {
  const file = scratchFile();
  const runtime = await openRuntime({ store: sqliteStore(file) });
  await runtime.turn(() => runtime.inbox.open({ kind: "approval", tool: "T" }));
  const args =
    what === "node"
      ? ["-e", "0"]
      : [path.join(import.meta.dirname, "../../dist/cli/main.js"), "inbox", "--store", file];
  return nanosEach(1e6, () => execFileSync(process.execPath, args, { stdio: "ignore" }), { runs: 7 });
}
