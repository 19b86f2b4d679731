import { encode } from "../names.ts";

export { decode, encode } from "../names.ts";

/** A value for a statement, which is encoded if it is text. */
export const encoded = (value: unknown): unknown => (typeof value === "string" ? encode(value) : value);

// biome-ignore lint/suspicious/noControlCharactersInRegex: `encode` replaces them
const NEEDS_ESCAPE = /[\0\x01"\\]/;

/** The names as the text of an array. Few need escaping, and the driver would search each of them twice. */
export function encodeAll(names: readonly string[]): string {
  const escaped = names.map((name) =>
    NEEDS_ESCAPE.test(name) ? encode(name).replace(/["\\]/g, "\\$&") : name,
  );
  return names.length === 0 ? "{}" : `{"${escaped.join('","')}"}`;
}
