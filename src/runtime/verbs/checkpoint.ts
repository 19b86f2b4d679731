import { canonicalJson, extended } from "../../util/json.ts";
import type { StoredValue } from "../../util/stored-value.ts";
import { storeValue } from "../../util/stored-value.ts";
import { type Frame, frameOf } from "../journal/frame.ts";
import type { Agent } from "../kernel/agent.ts";
import { report } from "./reports.ts";

/** Whether this is a checkpoint that an earlier run of the body has saved, which a replay passes on the way to its loop. */
function isSavedAlready({ journal, replay, begun }: Frame, value: StoredValue): boolean {
  const { data, encoded } = journal.rounds.checkpoint ?? {};
  const same = (): boolean => canonicalJson([data, encoded]) === canonicalJson([value.data, value.encoded]);
  // A checkpoint of format 1 or 2 has no round.
  const isOld = journal.rounds.checkpoint !== undefined && journal.rounds.current.number === 0;
  if (isOld && (journal.old?.replaying || replay?.expectsMore || begun === 0) && same()) return true;
  return replay?.beforeFirstCall === true && replay.repeatsCheckpoint(same());
}

export async function checkpoint(agent: Agent, given: unknown): Promise<void> {
  const { session } = agent;
  const value = storeValue(given, `The checkpoint of agent "${agent.id}"`, session.limits, {
    viaToJson: true,
  });
  if (agent.ended) throw agent.inactiveError;
  const current = frameOf(agent);
  const frame = current?.agent === agent && !current.ended ? current : undefined;
  if (!frame || !isSavedAlready(frame, value)) {
    frame?.journal.beginRound(frame, extended(value, { seq: session.seq + 1 }));
    if (agent.checkpointedMailSeq !== undefined && agent.mail.checkpoint())
      session.persistence?.saveAgent(agent);
    report(agent, { kind: "checkpointed", agent_id: agent.id });
  }
  const commit = session.persistence?.committed();
  await frame?.order.turn(frame.journal.rounds.current.place, true, commit);
  await commit;
}
