import { noop } from "../../../util/errors.ts";
import { LinkedQueue, type QueueNode } from "../../../util/linked-queue.ts";

const GRANTED = Promise.resolve();

/** A place in the queue for a slot, and then the slot. */
export class Ticket {
  /** It goes ahead of agents that have yet to start. */
  readonly urgent: boolean;
  #place: QueueNode<Ticket> | undefined;
  #onGranted: () => void = noop;
  #free: (() => void) | undefined;

  constructor(urgent: boolean) {
    this.urgent = urgent;
  }

  get granted(): boolean {
    return this.#free !== undefined;
  }

  queue(queue: LinkedQueue<Ticket>, onGranted: () => void): void {
    this.#place = queue.push(this);
    this.#onGranted = onGranted;
  }

  grant(free: () => void): void {
    const onGranted = this.#onGranted;
    this.#place = undefined;
    this.#onGranted = noop;
    this.#free = free;
    onGranted();
  }

  /** Frees the slot, or leaves the queue. */
  release(): void {
    this.#place?.queue?.remove(this.#place);
    this.#free?.();
    this.#free &&= noop;
  }
}

/** The `concurrency` limit: an agent needs a slot to run its body. */
export class Slots {
  #free: number;
  readonly #urgent = new LinkedQueue<Ticket>();
  readonly #normal = new LinkedQueue<Ticket>();

  constructor(concurrency: number, maxAgents: number) {
    this.#free = concurrency < maxAgents ? concurrency : Infinity;
  }

  get queued(): number {
    return this.#urgent.size + this.#normal.size;
  }

  /** `granted` may be called before this returns. */
  take(ticket: Ticket, granted: () => void): void {
    if (this.#grant(ticket)) granted();
    else ticket.queue(ticket.urgent ? this.#urgent : this.#normal, granted);
  }

  /** Resolves once the ticket has its slot. */
  whenGranted(ticket: Ticket): Promise<void> {
    return this.#grant(ticket) ? GRANTED : new Promise((granted) => this.take(ticket, granted));
  }

  #grant(ticket: Ticket): boolean {
    if (this.#free === 0) return false;
    this.#free--;
    ticket.grant(this.#release);
    return true;
  }

  /** The next ticket gets the slot in a later microtask, so that no agent goes on in the middle of another's change. */
  readonly #release = (): void => {
    if (this.queued === 0) this.#free++;
    else void GRANTED.then(this.#passOn);
  };

  readonly #passOn = (): void => {
    const next = this.#urgent.shift() ?? this.#normal.shift();
    if (next) next.grant(this.#release);
    else this.#free++;
  };
}
