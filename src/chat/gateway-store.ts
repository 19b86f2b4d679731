import * as z from "zod/mini";
import type { Store } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import { noop, SealboxError } from "../util/errors.ts";
import { defined } from "../util/json.ts";
import { inboxesOf } from "../views/terms.ts";
import { serialQueue } from "./queue.ts";
import type { Binding } from "./types.ts";

export const bindingSchema = z.lazy(() =>
  z.union(
    [
      z.strictObject({ session: z.string().check(z.minLength(1)) }),
      z.strictObject({ inbox: z.string().check(z.minLength(1)) }),
    ],
    { error: "expected { session: name } or { inbox: name }" },
  ),
);

const threadSchema = z.lazy(() =>
  z.object({
    thread: z.string(),
    binding: z.optional(bindingSchema),
    /** The ids of the latest messages handled, so that one which is delivered twice counts once. */
    seen: z.array(z.string()),
    /** The request last posted or answered here: a "yes" that comes too late is told its outcome. A turn's reply clears it. */
    subject: z.optional(z.string()),
    /** The deaths of processes that the thread was told of and that still stand, each as a log's id and its last `seq`. */
    deaths: z.optional(z.array(z.string())),
    /** How far the log of the bound session has been searched for replies that no message asked for. */
    read: z.optional(z.object({ log_id: z.string(), seq: z.number() })),
  }),
);

const promptSchema = z.lazy(() =>
  z.object({
    thread: z.string(),
    request: z.string(),
    /** The ids of the prompt's own message and of the latest replies about it. Quoting any of them names the request. */
    messages: z.array(z.string()).check(z.minLength(1)),
    posted_at: z.number(),
    /** For a request with terms: the edit that it shows, and what the thread was last told of allows and escalations. */
    revision: z.optional(z.number()),
    standing: z.optional(z.string()),
    /** Who answered it, if that was done in this thread. */
    answered_by: z.optional(z.string()),
    /** When the thread was told what became of the request. */
    closed_at: z.optional(z.number()),
    /** While an allowed call may yet be reported on: the status that the thread last saw, or `unreported`. */
    following: z.optional(z.string()),
  }),
);

const entrySchema = z.lazy(() => z.union([promptSchema, threadSchema]));

export type ThreadRecord = z.infer<typeof threadSchema>;
/** A request as it was posted in one thread. */
export type Prompt = z.infer<typeof promptSchema>;
type Entry = ThreadRecord | Prompt;

const KIND = "chat";

/** Whether a thread with this binding shows the request, and may answer it. */
export function bindingCovers(binding: Binding | undefined, request: InboxRequest, now: number): boolean {
  if (!binding) return false;
  if ("session" in binding) return request.session === binding.session;
  return request.visibility === "inbox" && inboxesOf(request, now).includes(binding.inbox);
}

/** The gateway's rows in the store. A write that fails goes out again with the next one. */
export class GatewayStore {
  readonly #store: Store | undefined;
  readonly #scope: string;
  readonly #prefix: string;
  readonly #unsaved = new Map<string, Entry | undefined>();
  readonly #writes = serialQueue();
  /** The keys of the rows that the store had when they were last read or written. */
  readonly #stored = new Set<string>();
  /** Called for an entry whose row has been erased from the store. It is not written again. */
  onErased: (entry: Entry) => void = noop;

  constructor(store: Store | undefined, scope: string, name: string) {
    this.#store = store;
    this.#scope = scope;
    this.#prefix = `${JSON.stringify(name)}:`;
  }

  /** Prompts come oldest first. */
  async load(): Promise<Entry[]> {
    const rows = await this.#store?.find(this.#scope, { session: "", kind: KIND, prefix: this.#prefix });
    return (rows ?? []).map(({ key, data }) => {
      const { data: entry } = entrySchema.safeParse(data);
      this.#stored.add(key);
      if (entry) return entry;
      throw new SealboxError(
        "store_format",
        `The chat record ${key} cannot be read. Upgrade sealbox, or start afresh under another gateway name.`,
      );
    });
  }

  save(entry: Entry): Promise<void> {
    this.#unsaved.set(this.#keyOf(entry), entry);
    return this.flush();
  }

  /** Like `save`, also if the entry's row has been erased. */
  saveAnew(entry: Entry): Promise<void> {
    this.#stored.delete(this.#keyOf(entry));
    return this.save(entry);
  }

  /** Deletes the entry's row with the next write. */
  remove(entry: Entry): void {
    this.#unsaved.set(this.#keyOf(entry), undefined);
  }

  flush(): Promise<void> {
    return this.#writes.add(async () => {
      await this.#dropErased();
      const batch = [...this.#unsaved];
      if (batch.length === 0) return;
      this.#unsaved.clear();
      const rows = batch.map(([key, entry]) => ({
        session: "",
        kind: KIND,
        key,
        state: "",
        agent: "",
        at: entry && "request" in entry ? Math.floor(entry.posted_at) : 0,
        seq: 0,
        data: entry && structuredClone(defined(entry)),
      }));
      try {
        await this.#store?.write(this.#scope, rows);
        if (this.#store) for (const [key, entry] of batch) this.#stored[entry ? "add" : "delete"](key);
      } catch (error) {
        for (const [key, entry] of batch) if (!this.#unsaved.has(key)) this.#unsaved.set(key, entry);
        throw error;
      }
    });
  }

  async #dropErased(): Promise<void> {
    const keys = [...this.#unsaved.keys()].filter((key) => this.#stored.has(key));
    if (!this.#store || keys.length === 0) return;
    const rows = await this.#store.find(this.#scope, { session: "", kind: KIND, key: keys });
    const found = new Set(rows.map(({ key }) => key));
    for (const key of keys) {
      const entry = this.#unsaved.get(key);
      if (!entry || found.has(key) || !this.#stored.delete(key)) continue;
      this.#unsaved.delete(key);
      this.onErased(entry);
    }
  }

  #keyOf(entry: Entry): string {
    return this.#prefix + JSON.stringify([entry.thread, "request" in entry ? entry.request : ""]);
  }
}
