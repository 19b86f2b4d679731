import pg from "pg";
import { openRuntime } from "sealbox";
import { expect, onTestFinished, test, vi } from "vitest";
import { limiterProcessSuite, limiterSuite } from "../store/limiters.ts";
import { postgres } from "../support/postgres.ts";

limiterSuite(postgres);
limiterProcessSuite(postgres);

test("far from its limits, busy hosts do not make each other try again", async () => {
  const connect = postgres();
  const stores = Array.from({ length: 4 }, () => connect());
  const changes = stores.map((store) => vi.spyOn(store, "changeLimiter"));
  const limiters = { api: { concurrency: 1000, perMinute: 100_000 } };
  const runtimes = await Promise.all(
    stores.map((store, i) => openRuntime({ store, session: `s${i}`, limiters })),
  );
  const sent = vi.spyOn(pg.Client.prototype, "query");
  onTestFinished(() => sent.mockRestore());
  const body = async (ctx) => {
    for (let i = 0; i < 30; i++) await ctx.step(`call ${i}`, () => i, { limiter: "api" });
  };
  await Promise.all(runtimes.map((runtime) => runtime.spawn(body).result().finally(runtime.close)));
  const statements = sent.mock.calls.filter(([{ text }]) => text?.includes(".limiters")).length;
  const asked = changes.reduce((sum, { mock }) => sum + mock.calls.length, 0);
  expect(statements).toBeGreaterThanOrEqual(120);
  expect(statements).toBeLessThan(asked + 20);
});
