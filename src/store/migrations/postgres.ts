import { BY_ID, BY_STATE, IS_AGENT_KIND, LISTED_SESSION } from "../agent-records.ts";
import { UNFINISHED_AGENT } from "../sql.ts";
import { ENDED } from "../stats.ts";
import { NOTE_UNFOLDED } from "./fold-logs.ts";
import type { Dialect } from "./script.ts";

/** Names are compared byte by byte, whatever the database's locale. */
const NAME = 'text COLLATE "C" NOT NULL';

const FORMAT_1 = `CREATE TABLE $schema.sealbox_formats (format integer PRIMARY KEY);
  CREATE TABLE $schema.owners (id text PRIMARY KEY, seen_at timestamptz NOT NULL, lease interval NOT NULL);
  CREATE TABLE $schema.sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, scope ${NAME}, session ${NAME},
    seq bigint NOT NULL DEFAULT 0, generation bigint NOT NULL DEFAULT 1, commits bigint NOT NULL DEFAULT 0,
    owner text, claim text, brief boolean NOT NULL, created_at bigint NOT NULL, updated_at bigint NOT NULL,
    UNIQUE (scope, session)) WITH (fillfactor = 50);
  CREATE INDEX sessions_by_owner ON $schema.sessions (owner) WHERE owner IS NOT NULL;
  CREATE TABLE $schema.events (
    session_id bigint NOT NULL, seq bigint NOT NULL, envelope text NOT NULL, PRIMARY KEY (session_id, seq));
  CREATE TABLE $schema.records (
    scope ${NAME}, session ${NAME}, kind ${NAME}, key ${NAME}, state ${NAME}, agent ${NAME},
    at double precision NOT NULL, seq bigint NOT NULL, data text NOT NULL,
    PRIMARY KEY (scope, kind, key, session));
  CREATE INDEX records_by_session ON $schema.records (scope, session, kind, state) WHERE seq >= 0;
  CREATE INDEX records_by_agent ON $schema.records (scope, agent, session) WHERE kind IN ('mail', 'request') AND seq >= 0;
  CREATE INDEX scratch_by_agent ON $schema.records (scope, session, agent) WHERE state = 'scratch';
  CREATE INDEX requests_by_state ON $schema.records (scope, state, at, seq, session, key) WHERE kind = 'request' AND seq >= 0;
  CREATE INDEX requests_in_order ON $schema.records (scope, at, seq, session, key) WHERE kind = 'request' AND seq >= 0;
  CREATE INDEX agents_unfinished ON $schema.records (scope, session)
    WHERE kind = 'agent' AND state IN ('live', 'interrupted');
  CREATE TABLE $schema.stamps (scope ${NAME}, session ${NAME}, stamp bigint NOT NULL, PRIMARY KEY (scope, session));`;

/** Format 2 told by this column whether it had taken a session yet. */
const FORMAT_GENERATION =
  "ALTER TABLE $schema.sessions ADD COLUMN format_generation bigint NOT NULL DEFAULT 0;";

/** When a session next needs a worker, the agents' names that it needs, and its owners' deaths since it last made progress. */
const DUE_TIMES = `ALTER TABLE $schema.sessions ADD COLUMN due_at double precision DEFAULT 0,
    ADD COLUMN needs jsonb NOT NULL DEFAULT '[]', ADD COLUMN deaths integer NOT NULL DEFAULT 0;
  UPDATE $schema.sessions s SET due_at = NULL WHERE owner IS NULL AND NOT EXISTS (SELECT FROM $schema.records r
    WHERE (r.scope, r.session) = (s.scope, s.session) AND ${UNFINISHED_AGENT});
  CREATE INDEX sessions_by_due ON $schema.sessions (due_at) WHERE due_at IS NOT NULL;`;

/** A session's summary as JSON, with the parts that queries filter on or add up. */
const SUMMARIES = `ALTER TABLE $schema.sessions ADD COLUMN state text, ADD COLUMN pending integer NOT NULL DEFAULT 0,
    ADD COLUMN notifications integer NOT NULL DEFAULT 0, ADD COLUMN expires_at double precision,
    ADD COLUMN search text COLLATE "C", ADD COLUMN summary text;
  CREATE INDEX sessions_in_order ON $schema.sessions (scope, id);
  CREATE INDEX sessions_by_state ON $schema.sessions (scope, state, id);`;

