import type { Touches } from "../mailbox/request.ts";
import { shellQuote } from "../util/shell-words.ts";
import type { PathContext } from "./file-system.ts";
import { argumentOf, type NamedFile, namedFiles } from "./known-tools.ts";
import { type ResolvedPath, readTarget } from "./paths.ts";
import { readShell, type ShellLine } from "./shell.ts";
import { toolNamed } from "./tool-table.ts";

/** Which argument of a tool is a shell line or a path. */
export interface ToolShape {
  /** The argument that holds a shell line. */
  readonly command?: string | undefined;
  /** The argument that holds a path. */
  readonly path?: string | undefined;
}

export type { Touches };

/** A list of words as the one command that it is. Any other value is a line that cannot be read. */
function lineOfWords(key: string, value: unknown): ShellLine {
  return Array.isArray(value) && value.every((word) => typeof word === "string")
    ? readShell(value.map(shellQuote).join(" "))
    : { ...readShell(""), unreadable: { why: `its "${key}" is neither a line nor a list of words` } };
}

/** A tool call being decided. It reads each argument once, however many rules look at it. */
export class ToolCall {
  readonly tool: string;
  readonly input: unknown;
  readonly touches: Touches | undefined;
  #targets: Map<string, { context: PathContext; target: ResolvedPath | undefined }> | undefined;

  constructor(tool: string, input: unknown, touches?: Touches) {
    this.tool = tool;
    this.input = input;
    this.touches = touches;
  }

  has(key: string): boolean {
    return argumentOf(this.input, key) != null;
  }

  /** An argument as text, or one of the values that rules can name though the input does not hold them. */
  text(key: string): string | undefined {
    const value = argumentOf(this.input, key);
    const text = ["string", "number", "boolean"].includes(typeof value) ? String(value) : undefined;
    if (key === "domain") return this.#domain(text, value !== undefined);
    if (key === "invocation" && this.tool === "Skill") {
      const skill = this.text("skill")?.trim().replace(/^\//, "");
      return skill && `${skill} ${this.text("args") ?? ""}`.trim();
    }
    const untyped =
      key === "subagent_type" && value == null && (this.tool === "Agent" || this.tool === "Task");
    return untyped ? "general-purpose" : text;
  }

  /** The host of `url`, as in Claude Code's rules, in lower case. */
  #domain(given: string | undefined, present: boolean): string | undefined {
    const url = this.text("url");
    const host = url && URL.canParse(url) ? new URL(url).hostname : "";
    const [named, linked] = [given, host].map((name) => name?.toLowerCase().replace(/\.$/, ""));
    if (url === undefined) return named;
    // The tool may use either, so a `domain` beside the url must not speak for another host.
    return linked && (!present || named === linked) ? linked : undefined;
  }

  line(key: string): ShellLine | undefined {
    const text = argumentOf(this.input, key);
    return typeof text === "string" ? readShell(text) : undefined;
  }

  /**
   * The lines in the argument `key` and in `touches`, or `undefined` if the argument holds none and nothing stands in for it.
   * Without `key`, those that count as calls of `Bash`.
   */
  lines(key?: string): ShellLine[] | undefined {
    const touched = this.touches?.commands ?? [];
    const name = key ?? toolNamed(this.tool)?.lines;
    const value = name === undefined ? undefined : argumentOf(this.input, name);
    // Under any other name, a list may as well be the words of one command.
    const own: unknown[] = name === "commands" && Array.isArray(value) ? value : [value];
    if (own.every((text) => typeof text === "string")) return [...own, ...touched].map(readShell);
    if (touched.length === 0) return key === undefined && value == null ? [] : undefined;
    // `touches` may describe another argument, so an argument that is present is still checked itself.
    return [...(value == null ? [] : [lineOfWords(name as string, value)]), ...touched.map(readShell)];
  }

  /** The files that the input and `touches` name. `key` is the argument that the policy declares as a path. */
  files(key: string | undefined): NamedFile[] {
    const { reads = [], writes = [], lists = [] } = this.touches ?? {};
    const touched = [
      ...reads.map((path): NamedFile => ({ path, key: "touches", access: "read", enters: "all" })),
      ...writes.map((path): NamedFile => ({ path, key: "touches", access: "write", enters: "all" })),
      ...lists.map((path): NamedFile => ({ path, key: "touches", access: "list" })),
    ];
    const named = namedFiles(this.tool, this.input, key);
    return touched.length > 0
      ? [...named.filter((file) => file.path !== undefined || this.has(file.key)), ...touched]
      : named;
  }

  target(key: string, pathContext: PathContext): ResolvedPath | undefined {
    const text = argumentOf(this.input, key);
    return typeof text === "string" ? this.resolve(text, pathContext) : undefined;
  }

  resolve(path: string, context: PathContext): ResolvedPath | undefined {
    this.#targets ??= new Map();
    const key = `${context.cwd}\0${path}`;
    let known = this.#targets.get(key);
    if (known?.context.realpath !== context.realpath || known.context.fileSystem !== context.fileSystem) {
      known = { context, target: readTarget(context, path) };
      this.#targets.set(key, known);
    }
    return known.target;
  }
}
