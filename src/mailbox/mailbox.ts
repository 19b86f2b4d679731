import * as z from "zod/mini";
import { type Clock, systemClock } from "../util/clock.ts";
import { handled, noop, reporter, SealboxError } from "../util/errors.ts";
import { type IdSource, randomIds } from "../util/ids.ts";
import { LazyAbortController } from "../util/lazy-abort.ts";
import { validate } from "../util/validate.ts";
import { isSignal, onAbort, type WaitOptions } from "../util/wait.ts";
import { Log } from "./log.ts";
import { LogReader } from "./reader.ts";
import type { Message } from "./schema.ts";
import { LogTurn } from "./turn.ts";
import type { Mailbox, MailboxOptions } from "./types.ts";

export function functionSchema<F>(): z.ZodMiniType<F> {
  return z.custom<F>((value) => typeof value === "function", "expected a function");
}

export const signalSchema = z.lazy(() => z.custom<AbortSignal>(isSignal, "expected an AbortSignal"));

/** A browser that bundles only `createMailbox` gets each kind of schema used here, hence `z.custom` for a number. */
export const mailboxOptionsSchema = z.lazy(() =>
  z.strictObject({
    capacity: z._default(
      z.custom<number>(
        (value) => Number.isSafeInteger(value) && (value as number) > 0,
        "expected a whole number from 1 up",
      ),
      65_536,
    ),
    signal: z.optional(signalSchema),
    onError: z.optional(functionSchema<(error: unknown) => void>()),
    clock: z._default(
      z.custom<Clock>(
        (value) => typeof (value as Clock | null)?.setTimer === "function",
        "expected a clock with now() and setTimer(ms, fire)",
      ),
      () => systemClock,
    ),
    ids: z._default(functionSchema<IdSource>(), () => randomIds),
  }),
);

export class LogMailbox extends LogReader implements Mailbox {
  readonly send: (message: Message) => number | undefined;
  readonly #log: Log;
  readonly #ids: IdSource;
  readonly #controller: LazyAbortController;
  readonly #turns = new Map<string, LogTurn>();
  #unlisten: () => void = noop;

  constructor(log: Log, ids: IdSource, outer?: AbortSignal) {
    const controller = new LazyAbortController();
    super(log, controller);
    this.#log = log;
    this.#ids = ids;
    this.#controller = controller;
    const send: Mailbox["send"] = (message) => log.append(message);
    this.send = send;
    const close = (): unknown => this.close(outer?.reason).catch(log.report);
    if (outer?.aborted) close();
    else this.#unlisten = onAbort(outer, close);
  }

  turn({ id = this.#ids("turn") }: { readonly id?: string | undefined } = {}): LogTurn {
    if (this.sealed) {
      throw new SealboxError("closed", "The mailbox is sealed and takes no new turn. Create another.");
    }
    if (typeof id !== "string" || id === "") {
      throw new SealboxError("invalid", "A turn's id must be a string that is not empty.");
    }
    if (this.#turns.has(id)) {
      throw new SealboxError("duplicate_id", `Turn "${id}" is still open. Seal it, or use another id.`);
    }
    const turn = new LogTurn(this.#log, id, () => this.#turns.delete(id));
    this.#turns.set(id, turn);
    turn.send({ kind: "turn_started" });
    return turn;
  }

  seal(options?: WaitOptions): Promise<number> {
    const log = this.#log;
    if (!log.sealed) {
      const open = [...this.#turns.values()];
      log.hold();
      for (const turn of open) turn.complete();
      // Completing a turn removed it from the map, but a later `close` must still abort its signal.
      for (const turn of open) this.#turns.set(turn.id, turn);
      log.seal();
      log.release();
    }
    return handled(log.flush(log.seq, options));
  }

  close(reason?: unknown): Promise<number> {
    this.#log.hold();
    const sealed = this.seal();
    this.abort(reason);
    this.#log.release();
    return sealed;
  }

  /** The rest of `close`, for a mailbox that is sealed. */
  abort(reason: unknown): void {
    this.#unlisten();
    this.#controller.abort(reason);
    for (const turn of this.#turns.values()) turn.abort(this.signal.reason);
    this.#turns.clear();
  }
}

/** An ordered log with any number of readers. Throws `invalid` for a wrong option. */
export function createMailbox(options: MailboxOptions = {}): Mailbox {
  const { capacity, clock, ids, onError, signal } = validate(
    mailboxOptionsSchema,
    options,
    "mailbox options",
  );
  return new LogMailbox(new Log({ capacity, clock, report: reporter(onError) }), ids, signal);
}
