import type { AnswerOptions, AnswerResult } from "../inbox/types.ts";
import type {
  Attachment,
  AttachmentContent,
  AttachmentData,
  AttachOptions,
  SendOptions,
} from "../mailbox/attachment-schema.ts";
import type { PostedEvent, PostOptions, UntakenQuery } from "../mailbox/posted-event.ts";
import type { Answer, InboxRequest, RememberedRule } from "../mailbox/request-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import type { Budget, MailRecord, Outcome, Reply } from "../runtime/kernel/parts/types.ts";
import type {
  AgentDefinition,
  EnqueueOptions,
  SpawnOptions,
  StartArguments,
} from "../runtime/kernel/types.ts";
import type { Schedule, ScheduleQuery, ScheduleRun, Timing } from "../schedules/types.ts";
import type { SessionCounts } from "../store/stats.ts";
import type { SessionInfo, SessionQuery, Store } from "../store/store.ts";
import type { WaitOptions } from "../util/wait.ts";
import type { AgentActions } from "../views/actions.ts";
import type { StatusCounts } from "../views/card.ts";
import type { CostQuery, CostReport } from "../views/cost-report.ts";
import type { RequestFilter } from "../views/requests.ts";
import type { Spend } from "../views/spend.ts";
import type { SessionStatus } from "../views/summary.ts";
import type { Person } from "../views/terms.ts";
import type { TranscriptOptions, TranscriptPage } from "../views/transcript-types.ts";
import type { Snapshot } from "../views/views.ts";

export type {
  AgentDefinition,
  AnswerResult,
  EnqueueOptions,
  MailRecord,
  Outcome,
  Reply,
  SessionInfo,
  SessionQuery,
  SessionStatus,
  SpawnOptions,
  Store,
};

/** How a session that has died or is interrupted goes on. */
export interface Resumption {
  /** Its oldest agent that has not ended. */
  readonly agent_id: string;
  /** `host`: only the program that opened it has its agents' code. `none`: they have no names to be resumed by. */
  readonly by: "cli" | "worker" | "host" | "none";
  /** For a shell that reaches the same store. Only `cli` and `worker` have one. */
  readonly command?: string;
}

export interface SessionSummary extends SessionInfo {
  /** Names the log that its `seq` counts in. A session that is made again under the same name has another. */
  readonly log_id: string;
  /** That of its first agent. */
  readonly label: string;
  readonly status: SessionStatus;
  /** Its agents by status, as of its last message. */
  readonly counts: StatusCounts;
  /** Notifications included. */
  readonly pending_requests: number;
  readonly pending_notifications: number;
  readonly spend: Spend;
  /** Only if its status is `died` or `interrupted`. */
  readonly resume?: Resumption;
}

/** A whole scope in a few numbers. */
export interface Overview {
  /** Changes when any session, request or rule does, an owner's death included. Only compare it for equality. */
  readonly version: string;
  readonly sessions: number;
  /** Notifications included. */
  readonly pending_requests: number;
  readonly pending_notifications: number;
}

/** How the unfinished sessions of a client's own scope stand. */
export interface ClientStats extends SessionCounts {
  /** The live workers that take its sessions. */
  readonly workers: number;
}

export interface RequestQuery extends RequestFilter {
  /** Only those of this session. */
  readonly session?: string | undefined;
  /** Only those that opened at this time or later, in epoch milliseconds. */
  readonly since?: number | undefined;
  /** Only those that opened before this time, in epoch milliseconds. */
  readonly until?: number | undefined;
  /** Only the pending ones that this person may allow, and has not. Over HTTP the server decides who that is. */
  readonly waitingFor?: Person | undefined;
  /** The most requests to give. By default all. */
  readonly limit?: number | undefined;
  /** The id of the last request of the page before. */
  readonly after?: string | undefined;
}

