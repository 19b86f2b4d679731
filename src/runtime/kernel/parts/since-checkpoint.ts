import { Recent } from "../../../util/recent.ts";

const KEPT = 4096;

/** What an agent has done since its last checkpoint, as far as a restart needs to know. */
export class SinceCheckpoint {
  #counts: Recent<string, number> | undefined;
  #mailId: string | undefined;
  /** Mail that it took without `redeliver`, and has not answered. */
  #unanswered: Set<string> | undefined;
  #answeredLast = false;
  #unrecordedWork = false;
  #seq: number | undefined;
  readonly #running = new Set<string>();

  /** That of the last checkpoint, if it was made in this process. */
  get seq(): number | undefined {
    return this.#seq;
  }

  /** Whether it ran a tool or spawned a child without an id, which a restart would do again. */
  get unrecordedWork(): boolean {
    return this.#unrecordedWork;
  }

  /** The mail that it took last. The same question about another mail is another question. */
  get mailId(): string | undefined {
    return this.#mailId;
  }

  /** The keys of the tools and steps that are running. */
  get running(): string[] {
    return [...this.#running];
  }

  /** How many times this key was counted before. */
  count(key: string): number {
    this.#counts ??= new Recent(KEPT);
    const before = this.#counts.get(key) ?? 0;
    this.#counts.set(key, before + 1);
    return before;
  }

  noteCheckpoint(seq: number): void {
    this.#seq = seq;
  }

  noteMail(id: string, redelivered: boolean): void {
    this.#mailId = id;
    this.#answeredLast = false;
    if (!redelivered) this.#unanswered = (this.#unanswered ?? new Set()).add(id);
  }

  noteReply(id: string): void {
    this.#unanswered?.delete(id);
    if (id === this.#mailId) this.#answeredLast = true;
  }

  /**
   * Whether a restart would lose mail that the agent still acts on, because that mail does not come again. An agent
   * is taken to be done with a mail once it has answered it and is `awaitingMail` alone.
   */
  needsEarlierMail(awaitingMail: boolean): boolean {
    return Boolean(this.#unanswered?.size) || (this.#answeredLast && !awaitingMail);
  }

  noteUnrecordedWork(): void {
    this.#unrecordedWork = true;
  }

  noteRunning(key: string, running: boolean): void {
    if (running) this.#running.add(key);
    else this.#running.delete(key);
  }

  reset(): void {
    this.#counts = this.#mailId = this.#unanswered = undefined;
    this.#unrecordedWork = this.#answeredLast = false;
  }
}
