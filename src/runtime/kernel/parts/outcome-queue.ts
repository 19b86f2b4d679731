import { LinkedQueue, type QueueNode } from "../../../util/linked-queue.ts";
import { Waiters } from "../../../util/wait.ts";

/** The children that have ended or parked, and whose outcome their parent has not read through `ctx.outcomes()`. */
export class OutcomeQueue<Child> {
  readonly #unread = new LinkedQueue<Child>();
  readonly #nodes = new Map<Child, QueueNode<Child>>();
  /** Set while the queue is not in the order of its children's ends. */
  #sortBy: ((child: Child) => number) | undefined;
  readonly #waiters = new Waiters();
  #readers = 0;
  #dropped = 0;

  /** Whether an `outcomes()` loop is waiting for the next child. */
  get awaited(): boolean {
    return this.#waiters.size > 0;
  }

  /** A child that is queued already, because it parked earlier, moves to the end. */
  push(child: Child): void {
    this.#unread.remove(this.#nodes.get(child));
    this.#nodes.set(child, this.#unread.push(child));
    this.#waiters.wake();
  }

  /** Has the queue sorted before its next `shift`, for when children were added in another order than they ended in. */
  sortBy(order: (child: Child) => number): void {
    this.#sortBy = order;
  }

  remove(child: Child): boolean {
    this.#unread.remove(this.#nodes.get(child));
    return this.#nodes.delete(child);
  }

  /** Keeps only the children for which `wanted` holds. */
  filter(wanted: (child: Child) => boolean): void {
    for (const child of this.#nodes.keys()) if (!wanted(child)) this.remove(child);
  }

  /** The lowest `endOf` of the children in it. */
  firstEnd(endOf: (child: Child) => number): number {
    let first = Infinity;
    for (const child of this.#nodes.keys()) {
      first = Math.min(first, endOf(child));
      if (first < Infinity && !this.#sortBy) break;
    }
    return first;
  }

  shift(): Child | undefined {
    const order = this.#sortBy;
    this.#sortBy = undefined;
    if (order) {
      const children = Array.from({ length: this.#unread.size }, () => this.#unread.shift() as Child);
      for (const child of children.sort((a, b) => order(a) - order(b) || 0))
        this.#nodes.set(child, this.#unread.push(child));
    }
    const child = this.#unread.shift();
    if (child !== undefined) this.#nodes.delete(child);
    return child;
  }

  /** Lets go of a child to bound memory, unless an `outcomes()` loop is open that will get to it. */
  drop(child: Child): void {
    if (this.#readers === 0 && this.remove(child)) this.#dropped++;
  }

  /** How many were dropped unread since the last call. */
  takeDroppedCount(): number {
    const dropped = this.#dropped;
    this.#dropped = 0;
    return dropped;
  }

  /** Counts an open `outcomes()` loop, and returns the function to call when it is left. */
  addReader(): () => void {
    this.#readers++;
    return () => void this.#readers--;
  }

  onPush(listener: () => void): () => void {
    return this.#waiters.add(listener);
  }
}
