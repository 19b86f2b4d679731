const NO_VALUES = new Map<never, never>();

/** A map that forgets its oldest key once it holds more than `limit`. */
export class Recent<K, V> {
  /** Most of a short session's stay empty. */
  #values: Map<K, V> = NO_VALUES;
  readonly #limit: number;
  readonly #onForget: ((value: V) => void) | undefined;
  /** Stands at the oldest key. A new one would first pass the places of all that were forgotten. */
  #cursor: Iterator<[K, V]> | undefined;

  constructor(limit: number, onForget?: (value: V) => void) {
    this.#limit = limit;
    this.#onForget = onForget;
  }

  get size(): number {
    return this.#values.size;
  }

  get(key: K): V | undefined {
    return this.#values.get(key);
  }

  set(key: K, value: V): void {
    if (this.#values === NO_VALUES) this.#values = new Map();
    if (this.#values.set(key, value).size <= this.#limit) return;
    this.#cursor ??= this.#values.entries();
    const [oldest, forgotten]: [K, V] = this.#cursor.next().value;
    this.#values.delete(oldest);
    this.#onForget?.(forgotten);
  }

  delete(key: K): void {
    // A cursor that stands still holds on to every table that the map has had.
    if (this.#values.delete(key)) this.#cursor = undefined;
  }

  entries(): IterableIterator<[K, V]> {
    return this.#values.entries();
  }

  values(): IterableIterator<V> {
    return this.#values.values();
  }
}
