import type { Word as SyntaxWord } from "unbash";
import { loadShellParser } from "../util/on-demand.cjs";
import type { Command } from "./shell.ts";
import { matchesPieces } from "./wildcard.ts";
import { isOption, partValue, programOf, type Word } from "./words.ts";

/** A word of a pattern, cut at its wildcards. `undefined` is a lone `*`: any number of words. */
type Token = readonly string[] | undefined;

export interface CommandPattern {
  readonly tokens: readonly Token[];
  /** The words before the first wildcard. */
  readonly fixed: readonly string[];
  /** Options, written `!--name` or `!-x`, that the command must not have. */
  readonly without: readonly string[];
  /**
   * How a deny or ask rule also reads a pattern with a `*` inside a word or in quotes: as one text, in which
   * that `*` crosses spaces. Each is cut at its wildcards.
   */
  readonly texts: readonly (readonly string[])[];
}

function tokenOf({ text, value, parts }: SyntaxWord): Token {
  if (text === "*") return undefined;
  if (!parts) return [value];
  const pieces = [""];
  for (const part of parts) {
    if (part.type === "Glob" && part.kind === "star") pieces.push("");
    else pieces[pieces.length - 1] += partValue(part);
  }
  return pieces;
}

/** A pattern's first word as it compares with a program's name. In `./scripts/*` the folder is all that it says. */
function programPattern(first: string): string {
  return programOf(first).startsWith("*") && first.includes("/") ? first : programOf(first);
}

function textsOf(tokens: readonly Token[], colonStar: boolean): string[][] {
  const [first = "", ...rest] = tokens.map((token) => token?.join("*") ?? "*");
  const starred = tokens.some((token) => token?.join("*").includes("*"));
  // After a leading `*`, the first word need not be a program.
  const texts = [programPattern(first), ...(first.startsWith("*") ? [first] : [])].flatMap((start) => {
    const text = [start, ...rest].join(" ");
    return [
      ...(starred ? [text, text.replace(/ \*$/, "")] : []),
      // The writer of `npm run deploy:*` may have meant `npm run deploy:prod` too.
      ...(colonStar && rest.length > 1 ? [text.replace(/ \*$/, ":*")] : []),
    ];
  });
  return [...new Set(texts)].map((each) => each.split("*"));
}

/** Returns `undefined` for a line that is more than one plain command. Throws if it does not parse. */
export function parseCommandPattern(pattern: string): CommandPattern | undefined {
  const script = loadShellParser().parse(pattern.replace(/:\*$/, " *"));
  if (script.errors?.length) throw new Error(script.errors[0]?.message);
  const command = script.commands.length === 1 ? script.commands[0]?.command : undefined;
  if (command?.type !== "Command" || !command.name || command.prefix.length > 0) return undefined;
  if (command.redirects.length > 0) return undefined;
  const tokens: Token[] = [];
  const without: string[] = [];
  for (const word of [command.name, ...command.args]) {
    if (word.type !== "Word") tokens.push([word.text]);
    else if (word.text.startsWith("!-")) without.push(word.value.slice(1));
    else tokens.push(tokenOf(word));
  }
  const last = tokens.at(-1);
  // As in Claude Code, `git diff*` also covers `git diff HEAD`.
  if (last && last.length > 1 && last.at(-1) === "") tokens.push(undefined);
  const open = tokens.findIndex((token) => token?.length !== 1);
  const fixed = tokens.slice(0, open < 0 ? undefined : open).map((token) => token?.[0] as string);
  return { tokens, fixed, without, texts: textsOf(tokens, pattern.endsWith(":*")) };
}

/** Also true for an abbreviated long option, and for a short one inside a cluster such as `-nO`. */
function mayBeOption({ value, expands }: Word, option: string): boolean {
  if (expands) return value === "" || value.startsWith("-");
  if (option.startsWith("--")) return /^--./.test(value) && option.startsWith(value.split("=")[0] ?? "");
  return option.length === 2 ? /^-[^-\s]/.test(value) && value.includes(option[1] ?? "") : value === option;
}

/** Whether a word is an option or may be an option's value. A deny or ask rule looks past those. */
export function isSkippable(words: readonly Word[], at: number): boolean {
  return at > 0 && (isOption(words[at]) || (at > 1 && isOption(words[at - 1])));
}

/**
 * Steps through the words with the set of tokens reached so far.
 * `exact` takes words as written. `loose` ignores the program's folder and options between the
 * pattern's words. `possible` also lets an expansion stand for whatever it could become.
 */
