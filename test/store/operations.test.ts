import { startWorker } from "sealbox";
import { describe, expect, onTestFinished, test } from "vitest";
import { memory } from "../simulation/memory-store.js";
import { AGENTS, workspace } from "../support/cli.ts";
import { durable, sqlite } from "../support/durable.ts";
import { operationsSuite } from "./operations.ts";

describe("on SQLite", () => operationsSuite(sqlite));
describe("on the simulation's store", () => operationsSuite(memory));

test("a mistyped field of stats is refused, and does not give every scope", async () => {
  await expect(durable().store.stats({ scopes: "mine" })).rejects.toThrow("scopes");
});

test.each([-1, Number.NaN, "7d"])("retainMs: %s is refused", async (retainMs) => {
  await expect(startWorker({ store: memory()(), agents: { a() {} }, retainMs })).rejects.toThrow("retainMs");
});

test("sealbox stats shows every scope or one, and sealbox worker --retain deletes what has ended", async () => {
  const { sealbox, json, start, client } = workspace();
  expect(await json("stats")).toEqual({ workers: 0, scopes: [] });
  await sealbox("enqueue", "done");
  await sealbox("enqueue", "done", "--scope", "acme");
  const { out, err } = await sealbox("stats");
  expect(out).toMatch(
    /^0 workers\nSCOPE +DUE +WORKING +WAITING +PARKED +OLDEST DUE\nacme +1 +0 +0 +0 +[\d.]+m?s\ndefault +1/,
  );
  expect(err).toContain("sealbox worker");
  const worker = start(["worker", AGENTS, "--retain", "0"]);
  onTestFinished(() => worker.child.kill() && worker);
  await expect.poll(() => client().sessions(), { timeout: 20_000 }).toEqual([]);
  expect(await json("stats", "--scope", "default")).toEqual({ workers: 1, scopes: [] });
});
