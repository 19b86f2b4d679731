import type { Word as SyntaxWord, WordPart } from "unbash";

/**
 * One word of a command, without its quotes. If the shell expands it, `value` is only the part
 * that every result starts with.
 */
export interface Word {
  readonly value: string;
  readonly expands: boolean;
}

export const UNKNOWN: Word = { value: "", expands: true };

function isFixed(part: WordPart): boolean {
  if (part.type === "DoubleQuoted") return part.parts.every(isFixed);
  return part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted";
}

export function readWord({ value, parts = [] }: SyntaxWord): Word {
  // Bash cuts a word at a NUL, and zsh turns `=rm` into the program's path.
  if (value.includes("\0") || /^=[a-z]/i.test(value)) return UNKNOWN;
  if (parts.every(isFixed)) return { value, expands: false };
  // Any other expansion may split into several words, which can start with anything.
  if (!parts.every((part) => isFixed(part) || part.type === "Glob")) return UNKNOWN;
  return { value: value.slice(0, value.search(/[*?[]/)), expands: true };
}

/** The program that a command's first word names, as deny rules compare it. */
export function programOf(name: string): string {
  return name
    .slice(name.lastIndexOf("/") + 1)
    .toLowerCase()
    .replace(/\.exe$/, "");
}

export function isOption(word: Word | undefined): boolean {
  return word?.value.startsWith("-") === true;
}
