import { uploadOf } from "../mailbox/attachment.ts";
import { checkAfter } from "../mailbox/backlog.ts";
import type { Envelope } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import type { AgentRecord } from "../runtime/host/agent-record.ts";
import type { Actor } from "../runtime/host/commands.ts";
import { replyOf } from "../runtime/kernel/parts/mail-queue.ts";
import { fileOf, readAttachment } from "../store/attachments.ts";
import { eventsContaining } from "../store/events-containing.ts";
import { moveIn } from "../store/large-values.ts";
import { missingEvent, PAGE, replay } from "../store/replay.ts";
import { readRow } from "../store/rows.ts";
import { NO_SESSIONS } from "../store/stats.ts";
import type { Row, Store } from "../store/store.ts";
import { type Clock, systemClock } from "../util/clock.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { type IdSource, randomIds } from "../util/ids.ts";
import { checkWaitOptions, limitWait, timedOut, type WaitOptions } from "../util/wait.ts";
import { storedActions } from "./actions.ts";
import { checked } from "./checked.ts";
import { actorFrom, commandsOf, hostOnly, type Post } from "./commands.ts";
import { storedCost } from "./cost.ts";
import { eraseScope, eraseSession } from "./erase.ts";
import { checkCursor } from "./log-cursor.ts";
import { inboxOf } from "./store-inbox.ts";
import { schedulesOf } from "./store-schedules.ts";
import { StoredSummaries } from "./store-summaries.ts";
import { type StartWorker, StoredSession } from "./stored-session.ts";
import { transcriptPage } from "./transcript.ts";
import type {
  Client,
  ClientOptions,
  EventsOptions,
  MailRecord,
  Outcome,
  Reply,
  SessionClient,
} from "./types.ts";
import { storedUntaken } from "./untaken.ts";

export interface StoreClientOptions extends ClientOptions {
  /** The scope whose sessions it reaches. Default `default`. */
  readonly scope?: string | undefined;
  /** Replaces the system's clock and timers, as `manualClock` of `sealbox/testing` does in a test. */
  readonly clock?: Clock | undefined;
  /** Makes the ids that you do not give. By default they are random. */
  readonly ids?: IdSource | undefined;
  /** @internal For the command line, which can start a process for a session. */
  readonly startWorker?: StartWorker | undefined;
}

/** How long past its time-out a wait lets a read finish, so that even `timeoutMs: 0` reads once. */
const READ_GRACE_MS = 5000;

async function* follow(stored: StoredSession, options: EventsOptions = {}): AsyncGenerator<Envelope> {
  const { after = 0, signal } = options;
  checkAfter(after);
  const first = await stored.info();
  checkCursor(options, first);
  let seq = after;
  const check = async (): Promise<Envelope[] | undefined> => {
    const page = await stored.store.events(stored.ref, seq, PAGE);
    // Checked after the read, since the session may have been deleted and made again with a longer log.
    if ((await stored.info()).log_id !== first.log_id) return [];
    return page.length > 0 ? page : undefined;
  };
  try {
    for (
      let page = await stored.watch("events", check, { signal });
      page.length > 0;
      page = await stored.watch("events", check, { signal })
    ) {
      for (const envelope of page) {
        if (signal?.aborted) return;
        if (envelope.seq !== ++seq) throw missingEvent(stored.ref, seq);
        yield envelope;
      }
    }
  } catch (error) {
    // The session's deletion ends its events, as the signal does.
    if (!signal?.aborted && !hasCode(error, "not_found")) throw error;
  }
}

