import { reading, requireText } from "../../util/arguments.ts";
import { hashOf } from "../journal/entry.ts";
import type { Agent } from "../kernel/agent.ts";
import { markStarted } from "../kernel/lifecycle.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { NESTED, spawn } from "./spawn.ts";

/** `ctx.external.nested`. A retry of the agent that runs it gets a new one, since a failure has cancelled the first. */
export function nestedAgent(parent: Agent, key: string, options?: Omit<SpawnOptions, "id">): Agent {
  requireText(key, "The key of a nested agent");
  const id = `agent_${hashOf(parent, [key, parent.runner.tryBeganSeq]).replace(/[-_]/g, "").slice(0, 20)}`;
  const known = parent.session.agents.get(id);
  if (!known)
    return spawn(
      parent,
      NESTED,
      reading("The options of a nested agent", () => ({ ...options, id })),
    );
  const { state } = known.status;
  // A replay must get as far as the failure again, which an agent that has stopped would not.
  if (known.restart?.endedEarlier && state.tag === "ended" && state.outcome.status === "failed")
    return nestedAgent(parent, `${key} again`, options);
  if (state.tag === "parked" && !known.status.inBody && parent.active) markStarted(known);
  return known;
}
