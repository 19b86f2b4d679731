import { createRuntime, localClient, openRuntime, startWorker, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { memory } from "../simulation/memory-store.js";
import { sqlite } from "../support/durable.ts";
import { code } from "../support/harness.ts";
import { scheduleSuite } from "./suite.ts";

describe("on SQLite", () => scheduleSuite(sqlite));
describe("on the simulation's store", () => scheduleSuite(memory));

const SPEC = { cron: "0 7 * * *", timeZone: "Europe/Berlin", agent: "digest", catchUp: "all" };

function overHttp(store, grant) {
  const app = createApp({ client: storeClient(store), authorize: () => grant });
  return httpClient("http://localhost", { fetch: async (url, init) => app.fetch(new Request(url, init)) });
}

async function inProcess(store) {
  const runtime = await openRuntime({ store });
  onTestFinished(() => runtime.close());
  return localClient(runtime);
}

test.each([
  ["httpClient", (store) => overHttp(store, { by: "ann" })],
  ["localClient", inProcess],
])("%s has every method", async (_, clientOf) => {
  const store = memory()();
  const { schedules } = await clientOf(store);
  const put = await schedules.put("a/b", { ...SPEC, budget: { toolCalls: 3 }, deadlineMs: 5, priority: 1 });
  expect(put).toMatchObject({
    name: "a/b",
    time_zone: "Europe/Berlin",
    catch_up: "all",
    budget: { tool_calls: 3 },
  });
  expect([await schedules.list({ limit: 1 }), await storeClient(store).schedules.get("a/b")]).toEqual([
    [put],
    put,
  ]);
  expect([(await schedules.pause("a/b")).paused, await schedules.resume("a/b")]).toEqual([true, put]);
  const session = await schedules.run("a/b");
  expect(await schedules.runs("a/b")).toMatchObject([{ session, manual: true, status: "scheduled" }]);
  await expect(schedules.put("c", { ...SPEC, cron: "7" })).rejects.toEqual(code("invalid"));
  expect(await schedules.delete("a/b")).toBe(true);
  await expect(schedules.get("a/b")).rejects.toEqual(code("not_found"));
});

test("a reader and an agent may list schedules and not change them, and none gets a policy over HTTP", async () => {
  const store = memory()();
  await storeClient(store).schedules.put("n", SPEC);
  for (const { schedules } of [overHttp(store, { readOnly: true }), storeClient(store, { as: "a" })]) {
    expect(await schedules.list()).toHaveLength(1);
    await expect(schedules.put("n", SPEC)).rejects.toEqual(code("forbidden"));
    for (const method of ["pause", "resume", "run", "delete"])
      await expect(schedules[method]("n")).rejects.toEqual(code("forbidden"));
  }
  await expect(
    overHttp(store, {}).schedules.put("n", { ...SPEC, policy: { mode: "allow" } }),
  ).rejects.toEqual(code("forbidden"));
});

test("a runtime without a store has no schedules, and says so", async () => {
  await using runtime = createRuntime();
  const { schedules } = localClient(runtime);
  expect(await schedules.list()).toEqual([]);
  await expect(schedules.put("n", SPEC)).rejects.toThrow("kept in a store");
});

test("neither who put a schedule nor who ran it by hand may allow that run's call", async () => {
  const store = memory()();
  const as = (by) => overHttp(store, { by, inboxes: ["managers"] });
  await as("ann").schedules.put("n", { cron: "@yearly", agent: "pay" });
  await as("bob").schedules.run("n");
  const policy = { approvals: [{ when: "Pay", inbox: "managers" }] };
  const worker = await startWorker({ store, policy, agents: { pay: (ctx) => ctx.permit({ tool: "Pay" }) } });
  onTestFinished(() => worker.stop());
  const first = async () => (await as("cat").inbox.list())[0];
  const { id } = await vi.waitUntil(first, { timeout: 20_000 });
  const allowed = [];
  for (const by of ["ann", "bob", "cat"])
    allowed.push((await as(by).inbox.answer(id, { behavior: "allow" })).ok);
  expect(allowed).toEqual([false, false, true]);
}, 30_000);
