import { sleep, systemClock } from "../util/clock.ts";
import { hasCode } from "../util/errors.ts";
import { Waiters } from "../util/wait.ts";
import { createViews, type Views } from "../views/views.ts";
import type { SessionClient } from "./types.ts";

export interface SessionState {
  /** `undefined` until the first snapshot. Replaced if the follower had to start from a new one. */
  readonly views: Views | undefined;
  readonly status: "connecting" | "live" | "reconnecting" | "ended";
  /** What interrupted or ended it. */
  readonly error?: unknown;
}

export interface FollowedSession {
  /** Calls `listener` after every envelope and every change of status. */
  readonly subscribe: (listener: () => void) => () => void;
  /** The same object until the status changes or the views are replaced. */
  readonly snapshot: () => SessionState;
  close(): void;
}

const RETRY_MS = 1000;

/** Keeps views of a session up to date through any client, across lag, lost connections and a new log. */
export function followSession(session: SessionClient): FollowedSession {
  const controller = new AbortController();
  const { signal } = controller;
  const listeners = new Waiters();
  let state: SessionState = { views: undefined, status: "connecting" };
  const set = (next: SessionState): void => {
    state = next;
    listeners.wake();
  };

  const follow = async (): Promise<void> => {
    // Read first: if another log replaces this one before the snapshot, `events` says so.
    const { log_id: logId } = await session.summary();
    const snapshot = await session.snapshot();
    const views = createViews(snapshot);
    if (signal.aborted) return;
    set({ views, status: "live" });
    const onConnection = (live: boolean): void => set({ views, status: live ? "live" : "reconnecting" });
    for await (const envelope of session.events({ after: snapshot.seq, logId, signal, onConnection })) {
      views.apply(envelope);
      listeners.wake();
    }
  };

  void (async () => {
    for (;;) {
      try {
        await follow();
        return set({ views: state.views, status: "ended" });
      } catch (error) {
        const transient =
          hasCode(error, "lagged") || hasCode(error, "unreachable") || hasCode(error, "store_failed");
        set({ views: state.views, status: transient && !signal.aborted ? "reconnecting" : "ended", error });
        if (state.status === "ended") return;
        await sleep(systemClock, hasCode(error, "lagged") ? 0 : RETRY_MS, signal);
      }
    }
  })();

  return {
    subscribe: (listener) => listeners.add(() => listener()),
    snapshot: () => state,
    close: () => controller.abort(),
  };
}
