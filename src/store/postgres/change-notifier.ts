import { hash } from "node:crypto";
import { noop } from "../../util/errors.ts";
import { randomIds } from "../../util/ids.ts";
import { Recent } from "../../util/recent.ts";
import { WHOLE_SCOPE } from "../rows.ts";
import { EVERY_SESSION, type SessionRef, type Topic } from "../store.ts";
import type { ControlConnection } from "./control-connection.ts";
import type { Database } from "./database.ts";
import { encode } from "./names.ts";
import { OWNED } from "./schema.ts";

/**
 * Polling finds what no notification tells: an owner that died, or any change behind a pooler that drops
 * notifications.
 */
const POLL_MS = 1000;
/** A commit that notifies takes a lock on the whole server, so each store sends a batch at most this often. */
const NOTIFY_INTERVAL_MS = 10;
/** A payload must stay under 8,000 bytes. */
const KEYS_PER_NOTIFICATION = 500;

/** For each watched session, text that changes whenever its log does, its scope's stamp, and its own. */
const VERSIONS = `SELECT (SELECT concat_ws(' ', id, generation, commits, ${OWNED}) FROM $schema.sessions s
     WHERE s.scope = w.scope AND s.session = w.session),
    (SELECT stamp FROM $schema.stamps t WHERE (t.scope, t.session) = (w.scope, '')),
    (SELECT stamp FROM $schema.stamps t WHERE (t.scope, t.session) = (w.scope, w.session))
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY w(scope, session, n) ORDER BY n`;

interface Watched {
  readonly ref: SessionRef;
  readonly topic: Topic;
  readonly wakes: Set<() => void>;
  /** `undefined` if it is not known, so that the next poll wakes the watchers. */
  version: string | null | undefined;
  expected?: NodeJS.Timeout;
}

/** The watchers of one topic in one scope. */
interface InScope {
  readonly all: Set<Watched>;
  /** The scope's stamp at the last poll. */
  stamp: string | null | undefined;
}

const rowsVersion = (ofScope: string | null | undefined, own?: string | null): string =>
  `${ofScope ?? ""} ${own ?? ""}`;

const TOPIC_LETTERS = { log: "l", rows: "r", due: "d", limiter: "m", schedules: "s" } satisfies Record<
  Topic,
  string
>;

/** The key for another topic of the same session. */
export const withTopic = (key: string, topic: Topic): string => key.slice(0, 11) + TOPIC_LETTERS[topic];

/**
 * A hash of a session and a letter for the topic, 12 characters in all, which is what a notification carries. Every
 * user of the database can listen, so it must not reveal names.
 */
export function changeKey({ scope, session }: SessionRef, topic: Topic): string {
  return withTopic(hash("sha256", `${scope.length} ${scope}${session}`, "base64url"), topic);
}

const scopeKeys = new Recent<string, string>(1024);

/** The `changeKey` of a whole scope, which each of its sessions needs again. */
export function scopeKey(scope: string, topic: Topic): string {
  let key = scopeKeys.get(scope);
  if (key === undefined) {
    key = changeKey({ scope, session: WHOLE_SCOPE }, topic);
    scopeKeys.set(scope, key);
  }
  return withTopic(key, topic);
}

export const DUE_KEY = changeKey(EVERY_SESSION, "due");

/** Wakes the watchers of one session on every host, without waking those of the others. */
export class ChangeNotifier {
  readonly #database: Database;
  readonly #control: ControlConnection;
  readonly #sender = randomIds("from");
  readonly #watched = new Map<string, Watched>();
  /** The same watchers, under the key of their whole scope, so that a change of its rules wakes them all. */
  readonly #byScope = new Map<string, InScope>();
  readonly #unsent = new Set<string>();
  readonly #recordings = new Set<Set<string>>();
  #flushTimer: NodeJS.Timeout | undefined;
  #poll: NodeJS.Timeout | undefined;
  #polling = false;
  #hurriedAt = -Infinity;

