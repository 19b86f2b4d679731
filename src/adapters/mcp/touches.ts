import { statSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { SealboxError, type Touches } from "../../index.ts";
import { isRecord } from "../../util/json.ts";
import { lineOf, stringsIn } from "../touches.ts";
import { itemsOf } from "./messages.ts";

// MCP cannot say which argument is a path, so these go by the words in the names of tools and arguments.
const PATH_KEY = /\b((file|dir)?paths?|(file|dir) ?names?|files?|(work)?dirs?|director(y|ies)|folders?|cwd)$/;
const END_KEY = /^(sources?|src|destination|dest|dst|target|from|to)$/;
const FILE_TOOL = /\b(files?|dir|directory|folder|move|mv|copy|cp|rename)\b/;
const COMMAND_KEY = /\b(commands?|cmd|command line)$/;
const WRITES =
  /\b(write|edit|create|update|delete|remove|move|rename|copy|set|put|save|replace|append|insert|patch|apply|add)\b/;
const LISTS = /\b(list|ls|tree|info|stat)\b/;
const READS = /\b(read|view|cat|show|search|find|grep|diff|log|status)\b/;
/** Deeper input is refused by the runtime. */
const DEEPEST = 1000;
/** A path is judged in every folder, and `args` are repeated behind every command, so a small call can name far more than it holds. */
const MOST_TOUCHES = 10_000;
const MOST_TEXT = 8 * 1024 * 1024;

/** `readFile` and `read_file` are both "read file". */
const wordsOf = (name: string): string =>
  name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/[^a-z\d]+/gi, " ")
    .toLowerCase();

export function pathOfUrl(url: unknown): string | undefined {
  try {
    return typeof url === "string" && /^file:/i.test(url) ? fileURLToPath(url) : undefined;
  } catch {
    return undefined;
  }
}

function isFolder(file: string): boolean {
  try {
    return statSync(file).isDirectory();
  } catch {
    return false;
  }
}

/** A server's working folder, and the folders that its arguments name. */
export function serverFolders(cwd: string, args: readonly string[]): string[] {
  const named = args.map((arg) =>
    path.resolve(cwd, arg.replace(/^--?[\w-]+=/, "").replace(/^~(?=[\\/]|$)/, homedir)),
  );
  return [cwd, ...named.filter(isFolder)];
}

/** Each file that a server could mean by a path. It may start a relative one in any of its folders. */
function readingsOf(given: string, folders: readonly string[]): string[] {
  const starts = path.isAbsolute(given) || /^~([\\/]|$)/.test(given) ? [""] : folders;
  return starts.flatMap((folder) => {
    const joined = folder ? `${folder}${path.sep}${given}` : given;
    // Servers take out `..` before they follow links, where the system does so after, and may ignore how accents are encoded.
    const plain = path.normalize(joined);
    return [plain, plain.normalize("NFC"), plain.normalize("NFD"), ...(given.includes("..") ? [joined] : [])];
  });
}

/** A tool whose name does not say what it does to a file may write it. */
function accessOf(action: string): keyof Touches {
  if (WRITES.test(action)) return "writes";
  if (READS.test(action)) return "reads";
  if (LISTS.test(action)) return "lists";
  return /\bget\b/.test(action) ? "reads" : "writes";
}

/** The files and shell lines that a call's arguments seem to name, at any depth. */
export function guessTouches(tool: string, input: unknown, folders: readonly string[]): Touches | undefined {
  const action = wordsOf(tool);
  const [named, lines]: [string[], string[]] = [[], []];
  let [count, length] = [0, 0];
  const add = (list: string[], text: string | undefined, times: number): void => {
    if (!text) return;
    count += times;
    length += times * text.length;
    if (count > MOST_TOUCHES || length > MOST_TEXT)
      throw new SealboxError(
        "too_large",
        `It names over ${MOST_TOUCHES} files and shell lines, or over ${MOST_TEXT} characters of them. Send fewer at once.`,
      );
    list.push(text);
  };
  const visit = (value: unknown, key: string, depth: number): void => {
    if (typeof value === "string") {
      const isPath = PATH_KEY.test(key) || (END_KEY.test(key) && FILE_TOOL.test(action));
      const file = pathOfUrl(value) ?? (isPath ? value : undefined);
      add(named, file, path.isAbsolute(file ?? "/") ? 1 : folders.length);
    }
    if (depth > DEEPEST) return;
    for (const item of itemsOf(value)) visit(item, key, depth + 1);
    if (!isRecord(value)) return;
    for (const [name, inner] of Object.entries(value)) {
      const words = wordsOf(name);
      if (COMMAND_KEY.test(words)) {
        const own = words.endsWith("s") && Array.isArray(inner) ? inner : [inner];
        const rest = lineOf(value.args ?? value.arguments);
        for (const line of stringsIn(own.map(lineOf))) add(lines, rest ? `${line} ${rest}` : line, 1);
      }
      visit(inner, words, depth + 1);
    }
  };
  visit(input, "", 0);
  const paths = stringsIn(stringsIn(named).flatMap((each) => readingsOf(each, folders)));
  if (paths.length + lines.length === 0) return undefined;
  return {
    ...(lines.length > 0 && { commands: stringsIn(lines) }),
    ...(paths.length > 0 && { [accessOf(action)]: paths }),
  };
}
