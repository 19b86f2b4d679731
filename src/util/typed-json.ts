import { clip } from "./text.ts";

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

function isKept(typed: string): boolean {
  const number = Number(typed);
  if (!Number.isFinite(number)) return false;
  return !/^-?\d{16,}$/.test(typed) || String(number) === typed;
}

/** Parses JSON that a person typed. It throws for a number that would become another, as a long id would. */
export function parseTypedJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  for (const [token] of text.matchAll(STRING_OR_NUMBER)) {
    if (!token.startsWith('"') && !isKept(token))
      throw new RangeError(`The number ${clip(token, 40)} would become ${Number(token)}. Put it in quotes.`);
  }
  return value;
}
