import type { Redirect, SyntaxNode } from "unbash";
import { messageOf } from "../util/errors.ts";
import { loadShellParser } from "../util/on-demand.cjs";
import { type FileOperand, fileOperands, foldersEntered } from "./file-commands.ts";
import { programOf, readWord, UNKNOWN, type Word } from "./words.ts";
import { setsVariables, unwrap } from "./wrappers.ts";

export interface Command {
  readonly words: readonly Word[];
  /** The files that it reads and writes through redirects. */
  readonly redirects: readonly Word[];
  /** What a redirect gives it as its input, if one does. */
  readonly input: Word | undefined;
  /** What it runs in its turn, and the index of the word where each begins. */
  readonly wraps: { readonly at: number; readonly commands: Command[] }[];
}

export interface ShellLine {
  readonly text: string;
  readonly commands: Command[];
  /** Every command, wrapped ones included. */
  readonly all: Command[];
  /** The files that its redirects and its known commands name. */
  readonly files: FileOperand[];
  /** The folders that it moves to, in order. */
  readonly folders: Word[];
  /** Why the line may run a command that is not in `all`. */
  unreadable: string | undefined;
  /** Why no pattern may allow the line, though its commands are known. */
  unsafe: string | undefined;
}

const LONGEST_LINE = 65_536;
const DEEPEST = 96;
/** Bounds the work on lines built so that each wrapper multiplies the readings. */
const MOST_WORK = 400_000;

function writesOrConnects({ operator, target, descriptor }: Redirect): boolean {
  const { value, expands } = target ? readWord(target) : UNKNOWN;
  if (expands || descriptor?.type === "FileDescriptorVariable") return true;
  if (operator === "<") return /^\/dev\/(tcp|udp)\//.test(value);
  return value !== "/dev/null" && !(operator.endsWith("&") && /^(\d+-?|-)$/.test(value));
}

function redirectedFile({ operator, target }: Redirect): FileOperand[] {
  const word = target ? readWord(target) : UNKNOWN;
  if (word.value === "/dev/null" || (operator.endsWith("&") && /^(\d+-?|-)$/.test(word.value))) return [];
  return [{ word, access: operator === "<" ? "read" : "write" }];
}

