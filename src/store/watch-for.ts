import type { Clock } from "../util/clock.ts";
import { timedOut, Waiters, type WaitOptions } from "../util/wait.ts";
import type { SessionRef, Store } from "./store.ts";

/** Looks again after each change in a session, until `look` gives a value. A change during a look is not missed. */
export async function watchFor<T>(
  { store, ref, clock }: { readonly store: Store; readonly ref: SessionRef; readonly clock: Clock },
  what: string,
  look: () => Promise<T | undefined>,
  { signal, timeoutMs = Infinity }: WaitOptions = {},
): Promise<T> {
  const waiters = new Waiters();
  const until = clock.now() + timeoutMs;
  let changed = false;
  const unwatch = store.watch(ref, "log", () => {
    changed = true;
    waiters.wake();
  });
  try {
    for (;;) {
      signal?.throwIfAborted();
      changed = false;
      const found = await look();
      if (found !== undefined) return found;
      const left = until - clock.now();
      if (left <= 0) throw timedOut(what, timeoutMs);
      await waiters.until(
        () => changed,
        clock,
        { signal, timeoutMs: left },
        () => timedOut(what, timeoutMs),
      );
    }
  } finally {
    unwatch();
  }
}
