import { Worker } from "node:worker_threads";
import { noop } from "../../util/errors.ts";
import { findInstalled } from "../installed.ts";
import type { Database } from "./database.ts";

/** An event loop that is blocked for longer than this is taken to hang, and loses its sessions. */
const LONGEST_BLOCK_MS = 600_000;

/** The thread's program. It loads the driver, and connects, only while the main thread is late. */
const PROGRAM = `
const { driver, config, role, renew, id, leaseMs, ticks } = process.getBuiltinModule("node:worker_threads").workerData;
const load = process.getBuiltinModule("node:module").createRequire(driver);
let [seen, seenAt, client, busy] = [0, performance.now(), undefined, false];
function drop() {
  client?.end().catch(() => {});
  client = undefined;
}
async function beat() {
  if (!client) {
    client = new (load(driver).Client)({ ...config, connectionTimeoutMillis: leaseMs, query_timeout: leaseMs });
    await client.on("error", () => {}).connect();
    if (role) await client.query("SELECT set_config('role', $1, false)", [role]);
  }
  await client.query(renew, [id]);
}
setInterval(() => {
  if (busy) return;
  if (Atomics.load(ticks, 0) !== seen) [seen, seenAt] = [Atomics.load(ticks, 0), performance.now()];
  const blockedMs = performance.now() - seenAt;
  if (blockedMs < leaseMs / 8 || blockedMs > ${LONGEST_BLOCK_MS}) return drop();
  busy = true;
  beat().catch(drop).finally(() => (busy = false));
}, leaseMs / 8);
`;

/** Renews a lease while the event loop is blocked, as by a step that calls `execSync`. */
export class HeartbeatThread {
  readonly #ticks = new Int32Array(new SharedArrayBuffer(4));
  readonly #thread: Worker | undefined;

  constructor({ address, schema, role }: Database, id: string, leaseMs: number) {
    const renew = `UPDATE "${schema}".owners SET seen_at = now() WHERE id = $1`;
    const driver = findInstalled("pg");
    // Where the driver is only in a bundle, or the thread cannot start, only the event loop renews.
    if (driver === undefined) return;
    try {
      // A password or a stream that a function gives cannot be copied, and the thread must not connect without it.
      const config = Object.fromEntries(
        Object.entries(address.config).filter(
          ([name, value]) =>
            name === "password" || name === "stream" || (name !== "types" && typeof value !== "function"),
        ),
      );
      const workerData = { driver, config, role, renew, id, leaseMs, ticks: this.#ticks };
      this.#thread = new Worker(PROGRAM, { eval: true, execArgv: [], workerData }).on("error", noop);
      this.#thread.unref();
    } catch {
      // Threads are not allowed, or the settings cannot be copied.
    }
  }

  /** Call it at least eight times in each lease period, from the event loop. */
  tick(): void {
    Atomics.add(this.#ticks, 0, 1);
  }

  stop(): void {
    void this.#thread?.terminate();
  }
}
