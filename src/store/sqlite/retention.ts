import { type EndedQuery, hasEnded } from "../stats.ts";
import type { SessionRef } from "../store.ts";
import type { Connection } from "./connection.ts";

const ENDED = `SELECT id, scope, session FROM sessions s INDEXED BY sessions_ended
  WHERE created_at <= :before AND updated_at <= :before AND owner IS NULL AND (:scope IS NULL OR scope = :scope)
    AND ${hasEnded("records")} ORDER BY created_at LIMIT :limit`;

type Found = SessionRef & { readonly id: number };

export function deleteSession(connection: Connection, { id, scope, session }: Found): void {
  connection.sql("DELETE FROM events WHERE session_id = ?").run(id);
  connection.sql("DELETE FROM agent_records WHERE session_id = ?").run(id);
  connection.sql("DELETE FROM records WHERE scope = ? AND session = ?").run(scope, session);
  connection.sql("DELETE FROM sessions WHERE id = ?").run(id);
}

/** It reads first, so that it takes the database's write lock only if there is something to delete. */
export async function deleteEnded(
  connection: Connection,
  { scope, olderThanMs, limit }: EndedQuery,
): Promise<number> {
  const find = (): Found[] =>
    connection.sql(ENDED).all({ scope, limit, before: Date.now() - olderThanMs }) as Found[];
  if ((await connection.read(find)).length === 0) return 0;
  return connection.change(["log"], () => {
    const ended = find();
    for (const each of ended) deleteSession(connection, each);
    return ended.length;
  });
}
