import { type Hidden, unhide } from "../inbox/hiding.ts";
import type { InboxRequest, RememberedRule } from "../mailbox/request-schema.ts";
import type { Actor } from "../runtime/host/commands.ts";
import { PAGE } from "../store/replay.ts";
import { RULES_VERSION, row, WHOLE_SCOPE } from "../store/rows.ts";
import type { Row, RowQuery, Store } from "../store/store.ts";
import type { Clock } from "../util/clock.ts";
import { maskRule } from "../views/masking.ts";
import { matches } from "../views/requests.ts";
import {
  answersOf,
  checkQuery,
  fitsQuery,
  hostOnly,
  mayReveal,
  type Post,
  unknownCursor,
  visibleTo,
} from "./commands.ts";
import type { ClientInbox } from "./types.ts";

/** The requests and rules of a whole scope, read from its rows. */
export function inboxOf(
  store: Store,
  scope: string,
  post: Post,
  as: Actor | undefined,
  clock: Clock,
): ClientInbox {
  const rowOf = async (kind: "request" | "rule", key: string): Promise<Row | undefined> =>
    (await store.find(scope, { kind, key }))[0];
  /** A session with no owner records no expiry, so a request past its time is reported as expired here. */
  const current = ({ data }: Row): InboxRequest => {
    const request = data as InboxRequest;
    const { status, expires_at: settled_at = Infinity } = request;
    return status === "pending" && settled_at <= clock.now()
      ? { ...request, status: "expired", settled_at }
      : request;
  };
  const get = async (id: string): Promise<InboxRequest | undefined> => {
    const found = await rowOf("request", id);
    return found && visibleTo(as, current(found)) ? current(found) : undefined;
  };
  return {
    ...answersOf(post, async (id) => {
      const found = await rowOf("request", id);
      return found?.state === "pending" || as ? found?.session : (found?.data as InboxRequest | undefined);
    }),
    person: async () => ({}),
    get,
    async reveal(id) {
      const request = await get(id);
      if (!mayReveal(as, request) || !request.masked) return request;
      const [kept] = await store.find(scope, { session: request.session, kind: "secret", key: id });
      // It may have been settled between the two reads.
      return kept?.state === "pending" ? unhide(request, kept.data as Hidden) : get(id);
    },
    async list(query = {}) {
      checkQuery(query);
      const { session, status, agentId: agent, limit = Infinity, since, until = Infinity } = query;
      let after: RowQuery["after"] =
        query.after === undefined ? undefined : await rowOf("request", query.after);
      if (query.after !== undefined && !after) throw unknownCursor(query.after);
      if (since !== undefined && (after?.at ?? -Infinity) < since - 1)
        after = { at: Math.floor(since) - 1, seq: 0, session: "", key: "" };
      const now = clock.now();
      const found: InboxRequest[] = [];
      const size = Math.min(Math.max(limit, 100), PAGE);
      do {
        const page = await store.find(scope, {
          kind: "request",
          session,
          agent,
          state: status === "expired" ? undefined : status,
          after,
          limit: size,
        });
        found.push(
          ...page
            .map(current)
            .filter(
              (request) =>
                matches(request, query, now) && fitsQuery(request, query, now) && visibleTo(as, request),
            ),
        );
        after = page[size - 1];
      } while (after && after.at < until && found.length < limit);
      return found.slice(0, limit);
    },
    rules: {
      list: async () =>
        (await store.find(scope, { kind: "rule" })).map(({ data }) => maskRule(data as RememberedRule)),
      async revoke(id) {
        hostOnly(as, "revoke a rule");
        const found = await rowOf("rule", id);
        if (found?.session !== WHOLE_SCOPE) return found ? post(found.session, { op: "revoke", id }) : false;
        await store.write(scope, [
          row(WHOLE_SCOPE, "rule", id, {}),
          row(WHOLE_SCOPE, "note", RULES_VERSION, { data: `-${id}` }),
        ]);
        return true;
      },
    },
  };
}
