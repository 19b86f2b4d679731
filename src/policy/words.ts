import type { Word as SyntaxWord, WordPart } from "unbash";
import { substitutedText } from "./heredoc.ts";
import { escapeGlob } from "./path-pattern.ts";

/**
 * One word of a command, without its quotes. If the shell expands it, `value` is only the part
 * that every result starts with.
 */
export interface Word {
  readonly value: string;
  readonly expands: boolean;
  /** The word as a glob, if its wildcards are all that expands. */
  readonly glob?: string;
}

export const UNKNOWN: Word = { value: "", expands: true };

function isFixed(part: WordPart): boolean {
  if (part.type === "DoubleQuoted")
    return part.parts.every((inner) => isFixed(inner) || substitutedText(inner) !== undefined);
  return part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted";
}

/** A part of a word without its quotes. An expansion whose value is not known stays as it was written. */
export function partValue(part: WordPart): string {
  if (part.type === "DoubleQuoted")
    return part.parts.map((inner) => substitutedText(inner) ?? partValue(inner)).join("");
  return "value" in part ? part.value : part.text;
}

export function readWord({ value: written, parts = [] }: SyntaxWord): Word {
  const value = parts.length > 0 && written.includes("<<") ? parts.map(partValue).join("") : written;
  // Bash cuts a word at a NUL, and zsh turns `=rm` into the program's path.
  if (value.includes("\0") || /^=[a-z]/i.test(value)) return UNKNOWN;
  if (parts.every(isFixed)) return { value, expands: false };
  // Any other expansion may split into several words, which can start with anything.
  if (!parts.every((part) => isFixed(part) || part.type === "Glob")) return UNKNOWN;
  const glob = parts.map((part) => (part.type === "Glob" ? part.text : escapeGlob(partValue(part)))).join("");
  return { value: value.slice(0, value.search(/[*?[]/)), expands: true, glob };
}

/** The program that a command's first word names, as deny rules compare it. */
export function programOf(name: string): string {
  return name
    .slice(Math.max(name.lastIndexOf("/"), name.lastIndexOf("\\")) + 1)
    .toLowerCase()
    .replace(/\.exe$/, "");
}

export function isOption(word: Word | undefined): boolean {
  return word?.value.startsWith("-") === true;
}
