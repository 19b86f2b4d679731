import type { Client, SessionClient, SpawnOptions } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { blocks } from "../views/requests.ts";
import type { Person } from "../views/terms.ts";
import { limitedAnswer, shownRequest } from "./answers.ts";
import { ReportedError, withoutErrors } from "./errors.ts";
import { type FileUrl, fileResponse } from "./files.ts";
import type { Ask, UserItem } from "./items.ts";
import { LogWindow, type OnChanges } from "./log-window.ts";
import { type Intent, type PostedMessage, Sender } from "./sending.ts";
import type { Thread } from "./thread.ts";
import { type Page, pageOf } from "./turns.ts";

export interface ConversationOptions {
  readonly client: Client;
  readonly session: string;
  /** The agent's registered name, which is also its id. */
  readonly agent: string;
  readonly spawnOptions: () => SpawnOptions | Promise<SpawnOptions>;
  readonly mayAnswer: (request: InboxRequest) => boolean;
  readonly mayEdit: ((request: InboxRequest, updatedInput: unknown) => Promise<boolean>) | undefined;
  /** Gives the host an error from this place in the session's log, and gives back its id. */
  readonly report: (
    error: SealboxError,
    place: readonly (string | number | undefined)[],
    id?: string,
  ) => string;
  readonly person: Person;
  readonly fileUrl: FileUrl;
  /** Whether the model may be offered the front end's tool of that name. */
  readonly allowsTool: (name: string) => boolean;
  readonly signal: AbortSignal;
}

/** Why a response ends. */
export type Stop =
  { readonly why: "asks"; readonly asks: readonly Ask[] } | { readonly why: "done" | "cancelled" };

/** The most messages and answers that one request may hold. */
export const MAX_LISTED = 10_000;
/** A page of older turns is read this far past its end, for the calls that ended after the next message came. */
const PAST_PAGE = 256;

const MOVED_ON = { behavior: "deny", message: "The user did not answer, and sent a new message instead." };

/**
 * A conversation as one HTTP request reads and writes it. It keeps nothing between requests: the log is the only
 * state.
 */
export class Conversation {
  readonly fileUrl: FileUrl;
  readonly #options: ConversationOptions;
  readonly #session: SessionClient;
  readonly #log: LogWindow;
  readonly #sender: Sender;
  readonly #answered = new Set<string>();

