import { hasCode } from "../util/errors.ts";

interface Waiting<Item, Result> {
  readonly item: Item;
  readonly bytes: number;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

const MOST_ITEMS = 256;
const MOST_BYTES = 8 * 1024 * 1024;

/** Sends what is added in one turn of the event loop, or while the last batch is under way, as one batch. */
export class Batcher<Item, Result> {
  readonly #send: (items: readonly Item[]) => Promise<readonly Result[]>;
  readonly #isOutage: (error: unknown) => boolean;
  readonly #waiting: Waiting<Item, Result>[] = [];
  #busy = false;

  /** `send` gives a result for each item. If it fails, each item is sent alone, unless that `isOutage`. */
  constructor(
    send: (items: readonly Item[]) => Promise<readonly Result[]>,
    isOutage: (error: unknown) => boolean,
  ) {
    this.#send = send;
    this.#isOutage = isOutage;
  }

  add(item: Item, bytes = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, bytes, resolve, reject });
      this.#sendSoon();
    });
  }

  #sendSoon(): void {
    if (this.#busy || this.#waiting.length === 0) return;
    this.#busy = true;
    setImmediate(async () => {
      await this.#sendBatch(this.#nextBatch());
      this.#busy = false;
      this.#sendSoon();
    });
  }

  #nextBatch(): Waiting<Item, Result>[] {
    let [count, bytes] = [0, 0];
    for (const each of this.#waiting) {
      bytes += each.bytes;
      if (++count === MOST_ITEMS || bytes >= MOST_BYTES) break;
    }
    return this.#waiting.splice(0, count);
  }

  async #sendBatch(batch: readonly Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#send(batch.map(({ item }) => item));
      for (const [i, { resolve }] of batch.entries()) resolve(results[i] as Result);
    } catch (error) {
      if (batch.length === 1 || hasCode(error, "closed") || this.#isOutage(error))
        for (const { reject } of batch) reject(error);
      else for (const each of batch) await this.#sendBatch([each]);
    }
  }
}
