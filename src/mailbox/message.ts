import type { Attachment } from "./attachment-schema.ts";
import type { CustomMessage } from "./custom-events.ts";
import type { ErrorInfo, PromptItem, TextChannel } from "./record-schema.ts";
import type { Answer, Execution, InboxRequest, RememberedRule, Term, Vote } from "./request.ts";
import type { LoggedTask } from "./task-schema.ts";
import type { Route, Usage } from "./usage.ts";

/** A message with its place in the log. */
export interface Envelope<M extends Message = Message> {
  /** Counts from 1, without gaps. */
  readonly seq: number;
  /** Epoch milliseconds. */
  readonly at: number;
  /** The turn that it was sent in, if any. */
  readonly turn_id?: string;
  readonly message: M;
}

/** One thing that happened. A later release may add kinds and fields, so pass over those that you do not know. */
export type Message =
  | ChildSpawned
  | Started
  | Progress
  | TextStreamed
  | ToolCallStarted
  | ToolCallCompleted
  | ToolCallDenied
  | ModelCallStarted
  | ModelCallCompleted
  | Recorded
  | WorkState
  | TaskChanged
  | TokenUsage
  | BudgetChanged
  | StepCompleted
  | Waiting
  | Interrupted
  | Detached
  | Completed
  | Failed
  | Cancelled
  | RequestOpened
  | RequestVoted
  | RequestSettled
  | Attached
  | MailSent
  | MailRead
  | MailCancelled
  | MailReplied
  | EventPosted
  | EventTaken
  | EventSetAside
  | Checkpointed
  | RuleRemembered
  | RuleRevoked
  | CustomMessage
  | TurnStarted
  | TurnCompleted;

export type MessageKind = Message["kind"];

/** The message of one kind, such as `MessageOf<"progress">`. */
export type MessageOf<K extends MessageKind> = Extract<Message, { kind: K }>;

/** Names with values, such as `{ customer: "acme" }`, by which spend is reported. */
export type Tags = Readonly<Record<string, string>>;

/** The limit that failed an agent. */
export type StoppedBy =
  "token_budget" | "usd_budget" | "tool_budget" | "unpriced_model" | "deadline" | "stall";

export type WaitingFor = "person" | "agent" | "mail" | "event" | "timer" | "limiter" | "budget";

/**
 * Why a team's mail was sent.
 * - `message`: it expects an answer, which comes back as a `reply`. If it is never read, it comes back as `unread`.
 * - `mail`: a member wrote, and expects no answer.
 * - `outcome`: a member has ended. `ended` says the same of one whose last reply was already its result.
 * - `waiting`: a member waits for a message, and no other is at work.
 */
export type TeamMailKind = "message" | "mail" | "reply" | "unread" | "outcome" | "ended" | "waiting";

export interface TodoItem {
  readonly id: string | number;
  readonly content: string;
  readonly status: "pending" | "in_progress" | "completed" | "cancelled";
}

/** An agent's to-do list, as it last gave it to `ctx.todo`. */
export interface Todo {
  readonly items: readonly TodoItem[];
  /** From 0 to 100. */
  readonly completion_pct: number;
  readonly in_progress_id?: string | number | null | undefined;
}

/** A `Budget` as messages, cards and HTTP bodies spell it. */
export interface CardBudget {
  readonly tokens?: number | undefined;
  readonly usd?: number | undefined;
  readonly tool_calls?: number | undefined;
  readonly warn_at?: number | undefined;
  readonly on_limit?: "stop" | "ask" | undefined;
}

interface AboutAgent<Kind extends string> {
  readonly kind: Kind;
  /** The agent that it is about. The host is `root`. */
  readonly agent_id: string;
}

/** An agent was queued. It is the only message about an agent that has no `agent_id`. */
interface ChildSpawned {
  readonly kind: "child_spawned";
  readonly parent_id: string;
  readonly child_id: string;
  readonly agent_type?: string | undefined;
  readonly label?: string | undefined;
  readonly detached?: boolean | undefined;
  /** Its name in its parent's team, if it is a member. */
  readonly member?: string | undefined;
  /** The agent that did not complete, whose completed work this one reuses. */
  readonly retry_of?: string | undefined;
  /** Set if the session's owner lacks its code: the name that a worker must know to run it. */
  readonly needs_worker_for?: string | undefined;
  readonly budget?: CardBudget | undefined;
  /** With those that it inherits. Absent if it has no others. */
  readonly tags?: Tags | undefined;
}

