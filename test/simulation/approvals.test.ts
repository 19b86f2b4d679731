import { expect, test } from "vitest";
import { sqlite } from "../support/durable.ts";
import { playApprovals } from "./approvals.js";
import { memory } from "./memory-store.js";
import { simulate } from "./simulate.js";

test("nothing runs on fewer or other people's allows than its terms ask, in seeds that reach each race", async () => {
  const missing = new Set([
    "gives edit: taken",
    "gives deny: taken",
    "dan gives allow: taken",
    "until it escalates",
    "this allow is not for that edit",
    "You have allowed this",
    "You started this run",
    "needs a name",
    '"status":"expired"',
    "may have run",
    "loses its lease",
  ]);
  for (let seed = 1; seed <= 40 || (missing.size > 0 && seed <= 400); seed++) {
    const run = JSON.stringify(await simulate(seed, memory, playApprovals));
    for (const words of missing) if (run.includes(words)) missing.delete(words);
  }
  expect([...missing]).toEqual([]);
}, 120_000);

test.each([1, 2, 3])("seed %i holds on SQLite too, and gives the same run again", async (seed) => {
  expect(await simulate(seed, sqlite, playApprovals)).toEqual(await simulate(seed, sqlite, playApprovals));
});
