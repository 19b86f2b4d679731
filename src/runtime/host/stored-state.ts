// What is read to open a session. The number of reads does not grow with its agents.
import { ROOT } from "../../mailbox/subject.ts";
import type { SessionReader } from "../../store/contents.ts";
import { replayFrom } from "../../store/replay.ts";
import type { Lease, Row } from "../../store/store.ts";
import { SealboxError } from "../../util/errors.ts";
import type { Folds, Snapshot } from "../../views/views.ts";
import type { AgentRecord } from "./agent-record.ts";
import type { LoggedCall } from "./tool-counts.ts";

export interface StoredState {
  readonly folds: Folds;
  readonly snapshotSeq: number;
  readonly host: AgentRecord | undefined;
  /** By id: the rows of the unfinished agents, and of the ended ones whose policy and budget still bind one of those. */
  readonly agents: ReadonlyMap<string, Row>;
  /** The rows of the posted events that wait for an agent, oldest first. */
  readonly events: readonly Row[];
  readonly calls: readonly LoggedCall[];
}

/** The ids of the ended agents above those of `rows`. */
function endedAncestors(session: string, { tree }: Folds, rows: ReadonlyMap<string, Row>): string[] {
  const missing = new Set<string>();
  // Children come after their parents, so this order reaches every ancestor.
  for (const { id, parent_id, ended_at } of tree.view.snapshot().agents.toReversed()) {
    if (ended_at === undefined && !rows.has(id)) {
      throw new SealboxError(
        "store_format",
        `Session "${session}" is damaged: the row of agent "${id}" is missing. Restore the store from a backup.`,
      );
    }
    if ((rows.has(id) || missing.has(id)) && parent_id !== ROOT && !rows.has(parent_id))
      missing.add(parent_id);
  }
  return [...missing];
}

export async function readState(store: SessionReader, lease: Lease): Promise<StoredState> {
  const { ref, seq, generation } = lease;
  const query = {
    session: ref.session,
    kind: ["snapshot", "agent", "event"],
    state: ["", "host", "live", "interrupted", "kept"],
  };
  const rows = generation === 1 && seq === 0 ? [] : await store.find(ref.scope, query);
  const snapshot = rows.find(({ kind }) => kind === "snapshot")?.data as Snapshot | undefined;
  const agentRows = rows.filter(({ kind }) => kind === "agent");
  const calls: LoggedCall[] = [];
  const { folds, snapshotSeq } = await replayFrom(snapshot, store, ref, seq, (envelope) => {
    const { message } = envelope;
    if (message.kind === "tool_call_started") calls.push({ seq: envelope.seq, agent_id: message.agent_id });
  });
  const agents = new Map(agentRows.filter(({ key }) => key !== ROOT).map((row) => [row.key, row]));
  const key = endedAncestors(ref.session, folds, agents);
  if (key.length > 0)
    for (const row of await store.find(ref.scope, { session: ref.session, kind: "agent", key }))
      agents.set(row.key, row);
  return {
    folds,
    snapshotSeq,
    host: agentRows.find(({ key }) => key === ROOT)?.data as AgentRecord | undefined,
    agents,
    calls,
    events: rows.filter(({ kind }) => kind === "event"),
  };
}
