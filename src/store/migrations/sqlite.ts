import { BY_ID, BY_STATE, IS_AGENT_KIND } from "../agent-records.ts";
import { UNFINISHED_AGENT } from "../sql.ts";
import { ENDED, UNFINISHED } from "../stats.ts";
import { NOTE_UNFOLDED } from "./fold-logs.ts";
import type { Dialect } from "./script.ts";

const FORMAT_1 = `CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, session TEXT NOT NULL,
    seq INTEGER NOT NULL DEFAULT 0, generation INTEGER NOT NULL DEFAULT 0, commits INTEGER NOT NULL DEFAULT 0,
    owner TEXT, brief INTEGER NOT NULL DEFAULT 0, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL,
    UNIQUE (scope, session));
  CREATE TABLE events (
    session_id INTEGER NOT NULL, seq INTEGER NOT NULL, envelope TEXT NOT NULL,
    PRIMARY KEY (session_id, seq)) WITHOUT ROWID;
  CREATE TABLE records (
    scope TEXT NOT NULL, session TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL,
    agent TEXT NOT NULL, at REAL NOT NULL, seq INTEGER NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (scope, kind, key, session));
  CREATE INDEX records_by_state ON records (scope, kind, state, at, seq, session, key);
  CREATE INDEX records_by_agent ON records (scope, session, agent, state);`;

/** Format 2 told by this column whether it had taken a session yet. */
const FORMAT_GENERATION = "ALTER TABLE sessions ADD COLUMN format_generation INTEGER NOT NULL DEFAULT 0;";

/** When a session next needs a worker, the agents' names that it needs as JSON, and its owners' deaths since it last made progress. */
const DUE_TIMES = `ALTER TABLE sessions ADD COLUMN due_at REAL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN needs TEXT NOT NULL DEFAULT '[]';
  ALTER TABLE sessions ADD COLUMN deaths INTEGER NOT NULL DEFAULT 0;
  UPDATE sessions SET due_at = NULL WHERE owner IS NULL
    AND (scope, session) NOT IN (SELECT scope, session FROM records WHERE ${UNFINISHED_AGENT});
  CREATE INDEX sessions_by_due ON sessions (due_at) WHERE due_at IS NOT NULL;`;

/** Without it, opening one session reads the waiting agents of its whole scope. */
const SESSION_INDEX = `CREATE INDEX records_by_session ON records (scope, session, kind, state, at, seq, key)
  WHERE state <> 'scratch';`;

/** A session's summary as JSON, with the parts that queries filter on or add up. */
const SUMMARIES = `ALTER TABLE sessions ADD COLUMN state TEXT;
  ALTER TABLE sessions ADD COLUMN pending INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN notifications INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN expires_at REAL;
  ALTER TABLE sessions ADD COLUMN search TEXT;
  ALTER TABLE sessions ADD COLUMN summary TEXT;
  CREATE INDEX sessions_in_order ON sessions (scope);
  CREATE INDEX sessions_by_state ON sessions (scope, state);
  CREATE INDEX sessions_by_owner ON sessions (scope, owner) WHERE owner NOT NULL;`;

/**
 * What each `token_usage` message added, and each scope's total by day. Both outlive their sessions. In format 2,
 * `spend_seq` was how far a session that format 1 began had its rows.
 */
const SPEND = `CREATE TABLE spend (
    scope TEXT NOT NULL, session TEXT NOT NULL, session_id INTEGER NOT NULL, seq INTEGER NOT NULL,
    at REAL NOT NULL, day INTEGER NOT NULL, agent TEXT NOT NULL, label TEXT NOT NULL, path TEXT NOT NULL,
    model TEXT NOT NULL, tags TEXT NOT NULL, mail TEXT NOT NULL,
    calls REAL NOT NULL, input_tokens REAL NOT NULL, output_tokens REAL NOT NULL,
    cache_hit_tokens REAL NOT NULL, cache_write_tokens REAL NOT NULL, reasoning_tokens REAL NOT NULL,
    nanousd REAL NOT NULL, cache_savings_nanousd REAL NOT NULL,
    unpriced_calls REAL NOT NULL, incomplete_calls REAL NOT NULL,
    PRIMARY KEY (scope, session, session_id, seq)) WITHOUT ROWID;
  CREATE INDEX spend_by_time ON spend (scope, at);
  CREATE TABLE spend_days (
    scope TEXT NOT NULL, day INTEGER NOT NULL, nanousd REAL NOT NULL, PRIMARY KEY (scope, day)) WITHOUT ROWID;
  CREATE TRIGGER spend_added AFTER INSERT ON spend BEGIN
    INSERT INTO spend_days VALUES (NEW.scope, NEW.day, NEW.nanousd)
    ON CONFLICT DO UPDATE SET nanousd = nanousd + excluded.nanousd;
  END;
  ALTER TABLE sessions ADD COLUMN spend_seq INTEGER DEFAULT 0;`;

