// The statements by which a worker finds and takes due sessions. `../turns.ts` has the rules.

import { FIELDS } from "../agent-records.ts";
import { CONTENTS_ROW_BYTES, CONTENTS_ROWS } from "../contents.ts";
import { RULES_VERSION, WHOLE_SCOPE } from "../rows.ts";
import { DEATHS } from "../sql.ts";
import type { Contents, DueQuery, Row } from "../store.ts";
import { type Deal, LAST_TRY, LINE_UP, type Line, PARTLY_KNOWN_MS, TURN } from "../turns.ts";
import type { Database } from "./database.ts";
import { decode, encode, encodeAll } from "./names.ts";
import { type Fields, FORCE_SYNC_COMMIT, LEASE, ownedAt, USE_LIST_INDEXES } from "./schema.ts";

/** A claim brings along no session whose events have more bytes. */
const CONTENTS_BYTES = 32 * 1024;

/** The first two columns of the index `sessions_in_line`. No other index has the second, so the planner can choose no other. */
const QUEUE = `(jsonb_hash_extended(needs, 0) # jsonb_hash_extended(coalesce(versions, '0'), 1) # greatest(0, least(deaths, ${LAST_TRY})))`;
const SCOPE = "(scope || '')";

/**
 * It limits nothing, but makes the planner expect a tenth of the rows. Like the fixed limits below, it keeps the
 * estimated cost low: past `jit_above_cost` the server would compile the statement each time, in a third of a second.
 */
const FEW = "LIMIT (SELECT NULL::bigint)";

const MAY_RUN = `(needs <@ $2 OR needs ?| ARRAY(SELECT jsonb_array_elements_text($2)))
  AND (versions IS NULL OR NOT EXISTS (SELECT FROM jsonb_each(versions) run WHERE run.value > $3 -> run.key))`;

const nextQueue = (where: string): string => `SELECT ${QUEUE} AS queue, needs, versions, deaths
  FROM $schema.sessions WHERE turn IS NOT NULL ${where} ORDER BY ${QUEUE} LIMIT 1`;

const nextScope = (where: string): string => `(SELECT ${SCOPE} FROM $schema.sessions
  WHERE turn IS NOT NULL AND ${QUEUE} = q.queue AND ${where} AND due_at <= q.due_by ORDER BY ${SCOPE} LIMIT 1)`;

/** The scopes that have a line in the queue `q`, one step of the index for each, for as far as they are read. */
const scopes = (name: string, first: string, last: string): string => `${name}(scope) AS (
  SELECT ${nextScope(`${first} AND ${last}`)}
  UNION ALL SELECT ${nextScope(`${SCOPE} > w.scope AND ${last}`)} FROM ${name} w WHERE w.scope IS NOT NULL)`;

/**
 * Frees the sessions of dead owners, puts what has become due in line, and selects the lines that were there before.
 * Its first row has how many sessions it changed, the next due time, and how many queues there are. It does not wait for the disk, since the
 * next one would do the same again.
 *
 * A lease must have been over when the statement was sent (`$6`). A pooler may hold it back for a whole failover,
 * together with the heartbeats that would have renewed that lease. An owner that may only be paused keeps the
 * sessions that this worker has no use for.
 */
