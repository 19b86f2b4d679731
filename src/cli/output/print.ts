import { EventEmitter } from "node:events";
import { csvLine } from "../../util/csv.ts";
import { type ErrorCode, messageOf, SealboxError } from "../../util/errors.ts";
import { plainLine, plainText, safeJson } from "../../util/text.ts";

/** The real stdout, bound before `run` diverts what agents print. */
const write = process.stdout.write.bind(process.stdout);

/**
 * Emits `gone` when stdout or stderr has lost its reader. SIGPIPE cannot tell that, since any broken pipe of
 * an agent raises it too.
 */
export const readers = new EventEmitter<{ gone: [] }>();

const USAGE: readonly ErrorCode[] = ["invalid", "not_found", "ambiguous_id"];
const LIMITS: readonly ErrorCode[] = [
  "timeout",
  "too_large",
  "depth_limit",
  "agent_limit",
  "budget_exhausted",
];

export function exitCodeOf(error: unknown): number {
  if (!(error instanceof SealboxError)) return 1;
  return USAGE.includes(error.code) ? 2 : LIMITS.includes(error.code) ? 3 : 1;
}

export function usage(message: string): never {
  throw new SealboxError("invalid", message);
}

/**
 * Prints lines as they are, so the caller must have sanitised them. Returns `false` when the buffer of stdout
 * is full.
 */
export function printRaw(lines: readonly string[]): boolean {
  return lines.length === 0 || write(`${lines.join("\n")}\n`);
}

/** Like `printRaw`, for text that has its own line endings. */
export const printPiece = (text: string): boolean => write(text);
export const printText = (text: string): boolean => printRaw([plainText(text).replace(/\n$/, "")]);
export const printJson = (value: unknown): boolean => printRaw([safeJson(value)]);

/** Anything that is not the result goes to stderr. */
export function note(text: string): void {
  process.stderr.write(`${plainText(text)}\n`);
}

export const hint = (next: string): void => note(`Next: ${next}`);

/** An error may repeat an argument, and a store's URL is easily put in the wrong place. */
export function withoutPasswords(text: string): string {
  return text
    .replace(/(postgres(?:ql)?:\/*[^\s:@]*:)\S*@/gi, "$1***@")
    .replace(/([?&]password=)[^\s&"']*/gi, "$1***");
}

export function fail(error: unknown, json = false): void {
  const message = withoutPasswords(messageOf(error));
  if (json) printJson({ error: { code: error instanceof SealboxError ? error.code : "failed", message } });
  note(`sealbox: ${message}`);
}

export { shellQuote } from "../../util/shell-words.ts";

export function printTable(header: readonly string[], rows: readonly (readonly string[])[]): void {
  if (rows.length === 0) return;
  const table = [header, ...rows].map((row) => row.map(plainLine));
  const widths = header.map((_, i) => table.reduce((most, row) => Math.max(most, row[i]?.length ?? 0), 0));
  printRaw(
    table.map((row) =>
      row
        .map((cell, i) => cell.padEnd(Math.min(widths[i] ?? 0, 60)))
        .join("  ")
        .trimEnd(),
    ),
  );
}

export function printCsv(rows: readonly (readonly (string | number)[])[]): void {
  printRaw(rows.map((row) => `${csvLine(row)}\r`));
}
