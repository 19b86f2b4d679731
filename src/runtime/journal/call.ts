import type { WaitOptions } from "../../util/wait.ts";
import type { WaitLimits } from "../kernel/waits.ts";
import { copyOf, type Entry } from "./entry.ts";
import type { Frame } from "./frame.ts";
import type { Journal } from "./journal.ts";

/** One call of an operation, with its entry in the journal. */
export class Call {
  readonly journal: Journal;
  /** The key of its row. */
  readonly key: string;
  #entry: Entry;
  #frame: Frame | undefined;
  #found: "in the journal" | "in an old format" | undefined;
  #beforeLoop = false;
  #ran = false;
  /** The start of the agent's try that made it. A try may save a call before the session's `seq` has got that far. */
  #leastSeq = 0;

  constructor(journal: Journal, key: string, entry: Entry) {
    this.journal = journal;
    this.key = key;
    this.#entry = copyOf(entry);
  }

  get entry(): Entry {
    return this.#entry;
  }

  /**
   * The frame that made the call. It has none until this run of the body comes to it, or if the agent is never
   * replayed.
   */
  get frame(): Frame | undefined {
    return this.#frame;
  }

  /** Whether an earlier run of the body had begun it. */
  get resumed(): boolean {
    return this.#found !== undefined;
  }

  /** Whether its entry was written in format 1 or 2. */
  get migrated(): boolean {
    return this.#found === "in an old format";
  }

  /** Whether a replay from the last checkpoint comes to it again. */
  get inReplay(): boolean {
    const frame = this.#frame;
    if (!frame || frame.ended) return false;
    const { from, marks_loop } = this.journal.rounds.current;
    return frame.call
      ? frame.call.inReplay
      : this.#entry.n >= from || (this.#beforeLoop && marks_loop === true);
  }

  /** Whether its function has begun to run in this process. */
  get ran(): boolean {
    return this.#ran;
  }

  noteRun(): void {
    this.#ran = true;
  }

  reach(frame: Frame, found?: "in the journal" | "in an old format"): void {
    this.#frame = frame;
    this.#found = found;
    this.#leastSeq = this.journal.agent.tryBeganSeq;
    this.#beforeLoop = !this.journal.rounds.reachedLoop;
  }

  /** Changes the entry in memory only. It is stored with the next `save`. */
  note(fields: Partial<Entry>): void {
    this.#entry = Object.assign(copyOf(this.#entry), fields);
  }

  /** `lazily` is for a change that need not cause a commit of its own. */
  save(fields?: Partial<Entry>, lazily = false): void {
    const entry = Object.assign(copyOf(this.#entry), fields);
    entry.seq = Math.max(this.journal.agent.session.seq, this.#leastSeq);
    this.#entry = entry;
    this.journal.storage.save(this.key, this.#entry, lazily);
  }

  replace(entry: Entry): void {
    this.#entry = copyOf(entry);
    this.save();
  }

  remove(): void {
    this.journal.storage.save(this.key, undefined, true);
  }

  /** The options of a wait, with its `timeoutMs` as a due time that a restart finds again. */
  limit(options: WaitOptions = {}): WaitLimits {
    const { signal, timeoutMs = Infinity } = options;
    if (timeoutMs < Infinity && this.#entry.timeout_at === undefined)
      this.save({ timeout_at: this.journal.agent.session.clock.now() + timeoutMs });
    return {
      signal,
      timeoutMs: options.timeoutMs,
      timeoutAt: timeoutMs < Infinity ? this.#entry.timeout_at : undefined,
      resumed: this.resumed,
    };
  }
}