const surveyOf = (walks: string): string => `WITH RECURSIVE
  holders(owner) AS ((SELECT owner FROM $schema.sessions WHERE owner IS NOT NULL ORDER BY owner LIMIT 1)
    UNION ALL SELECT n.owner FROM holders h,
      LATERAL (SELECT owner FROM $schema.sessions WHERE owner > h.owner ORDER BY owner LIMIT 1) n),
  dead AS MATERIALIZED (SELECT owner, NOT EXISTS (SELECT FROM $schema.owners WHERE id = s.owner) AS gone FROM holders s
    WHERE NOT ${ownedAt("least(now(), to_timestamp($6))")} ${FEW}),
  freed AS (UPDATE $schema.sessions SET owner = NULL, claim = NULL, place = NULL, deaths = ${DEATHS},
      turn = CASE WHEN due_at <= $1 THEN ${TURN} END
    WHERE id = ANY (ARRAY(SELECT f.id FROM dead, LATERAL (SELECT id FROM $schema.sessions WHERE owner = dead.owner
      AND (gone OR place IS NOT NULL OR due_at <= $1 AND ($4 IS NULL OR scope = $4) AND ${MAY_RUN})
      FOR NO KEY UPDATE SKIP LOCKED) f LIMIT ${LINE_UP})) RETURNING 1),
  lined AS (UPDATE $schema.sessions SET turn = ${TURN} WHERE id = ANY (ARRAY(SELECT id FROM $schema.sessions
    WHERE due_at <= $1 AND turn IS NULL AND owner IS NULL ORDER BY due_at LIMIT ${LINE_UP} FOR NO KEY UPDATE SKIP LOCKED)) RETURNING 1),
  queues AS ((${nextQueue("")}) UNION ALL SELECT n.* FROM queues q, LATERAL (${nextQueue(`AND ${QUEUE} > q.queue`)}) n)
  SELECT NULL, ((SELECT count(*) FROM freed) + (SELECT count(*) FROM lined))::text,
    (SELECT due_at FROM $schema.sessions WHERE due_at > $1 AND turn IS NULL AND owner IS NULL ORDER BY due_at LIMIT 1),
    (SELECT count(*) FROM queues)::integer,
    set_config('synchronous_commit', 'off', true)
  UNION ALL SELECT q.queue, line.scope, q.due_by, q.deaths, array_to_json(line.places)::text
  FROM (SELECT queue, deaths, CASE WHEN needs <@ $2 THEN 'Infinity' ELSE $1 - ${PARTLY_KNOWN_MS} END AS due_by
      FROM queues WHERE ($5 IS NULL OR deaths <= $5) AND ${MAY_RUN} ${FEW}) q,
    LATERAL (SELECT * FROM (SELECT scope, ARRAY(SELECT place FROM $schema.sessions
          WHERE $7 IS NOT NULL AND ${SCOPE} = w.scope AND place IS NOT NULL ORDER BY place LIMIT $7) AS places
        FROM (${walks}) w WHERE scope IS NOT NULL OFFSET 0) l
      WHERE $7 IS NULL OR cardinality(places) < $7 LIMIT $8) line`;

const TYPES = ["float8", "jsonb", "jsonb", "text", "integer", "float8", "integer", "integer", "text"];

/** Hides the values from the planner, which then keeps one plan, and does not make a new one for each claim. */
const withOnePlan = (sql: string): string =>
  sql.replace(/\$(\d)/g, (value, n) => `(SELECT ${value}::${TYPES[n - 1]})`);

const SURVEY_ONE = withOnePlan(surveyOf(`SELECT ${nextScope(`${SCOPE} = $4`)} AS scope`));
const SURVEY_ALL = withOnePlan(
  surveyOf(`WITH RECURSIVE ${scopes("later", `${SCOPE} > $9`, "TRUE")},
  ${scopes("earlier", "TRUE", `${SCOPE} <= $9`)} SELECT scope FROM later UNION ALL SELECT scope FROM earlier`),
);

export interface Survey {
  readonly lines: readonly Line[];
  /** How many queues have a line, those of other workers too. */
  readonly queues: number;
  /** Whether it put sessions in line, which only the next survey sees. */
  readonly changed: boolean;
  readonly nextAt: number | undefined;
}

