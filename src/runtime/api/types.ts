import type {
  AgentInbox,
  DirectoryAnswer,
  DirectorySpec,
  Inbox,
  Permit,
  PermitSpec,
  PlanAnswer,
  PlanSpec,
  QuestionAnswer,
  QuestionSpec,
} from "../../inbox/types.ts";
import type {
  Attachment,
  AttachmentContent,
  AttachmentData,
  AttachOptions,
  SendOptions,
} from "../../mailbox/attachment-schema.ts";
import type { EmitArguments } from "../../mailbox/custom-events.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { Tags, TodoItem } from "../../mailbox/schema.ts";
import type { MailboxOptions, MailboxReader } from "../../mailbox/types.ts";
import type { PolicyOptions } from "../../policy/layer.ts";
import type { PriceSource } from "../../pricing/price-call.ts";
import type { RecordOptions } from "../../record/recorder.ts";
import type { WaitOptions } from "../../util/wait.ts";
import type { BoardView } from "../../views/board.ts";
import type { TreeView } from "../../views/card.ts";
import type { MessagesView } from "../../views/messages.ts";
import type { MeterView } from "../../views/meter.ts";
import type { RequestsView } from "../../views/requests.ts";
import type { BudgetStatus } from "../budgets/use.ts";
import type { LimiterTurn } from "../journal/limit.ts";
import type {
  Budget,
  LimiterOptions,
  Limits,
  Mail,
  MailRecord,
  OnDiverge,
  OutcomeOf,
  Reply,
} from "../kernel/parts/types.ts";
import type { AgentDefinition, SpawnOptions, StartArguments } from "../kernel/types.ts";
import type { ModelCall, ModelCallSpec } from "../verbs/record.ts";
import type { Tasks } from "../verbs/tasks.ts";
import type { Team } from "../verbs/team.ts";
import type { TextOptions } from "../verbs/text.ts";
import type {
  ExternalToolCall,
  ExternalToolOptions,
  MapOptions,
  OperationOptions,
  ReceiveOptions,
  StepOptions,
  TakeOptions,
  ToolOptions,
  UsageReport,
  WaitForOptions,
} from "../verbs/types.ts";

/** The function that an agent runs. What it returns is the agent's value, and what it throws fails the agent. */
export type AgentBody<T = unknown, I = unknown> = (ctx: Context<I>) => T | Promise<T>;

/** Written as a method, so that a body may declare a narrower input. */
type RegisteredBody = { body(ctx: Context): unknown }["body"];

export interface RuntimeOptions extends MailboxOptions {
  /** How many agents work at once. One that waits does not count. Default 64. */
  readonly concurrency?: number | undefined;
  /** How deep the tree may grow. An agent that the host spawns has depth 1. Default 3. */
  readonly maxDepth?: number | undefined;
  /** How many agents may be live at once. Past that, `spawn` throws `agent_limit`. Default 1,024. */
  readonly maxAgents?: number | undefined;
  /**
   * How many bytes of finished things stay in memory: values, results, settled requests, read mail and envelopes. Past that the
   * oldest go, and are read back from the store if there is one. By default, two fifths of the heap's limit.
   */
  readonly keptBytes?: number | undefined;
  /** How many milliseconds a stopped agent may take to return before it is given up. Default 5,000. */
  readonly graceMs?: number | undefined;
  /** What all its agents together may spend. No limit by default. A store keeps it with the session, and `{}` lifts it. */
  readonly budget?: Budget | undefined;
  /** Which tool calls are allowed, asked or denied. By default each is asked. */
  readonly policy?: PolicyOptions | undefined;
  /** A table that adds to the bundled price list and overrides it, or a function that replaces it. */
  readonly prices?: PriceSource | undefined;
  /** The agents that can be spawned by name, and resumed after a restart: a list of definitions, or bodies by name. */
  readonly agents?:
    | readonly AgentDefinition[]
    | Readonly<Record<string, RegisteredBody | AgentDefinition>>
    | undefined;
  /**
   * What happens when a replay makes another call in the place of a recorded one: `ask` a person (the default), `fail`
   * the agent, or `continue` the new way.
   */
  readonly onDiverge?: OnDiverge | undefined;
  /**
   * The limiters that steps and tools name in their `limiter` option. With a store, all its processes share a limiter by
   * its name. Without one, runtimes share a limiter if they are given the same object.
   */
  readonly limiters?: Readonly<Record<string, LimiterOptions>> | undefined;
  /** Keeps inputs, prompts, replies, results and stacks in the log, for all who may read it. Default `false`. */
  readonly record?: boolean | RecordOptions | undefined;
  /** `false` keeps what agents give `ctx.text` out of the log. Default `true`. */
  readonly streamText?: boolean | undefined;
  /** Whether a person is watching, which makes the `visibility` of new requests `inline`. Default `true`. */
  readonly attended?: boolean | undefined;
  /** The session's name, of up to 256 characters. Default `default`. */
  readonly session?: string | undefined;
  /** The named inbox that the session's requests go to, unless their agent has another. Default `default`. */
  readonly inbox?: string | undefined;
  /** The sizes of mail and values. What is past one is refused with `too_large`. */
  readonly limits?: Partial<Limits> | undefined;
}

