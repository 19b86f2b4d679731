/** The runs of letters and digits in a text, in lower case. */
export function literalsOf(text: string): string[] {
  return text.toLowerCase().match(/[\w-]+/g) ?? [];
}

interface Node<T> {
  readonly next: Map<string, Node<T>>;
  readonly items: T[];
}

const LONGEST_KEY = 24;

/**
 * Finds the items that could match a text, in a time that does not grow with their number. Each item is
 * filed under the rarest of the literals that every text matching it must contain. One without any is always found.
 */
export class LiteralIndex<T> {
  readonly #root: Node<T> = { next: new Map(), items: [] };

  constructor(items: readonly T[], literals: (item: T) => readonly string[]) {
    const keys = items.map((item) => literals(item).map((literal) => literal.slice(-LONGEST_KEY)));
    const counts = new Map<string, number>();
    for (const key of keys.flat()) counts.set(key, (counts.get(key) ?? 0) + 1);
    const rarer = (a: string, b: string): number =>
      (counts.get(a) ?? 0) - (counts.get(b) ?? 0) || b.length - a.length;
    for (const [at, item] of items.entries()) {
      let node = this.#root;
      for (const character of keys[at]?.sort(rarer)[0] ?? "") {
        const child = node.next.get(character) ?? { next: new Map(), items: [] };
        node.next.set(character, child);
        node = child;
      }
      node.items.push(item);
    }
  }

  find(text: string, into: Set<T> = new Set()): Set<T> {
    const reached = new Set([this.#root]);
    const lower = this.#root.next.size > 0 ? text.toLowerCase() : "";
    for (let start = 0; start < lower.length; start++) {
      let node = this.#root.next.get(lower[start] as string);
      for (let at = start + 1; node; node = node.next.get(lower[at++] ?? "")) {
        if (node.items.length > 0) reached.add(node);
      }
    }
    for (const { items } of reached) for (const item of items) into.add(item);
    return into;
  }
}