export async function survey(database: Database, query: DueQuery, serverSeconds: number): Promise<Survey> {
  const { now, names, versions = {}, scope, maxDeaths, maxPerScope, limit = 1, after = "" } = query;
  const knows = [JSON.stringify(names.map(encode)), JSON.stringify(versions)];
  const values = [now, ...knows, scope && encode(scope), maxDeaths, serverSeconds, maxPerScope, limit];
  const found = await (scope === undefined
    ? database.oncePrepared(SURVEY_ALL, [...values, encode(after)])
    : database.oncePrepared(SURVEY_ONE, values));
  const [, changed, nextAt, queues] = found.find(([queue]) => queue === null) as Fields;
  return {
    lines: found
      .filter(([queue]) => queue !== null)
      .map(([queue, name, dueBy, deaths, places]) => ({
        queue: queue as string,
        scope: decode(name),
        dueBy: Number(dueBy),
        deaths: Number(deaths),
        places: JSON.parse(places as string) as number[],
      })),
    queues: Number(queues),
    changed: changed !== "0",
    nextAt: nextAt ? Number(nextAt) : undefined,
  };
}

const recordsOf = (session: string): string =>
  `SELECT ${FIELDS} FROM $schema.records WHERE (scope, session) = (t.scope, ${session}) AND ${USE_LIST_INDEXES}`;

/** The items of a list of `ListedRow`, or null if there are too many. */
const rowsAsJson = (select: string): string => `(SELECT CASE WHEN count(*) <= ${CONTENTS_ROWS}
  THEN string_agg(concat('[', array_to_json(ARRAY[kind, row_key, state, agent]), ',', at, ',', seq,
    CASE WHEN octet_length(data) <= ${CONTENTS_ROW_BYTES} THEN ',' || data END, ']'), ',' ORDER BY at, seq, row_key) END
  FROM (${select} LIMIT ${CONTENTS_ROWS + 1}) r)`;

/**
 * Of a small session. The statement reads the tables as they were when it began, which is how the session still is if
 * it had no owner then, and has had none since.
 */
const CONTENTS = `LEFT JOIN LATERAL (SELECT
    (SELECT CASE WHEN sum(octet_length(envelope)) <= ${CONTENTS_BYTES} THEN string_agg(envelope, ',' ORDER BY seq) END
      FROM (SELECT seq, CASE WHEN octet_length(envelope) <= ${CONTENTS_BYTES} THEN envelope ELSE repeat(' ', ${CONTENTS_BYTES + 1}) END AS envelope
        FROM $schema.events WHERE session_id = t.id ORDER BY seq LIMIT ${CONTENTS_ROWS}) e) AS events,
    ${rowsAsJson(`SELECT ${FIELDS} FROM $schema.agent_records WHERE session_id = t.id UNION ALL ${recordsOf("t.session")}`)} AS rows,
    CASE WHEN EXISTS (SELECT FROM $schema.records WHERE (scope, kind, row_key, session) = (t.scope, 'note', '${RULES_VERSION}', '') OFFSET 0)
      THEN ${rowsAsJson(`${recordsOf("''")} AND kind IN ('rule', 'note')`)} ELSE '' END AS rules
  WHERE t.seq <= ${CONTENTS_ROWS} AND (t.generation = 1
    OR (SELECT generation + 1 FROM $schema.sessions WHERE id = t.id AND owner IS NULL) = t.generation) OFFSET 0) contents ON TRUE`;

/** Passes over the sessions that other workers are taking. If one of those took the same place, a unique index refuses this statement. */
const takeOf = (
  where: string,
  nextAt: string,
): string => `WITH picked AS MATERIALIZED (SELECT array_agg(p.id ORDER BY w.before + p.n) AS ids, array_agg(w.before + p.n ORDER BY w.before + p.n) AS numbers
    FROM unnest((SELECT $2::text[]), (SELECT $3::integer[]), (SELECT $4::integer[])) w(name, count, before),
    LATERAL (SELECT id, row_number() OVER (ORDER BY turn, id) AS n
      FROM unnest((SELECT $5::bigint[]), (SELECT $6::float8[])) q(queue, due_by), LATERAL (SELECT * FROM (SELECT id, turn FROM $schema.sessions
        WHERE turn IS NOT NULL AND ${QUEUE} = q.queue AND ${SCOPE} = w.name AND due_at <= q.due_by
        ORDER BY turn, id LIMIT ${LINE_UP} FOR NO KEY UPDATE SKIP LOCKED) line LIMIT w.count) heads
      ORDER BY turn, id LIMIT w.count) p WHERE ${where}),
  taken AS (UPDATE $schema.sessions SET generation = generation + 1, commits = 0, turn = NULL, owner = $1, owner_is_temporary = FALSE,
      (claim, place) = (SELECT $7 || '.' || n, ($8::integer[])[n] FROM (SELECT numbers[array_position(ids, id)] AS n FROM picked) own)
    WHERE id = ANY ((SELECT ids FROM picked)::bigint[]) RETURNING claim, ${LEASE})
  SELECT claim, ${nextAt}, contents.*, ${LEASE}, ${FORCE_SYNC_COMMIT} FROM taken t ${CONTENTS} ORDER BY array_position((SELECT ids FROM picked), id)`;

