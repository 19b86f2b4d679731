import { restoreValue } from "../../util/stored-value.ts";
import type { Checkpoint, Entry, Operation, Round } from "./entry.ts";
import { hasEffect, nameOf } from "./entry.ts";
import { splitOldCheckpoint } from "./old-keys.ts";

/** Bounds on what is kept from the rounds after the first. */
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
  /** Whether round 0 has a tool or a child without an id that may belong to the loop. */
  #effectInLoop = false;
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

  /** Whether the body is known to be before that point. */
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
  noteCall(op: Operation): void {
    if (this.#reachedLoop && this.current.number === 0)
      this.#effectInLoop ||= hasEffect(op) && op.id === undefined;
  }

  nextCount(): number {
    return ++this.#count;
  }

  reachLoop(): void {
    this.#reachedLoop = true;
  }

  /** `true` only the first time. */
  claimMailLoop(): boolean {
    const first = !this.#hasMailLoop;
    this.#hasMailLoop = true;
    return first;
  }

  /** The value of the checkpoint that this run began from. */
  readRestored(): unknown {
    this.reachLoop();
    return this.#restored;
  }

  /**
   * Whether a new call may be one that comes before a loop. Those of a loop's rounds repeat their names, so this holds
   * in the first round that has the name. A child with an id is kept in any round, since that id serves once.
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
    const { number } = this.current;
    const round = {
      ...start,
      number: number + 1,
      marks_loop: this.#reachedLoop || undefined,
      opens_with: number > 0 ? this.#opensWith : undefined,
      count: this.#count || undefined,
      warned: this.#warned || undefined,
    };
    this.#oldReplies = undefined;
    this.#calls = 0;
    this.#opensWith = undefined;
    this.#checkpoint = { ...saved, round };
    return this.#checkpoint;
  }
}
