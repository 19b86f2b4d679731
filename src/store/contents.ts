import { isOneOf, listOf, type RowKind, WHOLE_SCOPE } from "./rows.ts";
import type { Contents, Row, RowQuery, SessionRef, Store } from "./store.ts";

/** A claim brings along a session with up to this many events and as many rows, and as many rules of its scope. */
export const CONTENTS_ROWS = 64;

/** A claim brings along no row that is longer than this. */
export const CONTENTS_ROW_BYTES = 4 * 1024;

/** The reads that open a session and its agents. */
export type SessionReader = Pick<Store, "find" | "events">;

/** Answers reads from what the claim of a session brought along, for as long as that is still true. */
export class ContentsReader implements SessionReader {
  readonly #store: SessionReader;
  readonly #session: string;
  readonly #events: Contents["events"];
  readonly #scopeRules: Contents["scopeRules"];
  /** `undefined` once every read must go to the store. */
  #rows: readonly Row[] | undefined;
  readonly #changedKinds = new Set<string>();

  constructor(store: SessionReader, { session }: SessionRef, contents: Contents | undefined) {
    this.#store = store;
    this.#session = session;
    this.#events = contents?.events ?? [];
    this.#scopeRules = contents?.scopeRules;
    this.#rows = contents?.rows;
  }

  /** Call it before rows of these kinds change. Without `kinds`, any may have. */
  forget(kinds?: readonly { readonly kind: string }[]): void {
    if (!kinds) this.#rows = undefined;
    else if (this.#rows) for (const { kind } of kinds) this.#changedKinds.add(kind);
  }

  /** Whether the session is known, without a read, to have no row of this kind. For rules, its scope counts too. */
  lacks(kind: RowKind): boolean {
    if (kind === "rule" && this.#scopeRules?.length !== 0) return false;
    return this.#rows?.every((row) => row.kind !== kind) === true && !this.#changedKinds.has(kind);
  }

  events(...read: Parameters<Store["events"]>): ReturnType<Store["events"]> {
    const [, after, limit] = read;
    return after < this.#events.length
      ? Promise.resolve(this.#events.slice(after, after + limit))
      : this.#store.events(...read);
  }

  find(scope: string, query: RowQuery): Promise<Row[]> {
    const found = this.#lookUp(query);
    return found ? Promise.resolve(found) : this.#store.find(scope, query);
  }

  #lookUp({ kind, session, key, state, agent, prefix, after, limit }: RowQuery): Row[] | undefined {
    if (!this.#rows || session === undefined || prefix !== undefined || after?.key) return undefined;
    const kinds = listOf(kind);
    const sessions = listOf(session);
    const scopeRules = kinds.every((each) => each === "rule" || each === "note")
      ? this.#scopeRules
      : undefined;
    if (sessions.some((each) => each !== this.#session && !(each === WHOLE_SCOPE && scopeRules)))
      return undefined;
    if (kinds.some((each) => this.#changedKinds.has(each))) return undefined;
    const rows = scopeRules?.length ? [...scopeRules, ...this.#rows].sort((a, b) => a.at - b.at) : this.#rows;
    const found = rows.filter(
      (row) =>
        sessions.includes(row.session) &&
        isOneOf(kind, row.kind) &&
        isOneOf(key, row.key) &&
        isOneOf(state, row.state) &&
        isOneOf(agent, row.agent),
    );
    const page = found
      .filter(({ at, seq }) => !after || (at - after.at || seq - after.seq) >= 0)
      .slice(0, limit);
    if (page.some(({ data, key }) => data === undefined || (after && key === ""))) return undefined;
    // An agent may change the value that it is given, and read it again for its next try.
    return page.map((row) => (row.kind === "agent" ? row : { ...row, data: structuredClone(row.data) }));
  }
}