/** An agent's body began. It is sent again when the agent is resumed. */
interface Started extends AboutAgent<"started"> {
  readonly agent_type: string;
}

/** From `ctx.progress`. */
interface Progress extends AboutAgent<"progress"> {
  readonly status: string;
}

/** A piece of what an agent streams with `ctx.text`. */
interface TextStreamed extends AboutAgent<"text"> {
  readonly text: string;
  /** Without it, the text is part of the agent's answer. */
  readonly channel?: TextChannel | undefined;
}

interface AboutToolCall<Kind extends string> extends AboutAgent<Kind> {
  readonly tool_name: string;
  readonly call_id?: string | undefined;
  /** The request that allowed the call, if someone was asked. */
  readonly request_id?: string | undefined;
}

interface ToolCallStarted extends AboutToolCall<"tool_call_started"> {
  /** The call's number among the agent's tool calls. It has nothing to do with `ctx.step`. */
  readonly step: number;
  /** Only with `record`. */
  readonly input?: unknown;
}

interface ToolCallCompleted extends AboutToolCall<"tool_call_completed"> {
  /** The same number as in its `tool_call_started`. */
  readonly step: number;
  readonly ok: boolean;
  /** Only with `record`. */
  readonly result?: unknown;
  /** Only with `record`: what it threw, and then the causes of that. */
  readonly error?: readonly ErrorInfo[] | undefined;
}

/** The policy denied a call, or stopped an allowed one at its last check. */
interface ToolCallDenied extends AboutToolCall<"tool_call_denied"> {
  readonly why: string;
  /** Only with `record`. */
  readonly input?: unknown;
}

/** Only with `record`. */
interface ModelCallStarted extends AboutAgent<"model_call_started"> {
  readonly model?: string | undefined;
  readonly prompt: readonly PromptItem[];
}

/** Only with `record`. */
interface ModelCallCompleted extends AboutAgent<"model_call_completed"> {
  /** The `seq` of its `model_call_started`. */
  readonly started_seq: number;
  readonly ok: boolean;
  readonly reply?: unknown;
  /** The same as in its `token_usage`. */
  readonly source_id?: string | undefined;
  readonly finish_reason?: string | undefined;
  /** What it threw, and then the causes of that. */
  readonly error?: readonly ErrorInfo[] | undefined;
}

/** Only with `record`: an agent's input, its value or its error. */
interface Recorded extends AboutAgent<"recorded"> {
  readonly type: "input" | "value" | "error";
  readonly data?: unknown;
  readonly error?: readonly ErrorInfo[] | undefined;
}

/** From `ctx.todo`. */
interface WorkState extends AboutAgent<"work_state"> {
  readonly todo?: Todo | undefined;
}

interface TaskChanged extends AboutAgent<"task_changed"> {
  /** The id of the agent at the top of the tree, or of its first try if it was retried. */
  readonly board: string;
  /** The whole task, as it now stands. */
  readonly task: LoggedTask;
}

/** One model call. A later report of the same call sends it again, merged, so read the meter and do not add these up. */
interface TokenUsage extends AboutAgent<"token_usage"> {
  readonly source_id: string;
  readonly route: Route;
  readonly usage: Usage;
  /** In billionths of a dollar. */
  readonly cost_nanousd?: number | undefined;
  /** The cost came from the reporter and not from a price list. */
  readonly cost_reported?: boolean | undefined;
  /** How much more the call would have cost with no prompt cache. Negative if its writes outweigh its reads. */
  readonly cache_savings_nanousd?: number | undefined;
  /** Why the price is not fully known. `cost_nanousd` is then a lower bound, or absent. */
  readonly unpriced?: string | undefined;
  /** The call was cut off before its final counts. */
  readonly incomplete?: boolean | undefined;
  /** The mail that the call was made for. */
  readonly mail_id?: string | undefined;
  /** Set if the tree no longer has the agent's card: its nearest ancestor that has one, and its tags. */
  readonly dropped?: { readonly under: string; readonly tags?: Tags | undefined } | undefined;
}

interface BudgetChanged extends AboutAgent<"budget_changed"> {
  /** The whole budget, as it now stands. */
  readonly budget: CardBudget;
  readonly by?: string | undefined;
}

/** A `ctx.step` has ended. */
interface StepCompleted extends AboutAgent<"step_completed"> {
  readonly step_id: string;
  readonly ok: boolean;
  readonly duration_ms?: number | undefined;
  /** Only with `record`. */
  readonly result?: unknown;
  /** Only with `record`: what it threw, and then the causes of that. */
  readonly error?: readonly ErrorInfo[] | undefined;
}

