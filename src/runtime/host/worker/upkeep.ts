import type { Store } from "../../../store/store.ts";
import { type Clock, sleep, systemClock } from "../../../util/clock.ts";
import { hasCode, noop, reporter } from "../../../util/errors.ts";
import { type IdSource, randomIds } from "../../../util/ids.ts";
import { Firing } from "./firing.ts";

/** How many sessions one transaction deletes. */
const BATCH = 50;
const SOONEST_MS = 1000;
const LATEST_MS = 60_000;

interface UpkeepSettings {
  readonly store: Store;
  readonly clock: Clock;
  readonly ids: IdSource;
  readonly scope?: string | undefined;
  readonly retainMs?: number | undefined;
  readonly onError?: ((error: unknown) => void) | undefined;
}

/** Deletes the sessions that ended more than `retainMs` ago, now and from time to time, until the signal aborts. */
async function deleteEnded(
  { store, clock, scope, onError }: UpkeepSettings,
  retainMs: number,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const began = performance.now();
    let deleted = 0;
    try {
      deleted = await store.deleteEnded({ scope, olderThanMs: retainMs, limit: BATCH });
    } catch (error) {
      if (hasCode(error, "closed")) return;
      reporter(onError)(error);
    }
    // Resting for as long as a batch took leaves the store to the runs, however much there is to delete.
    if (deleted === BATCH) await sleep(systemClock, performance.now() - began, signal);
    else if (!signal.aborted) await sleep(clock, Math.min(Math.max(retainMs, SOONEST_MS), LATEST_MS), signal);
  }
}

/** What a worker does beside running sessions: it is counted in the stats, fires schedules, and keeps to `retainMs`. Gives the function that ends that. */
export async function startUpkeep(settings: UpkeepSettings): Promise<() => Promise<void>> {
  const { store, scope, retainMs = Infinity } = settings;
  const id = randomIds("worker");
  const stopping = new AbortController();
  await store.addWorker(id, scope);
  const deleting = retainMs < Infinity && deleteEnded(settings, retainMs, stopping.signal);
  const firing = new Firing(settings, scope, reporter(settings.onError));
  return async () => {
    stopping.abort();
    // If that fails, it is counted until its store's lease ends.
    await Promise.all([deleting, firing.stop(), store.removeWorker(id).catch(noop)]);
  };
}
