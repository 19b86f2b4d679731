import { existsSync, statSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import { storeClient } from "../client/store.ts";
import type { Client } from "../client/types.ts";
import type { Actor } from "../runtime/commands.ts";
import { sqliteStore } from "../store/sqlite/index.ts";
import type { Store } from "../store/store.ts";
import { SealboxError } from "../util/errors.ts";
import type { CommonFlags } from "./flags.ts";
import { findAgent } from "./ids.ts";
import { note, usage } from "./print.ts";

export interface Place {
  /** The database's absolute path. */
  readonly store: string;
  readonly scope: string;
}

export interface Workspace {
  readonly place: Place;
  readonly store: Store;
  readonly scope: string;
  /** Acts as `SEALBOX_AGENT` if that is set. */
  readonly client: Client;
  readonly host: Client;
  readonly actor: (Actor & { readonly session: string }) | undefined;
}

const FOLDER = ".sealbox";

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

export function placeOf({ store, scope }: CommonFlags): Place {
  const given = store || path.join(workspaceRoot(), FOLDER);
  if (/^[a-z][\w+.-]+:\/\//i.test(given)) usage("--store takes a folder or a SQLite file, and not a URL.");
  const isFolder = existsSync(given) ? statSync(given).isDirectory() : path.extname(given) === "";
  return { store: path.resolve(given, isFolder ? "sealbox.db" : ""), scope: scope || "default" };
}

export async function openStore({ store }: Place): Promise<Store> {
  const folder = path.dirname(store);
  const fresh = path.basename(folder) === FOLDER && !existsSync(folder);
  const opened = sqliteStore(store);
  if (fresh) writeFileSync(path.join(folder, ".gitignore"), "*\n", { mode: 0o600 });
  return opened;
}

/** What reading verbs see before anything has run, so that looking creates nothing. */
const NO_STORE: Store = {
  sessions: async () => [],
  events: async () => [],
  find: async () => [],
  watch: () => () => {},
  close: async () => {},
  claim: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
  write: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
};

/** A store that may not be looked at counts as there, so that opening it says why, and it does not pass for empty. */
function isThere({ store }: Place): boolean {
  try {
    return statSync(store, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return true;
  }
}

export async function inWorkspace<T>(
  flags: CommonFlags,
  use: (workspace: Workspace) => Promise<T>,
  create = false,
): Promise<T> {
  const place = placeOf(flags);
  const { scope } = place;
  const store = create || isThere(place) ? await openStore(place) : NO_STORE;
  if (store === NO_STORE && flags.store) note(`There is no store at ${place.store}.`);
  try {
    const given = process.env.SEALBOX_AGENT;
    const actor = given ? await findAgent({ store, scope }, given, "SEALBOX_AGENT") : undefined;
    return await use({
      place,
      store,
      scope,
      actor,
      client: storeClient(store, { scope, as: actor }),
      host: storeClient(store, { scope }),
    });
  } finally {
    await store.close();
  }
}

/** Who answers, for the record. */
export function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return "cli";
  }
}
