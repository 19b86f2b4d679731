import { isDeepStrictEqual } from "node:util";
import type { Call } from "../../runtime/journal/call.ts";
import type { CallEnd } from "../../runtime/journal/entry.ts";
import { storableResult, unwrap } from "../../runtime/journal/results.ts";
import type { Agent } from "../../runtime/kernel/agent.ts";
import { messageOf } from "../../util/errors.ts";
import { restoreValue } from "../../util/stored-value.ts";
import { callInWords } from "./unreached.ts";

export interface Ended {
  /** Its place among the functions that ended. */
  readonly index: number;
  readonly agent: string;
  readonly call: string;
  /** None for a value that cannot be copied. */
  readonly ending: CallEnd | undefined;
}

/** A copy, since the body may change what it gets. */
function copyOf(agent: Agent, ending: CallEnd): CallEnd | undefined {
  if ("error" in ending) return ending;
  try {
    return { value: structuredClone(restoreValue(storableResult(agent, ending.value, "The result"))) };
  } catch {
    return undefined;
  }
}

const comparable = ({ ending }: Ended): unknown =>
  ending && "error" in ending ? messageOf(ending.error) : ending;

/**
 * How the functions of one run's steps and tools ended. Their answers and their speed may change from run to run, so a
 * later run is given the endings of the `first`, in the same order.
 */
export class Endings {
  /** By label, what the functions themselves gave. */
  readonly own = new Map<string, Ended>();
  readonly #first: Endings | undefined;
  readonly #labels = new Map<string, string>();
  readonly #counts = new Map<string, number>();
  /** The functions that ended sooner than in the first run, and wait for their turn, by their place in that run. */
  readonly #early = new Map<number, () => void>();
  #next = 0;

  constructor(first?: Endings) {
    this.#first = first;
  }

  /** The same for one try of one call in every run, however often its function begins again. */
  labelOf({ key, entry, journal }: Call): string {
    const oneTry = `${key} ${entry.failures} ${journal.agent.tryBeganSeq}`;
    if (!this.#labels.has(oneTry)) {
      const count = (this.#counts.get(entry.is) ?? 0) + 1;
      this.#counts.set(entry.is, count);
      this.#labels.set(oneTry, `${entry.is} ${count}`);
    }
    return this.#labels.get(oneTry) as string;
  }

  /** Gives what the call is to get. */
  async settle(label: string, { entry, journal: { agent } }: Call, ending: CallEnd): Promise<unknown> {
    this.own.set(label, {
      index: this.own.size,
      agent: agent.id,
      call: callInWords(entry),
      ending: copyOf(agent, ending),
    });
    if (!this.#first) return unwrap(ending);
    const first = this.#first.own.get(label);
    // One that had not ended when the first run was over comes after all that had.
    const index = first?.index ?? this.#first.own.size + this.own.size;
    if (index > this.#next) await new Promise<void>((go) => this.#early.set(index, go));
    this.#early.delete(index);
    this.#next = Math.max(this.#next, index + 1);
    setImmediate(() => this.#early.get(this.#next)?.());
    return unwrap((first?.ending && copyOf(agent, first.ending)) ?? ending);
  }

  /** Whether a function has ended, and waits for its turn. */
  get isWaiting(): boolean {
    return this.#early.size > 0;
  }

  /** For when nothing else goes on: lets the first function end that waits for its turn. Returns whether there was one. */
  stopWaiting(): boolean {
    const go = this.#early.get(Math.min(...this.#early.keys()));
    go?.();
    return go !== undefined;
  }

  /** Whether the function gave something else than in the first run. */
  differs(label: string): boolean {
    const [first, own] = [this.#first?.own.get(label), this.own.get(label)];
    return first !== undefined && own !== undefined && !isDeepStrictEqual(comparable(first), comparable(own));
  }
}