/** An agent as seen by whoever got the handle. Inside a body, use those from `ctx`. */
export interface AgentHandle<T = unknown> {
  readonly id: string;
  /** Aborted when the agent is cancelled, stopped by a limit, or fails. */
  readonly signal: AbortSignal;
  /** Resolves once it has ended or is parked. Never rejects for the agent's own failure. */
  wait(options?: WaitOptions): Promise<OutcomeOf<T>>;
  /**
   * Its value. Rejects with what it threw, or with `cancelled` or `agent_failed`. While the agent is parked, it goes on
   * waiting.
   */
  result(options?: WaitOptions): Promise<T>;
  /** Aborts its signal and those of its attached descendants before it returns. Idempotent. */
  cancel(reason?: string): void;
  /** Lets a parked agent go on, and its descendants that a restart interrupted. Returns `false`, and does nothing, if it is not parked. */
  resume(input?: unknown): boolean;
  /**
   * Replaces the given fields of its budget, and lets a subtree that was on hold go on. Only the host or an
   * approver above it may do more than lower a limit: `forbidden`.
   */
  setBudget(change: Budget): void;
  /** Returns the mail's id. Throws `agent_ended` if nobody is left to read it. */
  send(text: string, options?: SendOptions): string;
  /** Aborts the mail's `signal`, and stops the tools, requests and children that work for it. Returns whether it was still open. */
  cancelMail(mailId: string): boolean;
  /** Resolves with the reply to the mail with this id, or with the agent's `outcome` if it ends without one. */
  waitReply(id: string, options?: WaitOptions): Promise<Reply>;
  /** `send`, then `waitReply`. If that would be a `deadlock`, nothing is sent. */
  ask(text: string, options?: WaitOptions & SendOptions): Promise<Reply>;
  /** The mail that was sent to it, with each one's state and reply, oldest first. */
  mail(): MailRecord[];
}

export interface Spawner {
  /** The same as below, typed by the definition. Throws `invalid`, naming the field, for an input that its schema refuses. */
  spawn<I, T>(agent: AgentDefinition<I, T>, ...options: StartArguments<NoInfer<I>>): AgentHandle<T>;
  /**
   * Queues an agent, which starts once it has a slot and never within this call.
   * Throws `depth_limit`, `agent_limit`, `budget_exhausted`, `parent_ended`, `duplicate_id` or `closed`.
   */
  spawn<T = unknown, I = unknown>(body: AgentBody<T, I> | string, options?: SpawnOptions<I>): AgentHandle<T>;
}

/** A child that another program runs. It takes no slot. Watch `ctx.signal` to stop the real thing. */
export interface ExternalAgent {
  readonly ctx: Context;
  complete(value?: unknown): void;
  fail(error: unknown): void;
  cancel(reason?: string): void;
}

/** For adapters: reports what another program does as part of this agent. */
export interface External {
  /** Whether `record` is on. If not, prompts and results are ignored, and need not be built. */
  readonly recording: boolean;
  /** What a framework's tools for leading a team are built from. */
  readonly team: Team;
  /** Records the start of a model call. It does nothing without `record`, and does not replace `ctx.usage`. */
  model(call: ModelCallSpec): ModelCall;
  /**
   * As `ctx.usage`, for the first report of a call: it counts even if an earlier call had the same id.
   * Returns the `source_id` that the call has in the log.
   */
  usage(report: UsageReport): string;
  /** Waits for a turn at one of the runtime's `limiters`, for a call that the adapter makes itself. */
  limit(name: string, options?: WaitOptions): Promise<LimiterTurn>;
  /**
   * As `ctx.step`, for work that a framework does, such as a model call. It sends no message, is never a divergence, and
   * its name may repeat anywhere: give an `input` that tells parallel calls apart.
   */
  operation<T>(
    name: string,
    run: (signal: AbortSignal) => T | Promise<T>,
    options?: OperationOptions,
  ): Promise<T>;
  /** Inside an operation: 1, 2, 3 and so on over the agent's whole life, restarts and retries included. */
  count(): number;
  /** What the operation with this `id` and no input gave, if it has ended. Call it before the body's other calls. */
  recall(id: string): Promise<unknown>;
  /** @internal What `sealbox/ai-sdk` had saved in format 1 or 2, until the next checkpoint. */
  oldReplies(): unknown;
  /**
   * Has the worker keep the agent in memory, where a replay could not bring it back to this point. That lasts until the
   * operation around this call has ended, or outside one until the next checkpoint. The card shows `why`.
   */
  hold(why: string): void;
  /**
   * Marks the agent as a conversation, for life. A spent budget then stops only its children, and its own calls throw
   * `budget_exhausted` until there is room. A restart brings back only its latest mail.
   */
  converse(): void;
  /** Starts a child at once. If it is still open when this agent's body returns, it is cancelled. */
  agent(options?: SpawnOptions): ExternalAgent;
  /**
   * As `agent`, for one that a framework runs inside this agent's body. Its calls are replayed with this agent's, so
   * a worker can let go of it. The same `key` gives the same child, also after a restart, unless it had failed by then.
   */
  nested(key: string, options?: Omit<SpawnOptions, "id">): ExternalAgent;
  /**
   * Counts a tool call and sends its start. Throws if the agent is stopped, or this call stops it.
   * Given the `input` of a call that has yet to run, it throws `permission_denied` if a deny rule matches
   * (its `cause` is `{ decision: "deny" }`) or cannot check it (`{ decision: "ask" }`).
   */
  tool(name: string, options?: ExternalToolOptions): ExternalToolCall;
}

