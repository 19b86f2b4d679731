import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { storeContract } from "../store/contract.ts";
import { sqlite } from "../support/durable.ts";
import { memory } from "./memory-store.js";
import { simulate } from "./simulate.js";

const seeds = (from, count) => Array.from({ length: count }, (_, i) => from + i);

describe("the simulation's store", () => storeContract(memory));

test.each(seeds(0, 100).map((n) => [3 * n + 1]))(
  "every guarantee holds under three seeds from %i",
  async (from) => {
    for (const seed of seeds(from, 3)) await simulate(seed);
  },
);

/** Has calls take turns, and each the same number of turns of the event loop, since SQLite waits one to batch its writes. */
const evenPaced = (backend) => () => {
  const connect = backend();
  let last = Promise.resolve();
  const pause = async () => {
    for (let i = 0; i < 4; i++) await new Promise(setImmediate);
  };
  const paced = (target) =>
    new Proxy(target, {
      get(_, name) {
        if (name === "leases") return target.leases.map(paced);
        // Each store has its own rule for when a claim brings the session along.
        if (name === "contents") return undefined;
        if (name === "watch" || typeof target[name] !== "function")
          return target[name]?.bind?.(target) ?? target[name];
        return async (...args) => {
          const call = last.then(() => target[name](...args));
          last = Promise.allSettled([call, last.then(pause)]);
          await last;
          const result = await call;
          return result?.commit || result?.leases ? paced(result) : result;
        };
      },
    });
  return () => paced(connect());
};

test("a seed gives the same run again, and the same on SQLite", async () => {
  const runs = [];
  for (const seed of seeds(1, 12)) {
    const run = await simulate(seed);
    expect(await simulate(seed)).toEqual(run);
    expect(await simulate(seed, evenPaced(sqlite))).toEqual(await simulate(seed, evenPaced(memory)));
    runs.push(JSON.stringify(run));
  }
  expect(new Set(runs).size).toBe(12);
});

test("a seed in which a client stands in gives the same run as the first of a new process", async () => {
  let [seed, run] = [0];
  do run = JSON.stringify(await simulate(++seed));
  while (!/client\d+ commit/.test(run));
  const program = `import("./simulate.js").then(async ({ simulate }) => console.log(JSON.stringify(await simulate(${seed}))))`;
  expect(
    execFileSync(process.execPath, ["-e", program], { cwd: import.meta.dirname, encoding: "utf8" }).trim(),
  ).toBe(run);
});

test("the seeds reach the faults and the races that they are there for", async () => {
  const missing = new Set([
    "loses its lease",
    "the reply to commit fails",
    "Its process ended.",
    "Its runtime was suspended.",
    "may have run",
    "its body has no name",
    "rule_remembered",
    "expired",
    "token_budget",
    "its worker let go",
    "gets SIGTERM",
    "has diverged from its journal, and goes on",
    '"diverged":{',
    '"agent_type":"lead"',
    '"retry_of":"top"',
    "Try 1 of",
    "It lost the race",
    "Another agent of its map failed.",
    '"waiting_for":"limiter"',
    '"waiting_for":"budget"',
    "mail_replied",
    "is made due",
  ]);
  for (let seed = 1; seed <= 1000 && missing.size > 0; seed++) {
    const run = JSON.stringify(await simulate(seed));
    for (const words of missing) if (run.includes(words)) missing.delete(words);
  }
  expect([...missing]).toEqual([]);
});
