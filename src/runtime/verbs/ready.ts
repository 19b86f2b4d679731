import type { WaitOptions } from "../../util/wait.ts";
import { readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import { ready } from "../budgets/hold.ts";
import { ifFailed } from "../journal/entry.ts";
import { perform } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";

/** `ctx.ready`. */
export async function readyAs(agent: Agent, given?: WaitOptions): Promise<void> {
  const options = readWaitOptions(given, WAIT_FIELDS);
  const { signal } = options;
  await perform(agent, { kind: "ready", signal, again: ifFailed }, (call) =>
    ready(agent, call?.limit(options) ?? options),
  );
}
