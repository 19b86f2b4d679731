import { type BatchObservableResult, type Meter, metrics, ValueType } from "@opentelemetry/api";
import type { Store } from "../../index.ts";

export interface MetricsOptions {
  /** By default, the meter "sealbox" of the global provider. */
  readonly meter?: Meter | undefined;
  /** By default, every scope. */
  readonly scope?: string | undefined;
}

const STATES = ["due", "working", "waiting", "parked"] as const;

/** Reports `store.stats()` as gauges, which are read whenever the SDK collects. They are of the whole store, so one process is enough. */
export function observeStore(
  store: Pick<Store, "stats">,
  { meter = metrics.getMeter("sealbox"), scope }: MetricsOptions = {},
): { close(): void } {
  const count = (name: string, unit: string, description: string) =>
    meter.createObservableGauge(name, { unit, description, valueType: ValueType.INT });
  const workers = count("sealbox.workers", "{worker}", "Live workers");
  const sessions = count("sealbox.sessions", "{session}", "Sessions that have not ended");
  const age = meter.createObservableGauge("sealbox.oldest_due.age", {
    unit: "s",
    description: "For how long the oldest session that no worker has taken has been due",
  });
  /** With cumulative export the SDK repeats a gauge's last value, so a scope that has emptied must be reported as 0. */
  const seen = new Set(scope === undefined ? [] : [scope]);
  const observe = async (result: BatchObservableResult): Promise<void> => {
    const stats = await store.stats({ scope });
    const byScope = new Map(stats.scopes.map((each) => [each.scope, each]));
    for (const name of byScope.keys()) seen.add(name);
    result.observe(workers, stats.workers);
    for (const name of seen) {
      const counts = byScope.get(name);
      for (const state of STATES)
        result.observe(sessions, counts?.[state] ?? 0, {
          "sealbox.scope": name,
          "sealbox.session.state": state,
        });
      result.observe(age, (counts?.oldest_due_ms ?? 0) / 1000, { "sealbox.scope": name });
    }
  };
  const gauges = [workers, sessions, age];
  meter.addBatchObservableCallback(observe, gauges);
  return { close: () => meter.removeBatchObservableCallback(observe, gauges) };
}