/** What a body works with. Once the agent has ended, only `usage` still has an effect. */
export interface Context<I = unknown> extends Spawner {
  readonly id: string;
  /** The `input` that it was spawned with. */
  readonly input: I;
  /** The name of its session. */
  readonly session: string;
  /** The scope of its session in the store. Without a store, `default`. */
  readonly scope: string;
  /** Its own tags and those that it inherits. */
  readonly tags: Tags;
  /** Aborted when the agent is cancelled, stopped by a limit, or fails. */
  readonly signal: AbortSignal;
  /** Its last checkpoint, when it runs again after a restart. Read it where the loop begins. */
  readonly restored: unknown;
  /** The `version` of the definition that began this run, which a deploy does not change. Default 1. */
  readonly version: number;
  /** The requests of its descendants, which it may answer within its own rights. */
  readonly inbox: AgentInbox;
  /** The board of tasks that it shares with its whole tree. */
  readonly tasks: Tasks;
  /** For those who write an adapter. */
  readonly external: External;
  /** The handle of its own child with this id, or else of any agent of the session that has it. */
  agent<T = unknown>(id: string): AgentHandle<T> | undefined;
  /** Says in a line what it is doing, for its card. */
  progress(status: string): void;
  /**
   * Streams a piece of what the agent says or thinks. Pieces are joined into about ten `text` messages a second,
   * and all are sent before the agent's next message of another kind.
   */
  text(delta: string, options?: TextOptions): void;
  /** Replaces its to-do list. An unchanged list sends nothing. */
  todo(items: readonly TodoItem[]): void;
  /** Reports what one model call used. If that reaches a budget that stops, `signal` is aborted before this returns. */
  usage(report: UsageReport): void;
  /**
   * Await it before each model call. It waits while a budget above asks for more, checks the scope's budget with
   * the store, and rejects if the agent is stopped. Adapters call it for you.
   */
  ready(options?: WaitOptions): Promise<void>;
  /** What is spent and left of the tightest budgets above it, its own and the scope's included. */
  budget(): BudgetStatus;
  /** Sends a `custom` message with a copy of `data`. Declare `CustomEvents` to have both arguments typed. */
  emit(...event: EmitArguments): void;
  /**
   * `permit`, then `run` between `tool_call_started` and `tool_call_completed`. `run` gets a copy of the input that was allowed.
   * A denial throws `permission_denied`. Calls with the same `callId` and input run once and share the result.
   */
  tool<Input, Result>(
    name: string,
    input: Input,
    run: (input: Input, signal: AbortSignal) => Result | Promise<Result>,
    options?: ToolOptions,
  ): Promise<Result>;
  /**
   * Runs `run` and records what it returns or throws, which a replay gets in its place. No rule or person is asked, and one
   * that is cut short runs again. With a store it resolves once committed, and throws `invalid` for a value that cannot be
   * kept. A name may repeat, but after an await outside `ctx` only with an `input`: `duplicate_id`.
   */
  step<T>(name: string, run: (signal: AbortSignal) => T | Promise<T>, options?: StepOptions): Promise<T>;
  /** Waits for some milliseconds or until a date, without a slot. A restart keeps the first due time. */
  sleep(until: number | Date, options?: Pick<WaitOptions, "signal">): Promise<void>;
  /** The same with a name, by which new code finds the sleep of a run that is under way. */
  sleep(name: string, until: number | Date, options?: Pick<WaitOptions, "signal">): Promise<void>;
  /** Spawns a child for each input, and gives their values in order. The first failure rejects, and cancels the rest. */
  map<I, T>(inputs: Iterable<NoInfer<I>>, agent: AgentDefinition<I, T>, options?: MapOptions): Promise<T[]>;
  map<T = unknown, I = unknown>(
    inputs: Iterable<I>,
    body: AgentBody<T, I> | string,
    options?: MapOptions,
  ): Promise<T[]>;
  /** Gives the `result` of the first of these descendants to end, and cancels the others. */
  race<H extends AgentHandle>(handles: readonly H[]): Promise<Awaited<ReturnType<H["result"]>>>;
  /** The same with a name, which the transcript shows. */
  race<H extends AgentHandle>(name: string, handles: readonly H[]): Promise<Awaited<ReturnType<H["result"]>>>;
  /** Decides by the policy, and asks if it must. Expiry and cancellation deny. */
  permit<Input>(spec: PermitSpec<Input>): Promise<Permit<Input>>;
  /** Resolves at once with the open request. Its answer arrives as mail. */
  request(spec: QuestionSpec & { readonly response_capability: "message" }): Promise<InboxRequest>;
  /** Resolves with the answer, which the host applies. Expiry and cancellation deny. */
  request(spec: QuestionSpec): Promise<QuestionAnswer>;
  request(spec: PlanSpec): Promise<PlanAnswer>;
  request(spec: DirectorySpec): Promise<DirectoryAnswer>;
  /** Puts a notice in the inbox, which blocks nobody and outlives the agent. */
  notify(title: string, body?: string): void;
  /** Yields each child's outcome once, earlier ones included, until no child is queued or at work. */
  outcomes(options?: WaitOptions): AsyncIterableIterator<OutcomeOf>;
  /** Yields each mail once, in order, until the agent stops. `timeoutMs` applies to each wait. */
  receive(options?: ReceiveOptions): AsyncIterableIterator<Mail>;
  /** The next mail if one is there. It does not wait. */
  takeMail(options?: TakeOptions): Mail | undefined;
  /** Takes the oldest event of this topic that was posted to the session, before this call or after, and gives its data. */
  waitFor<T = unknown>(topic: string, options?: WaitForOptions<T>): Promise<T>;
  /** Parks the agent, and resolves with the input given to `resume`. */
  interrupt<T = unknown>(reason: string, options?: WaitOptions): Promise<T>;
  /** Keeps a file of up to 64 MiB with the session, and gives a small reference to it. The same file gets the same id. */
  attach(name: string, data: AttachmentData, options?: AttachOptions): Promise<Attachment>;
  /** Reads an attachment of this session. Rejects with `not_found` for any other id. */
  attachment(id: string): Promise<AttachmentContent>;
  /** Saves a value for `restored`, and a replay skips the loop's rounds up to here. With a store it resolves once committed. */
  checkpoint(data: unknown): Promise<void>;
}

