import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { startWorker, storeClient } from "sealbox";
import { observeStore } from "sealbox/otel";
import { expect, onTestFinished, test } from "vitest";
import { durable } from "../../../test/support/durable.ts";

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

function observed(store, options) {
  const reader = new Reader();
  const provider = new MeterProvider({ readers: [reader] });
  onTestFinished(() => provider.shutdown());
  const observing = observeStore(store, { meter: provider.getMeter("test"), ...options });
  /** Each point's value, by its metric's name and its attributes. */
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    const points = resourceMetrics.scopeMetrics.flatMap(({ metrics }) =>
      metrics.flatMap(({ descriptor, dataPoints }) =>
        dataPoints.map(({ attributes, value }) => [
          [descriptor.name, ...Object.values(attributes)].join(" "),
          value,
        ]),
      ),
    );
    return { ...Object.fromEntries(points), ...(errors.length > 0 && { errors }) };
  }
  return { ...observing, collect };
}

const sessions = (scope, due) => ({
  [`sealbox.sessions ${scope} due`]: due,
  [`sealbox.sessions ${scope} working`]: 0,
  [`sealbox.sessions ${scope} waiting`]: 0,
  [`sealbox.sessions ${scope} parked`]: 0,
});

test("a store's stats are gauges, and a scope that has emptied goes back to 0", async () => {
  const { store } = durable();
  const clock = { now: () => Date.now() - 90_000, setTimer: () => () => {} };
  for (const name of ["a", "b"])
    await storeClient(store, { scope: "acme", clock }).session(name).enqueue("job");
  const { collect } = observed(store);
  expect(await collect()).toEqual({
    "sealbox.workers": 0,
    ...sessions("acme", 2),
    "sealbox.oldest_due.age acme": expect.toSatisfy((seconds) => seconds >= 90 && seconds < 900),
  });
  const worker = await startWorker({ store, agents: { job() {} } });
  await expect
    .poll(collect, { timeout: 20_000 })
    .toEqual({ "sealbox.workers": 1, ...sessions("acme", 0), "sealbox.oldest_due.age acme": 0 });
  await worker.stop();
});

test("one scope can be observed alone, a failure goes to the SDK, and close ends the reads", async () => {
  const store = durable().connect();
  await storeClient(store, { scope: "other" }).session("s").enqueue("job");
  const { collect, close } = observed(store, { scope: "mine" });
  expect(await collect()).toEqual({
    "sealbox.workers": 0,
    ...sessions("mine", 0),
    "sealbox.oldest_due.age mine": 0,
  });
  await store.close();
  expect((await collect()).errors).toMatchObject([{ code: "closed" }]);
  close();
  expect((await collect()).errors).toBeUndefined();
});
