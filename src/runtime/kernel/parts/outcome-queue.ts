import { LinkedQueue, type QueueNode } from "../../../util/linked-queue.ts";
import { Waiters } from "../../../util/wait.ts";

/** The children that have ended or parked, and whose outcome their parent has not read through `ctx.outcomes()`. */
export class OutcomeQueue<Child> {
  readonly #unread = new LinkedQueue<Child>();
  readonly #nodes = new Map<Child, QueueNode<Child>>();
  /** Whether each is withheld. */
  #hidden: Map<Child, boolean> | undefined;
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
    if (!this.#hidden?.get(child)) {
      this.#hidden?.delete(child);
      this.#unread.remove(this.#nodes.get(child));
      this.#nodes.set(child, this.#unread.push(child));
    }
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

  /** Keeps a child out of the queue until `reveal`, or, unless it is `withheld`, until it next parks or ends. */
  hide(child: Child, withheld = false): void {
    this.remove(child);
    this.#hidden ??= new Map();
    this.#hidden.set(child, withheld);
  }

  countWithheld(counts: (child: Child) => boolean): number {
    let count = 0;
    for (const [child, withheld] of this.#hidden ?? []) if (withheld && counts(child)) count++;
    return count;
  }

  /** Returns whether it was hidden. */
  reveal(child: Child): boolean {
    return this.#hidden?.delete(child) ?? false;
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
    this.#hidden?.delete(child);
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
