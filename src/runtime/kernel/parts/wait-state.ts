import type { WaitingFor } from "../../../mailbox/schema.ts";
import { type Slots, Ticket } from "./slots.ts";

export interface OpenWait {
  readonly waitingFor: WaitingFor | undefined;
  /** The topic of the event that it waits for. */
  readonly topic: string | undefined;
  /** Set if a resume finds this wait again: when it ends by itself, or `Infinity`. */
  readonly dueAt: number | undefined;
  /**
   * For a wait in a `receive()` loop: how many tools and steps the agent had begun when the loop opened.
   * One that began later runs beside the loop, and the wait does not block the agent meanwhile.
   */
  readonly workBefore: number | undefined;
  /** Ends the wait because its agent stopped or ended. */
  abandon(): void;
  /** Forgets the wait, which then never returns. */
  drop(): void;
}

const NO_WAITS: ReadonlySet<OpenWait> = new Set();

/** An agent's open waits, its running tools and steps, and its slot, which it gives up whenever a wait blocks it. */
export class WaitState {
  #open: Set<OpenWait> | undefined;
  /** How many of the open waits block the agent whatever else it does. */
  #blocking = 0;
  #workBegun = 0;
  /** The numbers of the running tools and steps, in the order in which they began. */
  #work: number[] | undefined;
  #ticket: Ticket | undefined;
  /** What goes on once the agent has a slot again: a wait that is over, or work that is to begin. */
  #onSlot: Set<() => void> | undefined;

  get open(): ReadonlySet<OpenWait> {
    return this.#open ?? NO_WAITS;
  }

  /** Whether an open wait keeps the agent from working. */
  get blocked(): boolean {
    if (this.#blocking > 0 || !this.#open?.size) return this.#blocking > 0;
    const latest = this.#work?.at(-1) ?? 0;
    for (const { workBefore } of this.#open) if (latest <= (workBefore as number)) return true;
    return false;
  }

  /** When the first of its waits ends by itself. `undefined` if none blocks it, or a resume would not find one again. */
  get dueAt(): number | undefined {
    if (!this.blocked) return undefined;
    let first = Infinity;
    for (const { dueAt } of this.open) {
      if (dueAt === undefined) return undefined;
      first = Math.min(first, dueAt);
    }
    return first;
  }

  /** Whether it is blocked, or has no slot yet to go on with. */
  get waiting(): boolean {
    return this.#onSlot !== undefined || this.blocked;
  }

  /** Its slot, or its place in the queue for one. */
  get ticket(): Ticket | undefined {
    return this.#ticket;
  }

  /** How many of its tools and steps are running. */
  get running(): number {
    return this.#work?.length ?? 0;
  }

  get workBegun(): number {
    return this.#workBegun;
  }

  /** The number of the running tool or step that began first, or `Infinity`. */
  get oldestWork(): number {
    return this.#work?.[0] ?? Infinity;
  }

  begin(wait: OpenWait): void {
    this.#open ??= new Set();
    this.#open.add(wait);
    if (wait.workBefore === undefined) this.#blocking++;
  }

  /** Returns whether the wait was still open. */
  end(wait: OpenWait): boolean {
    if (!this.#open?.delete(wait)) return false;
    if (wait.workBefore === undefined) this.#blocking--;
    return true;
  }

  abandonAll(): void {
    if (this.#open) for (const wait of this.#open) wait.abandon();
  }

  dropAll(): void {
    if (this.#open) for (const wait of this.#open) wait.drop();
  }

  /** Counts a tool or step as running, and gives the number to end it with. */
  beginWork(): number {
    this.#work ??= [];
    this.#work.push(++this.#workBegun);
    return this.#workBegun;
  }

  endWork(number: number): void {
    this.#work?.splice(this.#work.lastIndexOf(number), 1);
  }

  /** Queues for the slot that a body starts with. Resolves once it has it. */
  takeSlot(slots: Slots): Promise<void> {
    this.#ticket = new Ticket(false);
    return slots.whenGranted(this.#ticket);
  }

  /** Queues for a slot after a wait, ahead of agents that have yet to start, and then calls `next`. */
  retakeSlot(slots: Slots, next: () => void): void {
    this.#onSlot ??= new Set();
    this.#onSlot.add(next);
    if (this.#ticket) return;
    this.#ticket = new Ticket(true);
    slots.take(this.#ticket, () => this.#proceed());
  }

  /** Calls `next` now if it is waiting in `retakeSlot`. The agent keeps its place in the queue. */
  proceedWithoutSlot(next: () => void): void {
    if (!this.#onSlot?.delete(next)) return;
    if (this.#onSlot.size === 0) this.#onSlot = undefined;
    next();
  }

  /** Gives up the slot, or the place in the queue. What was only short of a slot goes on. */
  releaseSlot(): void {
    const ticket = this.#ticket;
    this.#ticket = undefined;
    ticket?.release();
    this.#proceed();
  }

  #proceed(): void {
    const onSlot = this.#onSlot;
    this.#onSlot = undefined;
    if (onSlot) for (const next of onSlot) next();
  }
}
