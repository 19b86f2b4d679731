import type { Call } from "../../runtime/journal/call.ts";
import type { Entry, Operation } from "../../runtime/journal/entry.ts";
import type { Frame } from "../../runtime/journal/frame.ts";
import { isOld } from "../../runtime/journal/old-keys.ts";

/** Calls that only look something up. A body that leaves one out loses nothing. */
const LOOKUPS = new Set(["budget", "ready", "agent", "mail list", "get request", "list requests"]);

const WITHOUT_NAME: Readonly<Record<string, string>> = {
  mail: "a wait for mail",
  take: "a takeMail",
  outcome: "a wait for an outcome",
};

export const isLookup = ({ kind }: Pick<Operation, "kind">): boolean => LOOKUPS.has(kind);

/** Such as `the tool "Charge"`, or `a sleep`. */
export function callInWords({ kind, name, id }: Pick<Operation, "kind" | "name" | "id">): string {
  const known = name ?? id;
  if (known === undefined) return WITHOUT_NAME[kind] ?? `a ${kind}`;
  if (kind === "wait" || kind === "result") return `the wait for "${known}"`;
  return `the ${kind}${kind === "send" || kind === "reply" ? " to" : ""} "${known}"`;
}

/** The recorded calls that a run of a body has yet to come to. Make it as the body begins. */
export class Unreached {
  readonly #frame: Frame;
  readonly #expected = new Set<Call>();

  constructor(frame: Frame) {
    this.#frame = frame;
    const recorded = frame.replay?.unreachedOfRound ?? [];
    const places = new Set(recorded.map(({ entry }) => entry.result?.seq));
    for (const call of recorded) {
      const { entry } = call;
      if (entry.replaced || isOld(entry) || (entry.seq ?? 0) < frame.agent.tryBeganSeq) continue;
      // It followed a result that could not be kept, so no replay comes to it without running that call again.
      if (entry.after !== undefined && !places.has(entry.after)) break;
      if (!isLookup(entry)) this.#expected.add(call);
    }
  }

  get entries(): Entry[] {
    return [...this.#expected].map(({ entry }) => entry);
  }

  /** Whether the first of them came after an await outside `ctx`, which the body may be in now. */
  get mayStillCome(): boolean {
    const [first] = this.#expected;
    return first?.entry.late !== undefined && (first.entry.after ?? 0) <= this.#frame.order.handed;
  }

  reach(call: Call): void {
    this.#expected.delete(call);
  }
}
