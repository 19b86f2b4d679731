import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { logFileIn, logFolderOf } from "../../store/erasure.ts";
import { sqliteStore } from "../../store/sqlite/index.ts";
import type { Store } from "../../store/store.ts";
import { messageOf, SealboxError } from "../../util/errors.ts";
import { type CommonFlags, scopeOf } from "../input/flags.ts";
import { usage } from "../output/print.ts";

export interface StoreLocation {
  /** A SQLite file's absolute path, or a PostgreSQL URL, which must never be printed. */
  readonly store: string;
  readonly scope: string;
  /** The folder for the output of background processes. */
  readonly logs: string;
}

const FOLDER = ".sealbox";
const POSTGRES = /^postgres(ql)?:/i;

/** The nearest folder upwards that has a store of this user's, or is a repository's root. */
function workspaceRoot(): string {
  for (let folder = process.cwd(); folder !== path.dirname(folder); folder = path.dirname(folder)) {
    const owner = statSync(path.join(folder, FOLDER), { throwIfNoEntry: false })?.uid;
    if (
      (owner !== undefined && owner === (process.getuid?.() ?? owner)) ||
      existsSync(path.join(folder, ".git"))
    )
      return folder;
  }
  return process.cwd();
}

export function storeLocationOf(flags: CommonFlags): StoreLocation {
  const scope = scopeOf(flags);
  const given = (flags.store || "").trim() || path.join(workspaceRoot(), FOLDER);
  if (POSTGRES.test(given)) return { store: given, scope, logs: path.join(workspaceRoot(), FOLDER, "logs") };
  if (/[a-z][\w+.-]:\/\/|\bpassword\s*=|^[^/\\]*:[^/\\]*@/i.test(given))
    usage("--store takes a folder, a SQLite file or a URL that begins with postgres://.");
  const isFolder = existsSync(given) ? statSync(given).isDirectory() : path.extname(given) === "";
  const store = path.resolve(given, isFolder ? "sealbox.db" : "");
  return { store, scope, logs: logFolderOf(store) };
}

/** Runs `create`, which makes `file`. If that makes a workspace's folder too, git is told to ignore it. */
function ignoredByGit<T>(file: string, create: () => T): T {
  const folder = path.dirname(file);
  const fresh = path.basename(folder) === FOLDER && !existsSync(folder);
  const made = create();
  if (fresh) writeFileSync(path.join(folder, ".gitignore"), "*\n", { mode: 0o600 });
  return made;
}

export async function openStore(
  { store }: StoreLocation,
  options?: { readonly migrate: boolean },
): Promise<Store> {
  if (!POSTGRES.test(store)) return ignoredByGit(store, () => sqliteStore(store, options));
  const { postgresStore } = await import("../../store/postgres/index.ts").catch((error: unknown) => {
    throw new SealboxError(
      "not_found",
      `PostgreSQL needs pg, which did not load. Run "npm install pg". (${messageOf(error).split("\n")[0]})`,
    );
  });
  return postgresStore(store, options);
}

/**
 * Whether there is a store to open. One that cannot be inspected counts, so that opening it reports why and
 * it is not shown as empty.
 */
export function storeExists({ store }: StoreLocation): boolean {
  try {
    return POSTGRES.test(store) || statSync(store, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return true;
  }
}

/** Where a background process's own output goes. */
export function logFileOf({ logs }: StoreLocation, session: string): string {
  return logFileIn(logs, session);
}

export function makeLogFolder({ logs }: StoreLocation): void {
  ignoredByGit(logs, () => mkdirSync(logs, { recursive: true, mode: 0o700 }));
}
