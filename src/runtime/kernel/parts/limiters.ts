import type { Store } from "../../../store/store.ts";
import type { Clock } from "../../../util/clock.ts";
import { Limiter } from "./limiter.ts";
import type { LimiterOptions } from "./types.ts";

/** A process may meet any number of scopes, so from this many limiters on it forgets the unused ones. */
const FIRST_SWEEP = 256;

const inMemory = new WeakMap<LimiterOptions, Limiter>();
const inStores = new WeakMap<Store, { readonly byKey: Map<string, Limiter>; sweepAt: number }>();

/** Runtimes without a store share a limiter if they are given the same options object. */
export function memoryLimiter(options: LimiterOptions, clock: Clock): Limiter {
  const known = inMemory.get(options);
  const limiter = known?.clock === clock ? known : new Limiter(options, clock);
  inMemory.set(options, limiter);
  return limiter;
}

/** Runtimes on a store share a limiter by its name. Those of one process also share its round trips. */
export function storedLimiter(
  store: Store,
  scope: string,
  name: string,
  options: LimiterOptions,
  clock: Clock,
): Limiter {
  const ref = { scope: options.perScope ? scope : "", name };
  const key = JSON.stringify([ref.scope, name, options]);
  const all = inStores.get(store) ?? { byKey: new Map<string, Limiter>(), sweepAt: FIRST_SWEEP };
  inStores.set(store, all);
  const known = all.byKey.get(key);
  if (known?.clock === clock) return known;
  if (all.byKey.size >= all.sweepAt) {
    for (const [each, limiter] of all.byKey) if (limiter.unused) all.byKey.delete(each);
    all.sweepAt = Math.max(FIRST_SWEEP, 2 * all.byKey.size);
  }
  const limiter = new Limiter(options, clock, { store, ref });
  all.byKey.set(key, limiter);
  return limiter;
}
