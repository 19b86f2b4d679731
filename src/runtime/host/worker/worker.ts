import * as z from "zod/mini";
import { functionSchema } from "../../../mailbox/mailbox.ts";
import { PolicyLayer } from "../../../policy/layer.ts";
import { type DueQuery, EVERY_SESSION, type Lease, type Store } from "../../../store/store.ts";
import { LAST_TRY } from "../../../store/turns.ts";
import { versionKey } from "../../../store/versions.ts";
import { hasCode, noop, type Report, reporter, SealboxError } from "../../../util/errors.ts";
import { shapeOf, validate } from "../../../util/validate.ts";
import { onAbort } from "../../../util/wait.ts";
import { once } from "../../api/runtime.ts";
import type { Runtime, RuntimeOptions } from "../../api/types.ts";
import {
  defaultKeptBytes,
  nameSchema,
  runtimeOptionsSchema,
  type Settings,
  scopeBudgetSchema,
} from "../../kernel/options.ts";
import { Registry } from "../../kernel/parts/registry.ts";
import type { ScopeBudget } from "../../kernel/parts/scope-account.ts";
import { storeSchema } from "../open.ts";
import type { Ownership } from "../ownership.ts";
import { HeldSession, type Holder } from "./held-session.ts";
import { startUpkeep } from "./upkeep.ts";

/** The runtime's options apply to each session that the worker takes. `attended` is false by default. */
export interface WorkerOptions extends Omit<RuntimeOptions, "session" | "signal"> {
  /** Where the sessions are. The worker does not close it. */
  readonly store: Store;
  /** Takes only the sessions of this scope. By default, those of every scope. */
  readonly scope?: string | undefined;
  /** Each scope has this much for all its sessions together. Give every host the same. */
  readonly scopeBudget?: ScopeBudget | undefined;
  /** It takes no session while it has this many at work. One that only waits does not count for long. Default 100. */
  readonly maxSessions?: number | undefined;
  /** How many sessions of one scope all workers together hold at once. Give every worker the same. By default there is no limit. */
  readonly maxPerScope?: number | undefined;
  /** How long it keeps a session whose agents only wait. Default 10 s. */
  readonly idleMs?: number | undefined;
  /** Deletes a session this long after its last message, if it has ended and nothing in it waits. By default all are kept. */
  readonly retainMs?: number | undefined;
  /** Called each time that it takes a session, before the agents go on: the place to subscribe or to set a policy. */
  readonly onOpen?: ((runtime: Runtime, scope: string) => void) | undefined;
  /** Aborting it stops the worker. */
  readonly signal?: AbortSignal | undefined;
}

export interface Worker extends AsyncDisposable {
  /**
   * Takes no more sessions, and suspends those that it holds, so that other workers go on with them. Running
   * steps and tools get `graceMs` to finish, and without that option ten minutes.
   * Resolves once every session is released. The store stays open.
   */
  stop(): Promise<void>;
}

const workerSchema = z.lazy(() => {
  const { session: _, ...runtime } = shapeOf(runtimeOptionsSchema);
  return z.strictObject({
    ...runtime,
    attended: z._default(z.boolean(), false),
    store: storeSchema,
    scopeBudget: z.optional(scopeBudgetSchema),
    scope: z.optional(nameSchema),
    maxSessions: z._default(z.int().check(z.positive()), 100),
    maxPerScope: z.optional(z.int().check(z.positive())),
    idleMs: z._default(z.number().check(z.nonnegative()), 10_000),
    retainMs: z.optional(
      z.union(
        [z.literal(Infinity), z.number().check(z.nonnegative(), z.lte(Number.MAX_SAFE_INTEGER))],
        "expected milliseconds from 0 up",
      ),
    ),
    onOpen: z.optional(functionSchema<NonNullable<WorkerOptions["onOpen"]>>()),
  });
});

type WorkerSettings = z.output<typeof workerSchema>;

/** While a worker is full, or a scope may be, a session that waits makes room this soon. */
const IDLE_WHEN_FULL_MS = 100;
/** Without `graceMs`, how long a step or a tool may take to finish when the worker stops. */
const STOP_MS = 600_000;
/** The most sessions of one claim. */
const MOST_AT_ONCE = 256;
/** Allowed for each session that is kept in memory while it only waits. */
const KEPT_SESSION_BYTES = 100_000;
/** After a failure of the store. */
const RETRY_MS = 1000;

/** Takes due sessions for as long as it has room. Between changes in the store it only keeps one timer. */
class SessionTaker implements Holder {
  readonly store: Store;
  readonly settings: Settings;
  readonly extraGraceMs: number;
  stopUpkeep: () => Promise<void> = async () => {};
  readonly #options: Pick<WorkerSettings, "maxSessions" | "idleMs" | "onOpen">;
  readonly #query: Pick<DueQuery, "names" | "scope" | "maxPerScope">;
  /** Those of its agents, and of the children that only a parent knows once it has met a newer run of one. */
  readonly #versions: Record<string, number> = {};
  readonly #report: Report;
  readonly #held = new Set<HeldSession>();
  /** Those of `#held` that count against `maxSessions`. */
  readonly #working = new Set<HeldSession>();
  /** A backlog that all waits at one limiter must not fill the heap. */
  readonly #mostKept = Math.ceil(defaultKeptBytes() / KEPT_SESSION_BYTES);
  #round: Promise<void> | undefined;
  #lastScope: string | undefined;
  #again = false;
  #stopped = false;
  #stopTimer: () => void = noop;
  #unwatch: () => void = noop;

