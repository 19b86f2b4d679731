import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import type { Runtime } from "../runtime/api/types.ts";
import { clientAccess } from "../runtime/host/client-access.ts";
import type { Command } from "../runtime/host/commands.ts";
import { withoutNames } from "../store/erasure.ts";
import { unknownSession } from "../store/replay.ts";
import { NO_SESSIONS } from "../store/stats.ts";
import { foldCase, searchTextOf } from "../store/summaries.ts";
import { noop, SealboxError } from "../util/errors.ts";
import { actionsOf } from "./actions.ts";
import { checked } from "./checked.ts";
import {
  actorFrom,
  answersOf,
  checkQuery,
  commandsOf,
  fitsQuery,
  hostOnly,
  mayReveal,
  unknownCursor,
  visibleTo,
} from "./commands.ts";
import { costOfRows, storedCost } from "./cost.ts";
import { checkCursor } from "./log-cursor.ts";
import { storeClient } from "./store.ts";
import { NO_SCHEDULES } from "./store-schedules.ts";
import { checkSessionQuery, resumptionOf, summaryFrom, unknownSessionCursor } from "./summary.ts";
import { transcriptPage } from "./transcript.ts";
import type {
  Client,
  ClientOptions,
  EventsOptions,
  SessionClient,
  SessionStatus,
  SessionSummary,
} from "./types.ts";
import { untakenPage } from "./untaken.ts";

const COUNTED_AS: Partial<Record<SessionStatus, "working" | "waiting" | "parked">> = {
  running: "working",
  waiting: "waiting",
  scheduled: "waiting",
  interrupted: "parked",
  died: "parked",
};