  constructor(options: ConversationOptions) {
    const { agent, mayAnswer, signal, spawnOptions, person } = options;
    const session = options.client.session(options.session);
    this.fileUrl = options.fileUrl;
    this.#options = options;
    this.#session = session;
    this.#log = new LogWindow({
      session,
      agent,
      mayAnswer,
      signal,
      censor: (envelope, logId) => this.#withoutErrors(envelope, logId),
    });
    this.#sender = new Sender({ session, agent, spawnOptions, by: person.by }, this.#log);
  }

  /** `load`, `page` and `send` may replace it. */
  get thread(): Thread {
    return this.#log.thread;
  }

  /** Whether a request waits that someone else must answer. */
  get waiting(): boolean {
    return this.thread.asksHost || this.thread.asking.length > this.asks.length;
  }

  /** The pending requests that are this person's to answer. */
  get asks(): Ask[] {
    const { asking, views } = this.thread;
    // An edit may have given a request terms since it opened.
    return asking.filter(({ request }) => this.#options.mayAnswer(views.requests.get(request.id) ?? request));
  }

  /** A request as this person is shown it. */
  shown(request: InboxRequest): InboxRequest {
    return shownRequest(request, this.#options.mayEdit !== undefined);
  }

  async exists(): Promise<boolean> {
    return (await this.#log.summary()) !== undefined;
  }

  /** Reads the log, but not past `limit`, back to the oldest message or request that waits and until the thread `has` what is needed. */
  load(has: (thread: Thread) => boolean = () => true, limit = Infinity): Promise<void> {
    return this.#log.reachBack((thread) => reachesAllThatWaits(thread) && has(thread), limit);
  }

  /** The last `limit` turns, or those before a page's `before`. */
  async page(limit: number, before = Infinity): Promise<Page> {
    const isFull = (thread: Thread): boolean => pageOf(thread, limit, before).before !== undefined;
    await (before === Infinity ? this.load(isFull) : this.#log.reachBack(isFull, before + PAST_PAGE));
    return pageOf(this.thread, limit, before);
  }

  /** Reads what the log holds now. */
  catchUp(): Promise<void> {
    return this.#log.catchUp();
  }

  /**
   * Mails the user's messages at the end of `messages`, unless that was done before, and enqueues the agent if need be.
   * Gives the mail that stands for the last. Call `load` first.
   */
  async send(messages: readonly PostedMessage[], intent: Intent): Promise<UserItem | undefined> {
    const tools = intent.tools.filter(({ name }) => this.#options.allowsTool(name));
    const id = await this.#sender.send(messages, { ...intent, tools });
    return this.thread.mails.get(id ?? "");
  }

  /** Whether a request for a new reply to this mail is more than a repeat of the one whose reply is being written. */
  isAnswered({ id, stopped }: UserItem): boolean {
    return stopped === true || !this.thread.turn.owes(id) || this.asks.length > 0;
  }

  /** Stops the turn under way, and those that wait for theirs. Gives whether there was one. */
  async stop(): Promise<boolean> {
    await this.load();
    return this.#sender.stop();
  }

  async file(id: string): Promise<Response> {
    return fileResponse(await this.#session.attachment(id));
  }

  /** Denies the requests that the person has passed over by writing this mail. Nothing else would ever answer them. */
  async moveOn({ seq }: UserItem, passedOver: (ask: Ask) => boolean): Promise<void> {
    for (const ask of this.asks)
      if (ask.seq < seq && passedOver(ask)) await this.answer(ask.request.id, () => MOVED_ON);
  }

  /** Does nothing if the request is not among `asks`, as when it has expired or was answered elsewhere. Throws for a wrong answer, and for one that goes beyond what was shown. */
  async answer(
    requestId: string,
    answerTo: (request: InboxRequest) => Readonly<Record<string, unknown>>,
  ): Promise<void> {
    const { client, person, mayAnswer, mayEdit } = this.#options;
    const request = this.asks.find(({ request }) => request.id === requestId)?.request;
    if (!request || this.#answered.has(requestId)) return;
    // The request was put to the person by its masked values. What they may answer is decided by the real ones.
    const real = request.masked ? await client.inbox.reveal(requestId) : request;
    if (!real || !mayAnswer(real))
      throw new SealboxError(
        "forbidden",
        "This request cannot be answered from here. It waits in the inbox.",
      );
    const answer = await limitedAnswer(
      request,
      answerTo(request),
      async (input) => (await mayEdit?.(real, input)) === true && mayAnswer({ ...real, input }),
    );
    const result = await client.inbox.answer(requestId, answer, person);
    if (!result.ok && (result.reason === "invalid" || result.reason === "forbidden"))
      throw new SealboxError(result.reason, result.message);
    this.#answered.add(requestId);
  }

  /**
   * Follows the log until the person has something to answer, the turn is over, or the response is `outdated`.
   * Throws if the agent has failed or is parked.
   */
  async follow(onChanges: OnChanges, outdated: () => boolean): Promise<Stop> {
    const { thread } = this;
    for (;;) {
      // A request may have been opened or settled in the same commit as what was last read.
      await this.#log.catchUp(onChanges, outdated);
      if (outdated()) return { why: "done" };
      const stop = this.#stop();
      if (stop) return stop;
      const status = thread.agent?.status;
      if (status === "failed") throw new ReportedError("agent_failed", thread.agent?.summary ?? "");
      if (status === "interrupted") await this.#throwIfParked();
      // Workers may give up on an interrupted agent, which does not change its status.
      const changed = (): boolean => status === "interrupted" || thread.agent?.status !== status;
      await this.#log.readUntil(() => changed() || outdated() || this.#stop() !== undefined, onChanges);
    }
  }

  #stop(): Stop | undefined {
    const { asks } = this;
    const { agent, turn } = this.thread;
    if (asks.length > 0) return { why: "asks", asks };
    if (agent?.status === "cancelled") return { why: "cancelled" };
    if (agent?.status === "failed") return undefined;
    return !agent || agent.status === "completed" || turn.idle ? { why: "done" } : undefined;
  }

  /** An agent that a restart has interrupted is not parked if a worker will resume it. */
  async #throwIfParked(): Promise<void> {
    const { agent, session } = this.#options;
    const outcome = await this.#session
      .wait(agent, { timeoutMs: 0 })
      .catch((error: unknown) => (hasCode(error, "timeout") ? undefined : Promise.reject(error)));
    if (outcome?.status !== "interrupted") return;
    throw new SealboxError(
      "agent_failed",
      `Agent "${agent}" of session "${session}" is interrupted until someone resumes it: ${outcome.reason}`,
    );
  }

  #withoutErrors(envelope: Envelope, logId: string | undefined): Envelope {
    const { session, report } = this.#options;
    const { seq, message } = envelope;
    // That a tool throws when it is stopped is no error to tell the host of.
    if (message.kind === "tool_call_completed" && !message.ok && this.thread.stopping)
      return {
        ...envelope,
        message: { ...message, error: [{ name: "Error", message: "The call was stopped." }] },
      };
    const plain = withoutErrors(message, (code, detail, id) =>
      report(new SealboxError(code, `In session "${session}": ${detail}`), [logId, seq], id),
    );
    return plain === message ? envelope : { ...envelope, message: plain };
  }
}

/**
 * Whether the thread reaches back to every open mail and request. Mail is read in order, so none is open before one
 * that has its reply.
 */
function reachesAllThatWaits(thread: Thread): boolean {
  const { mails, turn, views, from, agentId } = thread;
  const [first] = mails.keys();
  const isEarlier = (request: InboxRequest): boolean =>
    request.seq <= from &&
    blocks(request) &&
    (request.agent_id === agentId || request.ancestors.includes(agentId));
  return (
    first !== undefined && !turn.owes(first) && !views.requests.list({ status: "pending" }).some(isEarlier)
  );
}
