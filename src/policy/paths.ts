import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import {
  comparable,
  type FileSystem,
  isLocal,
  isWindows,
  type PathContext,
  pathsOf,
  plainWindowsPath,
  type Realpath,
  withDriveLetter,
} from "./file-system.ts";

export type { PathContext, Realpath };

export const LONGEST_PATH = 4096;
const MOST_LINKS = 40;
/** These lead elsewhere for the tool's process than for this one. */
const PER_PROCESS = /^\/proc\/(self|thread-self)\/(.*\/)?cwd(\/|$)/;

/**
 * Resolves a path one segment at a time, as the system would, also where the rest does not exist yet.
 * Returns `undefined` for a path that cannot be followed.
 */
export function resolvePath(
  cwd: string,
  given: string,
  realpath: Realpath,
  fileSystem?: FileSystem,
): string | undefined {
  if (given.length > LONGEST_PATH || given.includes("\0")) return undefined;
  const context = { cwd, realpath, fileSystem };
  const [path, windows, local] = [pathsOf(context), isWindows(context), isLocal(context)];
  // Windows takes `..` out of a path before it follows any link.
  const whole = windows ? path.resolve(cwd, plainWindowsPath(given)) : given;
  const follow = local ? realpathSync.native : realpath;
  if (typeof follow === "boolean") return path.resolve(cwd, whole);
  const absolute = path.isAbsolute(whole) ? whole : `${cwd}${path.sep}${whole}`;
  const existing = local && !windows ? realPathIfExists(absolute) : undefined;
  if (existing !== undefined) return existing;
  let current = "";
  let missing: string | undefined;
  let links = 0;
  const rest: string[] = [];
  const enter = (next: string): void => {
    const { root } = path.parse(next);
    if (root) current = root;
    rest.push(...next.slice(root.length).split(path.sep).reverse());
  };
  enter(absolute);
  for (let segment = rest.pop(); segment !== undefined; segment = rest.pop()) {
    const next = path.join(current, segment);
    if (next === current) continue;
    // Below a name that does not exist there is nothing to look up.
    if (missing === undefined || !next.startsWith(missing + path.sep))
      missing = local && isMissing(next) ? next : undefined;
    if (missing !== undefined) {
      current = next;
      continue;
    }
    try {
      current = follow(next);
    } catch {
      // A link whose target is missing still decides where a new file would be written.
      const target = local ? linkTarget(next) : undefined;
      if (target === undefined) current = next;
      else if (++links > MOST_LINKS) return undefined;
      else enter(target);
    }
  }
  return current;
}

export function resolveIn({ cwd, realpath, fileSystem }: PathContext, given: string): string | undefined {
  return resolvePath(cwd, given, realpath, fileSystem);
}

export function realCwd(context: PathContext): string {
  return resolveIn(context, ".") ?? context.cwd;
}

/** It looks first, because an exception costs more than that. */
function realPathIfExists(file: string): string | undefined {
  try {
    return existsSync(file) ? realpathSync.native(file) : undefined;
  } catch {
    return undefined;
  }
}

function isMissing(file: string): boolean {
  try {
    return lstatSync(file, { throwIfNoEntry: false }) === undefined;
  } catch {
    return false;
  }
}

function linkTarget(file: string): string | undefined {
  try {
    return readlinkSync(file);
  } catch {
    return undefined;
  }
}

/** What a shell or a helpful tool makes of a path: `~` is the home folder, and on Windows `/c` is a drive. */
export function expandPath(given: string, context: PathContext): string {
  if (!isWindows(context)) return given.replace(/^~(?=\/|$)/, () => homedir());
  return withDriveLetter(given).replace(/^~(?=[\\/]|$)/, () => homedir());
}

export interface ResolvedPath {
  /** Where the path leads. `undefined` for `~`, which some tools expand and others do not. */
  readonly real: string | undefined;
  /** The path made absolute with no link followed, in `comparable` form. */
  readonly written: string;
  /** Every name under which a deny rule should know the file, such as that of a link to it, in `comparable` form. */
  readonly names: readonly string[];
}

export function readTarget(context: PathContext, given: string): ResolvedPath | undefined {
  const real = resolveIn(context, given);
  if (real === undefined || given === "") return undefined;
  const path = pathsOf(context);
  if (PER_PROCESS.test(path.resolve(context.cwd, given))) return undefined;
  const expanded = expandPath(given, context);
  const plain = isWindows(context) ? plainWindowsPath(expanded) : expanded;
  const folder = resolveIn(context, path.dirname(plain));
  const names = [real, folder && path.join(folder, path.basename(plain))];
  if (expanded !== given) names.push(resolveIn(context, expanded));
  if (!plain.split(path.sep).includes("..")) {
    const cwd = realCwd(context);
    // The working folder may be a link, and the path may start with the link's name.
    const below = path.relative(context.cwd, path.resolve(context.cwd, plain));
    names.push(path.resolve(cwd, plain), below.startsWith("..") ? undefined : path.resolve(cwd, below));
  }
  return {
    real: expanded === given ? real : undefined,
    written: comparable(path.resolve(context.cwd, plain), context),
    names: [...new Set(names.flatMap((name) => (name ? comparable(name, context) : [])))],
  };
}