function inputOf(redirects: Extract<SyntaxNode, { type: "Command" }>["redirects"]): Word | undefined {
  const inputs = redirects.filter(({ operator }) => operator.startsWith("<"));
  const [only] = inputs;
  if (!only) return undefined;
  if (inputs.length > 1 || only.descriptor || only.type === "Redirect") return UNKNOWN;
  if (only.type === "HereString") return only.target ? readWord(only.target) : UNKNOWN;
  return { value: only.body.text, expands: !only.delimiter?.quoted && /[$`\\]/.test(only.body.text) };
}

/** `git-push`, from git's own folder of programs, is `git push`. */
function asSubcommand([first, ...rest]: readonly Word[]): Word[] | undefined {
  const [, verb] = /^git-(.+)$/s.exec(programOf(first?.value ?? "")) ?? [];
  return verb ? [{ value: "git", expands: false }, { value: verb, expands: false }, ...rest] : undefined;
}

/** Bash evaluates the contents of variables as code in these places. */
function evaluatesVariables(node: SyntaxNode): boolean {
  switch (node.type) {
    case "ArithmeticWord":
      return !/^\d+$/.test(node.value);
    case "ArithmeticCommandExpansion":
    case "Transform":
    case "Slice":
      return true;
    case "ParameterExpansion":
      return node.prefix === "!" || !/^(\d*|[@*])$/.test(node.index?.text ?? "");
    case "TestUnary":
    case "TestBinary":
      return /^-(v|eq|ne|lt|le|gt|ge)$/.test(node.operator);
    case "Assignment":
      return node.index !== undefined || (node.value.type === "Word" && hidesCode(node.value));
    default:
      return false;
  }
}

function hidesCode(word: Extract<SyntaxNode, { type: "Word" }>): boolean {
  return !readWord(word).expands && /\$\(|`/.test(word.value);
}

function unsafeBecause(node: SyntaxNode): string | undefined {
  switch (node.type) {
    case "Redirect":
      return writesOrConnects(node) ? "it writes through a redirect" : undefined;
    case "Assignment":
    case "For":
    case "Select":
    case "ArithmeticFor":
    case "Coproc":
      return "it sets variables";
    case "Function":
      return "it defines a function";
    case "SimpleExpansion":
    case "ParameterExpansion":
      return "it depends on variables";
    default:
      return undefined;
  }
}

function parseLine(text: string): ShellLine {
  const line: ShellLine = {
    text,
    commands: [],
    all: [],
    files: [],
    folders: [],
    unreadable: undefined,
    unsafe: undefined,
  };
  let work = 0;
  const within = (cost: number, depth: number): boolean => {
    work += cost;
    if (work <= MOST_WORK && depth <= DEEPEST) return true;
    line.unreadable ??= "it is too long or too deeply nested";
    return false;
  };

  const addScript = (source: string, into: Command[], depth: number): void => {
    if (source.length > LONGEST_LINE) line.unreadable ??= `it is over ${LONGEST_LINE} characters long`;
    else if (within(source.length, depth)) visit(loadShellParser().parse(source), into, depth);
    if (source.includes("\0")) line.unreadable ??= "it holds a NUL character";
  };

  const addCommand = (
    words: readonly Word[],
    into: Command[],
    depth: number,
    redirects: readonly Word[],
    input?: Word,
  ): void => {
    if (words.length === 0 || !within(words.length, depth)) return;
    const command: Command = { words, redirects, input, wraps: [] };
    into.push(command);
    line.all.push(command);
    for (const file of fileOperands(words, input)) line.files.push(file);
    for (const folder of foldersEntered(words)) line.folders.push(folder);
    // Only deny and ask rules see this reading.
    const subcommand = asSubcommand(words);
    if (subcommand) addCommand(subcommand, [], depth + 4, redirects);
    if (words[0]?.expands) line.unreadable ??= "a program's name is only known when it runs";
    if (setsVariables(words)) line.unsafe ??= "it sets variables";
    for (const wrapped of unwrap(words)) {
      if ("hidden" in wrapped) {
        line.unreadable ??= wrapped.hidden;
        continue;
      }
      const commands: Command[] = [];
      command.wraps.push({ at: wrapped.at, commands });
      if ("words" in wrapped) {
        addCommand(wrapped.words, commands, depth + 4, redirects);
      } else {
        if (wrapped.script.expands) line.unreadable ??= "a script is only known when it runs";
        addScript(wrapped.script.value, commands, depth + 1);
      }
      if (work > MOST_WORK) return;
    }
  };

  const visit = (node: SyntaxNode, into: Command[], depth: number): void => {
    if (!within(1, depth)) return;
    if (node.type === "Script" && node.errors?.length) {
      line.unreadable ??= `it does not parse (${node.errors[0]?.message})`;
    }
    if (evaluatesVariables(node)) line.unreadable ??= "it evaluates the contents of a variable";
    line.unsafe ??= unsafeBecause(node);
    if (node.type === "Redirect") line.files.push(...redirectedFile(node));
    if (node.type === "Command" && node.name) {
      const words = [node.name, ...node.args].map((word) =>
        word.type === "Word" ? readWord(word) : { value: word.text, expands: false },
      );
      const files = node.redirects.flatMap((each) => (each.type === "Redirect" ? redirectedFile(each) : []));
      addCommand(
        words,
        into,
        depth,
        files.map(({ word }) => word),
        inputOf(node.redirects),
      );
    }
    loadShellParser().forEachChild(node, (child) => visit(child, into, depth + 1));
  };

  try {
    addScript(text, line.commands, 0);
  } catch (error) {
    line.unreadable = messageOf(error);
  }
  return line;
}

const KEPT_LINES = 256;
const KEPT_CHARACTERS = 4 * LONGEST_LINE;
/** A call is decided again after its approval and just before it runs, so the latest lines are kept. */
const kept = new Map<string, ShellLine>();
let keptCharacters = 0;

/** Finds the commands in a shell line without running any of it. Callers share the result, and must not change it. */
export function readShell(text: string): ShellLine {
  const known = kept.get(text);
  if (known) return known;
  const line = parseLine(text);
  if (text.length > LONGEST_LINE) return line;
  kept.set(text, line);
  keptCharacters += text.length;
  for (const oldest of kept.keys()) {
    if (kept.size <= KEPT_LINES && keptCharacters <= KEPT_CHARACTERS) break;
    kept.delete(oldest);
    keptCharacters -= oldest.length;
  }
  return line;
}