/** A client for one runtime in this process. */
export function localClient(runtime: Runtime, options: ClientOptions = {}): Client {
  const as = actorFrom(options);
  const access = clientAccess(runtime, as);
  let deleted = false;
  let erased = false;
  const check = (session: string): void => {
    if (deleted || session !== runtime.session) throw unknownSession({ scope: "", session });
  };
  /** Whatever a client is shown may go on to another process, so it has to be durable first. */
  const durably = async <T>(value: T): Promise<T> => {
    await access.committed();
    return value;
  };
  const post = async <T>(session: string, command: Command): Promise<T> => {
    check(session);
    return durably((await access.apply(command)) as T);
  };

  const summary = async (): Promise<SessionSummary> => {
    const info = await durably(access.info());
    const { store, scope = "default" } = access.stored ?? {};
    // A store may be closed once its runtime is.
    if (store && info.owned) return storeClient(store, { scope }).session(info.session).summary();
    const found = summaryFrom(info, info.summary);
    if (found.status !== "interrupted") return found;
    const resume = resumptionOf(found, info.summary, { scope, launched: false });
    return { ...found, resume: store ? resume : { agent_id: resume.agent_id, by: "host" } };
  };

  const session = (name: string): SessionClient => {
    const stored = (): SessionClient | undefined =>
      access.stored && storeClient(access.stored.store, { scope: access.stored.scope }).session(name);
    async function* events(options: EventsOptions = {}): AsyncGenerator<Envelope> {
      const { after = 0, signal, logId } = options;
      check(name);
      checkCursor(options, logId === undefined ? access.info() : await summary());
      const receiver = runtime.mailbox.receiver({ after, signal });
      try {
        for await (const batch of receiver.batches()) {
          for (const envelope of await durably(batch)) {
            if (signal?.aborted) return;
            yield envelope;
          }
        }
      } finally {
        // A loop does not close an iterator that threw, as this one does when it lags.
        receiver.close();
      }
    }
    return {
      ...commandsOf(post, name, {
        async wait(id, limits) {
          check(name);
          return durably(await access.wait(id, limits));
        },
        async waitReply(id, mailId, limits) {
          check(name);
          return durably(await access.waitReply(id, mailId, limits));
        },
      }),
      events,
      async mail(id) {
        check(name);
        const kept = access.mail(id);
        return kept ? durably(kept) : (stored() as SessionClient).mail(id);
      },
      async actions(id) {
        check(name);
        const store = await durably(stored());
        if (store && access.info().owned) return store.actions(id);
        const source = { summary: await summary(), read: access.facts, spentUnder: access.spentUnder };
        return actionsOf({ ...source, hasStore: false, startsProcess: false }, id);
      },
      async untaken(query) {
        check(name);
        return (await durably(stored()))?.untaken(query) ?? untakenPage(access.untaken(), query);
      },
      async transcript(id, page) {
        check(name);
        const store = await durably(stored());
        if (store) return store.transcript(id, page);
        if (!runtime.tree.get(id))
          throw new SealboxError(
            "not_found",
            `Session "${name}" has no agent "${id}". Look at its tree for the ids.`,
          );
        const receiver = runtime.mailbox.receiver({ after: 0, onGap: noop });
        const kept = receiver.drain();
        receiver.close();
        return transcriptPage([kept], id, page);
      },
      async attach(fileName, data, attachOptions) {
        check(name);
        return access.attach(fileName, data, attachOptions);
      },
      async attachment(id) {
        check(name);
        return access.attachment(id);
      },
      async summary() {
        check(name);
        return summary();
      },
      async snapshot() {
        check(name);
        return durably(access.snapshot());
      },
      async delete({ erase } = {}) {
        if (!erase || erased || name !== runtime.session) check(name);
        hostOnly(as, "delete a session");
        await runtime.close("Its session was deleted.");
        await stored()?.delete({ erase });
        deleted = true;
        erased = erase === true;
      },
    };
  };

  const requestOf = async (id: string): Promise<InboxRequest | undefined> => {
    const request = deleted ? undefined : await access.request(id);
    return durably(request && visibleTo(as, request) ? request : undefined);
  };

  const { store, scope } = access.stored ?? {};
  return checked({
    schedules: store
      ? storeClient(store, { scope, as: options.as, clock: access.clock }).schedules
      : NO_SCHEDULES,
    session,
    async sessions(query = {}) {
      checkSessionQuery(query);
      const { status, search = "", after } = query;
      if (after !== undefined && (deleted || after !== runtime.session)) throw unknownSessionCursor(after);
      if (deleted || after !== undefined) return [];
      const only = await summary();
      const found = searchTextOf(only.session, only.label).includes(foldCase(search));
      return found && (status ?? only.status) === only.status ? [only] : [];
    },
    async overview() {
      if (deleted) return { version: "", sessions: 0, pending_requests: 0, pending_notifications: 0 };
      const {
        log_id,
        seq,
        owned,
        summary: { pending, notifications },
      } = await durably(access.info());
      return {
        version: `${log_id}-${seq}-${owned}`,
        sessions: 1,
        pending_requests: pending,
        pending_notifications: notifications,
      };
    },
    async cost(query = {}) {
      const { session: name = runtime.session } = query;
      const stored = name === runtime.session ? await durably(access.stored) : undefined;
      if (stored) return storedCost(stored.store, stored.scope, query, name);
      return erased
        ? costOfRows("", access.spend().map(withoutNames), query)
        : costOfRows(runtime.session, access.spend(), query);
    },
    async stats() {
      const count = deleted ? undefined : COUNTED_AS[(await summary()).status];
      return { workers: 0, ...NO_SESSIONS, ...(count && { [count]: 1 }) };
    },
    async erase() {
      hostOnly(as, "erase a scope");
      if (!erased) await session(runtime.session).delete({ erase: true });
      const { store, scope = "default" } = access.stored ?? {};
      // This client reaches one session, so what the scope's others still use is not its to erase.
      if (store && (await store.summaries(scope, { limit: 1 })).length === 0) await store.erase(scope);
    },
    inbox: {
      ...answersOf(post, async () => (deleted ? undefined : runtime.session)),
      person: async () => ({}),
      get: requestOf,
      async reveal(id) {
        const request = await requestOf(id);
        return mayReveal(as, request) ? access.reveal(request) : request;
      },
      async list(query = {}) {
        checkQuery(query);
        const { after, limit, session: name = runtime.session } = query;
        const from = after === undefined ? 0 : (await access.request(after))?.seq;
        if (from === undefined) throw unknownCursor(after as string);
        const all = deleted || name !== runtime.session ? [] : access.requests(query);
        const now = access.now();
        return durably(
          all
            .filter(
              (request) => request.seq > from && fitsQuery(request, query, now) && visibleTo(as, request),
            )
            .slice(0, limit),
        );
      },
      rules: {
        list: () => durably(runtime.inbox.rules.list()),
        async revoke(id) {
          hostOnly(as, "revoke a rule");
          return runtime.inbox.rules.revoke(id);
        },
      },
    },
  });
}
