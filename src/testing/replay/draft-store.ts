import type { Envelope } from "../../mailbox/schema.ts";
import { isOneOf } from "../../store/rows.ts";
import type { Commit, Lease, Row, RowQuery, SessionRef, Store, StoredFile } from "../../store/store.ts";
import { noop } from "../../util/errors.ts";

/** What a draft reads of the store beneath it. Nothing here can write or take a lease. */
export type Reads = Pick<Store, "events" | "find" | "attachments" | "attachmentBytes">;

const NOTHING: Reads = {
  events: async () => [],
  find: async () => [],
  attachments: async () => [],
  attachmentBytes: async () => undefined,
};

type Position = NonNullable<RowQuery["after"]>;

const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
const inOrder = (a: Position, b: Position): number =>
  a.at - b.at || a.seq - b.seq || compare(a.session, b.session) || compare(a.key, b.key);
const idOf = ({ session, kind, key }: Row): string => JSON.stringify([session, kind, key]);
const copyOf = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

function matches(row: Row, query: RowQuery): boolean {
  const { prefix = "", after } = query;
  return (
    (["kind", "session", "key", "state", "agent"] as const).every((field) =>
      isOneOf(query[field], row[field]),
    ) &&
    row.key.startsWith(prefix) &&
    (!after || inOrder(row, after) > 0)
  );
}

/** One session as its owner sees it: what a store held at `seq`, if there is one, and in memory all that is written since. */
export class DraftStore implements Reads {
  readonly ref: SessionRef;
  readonly #base: Reads;
  readonly #baseSeq: number;
  readonly #events: Envelope[] = [];
  /** One without `data` was deleted. */
  readonly #rows = new Map<string, Row>();
  readonly #files = new Map<string, StoredFile>();
  #due: Lease["due"] = { at: null, needs: [], deaths: 0 };

  constructor(ref: SessionRef, base: Reads = NOTHING, seq = 0) {
    this.ref = ref;
    this.#base = base;
    this.#baseSeq = seq;
  }

  /** A lease that only this draft knows of. */
  lease(): Lease {
    return {
      ref: this.ref,
      generation: 1,
      seq: this.#baseSeq + this.#events.length,
      due: this.#due,
      commit: async (commit) => this.#commit(commit),
      release: async () => {},
      delete: async () => {},
    };
  }

  async events(ref: SessionRef, after: number, limit: number, containing?: string): Promise<Envelope[]> {
    const stored = after < this.#baseSeq ? await this.#base.events(ref, after, limit, containing) : [];
    const page = stored.filter(({ seq }) => seq <= this.#baseSeq);
    const from = Math.max(0, after - this.#baseSeq);
    return page.length > 0 ? page : copyOf(this.#events.slice(from, from + limit));
  }

  async find(scope: string, query: RowQuery): Promise<Row[]> {
    // Commands that clients have posted are for the session's real owner.
    if (query.kind === "command") return [];
    const written = new Map([...this.#rows].filter(([, { kind }]) => [query.kind].flat().includes(kind)));
    const limit = query.limit === undefined ? undefined : query.limit + written.size;
    const stored = await this.#base.find(scope, { ...query, limit });
    const own = [...written.values()].filter((row) => row.data !== undefined && matches(row, query));
    return [...stored.filter((row) => !written.has(idOf(row))), ...copyOf(own)]
      .sort(inOrder)
      .slice(0, query.limit);
  }

  async attach(_: SessionRef, file: StoredFile): Promise<void> {
    this.#files.set(file.attachment.id, file);
  }

  readonly attachments: Store["attachments"] = async (scope, query) => {
    const { attachment } = this.#files.get(query.prefix) ?? {};
    return attachment ? [{ session: this.ref.session, attachment }] : this.#base.attachments(scope, query);
  };

  async attachmentBytes(ref: SessionRef, id: string): Promise<Uint8Array | undefined> {
    return this.#files.get(id)?.bytes.slice() ?? this.#base.attachmentBytes(ref, id);
  }

  watch(): () => void {
    return noop;
  }

  #commit({ events, purge, rows, due = this.#due }: Commit): void {
    for (const envelope of events) this.#events.push(copyOf(envelope));
    for (const [id, { state, agent }] of purge.length > 0 ? this.#rows : [])
      if (state === "scratch" && purge.includes(agent)) this.#rows.delete(id);
    for (const row of rows) this.#rows.set(idOf(row), copyOf(row));
    this.#due = due;
  }
}
