import { handled } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { timedOut } from "../../util/wait.ts";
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
export function stream<T, Item = T>(
  agent: Agent,
  source: Source<T>,
  options: WaitOptions,
  present: (item: T) => Item = (item) => item as never,
): AsyncIterableIterator<Item> {
  const waiting = new Set<() => void>();
  let close: (() => void) | undefined;
  let over = false;
  const finish = (): IteratorReturnResult<undefined> => {
    if (!over) close?.();
    over = true;
    for (const changed of waiting) changed();
    return { done: true, value: undefined };
  };
  const listen = (changed: () => void): (() => void) => {
    const unlisten = source.listen(changed);
    waiting.add(changed);
    return () => {
      waiting.delete(changed);
      unlisten();
    };
  };
  const take = async (call: Call | undefined): Promise<T | undefined> => {
    const limits: WaitLimits = call?.limit(options) ?? options;
    const { timeoutAt = Infinity } = limits;
    while (!over) {
      const at = source.cameAt?.();
      const turn = at === undefined ? undefined : agent.session.overdue.turn(Math.min(at, timeoutAt), limits);
      if (turn) await turn;
      // A loop that an earlier try of the body left open takes nothing more.
      if (over || call?.frame?.ended) break;
      if ((at ?? 0) > timeoutAt) throw timedOut(source.what, options.timeoutMs);
      const item = source.take(call);
      if (item === END) break;
      if (item !== undefined) return item;
      await wait<void>(agent, { ...source, dueAt: Infinity, listen, whenAbandoned() {} }, limits);
    }
    return undefined;
  };
  const next = async (): Promise<IteratorResult<Item>> => {
    try {
      if (over) return finish();
      close ??= source.open();
      const item = await perform(agent, Object.assign(source.operation(), limitsOf(options)), take);
      return item === undefined ? finish() : { done: false, value: present(item) };
    } catch (error) {
      // A loop that throws does not call `return`. Calling `next` again opens the source anew.
      if (!over) close?.();
      close = undefined;
      throw error;
    }
  };
  return {
    next: () => handled(next()),
    return: async () => finish(),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

/** For `Operation.again`: a retry of the agent goes on where an iteration had ended. */
export const ifOver = (ending: CallEnd): boolean => "value" in ending && ending.value === undefined;
