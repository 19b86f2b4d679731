import { reporter } from "../../../util/errors.ts";
import type { Owner } from "../commands.ts";
import { claimSession, type DurableRuntime, type OpenRuntimeOptions } from "../open.ts";
import { HeldSession } from "./held-session.ts";

export interface SessionWorkerHooks extends Pick<Owner, "load"> {
  /** Called before the agents go on. */
  onOpen(runtime: DurableRuntime): void;
}

/**
 * A worker for one session, which it takes at once and creates if need be. No other worker is expected to follow it,
 * so it keeps the session while that waits, until the caller suspends the runtime. Resolves once the posted commands
 * are applied and the interrupted agents go on. Throws `session_busy` if the session has a live owner.
 */
export async function startSessionWorker(
  options: OpenRuntimeOptions,
  { load, onOpen }: SessionWorkerHooks,
): Promise<DurableRuntime> {
  const { store, settings, lease } = await claimSession(options);
  return new Promise((resolve, reject) => {
    const report = reporter(settings.onError);
    let failure: unknown;
    let runtime: DurableRuntime;
    const onError = (error: unknown): void => {
      failure = error;
      report(error);
    };
    const held = new HeldSession(
      {
        store,
        settings: { ...settings, onError },
        idleMs: () => Infinity,
        onOpen(ownership) {
          runtime = ownership.createRuntime();
          onOpen(runtime);
        },
        sole: { load, onStart: () => resolve(runtime) },
      },
      lease,
    );
    void held.done.then(() => reject(failure));
  });
}
