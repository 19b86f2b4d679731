import { canonicalJson } from "../../util/json.ts";
import { type StoredValue, storeValue } from "../../util/stored-value.ts";
import type { Agent } from "../kernel/agent.ts";
import { committed } from "../kernel/ordering.ts";
import { report } from "./reports.ts";

function storable(agent: Agent, given: unknown): StoredValue {
  const value = storeValue(given, `The checkpoint of agent "${agent.id}"`, agent.session.limits, {
    viaToJson: true,
  });
  if (agent.ended) throw agent.inactiveError;
  return value;
}

/** Replaces the checkpoint's value and keeps its place, so that a restart still replays all that came after it. */
export async function saveProgress(agent: Agent, given: unknown): Promise<void> {
  const { session, restart, sinceCheckpoint } = agent;
  const stored = { ...storable(agent, given), seq: sinceCheckpoint.seq ?? restart?.checkpoint?.seq };
  session.persistence?.saveScratch(agent, "checkpoint", agent.origin, stored);
  if (!agent.resumable && (agent.attempts || session.recorder)) agent.body.keepCheckpoint(stored);
  report(agent, { kind: "checkpointed", agent_id: agent.id });
  await committed(agent);
}

export async function checkpoint(agent: Agent, given: unknown): Promise<void> {
  const { session, restart } = agent;
  const value = storable(agent, given);
  const restored = restart?.checkpoint;
  // A resumed loop that begins each round with a checkpoint saves what it was given. Its record since then still holds.
  const repeated =
    restored !== undefined &&
    !restart?.index.touched &&
    !agent.mail.takenInThisRun &&
    canonicalJson([restored.data, restored.encoded]) === canonicalJson([value.data, value.encoded]);
  if (!repeated) {
    const stored = { ...value, seq: session.seq + 1 };
    session.persistence?.saveScratch(agent, "checkpoint", agent.origin, stored);
    agent.noteCheckpoint(stored);
    if (agent.resumable) agent.sinceCheckpoint.noteCheckpoint(stored.seq);
  }
  report(agent, { kind: "checkpointed", agent_id: agent.id });
  await committed(agent);
}