export interface ClientInbox {
  /** Whom its answers are from. Over HTTP that is the grant. Any other client is the host, which says so with each answer. */
  person(): Promise<Person>;
  /** Across the sessions, oldest first. */
  list(query?: RequestQuery): Promise<InboxRequest[]>;
  get(id: string): Promise<InboxRequest | undefined>;
  /** Like `get`, but a pending request has its real values in place of those that are `masked`. A read-only token is refused. */
  reveal(id: string): Promise<InboxRequest | undefined>;
  /**
   * The first valid answer wins, whichever process gives it, but a request with `terms` stays pending until it has
   * enough allows. `ok` means that the answer is committed.
   */
  answer(id: string, answer: Answer, options?: AnswerOptions): Promise<AnswerResult>;
  dismiss(id: string, options?: AnswerOptions): Promise<AnswerResult>;
  readonly rules: {
    list(): Promise<RememberedRule[]>;
    revoke(id: string): Promise<boolean>;
  };
}

/** When a schedule fires, and what each run is enqueued with. */
export interface ScheduleSpec<I = unknown> extends Timing, Omit<EnqueueOptions<I>, "id"> {
  /** A name that workers know, or a definition, whose schema then checks the input. */
  readonly agent: string | AgentDefinition<I>;
}

/** Workers fire them. A call rejects with `not_found` for a name that no schedule has. */
export interface ClientSchedules {
  /** Makes or replaces a schedule. It may be repeated at each start, and leaves a pause and a missed time alone. */
  put<I>(name: string, spec: ScheduleSpec<I>): Promise<Schedule>;
  /** In the order of their names. */
  list(query?: ScheduleQuery): Promise<Schedule[]>;
  get(name: string): Promise<Schedule>;
  /** Its last ten runs, newest first. */
  runs(name: string): Promise<ScheduleRun[]>;
  pause(name: string): Promise<Schedule>;
  /** It goes on from now. The times of the pause do not fire. */
  resume(name: string): Promise<Schedule>;
  /** Starts a run now, even during a pause, and gives its session. With `overlap: "skip"`, throws `session_busy` while the last has not ended. */
  run(name: string, options?: Pick<SendOptions, "by">): Promise<string>;
  /** Also revokes the rules that were remembered for it. Its runs stay. Resolves with whether there was one. */
  delete(name: string): Promise<boolean>;
}

export interface EventsOptions {
  /** Start after this `seq`. Default 0, the start of the session. */
  readonly after?: number | undefined;
  /** The `log_id` of the summary that was read before `after` was. For another log, the iteration throws `lagged`. */
  readonly logId?: string | undefined;
  /** Told when a transport that reconnects by itself loses its connection, and when it has it back. */
  readonly onConnection?: ((live: boolean) => void) | undefined;
  /** Aborting it ends the iteration. */
  readonly signal?: AbortSignal | undefined;
}

