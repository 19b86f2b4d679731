import { Fifo } from "../../util/fifo.ts";
import type { Call } from "./call.ts";
import type { Entry, Operation } from "./entry.ts";
import { isSameCallee, nameOf } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { isOld } from "./old-keys.ts";

/** Recorded calls that the body has yet to make again. */
class Unreached {
  /** In the order in which they began. */
  readonly calls: Set<Call>;
  readonly #byIdentity = new Map<string, Fifo<Call>>();

  constructor(calls: readonly Call[]) {
    this.calls = new Set(calls);
    for (const call of calls) {
      const same = this.#byIdentity.get(call.entry.is) ?? new Fifo();
      same.push(call);
      this.#byIdentity.set(call.entry.is, same);
    }
  }

  find(op: Operation, is: string): Call | undefined {
    const same = this.#byIdentity.get(is);
    const fits = ({ entry, journal }: Call): boolean =>
      entry.is === is && isSameCallee(journal.agent.session, entry, op);
    while (same?.size && !this.calls.has(same.peek() as Call)) same.shift();
    const first = same?.peek();
    if (!first) this.#byIdentity.delete(is);
    return !first || fits(first) ? first : [...this.calls].find(fits);
  }

  /** They can still be passed over, but no call gets their results. */
  close(): void {
    this.#byIdentity.clear();
  }
}

/**
 * What the journal holds for one frame, and which entry each call of a replay gets.
 *
 * A body that has saved a checkpoint first makes the calls that come before its loop, and then those of the last
 * round. The first are among the `earlier` entries, beside calls of rounds that are over, which no later call may get.
 */
export class Replay {
  readonly #journal: Journal;
  readonly #round: Unreached;
  /** The calls of the round that no result may overtake, in the order in which they began. */
  readonly #expected: Set<Call>;
  readonly #first: Call | undefined;
  /** Until the body has reached its loop. */
  #earlier: Unreached | undefined;
  /** A call came that neither holds, so the body may be in its loop by another way. */
  #unsure = false;
  #checkpoints = 0;

  constructor(journal: Journal, round: readonly Call[], earlier?: readonly Call[]) {
    this.#journal = journal;
    this.#round = new Unreached(round);
    this.#expected = new Set(round.filter(({ entry }) => !entry.replaced && !isOld(entry)));
    this.#first = round[0];
    this.#earlier = earlier && new Unreached(earlier);
  }

  /** Whether the body is known not to have reached the round that it was in. */
  get beforeLoop(): boolean {
    return (
      this.#earlier !== undefined &&
      (this.#journal.rounds.beforeLoop || (this.#first !== undefined && !this.#unsure))
    );
  }

  /** Whether the body began from a checkpoint, and has made no call of its round yet. */
  get beforeFirstCall(): boolean {
    return this.#earlier !== undefined;
  }

  get expectsMore(): boolean {
    return this.#expected.size > 0;
  }

  /** The calls that the body has not come to. */
  get unreached(): Call[] {
    return [...this.#round.calls, ...(this.#earlier?.calls ?? [])];
  }

  get unreachedOfRound(): Call[] {
    return [...this.#round.calls];
  }

  /** The recorded call that this one is, if any. */
  take(op: Operation, is: string): Call | undefined {
    const own = this.#round.find(op, is);
    const call = this.#earlier ? this.#choose(op, own, this.#earlier.find(op, is)) : own;
    if (call) this.drop(call);
    return call;
  }

  drop(call: Call): void {
    this.#round.calls.delete(call);
    this.#expected.delete(call);
    this.#earlier?.calls.delete(call);
  }

  /** Whether a checkpoint is one that an earlier run of the body has saved already. `same` says that it has the restored value. */
  repeatsCheckpoint(same: boolean): boolean {
    const { number } = this.#journal.rounds.current;
    if (!(same || (this.beforeLoop && this.#checkpoints++ < number))) return false;
    if (same) this.#earlier = undefined;
    return true;
  }

  /** A new round begins, so every later call is new. */
  end(): void {
    this.#earlier = undefined;
    this.#expected.clear();
    this.#round.close();
    for (const call of this.#round.calls) if (!hasEffect(call.entry)) this.#round.calls.delete(call);
  }

  /** The first call that the body had made before it got the result at this place, and has not made again. */
  missingBefore(place: number): Call | undefined {
    if (this.#earlier && place < this.#journal.rounds.current.place) return undefined;
    const [first] = this.#expected;
    return first && (first.entry.after ?? 0) < place ? first : undefined;
  }

  /** Stops waiting for the missing calls up to the first for which `giveUp` is false. A call that comes later still gets its entry. */
  passOver(place: number, giveUp: (entry: Entry) => boolean): void {
    for (let call = this.missingBefore(place); call && giveUp(call.entry); call = this.missingBefore(place))
      this.#expected.delete(call);
  }

  #choose(op: Operation, own: Call | undefined, earlier: Call | undefined): Call | undefined {
    const { current: round, beforeLoop } = this.#journal.rounds;
    if (beforeLoop && (earlier || !own)) return earlier;
    // Whether this is the call that the round began with, or one that parallel branches may bring as early.
    const opens =
      own && (own === this.#first || own.entry.after === undefined || own.entry.late !== undefined);
    // With no call in the round, the process ended just after the checkpoint.
    const inLoop = this.#first
      ? own && (opens || !earlier || this.#unsure)
      : !earlier || nameOf(op) === round.opens_with;
    if (inLoop && !(earlier && !own && op.id !== undefined)) {
      this.#earlier = undefined;
      return own;
    }
    this.#unsure ||= !earlier;
    // Just after the first checkpoint, nothing tells the calls of round 0 from those before the loop.
    const unsure = this.#unsure || (!this.#first && round.number === 1);
    return unsure && op.id === undefined ? undefined : earlier;
  }
}

/** Whether making the call a second time by mistake does harm. */
export function hasEffect({ kind }: Pick<Entry, "kind">): boolean {
  return kind === "tool" || kind === "child";
}
