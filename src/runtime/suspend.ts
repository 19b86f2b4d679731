import { noop, SealboxError } from "../util/errors.ts";
import type { Core } from "./core.ts";
import { stopAgents } from "./ending.ts";
import { parkAll } from "./recovery.ts";
import { closeMailbox, shutDown, whenQuiet } from "./shutdown.ts";
import { Stop } from "./state.ts";

export async function suspend(core: Core): Promise<void> {
  const why = "Its runtime was suspended.";
  const error = new SealboxError("closed", "The runtime was suspended. Open the session again to go on.");
  core.phase = "suspending";
  if (core.toolsRunning > 0)
    await whenQuiet(core, () => core.toolsRunning === 0, core.settings.graceMs).catch(noop);
  if (core.journal?.failure) return shutDown(core, core.journal.failure, core.journal.failure);
  await core.atomically(() => {
    for (const fail of core.turns) fail(error, "keep agents");
    parkAll(core, why);
    const sealed = closeMailbox(core, error);
    // Nothing is recorded from here on: this only ends the bodies and the waits in this process.
    const ending = { status: "interrupted", reason: why } as const;
    stopAgents(core.host.children ?? [], { ending, stop: new Stop(error), detachedToo: true });
    return sealed;
  });
}
