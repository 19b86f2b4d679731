// The same class as in "rxjs", whose main entry makes Node load over 200 files.
import { Observable } from "rxjs/internal/Observable";
import { SealboxError } from "../util/errors.ts";
import type { HasSignal } from "../util/lazy-abort.ts";
import type { WaitOptions } from "../util/wait.ts";
import type { Log, Sink } from "./log.ts";
import { LogReceiver } from "./receiver.ts";
import type { Envelope, MessageKind, MessageOf } from "./schema.ts";
import { type Handler, Subscriber } from "./subscriber.ts";
import type { MailboxReader, ReaderOptions, Receiver, SubscribeOptions, Subscription } from "./types.ts";

export class LogReader implements MailboxReader {
  readonly #log: Log;
  readonly #owner: HasSignal;

  constructor(log: Log, owner: HasSignal) {
    this.#log = log;
    this.#owner = owner;
  }

  get signal(): AbortSignal {
    return this.#owner.signal;
  }

  get seq(): number {
    return this.#log.seq;
  }

  get sealed(): boolean {
    return this.#log.sealed;
  }

  get events$(): Observable<Envelope> {
    return this.#observe((envelope) => envelope, false);
  }

  get seq$(): Observable<number> {
    return this.#observe((envelope) => envelope.seq, true);
  }

  subscribe<K extends MessageKind>(
    handler: (envelope: Envelope<MessageOf<K>>) => unknown,
    options: SubscribeOptions<K> = {},
  ): Subscription {
    if (typeof handler !== "function") {
      throw new SealboxError("invalid", "subscribe takes a function first, then the options.");
    }
    const subscriber = new Subscriber(this.#log, handler as Handler, options);
    subscriber.begin(options.signal);
    return { unsubscribe: () => subscriber.end() };
  }

  receiver<K extends MessageKind>(options: ReaderOptions<K> = {}): Receiver<MessageOf<K>> {
    return new LogReceiver(this.#log, options) as Receiver as Receiver<MessageOf<K>>;
  }

  ready(options?: WaitOptions): Promise<void> {
    return this.#log.ready(options);
  }

  #observe<T>(pick: (envelope: Envelope) => T, withLatest: boolean): Observable<T> {
    const log = this.#log;
    return new Observable<T>((observer) => {
      const sink: Sink = { accept() {}, sealed: () => observer.complete() };
      const after = withLatest && log.ring.oldest <= log.seq ? log.seq - 1 : log.seq;
      log.sinks = [...log.sinks, sink];
      observer.add(this.subscribe((envelope) => observer.next(pick(envelope)), { after }));
      if (log.sealed) observer.complete();
      return () => {
        log.sinks = log.sinks.filter((other) => other !== sink);
      };
    });
  }
}