/** Spawns the agents of one `runtime.turn`, whose envelopes carry its id as `turn_id`. */
export interface Turn extends Spawner {
  readonly id: string;
  /** Aborted when the turn is cancelled. */
  readonly signal: AbortSignal;
}

export interface TurnOptions extends WaitOptions {
  /** The `turn_id` of its envelopes, and its key in the meter. No open turn may have the same. By default it is random. */
  readonly id?: string | undefined;
}

/** Runs the agents of one session in this process. */
export interface Runtime extends Spawner, AsyncDisposable {
  /** The session's name. */
  readonly session: string;
  /** Every message of the session, in one order. */
  readonly mailbox: MailboxReader;
  /** The requests of all its agents, to list and answer. */
  readonly inbox: Inbox;
  /** A card for each agent. */
  readonly tree: TreeView;
  /** What was spent, by agent, subtree, turn and model. */
  readonly meter: MeterView;
  /** The pending and the settled requests, to show. */
  readonly requests: RequestsView;
  /** The tasks of each tree. */
  readonly board: BoardView;
  /** Who said what to whom in its teams. */
  readonly messages: MessagesView;
  /** The handle of the agent with this id, if there is one. */
  agent<T = unknown>(id: string): AgentHandle<T> | undefined;
  /**
   * Runs `body`, waits for the attached agents that it spawned, and seals the turn. If `body` throws,
   * `signal` aborts or `timeoutMs` passes, they are cancelled, and it rejects after the seal.
   */
  turn<T>(body: (turn: Turn) => T | Promise<T>, options?: TurnOptions): Promise<T>;
  /** Replaces the host's policy, for every call that has not started yet. */
  setPolicy(policy: PolicyOptions): void;
  /** Replaces the given fields of the runtime's own budget. With a store, that lasts until the `budget` option changes. */
  setBudget(change: Budget): void;
  /** Decides the `visibility` of requests opened from now on. */
  setAttended(attended: boolean): void;
  /** Cancels every agent that it ran, lets them send their last messages, and closes the mailbox. Idempotent. */
  close(reason?: string): Promise<void>;
}
