import { ROOT } from "../mailbox/subject.ts";
import type { Command } from "../runtime/host/commands.ts";
import { unknownSession } from "../store/replay.ts";
import { type CommandResult, readRow, row } from "../store/rows.ts";
import type { Lease, SessionRef, Store, SummaryRow } from "../store/store.ts";
import { watchFor } from "../store/watch-for.ts";
import { type Clock, systemClock } from "../util/clock.ts";
import { hasCode, noop, SealboxError } from "../util/errors.ts";
import { type IdSource, randomIds } from "../util/ids.ts";
import { checkName } from "../util/names.ts";
import type { WaitOptions } from "../util/wait.ts";
import { weigh } from "../util/weigh.ts";
import { commandData } from "./command-data.ts";

const OWNER_TIMEOUT_MS = 30_000;
const LARGE_COMMAND = 64 * 1024;

let posted = 0;
let firstCommit: typeof import("../runtime/host/first-commit.ts").firstCommit | undefined;
let applyCommandsOffline: typeof import("../runtime/host/open.ts").applyCommandsOffline | undefined;

/** Sees to it that a session has an owner with its agents' code, and gives whether it could. */
export type StartWorker = (session: string, reason: "command" | "wait") => Promise<boolean>;

/** One session as a client reaches it through a store. */
export class StoredSession {
  readonly store: Store;
  readonly ref: SessionRef;
  readonly clock: Clock;
  readonly startWorker: StartWorker | undefined;
  readonly #ids: IdSource;

  constructor(
    store: Store,
    ref: SessionRef,
    clock: Clock = systemClock,
    ids: IdSource = randomIds,
    startWorker?: StartWorker,
  ) {
    this.store = store;
    this.ref = ref;
    this.clock = clock;
    this.#ids = ids;
    this.startWorker = startWorker;
  }

  async info(): Promise<SummaryRow> {
    const [info] = await this.store.summaries(this.ref.scope, { session: this.ref.session });
    if (!info) throw unknownSession(this.ref);
    return info;
  }

  watch<T>(what: string, check: () => Promise<T | undefined>, options?: WaitOptions): Promise<T> {
    return watchFor(this, what, check, options);
  }

  /**
   * If the session has no live owner, opens it just long enough to recover it and apply its commands. The
   * runtime is loaded only then, so that reading starts quickly. Gives whether it had no owner.
   */
  async applyCommandsIfOwnerless(): Promise<boolean> {
    const [info] = await this.store.sessions(this.ref.scope, this.ref.session);
    if (!info) throw unknownSession(this.ref);
    if (info.owned) return false;
    applyCommandsOffline ??= (await import("../runtime/host/open.ts")).applyCommandsOffline;
    await applyCommandsOffline(this.store, this.ref, { clock: this.clock, ids: this.#ids });
    return true;
  }

  async post<T>(given: Command, options: WaitOptions = { timeoutMs: OWNER_TIMEOUT_MS }): Promise<T> {
    const { store, ref } = this;
    const data = await commandData(given, () => readRow(store, ref, "agent", ROOT));
    const creates = data.op === "enqueue" && !data.as;
    const created = creates && (await this.#create(data));
    if (created) return created.value as T;
    const key = this.#ids("command");
    const remove = (): Promise<void> =>
      store.write(ref.scope, [row(ref.session, "command", key, {})]).catch(noop);
    // To parse a large command again at each commit of its session would hold up an owner in the same process.
    const state = weigh(data) > LARGE_COMMAND ? "done" : undefined;
    const read = async (): Promise<CommandResult | undefined> => {
      const [found] = await store.find(ref.scope, { session: ref.session, kind: "command", key, state });
      if (!found && !state) throw unknownSession(ref);
      return found?.state === "done" ? (found.data as CommandResult) : undefined;
    };
    let leftToWorker = false;
    const check = async (): Promise<CommandResult | undefined> => {
      const done = await read();
      if (done) return done;
      const needsCode = given.op === "resume" || given.op === "retry";
      leftToWorker = needsCode && (await this.startWorker?.(ref.session, "command")) === true;
      // An owner's commit wakes this check again.
      return leftToWorker || (await this.applyCommandsIfOwnerless()) ? read() : undefined;
    };
    // An answer comes here with the session that its request was just found in.
    if (!creates && given.op !== "answer") await this.info();
    await store.write(
      ref.scope,
      [row(ref.session, "command", key, { state: "posted", at: this.clock.now(), seq: posted++, data })],
      { ifAbsent: true },
    );
    let result: CommandResult;
    try {
      result = await this.watch("the session's owner", check, options);
    } catch (error) {
      if (given.op === "wait" || !hasCode(error, "timeout")) {
        await remove();
        throw error;
      }
      throw new SealboxError(
        "timeout",
        `The process that owns session "${ref.session}" is alive and does not respond. The command stays queued, and is applied when that process goes on.`,
      );
    }
    await remove();
    // Another client applied it while the worker was starting.
    if (leftToWorker && result.error?.code === "no_owner") return this.post(given, options);
    if (result.error) throw new SealboxError(result.error.code, result.error.message);
    return result.value as T;
  }

  /** Makes the session and applies the command in one write, and gives the result. `undefined` if the session exists. */
  async #create(command: Extract<Command, { op: "enqueue" }>): Promise<CommandResult | undefined> {
    const { store, ref, clock } = this;
    firstCommit ??= (await import("../runtime/host/first-commit.ts")).firstCommit;
    let first: ReturnType<typeof firstCommit>;
    try {
      first = firstCommit(store, ref, command, { clock, ids: this.#ids });
    } catch (error) {
      // A session that exists may have other limits than a new one.
      if ((await store.sessions(ref.scope, ref.session)).length === 0) throw error;
      return undefined;
    }
    if (await store.create(ref, first.commit)) return first;
    // An earlier try of the same write may have made it. With an id of the caller's, the repeat is known by that.
    const mayRepeat = command.options?.id !== undefined;
    const [event] = mayRepeat ? [] : await store.events(ref, 0, 1);
    return event && JSON.stringify(event) === JSON.stringify(first.commit.events[0]) ? first : undefined;
  }

  /** Creates an empty session if there is none, unless the event that it is for would be refused. */
  async createFor(event: Extract<Command, { op: "post" }>): Promise<void> {
    const { store, ref } = this;
    if ((await store.sessions(ref.scope, ref.session)).length > 0) return;
    const { topic, key = topic } = event;
    for (const [what, name] of Object.entries({ scope: ref.scope, "session name": ref.session, topic, key }))
      checkName(name, what);
    await commandData(event, async () => undefined);
    const lease = await store.claim(ref, { create: true, temporary: true });
    if (typeof lease !== "string") await lease.release();
  }

  async delete(): Promise<void> {
    const claim = async (): Promise<Lease | undefined> => {
      const lease = await this.store.claim(this.ref, { create: false, temporary: true });
      return typeof lease === "string" ? undefined : lease;
    };
    if ((await this.info()).owned) await this.post({ op: "close", reason: "Its session was deleted." });
    const lease = await this.watch(`the owner of session "${this.ref.session}" to close it`, claim, {
      timeoutMs: OWNER_TIMEOUT_MS,
    });
    await lease.delete();
  }
}