/**
 * What each `token_usage` message added, and each scope's total by day. Both outlive their sessions. In format 2,
 * `spend_seq` was how far a session that format 1 began had its rows.
 */
const SPEND = `CREATE TABLE $schema.spend (
    scope ${NAME}, session ${NAME}, session_id bigint NOT NULL, seq bigint NOT NULL,
    at double precision NOT NULL, day integer NOT NULL, agent ${NAME}, label ${NAME}, path ${NAME},
    model ${NAME}, tags ${NAME}, mail ${NAME},
    calls bigint NOT NULL, input_tokens bigint NOT NULL, output_tokens bigint NOT NULL,
    cache_hit_tokens bigint NOT NULL, cache_write_tokens bigint NOT NULL, reasoning_tokens bigint NOT NULL,
    nanousd bigint NOT NULL, cache_savings_nanousd bigint NOT NULL,
    unpriced_calls bigint NOT NULL, incomplete_calls bigint NOT NULL,
    PRIMARY KEY (scope, session, session_id, seq));
  CREATE INDEX spend_by_time ON $schema.spend (scope, at);
  CREATE TABLE $schema.spend_days (
    scope ${NAME}, day integer NOT NULL, shard integer NOT NULL, nanousd numeric NOT NULL,
    PRIMARY KEY (scope, day, shard)) WITH (fillfactor = 50);
  ALTER TABLE $schema.sessions ADD COLUMN spend_seq bigint DEFAULT 0;`;

/** `data` is an attachment's reference as JSON, and `blobs` has its bytes. Both go with their session. */
const ATTACHMENTS = `CREATE TABLE $schema.attachments (
    session_id bigint NOT NULL REFERENCES $schema.sessions ON DELETE CASCADE, id ${NAME}, hash ${NAME},
    data text NOT NULL, PRIMARY KEY (session_id, id));
  CREATE INDEX attachments_by_id ON $schema.attachments (id);
  CREATE TABLE $schema.blobs (
    session_id bigint NOT NULL REFERENCES $schema.sessions ON DELETE CASCADE, hash ${NAME},
    bytes bytea NOT NULL, PRIMARY KEY (session_id, hash));`;

const FORMAT_2 = [DUE_TIMES, FORMAT_GENERATION, SUMMARIES, SPEND, ATTACHMENTS];

/** In the order in which a commit locks them. From here on, no host that is still running changes either. */
const LOCK_TABLES = "LOCK TABLE $schema.sessions, $schema.records;";

/** What format 2 had for living beside format 1. The functions and their triggers exist only where its own release migrated. */
const DROP_FORMAT_1_SUPPORT = `DROP FUNCTION IF EXISTS $schema.format_1_claim, $schema.format_1_commit CASCADE;
  ALTER TABLE $schema.sessions DROP COLUMN format_generation, DROP COLUMN spend_seq;`;

/**
 * Stops a process of an earlier release that is still connected, since it checked the format only when it began.
 * It loses the sessions that it holds, as if it had died. Each of its statements that takes a session names `brief`,
 * and each that reads or writes a record names `key`, so with those columns renamed the database refuses them.
 */
const REFUSE_OLD_PROCESSES = `UPDATE $schema.sessions SET owner = NULL, claim = NULL WHERE owner IS NOT NULL;
  ALTER TABLE $schema.sessions RENAME COLUMN brief TO owner_is_temporary;
  ALTER TABLE $schema.records RENAME COLUMN key TO row_key;`;

/** The highest version among the unfinished runs of each agent, as JSON. `listVersions` fills it in. */
const VERSIONS = "ALTER TABLE $schema.sessions ADD COLUMN versions jsonb;";

/** Each process's share of a limiter, as JSON, and the owners that those name. Every write gives a new `version`. */
const LIMITERS = `CREATE TABLE $schema.limiters (
    scope ${NAME}, name ${NAME}, version text NOT NULL, shares text NOT NULL, owners text[] NOT NULL,
    PRIMARY KEY (scope, name)) WITH (fillfactor = 20);`;

