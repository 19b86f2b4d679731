import { storeClient } from "../../client/store.ts";
import type { Client } from "../../client/types.ts";
import type { Actor } from "../../runtime/host/commands.ts";
import type { Store } from "../../store/store.ts";
import { SealboxError } from "../../util/errors.ts";
import type { CommonFlags } from "../input/flags.ts";
import { note } from "../output/print.ts";
import { findAgent } from "./ids.ts";
import { openStore, type StoreLocation, storeExists, storeLocationOf } from "./store-location.ts";

export interface Workspace {
  readonly location: StoreLocation;
  readonly store: Store;
  readonly scope: string;
  /** Acts as `SEALBOX_AGENT` if that is set. */
  readonly client: Client;
  readonly host: Client;
  readonly actor: (Actor & { readonly session: string }) | undefined;
}

/** An empty store for when nothing has run yet, so that commands which only read create no files. */
const NO_STORE: Store = {
  sessions: async () => [],
  summaries: async () => [],
  totals: async () => ({ sessions: 0, pending: 0, notifications: 0, version: "", expiring: [] }),
  attachments: async () => [],
  attachmentBytes: async () => undefined,
  attach: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
  schedules: {
    find: async () => [],
    takeDue: async () => ({ rows: [], nextAt: undefined }),
    change: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
    delete: async () => false,
  },
  orphans: async () => [],
  unfinished: async () => [],
  events: async () => [],
  find: async () => [],
  spend: async () => [],
  spentOnDays: async () => 0,
  watch: () => () => {},
  claimDue: async () => ({ leases: [], nextAt: undefined }),
  create: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
  close: async () => {},
  stats: async () => ({ workers: 0, scopes: [] }),
  addWorker: async () => {},
  removeWorker: async () => {},
  deleteEnded: async () => 0,
  erase: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
  changeLimiter: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
  claim: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
  write: () => Promise.reject(new SealboxError("not_found", "There is no store here yet.")),
};

export async function inWorkspace<T>(
  flags: CommonFlags,
  use: (workspace: Workspace) => Promise<T>,
  create = false,
): Promise<T> {
  const location = storeLocationOf(flags);
  const { scope } = location;
  const store = create || storeExists(location) ? await openStore(location) : NO_STORE;
  if (store === NO_STORE && flags.store) note(`There is no store at ${location.store}.`);
  try {
    const given = process.env.SEALBOX_AGENT;
    const actor = given ? await findAgent({ store, scope }, given, "SEALBOX_AGENT") : undefined;
    return await use({
      location,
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
