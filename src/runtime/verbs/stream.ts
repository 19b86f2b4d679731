import { handled, noop } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { timedOut, Waiters } from "../../util/wait.ts";
import type { Call } from "../journal/call.ts";
import type { CallEnd, Operation } from "../journal/entry.ts";
import { limitsOf } from "../journal/entry.ts";
import { perform } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import type { WaitLimits, WaitSpec } from "../kernel/waits.ts";
import { wait } from "../kernel/waits.ts";

export const END: unique symbol = Symbol("end");

export interface Source<T> extends Pick<WaitSpec<T>, "what" | "waitingFor" | "workBefore"> {
  /** What each wait for the next item is in the journal. It gives `undefined` at the end. */
  operation(): Operation;
  /** Called before the first item is asked for. Returns what to call when the iteration is over. */
  open(): () => void;
  /** When the item that `take` would give came, if it has a time of its own. */
  cameAt?(): number | undefined;
  /** The next item, `undefined` if there is none yet, or `END`. */
  take(call: Call | undefined): T | undefined | typeof END | Promise<T>;
  listen(changed: () => void): () => void;
}

/** An iterator whose waits free the agent's slot. An item is taken only as it is returned, so none is lost. */
export class Stream<T, Item = T> implements AsyncIterableIterator<Item> {
  readonly #agent: Agent;
  readonly #source: Source<T>;
  readonly #options: WaitOptions;
  readonly #present: ((item: T) => Item) | undefined;
  /** The calls of `next` that wait, which the end of the iteration wakes. */
  readonly #waiting = new Waiters();
  #close: (() => void) | undefined;
  #over = false;

  constructor(agent: Agent, source: Source<T>, options: WaitOptions, present?: (item: T) => Item) {
    this.#agent = agent;
    this.#source = source;
    this.#options = options;
    this.#present = present;
  }

  readonly next = (): Promise<IteratorResult<Item>> => handled(this.#next());

  readonly return = async (): Promise<IteratorResult<Item>> => this.#finish();

  [Symbol.asyncIterator](): this {
    return this;
  }

  async #next(): Promise<IteratorResult<Item>> {
    try {
      if (this.#over) return this.#finish();
      this.#close ??= this.#source.open();
      const op = this.#source.operation();
      if (this.#options.signal || this.#options.timeoutMs !== undefined)
        Object.assign(op, limitsOf(this.#options));
      const item = await perform(this.#agent, op, (call) => this.#take(call));
      if (item === undefined) return this.#finish();
      return { done: false, value: this.#present ? this.#present(item) : (item as Item) };
    } catch (error) {
      // A loop that throws does not call `return`. Calling `next` again opens the source anew.
      if (!this.#over) this.#close?.();
      this.#close = undefined;
      throw error;
    }
  }

  async #take(call: Call | undefined): Promise<T | undefined> {
    const agent = this.#agent;
    const source = this.#source;
    const limits: WaitLimits = call?.limit(this.#options) ?? this.#options;
    const { timeoutAt = Infinity } = limits;
    while (!this.#over) {
      const at = source.cameAt?.();
      const turn = at === undefined ? undefined : agent.session.overdue.turn(Math.min(at, timeoutAt), limits);
      if (turn) await turn;
      // A loop that an earlier try of the body left open takes nothing more.
      if (this.#over || call?.frame?.ended) break;
      if ((at ?? 0) > timeoutAt) throw timedOut(source.what, limits.timeoutMs);
      const item = source.take(call);
      if (item === END) break;
      if (item !== undefined) return item;
      await this.#change(limits);
    }
    return undefined;
  }

  /** Waits until the source may have an item, or the iteration is over. */
  #change(limits: WaitLimits): Promise<void> {
    const { what, waitingFor, workBefore } = this.#source;
    const listen = (changed: () => void): (() => void) => {
      const unlisten = this.#source.listen(changed);
      const remove = this.#waiting.add(changed);
      return () => {
        remove();
        unlisten();
      };
    };
    const spec = { what, waitingFor, workBefore, dueAt: Infinity, listen, whenAbandoned: noop };
    return wait<void>(this.#agent, spec, limits);
  }

  #finish(): IteratorReturnResult<undefined> {
    if (!this.#over) this.#close?.();
    this.#over = true;
    this.#waiting.wake();
    return { done: true, value: undefined };
  }
}

/** For `Operation.again`: a retry of the agent goes on where an iteration had ended. */
export const ifOver = (ending: CallEnd): boolean => "value" in ending && ending.value === undefined;
