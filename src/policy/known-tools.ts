import { isRecord, own } from "../util/json.ts";
import type { Access, FileOperand } from "./file-commands.ts";
import { splitGlob } from "./path-pattern.ts";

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

/** The tools of Claude Code that take one path: its argument, and what they do with it. */
export const FILE_TOOLS: ReadonlyMap<string, { readonly key: string; readonly access: Access }> = new Map([
  ["Read", { key: "file_path", access: "read" }],
  ["NotebookRead", { key: "notebook_path", access: "read" }],
  ["LSP", { key: "filePath", access: "read" }],
  ["Grep", { key: "path", access: "read" }],
  ["Glob", { key: "path", access: "list" }],
  ["LS", { key: "path", access: "list" }],
  ["Edit", { key: "file_path", access: "write" }],
  ["Write", { key: "file_path", access: "write" }],
  ["MultiEdit", { key: "file_path", access: "write" }],
  ["NotebookEdit", { key: "notebook_path", access: "write" }],
]);

/** Arguments in which other tools may name files. */
const OPTIONAL_FILES: ReadonlyMap<string, Readonly<Record<string, Access>>> = new Map<
  string,
  Record<string, Access>
>([
  ["Artifact", { file_path: "read", file_paths: "read", out_dir: "write" }],
  ["Projects", { local_path: "read" }],
  ["Workflow", { scriptPath: "read" }],
  ["apply_patch", { path: "write", moveTo: "write", move_to: "write" }],
]);

/** The argument in which a tool other than `Bash` takes shell lines. */
export const SHELL_TOOLS: ReadonlyMap<string, string> = new Map([
  ["Monitor", "command"],
  ["shell", "commands"],
]);

export const argumentOf = (input: unknown, key: string): unknown =>
  isRecord(input) ? own(input, key) : undefined;

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

/** The files in the headers of a patch in OpenAI's format. */
function patchedFiles(input: unknown): NamedFile[] {
  const texts = [input, ...["command", "input", "patch"].map((key) => argumentOf(input, key))].flat();
  const headers = texts.flatMap((text) => [
    ...(textOf(text)?.matchAll(/^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$/gm) ?? []),
  ]);
  return headers.map(([, path]) => ({ path: path?.trim(), key: "patch", access: "write" }));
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
  const known = FILE_TOOLS.get(tool);
  const key = declared ?? known?.key;
  if (key !== undefined && (tool === "Grep" || tool === "Glob" || tool === "LS"))
    return searchedFiles(tool, input, key);
  const inArgument = (name: string, access: Access): NamedFile[] =>
    [argumentOf(input, name)].flat().map((path) => ({ path: textOf(path), key: name, access }));
  // A tool that only its policy describes may do anything to its file.
  const files = key === undefined ? [] : inArgument(key, known?.access ?? "write");
  for (const [name, access] of Object.entries(OPTIONAL_FILES.get(tool) ?? {})) {
    if (argumentOf(input, name) != null) files.push(...inArgument(name, access));
  }
  if (tool !== "apply_patch") return files;
  files.push(...patchedFiles(input));
  return files.length > 0 ? files : inArgument("path", "write");
}