function matchesWords(
  tokens: readonly Token[],
  words: readonly Word[],
  how: "exact" | "loose" | "possible",
): boolean {
  let states = new Set([0]);
  const passStars = (): void => {
    for (const state of states) if (state < tokens.length && !tokens[state]) states.add(state + 1);
  };
  for (const [at, word] of words.entries()) {
    passStars();
    const next = new Set<number>();
    const skippable = how !== "exact" && isSkippable(words, at);
    for (const state of states) {
      const token = tokens[state];
      if (state < tokens.length && (!token || (skippable && state > 0))) next.add(state);
      if (word.expands) {
        const start = token?.[0] ?? "";
        if (how !== "possible") continue;
        next.add(state);
        if (!(start.startsWith(word.value) || word.value.startsWith(start))) continue;
        for (let reached = state; reached <= tokens.length; reached++) next.add(reached);
      } else if (token) {
        const same =
          matchesPieces(token, word.value) ||
          (how !== "exact" &&
            at === 0 &&
            matchesPieces(programPattern(token.join("*")).split("*"), programOf(word.value)));
        if (same) next.add(state + 1);
      }
    }
    if (next.size === 0) return false;
    states = next;
  }
  passStars();
  return states.has(tokens.length);
}

/** Whether the patterns allow a command and all that it wraps, beyond what a pattern spells out. */
export function allowsCommand(
  patterns: readonly CommandPattern[],
  command: Command,
): CommandPattern | undefined {
  const { words, wraps } = command;
  const fitting = patterns.filter(
    ({ tokens, without }) =>
      matchesWords(tokens, words, "exact") &&
      !without.some((option) => words.some((word) => mayBeOption(word, option))),
  );
  const [best] = fitting.sort((a, b) => b.fixed.length - a.fixed.length);
  const covered = ({ at, commands }: Command["wraps"][number]): boolean =>
    at < (best?.fixed.length ?? 0) || commands.every((inner) => allowsCommand(patterns, inner));
  return best && wraps.every(covered) ? best : undefined;
}

const MOST_SKIPPED = 32;

/** The command as one text, as it stands and without each run of options before its subcommand. */
function spellingsOf({ words, redirects }: Command): { whole: string; known: string | undefined }[] {
  const program = programOf(words[0]?.value ?? "");
  const spellings = [];
  for (let from = 1; from === 1 || (from <= MOST_SKIPPED && isSkippable(words, from - 1)); from++) {
    for (const rest of redirects.length > 0
      ? [words.slice(from), [...words.slice(from), ...redirects]]
      : [words.slice(from)]) {
      const open = rest.findIndex((word) => word.expands);
      const textOf = (list: readonly Word[]): string =>
        [program, ...list.map((word) => word.glob ?? (word.expands ? "\0" : word.value))].join(" ");
      const known = open < 0 ? undefined : `${textOf(rest.slice(0, open))} ${rest[open]?.value}`;
      spellings.push({ whole: textOf(rest), known });
    }
  }
  return spellings;
}

/** How a deny or ask rule sees a command: `undefined` when that depends on an expansion. */
export function restrictsCommand(
  { tokens, without, texts }: CommandPattern,
  command: Command,
): boolean | undefined {
  const { words } = command;
  if (words.some((word) => !word.expands && without.includes(word.value))) return false;
  if (matchesWords(tokens, words, "loose")) return true;
  let possible = words.some((word) => word.expands) && matchesWords(tokens, words, "possible");
  const onlyGlobs = [...words, ...command.redirects].every((word) => !word.expands || word.glob);
  for (const { whole, known } of texts.length > 0 ? spellingsOf(command) : []) {
    for (const pieces of texts) {
      if (matchesPieces(pieces, whole)) return true;
      const [start = "", ...later] = pieces;
      // A glob stands for names of files, and `DROP TABLE` is none.
      if (onlyGlobs && later.some((piece) => /\S \S/.test(piece))) continue;
      possible ||= known !== undefined && (known.startsWith(start) || start.startsWith(known));
    }
  }
  return possible ? undefined : false;
}

/** A line without its quotes, and with one space around each word and operator. */
export function flatten(line: string): string {
  return ` ${line.replace(/["'\\]/g, "").replace(/[|&;<>(){}`]/g, " $& ")} `.replace(/\s+/g, " ");
}
