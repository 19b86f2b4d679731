import { restoreValue } from "../../util/stored-value.ts";
import type { Checkpoint, Entry, Operation, Round } from "./entry.ts";
import { hasEffect, nameOf } from "./entry.ts";
import { splitOldCheckpoint } from "./old-keys.ts";

/** Bounds on the entries that `keeps` marks in the rounds after round 0. */
const MOST_NAMES = 256;
const MOST_KEPT = 10_000;
/** A round with this many calls is slow to replay. */
export const LONG_ROUND = 10_000;

const FIRST_ROUND: Round = { number: 0, from: 0, place: 0 };

/** Checkpoints divide a run of a body into rounds, of which a replay goes through the last. */
export class Rounds {
  readonly #restored: unknown;
  /** For each name, the `from` of the first round that had such a call. */
  readonly #names = new Map<string, number>();
  #checkpoint: Checkpoint | undefined;
  #reachedLoop = false;
  #hasMailLoop = false;
  /** Whether this round has a call whose entry is not loaded once the round is over. */
  #hasUnkeptCall = false;
  /** Whether round 0 has a tool or a child without an id that may belong to the loop. */
  #effectInLoop = false;
  #lastBeforeLoop: number | undefined;
  #kept = 0;
  #calls = 0;
  #opensWith: string | undefined;
  #warned: boolean;
  #count: number;
  #oldReplies: unknown;

  constructor(stored?: Checkpoint, entries: readonly Entry[] = []) {
    const { checkpoint, replies } = splitOldCheckpoint(stored);
    this.#checkpoint = checkpoint;
    this.#oldReplies = replies;
    this.#count = this.current.count ?? replies?.serial ?? 0;
    this.#restored = checkpoint && restoreValue(checkpoint);
    for (const entry of entries) {
      const ofRound = entry.n >= this.current.from;
      this.#count = Math.max(this.#count, entry.count ?? 0);
      if (entry.kind === "reports") continue;
      if (ofRound) this.#calls++;
      if (ofRound && !entry.early) this.#opensWith ??= nameOf(entry);
      if (!entry.kept) continue;
      this.#kept++;
      if (!this.#names.has(nameOf(entry))) this.#names.set(nameOf(entry), ofRound ? this.current.from : -1);
    }
    this.#warned = this.current.warned === true || this.#calls >= LONG_ROUND;
  }

  get current(): Round {
    return this.#checkpoint?.round ?? FIRST_ROUND;
  }

  /** The last checkpoint, as it is stored. */
  get checkpoint(): Checkpoint | undefined {
    return this.#checkpoint;
  }

  /** Whether the body has read `ctx.restored` or begun a loop over its mail. What it does before that, every run does. */
  get reachedLoop(): boolean {
    return this.#reachedLoop;
  }

  /**
   * Whether the body has yet to read `ctx.restored` or begin its loop over mail, as the run that saved the checkpoint
   * did.
   */
  get beforeLoop(): boolean {
    return this.current.marks_loop === true && !this.#reachedLoop;
  }

  /** What the AI SDK adapter of an earlier format had saved in this round. */
  get oldReplies(): unknown {
    return this.#oldReplies;
  }

  /**
   * Whether a replay from here would have to ask about a divergence. Until a call follows the first checkpoint, nothing
   * shows whether a tool or a child of round 0 came before the loop, and is over, or in it, and is due again.
   */
  get needsFirstCall(): boolean {
    return this.current.number === 1 && this.#effectInLoop;
  }

  /** Notes a call that the body has made, be it recorded or new. */
  noteCall(entry: Entry): void {
    this.#hasUnkeptCall ||= !entry.kept;
    if (this.current.number > 0) return;
    if (this.#reachedLoop) this.#effectInLoop ||= hasEffect(entry) && entry.id === undefined;
    else this.#lastBeforeLoop = Math.max(this.#lastBeforeLoop ?? 0, entry.n);
  }

  nextCount(): number {
    return ++this.#count;
  }

  reachLoop(): void {
    this.#reachedLoop = true;
  }

  /**
   * Whether a loop over mail that begins now may begin rounds. Only the first in a run of the body may, and only if a
   * replay from a later round would still find the calls on the way to it.
   */
  claimMailLoop(): boolean {
    const first = !this.#hasMailLoop;
    this.#hasMailLoop = true;
    return first && !this.#hasUnkeptCall;
  }

  /** The value of the checkpoint that this run began from. */
  readRestored(): unknown {
    this.reachLoop();
    return this.#restored;
  }

  /**
   * Whether a new call's entry must still be loaded once its round is over, because it may be from before a loop.
   * That holds for all of round 0. A loop repeats its names, so later it holds only in the first round that has the
   * call's name. A child with an id is kept in any round, since its id may not be used again.
   */
  keeps(op: Operation): boolean {
    const { number, from } = this.current;
    const name = nameOf(op);
    this.#opensWith ??= name;
    if (!this.#names.has(name) && this.#names.size < MOST_NAMES) this.#names.set(name, from);
    const wanted = this.#names.get(name) === from || (op.kind === "child" && op.id !== undefined);
    return (wanted && this.#kept++ < MOST_KEPT) || number === 0;
  }

  /** Counts a new call. Returns `true` once in an agent's life, for the one that makes a round long. */
  countCall(): boolean {
    const warn = ++this.#calls >= LONG_ROUND && !this.#warned;
    this.#warned ||= warn;
    return warn;
  }

  /** Begins the next round, and gives the checkpoint to store. */
  begin(saved: Checkpoint, start: Pick<Round, "from" | "place" | "within" | "outcomes_seq">): Checkpoint {
    const { number, before_loop } = this.current;
    const round = {
      ...start,
      number: number + 1,
      marks_loop: this.#reachedLoop || undefined,
      before_loop: number === 0 && this.#reachedLoop ? this.#lastBeforeLoop : before_loop,
      opens_with: number > 0 ? this.#opensWith : undefined,
      count: this.#count || undefined,
      warned: this.#warned || undefined,
    };
    this.#oldReplies = undefined;
    this.#calls = 0;
    this.#hasUnkeptCall = false;
    this.#opensWith = undefined;
    this.#checkpoint = { ...saved, round };
    return this.#checkpoint;
  }
}
