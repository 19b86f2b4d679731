import { createHash } from "node:crypto";
import { noop } from "../../util/errors.ts";
import { WHOLE_SCOPE } from "../rows.ts";
import type { SessionRef, Topic } from "../store.ts";
import type { Database } from "./database.ts";
import { encode } from "./names.ts";
import { OWNED } from "./schema.ts";
import type { SideLine } from "./side-line.ts";

/** Also covers a dead owner, which rings no bell, and a pooler that passes on no notifications. */
const POLL_MS = 1000;
/** A commit that notifies takes a lock on the whole server, so each store does it at most this often. */
const RING_MS = 10;
/** A payload must stay under 8,000 bytes. */
const TONES_A_NOTICE = 500;

/** For each watched session, text that changes whenever its log or its rows do. */
const VERSIONS = `SELECT (SELECT concat_ws(' ', id, generation, commits, ${OWNED}) FROM $schema.sessions s
     WHERE s.scope = w.scope AND s.session = w.session),
    (SELECT string_agg(stamp::text, ' ' ORDER BY t.session) FROM $schema.stamps t
     WHERE t.scope = w.scope AND t.session IN (w.session, ''))
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY w(scope, session, n) ORDER BY n`;

interface Watched {
  readonly ref: SessionRef;
  readonly topic: Topic;
  readonly wakes: Set<{ readonly wake: () => void }>;
  /** `undefined` until the first poll, and after a failure. */
  version: string | null | undefined;
}

/** Names what changed in 12 characters. Every user of the database can hear it, so it shows no name. */
export function toneOf({ scope, session }: SessionRef, topic: Topic): string {
  return createHash("sha256")
    .update(JSON.stringify([scope, session, topic]))
    .digest("base64url")
    .slice(0, 12);
}

/** Wakes the watchers of one session on every host, without waking those of the others. */
export class Bell {
  readonly #database: Database;
  readonly #line: SideLine;
  readonly #watched = new Map<string, Watched>();
  /** The watchers of rows, under the tone of their whole scope. */
  readonly #byScope = new Map<string, Set<Watched>>();
  readonly #unrung = new Set<string>();
  #ringing: NodeJS.Timeout | undefined;
  #poll: NodeJS.Timeout | undefined;
  #polling = false;

  constructor(database: Database, line: SideLine) {
    this.#database = database;
    this.#line = line;
    line.onNotice = (payload) => {
      for (const tone of payload.split(" ")) this.#hear(tone);
    };
    // A look that failed is made again after the next poll.
    database.onFailure = () => this.#forget();
  }

  /** Call it after the commit. It is heard here at once, and elsewhere together with others. */
  ring(tone: string): void {
    this.#hear(tone);
    this.#unrung.add(tone);
    if (!this.#ringing && !this.#database.closed) this.#ringNow();
  }

  listen(ref: SessionRef, topic: Topic, wake: () => void): () => void {
    const [tone, scopeTone] = [toneOf(ref, topic), toneOf({ ...ref, session: WHOLE_SCOPE }, topic)];
    const watched = this.#watched.get(tone) ?? { ref, topic, wakes: new Set(), version: undefined };
    const inScope = this.#byScope.get(scopeTone) ?? new Set();
    const listener = { wake };
    watched.wakes.add(listener);
    this.#watched.set(tone, watched);
    this.#byScope.set(scopeTone, inScope.add(watched));
    if (!this.#poll) {
      this.#poll = setInterval(() => void this.#look(), POLL_MS);
      // This makes the connection listen, and then wakes the watcher for what it may have missed.
      void this.#look();
    }
    this.#poll.ref();
    return () => {
      if (!watched.wakes.delete(listener) || watched.wakes.size > 0) return;
      this.#watched.delete(tone);
      if (inScope.delete(watched) && inScope.size === 0) this.#byScope.delete(scopeTone);
      if (this.#watched.size === 0) this.#poll?.unref();
    };
  }

  close(): void {
    clearInterval(this.#poll);
    clearTimeout(this.#ringing);
    void this.#notify();
    for (const watched of [...this.#watched.values()]) this.#wake(watched);
  }

  #ringNow(): void {
    const next = (): void => {
      this.#ringing = undefined;
      if (this.#unrung.size > 0) this.#ringNow();
    };
    const sent = this.#notify();
    this.#ringing = setTimeout(() => void sent.then(next), RING_MS);
  }

  /** If it fails, the next poll finds the change. */
  async #notify(): Promise<void> {
    const [tones, payloads] = [[...this.#unrung], [] as string[]];
    this.#unrung.clear();
    while (tones.length > 0) payloads.push(tones.splice(0, TONES_A_NOTICE).join(" "));
    if (payloads.length === 0) return;
    const notify = "SELECT pg_notify($1, payload) FROM unnest($2::text[]) payload";
    await this.#line.query(notify, [this.#database.schema, payloads]).catch(noop);
  }

  #hear(tone: string): void {
    const watched = this.#watched.get(tone);
    for (const each of [...(this.#byScope.get(tone) ?? (watched ? [watched] : []))]) this.#wake(each);
  }

  #wake({ wakes }: Watched): void {
    for (const { wake } of [...wakes]) wake();
  }

  #forget(): void {
    for (const watched of this.#watched.values()) watched.version = undefined;
  }

  async #look(): Promise<void> {
    if (this.#polling || this.#watched.size === 0) return;
    this.#polling = true;
    try {
      await this.#database.ready();
      const all = [...this.#watched.values()];
      const names = (["scope", "session"] as const).map((part) => all.map(({ ref }) => encode(ref[part])));
      for (const [i, [log, rows]] of (await this.#line.query(VERSIONS, names)).entries()) {
        const watched = all[i] as Watched;
        const [before, version] = [watched.version, watched.topic === "log" ? log : rows];
        watched.version = version;
        if (version !== before) this.#wake(watched);
      }
    } catch {
      this.#forget();
    } finally {
      this.#polling = false;
    }
  }
}
