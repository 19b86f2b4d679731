import { noop } from "../../../util/errors.ts";

/** Puts results that no message separates in order, between one `seq` and the next. */
const FRACTION = 2 ** -16;

interface Turn {
  readonly seq: number;
  readonly go: () => void;
  ready: boolean;
}

/**
 * Hands an agent its results in the order of its record: in the first run whatever commit each waits for, and in a
 * replay whatever order the store reads them in. So `Promise.race` and the like have the same winner every time.
 * Each has an immediate of its own, which lets the body ask for the next before a later one overtakes it.
 */
export class ResultOrder {
  readonly #onChange: () => void;
  #turns: Turn[] = [];
  #sorted = true;
  #holds = 0;
  #scheduled = 0;
  #storeWaits = 0;
  #lastPlace = 0;

  /** `onChange` is called when `busy` or `awaitsStore` may have changed. */
  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Whether anything is being read or waits for its turn. */
  get busy(): boolean {
    return this.#holds > 0 || this.#turns.length > 0;
  }

  /** Whether a part of the body goes on as soon as the store has answered. */
  get awaitsStore(): boolean {
    return this.#storeWaits > 0;
  }

  /** The place of a result that comes now, when `seq` is that of the latest message. */
  placeAfter(seq: number): number {
    this.#lastPlace = Math.max(seq, this.#lastPlace) + FRACTION;
    return this.#lastPlace;
  }

  /** Hands over nothing until `promise` has settled. */
  hold<T>(promise: Promise<T>): Promise<T> {
    this.#holds++;
    this.#onChange();
    return promise.finally(() => {
      this.#holds--;
      this.#scheduleOne();
      this.#onChange();
    });
  }

  /** Counts toward `awaitsStore` until `promise` has settled. */
  awaitStore<T>(promise: Promise<T>): Promise<T> {
    this.#storeWaits++;
    this.#onChange();
    return promise.finally(() => {
      this.#storeWaits--;
      this.#onChange();
    });
  }

  /**
   * Resolves after every earlier result, and not before `ready` has settled. Without a `seq` it is for something
   * new, which comes after all that is recorded.
   */
  turn(seq = Infinity, ready?: Promise<unknown>): Promise<void> {
    return new Promise((go) => {
      const turn = { seq, go, ready: !ready };
      this.#sorted &&= seq >= (this.#turns.at(-1)?.seq ?? 0);
      this.#turns.push(turn);
      this.#onChange();
      if (!ready) this.#scheduleOne();
      void ready?.catch(noop).then(() => {
        turn.ready = true;
        // Results of one commit go in one round of the event loop, so that what follows them shares a commit too.
        this.#schedule();
      });
    });
  }

  #scheduleOne(): void {
    if (this.#scheduled === 0 && this.#holds === 0 && this.#turns.length > 0) this.#schedule();
  }

  #schedule(): void {
    this.#scheduled++;
    setImmediate(() => {
      this.#scheduled--;
      if (this.#holds === 0) this.#next();
    });
  }

  #next(): void {
    // Two new ones give NaN, which counts as equal.
    if (!this.#sorted) this.#turns.sort((a, b) => a.seq - b.seq || 0);
    this.#sorted = true;
    const [first] = this.#turns;
    if (!first?.ready) return;
    for (const { go } of this.#turns.splice(0, first.seq === Infinity ? Infinity : 1)) go();
    this.#scheduleOne();
    this.#onChange();
  }
}
