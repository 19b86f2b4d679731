import { type Bind, binder, eventJson } from "../sql.ts";
import type { Commit, SessionRef } from "../store.ts";
import { EMPTY_SUMMARY, SUMMARY_COLUMNS } from "../summaries.ts";
import { TURN } from "../turns.ts";
import type { Database } from "./database.ts";
import { encodeAll } from "./names.ts";
import { array, dueJson, lines, placeholder, recordSteps } from "./records.ts";
import { FORCE_SYNC_COMMIT, NOW_MS } from "./schema.ts";
import { SUMMARY_FIELDS, summaryArrays } from "./summaries.ts";

export interface NewSession {
  readonly ref: SessionRef;
  readonly commit: Commit;
}

/** The steps of a statement that create these sessions, or those of them that meet `where`. No two may have one name. */
export function newSessionSteps(bind: Bind, wanted: readonly NewSession[], where = "TRUE"): string[] {
  const names = (part: keyof SessionRef): string =>
    array(bind, "text", encodeAll(wanted.map(({ ref }) => ref[part])));
  const texts = (pick: (each: NewSession) => string): string => lines(bind, wanted.map(pick));
  return [
    `wanted AS (SELECT n, scope COLLATE "C", session COLLATE "C", due::jsonb, summary, search, string_to_array(events, chr(30)) AS events
       FROM unnest(${names("scope")}, ${names("session")}, ${texts(({ commit }) => dueJson(commit.due) ?? "{}")},
         ${summaryArrays(
           bind,
           wanted.map(({ ref, commit }) => [ref.session, commit.summary ?? EMPTY_SUMMARY]),
         )},
         ${texts(({ commit }) => commit.events.map((_, i) => eventJson(commit, i)).join("\x1e"))})
       WITH ORDINALITY w(scope, session, due, summary, search, events, n))`,
    `made AS (INSERT INTO $schema.sessions (scope, session, seq, generation, owner_is_temporary, created_at, updated_at,
         due_at, priority, turn, needs, versions, ${SUMMARY_COLUMNS})
       SELECT scope, session, cardinality(events), 0, FALSE, ${NOW_MS}, ${NOW_MS}, due_at, priority, ${TURN},
         coalesce(due->'needs', '[]'), due->'versions', ${SUMMARY_FIELDS}
       FROM wanted c, LATERAL (SELECT (due->>'at')::float8 AS due_at, coalesce((due->>'priority')::integer, 0) AS priority) d
       WHERE ${where} ON CONFLICT (scope, session) DO NOTHING RETURNING id, scope, session)`,
    "numbered AS (SELECT n, id, events FROM wanted LEFT JOIN made USING (scope, session))",
    "writers AS (SELECT n AS id, id AS session_id, events FROM numbered WHERE id IS NOT NULL)",
    `appended AS (INSERT INTO $schema.events SELECT session_id, seq, envelope
       FROM writers, unnest(events) WITH ORDINALITY e(envelope, seq))`,
    ...recordSteps(
      bind,
      wanted.map(({ ref, commit }, i) => ({ writer: `${i + 1}`, scope: ref.scope, rows: commit.rows })),
      { sessionId: "(SELECT array_agg(id ORDER BY n) FROM numbered)[writer]", existing: "none" },
    ),
  ];
}

/** Creates the sessions in one statement, each in line for a worker, and gives for each whether it was new. It notifies with `payload`. */
export async function createSessions(
  database: Database,
  given: readonly NewSession[],
  payload: string,
): Promise<boolean[]> {
  const firsts = new Map(
    given.toReversed().map((each) => [`${each.ref.scope.length} ${each.ref.scope}${each.ref.session}`, each]),
  );
  const unique = new Set(firsts.values());
  const wanted = given.filter((each) => unique.has(each));
  const [bind, values] = binder(placeholder);
  const steps = newSessionSteps(bind, wanted);
  const [[numbers] = []] = await database.prepared(
    `WITH ${steps.join(", ")} SELECT json_agg(id), pg_notify(${bind(database.schema)}, ${bind(payload)}), ${FORCE_SYNC_COMMIT} FROM writers`,
    values,
  );
  const made = new Set((JSON.parse(numbers ?? "[]") as number[]).map((n) => wanted[n - 1]));
  return given.map((each) => made.has(each));
}
