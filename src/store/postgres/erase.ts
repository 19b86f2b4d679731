import { SPEND_WITHOUT_NAMES, scopeDigest } from "../erasure.ts";
import type { Database } from "./database.ts";
import { encode } from "./names.ts";
import { FORCE_SYNC_COMMIT, USE_LIST_INDEXES } from "./schema.ts";

/** A session that has been made since the deletion is a new one, and keeps what it has. */
const OF_NO_SESSION =
  "NOT EXISTS (SELECT FROM $schema.sessions s WHERE (s.scope, s.session) = (t.scope, t.session))";

const statement = (which: string, spend: string, more = ""): string =>
  `WITH records AS (DELETE FROM $schema.records t WHERE ${which} AND ${OF_NO_SESSION} AND ${USE_LIST_INDEXES} RETURNING 1),
    stamps AS (DELETE FROM $schema.stamps t WHERE ${which} AND ${OF_NO_SESSION}),
    spend AS (UPDATE $schema.spend t SET ${spend} WHERE ${which}
      AND NOT EXISTS (SELECT FROM $schema.sessions s WHERE s.id = t.session_id) RETURNING 1) ${more}
  SELECT EXISTS (SELECT FROM records) OR EXISTS (SELECT FROM spend), ${FORCE_SYNC_COMMIT}`;

const OF_SESSION = statement("scope = $1 AND session = $2", SPEND_WITHOUT_NAMES);

const OF_SCOPE = statement(
  "scope = $1",
  `scope = $2, ${SPEND_WITHOUT_NAMES}`,
  `, limiters AS (DELETE FROM $schema.limiters WHERE scope = $1),
    schedules AS (DELETE FROM $schema.schedules WHERE scope = $1),
    days AS (DELETE FROM $schema.spend_days WHERE scope = $1 RETURNING day, shard, nanousd),
    moved AS (INSERT INTO $schema.spend_days AS d SELECT $2, day, shard, nanousd FROM days
      ON CONFLICT (scope, day, shard) DO UPDATE SET nanousd = d.nanousd + excluded.nanousd)`,
);

export async function erase({ query }: Database, scope: string, session?: string): Promise<boolean> {
  const [[found] = []] = await (session === undefined
    ? query(OF_SCOPE, [encode(scope), scopeDigest(scope)])
    : query(OF_SESSION, [scope, session].map(encode)));
  return found === "t";
}
