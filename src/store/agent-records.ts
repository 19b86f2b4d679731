// Both SQL stores keep the rows of agents and their journals in `agent_records`, and all other rows in `records`.
// Those rows are most of what a run writes, so they are keyed by the session's number and not by its name. Numbers are
// quick to compare, and they rise, so the sessions at work share a few pages however many others have ended.
// The kinds and the conditions here are part of the stored format.
import { isOneOf, type RowKind } from "./rows.ts";
import { isByKey } from "./sql.ts";
import type { RowQuery } from "./store.ts";

/** No other kind of row may have the state `scratch`, since only this table is purged. */
const AGENT_KINDS: readonly string[] = [
  "agent",
  "outcome",
  "result",
  "value",
  "input",
  "checkpoint",
  "call",
  "secret",
] satisfies RowKind[];

export const isAgentKind = (kind: string): boolean => AGENT_KINDS.includes(kind);

export const IS_AGENT_KIND = `kind IN ('${AGENT_KINDS.join("', '")}')`;

/** The columns that both tables have beside the scope and the session. */
export const FIELDS = "kind, row_key, state, agent, at, seq, data";

/** The condition of the index by state, which leaves out what an agent that has ended leaves behind. */
export const BY_STATE = "state <> 'ended' AND kind <> 'outcome'";

/** The condition of the index that finds an agent without its session. */
export const BY_ID = "kind = 'agent' AND row_key <> 'root'";

/**
 * The session's number as PostgreSQL's index by state has it. A query that says it this way cannot go by the primary key,
 * which the planner would choose for a session that has grown since the last ANALYZE, and read the whole of it.
 */
export const LISTED_SESSION = "(session_id + 0)";

/** Whether the index by state has every row that a query of one session can find. */
export function isByState(query: RowQuery): boolean {
  return !(isByKey(query) || isOneOf(query.state, "ended") || isOneOf(query.kind, "outcome"));
}
