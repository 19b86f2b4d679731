import type { PolicyOptions } from "../../policy/layer.ts";
import type { CountdownState } from "../../util/countdown.ts";
import { defined } from "../../util/json.ts";
import type { Agent } from "../kernel/agent.ts";
import type { AttemptsState } from "../kernel/parts/attempts.ts";
import { BudgetAccount } from "../kernel/parts/budget-account.ts";
import type { MailPosition } from "../kernel/parts/mail-queue.ts";
import type { Ending } from "../kernel/parts/status.ts";
import type { Budget, Limits, Outcome } from "../kernel/parts/types.ts";
import type { StoredLimits } from "./session-limits.ts";

/** `parked`: the session killed its worker too often, and waits until one of its agents is resumed. */
export type WorkerState = "active" | "parked";

/** What a store keeps of an agent beside its events, in order to bring it back. */
export interface AgentRecord {
  readonly parent_id?: string;
  readonly name?: string;
  /** Its other names, as far as its owners knew them. */
  readonly aliases?: readonly string[] | undefined;
  /** Of the input that it was enqueued with. */
  readonly input_hash?: string | undefined;
  readonly version?: number;
  /** Its definition was not in `agents`. */
  readonly inline?: boolean;
  /** A framework runs it inside the body of an agent above it. */
  readonly nested?: boolean;
  /** It waits for its parent's divergence to be settled. */
  readonly held?: boolean;
  /** The id that its record is kept under, if that is not its own. */
  readonly origin?: string;
  readonly attempts?: AttemptsState;
  /** It has ended, and its record was kept for a retry. */
  readonly retryable?: boolean;
  /** The process in which it failed kept its function for a retry. */
  readonly body_kept?: boolean;
  /** Its end decides this call of the agent that waits for it. */
  readonly awaited_in?: "map" | "race";
  /** Only for the host: the `seq` at which its latest owner took the session. */
  readonly opened_seq?: number;
  /** Mail up to this `seq` was read before its last checkpoint. Format 1 does not say, and so none is delivered again. */
  readonly mail_seq?: number;
  /** For a conversation: a restart leaves in the store the answered mail before this place. */
  readonly mail_from?: MailPosition | undefined;
  readonly type: string;
  readonly detached: boolean;
  readonly approver: boolean;
  readonly inbox: string;
  readonly policy?: PolicyOptions;
  readonly budget?: Budget;
  readonly tool_calls: number;
  /** `tool_calls` and `step` include the calls of the log up to this `seq`. In format 1 they include all. */
  readonly counted_seq?: number;
  readonly overspent: boolean;
  readonly budget_warned?: boolean;
  readonly allows_unpriced?: boolean;
  readonly converses?: boolean | undefined;
  /** Only for the host: the `budget` option that it was opened with, which `budget` may have been raised from. */
  readonly budget_option?: Budget | null;
  readonly step: number;
  /** The mail that its spend is charged to. */
  readonly spawned_for?: string;
  /** The people who started it. Once it has ended, also those whose mail it acted on, since a retry goes on with that. */
  readonly started_by?: readonly string[];
  readonly stall_ms?: number;
  readonly deadline?: CountdownState;
  /** Why it is parked. */
  readonly reason?: string;
  /** The reason that it gave `ctx.interrupt`, if it parked itself. */
  readonly parked_for?: string;
  /** When it must run again although it parked itself. */
  readonly due_at?: number;
  /** A `resume` whose input its body has yet to get. */
  readonly queued_resume?: { readonly input: unknown };
  /** Set once it has been stopped, so that a crash cannot undo a cancel. */
  readonly ending?: Ending;
  /** Only for the host. */
  readonly limits?: Limits;
  /** Only for the host. */
  readonly session_limits?: StoredLimits;
  /** Only for the host, of a session that is left to workers. */
  readonly workers?: WorkerState;
  /** Only for the host. See `Deaths`. */
  readonly survivals?: number | undefined;
}

