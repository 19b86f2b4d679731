import { posix } from "node:path";
import type { PicomatchOptions } from "picomatch";
import { loadGlobMatcher } from "../util/on-demand.cjs";
import { comparable, fold, isWindows, type PathContext, pathsOf } from "./file-system.ts";
import { expandPath, LONGEST_PATH, type ResolvedPath, realCwd, resolveIn } from "./paths.ts";

type Matcher = (text: string) => boolean;

/** One way to read a pattern: its brackets may be wildcards or part of a name. */
interface Reading {
  /** The folder or file before the first wildcard. */
  readonly base: string;
  readonly below: Matcher | undefined;
  /** The same for a deny rule, to which `secrets/` names a folder as `secrets` does. */
  readonly around: Matcher | undefined;
  /** Set for a pattern without a slash, which a deny rule matches at any depth. */
  readonly name: Matcher | undefined;
}

export interface PathPattern {
  /** The folder or file under which every match lies. */
  readonly base: string;
  /** The pattern with forward slashes, folded as the disk folds names. */
  readonly glob: string;
  readonly readings: readonly Reading[];
}

const GLOB: PicomatchOptions = { dot: true, flags: "s", nonegate: true, windows: false };

/** Round brackets that are no extglob and list no choices, as in `app/(admin)`, are part of a name. */
const PLAIN_BRACKETS = /(?<![?*+@!\\])\(([^()|\\]*)\)/g;

export const hasWildcard = (glob: string): boolean => /[*?[{(]/.test(glob.replace(/\\./gs, ""));
export const escapeGlob = (name: string): string => name.replace(/[\\*?[\]{}()!+@|]/g, "\\$&");
export const unescapeGlob = (glob: string): string => glob.replace(/\\(.)/gs, "$1");

/** Makes the given characters plain, where they are not escaped already. */
export function escapeOnly(glob: string, characters: string): string {
  return glob.replace(/\\.|./gs, (found) =>
    found.length === 1 && characters.includes(found) ? `\\${found}` : found,
  );
}

/** Compiles at the first use: most rules never meet a path. */
export function globMatcher(glob: string, options?: Readonly<Record<string, boolean>>): Matcher {
  if (!hasWildcard(glob)) return (text) => text === unescapeGlob(glob);
  let matcher: Matcher | undefined;
  return (text) => {
    matcher ??= loadGlobMatcher()(glob, { ...GLOB, ...options });
    return matcher(text);
  };
}

function matcherOf(glob: string): Matcher | undefined {
  if (glob === "") return undefined;
  const matcher = globMatcher(glob);
  return (relative) => (relative === "" ? glob === "**" : matcher(relative));
}

/** Cuts a pattern before its first segment with a wildcard. */
export function splitGlob(pattern: string): { base: string; glob: string } {
  const segments = pattern.split("/");
  const open = segments.findIndex(hasWildcard);
  if (open < 0) return { base: unescapeGlob(pattern), glob: "" };
  const base = unescapeGlob(segments.slice(0, open).join("/"));
  return {
    base: open > 0 && /^([a-z]:)?$/i.test(base) ? `${base}/` : base,
    glob: segments.slice(open).join("/"),
  };
}

function readingOf(pattern: string, context: PathContext): Reading {
  const { base, glob } = splitGlob(pattern);
  const segments = glob.split("/").filter((segment) => segment !== "" && segment !== ".");
  const bare = pattern.replace(/\/$/, "").replace(/^\*\*\/(?=[^/]*[^*/][^/]*$)/, "");
  return {
    base: expandPath(base, context),
    below: matcherOf(fold(glob, context)),
    around: matcherOf(fold(segments.join("/"), context)),
    name: bare.includes("/") || /^(~|\.{0,2})$/.test(bare) ? undefined : globMatcher(fold(bare, context)),
  };
}

/** On Windows a backslash parts folders, except before a bracket in a pattern that is written with slashes. */
export function withSlashes(pattern: string, context: Pick<PathContext, "fileSystem">): string {
  if (!isWindows(context)) return pattern;
  return pattern.replace(pattern.includes("/") ? /\\(?![[\]{}()!+@])/g : /\\/g, "/");
}

export function parsePathPattern(written: string, context: PathContext): PathPattern {
  if (written.length > LONGEST_PATH) throw new Error(`a path has at most ${LONGEST_PATH} characters`);
  const pattern = withSlashes(written, context).replace(PLAIN_BRACKETS, "\\($1\\)");
  const { glob } = splitGlob(pattern);
  if (/^!(?!\()/.test(pattern)) throw new Error("a pattern cannot start with !; move it to the other list");
  if (glob.split("/").includes("..")) throw new Error(".. cannot follow a wildcard");
  if (/^\{([^}]*,)?(\/|~\/)/.test(pattern) || /\{([^}]*[,/])?\.\.[/,}]/.test(glob)) {
    throw new Error("a choice in braces cannot start at / or ~, or hold ..; write one rule for each");
  }
  const spellings = new Set([pattern, escapeOnly(pattern, "[]"), escapeOnly(pattern, "[]{}()!+@|")]);
  const readings = [...spellings].map((spelling) => readingOf(spelling, context));
  return { base: (readings[0] as Reading).base, glob: fold(pattern, context), readings };
}

/** The part of `file` below `base`, both in `comparable` form. */
function inside(base: string | undefined, file: string): string | undefined {
  if (base === file) return "";
  return base !== undefined && file.startsWith(`${base}/`) ? file.slice(base.length + 1) : undefined;
}

/** On Windows, a pattern from `/` covers every drive. */
function realBase(base: string, context: PathContext): string | undefined {
  const real = base === "/" ? base : resolveIn(context, base);
  return real && comparable(real, context);
}

/** With `bothEnds`, a link has to match by its own name as well as by where it leads. */
export function allowsPath(
  { readings }: PathPattern,
  context: PathContext,
  { real, written }: ResolvedPath,
  bothEnds = false,
): boolean {
  if (real === undefined) return false;
  return readings.some(({ base, below }) => {
    const covers = (from: string | undefined, file: string): boolean => {
      const relative = inside(from, file);
      return relative !== undefined && (below ? below(relative) : relative === "");
    };
    const from = realBase(base, context);
    if (!covers(from, comparable(real, context))) return false;
    if (!bothEnds || covers(from, written)) return true;
    return covers(comparable(pathsOf(context).resolve(context.cwd, base), context), written);
  });
}

/**
 * How a deny or ask rule tests a name in `comparable` form, with the pattern's links followed once.
 * It also covers what lies inside a folder that it matches.
 */
export function pathRestriction({ readings }: PathPattern, context: PathContext): Matcher {
  const tests = readings.map(({ base, around, name }): Matcher => {
    const from = realBase(base, context);
    const cwd = name && comparable(realCwd(context), context);
    return (file) => {
      if (name) {
        const relative = inside(cwd, file) ?? posix.relative(cwd || "/", file || "/");
        if (relative.split("/").some((part) => name(part))) return true;
      }
      const segments = inside(from, file)?.split("/");
      return segments?.some((_, i) => !around || around(segments.slice(0, i + 1).join("/"))) ?? false;
    };
  });
  return (file) => tests.some((test) => test(file));
}
