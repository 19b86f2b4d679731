import type { StoppedBy, Todo, WaitingFor } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { defined } from "../util/json.ts";
import { type AgentStatus, type Card, isFinal, NO_TODO } from "./card.ts";
import { Tally } from "./tally.ts";

const NONE: readonly string[] = Object.freeze([]);
const NO_COUNTS = Object.freeze(new Tally().read());
const TIMELINE = 64;

/** One change of an agent's status. Each links to the one before, so that a short-lived agent allocates no array. */
interface Change {
  readonly at: number;
  readonly status: AgentStatus;
  readonly before: Change | undefined;
}

function linked(timeline: Card["timeline"]): Change {
  return timeline.reduce<Change | undefined>(
    (before, [at, status]) => ({ at, status, before }),
    undefined,
  ) as Change;
}

/** One agent's mutable state in the tree. Its immutable card is built from this on the first read after a change. */
export class TreeNode {
  readonly id: string;
  readonly parent: TreeNode | undefined;
  parentId: string;
  type = "agent";
  label: string | undefined;
  status: AgentStatus = "pending";
  /** As its last `waiting` message said. */
  waitingFor: WaitingFor | undefined;
  topics: readonly string[] | undefined;
  needsWorkerFor: string | undefined;
  keptBecause: string | undefined;
  /** Whether it has a request open that blocks it. */
  asking = false;
  detached = false;
  retryOf: string | undefined;
  member: string | undefined;
  tryNumber: number | undefined;
  retriedAs: string | undefined;
  endedSeq: number | undefined;
  budget: Card["budget"];
  tags: Card["tags"];
  latestText: Card["latest_text"];
  todo: Todo = NO_TODO;
  causes: Card["causes"];
  summary = "";
  stoppedBy: StoppedBy | undefined;
  spawnedAt: number;
  startedAt: number | undefined;
  /** The agent ended long enough ago to be dropped, and stays only while its descendants have cards. */
  overdue = false;
  card: Card | undefined;
  /** Its last three actions, which become a list only when a card is built. */
  #oldestAction: string | undefined;
  #middleAction: string | undefined;
  #lastAction: string | undefined;
  #actionList: readonly string[] | undefined = NONE;
  #children: Set<string> | undefined;
  #childList: readonly string[] | undefined;
  #tally: Tally | undefined;
  #latest: Change;
  #changes = 0;

  constructor(id: string, parent: TreeNode | undefined, at: number) {
    this.id = id;
    this.parent = parent;
    this.parentId = parent?.id ?? ROOT;
    this.spawnedAt = at;
    this.#latest = { at, status: "pending", before: undefined };
  }

  get childless(): boolean {
    return !this.#children?.size;
  }

  /** The ids of its ancestors and its own, outermost first, without the host's. */
  get lineage(): string[] {
    const ids: string[] = [];
    for (let each: TreeNode = this; each.parent; each = each.parent) ids.push(each.id);
    return ids.reverse();
  }

  get children(): readonly string[] {
    this.#childList ??= this.#children ? [...this.#children] : NONE;
    return this.#childList;
  }

  setChild(id: string, present: boolean): void {
    this.#children ??= new Set();
    if (present) this.#children.add(id);
    else this.#children.delete(id);
    this.#childList = this.card = undefined;
  }

  countChild(from: AgentStatus | undefined, to: AgentStatus): void {
    this.#tally ??= new Tally();
    this.#tally.move(from, to);
    this.card = undefined;
  }

  addAction(action: string): void {
    this.#oldestAction = this.#middleAction;
    this.#middleAction = this.#lastAction;
    this.#lastAction = action;
    this.#actionList = undefined;
    if (this.latestText && !this.latestText.superseded)
      this.latestText = { ...this.latestText, superseded: true };
  }

  setStatus(status: AgentStatus, at: number): void {
    this.parent?.countChild(this.status, status);
    this.status = status;
    this.#latest = { at, status, before: this.#latest };
    if (++this.#changes % TIMELINE === 0) this.#latest = linked(this.#timeline());
  }

  build(): Card {
    if (this.card) return this.card;
    this.card = defined({
      id: this.id,
      parent_id: this.parentId,
      children: this.children,
      counts: this.#tally?.read() ?? NO_COUNTS,
      type: this.type,
      label: this.label ?? this.id,
      status: this.status,
      waiting_for: this.#waitingFor(),
      waiting_topics: this.#waitingFor() === "event" ? this.topics : undefined,
      kept_because: this.keptBecause,
      needs_worker_for: this.status === "pending" ? this.needsWorkerFor : undefined,
      detached: this.detached,
      retry_of: this.retryOf,
      member: this.member,
      try_number: this.tryNumber,
      retried_as: this.retriedAs,
      recent_actions: this.#actions(),
      latest_text: this.latestText,
      todo: this.todo,
      causes: this.causes,
      summary: this.summary,
      stopped_by: this.stoppedBy,
      budget: this.budget,
      tags: this.tags,
      spawned_at: this.spawnedAt,
      started_at: this.startedAt,
      ended_at: isFinal(this.status) ? this.#latest.at : undefined,
      ended_seq: this.endedSeq,
      timeline: this.#timeline(),
    });
    return this.card;
  }

  restore(card: Card): void {
    this.parentId = card.parent_id;
    this.type = card.type;
    this.label = card.label;
    this.status = card.status;
    this.waitingFor = card.waiting_for === "person" ? undefined : card.waiting_for;
    this.topics = card.waiting_topics;
    this.keptBecause = card.kept_because;
    this.needsWorkerFor = card.needs_worker_for;
    this.detached = card.detached;
    this.retryOf = card.retry_of;
    this.member = card.member;
    this.tryNumber = card.try_number;
    this.retriedAs = card.retried_as;
    this.endedSeq = card.ended_seq;
    this.budget = card.budget;
    this.tags = card.tags;
    for (const action of card.recent_actions) this.addAction(action);
    this.latestText = card.latest_text;
    this.todo = card.todo;
    this.causes = card.causes;
    this.summary = card.summary;
    this.stoppedBy = card.stopped_by;
    this.startedAt = card.started_at;
    this.#tally = new Tally(card.counts);
    this.#latest = linked(card.timeline);
  }

  #actions(): readonly string[] {
    this.#actionList ??= [this.#oldestAction, this.#middleAction, this.#lastAction].filter(
      (each) => each !== undefined,
    );
    return this.#actionList;
  }

  #waitingFor(): WaitingFor | undefined {
    if (isFinal(this.status)) return undefined;
    return this.asking && this.waitingFor !== "budget" ? "person" : this.waitingFor;
  }

  #timeline(): Card["timeline"] {
    const pairs: [number, AgentStatus][] = [];
    for (let each: Change | undefined = this.#latest; each && pairs.length < TIMELINE; each = each.before)
      pairs.push([each.at, each.status]);
    return pairs.reverse();
  }
}
