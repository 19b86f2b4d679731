import type { Clock } from "../util/clock.ts";
import { type Report, SealboxError } from "../util/errors.ts";
import { Fifo } from "../util/fifo.ts";
import { timedOut, Waiters, type WaitOptions } from "../util/wait.ts";
import type { Backlog } from "./backlog.ts";
import { Ring } from "./ring.ts";
import type { Envelope, Message } from "./schema.ts";
import type { Subscriber } from "./subscriber.ts";
import type { History } from "./types.ts";

/** Takes each envelope the moment it is appended. It must not throw or run the host's code. */
export interface Sink {
  accept(envelope: Envelope): void;
  sealed?(): void;
  readonly backlog?: Backlog;
}

export interface LogOptions {
  readonly capacity: number;
  readonly clock: Clock;
  readonly report: Report;
  readonly history?: History | undefined;
  /** The last `seq` that `history` already holds. */
  readonly seq?: number | undefined;
}

const SEAL_TIMEOUT_MS = 30_000;

/** The sequence itself: numbers envelopes, keeps the latest, and hands them to readers in order. */
export class Log {
  seq: number;
  sealed = false;
  /** Both lists are replaced and never changed, so a delivery in progress is not disturbed. */
  subscribers: readonly Subscriber[] = [];
  sinks: readonly Sink[] = [];
  /** Callers of `flush` and `ready`, woken whenever a reader advances. */
  readonly progress = new Waiters();
  readonly capacity: number;
  readonly clock: Clock;
  readonly report: Report;
  readonly history: History | undefined;
  readonly ring: Ring;
  #holds = 0;
  readonly #undelivered = new Fifo<Envelope>();
  #afterDelivery: (() => void)[] = [];

  constructor(options: LogOptions) {
    this.capacity = options.capacity;
    this.clock = options.clock;
    this.report = options.report;
    this.history = options.history;
    this.seq = options.seq ?? 0;
    this.ring = new Ring(options.capacity, this.seq);
  }

  append(message: Message, turnId?: string): number | undefined {
    if (this.sealed) return undefined;
    const seq = ++this.seq;
    const at = this.clock.now();
    const envelope: Envelope =
      turnId === undefined ? { seq, at, message } : { seq, at, turn_id: turnId, message };
    this.ring.push(envelope);
    const { sinks } = this;
    for (let i = 0; i < sinks.length; i++) (sinks[i] as Sink).accept(envelope);
    if (this.subscribers.length === 0) return seq;
    if (this.#holds > 0) {
      this.#undelivered.push(envelope);
    } else {
      this.#holds = 1;
      this.#deliver(envelope);
      this.release();
    }
    return seq;
  }

  /** Until the matching `release`, envelopes queue and no handler runs. */
  hold(): void {
    this.#holds++;
  }

  release(): void {
    if (this.#holds === 1) {
      while (this.#undelivered.size > 0) this.#deliver(this.#undelivered.shift() as Envelope);
    }
    if (--this.#holds === 0 && this.#afterDelivery.length > 0) {
      for (const run of this.#afterDelivery.splice(0)) run();
    }
  }

  /** Call it once. */
  seal(): void {
    this.sealed = true;
    this.hold();
    this.#afterDelivery.push(() => {
      for (const sink of this.sinks) sink.sealed?.();
      for (const subscriber of this.subscribers) subscriber.retire();
      this.progress.wake();
    });
    this.release();
  }

  /** The subscribers that a seal at `seq` still waits for. */
  barriersBehind(seq: number): Subscriber[] {
    return this.subscribers.filter((s) => s.barrier && !s.hasHandled(seq));
  }

  /** Resolves once `seq` is handled by every subscriber that is a barrier, and committed. */
  async flush(seq: number, options: WaitOptions = {}): Promise<number> {
    // When a handler calls `flush`, the delivery that it is part of must finish first.
    await undefined;
    const { signal, timeoutMs = SEAL_TIMEOUT_MS } = options;
    let commit: "pending" | "done" | { error: unknown } = this.history ? "pending" : "done";
    const committed = (result: typeof commit): void => {
      commit = result;
      this.progress.wake();
    };
    this.history?.committed().then(
      () => committed("done"),
      (error: unknown) => committed({ error }),
    );
    const behind = (): string[] => [
      ...this.barriersBehind(seq).map((s) => `"${s.name}"`),
      ...(commit === "pending" ? ["the store"] : []),
    ];
    await this.progress.until(
      () => commit !== "pending" && this.barriersBehind(seq).length === 0,
      this.clock,
      { signal, timeoutMs },
      () =>
        new SealboxError(
          "timeout",
          `The seal waited ${timeoutMs} ms, and these are still behind: ${behind().join(", ")}. Raise timeoutMs, or subscribe with barrier: false.`,
        ),
    );
    if (typeof commit === "object") throw (commit as { error: unknown }).error;
    return seq;
  }

  ready(options: WaitOptions = {}): Promise<void> {
    const full = ({ backlog }: { readonly backlog?: Backlog }): boolean => backlog?.full === true;
    return this.progress.until(
      () =>
        this.sealed ||
        !(
          this.subscribers.some(full) ||
          this.sinks.some(full) ||
          (this.history?.uncommitted ?? 0) >= this.capacity
        ),
      this.clock,
      options,
      () => timedOut("the slowest reader to make room", options.timeoutMs),
    );
  }

  #deliver(envelope: Envelope): void {
    const { subscribers } = this;
    for (let i = 0; i < subscribers.length; i++) {
      const subscriber = subscribers[i] as Subscriber;
      if (!subscriber.direct) {
        subscriber.offer(envelope);
        continue;
      }
      try {
        const { handler } = subscriber;
        const result = handler(envelope);
        if (result !== undefined) subscriber.returned(result, envelope.seq);
      } catch (error) {
        this.report(error);
      }
    }
  }
}
