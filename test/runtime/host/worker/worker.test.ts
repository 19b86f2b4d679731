import { createRuntime, localClient, startWorker, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, test, vi } from "vitest";
import { memory } from "../../../simulation/memory-store.js";
import { sqlite } from "../../../support/durable.ts";
import { code } from "../../../support/harness.ts";
import { closeSuite } from "./closing.ts";
import { readsSuite } from "./reads.ts";
import { workerSuite } from "./suite.ts";
import { versionSuite } from "./versions.ts";

describe.each([
  ["SQLite", sqlite],
  ["the simulation's store", memory],
])("on %s", (_, backend) => {
  workerSuite(backend);
  versionSuite(backend);
  closeSuite(backend);
  readsSuite(backend);
});

const agents = { echo: (ctx) => ctx.input };

test.each([
  [{ agents: {} }, /needs agents/],
  [{ maxSessions: 0 }, /maxSessions/],
  [{ idleMs: -1 }, /idleMs/],
  [{ session: "s" }, /session/],
  [{ store: undefined }, /expected a store/],
  [{ policy: { allow: ["Bash("] } }, /Bash\(/],
])("a worker refuses %j", (options, message) =>
  expect(startWorker({ store: memory()(), agents, ...options })).rejects.toThrow(message),
);

test("a worker does not start on a store that cannot be reached", async () => {
  const store = memory()();
  await store.close();
  await expect(startWorker({ store, agents })).rejects.toEqual(code("closed"));
});

test("a worker that its signal has stopped takes nothing more", async () => {
  const [store, controller] = [memory()(), new AbortController()];
  const worker = await startWorker({ store, agents, signal: controller.signal });
  controller.abort();
  const claimDue = vi.spyOn(store, "claimDue");
  await storeClient(store).session("s").enqueue("echo");
  await worker.stop();
  expect(claimDue).not.toHaveBeenCalled();
});

test("POST …/agents enqueues into a new session, which a worker runs", async () => {
  const store = memory()();
  const app = createApp({ client: storeClient(store), token: "a-token-of-enough-length" });
  const fetch = (url, init) => app.fetch(new Request(url, init));
  const session = httpClient("http://localhost", { token: "a-token-of-enough-length", fetch }).session(
    "order-7",
  );
  await expect(session.spawn("echo")).rejects.toEqual(code("not_found"));
  const id = await session.enqueue("echo", { input: "hi", priority: 3 });
  const lease = await store.claim({ scope: "default", session: "order-7" }, { temporary: true });
  expect(lease.due.priority).toBe(3);
  await lease.release();
  const worker = await startWorker({ store, agents });
  expect((await session.wait(id)).value).toBe("hi");
  await worker.stop();
});

test("with no store, enqueue runs a registered agent and refuses another", async () => {
  const runtime = createRuntime({ agents });
  const session = localClient(runtime).session("default");
  expect((await session.wait(await session.enqueue("echo", { input: 1 }))).value).toBe(1);
  await expect(session.enqueue("other")).rejects.toEqual(code("not_found"));
  await runtime.close();
});