  constructor(database: Database, control: ControlConnection) {
    this.#database = database;
    this.#control = control;
    control.onNotification = (payload) => {
      if (!payload.startsWith(this.#sender)) for (const key of payload.split(" ")) this.#wakeWatchersOf(key);
    };
    // A watcher whose read failed must read again, so the next poll wakes every watcher.
    database.onFailure = () => this.#forgetVersions();
  }

  /** What tells other stores of these keys. This one passes over it, so its own watchers need `notify`. */
  payloadOf(keys: readonly string[]): string {
    return `${this.#sender} ${keys.join(" ")}`;
  }

  /**
   * Whether a statement that is about to run may notify of these keys itself, which is one round trip sooner
   * than `notify`. It may if this store has been quiet.
   */
  takeTurn(keys: readonly string[]): boolean {
    if (this.#flushTimer || keys.length === 0 || keys.length > KEYS_PER_NOTIFICATION) return false;
    this.#flush();
    return true;
  }

  /**
   * Call it after the commit. Watchers in this process wake at once, and other hosts are told in batches, unless
   * the statement has `sent` the notification.
   */
  notify(key: string, sent = false): void {
    this.#wakeWatchersOf(key);
    if (sent) return;
    this.#unsent.add(key);
    // Whoever waits for the commit goes first.
    if (!this.#flushTimer) setImmediate(() => this.#flushTimer || this.#database.closed || this.#flush());
  }

  /** As `notify`, for a session's last change, which a client is likely to wait for. Once an interval it goes ahead of its batch. */
  notifyNow(key: string): void {
    this.notify(key);
    const now = performance.now();
    if (!this.#flushTimer || now - this.#hurriedAt < NOTIFY_INTERVAL_MS) return;
    this.#hurriedAt = now;
    void this.#sendPending();
  }

  /** Runs `work` with the keys that have been notified since it began, for sessions that it cannot watch yet. */
  async recording<T>(work: (heard: ReadonlySet<string>) => Promise<T>): Promise<T> {
    const heard = new Set<string>();
    this.#recordings.add(heard);
    try {
      return await work(heard);
    } finally {
      this.#recordings.delete(heard);
    }
  }

  /** Behind a pooler, wakes the watchers in this process after `ms`, if that is sooner than a poll. A later call takes its place. */
  expect(key: string, ms: number): void {
    const watched = this.#watched.get(key);
    clearTimeout(watched?.expected);
    if (watched && this.#control.pooled && ms < POLL_MS)
      watched.expected = setTimeout(() => this.#wake(watched), ms).unref();
  }

  listen(ref: SessionRef, topic: Topic, wake: () => void): () => void {
    const [key, ofScope] = [changeKey(ref, topic), scopeKey(ref.scope, topic)];
    const inScope = this.#byScope.get(ofScope) ?? { all: new Set(), stamp: undefined };
    // Most sessions never have a row written by a client, and then a poll need not have their owners read again.
    const version = topic === "rows" ? rowsVersion(inScope.stamp) : undefined;
    const watched: Watched = this.#watched.get(key) ?? { ref, topic, wakes: new Set(), version };
    // The same function may listen twice.
    const listener = (): void => wake();
    watched.wakes.add(listener);
    this.#watched.set(key, watched);
    inScope.all.add(watched);
    this.#byScope.set(ofScope, inScope);
    if (!this.#poll) {
      this.#poll = setInterval(() => void this.#pollVersions(), POLL_MS);
      // The first poll opens the listening connection, and wakes the watcher for changes made before that.
      void this.#pollVersions();
    }
    this.#poll.ref();
    return () => {
      if (!watched.wakes.delete(listener) || watched.wakes.size > 0) return;
      this.#watched.delete(key);
      if (inScope.all.delete(watched) && inScope.all.size === 0) this.#byScope.delete(ofScope);
      if (this.#watched.size === 0) this.#poll?.unref();
    };
  }

  close(): void {
    clearInterval(this.#poll);
    clearTimeout(this.#flushTimer);
    void this.#sendPending();
    for (const watched of [...this.#watched.values()]) this.#wake(watched);
  }

  #flush(): void {
    const next = (): void => {
      this.#flushTimer = undefined;
      if (this.#unsent.size > 0) this.#flush();
    };
    const sent = this.#sendPending();
    this.#flushTimer = setTimeout(() => void sent.then(next), NOTIFY_INTERVAL_MS);
  }

  /** A failure is ignored, since the other hosts find the change at their next poll. */
  async #sendPending(): Promise<void> {
    const [keys, payloads] = [[...this.#unsent], [] as string[]];
    this.#unsent.clear();
    while (keys.length > 0) payloads.push(this.payloadOf(keys.splice(0, KEYS_PER_NOTIFICATION)));
    if (payloads.length === 0) return;
    const notify = "SELECT pg_notify($1, payload) FROM unnest($2::text[]) payload";
    await this.#control.query(notify, [this.#database.schema, payloads]).catch(noop);
  }

  #wakeWatchersOf(key: string): void {
    for (const heard of this.#recordings) heard.add(key);
    const watched = this.#watched.get(key);
    const inScope = this.#byScope.get(key);
    if (inScope) for (const each of [...inScope.all]) this.#wake(each);
    else if (watched) this.#wake(watched);
  }

  #wake({ wakes }: Watched): void {
    for (const wake of [...wakes]) wake();
  }

  /** A claim that is under way may have read the scope's rules before this stamp, so it must hear of a change. */
  #noteStamp(key: string, stamp: string | null | undefined): void {
    const inScope = this.#byScope.get(key);
    if (!inScope || (inScope.stamp ?? null) === stamp) return;
    inScope.stamp = stamp;
    for (const heard of this.#recordings) heard.add(key);
  }

  #forgetVersions(): void {
    for (const watched of this.#watched.values()) watched.version = undefined;
  }

  async #pollVersions(): Promise<void> {
    if (this.#polling || this.#watched.size === 0) return;
    this.#polling = true;
    try {
      await this.#database.ready();
      const all = [...this.#watched.values()];
      const names = (["scope", "session"] as const).map((part) => all.map(({ ref }) => encode(ref[part])));
      for (const [i, [log, ofScope, own]] of (await this.#control.query(VERSIONS, names)).entries()) {
        const watched = all[i] as Watched;
        const [before, version] = [
          watched.version,
          watched.topic === "log" ? log : rowsVersion(ofScope, own),
        ];
        if (watched.topic === "rows") this.#noteStamp(scopeKey(watched.ref.scope, "rows"), ofScope);
        watched.version = version;
        // Only a worker's own query can tell whether a session or schedule is due, or a limiter has room.
        if (version !== before || (watched.topic !== "log" && watched.topic !== "rows")) this.#wake(watched);
      }
    } catch {
      this.#forgetVersions();
    } finally {
      this.#polling = false;
    }
  }
}
