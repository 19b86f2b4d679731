import { SealboxError } from "../util/errors.ts";
import { blocks } from "../views/requests.ts";
import type { Core } from "./core.ts";
import { cancellation, stopAgents } from "./ending.ts";
import { Stop } from "./state.ts";
import { abandonWaits } from "./waits.ts";

export function whenQuiet(core: Core, done: () => boolean, timeoutMs?: number): Promise<void> {
  return core.quiet.until(
    done,
    core.clock,
    { timeoutMs },
    () => new SealboxError("timeout", "Still at work."),
  );
}

/** Ends the host's own waits and seals the log. Resolves once everything is handled and committed. */
export function closeMailbox(core: Core, error: Error): Promise<number> {
  return core.atomically(() => {
    core.phase = "closed";
    core.host.stop = new Stop(error);
    core.desk.release();
    core.abortAfterwards({ abort: () => void core.mailbox.close(error) });
    abandonWaits(core.host);
    const sealed = core.mailbox.seal();
    core.journal?.close();
    return sealed;
  });
}

/** Cancels everything, waits for the last events, and closes the mailbox. */
export async function shutDown(core: Core, reason: unknown, cause?: Error): Promise<void> {
  const ending = cancellation(reason ?? "The runtime was closed.");
  const error =
    cause ??
    new SealboxError(
      "closed",
      `The runtime was closed${reason === undefined ? "." : `: ${"reason" in ending && ending.reason}`}`,
    );
  core.atomically(() => {
    core.phase = "closing";
    stopAgents(core.host.children ?? [], {
      ending,
      stop: new Stop(cause ?? error.message),
      detachedToo: true,
    });
    for (const fail of core.turns) fail(error);
  });
  await whenQuiet(core, () => core.live === 0 && core.turns.size === 0);
  await core.atomically(() => {
    // With a store, what blocks nobody can still be read and answered afterwards.
    for (const request of core.requests.view.list({ status: "pending" })) {
      if (!core.journal || blocks(request)) core.desk.withdraw(request.id, "The runtime was closed.");
    }
    return closeMailbox(core, error);
  });
}
