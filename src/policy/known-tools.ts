import { isRecord, own } from "../util/json.ts";
import type { Access, FileOperand } from "./file-commands.ts";
import { patchedPaths } from "./patch.ts";
import { splitGlob } from "./path-pattern.ts";
import { toolNamed } from "./tool-table.ts";

/** A file that a call names outside a shell line. `path` is `undefined` if the argument is no text. */
export interface NamedFile {
  readonly path: string | undefined;
  /** The argument that names it. */
  readonly key: string;
  readonly access: Access;
  readonly enters?: FileOperand["enters"];
  /** A glob that limits which files of the folder are used. */
  readonly only?: string | undefined;
}

export const argumentOf = (input: unknown, key: string): unknown =>
  isRecord(input) ? own(input, key) : undefined;

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

function patchedFiles(input: unknown): NamedFile[] {
  const texts = [input, ...["command", "input", "patch"].map((key) => argumentOf(input, key))].flat();
  return texts
    .flatMap((text) => patchedPaths(textOf(text) ?? ""))
    .map((path) => ({ path, key: "patch", access: "write" }));
}

/** What a search names: its folder, which is the working one by default, and what its glob spells out. */
function searchedFiles(tool: string, input: unknown, key: string): NamedFile[] {
  const path = textOf(argumentOf(input, key) || ".");
  const glob = textOf(argumentOf(input, tool === "Grep" ? "glob" : "pattern"));
  const only = glob && !/[\s,!]/.test(glob.replace(/\{[^{}]*\}/g, "")) ? glob : undefined;
  const files: NamedFile[] = [
    tool === "Grep" ? { path, key, access: "read", enters: "all", only } : { path, key, access: "list" },
  ];
  for (const each of path === undefined || !glob ? [] : [glob, ...glob.split(/[\s,]+/)]) {
    if (each === "" || each.startsWith("!")) continue;
    const from = /^([/~]|[a-z]:)/i.test(each) ? "" : `${path}/`;
    // With its wildcards read as names, `**/.env` and `*.pem` match the rules that cover what they find.
    for (const named of [each, each.replaceAll("**/", ""), splitGlob(each).base]) {
      if (named) files.push({ path: from + named, key: "glob", access: "list" });
    }
  }
  return files;
}

/** The files that a call's input names. `key` is the argument that the policy's `tools` declare as a path. */
export function namedFiles(tool: string, input: unknown, declared: string | undefined): NamedFile[] {
  const { path: known, files: optional = {} } = toolNamed(tool) ?? {};
  const key = declared ?? known?.key;
  if (key !== undefined && (tool === "Grep" || tool === "Glob" || tool === "LS"))
    return searchedFiles(tool, input, key);
  const inArgument = (name: string, access: Access): NamedFile[] =>
    [argumentOf(input, name)].flat().map((path) => ({ path: textOf(path), key: name, access }));
  // A tool that only its policy describes may do anything to its file.
  const files = key === undefined ? [] : inArgument(key, known?.access ?? "write");
  for (const [name, access] of Object.entries(optional)) {
    if (argumentOf(input, name) != null) files.push(...inArgument(name, access));
  }
  if (tool !== "apply_patch") return files;
  files.push(...patchedFiles(input));
  return files.length > 0 ? files : inArgument("path", "write");
}
