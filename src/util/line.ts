export interface Place<T> {
  readonly value: T;
  before: Place<T> | undefined;
  behind: Place<T> | undefined;
  line: Line<T> | undefined;
}

/** A queue that anyone in it can leave in constant time. */
export class Line<T> {
  size = 0;
  #first: Place<T> | undefined;
  #last: Place<T> | undefined;

  push(value: T): Place<T> {
    const place: Place<T> = { value, before: this.#last, behind: undefined, line: this };
    if (this.#last) this.#last.behind = place;
    else this.#first = place;
    this.#last = place;
    this.size++;
    return place;
  }

  shift(): T | undefined {
    const first = this.#first;
    this.remove(first);
    return first?.value;
  }

  /** Returns whether the place was still in this line. */
  remove(place: Place<T> | undefined): boolean {
    if (place?.line !== this) return false;
    if (place.before) place.before.behind = place.behind;
    else this.#first = place.behind;
    if (place.behind) place.behind.before = place.before;
    else this.#last = place.before;
    place.before = place.behind = place.line = undefined;
    this.size--;
    return true;
  }
}
