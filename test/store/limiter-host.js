// A worker whose runs each make one call at a limiter. It notes each call in the file `effects`, and ends with its stdin.
import { appendFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { startWorker } from "sealbox";

const { file, url, effects, limiter, name, callMs } = JSON.parse(process.argv[2]);
const store = file
  ? (await import("sealbox/sqlite")).sqliteStore(file)
  : (await import("sealbox/postgres")).postgresStore(url, { leaseMs: 3000 });
const note = (what) => appendFileSync(effects, `${what} ${name}\n`);

async function call() {
  note("start");
  await sleep(callMs);
  note("end");
}

const agents = { [name]: (ctx) => ctx.step("call", call, { limiter: "api" }) };
const worker = await startWorker({ store, agents, limiters: { api: limiter } });
await text(process.stdin);
await worker.stop();
await store.close();
