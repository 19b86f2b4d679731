import type { Call } from "./call.ts";
import { hashOf } from "./entry.ts";
import type { Frame } from "./frame.ts";

const DIGESTS_IN_A_ROW = 64;

/**
 * The usage, text and events that a frame has reported, so that a replay does not send them again. They have no
 * result, so the journal only counts them by a hash of their content, many in one entry. An entry with no `after`
 * holds those that came before the frame's first call of the round.
 */
export class Reports {
  readonly #frame: Frame;
  readonly #leading = new Map<string, number>();
  readonly #later = new Map<string, number>();
  /**
   * The reports of a step or a tool that has made no call yet. They are saved only if it makes one: without a call it
   * is never let go, and if a crash makes it run again, it really does the work again.
   */
  #unsaved: (readonly unknown[])[] | undefined;
  #row: Call | undefined;

  constructor(frame: Frame) {
    this.#frame = frame;
    const recorded = frame.journal.takeReports(frame.id);
    for (const { digests = [], after } of recorded) {
      const counts = after === undefined ? this.#leading : this.#later;
      for (const digest of digests) counts.set(digest, (counts.get(digest) ?? 0) + 1);
    }
    if (frame.call && frame.begun === 0 && recorded.length === 0) this.#unsaved = [];
  }

  noteCall(): void {
    const unsaved = this.#unsaved ?? [];
    this.#unsaved = undefined;
    for (const content of unsaved) this.#save(this.#digestOf(content));
    if (!this.#frame.calledInRound) this.#row = undefined;
  }

  /** See `isRepeat`. */
  repeats(content: readonly unknown[], hasOwnId: boolean): boolean {
    if (this.#unsaved) return this.#unsaved.push(content) === 0;
    const { replay, journal } = this.#frame;
    const digest = this.#digestOf(content);
    if (take(this.#leading, digest)) return true;
    // What the body reports on the way to its loop, it has reported in its first run.
    if (replay?.beforeLoop) return !hasOwnId;
    if (take(this.#later, digest)) return true;
    this.#save(digest);
    return journal.old?.replaying === true && !hasOwnId;
  }

  /** Whether an earlier run has made this report. Unlike `repeats`, it records nothing. */
  takeRecorded(content: readonly unknown[]): boolean {
    const digest = this.#digestOf(content);
    return take(this.#leading, digest) || take(this.#later, digest);
  }

  #digestOf(content: readonly unknown[]): string {
    return hashOf(this.#frame.agent, content).slice(0, 11);
  }

  #save(digest: string): void {
    const { journal, id: within, call, calledInRound } = this.#frame;
    if (!this.#row || this.#row.entry.digests?.length === DIGESTS_IN_A_ROW)
      this.#row = journal.add({
        kind: "reports",
        is: "",
        n: journal.nextNumber(),
        within,
        kept: call?.entry.kept,
        after: calledInRound ? 1 : undefined,
      });
    this.#row.save({ digests: [...(this.#row.entry.digests ?? []), digest] }, true);
  }
}

function take(counts: Map<string, number>, digest: string): boolean {
  const count = counts.get(digest);
  if (count === 1) counts.delete(digest);
  else if (count) counts.set(digest, count - 1);
  return count !== undefined;
}
