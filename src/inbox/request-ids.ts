const MIXED = 7;

/**
 * Request ids that can be recognised without being remembered, so that a request long dropped
 * from memory is not mistaken for one that never existed. An id is a hash of a nonce and a count,
 * then the count.
 */
export class RequestIds {
  readonly #nonce: string;
  #issued = 0;

  constructor(nonce: string) {
    this.#nonce = nonce;
  }

  next(): string {
    return this.#idOf(this.#issued++);
  }

  wasIssued(id: string): boolean {
    const count = Number.parseInt(String(id).slice("req_".length + 2 * MIXED), 36);
    return count < this.#issued && id === this.#idOf(count);
  }

  #idOf(count: number): string {
    const text = `${count}${this.#nonce}`;
    const hash = (seed: number): string => {
      let mixed = seed;
      for (let i = 0; i < text.length; i++) {
        mixed = Math.imul(mixed ^ text.charCodeAt(i), 0x9e3779b1);
        mixed ^= mixed >>> 15;
      }
      return [...(mixed >>> 0).toString(32).padStart(MIXED, "0")].reverse().join("");
    };
    return `req_${hash(1)}${hash(0x811c9dc5)}${count.toString(36)}`;
  }
}
