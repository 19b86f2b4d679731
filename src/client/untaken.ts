import type { PostedEvent, UntakenQuery } from "../mailbox/posted-event.ts";
import { SealboxError } from "../util/errors.ts";
import { maskValue } from "../util/mask-value.ts";
import { checkQuery } from "./commands.ts";
import type { StoredSession } from "./stored-session.ts";

const PAGE = 100;

function unknownCursor(after: string): SealboxError {
  return new SealboxError(
    "not_found",
    `There is no event "${after}" to list after. Start again without after.`,
  );
}

const shown = (event: PostedEvent): PostedEvent => ({
  ...event,
  data: maskValue(structuredClone(event.data)),
});

export function untakenPage(events: readonly PostedEvent[], query: UntakenQuery = {}): PostedEvent[] {
  checkQuery(query);
  const { after, limit = PAGE } = query;
  const from = events.findIndex(({ id }) => id === after) + 1;
  if (after !== undefined && from === 0) throw unknownCursor(after);
  return events.slice(from, from + limit).map(shown);
}

export async function storedUntaken(stored: StoredSession, query: UntakenQuery = {}): Promise<PostedEvent[]> {
  checkQuery(query);
  const { store, ref } = stored;
  const { after: key, limit = PAGE } = query;
  const events = { session: ref.session, kind: "event", state: ["kept", "set_aside"] };
  await stored.info();
  const [after] = key === undefined ? [] : await store.find(ref.scope, { ...events, key });
  if (key !== undefined && !after) throw unknownCursor(key);
  const rows = await store.find(ref.scope, { ...events, after, limit });
  return rows.map(({ data }) => shown(data as PostedEvent));
}