/** A worker lives as long as its owner, and one without a digest takes every scope. Stats read all scopes by state, and retention by age. */
const OPERATIONS = `CREATE TABLE $schema.workers (id text PRIMARY KEY, owner text NOT NULL, scope_digest text);
  DROP INDEX $schema.sessions_by_state;
  CREATE INDEX sessions_by_state ON $schema.sessions (state, scope, id);
  CREATE INDEX sessions_ended ON $schema.sessions (created_at) WHERE ${ENDED};`;

/**
 * A due session without an owner has a `turn` in its line, as `../turns.ts` describes. A lease that counts against
 * `maxPerScope` has a `place`, which no other session of its scope can have.
 */
const LINES = `ALTER TABLE $schema.sessions ADD COLUMN priority integer NOT NULL DEFAULT 0,
    ADD COLUMN turn double precision, ADD COLUMN place integer;
  CREATE INDEX sessions_in_line ON $schema.sessions (
    (jsonb_hash_extended(needs, 0) # jsonb_hash_extended(coalesce(versions, '0'), 1) # greatest(0, least(deaths, 2))),
    (scope || ''), turn, id) WHERE turn IS NOT NULL;
  DROP INDEX $schema.sessions_by_due;
  CREATE INDEX sessions_not_in_line ON $schema.sessions (due_at) WHERE due_at IS NOT NULL AND turn IS NULL AND owner IS NULL;
  CREATE UNIQUE INDEX sessions_by_place ON $schema.sessions ((scope || ''), place) WHERE place IS NOT NULL;`;

/** See `../agent-records.ts`. */
const AGENT_RECORDS = `CREATE TABLE $schema.agent_records (
    session_id bigint NOT NULL, at double precision NOT NULL, seq bigint NOT NULL,
    kind ${NAME}, row_key ${NAME}, state ${NAME}, agent ${NAME}, scope ${NAME}, data text NOT NULL);
  WITH moved AS (DELETE FROM $schema.records WHERE ${IS_AGENT_KIND} RETURNING *)
    INSERT INTO $schema.agent_records SELECT id, at, r.seq, kind, row_key, r.state, agent, scope, data
    FROM moved r JOIN $schema.sessions USING (scope, session) ORDER BY id;
  ALTER TABLE $schema.agent_records ADD PRIMARY KEY (session_id, kind, row_key);
  CREATE INDEX agent_records_by_state ON $schema.agent_records (state, ${LISTED_SESSION}, agent) WHERE ${BY_STATE};
  CREATE INDEX agents_by_id ON $schema.agent_records (scope, row_key) WHERE ${BY_ID};
  DROP INDEX $schema.agents_unfinished, $schema.scratch_by_agent;`;

/** Without `seq >= 0`, which a query for an agent's rows leaves out so that it cannot go by the whole session's index. */
const RECORDS_BY_AGENT = `DROP INDEX $schema.records_by_agent;
  CREATE INDEX records_by_agent ON $schema.records (scope, agent, session) WHERE kind IN ('mail', 'request');`;

/** The columns are the fields of `ScheduleFields` in `../schedules.ts`. */
const SCHEDULES = `CREATE TABLE $schema.schedules (
    scope ${NAME}, name ${NAME}, version text NOT NULL, due_at double precision, last_session ${NAME},
    data text NOT NULL, PRIMARY KEY (scope, name));
  CREATE INDEX schedules_by_due ON $schema.schedules (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX schedules_by_scope_due ON $schema.schedules (scope, due_at) WHERE due_at IS NOT NULL;`;

const FORMAT_3 = [
  LOCK_TABLES,
  NOTE_UNFOLDED,
  DROP_FORMAT_1_SUPPORT,
  REFUSE_OLD_PROCESSES,
  AGENT_RECORDS,
  RECORDS_BY_AGENT,
  VERSIONS,
  LIMITERS,
  OPERATIONS,
  LINES,
  SCHEDULES,
];

export const POSTGRES: Dialect = {
  steps: [FORMAT_1, FORMAT_2.join("\n"), FORMAT_3.join("\n")],
  placeholder: (n) => `$${n}`,
  recountDays: `DELETE FROM $schema.spend_days;
    INSERT INTO $schema.spend_days SELECT scope, day, 0, sum(nanousd) FROM $schema.spend GROUP BY scope, day`,
};
