import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { startWorker, storeClient } from "sealbox";
import { postgresStore } from "sealbox/postgres";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../support/files.ts";
import { postgres } from "../support/postgres.ts";

test("a step that blocks its worker for three leases runs once", async () => {
  const [url, effects, leaseMs] = [postgres().url, path.join(scratch(), "effects"), 2000];
  const store = postgresStore(url, { leaseMs });
  const session = storeClient(store).session("s");
  await session.enqueue("blocking", { id: "a", input: 3 * leaseMs });
  const job = JSON.stringify({ url, leaseMs, effects });
  const child = spawn(process.execPath, [path.join(import.meta.dirname, "worker-host.js"), job]);
  onTestFinished(() => void child.kill("SIGKILL"));
  await vi.waitFor(() => readFileSync(effects), 60_000);
  const blocking = vi.fn();
  const other = await startWorker({ store, agents: { blocking } });
  expect((await session.wait("a")).status).toBe("completed");
  expect(blocking).not.toHaveBeenCalled();
  await other.stop();
  await store.close();
});
