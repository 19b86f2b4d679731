import { Fifo } from "./fifo.ts";

/** A map that forgets its oldest key once it holds more than `limit`. */
export class Recent<K, V> {
  readonly #values = new Map<K, V>();
  readonly #order = new Fifo<K>();
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get size(): number {
    return this.#values.size;
  }

  get(key: K): V | undefined {
    return this.#values.get(key);
  }

  set(key: K, value: V): void {
    const known = this.#values.size;
    if (this.#values.set(key, value).size === known) return;
    this.#order.push(key);
    if (known === this.#limit) this.#values.delete(this.#order.shift() as K);
  }

  entries(): IterableIterator<[K, V]> {
    return this.#values.entries();
  }

  values(): IterableIterator<V> {
    return this.#values.values();
  }
}
