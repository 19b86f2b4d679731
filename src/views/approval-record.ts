// An approval as the history exports it: what was asked, who decided what and when, and whether it ran.

import type { Execution, InboxRequest, Term } from "../mailbox/request-schema.ts";
import { changesOf } from "../util/feedback.ts";
import { defined } from "../util/json.ts";
import { clip, safeJson } from "../util/text.ts";
import { LONGEST_CHANGE } from "./grants.ts";
import { maskInput } from "./masking.ts";

export interface ApprovalDecision {
  /** Absent if whoever answered gave no name. A rule's id if that answered. */
  readonly by?: string;
  readonly at: number;
  /** An edit is also an allow of the edited call. */
  readonly action: "allowed" | "edited" | "denied";
  /** A later edit has voided it. */
  readonly voided?: true;
  readonly changes?: readonly string[];
  readonly message?: string;
}

/** Secrets are masked, and times are epoch milliseconds. */
export interface ApprovalRecord {
  readonly id: string;
  readonly session: string;
  readonly agent_id: string;
  readonly tool: string;
  readonly input?: unknown;
  readonly asked_at: number;
  readonly requested_by: readonly string[];
  readonly inbox: string;
  readonly terms: readonly Term[];
  /** Oldest first. */
  readonly decisions: readonly ApprovalDecision[];
  readonly outcome: "pending" | "allowed" | "denied" | "expired" | "cancelled";
  readonly settled_at?: number;
  /** The input that was allowed, if it is not the one that was asked for. */
  readonly allowed_input?: unknown;
  /** Absent if the agent ran the call itself, and reported nothing. */
  readonly execution?: Execution;
}

function decisionsOf(request: InboxRequest): ApprovalDecision[] {
  const { votes = [], revision = 0, answer, by, settled_at: at = 0, input, masked_changes } = request;
  const decisions = votes.map(
    ({ by, at, changes, message, revision: allowed }): ApprovalDecision =>
      defined({
        by,
        at,
        action: changes ? "edited" : "allowed",
        voided: allowed < revision || undefined,
        changes,
        message,
      } as const),
  );
  if (!answer || (answer.behavior === "allow" && votes.length > 0)) return decisions;
  const edit = answer.behavior === "allow" ? answer.updatedInput : undefined;
  const changes = [
    ...(edit === undefined ? [] : changesOf(input, edit, LONGEST_CHANGE)),
    ...(masked_changes ? [`a masked value was changed in ${masked_changes.join(", ")}`] : []),
  ];
  const action = answer.behavior === "deny" ? "denied" : changes.length > 0 ? "edited" : "allowed";
  const last = {
    by,
    at,
    action,
    changes: action === "edited" ? changes : undefined,
    message: answer.message,
  } as const;
  return [...decisions, defined(last)];
}

export function approvalRecord(stored: InboxRequest): ApprovalRecord {
  // Formats 1 and 2 stored requests unmasked.
  const request = { ...stored, input: maskInput(stored.input), answer: maskInput(stored.answer) };
  const { id, session, agent_id, tool = "", input, inbox, status, answer, settled_at } = request;
  const allowed = answer?.behavior === "allow";
  const decisions = decisionsOf(request);
  return defined({
    id,
    session,
    agent_id,
    tool,
    input,
    asked_at: request.created_at,
    requested_by: request.requested_by ?? [],
    inbox,
    terms: request.terms ?? [],
    decisions,
    outcome: status === "resolved" ? (allowed ? "allowed" : "denied") : status,
    settled_at,
    allowed_input: allowed && decisions.some(({ changes }) => changes) ? answer.updatedInput : undefined,
    execution: allowed ? request.execution : { status: status === "pending" ? "pending" : "not_run" },
  } as const);
}

/** A spreadsheet's cell holds 32,767 characters. */
const LONGEST_CELL = 32_000;

const timeOf = (at: number | undefined): string => (at === undefined ? "" : new Date(at).toISOString());
const jsonOf = (value: unknown): string => (value === undefined ? "" : safeJson(value));

const who =
  (
    wanted: (decision: ApprovalDecision) => unknown,
    detail?: (decision: ApprovalDecision) => string | undefined,
  ) =>
  ({ decisions }: ApprovalRecord): string =>
    decisions
      .filter(wanted)
      .map((each) => `${each.by ?? "(no name)"} at ${timeOf(each.at)}${detail ? `: ${detail(each)}` : ""}`)
      .join("; ");

const COLUMNS: Readonly<Record<string, (record: ApprovalRecord) => string>> = {
  asked_at: ({ asked_at }) => timeOf(asked_at),
  request: ({ id }) => id,
  session: ({ session }) => session,
  agent: ({ agent_id }) => agent_id,
  tool: ({ tool }) => tool,
  input: ({ input }) => jsonOf(input),
  requested_by: ({ requested_by }) => requested_by.join("; "),
  inbox: ({ inbox }) => inbox,
  needs: ({ terms }) =>
    terms
      .map(({ count, inbox, escalations }) =>
        [`${count} of ${inbox}`, ...escalations.map((each) => `${each.inbox} from ${timeOf(each.at)}`)].join(
          ", or ",
        ),
      )
      .join("; "),
  outcome: ({ outcome }) => outcome,
  settled_at: ({ settled_at }) => timeOf(settled_at),
  allowed_by: who(({ action, voided }) => action !== "denied" && !voided),
  edited_by: who(
    ({ changes }) => changes,
    ({ changes }) => changes?.join(", "),
  ),
  voided_allows: who(({ voided }) => voided),
  denied_by: who(({ action }) => action === "denied"),
  messages: who(
    ({ message }) => message,
    ({ message }) => message,
  ),
  allowed_input: ({ allowed_input }) => jsonOf(allowed_input),
  execution: ({ execution }) => execution?.status ?? "not_reported",
};

export const APPROVAL_COLUMNS: readonly string[] = Object.keys(COLUMNS);

/** The record as the cells of `APPROVAL_COLUMNS`. */
export function approvalRow(record: ApprovalRecord): string[] {
  return Object.values(COLUMNS).map((cell) => clip(cell(record), LONGEST_CELL));
}
