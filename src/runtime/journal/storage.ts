// Where an agent's entries are kept: in its session's store, or without one in memory, for its retries.

import { PAGE_BYTES } from "../../store/pages.ts";
import type { Row } from "../../store/store.ts";
import { handled, messageOf, SealboxError } from "../../util/errors.ts";
import type { Kept } from "../../util/kept.ts";
import { Recent } from "../../util/recent.ts";
import type { StoredValue } from "../../util/stored-value.ts";
import { clip } from "../../util/text.ts";
import { weigh } from "../../util/weigh.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Persistence } from "../kernel/persistence.ts";
import type { Call } from "./call.ts";
import type { Checkpoint, Entry, Result } from "./entry.ts";

/** A value that weighs more has a row of its own, so that a page of entries stays small. */
const LARGE = 32 * 1024;
/** How many entries an agent has without a store. */
const IN_MEMORY = 10_000;

export interface EntryStorage {
  /** `undefined` deletes it. */
  save(key: string, entry: Entry | undefined, lazily: boolean): void;
  /** Answers at once if it can. */
  read(key: string): Entry | undefined | Promise<Entry | undefined>;
  /** The entries whose `n` is at least `from`, and those that are marked `kept`. */
  load(from: number): Promise<(readonly [string, Entry])[]>;
  saveCheckpoint(checkpoint: Checkpoint): void;
  readCheckpoint(): Promise<Checkpoint | undefined>;
}

export class StoredEntries implements EntryStorage {
  readonly #agent: Agent;
  readonly #persistence: Persistence;
  /** The last page of large values that was read, less those that were handed over. */
  #page: Promise<Map<string, unknown>> = Promise.resolve(new Map());

  constructor(agent: Agent, persistence: Persistence) {
    this.#agent = agent;
    this.#persistence = persistence;
  }

  save(key: string, entry: Entry | undefined, lazily: boolean): void {
    // Kept entries sort last, so that one range of rows holds them and the last round.
    const how = { at: entry?.kept ? 1 : 0, seq: entry?.n ?? 0, lazily };
    this.#persistence.saveScratch(this.#agent, "call", key, entry, how);
  }

  read(key: string): Promise<Entry | undefined> {
    return this.#persistence.loadScratch<Entry>("call", key);
  }

  async load(from: number): Promise<(readonly [string, Entry])[]> {
    const entries: (readonly [string, Entry])[] = [];
    for (let after = { at: 0, seq: from, key: "" }; ; ) {
      const rows = await this.#persistence.loadPage(this.#agent, "call", after, 2048);
      for (const { key, data, seq } of rows) entries.push([key, { n: seq, ...(data as object) } as Entry]);
      if (rows.length < 2048) return entries;
      after = rows.at(-1) as Row;
    }
  }

  saveCheckpoint(checkpoint: Checkpoint): void {
    this.#persistence.saveScratch(this.#agent, "checkpoint", this.#agent.origin, checkpoint);
  }

  readCheckpoint(): Promise<Checkpoint | undefined> {
    return this.#persistence.loadScratch("checkpoint", this.#agent.origin);
  }

  /** Saves a large value in a row of its own, and gives the fields by which its result points there. */
  saveIfLarge({ key, entry }: Call, value: StoredValue): Pick<Result, "row" | "bytes"> | undefined {
    const bytes = weigh(value.encoded ?? value.data);
    if (bytes <= LARGE) return undefined;
    this.#persistence.saveScratch(this.#agent, "result", key, value, { at: 0, seq: entry.n });
    return { row: key, bytes };
  }

  /** A replay asks for large values in about the order of their rows, so those that follow are read along. */
  readLarge({ n }: Entry, row: string, bytes = PAGE_BYTES): Promise<StoredValue | undefined> {
    const limit = Math.ceil(PAGE_BYTES / 4 / bytes);
    let found: unknown;
    const read = this.#page.then(async (last) => {
      const rows =
        last.has(row) || limit === 1
          ? undefined
          : await this.#persistence.loadPage(this.#agent, "result", { at: 0, seq: n, key: "" }, limit);
      const page = rows ? new Map(rows.map(({ key, data }) => [key, data])) : last;
      found = page.get(row) ?? (await this.#persistence.loadScratch("result", row));
      page.delete(row);
      return page;
    });
    this.#page = handled(read);
    return read.then(() => found as StoredValue | undefined);
  }
}

export class EntriesInMemory implements EntryStorage {
  readonly #entries: Recent<string, Entry>;
  readonly #kept: Kept;
  #checkpoint: Checkpoint | undefined;

  constructor(kept: Kept) {
    this.#kept = kept;
    this.#entries = new Recent(IN_MEMORY, ({ result }) => kept.remove(result));
  }

  /** When `keptBytes` has no more room for a result's value, the result says only that the value is gone. */
  save(key: string, entry: Entry | undefined): void {
    const before = this.#entries.get(key)?.result;
    if (before) this.#kept.remove(before);
    if (entry) this.#entries.set(key, entry);
    else this.#entries.delete(key);
    const result = entry?.result;
    if (entry && result?.ending)
      this.#kept.add(
        result,
        weigh("value" in result.ending ? result.ending.value : result.ending.error),
        () => this.#entries.set(key, { ...entry, result: dropped(result) }),
      );
  }

  read(key: string): Entry | undefined {
    return this.#entries.get(key);
  }

  async load(from: number): Promise<(readonly [string, Entry])[]> {
    return [...this.#entries.entries()].filter(([, { n, kept }]) => n >= from || kept);
  }

  saveCheckpoint(checkpoint: Checkpoint): void {
    this.#checkpoint = checkpoint;
  }

  async readCheckpoint(): Promise<Checkpoint | undefined> {
    return this.#checkpoint;
  }

  forget(): void {
    for (const { result } of this.#entries.values()) this.#kept.remove(result);
  }
}

function dropped({ ending, ...result }: Result): Result {
  if (!ending || "value" in ending)
    return { ...result, why: "It went from memory: raise keptBytes, or use a store." };
  const message = clip(messageOf(ending.error), 2000);
  return { ...result, ending: { error: new SealboxError("tool_failed", message) } };
}
