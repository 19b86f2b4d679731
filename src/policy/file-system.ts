import { statSync } from "node:fs";
import path from "node:path";

/** Gives the real path of one that exists, and throws for one that does not. `false` follows no links. */
export type Realpath = ((path: string) => string) | boolean;

/** How the disk that the tools use spells its paths. The default is this machine's. */
export interface FileSystem {
  /** Paths have drive letters and backslashes. */
  readonly windows?: boolean | undefined;
  /** `.ENV` and `.env` are one file. */
  readonly ignoreCase?: boolean | undefined;
}

export interface PathContext {
  readonly cwd: string;
  readonly realpath: Realpath;
  readonly fileSystem?: FileSystem | undefined;
}

type Flavour = Pick<PathContext, "fileSystem">;

const ON_WINDOWS = process.platform === "win32";

export const isWindows = ({ fileSystem }: Flavour): boolean => fileSystem?.windows ?? ON_WINDOWS;

/** The part of `node:path` in use. Spelled out because `sealbox/client`'s types reach this file, and must not need Node's. */
interface Paths {
  readonly sep: string;
  basename(path: string): string;
  dirname(path: string): string;
  isAbsolute(path: string): boolean;
  join(...paths: string[]): string;
  parse(path: string): { root: string };
  relative(from: string, to: string): string;
  resolve(...paths: string[]): string;
}

export const pathsOf = (context: Flavour): Paths => (isWindows(context) ? path.win32 : path.posix);

/** Whether the files are on this machine's disk, where the policy can look at them. */
export const isLocal = (context: PathContext): boolean =>
  context.realpath === true && isWindows(context) === ON_WINDOWS;

/** A worker asks about the same folder for each of its sessions. */
let lastLook: { readonly cwd: string; readonly ignoresCase: boolean } | undefined;

/** Whether the disk under `cwd` ignores case. Linux can mount one that does, as WSL mounts `C:`. */
export function diskIgnoresCase(context: PathContext): boolean {
  if (isWindows(context) || process.platform === "darwin") return true;
  const { cwd } = context;
  const other = cwd.replace(/[a-z](?=[^a-z]*$)/i, (letter) =>
    letter < "a" ? letter.toLowerCase() : letter.toUpperCase(),
  );
  if (!isLocal(context) || other === cwd) return false;
  if (cwd === lastLook?.cwd) return lastLook.ignoresCase;
  try {
    const { ino } = statSync(cwd);
    lastLook = { cwd, ignoresCase: statSync(other, { throwIfNoEntry: false })?.ino === ino };
    return lastLook.ignoresCase;
  } catch {
    return false;
  }
}

/** One spelling for all the names that the disk takes for the same. */
export function fold(name: string, context: Flavour): string {
  return (context.fileSystem?.ignoreCase ?? isWindows(context)) ? name.normalize().toLowerCase() : name;
}

/** Windows opens the same file for `\\?\C:\a`, `C:\a.`, `C:\a ` and `C:\a::$DATA` as for `C:\a`. */
export function plainWindowsPath(given: string): string {
  return given
    .replace(/^[\\/]{2}[?.][\\/](UNC[\\/])?/i, (_, share) => (share ? "\\\\" : ""))
    .split(/[\\/]/)
    .map((name, at) => {
      if (name === "." || name === ".." || (at === 0 && /^[a-z]:/i.test(name))) return name;
      return name.replace(/:.*|(?<![. ])[. ]+(:.*)?$/s, "");
    })
    .join("\\");
}

/** `/c/Users`, as Git Bash and Claude Code write it, is `C:\Users`. */
export function withDriveLetter(given: string): string {
  return given.replace(/^\/([a-z])(?:\/|$)/i, "$1:\\");
}

/** An absolute path as patterns compare it: folded, with forward slashes and none at the end. `C:\a` is `/c/a`. */
export function comparable(file: string, context: Flavour): string {
  const slashed = isWindows(context)
    ? file.replaceAll("\\", "/").replace(/^([a-z]):/i, (_, drive: string) => `/${drive.toLowerCase()}`)
    : file;
  return fold(slashed.endsWith("/") ? slashed.slice(0, -1) : slashed, context);
}
