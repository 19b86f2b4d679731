import { noop } from "../util/errors.ts";
import { LinkedQueue } from "../util/linked-queue.ts";
import { limitWait, onAbort, readWaitOptions, WAIT_FIELDS, type WaitOptions } from "../util/wait.ts";
import { Backlog } from "./backlog.ts";
import type { Log, Sink } from "./log.ts";
import type { Envelope } from "./schema.ts";
import type { ReaderOptions, Receiver } from "./types.ts";

/** A pending read. It gets the next envelope, or `undefined` once there will be no more. */
interface Call {
  readonly resolve: (envelope: Envelope | undefined) => void;
  readonly reject: (error: unknown) => void;
}

const DONE: IteratorReturnResult<undefined> = Object.freeze({ done: true, value: undefined });

export class LogReceiver implements Receiver {
  readonly #log: Log;
  readonly #backlog: Backlog;
  readonly #calls = new LinkedQueue<Call>();
  readonly #sink: Sink;
  #closed = false;
  #unlisten: () => void = noop;

  constructor(log: Log, options: ReaderOptions) {
    const backlog = new Backlog(log, options, () => queueMicrotask(() => this.#serve()), true);
    this.#log = log;
    this.#backlog = backlog;
    this.#sink = {
      backlog,
      accept: (envelope) => {
        if (backlog.filtered && envelope.seq > backlog.start && backlog.wants(envelope))
          backlog.push(envelope, true);
        if (this.#calls.size > 0 && backlog.next === envelope.seq)
          this.#calls.shift()?.resolve(backlog.take());
      },
      sealed: () => this.#serve(),
    };
    log.sinks = [...log.sinks, this.#sink];
    log.ring.countReader(1);
    if (options.signal?.aborted) this.close();
    else this.#unlisten = onAbort(options.signal, () => this.close());
  }

  get hasPending(): boolean {
    return this.#backlog.next !== Infinity;
  }

  recv(given?: WaitOptions): Promise<Envelope | undefined> {
    return new Promise((resolve, reject) => {
      const options = readWaitOptions(given, WAIT_FIELDS);
      options.signal?.throwIfAborted();
      const ending =
        <T>(settle: (value: T) => void) =>
        (value: T): void => {
          unwatch();
          this.#calls.remove(place);
          settle(value);
        };
      const call: Call = { resolve: ending(resolve), reject: ending(reject) };
      const place = this.#calls.push(call);
      const unwatch = limitWait(this.#log.clock, options, () => call.resolve(undefined), call.reject);
      this.#serve();
    });
  }

  drain(): Envelope[] {
    const envelopes = this.#backlog.takeAll();
    this.#log.progress.wake();
    return envelopes;
  }

  close(): void {
    if (!this.#closed) this.#log.ring.countReader(-1);
    this.#closed = true;
    this.#backlog.clear();
    this.#log.sinks = this.#log.sinks.filter((sink) => sink !== this.#sink);
    this.#serve();
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<Envelope> {
    return this.#iterator(() => {
      // The common case costs one resolved promise and no closure.
      const value = this.#calls.size === 0 ? this.#backlog.takeQueued() : undefined;
      if (value) {
        this.#log.progress.wake();
        return Promise.resolve({ done: false, value });
      }
      return new Promise((settle, reject) => {
        const resolve: Call["resolve"] = (next) => settle(next ? { done: false, value: next } : DONE);
        this.#calls.push({ resolve, reject });
        this.#serve();
      });
    });
  }

  batches(): AsyncIterableIterator<Envelope[]> {
    return this.#iterator(async () => {
      const ready = this.drain();
      if (ready.length > 0) return { done: false, value: ready };
      const first = await this.recv();
      if (!first) return DONE;
      // If a gap follows `first`, end the batch here: reading on could throw `lagged` and lose `first`.
      return { done: false, value: this.#backlog.hasGap ? [first] : [first].concat(this.drain()) };
    });
  }

  #iterator<T>(next: () => Promise<IteratorResult<T>>): AsyncIterableIterator<T> {
    return {
      next,
      return: () => {
        this.close();
        return Promise.resolve(DONE);
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  #serve(): void {
    while (this.#calls.size > 0 && this.hasPending) {
      try {
        const envelope = this.#backlog.take();
        if (!envelope) break;
        this.#calls.shift()?.resolve(envelope);
      } catch (lagged) {
        this.#calls.shift()?.reject(lagged);
      }
    }
    if ((this.#closed || this.#log.sealed) && !this.hasPending) {
      this.#unlisten();
      while (this.#calls.size > 0) this.#calls.shift()?.resolve(undefined);
    }
    this.#log.progress.wake();
  }
}
