import type { Observable } from "rxjs";
import type { Clock } from "../util/clock.ts";
import type { IdSource } from "../util/ids.ts";
import type { WaitOptions } from "../util/wait.ts";
import type { Envelope, Message, MessageKind, MessageOf } from "./schema.ts";

export interface MailboxOptions {
  /** How many envelopes are kept, and how far a reader may fall behind. Default 65,536. */
  readonly capacity?: number | undefined;
  /** Aborting it closes the mailbox. */
  readonly signal?: AbortSignal | undefined;
  /** Gets what handlers throw or reject with. By default it is logged. */
  readonly onError?: ((error: unknown) => void) | undefined;
  /** Replaces the system's clock and timers, as `manualClock` of `sealbox/testing` does in a test. */
  readonly clock?: Clock | undefined;
  /** Makes the ids that you do not give. By default they are random. */
  readonly ids?: IdSource | undefined;
}

/** The envelopes that a reader missed, both ends included. */
export interface Gap {
  readonly from: number;
  readonly to: number;
}

export interface ReaderOptions<K extends MessageKind = MessageKind> {
  /** Start after this `seq`. By default a reader starts at the present. */
  readonly after?: number | undefined;
  /** Only messages of these kinds. By default all. */
  readonly kinds?: readonly K[] | undefined;
  /** Only messages about this agent. */
  readonly agentId?: string | undefined;
  /** Told what the reader missed. Without it, a gap is an error with the code `lagged`. */
  readonly onGap?: ((gap: Gap) => void) | undefined;
  /** Aborting it ends the reader. */
  readonly signal?: AbortSignal | undefined;
}

export interface SubscribeOptions<K extends MessageKind = MessageKind> extends ReaderOptions<K> {
  /** Names the subscriber when it holds up a seal. */
  readonly name?: string | undefined;
  /** `false` lets a seal finish without this handler, which one that itself awaits a seal needs. Default `true`. */
  readonly barrier?: boolean | undefined;
}

export interface Subscription {
  unsubscribe(): void;
}

export interface Receiver<M extends Message = Message> extends AsyncIterable<Envelope<M>> {
  /**
   * Waits for the next envelope. Resolves `undefined` on a time-out, or once the mailbox is sealed
   * and drained. A time-out or an abort consumes nothing, so it is safe to call again.
   */
  recv(options?: WaitOptions): Promise<Envelope<M> | undefined>;
  /** Takes all that can be read without waiting. What must come from a store needs `recv`. */
  drain(): Envelope<M>[];
  /** Yields whatever has arrived since the last batch, never an empty one. Leaving it closes the receiver. */
  batches(): AsyncIterableIterator<Envelope<M>[]>;
  readonly hasPending: boolean;
  /** Drops what is unread and ends every wait. Leaving a `for await` loop does the same. */
  close(): void;
}

/** The reading half of a mailbox. */
export interface MailboxReader {
  /**
   * Calls `handler` with each envelope, in order. An async handler gets one at a time.
   * What it throws goes to `onError`. With `after`, the kept envelopes are handled before this returns.
   */
  subscribe<K extends MessageKind = MessageKind>(
    handler: (envelope: Envelope<MessageOf<K>>) => unknown,
    options?: SubscribeOptions<K>,
  ): Subscription;
  receiver<K extends MessageKind = MessageKind>(options?: ReaderOptions<K>): Receiver<MessageOf<K>>;
  /** Envelopes from the moment of subscribing. Completes at the seal. */
  readonly events$: Observable<Envelope>;
  /** The latest `seq`, if there is one, and then each new one. Completes at the seal. */
  readonly seq$: Observable<number>;
  readonly seq: number;
  readonly sealed: boolean;
  /** Aborted by `close`, with its reason. */
  readonly signal: AbortSignal;
  /** Resolves when the slowest reader has room for another envelope, or the mailbox is sealed. */
  ready(options?: WaitOptions): Promise<void>;
}

interface Gate {
  /** Returns the envelope's `seq`, or `undefined` once sealed. */
  send(message: Message): number | undefined;
  /**
   * Refuses further sends, and resolves with the last `seq` once every subscriber has handled it.
   * Cancels nothing. After `timeoutMs` (30 s) it rejects and names the subscribers that are behind.
   */
  seal(options?: WaitOptions): Promise<number>;
  /** Seals, and aborts `signal` at once with `reason`. Accepted envelopes stay readable. */
  close(reason?: unknown): Promise<number>;
}

/** A gate on the mailbox's sequence. Sealing or closing it leaves the mailbox open. */
export interface MailboxTurn extends Gate {
  readonly id: string;
  readonly signal: AbortSignal;
}

export interface Mailbox extends MailboxReader, Gate {
  /** Opens a turn. Throws `closed` once sealed, and `duplicate_id` for the id of an open turn. */
  turn(options?: {
    /** The `turn_id` of its envelopes. By default it is random. */
    readonly id?: string | undefined;
  }): MailboxTurn;
}

/** A durable copy of the log. */
export interface History {
  read(after: number, limit: number): Promise<Envelope[]>;
  /** Resolves once all that was appended so far is durable. */
  committed(): Promise<void>;
  /** How many envelopes wait to be committed. */
  readonly uncommitted: number;
}