function sessionOf(
  stored: StoredSession,
  summaries: StoredSummaries,
  post: Post,
  as: Actor | undefined,
): SessionClient {
  const { store, ref } = stored;
  const agentRow = async (key: string): Promise<Row> => {
    const [found] = await store.find(ref.scope, { session: ref.session, kind: "agent", key });
    if (found && found.state !== "host") return found;
    await stored.info();
    throw new SealboxError(
      "not_found",
      `Session "${ref.session}" has no agent "${key}". Look at its tree for the ids.`,
    );
  };
  const outcome = async (agent_id: string, retry = true): Promise<Outcome | undefined> => {
    const { state, data } = await agentRow(agent_id);
    if (state === "ended") return moveIn(store, ref, await readRow<Outcome>(store, ref, "outcome", agent_id));
    const { reason, parked_for, queued_resume } = data as AgentRecord;
    const parkedItself = state === "interrupted" && parked_for !== undefined && !queued_resume;
    if (parkedItself) return { agent_id, status: "interrupted", reason };
    // Workers resume any other agent by themselves, so it is still on its way.
    const { workers } = (await readRow<AgentRecord>(store, ref, "agent", ROOT)) ?? {};
    if (workers === "active") return undefined;
    if (state === "interrupted") {
      const goesOn = workers !== "parked" && (await stored.startWorker?.(ref.session, "wait"));
      return goesOn ? undefined : { agent_id, status: "interrupted", reason };
    }
    // An agent whose process has died is only known to be interrupted once the session is recovered.
    return retry ? stored.applyCommandsIfOwnerless().then(() => outcome(agent_id, false)) : undefined;
  };
  const storedReply = async (agent: string, id: string): Promise<Reply | undefined> => {
    const mail = await readRow<MailRecord>(store, ref, "mail", id);
    if (mail?.to === agent) return mail.reply === undefined ? undefined : replyOf(mail);
    await agentRow(agent);
    throw new SealboxError(
      "not_found",
      `Agent "${agent}" has no mail "${id}". Use the id that send returned.`,
    );
  };
  const reply = async (agent: string, id: string): Promise<Reply | undefined> => {
    const replied = await storedReply(agent, id);
    const ending = replied ? undefined : await outcome(agent);
    if (!ending || ending.status === "interrupted") return replied;
    // It may have replied just before it ended.
    return (await storedReply(agent, id)) ?? { outcome: ending };
  };
  const untilFound = async <T>(
    agent: string,
    mail: string | undefined,
    check: () => Promise<T | undefined>,
    options: WaitOptions,
  ): Promise<T> => {
    const started = stored.clock.now();
    const { signal, timeoutMs = Infinity } = options;
    if (as && (await agentRow(agent)).state !== "ended") {
      await stored.post(
        { op: "wait", as, agent, mail, timeout_ms: timeoutMs < Infinity ? timeoutMs : undefined },
        options,
      );
    }
    const left = as ? Math.max(0, timeoutMs - (stored.clock.now() - started)) : timeoutMs;
    return stored.watch(mail ? `a reply from "${agent}"` : `agent "${agent}"`, check, {
      signal,
      timeoutMs: left,
    });
  };
  /**
   * Waits until `check` gives a value. A read from an unreachable store is slow to fail, so the signal and
   * the time-out are also enforced around it.
   */
  const waitFor = <T>(
    agent: string,
    mail: string | undefined,
    check: () => Promise<T | undefined>,
    options: WaitOptions = {},
  ): Promise<T> =>
    new Promise((resolve, reject) => {
      checkWaitOptions(options);
      const { signal, timeoutMs = Infinity } = options;
      const late = (): void => reject(timedOut("the store", timeoutMs));
      const unwatch = limitWait(stored.clock, { signal, timeoutMs: timeoutMs + READ_GRACE_MS }, late, reject);
      untilFound(agent, mail, check, options).finally(unwatch).then(resolve, reject);
    });
  const commands = commandsOf(post, ref.session, {
    wait: (agent, options) => waitFor(agent, undefined, () => outcome(agent), options),
    waitReply: (agent, id, options) => waitFor(agent, id, () => reply(agent, id), options),
  });
  return Object.assign(commands, {
    async attach(name, data, options) {
      const file = fileOf(ref, uploadOf(name, data, options));
      await store.attach(ref, file);
      return file.attachment;
    },
    attachment: (id) => readAttachment(store, ref, id),
    actions: async (agent) => storedActions(stored, await summaries.get(ref.session), agent),
    untaken: (query) => storedUntaken(stored, query),
    summary: () => summaries.get(ref.session),
    events: (options) => follow(stored, options),
    snapshot: async () => (await replay(store, ref, (await stored.info()).seq)).folds.snapshot(),
    async transcript(agent, page) {
      const { seq: spawnedAt } = await agentRow(agent);
      // As `agent_id`, `child_id` or `parent_id`.
      const mention = `_id":${JSON.stringify(agent)}`;
      return transcriptPage(eventsContaining(store, ref, mention, spawnedAt), agent, page);
    },
    async mail(agent) {
      await agentRow(agent);
      const rows = await store.find(ref.scope, { session: ref.session, kind: "mail", agent });
      return rows.sort((a, b) => a.seq - b.seq).map(({ data }) => data as MailRecord);
    },
    async delete({ erase } = {}) {
      hostOnly(as, "delete a session");
      await (erase ? eraseSession(stored) : stored.delete());
    },
  } satisfies Partial<SessionClient>);
}

/**
 * A client for every session of one scope in a store. Commands go to a session's owner, and with
 * no owner alive this process applies them, by the same rules.
 */
export function storeClient(store: Store, options: StoreClientOptions = {}): Client {
  const { scope = "default", clock = systemClock, ids, startWorker } = options;
  const as = actorFrom(options);
  if (typeof store?.claim !== "function" || typeof scope !== "string" || scope === "") {
    throw new SealboxError("invalid", "storeClient takes a store, and optionally a scope that is not empty.");
  }
  const stored = (session: string): StoredSession =>
    new StoredSession(store, { scope, session }, clock, ids, startWorker);
  const summaries = new StoredSummaries(store, scope, clock);
  const post: Post = async (session, command) => {
    if (command.op === "post" && !as) await stored(session).createFor(command);
    return stored(session).post(as ? { ...command, as } : command);
  };
  return checked({
    sessions: (query) => summaries.list(query),
    overview: () => summaries.overview(),
    session: (name) => sessionOf(stored(name), summaries, post, as),
    cost: (query = {}) => storedCost(store, scope, query),
    async stats() {
      const { workers, scopes } = await store.stats({ scope, now: clock.now() });
      const { due, working, waiting, parked, oldest_due_ms } = scopes[0] ?? NO_SESSIONS;
      return { workers, due, working, waiting, parked, oldest_due_ms };
    },
    async erase() {
      hostOnly(as, "erase a scope");
      await eraseScope(store, scope, stored);
    },
    schedules: schedulesOf({ store, clock, ids: ids ?? randomIds }, scope, summaries, as),
    inbox: inboxOf(store, scope, post, as, clock),
  });
}
