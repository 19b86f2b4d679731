import type { Envelope, Message } from "./schema.ts";

/** In place of a time: the slot holds a whole envelope. */
const WHOLE = Number.NaN;

/**
 * The latest envelopes. What a send costs is mostly the collector moving what is kept, so while nobody
 * reads from here only the message and its time are kept, and the envelope is made again if asked for.
 */
export class Ring {
  /** Open receivers, which read from here. */
  readers = 0;
  readonly #capacity: number;
  readonly #items: (Envelope | Message)[] = [];
  readonly #times: number[] = [];
  #slot = 0;
  #seq: number;
  /** Every slot behind this `seq` holds a whole envelope. */
  #lastBare = 0;

  constructor(capacity: number, seq: number) {
    this.#capacity = capacity;
    this.#seq = seq;
  }

  get oldest(): number {
    return this.#seq - this.#items.length + 1;
  }

  push(envelope: Envelope): void {
    const slot = this.#slot;
    const { seq } = envelope;
    if (this.readers === 0 && envelope.turn_id === undefined) {
      this.#items[slot] = envelope.message;
      this.#times[slot] = envelope.at;
      this.#lastBare = seq;
    } else {
      this.#items[slot] = envelope;
      this.#times[slot] = WHOLE;
    }
    this.#seq = seq;
    this.#slot = slot + 1 === this.#capacity ? 0 : slot + 1;
  }

  at(seq: number): Envelope {
    const index = this.#slot - (this.#seq - seq) - 1;
    const slot = index < 0 ? index + this.#capacity : index;
    const item = this.#items[slot];
    if (seq > this.#lastBare) return item as Envelope;
    const at = this.#times[slot] as number;
    return Number.isNaN(at) ? (item as Envelope) : { seq, at, message: item as Message };
  }

  /** The latest `count` envelopes, which it must still hold. */
  latest(count: number): Envelope[] {
    const [first, from] = [this.#seq - count + 1, this.#slot - count];
    if (first <= this.#lastBare) return Array.from({ length: count }, (_, i) => this.at(first + i));
    const items = this.#items as Envelope[];
    return from >= 0 ? items.slice(from, this.#slot) : items.slice(from).concat(items.slice(0, this.#slot));
  }
}