  constructor(
    { store, scope, maxPerScope, maxSessions, idleMs, onOpen, ...settings }: WorkerSettings,
    graceGiven: boolean,
  ) {
    this.extraGraceMs = graceGiven ? 0 : STOP_MS - settings.graceMs;
    this.store = store;
    this.#report = reporter(settings.onError);
    this.settings = {
      ...settings,
      keptBytes: settings.keptBytes ?? Math.ceil(defaultKeptBytes() / maxSessions),
      session: "",
      signal: undefined,
      onError: this.#report,
    };
    this.#options = { maxSessions, idleMs, onOpen };
    const registry = new Registry(settings.agents);
    this.#query = { names: registry.names, scope, maxPerScope };
    for (const name of registry.names) this.#versions[versionKey(name)] = registry.get(name).version ?? 1;
    if (this.#query.names.length === 0)
      throw new SealboxError("invalid", "A worker needs agents to run. Name them in its agents option.");
  }

  /** Rejects if the store cannot be reached. Later failures are reported, and tried again. */
  async start(): Promise<void> {
    await this.#takeDue();
    this.#unwatch = this.store.watch(EVERY_SESSION, "due", this.#wake);
    this.#wake();
  }

  readonly stop = once(async (): Promise<void> => {
    this.#stopped = true;
    this.#unwatch();
    const stopAll = (): Promise<unknown> => Promise.all(Array.from(this.#held, (held) => held.stop()));
    // A claim that is under way may still add one.
    await Promise.all([stopAll(), this.#round?.then(stopAll)]);
    this.#stopTimer();
    await this.stopUpkeep();
  });

  idleMs(): number {
    const othersMayWait = this.#full || this.#query.maxPerScope !== undefined;
    return Math.min(this.#options.idleMs, othersMayWait ? IDLE_WHEN_FULL_MS : Infinity);
  }

  onOpen(ownership: Ownership): void {
    this.#options.onOpen?.(ownership.createRuntime(), ownership.ref.scope);
  }

  onCleared(): void {
    this.#wake();
  }

  onKept(held: HeldSession, onlyWaits: boolean): void {
    this.#working[onlyWaits ? "delete" : "add"](held);
    if (onlyWaits) this.#wake();
    else this.#makeRoom();
  }

  /** The next claim goes on beside that commit. */
  onEnded(held: HeldSession): void {
    if (this.#full) this.#wake();
    this.#working.delete(held);
  }

  onNewerRun(key: string, version: number): void {
    this.#versions[key] = version;
  }

  get #room(): number {
    const { maxSessions } = this.#options;
    return Math.min(maxSessions - this.#working.size, maxSessions + this.#mostKept - this.#held.size);
  }

  get #full(): boolean {
    return this.#room <= 0;
  }

  #makeRoom(): void {
    if (this.#full) for (const each of this.#working) each.checkSoon();
  }

  /** Rounds never overlap, and a wake during one is followed by another. */
  readonly #wake = (): void => {
    this.#again = true;
    this.#round ??= this.#takeAll();
  };

  async #takeAll(): Promise<void> {
    // Lets `#round` be set before it is cleared below.
    await undefined;
    try {
      while (this.#again && !this.#stopped && !this.#full) {
        this.#again = false;
        if (await this.#takeDue()) this.#again = true;
      }
    } catch (error) {
      if (!this.#stopped) this.#report(error);
      if (hasCode(error, "closed")) void this.stop();
      else this.#wakeAt(this.settings.clock.now() + RETRY_MS);
    }
    this.#round = undefined;
  }

  /** Returns whether more sessions may be due. */
  async #takeDue(): Promise<boolean> {
    const {
      leases,
      more = true,
      after,
      nextAt,
    } = await this.store.claimDue({
      ...this.#query,
      versions: this.#versions,
      now: this.settings.clock.now(),
      maxDeaths: this.#maxDeaths(),
      limit: Math.min(this.#room, MOST_AT_ONCE),
      after: this.#lastScope,
    });
    this.#lastScope = after;
    for (const lease of leases) this.#hold(lease);
    const again = more && leases.length > 0;
    if (!again) this.#wakeAt(nextAt);
    if (leases.length > 0) this.#makeRoom();
    return again;
  }

  /** Sessions die together with the one that kills their worker, so one begins its last try only while no other is in doubt. */
  #maxDeaths(): number | undefined {
    let most = 0;
    for (const { deaths } of this.#held) most = Math.max(most, deaths);
    return most === 0 ? undefined : most >= LAST_TRY ? 0 : LAST_TRY - 1;
  }

  #hold(lease: Lease): void {
    const held = new HeldSession(this, lease);
    this.#held.add(held);
    this.#working.add(held);
    void held.done.then(() => {
      this.#held.delete(held);
      this.#working.delete(held);
      this.#wake();
    });
  }

  #wakeAt(at: number | undefined): void {
    const { clock } = this.settings;
    this.#stopTimer();
    this.#stopTimer = at === undefined ? noop : clock.setTimer(Math.max(0, at - clock.now()), this.#wake);
  }
}

/**
 * Runs the sessions of a store whenever something is due in them, and lets go of those that only wait. Any number
 * of workers may share a store. Rejects for a wrong option or rule, or a store that cannot be reached.
 */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const settings = validate(workerSchema, options, "worker options");
  // Throws for a wrong rule before any session is claimed.
  new PolicyLayer(settings.policy);
  settings.signal?.throwIfAborted();
  const taker = new SessionTaker(settings, options.graceMs !== undefined);
  taker.stopUpkeep = await startUpkeep(settings);
  await taker.start().catch((error: unknown) => taker.stopUpkeep().then(() => Promise.reject(error)));
  let unlisten: () => void = noop;
  const stop = (): Promise<void> => {
    unlisten();
    return taker.stop();
  };
  if (settings.signal?.aborted) await stop();
  else unlisten = onAbort(settings.signal, () => void stop());
  return { stop, [Symbol.asyncDispose]: stop };
}
