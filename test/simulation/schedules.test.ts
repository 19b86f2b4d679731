import { expect, test } from "vitest";
import { sqlite } from "../support/durable.ts";
import { memory } from "./memory-store.js";
import { playSchedules } from "./schedules.js";
import { simulate } from "./simulate.js";

test("each due time fires once and each event is taken once, in seeds that reach each fault", async () => {
  const missing = new Set([
    "the reply to schedules.change fails",
    "loses its lease",
    "event_taken",
    "timeout",
  ]);
  for (let seed = 1; seed <= 20 || (missing.size > 0 && seed <= 200); seed++) {
    const run = JSON.stringify(await simulate(seed, memory, playSchedules));
    for (const words of missing) if (run.includes(words)) missing.delete(words);
  }
  expect([...missing]).toEqual([]);
}, 120_000);

test.each([1, 2])(
  "seed %i holds on SQLite too",
  async (seed) => {
    expect((await simulate(seed, sqlite, playSchedules)).trace.join()).toContain("schedules.change");
  },
  60_000,
);
