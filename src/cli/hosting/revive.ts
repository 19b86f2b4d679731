import type { AgentRecord } from "../../runtime/host/agent-record.ts";
import type { Outcome } from "../../runtime/kernel/parts/types.ts";
import { readRow } from "../../store/rows.ts";
import { hasCode } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { note } from "../output/print.ts";
import type { Target } from "../workspace/ids.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Launch } from "./hosting.ts";
import { launch } from "./launch.ts";

/** So that an agent which kills its own process is not started for ever. */
const MAX_RESTARTS = 3;

/** Resumes a parked agent, in a new background process if its session has none. */
export async function resumeAnywhere(
  { store, scope, location, host }: Workspace,
  { session, agent }: Target,
  input?: unknown,
  client = host,
): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      await client.session(session).resume(agent, input);
      return;
    } catch (error) {
      const saved =
        hasCode(error, "no_owner") &&
        tries < 5 &&
        (await readRow<Launch>(store, { scope, session }, "note", "launch"));
      if (!saved) throw error;
      // Another process may get there first, and then it takes the command.
      const lost = await launch({ location, session, launch: saved, resume: { agent, input } }).catch(
        (failure: unknown) => {
          if (!hasCode(failure, "session_busy")) throw failure;
          return true;
        },
      );
      if (!lost) return;
    }
  }
}

/** The topmost agent, from this one up, that only a restart has interrupted. */
async function topInterrupted(
  { store, scope }: Workspace,
  { session, agent }: Target,
): Promise<string | undefined> {
  let top: string | undefined;
  for (let key: string | undefined = agent; key !== undefined; ) {
    const [found] = await store.find(scope, { session, kind: "agent", key });
    const record = found?.data as AgentRecord | undefined;
    if (found?.state !== "interrupted" || record?.parked_for !== undefined) break;
    top = key;
    key = record?.detached ? undefined : record?.parent_id;
  }
  return top;
}

/** Waits for an agent, and resumes it whenever its process turns out to be gone. */
export async function waitReviving(
  workspace: Workspace,
  target: Target,
  { signal, timeoutMs }: WaitOptions,
  client = workspace.client,
): Promise<Outcome> {
  const { store, scope } = workspace;
  const until = Date.now() + (timeoutMs ?? Infinity);
  for (let restarts = 0; ; restarts++) {
    const outcome = await client.session(target.session).wait(target.agent, {
      signal,
      timeoutMs: restarts === 0 ? timeoutMs : Math.max(0, until - Date.now()),
    });
    if (outcome.status !== "interrupted" || restarts === MAX_RESTARTS) return outcome;
    const ours = await readRow(store, { scope, session: target.session }, "note", "launch");
    const top = ours ? await topInterrupted(workspace, target) : undefined;
    if (top === undefined)
      return client
        .session(target.session)
        .wait(target.agent, { signal, timeoutMs: Math.max(0, until - Date.now()) });
    note(`The process of ${top} is gone. Resuming it.`);
    await resumeAnywhere(workspace, { ...target, agent: top });
  }
}