/** One session. A call rejects with `not_found` if the session or the agent does not exist. */
export interface SessionClient {
  readonly name: string;
  summary(): Promise<SessionSummary>;
  /** Pass it to `createViews`, and its `seq` to `events`. */
  snapshot(): Promise<Snapshot>;
  /** Every committed envelope in order, and then new ones as they come. */
  events(options?: EventsOptions): AsyncIterableIterator<Envelope>;
  /** One page of what the agent has done, in order. Inputs, prompts and results are there only with `record`. */
  transcript(agentId: string, options?: TranscriptOptions): Promise<TranscriptPage>;
  /** What can be done to the agent now, and why not. It does not consider the rights of `as`. `root` has only a budget. */
  actions(agentId: string): Promise<AgentActions>;
  /** The same as below, typed by the definition, whose schema checks the input first. */
  spawn<I>(agent: AgentDefinition<I>, ...options: StartArguments<NoInfer<I>>): Promise<string>;
  /** Spawns a registered agent, and resolves with its id. Needs a live owner. */
  spawn(name: string, options?: SpawnOptions): Promise<string>;
  /** The same as below, typed by the definition, whose schema checks the input first. */
  enqueue<I>(
    agent: AgentDefinition<I>,
    ...options: StartArguments<NoInfer<I>, EnqueueOptions<NoInfer<I>>>
  ): Promise<string>;
  /**
   * Like `spawn`, but needs no owner, and creates the session if there is none: a worker that knows the agent runs
   * it. It is committed when this resolves. A repeat with the same `id`, name and input gives the same agent,
   * and one with another name or input throws `duplicate_id`.
   */
  enqueue(name: string, options?: EnqueueOptions): Promise<string>;
  /** Keeps a file of up to 64 MiB with the session, to put on an answer or a mail. Needs no owner. */
  attach(name: string, data: AttachmentData, options?: AttachOptions): Promise<Attachment>;
  attachment(id: string): Promise<AttachmentContent>;
  /** Resolves with the mail's id. */
  send(agentId: string, text: string, options?: SendOptions): Promise<string>;
  ask(agentId: string, text: string, options?: WaitOptions & SendOptions): Promise<Reply>;
  waitReply(agentId: string, mailId: string, options?: WaitOptions): Promise<Reply>;
  /** Aborts the mail's `signal`, and stops the tools, requests and children that work for it. The agent goes on. Resolves with whether it was still open. */
  cancelMail(agentId: string, mailId: string): Promise<boolean>;
  /** The mail that was sent to the agent, with each one's state and reply, oldest first. */
  mail(agentId: string): Promise<MailRecord[]>;
  /**
   * Leaves an event for `ctx.waitFor`, and resolves with its id once it is committed. `data` is JSON. It needs no owner
   * and no agent, and creates the session if there is none.
   */
  post(topic: string, data?: unknown, options?: PostOptions): Promise<string>;
  /** The events that no agent has taken, kept or set aside, oldest first. Secrets in their data are masked. */
  untaken(query?: UntakenQuery): Promise<PostedEvent[]>;
  /** Resolves once the agent has ended or is parked. A time-out cancels nothing. */
  wait(agentId: string, options?: WaitOptions): Promise<Outcome>;
  cancel(agentId: string, reason?: string): Promise<void>;
  /** Replaces the given fields of an agent's budget, or of the runtime's for `root`. Needs no owner. */
  setBudget(agentId: string, change: Budget, options?: Pick<Person, "by">): Promise<void>;
  /** Resumes the agent and what a restart interrupted below it. Needs a live owner, or workers. Resolves with whether it was parked. */
  resume(agentId: string, input?: unknown, options?: Pick<SendOptions, "by">): Promise<boolean>;
  /**
   * Starts a failed agent again as a new one, which reuses the completed steps, tools and children, and resolves with
   * its id. That takes a store and a name in `agents`, or else `record`. A repeat gives the same retry. With no owner
   * and no workers, it is `interrupted` until it is resumed.
   */
  retry(
    agentId: string,
    options?: {
      /** Replaces the given fields of its budget, and needs the rights that `setBudget` does. */
      readonly budget?: Budget | undefined;
    },
  ): Promise<string>;
  /** Cancels its agents and requests, and removes it. Its spend stays in the cost reports. */
  delete(options?: {
    /**
     * Also removes its names from the spend, the rules that were remembered in it, its chat threads, and its text from a
     * SQLite file. That still works after a plain deletion. Default `false`.
     */
    readonly erase?: boolean | undefined;
  }): Promise<void>;
}

/** The same reach into sessions from the same process, through a store or over HTTP. */
export interface Client {
  /** Reads no log. Without a `limit`, it gives every session that matches. */
  sessions(query?: SessionQuery): Promise<SessionSummary[]>;
  /** Cheap enough to poll, in order to learn when to read anything else again. */
  overview(): Promise<Overview>;
  /** Its cost does not grow with the sessions that have ended. */
  stats(): Promise<ClientStats>;
  session(name: string): SessionClient;
  /** What was spent across the sessions, those that were deleted too. */
  cost(query?: CostQuery): Promise<CostReport>;
  /** Erases every session that this client lists, and the scope's rules and chat threads. Totals of spend stay, without names. */
  erase(): Promise<void>;
  readonly inbox: ClientInbox;
  readonly schedules: ClientSchedules;
}

export interface ClientOptions {
  /** Acts as this agent, with its rights and no more. A bare id names an agent of the session addressed. */
  readonly as?: string | { readonly session: string; readonly agent: string } | undefined;
}
