import type { Call } from "./call.ts";
import type { Entry, Operation } from "./entry.ts";
import { hasEffect, isSameCallee, nameOf, runsFunction } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { isOld } from "./old-keys.ts";

/** How many recorded calls of one identity are searched for one with the same `length`. */
const NEARBY = 64;

/** Whether its entry still counts, which it does not if it failed in an earlier try of the agent. */
const stands = ({ entry }: Call): boolean => entry.result !== undefined || !entry.replaced;

const isExpected = ({ entry }: Call): boolean => !entry.replaced && !isOld(entry);

/**
 * Chooses among an adapter's recorded operations with the same input. If they all have one variant, a deploy may have
 * changed it, so any fits. Otherwise the variant must be the same. If a framework tried a failed operation again, the
 * later try counts.
 */
function chooseOperation(calls: readonly Call[], { variant }: Operation): Call | undefined {
  const variants = new Set(calls.map(({ entry }) => entry.variant));
  const fitting = variants.size === 1 ? calls : calls.filter(({ entry }) => entry.variant === variant);
  return fitting.find(stands) ?? fitting[0];
}

/** Recorded calls that the body has yet to make again. */
class Unreached {
  /** In the order in which they began. */
  readonly calls: Set<Call>;
  readonly #byIdentity = new Map<string, Set<Call>>();

  constructor(calls: readonly Call[]) {
    this.calls = new Set(calls);
    for (const call of calls)
      this.#byIdentity.set(call.entry.is, (this.#byIdentity.get(call.entry.is) ?? new Set<Call>()).add(call));
  }

  /**
   * The first recorded call with this identity. One of the next few is preferred if only that has the same `length`.
   */
  find(op: Operation, is: string): Call | undefined {
    const same = this.#byIdentity.get(is) ?? new Set<Call>();
    const [next] = same;
    if (next && op.kind === "operation" && !(next.entry.variant === op.variant && stands(next)))
      return chooseOperation(
        [...same].filter(({ entry }) => entry.kind === op.kind),
        op,
      );
    let first: Call | undefined;
    let looked = 0;
    for (const call of same) {
      if (!isSameCallee(call.journal.agent.session, call.entry, op)) continue;
      if (call.entry.length === op.length) return call;
      first ??= call;
      if (++looked === NEARBY) break;
    }
    return first;
  }

  delete(call: Call): void {
    this.calls.delete(call);
    this.#byIdentity.get(call.entry.is)?.delete(call);
  }

  /** No call gets their results from now on, but they still count for a divergence. */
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
  /** The round's calls that the replay still waits for, in the order in which they began. See `missingBefore`. */
  readonly #expected: Set<Call>;
  /** The same for the calls that are known to come before the loop. */
  readonly #expectedBeforeLoop: Set<Call>;
  /** The places of the results of steps, tools and adapters' operations. */
  readonly #ofFunctions = new Set<number | undefined>();
  readonly #first: Call | undefined;
  readonly #hasRounds: boolean;
  /** The entries from before the last checkpoint. They are dropped once the body is known to be in its loop. */
  #earlier: Unreached | undefined;
  /**
   * Those of them that were made since that checkpoint, by a run that could not tell whether it was in its loop. If
   * this run has not made them before its loop, they were in it.
   */
  #ofEitherPart: Unreached | undefined;
  /**
   * Where the loop probably begins among the earlier calls: the `n` of the first with the name that opens the round.
   */
  readonly #loopFrom: number;
  /** The `n` of the first call that an earlier try of the agent began, and that this try ends or makes again. */
  readonly #firstRetried: number;
  /**
   * The body has made a call that has no entry, so it may have entered its loop by another way than the recorded one.
   */
  #unsure = false;
  #checkpoints = 0;

  constructor(journal: Journal, round: readonly Call[], earlier?: readonly Call[], beforeLoop = 0) {
    this.#journal = journal;
    this.#round = new Unreached(round);
    const setUp = earlier?.filter(({ entry }) => entry.n <= beforeLoop) ?? [];
    this.#expected = new Set(round.filter(isExpected));
    this.#expectedBeforeLoop = new Set(setUp.filter(isExpected));
    for (const { entry } of [...setUp, ...round])
      if (runsFunction(entry)) this.#ofFunctions.add(entry.result?.seq);
    this.#first = round[0];
    this.#hasRounds = earlier !== undefined;
    const opensWith = round[0] && nameOf(round[0].entry);
    this.#loopFrom = earlier?.find(({ entry }) => nameOf(entry) === opensWith)?.entry.n ?? Infinity;
    const isRetried = ({ entry }: Call): boolean =>
      this.#isOfEarlierTry(entry) && (!entry.result || (entry.seq ?? 0) >= journal.agent.tryBeganSeq);
    this.#firstRetried = (earlier?.find(isRetried) ?? round.find(isRetried))?.entry.n ?? Infinity;
    this.#earlier = earlier && new Unreached(earlier);
  }

