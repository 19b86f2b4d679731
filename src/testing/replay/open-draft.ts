import { own } from "../../runtime/host/own.ts";
import type { Ownership } from "../../runtime/host/ownership.ts";
import { type Observer, observers } from "../../runtime/journal/observer.ts";
import type { Settings } from "../../runtime/kernel/options.ts";
import type { Store } from "../../store/store.ts";
import type { Clock } from "../../util/clock.ts";
import { noop } from "../../util/errors.ts";
import type { DraftStore } from "./draft-store.ts";

export interface OpenDraft {
  readonly ownership: Ownership;
  /** When its first timer is due. */
  nextTimerAt(): number;
  /** Drops the bodies as a worker does that lets go, and stops the timers. */
  close(): Promise<void>;
}

/** Opens the real runtime on a draft. Its limiters hold nothing back, and are not shared with other runtimes. */
export async function openDraft(
  draft: DraftStore,
  settings: Omit<Settings, "session">,
  observer: Observer,
): Promise<OpenDraft> {
  const timers = new Map<() => void, number>();
  let closed = false;
  const clock: Clock = {
    now: () => settings.clock.now(),
    setTimer(ms, fire) {
      if (closed) return noop;
      const cancel = settings.clock.setTimer(ms, () => {
        timers.delete(cancel);
        fire();
      });
      timers.set(cancel, clock.now() + ms);
      return () => timers.delete(cancel) && cancel();
    },
  };
  const limiters = Object.fromEntries(Object.keys(settings.limiters).map((name) => [name, {}]));
  const stopTimers = (): void => {
    closed = true;
    for (const cancel of timers.keys()) cancel();
  };
  try {
    // An owner calls only those methods of a store that a draft has.
    const store = draft as Partial<Store> as Store;
    const ownership = await own(
      { ...settings, session: draft.ref.session, clock, limiters },
      store,
      draft.lease(),
      {
        prepare: ({ session }) => observers.set(session, observer),
      },
    );
    return {
      ownership,
      nextTimerAt: () => [...timers.values()].reduce((a, b) => Math.min(a, b), Infinity),
      close: () => ownership.letGo().finally(stopTimers),
    };
  } catch (error) {
    stopTimers();
    throw error;
  }
}
