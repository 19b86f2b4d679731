// The table in which PostgreSQL keeps the rows of agents and their journals. They are most of what a run writes, and
// the server files a row under its session's number in a third of the time that it takes under the session's name.
// Numbers also rise, so new rows go to the same few pages however many sessions have ended.
import { AGENT_KINDS } from "../rows.ts";

/** The condition of the index by state, which leaves out what an agent that has ended leaves behind. */
export const BY_STATE = "state <> 'ended' AND kind <> 'outcome'";

/**
 * The session's number as the index by state has it. A query that says it this way cannot go by the primary key, which
 * the planner would choose for a session that has grown since the last ANALYZE, and read the whole of it.
 */
export const LISTED_SESSION = "(session_id + 0)";

const OF_AGENTS = `kind IN ('${AGENT_KINDS.join("', '")}')`;

export const agentRecords = (name: string): string => `CREATE TABLE $schema.agent_records (
    session_id bigint NOT NULL, at double precision NOT NULL, seq bigint NOT NULL,
    kind ${name}, row_key ${name}, state ${name}, agent ${name}, scope ${name}, data text NOT NULL);
  WITH moved AS (DELETE FROM $schema.records WHERE ${OF_AGENTS} RETURNING *)
    INSERT INTO $schema.agent_records SELECT id, at, r.seq, kind, row_key, r.state, agent, scope, data
    FROM moved r JOIN $schema.sessions USING (scope, session) ORDER BY id;
  ALTER TABLE $schema.agent_records ADD PRIMARY KEY (session_id, kind, row_key);
  CREATE INDEX agent_records_by_state ON $schema.agent_records (state, ${LISTED_SESSION}, agent) 
    WHERE ${BY_STATE};
  CREATE INDEX agents_by_id ON $schema.agent_records (scope, row_key) WHERE kind = 'agent' AND state <> 'host';
  DROP INDEX $schema.agents_unfinished, $schema.scratch_by_agent;`;
