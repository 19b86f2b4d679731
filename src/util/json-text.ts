// JSON as text: what it would cost to parse or to write, found out before that cost is paid.

/** A parsed value takes up to a hundred times the memory of its text, so bytes alone bound nothing. */
export const MAX_VALUES = 250_000;
/** Above the highest `limits.nesting`, and far below what overflows the stack. */
export const MAX_NESTING = 1024;

export interface JsonCounts {
  /** Each object, list, string, number, boolean and null. An empty object or list counts twice. */
  readonly values: number;
  readonly keys: number;
  readonly nesting: number;
}

/** Allocates nothing. The counts mean little for a text that is not JSON. */
export function countJson(json: string): JsonCounts {
  let [values, keys, nesting, depth, inString] = [1, 0, 0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === "\\") at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === ":") keys++;
    else if (character === ",") values++;
    else if (character === "]" || character === "}") depth--;
    else if (character === "[" || character === "{") {
      values++;
      nesting = Math.max(nesting, ++depth);
    }
  }
  return { values, keys, nesting };
}

/** Why a text with these counts is not to be parsed, as the end of a sentence. */
export function excessOf({ values, nesting }: JsonCounts, maxValues = MAX_VALUES): string | undefined {
  if (nesting > MAX_NESTING) return `nests over ${MAX_NESTING} deep`;
  return values > maxValues ? `holds over ${maxValues} values` : undefined;
}

const OVER = Symbol("over");

/** As `JSON.stringify`, but it stops with `undefined` as soon as the text is sure to be longer than `limit`. */
export function stringifyWithin(value: unknown, limit: number): string | undefined {
  let length = 0;
  function count(this: unknown, key: string, item: unknown): unknown {
    const inList = Array.isArray(this);
    if (item === undefined && !inList) return item;
    length += (inList ? 1 : key.length) + (typeof item === "string" ? item.length + 2 : 1);
    if (length > limit) throw OVER;
    return item;
  }
  try {
    return JSON.stringify(value, count) ?? "null";
  } catch (error) {
    if (error === OVER) return undefined;
    throw error;
  }
}
