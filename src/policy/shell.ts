import type { Redirect, SyntaxNode } from "unbash";
import { messageOf } from "../util/errors.ts";
import { loadShellParser } from "../util/on-demand.cjs";
import { type FileOperand, fileOperands, foldersEntered } from "./file-commands.ts";
import { heredocText, printedText, substitutedText } from "./heredoc.ts";
import { programOf, readWord, UNKNOWN, type Word } from "./words.ts";
import { setsVariables, unwrap } from "./wrappers.ts";

type SimpleCommand = Extract<SyntaxNode, { type: "Command" }>;

export interface Command {
  /** As the line spells it, without its redirects. A wrapped command has its wrapper's. */
  readonly text: string;
  readonly words: readonly Word[];
  /** The files that it reads and writes through redirects. */
  readonly redirects: readonly Word[];
  /** What a redirect or a pipe of constant text gives it as its input, if one does. */
  readonly input: Word | undefined;
  /** What it runs in its turn, and the index of the word where each begins. */
  readonly wraps: { readonly at: number; readonly commands: Command[] }[];
}

/** Something about a line that limits what rules can do with it. */
export interface Flaw {
  readonly why: string;
  /** The part of the line that has it. */
  readonly part?: string | undefined;
}

export interface ShellLine {
  readonly text: string;
  readonly commands: Command[];
  /** Every command, wrapped ones included. */
  readonly all: Command[];
  /** The files that its redirects and its known commands name. */
  readonly files: (FileOperand & { readonly part: string | undefined })[];
  /** The folders that it moves to, in order. */
  readonly folders: Word[];
  /** Why the line may run a command that is not in `all`. */
  unreadable: Flaw | undefined;
  /** Why no pattern may allow the line, though its commands are known. */
  unsafe: Flaw | undefined;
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

function inputOf(redirects: SimpleCommand["redirects"]): Word | undefined {
  const inputs = redirects.filter(({ operator }) => operator.startsWith("<"));
  const [only] = inputs;
  if (!only) return undefined;
  if (inputs.length > 1 || only.descriptor || only.type === "Redirect") return UNKNOWN;
  if (only.type === "HereString") return only.target ? readWord(only.target) : UNKNOWN;
  const text = heredocText(only);
  return { value: text ?? only.body.text, expands: text === undefined };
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
  const { value, expands } = readWord(word);
  return !expands && /\$\(|`/.test(value);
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

/** A node as the line spells it, or as much of it as tells a reader which is meant. */
function textOf(node: SyntaxNode): string | undefined {
  switch (node.type) {
    case "Command":
      return [node.name, ...node.args].flatMap((word) => word?.text ?? []).join(" ");
    case "Redirect":
      return `${node.operator} ${node.target?.text ?? ""}`;
    case "For":
    case "Select":
      return `${node.type.toLowerCase()} ${node.name.text}`;
    case "Function":
      return `${node.name.text}()`;
    default:
      return "text" in node ? node.text : undefined;
  }
}

/** What a command passes on to those that it wraps. */
type Surroundings = Pick<Command, "text" | "redirects" | "input">;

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
  const unreadable = (why: string, part?: string): void => {
    line.unreadable ??= { why, part };
  };
  let work = 0;
  const within = (cost: number, depth: number): boolean => {
    work += cost;
    if (work <= MOST_WORK && depth <= DEEPEST) return true;
    unreadable("it is too long or too deeply nested");
    return false;
  };

  const addScript = (source: string, into: Command[], depth: number): void => {
    if (source.length > LONGEST_LINE) unreadable(`it is over ${LONGEST_LINE} characters long`);
    else if (within(source.length, depth)) visit(loadShellParser().parse(source), into, depth);
    if (source.includes("\0")) unreadable("it holds a NUL character");
  };

  const addCommand = (words: readonly Word[], into: Command[], depth: number, around: Surroundings): void => {
    if (words.length === 0 || !within(words.length, depth)) return;
    const { text: part, input } = around;
    const command: Command = { ...around, words, wraps: [] };
    into.push(command);
    line.all.push(command);
    for (const file of fileOperands(words, input)) line.files.push({ ...file, part });
    for (const folder of foldersEntered(words)) line.folders.push(folder);
    // Only deny and ask rules see this reading.
    const subcommand = asSubcommand(words);
    if (subcommand) addCommand(subcommand, [], depth + 4, around);
    if (words[0]?.expands) unreadable("a program's name is only known when it runs", part);
    if (setsVariables(words)) line.unsafe ??= { why: "it sets variables", part };
    for (const wrapped of unwrap(words)) {
      if ("hidden" in wrapped) {
        unreadable(wrapped.hidden, part);
        // No pattern allows such a line, but deny and ask rules see what the shell is given.
        if (wrapped.runsInput && input) addScript(input.value, [], depth + 4);
        continue;
      }
      const commands: Command[] = [];
      command.wraps.push({ at: wrapped.at, commands });
      if ("words" in wrapped) {
        addCommand(wrapped.words, commands, depth + 4, around);
      } else {
        if (wrapped.script.expands) unreadable("a script is only known when it runs", part);
        addScript(wrapped.script.value, commands, depth + 1);
      }
      if (work > MOST_WORK) return;
    }
  };

  const addSimpleCommand = (node: SimpleCommand, into: Command[], depth: number, piped?: string): void => {
    const words = [node.name ?? [], node.args]
      .flat()
      .map((word) => (word.type === "Word" ? readWord(word) : { value: word.text, expands: false }));
    const files = node.redirects.flatMap((each) => (each.type === "Redirect" ? redirectedFile(each) : []));
    const input =
      inputOf(node.redirects) ?? (piped === undefined ? undefined : { value: piped, expands: false });
    addCommand(words, into, depth, {
      text: textOf(node) ?? "",
      redirects: files.map(({ word }) => word),
      input,
    });
  };

  /** `piped` is the constant text that a pipe gives the node. */
  const visit = (node: SyntaxNode, into: Command[], depth: number, piped?: string): void => {
    if (!within(1, depth)) return;
    if (node.type === "Script" && node.errors?.length)
      unreadable(`it does not parse (${node.errors[0]?.message})`);
    if (evaluatesVariables(node)) unreadable("it evaluates the contents of a variable", textOf(node));
    if (node.type === "Function" && node.name.value === "cat")
      unreadable("it redefines cat, which here-documents rely on", textOf(node));
    const why = line.unsafe ? undefined : unsafeBecause(node);
    if (why) line.unsafe = { why, part: textOf(node) };
    if (node.type === "Redirect")
      for (const file of redirectedFile(node)) line.files.push({ ...file, part: textOf(node) });
    if (node.type === "Command" && node.name) addSimpleCommand(node, into, depth, piped);
    const [first, second] = node.type === "Pipeline" ? node.commands : [];
    const printed = second && printedText(first);
    loadShellParser().forEachChild(node, (child) => {
      // A `cat` that only hands on constant text needs no allow rule. Deny and ask rules still see it.
      const isText = child === first ? printed !== undefined : substitutedText(child) !== undefined;
      visit(child, isText ? [] : into, depth + 1, child === second ? printed : undefined);
    });
  };

  try {
    addScript(text, line.commands, 0);
  } catch (error) {
    line.unreadable = { why: messageOf(error) };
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
