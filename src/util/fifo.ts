/** An emptied queue reuses its array up to this length, so that bursts do not grow a new one each time. */
const REUSED = 1024;

/** A first-in, first-out queue with constant-time `push` and `shift`. It keeps no reference to an item once shifted. */
export class Fifo<T> {
  #items: (T | undefined)[] = [];
  #head = 0;
  #tail = 0;

  get size(): number {
    return this.#tail - this.#head;
  }

  push(item: T): void {
    this.#items[this.#tail++] = item;
  }

  peek(): T | undefined {
    return this.#head < this.#tail ? this.#items[this.#head] : undefined;
  }

  shift(): T | undefined {
    if (this.#head === this.#tail) return undefined;
    const item = this.#items[this.#head];
    this.#items[this.#head++] = undefined;
    if (this.#head >= REUSED && this.#head * 2 >= this.#tail)
      this.#restart(this.#items.slice(this.#head, this.#tail));
    else if (this.#head === this.#tail) this.#head = this.#tail = 0;
    return item;
  }

  *[Symbol.iterator](): Iterator<T> {
    for (let index = this.#head; index < this.#tail; index++) yield this.#items[index] as T;
  }

  takeAll(): T[] {
    const whole = this.#head === 0 && this.#tail === this.#items.length;
    const items = whole ? this.#items : this.#items.slice(this.#head, this.#tail);
    this.#restart([]);
    return items as T[];
  }

  #restart(items: (T | undefined)[]): void {
    this.#items = items;
    this.#head = 0;
    this.#tail = items.length;
  }
}
