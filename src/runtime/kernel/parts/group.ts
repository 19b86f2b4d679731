/** The children of an agent, or the agents of a turn, with counts of those that are at work. */
export class Group<T> implements Iterable<T> {
  readonly #members = new Set<T>();
  #active = 0;
  #activeAttached = 0;

  get size(): number {
    return this.#members.size;
  }

  /** How many members are at work, which is live and not parked. */
  get active(): number {
    return this.#active;
  }

  /** How many of those are attached. The parent or the turn cannot end before this is 0. */
  get activeAttached(): number {
    return this.#activeAttached;
  }

  add(member: T): void {
    this.#members.add(member);
  }

  delete(member: T): void {
    this.#members.delete(member);
  }

  /** `change` is 1 when a member starts to be at work, and -1 when it stops. */
  countActive(change: number, attached: boolean): void {
    this.#active += change;
    if (attached) this.#activeAttached += change;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#members.values();
  }
}
