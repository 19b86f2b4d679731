import { type Dirent, readdirSync, statSync } from "node:fs";
import path from "node:path";
import { hasWildcard, unescapeGlob } from "./path-pattern.ts";
import { segmentMatcher } from "./wildcard.ts";

/** Bounds the work of one decision. */
export const MOST_ENTRIES = 10_000;
/** Folders that hold too many files to look through, and none of the user's own. */
const NOT_ENTERED = new Set([".git", "node_modules"]);

function entriesOf(folder: string): Dirent[] {
  try {
    // Most paths that calls name are files, and the error for one costs more than this look.
    const isFolder = statSync(folder, { throwIfNoEntry: false })?.isDirectory();
    return isFolder ? readdirSync(folder, { withFileTypes: true }) : [];
  } catch {
    return [];
  }
}

/** What is left of the work that one decision may take, in names looked at. */
export interface WorkBudget {
  left: number;
}

/** The paths that a shell would put in place of a glob. They may be too few once the budget is spent. */
export function expandGlob(cwd: string, glob: string, budget: WorkBudget): string[] {
  let found = [""];
  for (const [at, segment] of glob.split("/").entries()) {
    const matches = hasWildcard(segment) && segmentMatcher(segment);
    found = found.flatMap((start) => {
      const folder = at === 0 ? "" : `${start}/`;
      if (--budget.left < 0) return [];
      if (!matches) return folder + unescapeGlob(segment);
      const entries = entriesOf(path.isAbsolute(folder) ? folder : `${cwd}/${folder}`);
      budget.left -= entries.length;
      return entries.filter(({ name }) => matches(name)).map(({ name }) => folder + name);
    });
  }
  return found;
}

export interface FolderEntry {
  /** From the folder that was entered, with forward slashes. */
  readonly relative: string;
  readonly kind: "file" | "folder" | "link";
}

/** What a folder holds, the nearest first. It stops once it has more than `MOST_ENTRIES`. */
export function listFolder(root: string, withHidden: boolean): FolderEntry[] {
  const found: FolderEntry[] = [];
  const folders = [""];
  for (const folder of folders) {
    for (const entry of entriesOf(path.join(root, folder))) {
      if (!withHidden && entry.name.startsWith(".")) continue;
      const kind = entry.isDirectory() ? "folder" : entry.isSymbolicLink() ? "link" : "file";
      if (found.push({ relative: folder + entry.name, kind }) > MOST_ENTRIES) return found;
      if (kind === "folder" && !NOT_ENTERED.has(entry.name)) folders.push(`${folder}${entry.name}/`);
    }
  }
  return found;
}
