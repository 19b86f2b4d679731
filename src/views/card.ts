import type { ErrorInfo } from "../mailbox/record-schema.ts";
import type { MessageOf, StoppedBy, Tags, Todo, TodoItem, WaitingFor } from "../mailbox/schema.ts";
import type { LatestText } from "./latest-text.ts";
import type { View } from "./listeners.ts";

export const STATUSES = [
  "pending",
  "running",
  "waiting",
  "interrupted",
  "completed",
  "failed",
  "cancelled",
] as const;

/** `waiting` means waiting for a person: for an answer, or for a budget to be raised. */
export type AgentStatus = (typeof STATUSES)[number];
export type StatusCounts = Readonly<Record<AgentStatus, number>>;

export interface Card {
  readonly id: string;
  readonly parent_id: string;
  /** The children whose cards are in memory, in the order they were spawned. */
  readonly children: readonly string[];
  /** All its children by status, those whose cards were dropped too. */
  readonly counts: StatusCounts;
  readonly type: string;
  readonly label: string;
  readonly status: AgentStatus;
  /** What it waits for, or waited for when it was interrupted. */
  readonly waiting_for?: WaitingFor;
  /** The topics of the events that it waits for. */
  readonly waiting_topics?: readonly string[];
  /** Why its worker keeps the session in memory although the agent only waits. */
  readonly kept_because?: string;
  /** While it is `pending`, and no worker has taken it: the name that one must know. */
  readonly needs_worker_for?: string;
  readonly detached: boolean;
  /** The agent that it is a retry of. */
  readonly retry_of?: string;
  /** Its name in its parent's team, if it is a member. */
  readonly member?: string;
  /** For a retry: 2 for the first, 3 for the next. */
  readonly try_number?: number;
  /** The agent that is its retry. */
  readonly retried_as?: string;
  /** The last three progress texts and tool calls, oldest first. */
  readonly recent_actions: readonly string[];
  /** Once it has streamed some. */
  readonly latest_text?: LatestText;
  readonly todo: Todo;
  /** Its result, its error, or why it was cancelled or parked. Empty until then. */
  readonly summary: string;
  /** What led to its error, nearest first, if that has a cause. */
  readonly causes?: readonly ErrorInfo[];
  readonly stopped_by?: StoppedBy;
  readonly budget?: MessageOf<"child_spawned">["budget"];
  /** Its own and those that it inherits. */
  readonly tags?: Tags;
  readonly spawned_at: number;
  readonly started_at?: number;
  readonly ended_at?: number;
  /** The `seq` of the message that ended it, which orders agents that ended in the same millisecond. */
  readonly ended_seq?: number;
  /** Its latest 64 changes of status, as pairs of time and status. */
  readonly timeline: readonly (readonly [number, AgentStatus])[];
}

export interface TreeSnapshot {
  readonly roots: readonly string[];
  /** Every card, parents before their children. */
  readonly agents: readonly Card[];
  readonly counts: StatusCounts;
}

export interface TreeView extends View<TreeSnapshot> {
  get(id: string): Card | undefined;
  /** An agent's children without building its card. By default the host's. */
  children(id?: string): readonly string[];
  status(id: string): AgentStatus | undefined;
  /** All agents by status, those whose cards were dropped too. */
  counts(): StatusCounts;
}

export const NO_TODO: Todo = Object.freeze({ items: [], completion_pct: 0, in_progress_id: null });

/** Cancelled items count as done. */
export function countDone(items: readonly TodoItem[]): number {
  return items.filter(({ status }) => status === "completed" || status === "cancelled").length;
}

export function isFinal(status: AgentStatus): boolean {
  return status === "completed" || status === "failed" || status === "cancelled";
}