  /** Whether the body is known not to have reached the round that it was in. */
  get beforeLoop(): boolean {
    return (
      this.#earlier !== undefined &&
      (this.#journal.rounds.beforeLoop || (this.#first !== undefined && !this.#unsure))
    );
  }

  /** Whether a new call may be one that comes before the loop. */
  get mayBeBeforeLoop(): boolean {
    return this.#earlier !== undefined && (this.#journal.rounds.beforeLoop || this.#first !== undefined);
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
    const chosen = this.#earlier ? this.#choose(op, own, this.#earlier.find(op, is)) : own;
    const call = chosen ?? this.#ofEitherPart?.find(op, is);
    if (call) this.drop(call);
    return call;
  }

  /** Whether the operation would get the entry of another variant. */
  isReworded(op: Operation, is: string): boolean {
    const call = this.#round.find(op, is) ?? this.#earlier?.find(op, is);
    return call !== undefined && call.entry.variant !== op.variant;
  }

  drop(call: Call): void {
    this.#round.delete(call);
    this.#stopExpecting(call);
    this.#earlier?.delete(call);
    this.#ofEitherPart?.delete(call);
  }

  /**
   * Whether this checkpoint is one that an earlier run of the body has saved already. A loop that starts each round
   * with `checkpoint(i)` saves the restored value again, which `same` says. That is no progress, so the calls
   * recorded since then still hold.
   */
  repeatsCheckpoint(same: boolean): boolean {
    const { number } = this.#journal.rounds.current;
    if (!(same || (this.beforeLoop && this.#checkpoints++ < number))) return false;
    if (same) this.#enterLoop();
    return true;
  }

  /** A new round begins, so every later call is new. */
  end(): void {
    this.#earlier = this.#ofEitherPart = undefined;
    this.#expected.clear();
    this.#expectedBeforeLoop.clear();
    this.#round.close();
    for (const call of this.#round.calls) if (!hasEffect(call.entry)) this.#round.calls.delete(call);
  }

  /**
   * The first recorded call that the body must make again before it gets the result at this place, because it had
   * made it by then in the first run.
   *
   * The result of a step or a tool is an exception. Its function may have caused calls while it ran, as by streaming,
   * which a replay makes only once it has that result. So such a result waits only for the calls that had ended by
   * then, and for steps, since the uses of one step's name must keep their order.
   */
  missingBefore(place: number): Call | undefined {
    const { rounds } = this.#journal;
    const early = rounds.beforeLoop ? this.#firstMissing(this.#expectedBeforeLoop, place) : undefined;
    if (early || (this.#hasRounds && place <= rounds.current.place)) return early;
    return this.#firstMissing(this.#expected, place);
  }

  #firstMissing(expected: ReadonlySet<Call>, place: number): Call | undefined {
    for (const call of expected) {
      const { after = 0, result, kind } = call.entry;
      if (after >= place) break;
      if (!this.#ofFunctions.has(place) || kind === "step" || (result?.seq ?? Infinity) < place) return call;
    }
    return undefined;
  }

  /** Whether a call from an earlier try of the agent may come only once this try has got past what failed then. */
  mayFollowRetried(entry: Entry): boolean {
    return entry.n > this.#firstRetried && this.#isOfEarlierTry(entry);
  }

  #isOfEarlierTry({ n, seq = n }: Entry): boolean {
    return Math.min(n, seq) < this.#journal.agent.tryBeganSeq;
  }

  /** Stops waiting for the missing calls up to the first for which `giveUp` is false. A call that comes later still gets its entry. */
  passOver(place: number, giveUp: (entry: Entry) => boolean): void {
    for (let call = this.missingBefore(place); call && giveUp(call.entry); call = this.missingBefore(place))
      this.#stopExpecting(call);
  }

  #stopExpecting(call: Call): void {
    this.#expected.delete(call);
    this.#expectedBeforeLoop.delete(call);
  }

  /** Which of two entries a call gets that is made before the body is known to be in its loop: that of the last round, or an earlier one. */
  #choose(op: Operation, own: Call | undefined, earlier: Call | undefined): Call | undefined {
    if (this.#journal.rounds.beforeLoop && (earlier || !own)) return earlier;
    if (earlier && !own && op.id !== undefined) return earlier;
    if (this.#isInLoop(op, own, earlier)) {
      this.#enterLoop();
      return own;
    }
    this.#unsure ||= !earlier;
    return earlier && op.id === undefined && this.#mayBeOfLoop(earlier) ? undefined : earlier;
  }

  #enterLoop(): void {
    const { from } = this.#journal.rounds.current;
    if (this.#earlier)
      this.#ofEitherPart = new Unreached([...this.#earlier.calls].filter(({ entry }) => entry.n >= from));
    this.#earlier = undefined;
  }

  #isInLoop(op: Operation, own: Call | undefined, earlier: Call | undefined): boolean {
    // The process ended just after the checkpoint, so only the round before shows how a round opens.
    if (!this.#first) return !earlier || nameOf(op) === this.#journal.rounds.current.opens_with;
    if (!own) return false;
    // It is the call that the round began with, or one that a parallel branch may bring as early.
    const opens = own === this.#first || own.entry.after === undefined || own.entry.late !== undefined;
    return opens || !earlier || this.#unsure;
  }

  /** Whether an earlier call may be of a round that is over, and not from before the loop. Then no call gets its result. */
  #mayBeOfLoop({ entry }: Call): boolean {
    if (this.#first) return this.#unsure && entry.n >= this.#loopFrom;
    const { number, opens_with } = this.#journal.rounds.current;
    // Just after the first checkpoint, nothing tells the calls of round 0 from those before the loop.
    if (number === 1) return true;
    // Otherwise the loop began with the first call that opens a round, and the body has gone past that without making it.
    return this.unreached.some((call) => call.entry.n < entry.n && nameOf(call.entry) === opens_with);
  }
}
