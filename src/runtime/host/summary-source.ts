import type { Envelope } from "../../mailbox/schema.ts";
import { blocks } from "../../views/requests.ts";
import { type Custody, type StoredSummary, SummaryFold, unfinishedState } from "../../views/summary.ts";
import type { Folds } from "../../views/views.ts";
import type { NextDue } from "./next-due.ts";
import type { SessionPart } from "./partial.ts";

/** The stored summary less the requests that were settled, for a session of which only those are in memory. */
function afterAnswers({ summary, requests, blocking, folds }: SessionPart, custody: Custody): StoredSummary {
  const settled = requests.filter(({ id }) => !folds.requests.pending.has(id));
  const settledIds = new Set(settled.map(({ id }) => id));
  const askers = new Set(settled.filter(blocks).map(({ agent_id }) => agent_id));
  for (const { id, agent_id } of blocking) if (!settledIds.has(id)) askers.delete(agent_id);
  // Only the agents that a worker let go of still count as waiting. Any others are interrupted, and stay so.
  const freed = Math.min(askers.size, summary.counts.waiting);
  const { waiting, running } = summary.counts;
  const next = {
    ...summary,
    counts: { ...summary.counts, waiting: waiting - freed, running: running + freed },
    pending: summary.pending - settled.length,
    notifications: summary.notifications - settled.filter(({ kind }) => kind === "notification").length,
  };
  return {
    ...next,
    state: next.unfinished === undefined ? next.state : unfinishedState(next, custody),
    expires_at: next.pending > 0 ? next.expires_at : undefined,
  };
}

/** The folds give the same `counts` and `spend` for as long as those have not changed. */
function isSame(a: StoredSummary, b: StoredSummary): boolean {
  for (const field in a)
    if (a[field as keyof StoredSummary] !== b[field as keyof StoredSummary]) return false;
  return true;
}

/** Gives a committer the summary to write with each commit. */
export class SummarySource {
  readonly #from: SummaryFold | SessionPart;
  readonly #nextDue: NextDue;
  readonly #temporary: boolean;
  #last: StoredSummary | undefined;

  constructor(folds: Folds, part: SessionPart | undefined, nextDue: NextDue, temporary: boolean) {
    this.#from = part ?? new SummaryFold(folds);
    this.#nextDue = nextDue;
    this.#temporary = temporary;
  }

  accept(envelope: Envelope): void {
    if (this.#from instanceof SummaryFold) this.#from.accept(envelope);
  }

  /** `undefined` if it is the same as the last that it gave. `leaving` is for the owner's last commit. */
  change(leaving: boolean, dueAt: number | null): StoredSummary | undefined {
    const custody = {
      held: !leaving && !this.#temporary && !this.#nextDue.needsNoOwner,
      workers: this.#nextDue.workers === "active",
      due: dueAt !== null,
    };
    const from = this.#from;
    const summary = from instanceof SummaryFold ? from.read(custody) : afterAnswers(from, custody);
    if (this.#last && isSame(summary, this.#last)) return undefined;
    this.#last = summary;
    return summary;
  }
}
