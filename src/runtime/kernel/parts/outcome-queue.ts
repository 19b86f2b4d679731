import { Waiters } from "../../../util/wait.ts";

/** The children that have ended or parked, and whose outcome their parent has not read through `ctx.outcomes()`. */
export class OutcomeQueue<Child> {
  #unread = new Set<Child>();
  /** Kept from one `shift` to the next, since a new one would first pass the places of all that were taken. */
  #cursor: Iterator<Child> | undefined;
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
    this.remove(child);
    this.#unread.add(child);
    this.#waiters.wake();
  }

  /** Has the queue sorted before its next `shift`, for when children were added in another order than they ended in. */
  sortBy(order: (child: Child) => number): void {
    this.#sortBy = order;
  }

  remove(child: Child): boolean {
    if (!this.#unread.delete(child)) return false;
    // A cursor that stands still holds on to every table that the set has had.
    this.#cursor = undefined;
    return true;
  }

  /** Keeps only the children for which `wanted` holds. */
  filter(wanted: (child: Child) => boolean): void {
    for (const child of this.#unread) if (!wanted(child)) this.remove(child);
  }

  /** The lowest `endOf` of the children in it. */
  firstEnd(endOf: (child: Child) => number): number {
    let first = Infinity;
    for (const child of this.#unread) {
      first = Math.min(first, endOf(child));
      if (first < Infinity && !this.#sortBy) break;
    }
    return first;
  }

  shift(): Child | undefined {
    const order = this.#sortBy;
    this.#sortBy = undefined;
    if (order) {
      this.#unread = new Set([...this.#unread].sort((a, b) => order(a) - order(b) || 0));
      this.#cursor = undefined;
    }
    if (this.#unread.size === 0) return undefined;
    this.#cursor ??= this.#unread.values();
    const child: Child = this.#cursor.next().value;
    this.#unread.delete(child);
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
