import { storeClient } from "../../client/store.ts";
import type { StartWorker } from "../../client/stored-session.ts";
import type { Client } from "../../client/types.ts";
import { readRow } from "../../store/rows.ts";
import { hasCode } from "../../util/errors.ts";
import { note } from "../output/print.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Launch } from "./hosting.ts";
import { launch } from "./launch.ts";

/** Limits the restarts, since an agent that kills its own process would otherwise be started for ever. */
const MAX_RESTARTS = 3;

/**
 * The workspace's client, which starts a background worker for a session that the command line began and that has no
 * process. It does so for `resume` and `retry`, and with `forWaits` also for a wait on an agent that has lost its process.
 */
export function startingClient({ store, scope, location, actor }: Workspace, forWaits = false): Client {
  let restarts = 0;
  const startWorker: StartWorker = async (session, reason) => {
    if (reason === "wait" && !forWaits) return false;
    const saved = await readRow<Launch>(store, { scope, session }, "note", "launch");
    if (!saved) return false;
    if ((await store.summaries(scope, { session }))[0]?.held) return true;
    if (reason === "wait") {
      if (restarts++ >= MAX_RESTARTS) return false;
      note(`The process of ${session} is gone. Resuming it.`);
    }
    await launch({ location, session, launch: saved }).catch((error: unknown) => {
      // Another command has started a process for the session meanwhile, which serves as well.
      if (!hasCode(error, "session_busy")) throw error;
    });
    return true;
  };
  return storeClient(store, { scope, as: actor, startWorker });
}
