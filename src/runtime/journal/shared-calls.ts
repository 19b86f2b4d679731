import { handled } from "../../util/errors.ts";
import { Recent } from "../../util/recent.ts";
import { weigh } from "../../util/weigh.ts";
import { underWay } from "../kernel/waits.ts";
import { Call } from "./call.ts";
import type { Entry } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { oldEntry } from "./old-keys.ts";
import { EntriesInMemory } from "./storage.ts";

/** How many calls with an id are kept in memory. */
const KNOWN = 4096;

/** A call with an id of the user's. `ending` is set once this run of the body has made it. */
export interface Shared {
  call: Call;
  ending?: Promise<unknown> | undefined;
  /** Set while the storage is asked what it knows of the call. */
  reading?: Promise<void> | undefined;
}

/** An agent's latest calls with an id of the user's, by key. A repeat of one shares its request and its result. */
export class SharedCalls {
  readonly #journal: Journal;
  readonly #known: Recent<string, Shared>;
  #complete: boolean;

  /** `complete` says that the storage has no other calls with an id than these. */
  constructor(journal: Journal, calls: readonly Call[], complete: boolean) {
    this.#journal = journal;
    this.#complete = complete;
    this.#known = new Recent(KNOWN, (shared) => this.#forget(shared));
    for (const call of calls) this.#known.set(call.key, { call });
  }

  /** The call under this key. A new one gets an entry of the kind `shared`, which no replay looks at. */
  get(key: string): Shared {
    const known = this.#known.get(key);
    if (known) return known;
    const journal = this.#journal;
    const shared: Shared = { call: new Call(journal, key, { kind: "shared", is: key, n: 0 }) };
    const note = (entry: Entry | undefined): void => {
      if (entry) shared.call.note(entry.kind === undefined ? oldEntry(key, entry) : entry);
      shared.reading = undefined;
    };
    const found = this.#complete ? undefined : journal.storage.read(key);
    if (found instanceof Promise) shared.reading = handled(underWay(journal.agent, found.then(note)));
    else note(found);
    this.#known.set(key, shared);
    return shared;
  }

  /** Holds on to what the call gave for as long as `keptBytes` has room. After that, a repeat asks the storage. */
  noteEnd(shared: Shared, given: unknown): void {
    const { agent, storage } = this.#journal;
    const drop = (): void => {
      this.#known.delete(shared.call.key);
      this.#complete = false;
    };
    // The storage has the very same ending. Only in a frame does it matter that a repeat is not a call of its own.
    if (storage instanceof EntriesInMemory && !shared.call.frame && shared.call.entry.result) drop();
    else if (!agent.ended) agent.session.kept.add(shared, weigh(given), drop);
    shared.call.note({ result: undefined });
  }

  forgetAll(): void {
    for (const shared of this.#known.values()) this.#forget(shared);
  }

  #forget(shared: Shared): void {
    this.#journal.agent.session.kept.remove(shared);
    this.#complete = false;
  }
}
