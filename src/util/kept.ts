import { LinkedQueue, type QueueNode } from "./linked-queue.ts";

/** Anything lighter is bounded well enough by its count. */
export const LIGHT = 512;
/** The latest few stay whatever they weigh, so that the change which adds one can still read it. */
const ALWAYS_KEPT = 4;

interface Item {
  readonly key: unknown;
  readonly bytes: number;
  readonly drop: () => void;
}

/** Bounds by bytes what is finished and only kept for later, such as results and read mail. The oldest goes first. */
export class Kept {
  readonly #items = new LinkedQueue<Item>();
  readonly #nodes = new Map<unknown, QueueNode<Item>>();
  #limit: number | (() => number);
  #bytes = 0;

  /** A function is asked once something heavy is added. */
  constructor(limit: number | (() => number)) {
    this.#limit = limit;
  }

  /** `drop` must free the bytes, and run none of the host's code. A key that is there already starts anew. Returns whether it is tracked. */
  add(key: unknown, bytes: number, drop: () => void): boolean {
    this.remove(key);
    if (bytes < LIGHT) return false;
    this.#nodes.set(key, this.#items.push({ key, bytes, drop }));
    this.#bytes += bytes;
    if (typeof this.#limit === "function") this.#limit = this.#limit();
    while (this.#bytes > this.#limit && this.#items.size > ALWAYS_KEPT) {
      const oldest = this.#items.shift() as Item;
      this.#nodes.delete(oldest.key);
      this.#bytes -= oldest.bytes;
      oldest.drop();
    }
    return true;
  }

  bytesOf(key: unknown): number {
    return this.#nodes.get(key)?.value.bytes ?? 0;
  }

  /** For what has gone for another reason. */
  remove(key: unknown): void {
    const node = this.#nodes.size > 0 ? this.#nodes.get(key) : undefined;
    if (!node) return;
    this.#bytes -= node.value.bytes;
    this.#nodes.delete(key);
    this.#items.remove(node);
  }
}