/** An agent's record, and how it stands. */
export interface AgentFacts {
  readonly id: string;
  readonly record: AgentRecord;
  readonly parked: boolean;
  /** How it ended, if it has. */
  readonly ending: Outcome["status"] | undefined;
}

/** The `state` of an agent's row. */
type AgentRowState = "live" | "interrupted" | "ended" | "host";

function policyOf({ layer, parent }: Agent): PolicyOptions | undefined {
  if (layer === parent?.layer) return undefined;
  const { realpath, ...options } = layer.options;
  return Object.assign(options, {
    cwd: layer.pathContext.cwd,
    tools: Object.fromEntries(layer.shapes),
    realpath: typeof realpath === "boolean" ? realpath : undefined,
  });
}

function dueAtOfParked({ status, waits, restart }: Agent): number | undefined {
  const dueAt = status.inBody ? waits.dueAt : restart?.dueAt;
  return dueAt === Infinity ? undefined : dueAt;
}

export function recordOf(agent: Agent): AgentRecord {
  const { parent, account, timers } = agent;
  const { state, stopReason } = agent.status;
  return defined({
    parent_id: parent?.id,
    name: agent.name,
    version: agent.body.version,
    inline: agent.inline || undefined,
    nested: agent.nested || undefined,
    held: agent.body.held || undefined,
    origin: agent.origin === agent.id ? undefined : agent.origin,
    attempts: agent.attempts?.state,
    retryable: agent.retryable || undefined,
    body_kept: (agent.retryable && agent.body.run !== undefined) || undefined,
    awaited_in: agent.awaitedIn,
    mail_seq: agent.checkpointedMailSeq,
    mail_from: (account.marks.converses && agent.mail.recentFrom) || undefined,
    type: agent.type,
    detached: agent.detached,
    approver: agent.approver,
    inbox: agent.inboxName,
    policy: policyOf(agent),
    budget: account.budget,
    tool_calls: account.toolCalls,
    counted_seq: agent.session.seq,
    overspent: account.marks.exhausted === true,
    budget_warned: account.marks.warned,
    converses: account.marks.converses,
    allows_unpriced: account.marks.allowsUnpriced,
    budget_option: parent ? undefined : (agent.session.settings.budget ?? null),
    step: agent.step,
    spawned_for: agent.spawnedFor,
    started_by: agent.ended ? agent.requesters : agent.startedBy,
    stall_ms: timers?.stallMs,
    deadline: timers?.deadline,
    reason: state.tag === "parked" ? state.reason : undefined,
    parked_for: state.tag === "parked" && state.wake ? state.reason : agent.restart?.parkedFor,
    due_at: state.tag === "parked" ? dueAtOfParked(agent) : undefined,
    queued_resume: agent.restart?.queuedResume,
    ending: stopReason && "ending" in state ? state.ending : undefined,
    limits: parent ? undefined : agent.session.limits,
  });
}

export function rowStateOf({ parent, status: { state } }: Agent): AgentRowState {
  if (!parent) return "host";
  return state.tag === "ended" ? "ended" : state.tag === "parked" ? "interrupted" : "live";
}

export function accountOf(record: AgentRecord, exhausted = record.overspent): BudgetAccount {
  const { budget_warned: warned, allows_unpriced: allowsUnpriced } = record;
  return new BudgetAccount(record.budget, record.tool_calls, {
    exhausted,
    warned,
    allowsUnpriced,
    converses: record.converses,
  });
}

/** Format 1 could not change a budget, so there the budget is the option. */
export function budgetOptionOf({ budget, budget_option = budget }: AgentRecord): Budget | undefined {
  return budget_option ?? undefined;
}

/** JSON stores a limit of `Infinity` as `null`. */
export function limitsOf({ limits }: AgentRecord): Limits | undefined {
  return (
    limits && {
      nesting: limits.nesting,
      mailBytes: limits.mailBytes ?? Infinity,
      valueBytes: limits.valueBytes ?? Infinity,
      unreadMails: limits.unreadMails ?? Infinity,
    }
  );
}
