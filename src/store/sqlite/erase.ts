import { existsSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { logFileIn, logFolderOf, SPEND_WITHOUT_NAMES, scopeDigest } from "../erasure.ts";
import type { Connection } from "./connection.ts";

/** A session that has been made since the deletion is a new one, and keeps what it has. */
const OF_NO_SESSION = "session NOT IN (SELECT session FROM sessions WHERE scope = :scope)";

const OF_SESSION = [
  `DELETE FROM records WHERE scope = :scope AND session = :session AND ${OF_NO_SESSION}`,
  `UPDATE spend SET ${SPEND_WITHOUT_NAMES} WHERE scope = :scope AND session = :session
     AND session_id NOT IN (SELECT id FROM sessions WHERE scope = :scope AND session = :session)`,
];

const OF_SCOPE = [
  `DELETE FROM records WHERE scope = :scope AND ${OF_NO_SESSION}`,
  "DELETE FROM limiters WHERE scope = :scope",
  "DELETE FROM schedules WHERE scope = :scope",
  `UPDATE spend SET scope = :digest, ${SPEND_WITHOUT_NAMES} WHERE scope = :scope
     AND session_id NOT IN (SELECT id FROM sessions WHERE scope = :scope)`,
  `INSERT INTO spend_days SELECT :digest, day, nanousd FROM spend_days WHERE scope = :scope
     ON CONFLICT DO UPDATE SET nanousd = nanousd + excluded.nanousd`,
  "DELETE FROM spend_days WHERE scope = :scope",
];

/** A log's name does not tell its scope, so for a whole scope it is every log whose session is gone. */
function logsOf(connection: Connection, session: string | undefined): string[] {
  const folder = logFolderOf(connection.file);
  if (!existsSync(folder)) return [];
  const logs = readdirSync(folder).flatMap((name) => (name.endsWith(".log") ? path.join(folder, name) : []));
  if (session !== undefined) return logs.filter((log) => log === logFileIn(folder, session));
  const sessions = connection.sql("SELECT session FROM sessions").all() as { session: string }[];
  const kept = new Set(sessions.map((each) => logFileIn(folder, each.session)));
  return logs.filter((log) => !kept.has(log));
}

export async function erase(connection: Connection, scope: string, session?: string): Promise<boolean> {
  const values = { scope, session, digest: scopeDigest(scope) };
  const changes = await connection.change([], () =>
    (session === undefined ? OF_SCOPE : OF_SESSION).map((sql) => connection.sql(sql).run(values).changes),
  );
  const logs = await connection.read(() => logsOf(connection, session));
  for (const log of logs) rmSync(log, { force: true });
  await connection.rewrite();
  return logs.length > 0 || changes.some((count) => count > 0);
}
