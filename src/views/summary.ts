import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";
import { clip } from "../util/text.ts";
import { isFinal, type StatusCounts } from "./card.ts";
import type { Spend } from "./spend.ts";
import type { Folds } from "./views.ts";

const MAX_LABEL = 200;

export const SESSION_STATUSES = [
  "running",
  "waiting",
  "scheduled",
  "idle",
  "died",
  "interrupted",
  "completed",
  "failed",
  "cancelled",
  "empty",
] as const;

/**
 * `waiting`: for a person. `scheduled`: left to workers, which take it when something is due. `idle`: open, with
 * every agent ended. `died`: its process ended in the middle of its work. An ended session has the status of
 * its last top-level agent.
 */
export type SessionStatus = (typeof SESSION_STATUSES)[number];

/**
 * How a session stood at its last commit. In `running` and `waiting` its agents are in a process, so it has died
 * if it has no owner. In `released` it waits for a person and needs no process.
 */
export type SessionState = Exclude<SessionStatus, "idle" | "died"> | "released";

/** What is kept of a session so that a list need not read its log. Its shape is part of the stored format. */
export interface StoredSummary {
  readonly state: SessionState;
  readonly label: string;
  readonly counts: StatusCounts;
  readonly spend: Spend;
  /** Pending requests, notifications included. */
  readonly pending: number;
  readonly notifications: number;
  /** No pending request expires before this time. */
  readonly expires_at?: number | undefined;
  /** The oldest agent that has not ended. */
  readonly unfinished?: string | undefined;
  /** Whether workers take the session by themselves. */
  readonly workers?: boolean | undefined;
}

/** What a summary depends on that is not in the log. */
export interface Custody {
  /** Whether its agents need the process that owns the session. */
  readonly held: boolean;
  readonly workers?: boolean | undefined;
  /** Whether it has a due time. */
  readonly due?: boolean | undefined;
}

export function statusOf(state: SessionState, held: boolean): SessionStatus {
  if (state === "running" || state === "waiting") return held ? state : "died";
  if (state === "released") return "waiting";
  return held && state !== "scheduled" && state !== "interrupted" ? "idle" : state;
}

/** The states that give `status`, with a live owner or without one. */
export function statesOf(status: SessionStatus, held: boolean): SessionState[] {
  const states = [
    ...SESSION_STATUSES.filter((each) => each !== "idle" && each !== "died"),
    "released" as const,
  ];
  return states.filter((state) => statusOf(state, held) === status);
}

/** The state of a session that has agents which have not ended. */
export function unfinishedState(
  { counts, pending, notifications }: Pick<StoredSummary, "counts" | "pending" | "notifications">,
  { held, workers, due }: Custody,
): SessionState {
  const active = counts.pending + counts.running + counts.waiting > 0;
  if (active && held) return counts.waiting > 0 ? "waiting" : "running";
  if (!workers) return "interrupted";
  if (pending > notifications) return "released";
  return active || due ? "scheduled" : "interrupted";
}

/** Follows the folds of a session, so that reading its summary costs the same however many agents it has. */
export class SummaryFold {
  readonly #folds: Folds;
  readonly #unfinished = new Set<string>();
  readonly #notifications = new Set<string>();
  #label: string | undefined;
  #lastRoot = "";
  #expiresAt = Infinity;

  constructor(folds: Folds) {
    this.#folds = folds;
    for (const { id, parent_id, label, status } of folds.tree.view.snapshot().agents) {
      if (parent_id === ROOT) this.#addRoot(id, label);
      if (!isFinal(status)) this.#unfinished.add(id);
    }
    for (const request of folds.requests.pending.values()) this.#addRequest(request);
  }

  /** Call it after the folds have taken the envelope. */
  accept({ message }: Envelope): void {
    switch (message.kind) {
      case "child_spawned":
        if (message.parent_id === ROOT) this.#addRoot(message.child_id, message.label ?? message.child_id);
        this.#unfinished.add(message.child_id);
        break;
      case "completed":
      case "failed":
      case "cancelled":
        this.#unfinished.delete(message.agent_id);
        break;
      case "request_opened":
        this.#addRequest(message.request);
        break;
      case "request_settled":
        this.#notifications.delete(message.request_id);
        if (this.#folds.requests.pending.size === 0) this.#expiresAt = Infinity;
        break;
      default:
    }
  }

  read(custody: Custody): StoredSummary {
    const { tree, spend, requests } = this.#folds;
    const [unfinished] = this.#unfinished;
    const tallies = {
      counts: tree.view.counts(),
      pending: requests.pending.size,
      notifications: this.#notifications.size,
    };
    const last = tree.view.status(this.#lastRoot);
    const ended = last !== undefined && isFinal(last) ? (last as SessionState) : "empty";
    return {
      state: unfinished === undefined ? ended : unfinishedState(tallies, custody),
      label: this.#label ?? "",
      counts: tallies.counts,
      pending: tallies.pending,
      notifications: tallies.notifications,
      spend,
      expires_at: this.#expiresAt < Infinity ? this.#expiresAt : undefined,
      unfinished,
      workers: custody.workers || undefined,
    };
  }

  #addRoot(id: string, label: string): void {
    this.#label ??= clip(label, MAX_LABEL);
    this.#lastRoot = id;
  }

  #addRequest({ id, kind, expires_at = Infinity }: InboxRequest): void {
    if (kind === "notification") this.#notifications.add(id);
    this.#expiresAt = Math.min(this.#expiresAt, expires_at);
  }
}
