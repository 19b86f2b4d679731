import type { RememberedRule } from "../mailbox/request-schema.ts";
import { type RowKind, RULES_VERSION, row, WHOLE_SCOPE } from "../store/rows.ts";
import type { Row, Store } from "../store/store.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import type { StoredSession } from "./stored-session.ts";

/** How many sessions of a scope are deleted side by side. */
const AT_ONCE = 16;

/** As much of a chat gateway's row as tells whom it is about. */
interface ChatEntry {
  readonly thread: string;
  readonly binding?: { readonly session?: string };
  readonly request?: string;
}

/** Resolves with whether there was such a session. */
function deleteIfThere(stored: StoredSession): Promise<boolean> {
  return stored.delete().then(
    () => true,
    (error: unknown) => (hasCode(error, "not_found") ? false : Promise.reject(error)),
  );
}

/** The threads that are bound to the session, with their prompts, and the prompts of its requests in other threads. */
async function chatRowsOf({ store, ref }: StoredSession): Promise<Row[]> {
  const rows = await store.find(ref.scope, { session: WHOLE_SCOPE, kind: "chat" });
  if (rows.length === 0) return [];
  const requests = await store.find(ref.scope, { session: ref.session, kind: "request" });
  const asked = new Set(requests.map(({ key }) => key));
  const entries = rows.map(({ data }) => data as ChatEntry);
  const threads = new Set(
    entries.flatMap(({ thread, binding }) => (binding?.session === ref.session ? thread : [])),
  );
  return rows.filter(({ data }) => {
    const { thread, request = "" } = data as ChatEntry;
    return threads.has(thread) || asked.has(request);
  });
}

async function rulesOf({ store, ref }: StoredSession): Promise<Row[]> {
  const rows = await store.find(ref.scope, { session: WHOLE_SCOPE, kind: "rule" });
  return rows.filter(({ data }) => (data as RememberedRule).session === ref.session);
}

/** Deletes the session, and all that a deletion leaves of it. It also works on one that was deleted before. */
export async function eraseSession(stored: StoredSession): Promise<void> {
  const { store, ref } = stored;
  // Read first, since only the session's own rows tell which requests are its.
  const chat = await chatRowsOf(stored);
  const existed = await deleteIfThere(stored);
  const rules = await rulesOf(stored);
  const removals = [...chat, ...rules].map(({ kind, key }) => row(WHOLE_SCOPE, kind as RowKind, key, {}));
  if (rules[0]) removals.push(row(WHOLE_SCOPE, "note", RULES_VERSION, { data: `-${rules[0].key}` }));
  if (removals.length > 0) await store.write(ref.scope, removals);
  const hadRemains = await store.erase(ref.scope, ref.session);
  if (existed || hadRemains || removals.length > 0) return;
  throw new SealboxError(
    "not_found",
    `The store has nothing of a session "${ref.session}". It is erased already, or has another name or scope.`,
  );
}

/** Deletes every session of the scope, those that are made meanwhile too, and then all else that the scope has. */
export async function eraseScope(
  store: Store,
  scope: string,
  stored: (session: string) => StoredSession,
): Promise<void> {
  // First, so that none of them starts a session meanwhile.
  for (let some = await store.schedules.find(scope, { limit: AT_ONCE }); some.length > 0; ) {
    await Promise.all(some.map(({ name }) => store.schedules.delete({ scope, name })));
    some = await store.schedules.find(scope, { limit: AT_ONCE });
  }
  for (;;) {
    const some = await store.summaries(scope, { limit: AT_ONCE });
    if (some.length === 0) break;
    await Promise.all(some.map(({ session }) => deleteIfThere(stored(session))));
  }
  await store.erase(scope);
}
