// What Codex will really touch, from what it tells a hook.
import path from "node:path";
import { isPlainPath, patchHeaders, readingsOf, withPaths } from "../../../policy/patch.ts";
import { readShell } from "../../../policy/shell.ts";
import type { Touches } from "../../../policy/tool-call.ts";
import { stringsIn } from "../../touches.ts";
import { textOf } from "../fields.ts";
import type { Fields } from "../programs/types.ts";
import { takesTyping } from "./interactive.ts";
import { inRuleNames, type JudgedCall, movedTo, type NamedCall, somethingLike } from "./judged-call.ts";

const TYPED =
  "This starts an interactive shell. What Codex then types there reaches no hook, so no rule judges it and nobody is asked.";
const NO_FOLDER = "Codex does not say in which folder this patch applies.";

/** A call of a file tool, on the `named` paths from each of `folders`. */
function onFiles(
  named: readonly string[],
  folders: readonly string[],
  access: keyof Touches,
): Omit<NamedCall, "tool"> {
  const files = stringsIn(
    folders.flatMap((folder) => named.flatMap(readingsOf).map((each) => path.resolve(folder, each))),
  );
  const odd = named.find((each) => !isPlainPath(each));
  return {
    input: { file_path: odd === undefined ? files[0] : somethingLike(odd) },
    touches: files.length > 1 || odd !== undefined ? { [access]: files } : undefined,
  };
}

/** A patch is an `Edit` of each of its files, and a `Write` of those that it adds. */
function patchCall(patch: string, folders: readonly string[], project: string): JudgedCall {
  const headers = patchHeaders(patch);
  const paths = headers.map((header) => header.path);
  const { input, touches } = onFiles(paths, folders.length > 0 ? folders : [project], "writes");
  const edit = { tool: "Edit", input: { ...input, diff: patch }, touches };
  const write = { ...edit, tool: "Write" };
  const [folder = project] = folders;
  const command = folder === project ? patch : withPaths(patch, (each) => path.resolve(folder, each));
  const added = headers.filter(({ adds }) => adds).length;
  return {
    ...edit,
    also: [{ tool: "apply_patch", input: { command } }, ...(added === headers.length ? [write] : [])],
    parts: added > 0 ? [write] : [],
    unseen: folders.length === 0 && !paths.every(path.isAbsolute) ? NO_FOLDER : undefined,
  };
}

/** The patch of a line that only applies one. */
function solePatch(command: string): string | undefined {
  const { all, unreadable, unsafe } = readShell(command);
  const { words = [], input } = all[0] ?? {};
  const isSole =
    all.length === 1 && words.length === 1 && !(unreadable ?? unsafe) && input?.expands === false;
  return isSole && words[0]?.value === "apply_patch" ? input.value : undefined;
}

/** `patchFolders` is where a patch may apply, if the event's own folder does not tell. */
export function codexCall(event: Fields, project: string, patchFolders?: readonly string[]): JudgedCall {
  const call = inRuleNames("codex", event, [project]);
  const cwd = movedTo(event, project);
  const command = textOf(call.input.command) ?? "";
  if (event.tool_name === "apply_patch") return patchCall(command, patchFolders ?? [cwd ?? project], project);
  if (event.tool_name === "view_image")
    return { ...call, ...onFiles(stringsIn(call.input.file_path), [cwd ?? project], "reads") };
  if (call.tool !== "Bash") return call;
  const input = cwd ? { ...call.input, cwd } : call.input;
  const patch = solePatch(command);
  const edit = patch === undefined ? [] : [patchCall(patch, [cwd ?? project], project)];
  return { ...call, input, also: edit, unseen: takesTyping(command) ? TYPED : undefined };
}
