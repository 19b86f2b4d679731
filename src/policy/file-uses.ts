import { expandGlob, MOST_ENTRIES, type WorkBudget } from "./disk-search.ts";
import type { Access, FileOperand } from "./file-commands.ts";
import { isLocal, type PathContext, pathsOf } from "./file-system.ts";
import { unescapeGlob } from "./path-pattern.ts";
import { expandPath, resolveIn } from "./paths.ts";
import type { ShellLine } from "./shell.ts";
import type { ToolCall, ToolShape } from "./tool-call.ts";

/** A file that a call would use, or a reason why one cannot be named. */
export type FileUse = {
  readonly access: Access;
  /** Whether the input names it in an argument of its own, `touches` do, or a shell line does. */
  readonly via: "argument" | "touches" | "shell";
  /** The part of the shell line that uses it. */
  readonly part?: string | undefined;
} & (
  | { readonly unknown: string }
  | {
      readonly path: string;
      /** Where a relative `path` starts. */
      readonly cwd: string;
      readonly enters?: FileOperand["enters"];
      readonly only?: string | undefined;
      /** Set if `path` is a shell's glob with its wildcards read as names. */
      readonly glob?: string | undefined;
    }
);

const MOST_FOLDERS = 16;
const RUN_TIME = "a file's name is only known when it runs";

/** Every folder that a command of the line may run in: any `cd` may fail, or be in a subshell. */
function foldersOf(
  line: ShellLine,
  start: readonly string[],
  context: PathContext,
): { folders: string[]; complete: boolean } {
  const folders = new Set(start);
  let complete = true;
  for (const { value, expands } of line.folders) {
    if (expands || folders.size > MOST_FOLDERS) complete = false;
    else {
      for (const cwd of [...folders]) folders.add(pathsOf(context).resolve(cwd, expandPath(value, context)));
    }
  }
  return { folders: [...folders], complete };
}

function addLine(
  uses: FileUse[],
  line: ShellLine,
  start: readonly string[],
  context: PathContext,
  budget: WorkBudget,
): void {
  const doubt = (access: Access, unknown: string, part?: string): void => {
    if (access !== "list") uses.push({ access, via: "shell", unknown, part });
  };
  const add = (use: Extract<FileUse, { path: string }>): void => {
    // Each name on the way is looked up on the disk, and a use costs about as much as five of them.
    budget.left -= 5 + use.path.split("/").length;
    if (budget.left >= 0) uses.push(use);
  };
  if (line.unreadable) doubt("write", line.unreadable.why, line.unreadable.part);
  const { folders, complete } = foldersOf(line, start, context);
  for (const { word, access, enters, only, part } of line.files) {
    if (budget.left < 0) break;
    const { glob } = word;
    // Only the shell knows where ~name and ~+ are.
    if ((word.expands && !glob) || /^~[^/]/.test(word.value)) doubt(access, RUN_TIME, part);
    const path = glob ? unescapeGlob(glob) : word.value;
    if (path === "") continue;
    const absolute = pathsOf(context).isAbsolute(expandPath(path, context));
    if (!absolute && !complete) doubt(access, "its folder is only known when it runs", part);
    for (const cwd of absolute ? [context.cwd] : folders) {
      add({ access, via: "shell", path, cwd, enters, only, glob, part });
      const matches = glob && isLocal(context) ? expandGlob(cwd, expandPath(glob, context), budget) : [];
      for (const match of matches) add({ access, via: "shell", path: match, cwd, enters, only, part });
    }
  }
  if (budget.left < 0) doubt("write", "it names too many files");
}

/** Every file that a call made in `context.cwd` is known to use. */
export function fileUses(call: ToolCall, shape: ToolShape | undefined, context: PathContext): FileUse[] {
  const { cwd } = context;
  const uses = call.files(shape?.path).map(({ path, key, ...rest }): FileUse => {
    const via = key === "touches" || call.tool === "apply_patch" ? "touches" : "argument";
    return path !== undefined && call.resolve(path, context)
      ? { ...rest, via, path, cwd }
      : { access: rest.access, via, unknown: `the input has no usable "${key}"` };
  });
  if (call.tool === "PowerShell")
    uses.push({ access: "write", via: "shell", unknown: "PowerShell is not parsed" });
  const lines = call.lines(shape?.command);
  if (!lines)
    uses.push({
      access: "write",
      via: "shell",
      unknown: `the input has no usable "${shape?.command ?? "command"}"`,
    });
  if (!lines?.length) return uses;
  const named = ["cwd", "workdir"].flatMap((key) => call.text(key) || []);
  const start = [cwd, ...named.flatMap((folder) => resolveIn(context, expandPath(folder, context)) ?? [])];
  const budget = { left: MOST_ENTRIES };
  for (const line of lines) addLine(uses, line, start, context, budget);
  return uses;
}
