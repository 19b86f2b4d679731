import type { StoppedBy, Todo } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { defined } from "../util/json.ts";
import { type AgentStatus, type Card, isFinal, NO_TODO, noCounts, type StatusCounts } from "./card.ts";

const NONE: readonly string[] = Object.freeze([]);
const NO_COUNTS: StatusCounts = Object.freeze(noCounts());
const TIMELINE = 64;

/** The changing facts behind one card. The card is built from them when someone reads it. */
export class TreeNode {
  readonly id: string;
  readonly parent: TreeNode | undefined;
  parentId: string;
  type = "agent";
  label: string | undefined;
  status: AgentStatus = "pending";
  detached = false;
  budget: Card["budget"];
  actions = NONE;
  todo: Todo = NO_TODO;
  summary = "";
  stoppedBy: StoppedBy | undefined;
  spawnedAt: number;
  startedAt: number | undefined;
  /** Old enough to drop, and kept only for the cards below it. */
  overdue = false;
  card: Card | undefined;
  #children: Set<string> | undefined;
  #childList: readonly string[] | undefined;
  #counts: Record<AgentStatus, number> | undefined;
  #countsCopy: StatusCounts | undefined;
  /** Times and statuses in turn, which costs one array and not one for each change. */
  #changes: (number | AgentStatus)[];

  constructor(id: string, parent: TreeNode | undefined, at: number) {
    this.id = id;
    this.parent = parent;
    this.parentId = parent?.id ?? ROOT;
    this.spawnedAt = at;
    this.#changes = [at, "pending"];
  }

  get childless(): boolean {
    return !this.#children?.size;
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
    this.#counts ??= noCounts();
    if (from) this.#counts[from]--;
    this.#counts[to]++;
    this.#countsCopy = this.card = undefined;
  }

  setStatus(status: AgentStatus, at: number): void {
    this.parent?.countChild(this.status, status);
    this.status = status;
    // `push` would reserve room for many more changes than a short agent has.
    this.#changes = this.#changes.slice(2 - 2 * TIMELINE).concat(at, status);
  }

  build(): Card {
    if (this.card) return this.card;
    const changes = this.#changes;
    this.#countsCopy ??= this.#counts ? { ...this.#counts } : NO_COUNTS;
    this.card = defined({
      id: this.id,
      parent_id: this.parentId,
      children: this.children,
      counts: this.#countsCopy,
      type: this.type,
      label: this.label ?? this.id,
      status: this.status,
      detached: this.detached,
      recent_actions: this.actions,
      todo: this.todo,
      summary: this.summary,
      stopped_by: this.stoppedBy,
      budget: this.budget,
      spawned_at: this.spawnedAt,
      started_at: this.startedAt,
      ended_at: isFinal(this.status) ? (changes.at(-2) as number) : undefined,
      timeline: Array.from(
        { length: changes.length / 2 },
        (_, i) => [changes[2 * i] as number, changes[2 * i + 1] as AgentStatus] as const,
      ),
    });
    return this.card;
  }

  restore(card: Card): void {
    this.parentId = card.parent_id;
    this.type = card.type;
    this.label = card.label;
    this.status = card.status;
    this.detached = card.detached;
    this.budget = card.budget;
    this.actions = card.recent_actions;
    this.todo = card.todo;
    this.summary = card.summary;
    this.stoppedBy = card.stopped_by;
    this.startedAt = card.started_at;
    this.#counts = { ...card.counts };
    this.#changes = card.timeline.flat();
  }
}
