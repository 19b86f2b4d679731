import PQueue from "p-queue";
import { noop } from "../../../util/errors.ts";
import { LinkedQueue, type QueueNode } from "../../../util/linked-queue.ts";

/** Without an id, p-queue makes one for each task. */
const TASK_OPTIONS = { id: "" };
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
  }
}

/**
 * The `concurrency` limit: an agent needs a slot to run its body. Each slot that is taken is a running task of p-queue.
 * Tickets wait outside it, because a waiting task weighs about as much as an agent, and takes linear time to withdraw.
 */
export class Slots {
  /** `undefined` when there is a slot for every agent that can be live. */
  readonly #limit: number | undefined;
  #tasks: PQueue | undefined;
  readonly #urgent = new LinkedQueue<Ticket>();
  readonly #normal = new LinkedQueue<Ticket>();
  #adding = false;

  constructor(concurrency: number, maxAgents: number) {
    this.#limit = concurrency < maxAgents ? concurrency : undefined;
  }

  get queued(): number {
    return this.#urgent.size + this.#normal.size;
  }

  /** `granted` may be called before this returns. */
  take(ticket: Ticket, granted: () => void): void {
    if (this.#limit) {
      this.#tasks ??= new PQueue({ concurrency: this.#limit });
      ticket.queue(ticket.urgent ? this.#urgent : this.#normal, granted);
      this.#addTasks();
    } else {
      ticket.grant(noop);
      granted();
    }
  }

  /** Resolves once the ticket has its slot. */
  whenGranted(ticket: Ticket): Promise<void> {
    if (this.#limit) return new Promise((granted) => this.take(ticket, granted));
    ticket.grant(noop);
    return GRANTED;
  }

  /** Adds tasks until every ticket has one, or one task has to wait. A task that starts at once calls this again. */
  #addTasks(): void {
    if (this.#adding) return;
    this.#adding = true;
    while (this.queued > 0 && this.#tasks?.size === 0) void this.#tasks.add(this.#holdSlot, TASK_OPTIONS);
    this.#adding = false;
  }

  /** Gives a slot to the first ticket, if one still waits. */
  readonly #holdSlot = (): Promise<void> =>
    new Promise((free) => {
      const ticket = this.#urgent.shift() ?? this.#normal.shift();
      if (ticket) ticket.grant(free);
      else free();
      this.#addTasks();
    });
}