/** A wait began or ended. One for an agent, a mail or an event is sent once it has lasted 20 ms. */
interface Waiting extends AboutAgent<"waiting"> {
  /** Without it, the wait is over. A wait for a person shows through its request instead. */
  readonly waiting_for?: WaitingFor | undefined;
  /** The topics of the events that it waits for. */
  readonly topics?: readonly string[] | undefined;
  /** Why its worker cannot let go of the session during this wait. */
  readonly kept_because?: string | undefined;
}

/** An agent is parked until it is resumed. */
interface Interrupted extends AboutAgent<"interrupted"> {
  readonly reason: string;
}

/** From here on, the agent outlives its parent and its turn. */
interface Detached extends AboutAgent<"detached"> {}

interface Completed extends AboutAgent<"completed"> {
  /** The start of its value, as text. The value itself comes from `result()`. */
  readonly summary: string;
}

interface Failed extends AboutAgent<"failed"> {
  readonly error: string;
  readonly stopped_by?: StoppedBy | undefined;
  /** What led to `error`, nearest first. */
  readonly causes?: readonly ErrorInfo[] | undefined;
}

interface Cancelled extends AboutAgent<"cancelled"> {
  readonly reason?: string | undefined;
}

interface RequestOpened extends AboutAgent<"request_opened"> {
  readonly request: InboxRequest;
}

/** One allow of a request that has terms. `request_settled` follows the last that it needs. */
interface RequestVoted extends AboutAgent<"request_voted"> {
  readonly request_id: string;
  readonly vote: Vote;
  /** If it came with an edit: the new input, and all the terms that now bind. */
  readonly edit?: { readonly input: unknown; readonly terms: readonly Term[] } | undefined;
  /** The request's `masked` from here on. */
  readonly masked?: readonly string[] | undefined;
}

/** A request is no longer pending. The other fields are the request's from here on. */
interface RequestSettled extends AboutAgent<"request_settled"> {
  readonly request_id: string;
  readonly status: "resolved" | "cancelled" | "expired";
  readonly answer?: Answer | undefined;
  readonly by?: string | undefined;
  readonly reason?: string | undefined;
  /** The request's `response_capability` is now `not_resumable`. */
  readonly not_resumable?: boolean | undefined;
  readonly masked_changes?: readonly string[] | undefined;
  readonly remembered?: RememberedRule | undefined;
  /** Set when a deny rule blocks the call that was allowed. */
  readonly execution?: Execution | undefined;
}

/** From `ctx.attach`. */
interface Attached extends AboutAgent<"attached"> {
  readonly attachment: Attachment;
}

/** `agent_id` is the mail's recipient. */
interface AboutMail<Kind extends string> extends AboutAgent<Kind> {
  readonly mail_id: string;
}

interface MailSent extends AboutMail<"mail_sent"> {
  readonly from: string;
  readonly text: string;
  readonly attachments?: readonly Attachment[] | undefined;
  readonly team?: TeamMailKind | undefined;
  /** The mail whose place it takes in a conversation, with all that followed that. */
  readonly replaces?: string | undefined;
}

interface MailRead extends AboutMail<"mail_read"> {}

interface MailCancelled extends AboutMail<"mail_cancelled"> {}

interface MailReplied extends AboutMail<"mail_replied"> {
  readonly text: string;
  readonly attachments?: readonly Attachment[] | undefined;
}

interface AboutEvent<Kind extends string> extends AboutAgent<Kind> {
  readonly event_id: string;
  readonly topic: string;
}

/** About the host, since it is for the whole session. Its data is not in the log. */
interface EventPosted extends AboutEvent<"event_posted"> {}

interface EventTaken extends AboutEvent<"event_taken"> {}

/** The event failed the `schema` of a wait, and no agent will get it. */
interface EventSetAside extends AboutEvent<"event_set_aside"> {
  readonly why: string;
}

/** From `ctx.checkpoint`. Its data is not in the log. */
interface Checkpointed extends AboutAgent<"checkpointed"> {}

interface RuleRemembered extends AboutAgent<"rule_remembered"> {
  readonly rule: RememberedRule;
}

interface RuleRevoked extends AboutAgent<"rule_revoked"> {
  readonly rule: RememberedRule;
}

/** The envelope's `turn_id` names the turn. */
interface TurnStarted {
  readonly kind: "turn_started";
}

/** The last message of a turn. */
interface TurnCompleted {
  readonly kind: "turn_completed";
}