/** `data` is an attachment's reference as JSON, and `blobs` has its bytes. Both go with their session. */
const ATTACHMENTS = `CREATE TABLE attachments (
    session_id INTEGER NOT NULL, id TEXT NOT NULL, hash TEXT NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (session_id, id)) WITHOUT ROWID;
  CREATE INDEX attachments_by_id ON attachments (id);
  CREATE TABLE blobs (session_id INTEGER NOT NULL, hash TEXT NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (session_id, hash));
  CREATE TRIGGER delete_attachments AFTER DELETE ON sessions
  BEGIN
    DELETE FROM attachments WHERE session_id = OLD.id;
    DELETE FROM blobs WHERE session_id = OLD.id;
  END;`;

const FORMAT_2 = [DUE_TIMES, FORMAT_GENERATION, SESSION_INDEX, SUMMARIES, SPEND, ATTACHMENTS];

/** What format 2 had for living beside format 1. The triggers and the index exist only where its own release migrated. */
const DROP_FORMAT_1_SUPPORT = `DROP TRIGGER IF EXISTS format_1_claim;
  DROP TRIGGER IF EXISTS format_1_commit;
  DROP INDEX IF EXISTS sessions_of_format_1;
  ALTER TABLE sessions DROP COLUMN format_generation;
  ALTER TABLE sessions DROP COLUMN spend_seq;`;

/**
 * Stops a process of an earlier release that is still connected, since it checked the format only when it began.
 * It loses the sessions that it holds, as if it had died. Each of its statements that takes a session names `brief`,
 * and each that reads or writes a record names `key`, so with those columns renamed the database refuses them.
 */
const REFUSE_OLD_PROCESSES = `UPDATE sessions SET owner = NULL WHERE owner NOT NULL;
  ALTER TABLE sessions RENAME COLUMN brief TO owner_is_temporary;
  ALTER TABLE records RENAME COLUMN key TO row_key;`;

/** See `../agent-records.ts`. */
const AGENT_RECORDS = `CREATE TABLE agent_records (
    session_id INTEGER NOT NULL, at REAL NOT NULL, seq INTEGER NOT NULL, kind TEXT NOT NULL, row_key TEXT NOT NULL,
    state TEXT NOT NULL, agent TEXT NOT NULL, scope TEXT NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (session_id, kind, row_key));
  INSERT INTO agent_records SELECT id, at, r.seq, kind, row_key, r.state, agent, scope, data
    FROM sessions CROSS JOIN records r INDEXED BY records_by_agent USING (scope, session) WHERE ${IS_AGENT_KIND};
  DELETE FROM records WHERE ${IS_AGENT_KIND};
  CREATE INDEX agent_records_by_state ON agent_records (state, session_id, agent) WHERE ${BY_STATE};
  CREATE INDEX agents_by_id ON agent_records (scope, row_key) WHERE ${BY_ID};`;

/** The highest version among the unfinished runs of each agent, as JSON. `listVersions` fills it in. */
const VERSIONS = "ALTER TABLE sessions ADD COLUMN versions TEXT;";

/** Each process's share of a limiter, as JSON. */
const LIMITERS = `CREATE TABLE limiters (
    scope TEXT NOT NULL, name TEXT NOT NULL, shares TEXT NOT NULL, PRIMARY KEY (scope, name));`;

/** A worker lives as long as its owner, and one without a digest takes every scope. The indexes are for stats and for retention. */
const OPERATIONS = `CREATE TABLE workers (id TEXT PRIMARY KEY, owner TEXT NOT NULL, scope_digest TEXT);
  CREATE INDEX sessions_unfinished ON sessions (scope) WHERE ${UNFINISHED};
  CREATE INDEX sessions_ended ON sessions (created_at) WHERE ${ENDED};`;

/**
 * A due session without an owner has a `turn` in its line, as `../turns.ts` describes. A lease that counts against
 * `maxPerScope` has a `place`, which no other session of its scope can have.
 */
const LINES = `ALTER TABLE sessions ADD COLUMN priority INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN turn REAL;
  ALTER TABLE sessions ADD COLUMN place INTEGER;
  CREATE INDEX sessions_in_line ON sessions ((needs || coalesce(versions, '') || max(0, min(deaths, 2))), scope, turn)
    WHERE turn NOT NULL;
  DROP INDEX sessions_by_due;
  CREATE INDEX sessions_not_in_line ON sessions (due_at) WHERE due_at NOT NULL AND turn IS NULL AND owner IS NULL;
  CREATE UNIQUE INDEX sessions_by_place ON sessions (scope, place) WHERE place NOT NULL;`;

/** The columns are the fields of `ScheduleFields` in `../schedules.ts`. */
const SCHEDULES = `CREATE TABLE schedules (
    scope TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL, due_at REAL, last_session TEXT NOT NULL,
    data TEXT NOT NULL, PRIMARY KEY (scope, name));
  CREATE INDEX schedules_by_due ON schedules (due_at) WHERE due_at NOT NULL;
  CREATE INDEX schedules_by_scope_due ON schedules (scope, due_at) WHERE due_at NOT NULL;`;

const FORMAT_3 = [
  NOTE_UNFOLDED,
  DROP_FORMAT_1_SUPPORT,
  REFUSE_OLD_PROCESSES,
  AGENT_RECORDS,
  VERSIONS,
  LIMITERS,
  OPERATIONS,
  LINES,
  SCHEDULES,
];

export const SQLITE: Dialect = {
  steps: [FORMAT_1, FORMAT_2.join("\n"), FORMAT_3.join("\n")],
  placeholder: () => "?",
};
