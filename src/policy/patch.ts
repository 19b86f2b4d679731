// The files that a patch in OpenAI's format changes, as Codex reads it.
import { posix } from "node:path";

/** Only a line feed ends a line, and U+0085 is a space. */
const HEADER = /^([\s\u0085]*\*\*\* (?:(Add|Update|Delete) File|Move to): ?)(.*)$/s;
const SPACE = /[\s\u0085]/;
/** Codex drops these from a relative path, by rules that differ from one segment to the next. */
const DROPPED = /[\t\r\n]/g;

export interface PatchHeader {
  readonly path: string;
  readonly adds: boolean;
}

function withoutTrailingSpace(text: string): string {
  let end = text.length;
  while (SPACE.test(text[end - 1] ?? "") && text[end - 1] !== "\ufeff") end--;
  return text.slice(0, end);
}

export function patchHeaders(patch: string): PatchHeader[] {
  return patch.split("\n").flatMap((line) => {
    const [, , action, path] = HEADER.exec(line) ?? [];
    return path === undefined ? [] : [{ path: withoutTrailingSpace(path), adds: action === "Add" }];
  });
}

/** The patch with `change` applied to the path in each header. */
export function withPaths(patch: string, change: (path: string) => string): string {
  const changed = (_: string, start: string, __: string, path: string): string =>
    start + change(withoutTrailingSpace(path));
  return patch
    .split("\n")
    .map((line) => line.replace(HEADER, changed))
    .join("\n");
}

/** The files that may be meant by a path. Codex takes out `..` before it follows links, where the system does so after. */
export function readingsOf(path: string): string[] {
  const cleaned = path.trim().replace(DROPPED, "");
  const from = path.startsWith("/") ? "" : "./";
  return path === "" ? [path] : [...new Set([path, posix.normalize(path), posix.normalize(from + cleaned)])];
}

/** Whether `readingsOf` is sure to have the file that the path comes to mean. */
export const isPlainPath = (path: string): boolean => path.search(DROPPED) < 0;

/** Every file that the patch may change, with `undefined` for one that cannot be told. */
export function patchedPaths(patch: string): (string | undefined)[] {
  return patchHeaders(patch).flatMap(({ path }) => [
    ...readingsOf(path),
    ...(isPlainPath(path) ? [] : [undefined]),
  ]);
}
