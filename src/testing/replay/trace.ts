import { inspect, isDeepStrictEqual } from "node:util";
import type { CallEnd } from "../../runtime/journal/entry.ts";
import { messageOf } from "../../util/errors.ts";
import { canonicalJson } from "../../util/json.ts";
import { clip } from "../../util/text.ts";

/** Something that an agent did: a call, a report or a reply. */
interface Fact {
  readonly agent: string;
  readonly what: string;
  readonly detail: unknown;
}

export const show = (value: unknown): string =>
  clip(inspect(value, { depth: 6, breakLength: Infinity, compact: true }), 400);

export const endingInWords = (ending: CallEnd | undefined): string =>
  !ending
    ? "still waits"
    : "error" in ending
      ? `throws ${show(messageOf(ending.error))}`
      : `returns ${show(ending.value)}`;

const inWords = ({ what, detail }: Fact): string =>
  detail === undefined ? what : `${what} with ${show(detail)}`;

/** What the agents of one run did. Parallel branches may come in any order, so facts are counted, and not lined up. */
export class Trace {
  readonly #facts: (Fact & { readonly key: string })[] = [];
  readonly #endings = new Map<string, CallEnd>();

  /** `detail` is JSON. */
  add(agent: string, what: string, detail?: unknown): void {
    const key = canonicalJson([agent, what, detail]);
    this.#facts.push({ agent, what, detail: detail === undefined ? detail : JSON.parse(key)[2], key });
  }

  end(agent: string, ending: CallEnd): void {
    this.#endings.set(agent, ending);
  }

  /** The first way in which a run that was let go differs from this one, in words. */
  differenceTo(other: Trace): string | undefined {
    const [missing, extra] = [this.#beyond(other), other.#beyond(this)];
    const [first] = extra;
    if (first) {
      const unbroken = missing.find(({ agent }) => agent === first.agent);
      const again = this.#facts.some(({ key }) => key === first.key);
      const instead = unbroken
        ? `in place of ${inWords(unbroken)}`
        : again
          ? "once more than without one"
          : "which it does not without one";
      return `With a replay, agent "${first.agent}" makes ${inWords(first)}, ${instead}.`;
    }
    if (missing[0]) return `With a replay, agent "${missing[0].agent}" leaves out ${inWords(missing[0])}.`;
    for (const agent of new Set([...this.#endings.keys(), ...other.#endings.keys()])) {
      const [unbroken, letGo] = [this.#endings.get(agent), other.#endings.get(agent)];
      const same =
        unbroken && letGo && "error" in unbroken
          ? endingInWords(unbroken) === endingInWords(letGo)
          : isDeepStrictEqual(unbroken, letGo);
      if (!same)
        return `Without a replay, agent "${agent}" ${endingInWords(unbroken)}. With one, it ${endingInWords(letGo)}.`;
    }
    return undefined;
  }

  /** Its facts that the other lacks, or has less often. */
  #beyond(other: Trace): (Fact & { readonly key: string })[] {
    const counts = new Map<string, number>();
    for (const { key } of other.#facts) counts.set(key, (counts.get(key) ?? 0) + 1);
    return this.#facts.filter(({ key }) => {
      const left = counts.get(key) ?? 0;
      counts.set(key, left - 1);
      return left <= 0;
    });
  }
}