const NEXT_DUE = `(SELECT due_at FROM $schema.sessions
  WHERE due_at IS NOT NULL AND turn IS NULL AND owner IS NULL ORDER BY due_at LIMIT 1)`;

/** A session in a line on one side of the first that the statement takes from. */
const neighbour = (side: "<" | ">", order: string): string => `(SELECT id FROM $schema.sessions
  WHERE turn IS NOT NULL AND (${QUEUE}, ${SCOPE}) ${side} ((SELECT ($5::bigint[])[1]), (SELECT ($2::text[])[1]))
  ORDER BY ${QUEUE} ${order}, ${SCOPE} ${order} LIMIT 1)`;

const TAKE = takeOf("TRUE", "NULL");

/** Takes nothing if there is another line, or a session that is due at `$9` and has yet to join one. */
const TAKE_IF_ALONE = takeOf(
  `coalesce(${neighbour("<", "DESC")}, ${neighbour(">", "ASC")}) IS NULL AND (${NEXT_DUE} <= (SELECT $9::float8)) IS NOT TRUE`,
  NEXT_DUE,
);

export interface Taken {
  /** For a deal that followed no survey: the next due time, as a survey would give it. */
  readonly nextAt: number | undefined;
  readonly token: string;
  readonly contents: Contents | undefined;
  /** The columns of `LEASE`. */
  readonly lease: Fields;
}

/** The token of each claim is `prefix`, a dot and a number from 1 up. `guessedAt` is the time of a deal that followed no survey. */
export async function take(
  database: Database,
  owner: string,
  prefix: string,
  { queues, shares }: Deal,
  guessedAt?: number,
): Promise<Taken[]> {
  const places: (number | null)[] = [];
  const before = shares.map((share) => places.push(...share.places) - share.places.length);
  const taken = await database.oncePrepared(guessedAt === undefined ? TAKE : TAKE_IF_ALONE, [
    owner,
    encodeAll(shares.map(({ scope }) => scope)),
    shares.map((share) => share.places.length),
    before,
    [...queues.keys()],
    [...queues.values()],
    prefix,
    places,
    ...(guessedAt === undefined ? [] : [guessedAt]),
  ]);
  return taken.map(([token, nextAt, events, rows, rules, ...lease]) => ({
    token: token as string,
    nextAt: nextAt ? Number(nextAt) : undefined,
    contents: events && rows ? contentsOf(decode(lease[4]), events, rows, rules) : undefined,
    lease,
  }));
}

type ListedRow = [names: [string, string, string, string], at: number, seq: number, data?: unknown];

function rowsOf(session: string, json: string): Row[] {
  return (JSON.parse(`[${json}]`) as ListedRow[]).map(([names, at, seq, data]) => {
    const [kind, key, state, agent] = names.map(decode) as ListedRow[0];
    return { session, kind, key, state, agent, at, seq, data };
  });
}

function contentsOf(
  session: string,
  events: string,
  rows: string,
  rules: string | null | undefined,
): Contents {
  return {
    events: JSON.parse(`[${events}]`) as Contents["events"],
    rows: rowsOf(session, rows),
    scopeRules: typeof rules === "string" ? rowsOf(WHOLE_SCOPE, rules) : undefined,
  };
}
