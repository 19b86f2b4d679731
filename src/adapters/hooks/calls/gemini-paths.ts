// What Gemini CLI makes of a path after its hook has seen it.
import { existsSync } from "node:fs";
import path from "node:path";
import { listFolder } from "../../../policy/disk-search.ts";
import { resolvePath } from "../../../policy/paths.ts";
import { stringsIn } from "../../touches.ts";

function decoded(file: string): string {
  try {
    return path.resolve(decodeURIComponent(file));
  } catch {
    return file;
  }
}

/** It decodes `%xx` and follows links, and for an edit does both twice. */
function decodings(file: string): string[] {
  const once = decoded(file);
  const real = resolvePath("/", once, true) ?? once;
  return [file, once, ...(real.includes("%") ? [decoded(real)] : [])];
}

/** It drops NUL characters, and a leading `@` unless a file has that name. */
function spellings(given: string): string[] {
  const clean = given.replaceAll("\0", "");
  return stringsIn(clean, clean.replace(/^@[\\/]*/, ""));
}

/** Each file that the path may come to mean. Gemini CLI takes out `..` before it follows links. */
export function readingsOf(given: string, cwd: string): string[] {
  return stringsIn(spellings(given).flatMap((each) => decodings(path.resolve(cwd, each))));
}

/**
 * Where `replace` does not find a relative path, it searches the workspace for a file whose path ends in that
 * text. Gives the project's files that do, or `undefined` if there will be no search.
 */
export function searchedFor(given: string, cwd: string): string[] | undefined {
  const [literal = "", stripped = literal] = spellings(given);
  const keepsAt = existsSync(path.join(cwd, literal.split(/[\\/]/)[0] ?? ""));
  const exists = (each: string): boolean => existsSync(decoded(path.join(cwd, each)));
  if (path.isAbsolute(given) || exists(literal)) return undefined;
  const wanted = keepsAt ? literal : stripped;
  if (exists(wanted)) return undefined;
  const name = path.basename(wanted);
  return listFolder(cwd, true)
    .map(({ relative }) => path.join(cwd, relative))
    .filter((file) => path.basename(file) === name && file.endsWith(wanted.replaceAll("\\", "/")))
    .flatMap(decodings);
}
