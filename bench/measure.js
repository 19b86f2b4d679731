import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const tick = () => new Promise((resolve) => setImmediate(resolve));
export const message = () => ({ kind: "progress", agent_id: "a", status: "working" });

/** Nanoseconds for each of `count` units: the median of `runs` calls of `work`, after `warm` unmeasured ones. */
export async function nanosEach(count, work, { warm = 1, runs = 3 } = {}) {
  const times = [];
  for (let run = 0; run < warm + runs; run++) {
    const start = performance.now();
    await work();
    times.push(((performance.now() - start) * 1e6) / count);
  }
  return median(times.slice(warm));
}

export function heapMegabytes() {
  globalThis.gc();
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

/** A figure from work that was not all done would be no figure. */
export function check(actual, expected) {
  if (actual !== expected) throw new Error(`expected ${expected}, got ${actual}`);
}

export function scratchFile() {
  const folder = mkdtempSync(path.join(tmpdir(), "sealbox-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return path.join(folder, "bench.db");
}
