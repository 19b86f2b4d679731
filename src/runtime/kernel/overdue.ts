import type { Session } from "./session.ts";
import type { WaitLimits } from "./waits.ts";

/** How long replays and commits may hold up what is overdue. */
const SETTLE_MS = 1000;
/** How long the work that one thing set off may hold up the next. */
const LONGEST_GAP_MS = 30_000;

/**
 * When a process comes late to a session, timers, mail and answers are all there at once. This lets them take effect
 * in the order of their times, and gives the work that each sets off as long as it would have had before the next.
 */
export class Overdue {
  readonly #session: Session;
  readonly #waiting: { readonly at: number; readonly seq: number; readonly go: () => void }[] = [];
  #busy = false;

  constructor(session: Session) {
    this.#session = session;
  }

  /**
   * What to await before something that happened `at` this time takes effect. Only a wait from before a restart can be
   * overdue, but while any is, newer ones queue behind it. `seq` orders what happened in the same millisecond.
   */
  turn(at = 0, { resumed }: Pick<WaitLimits, "resumed"> = {}, seq = 0): Promise<void> | undefined {
    if (!resumed && !this.#busy) return undefined;
    return new Promise((go) => {
      this.#waiting.splice(
        this.#waiting.findLastIndex((other) => (other.at - at || other.seq - seq) <= 0) + 1,
        0,
        { at, seq, go },
      );
      if (!this.#busy) void this.#letThrough();
    });
  }

  get busy(): boolean {
    return this.#busy;
  }

  async #letThrough(): Promise<void> {
    const { activity, clock, persistence, host } = this.#session;
    this.#busy = true;
    for (let last: { readonly at: number; readonly went: number } | undefined; this.#waiting.length > 0; ) {
      await activity.quiet(() => activity.underWay === 0, clock, SETTLE_MS);
      const next = this.#waiting[0]?.at as number;
      const gap = last ? Math.min(next - last.at, LONGEST_GAP_MS) - (clock.now() - last.went) : 0;
      if (gap > 0 && !activity.idle)
        await activity.quiet(() => activity.idle || this.#waiting[0]?.at !== next, clock, gap);
      const first = this.#waiting.shift();
      last = first && { at: first.at, went: clock.now() };
      first?.go();
    }
    this.#busy = false;
    // Changes no count, and wakes those who wait for the session to be idle.
    activity.countUnderWay(0);
    persistence?.waitsChanged(host);
  }
}
