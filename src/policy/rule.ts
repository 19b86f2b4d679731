import { domainToASCII } from "node:url";
import { messageOf, SealboxError } from "../util/errors.ts";
import { clip, visibleLine } from "../util/text.ts";
import { type CommandPattern, parseCommandPattern } from "./command-pattern.ts";
import { type Comparison, parseComparison } from "./comparison.ts";
import type { PathContext } from "./file-system.ts";
import { type PathPattern, parsePathPattern } from "./path-pattern.ts";
import type { ToolShape } from "./tool-call.ts";

export type Condition =
  | { readonly type: "any" }
  | { readonly type: "command"; readonly key: string; readonly pattern: CommandPattern }
  | { readonly type: "line"; readonly key: string; readonly line: string }
  | { readonly type: "path"; readonly key: string; readonly pattern: PathPattern }
  | ({ readonly type: "number" } & Comparison)
  | {
      readonly type: "text";
      readonly key: string;
      readonly pieces: readonly string[];
      readonly optional: boolean;
    };

/** Where a rule of a loaded policy came from. */
export interface RuleSource {
  readonly list: "allow" | "ask" | "deny";
  /** The rule as it stands in that list. */
  readonly rule: string;
  /** The rule or the setting as it stands in the file. */
  readonly written: string;
  readonly file: string;
  /** Whether the file is Claude Code's. */
  readonly claude?: boolean | undefined;
}

export interface Rule {
  readonly text: string;
  /** The tool's name, cut at its wildcards. */
  readonly tool: readonly string[];
  readonly test: Condition;
  /** Where the rule's own paths start. */
  readonly pathContext: PathContext;
  readonly source?: RuleSource | undefined;
}

export type ToolShapes = ReadonlyMap<string, ToolShape>;

const KEYED = /^([A-Za-z_][\w-]*)(\??):\s*(.*)$/s;
/** Only the key of a comparison may be nested. */
const COMPARED = /^([A-Za-z_][\w-]*(?:\.[\w-]+)*)(\??)\s*(:?)\s*([<>=!≥≤].*)$/s;

/** The key under which a shell tool's rule names a part of the line as text, operators included. */
export const LINE_KEY = "line";

const FORMS = "Write Tool, Tool(key:pattern), Bash(git *) or Read(src/**)";

/** Text that is copied from a web page or a chat may hold no-break spaces and characters of no width. */
export function withPlainSpaces(text: string): string {
  return text.replace(/[\u00ad\u200b\u2060\ufeff]/g, "").replace(/\p{Zs}/gu, " ");
}

/** The command in a rule of Claude Code's, which escapes the round brackets and backslashes of those that it saves. */
export function commandOf(specifier: string): string {
  return withPlainSpaces(specifier.replace(/\\([()\\])/g, "$1"));
}

/** A pattern for hosts, spelled as a URL's host is: in lower case and ASCII, without a final dot. */
function hostPattern(pattern: string): string {
  const labels = withPlainSpaces(pattern).toLowerCase().replace(/\.$/, "").split(".");
  return labels.map((label) => (/^[ -~]*$/.test(label) ? label : domainToASCII(label) || label)).join(".");
}

function commandTest(tool: string, key: string, written: string): Condition {
  const pattern = withPlainSpaces(written);
  const parsed = parseCommandPattern(pattern);
  if (parsed) return { type: "command", key, pattern: parsed };
  if (!pattern.includes("*")) return { type: "line", key, line: pattern };
  throw new Error(
    `a pattern is one command, without operators, redirects or variables. Write one rule for each, as in ${tool}(git *)`,
  );
}

function numberTest(tool: string, inner: string, { command, path }: ToolShape): Condition | undefined {
  const [, key, optional, colon, pattern = ""] = COMPARED.exec(withPlainSpaces(inner)) ?? [];
  if (key === undefined || key === command || key === path) return undefined;
  // In a shell line, `>` is a redirect.
  if (command !== undefined && (key === LINE_KEY || !colon)) return undefined;
  const comparison = parseComparison(pattern);
  if (comparison && !colon)
    throw new Error(`the colon is missing. Write ${tool}(${key}${optional}:${pattern})`);
  return comparison && { type: "number", key, optional: optional === "?", ...comparison };
}

function parseTest(tool: string, inner: string, shapes: ToolShapes, context: PathContext): Condition {
  if (inner === "") throw new Error(`the brackets are empty. Write ${tool} to match every call`);
  const shape = shapes.get(tool) ?? {};
  const compared = numberTest(tool, inner, shape);
  if (compared) return compared;
  // `C:\a` is a path, and has no key.
  const keyed = shape.path !== undefined && /^[a-z]:[\\/]/i.test(inner) ? null : KEYED.exec(inner);
  const [, named, optional, rest = inner] = keyed ?? [];
  if (rest === "") throw new Error(`nothing follows the colon. Write ${tool}(${named}:*)`);
  // In `Bash(git:*)` the word before the colon is a program and not a key.
  const keyless =
    named === undefined ||
    (shape.command !== undefined && named !== shape.command && !optional && rest === "*");
  const key = keyless ? (shape.command ?? shape.path) : named;
  const pattern = keyless ? inner : rest;
  if (key === undefined) {
    const known = [...shapes.keys()].find((name) => name.toLowerCase() === tool.toLowerCase());
    throw new Error(
      known
        ? `tool names are case-sensitive. Write ${known}(${inner})`
        : `it does not say which argument to match. Write ${tool}(key:${inner}), or name the argument in the policy's tools`,
    );
  }
  if (key === shape.command) return commandTest(tool, key, pattern);
  if (key === shape.path) return { type: "path", key, pattern: parsePathPattern(pattern, context) };
  return {
    type: "text",
    key,
    pieces: (key === "domain" ? hostPattern(pattern) : pattern).split("*"),
    optional: optional === "?",
  };
}

/** Throws `invalid`, naming the rule and its right spelling. */
export function parseRule(written: string, shapes: ToolShapes, pathContext: PathContext): Rule {
  const text = written.trim();
  try {
    const [, tool, inner] = /^([^\s(),]+)(?:\((.*)\))?$/s.exec(text) ?? [];
    if (tool === undefined) {
      const [, name, rest] = /^([^\s(),]+)\s*[(\s]\s*([^(),]+?)\)?$/s.exec(text) ?? [];
      throw new Error(name ? `the brackets are wrong. Write ${name}(${rest})` : `it is not a rule. ${FORMS}`);
    }
    if (inner !== undefined && /^[^(]*\)\s*,/.test(inner)) {
      throw new Error("it holds several rules. Give each as an item of its own");
    }
    const [, prefix, spec] = /^(\w+):(.+)$/.exec(tool) ?? [];
    if (prefix && shapes.has(prefix)) throw new Error(`the brackets are missing. Write ${prefix}(${spec})`);
    const test: Condition =
      inner === undefined ? { type: "any" } : parseTest(tool, inner.trim(), shapes, pathContext);
    return { text, tool: withPlainSpaces(tool).split("*"), test, pathContext };
  } catch (error) {
    throw new SealboxError(
      "invalid",
      `Rule "${visibleLine(clip(text, 200))}" is wrong: ${messageOf(error)}.`,
    );
  }
}

/** A deny or ask rule that applies to a call. */
export interface Restriction {
  readonly rule: Rule;
  /** Why it cannot be told whether the rule matches. Absent if it does. */
  readonly doubt?: string;
  /** The part of a shell line that it is about. */
  readonly part?: string | undefined;
}
