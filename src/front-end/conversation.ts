import type { Client, SessionClient, SessionSummary, SpawnOptions } from "../client/types.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Envelope } from "../mailbox/schema.ts";
import { ROOT, subjectOf } from "../mailbox/subject.ts";
import { hasCode, messageOf, SealboxError } from "../util/errors.ts";
import type { Person } from "../views/terms.ts";
import { limitedAnswer, shownRequest } from "./answers.ts";
import { ReportedError, withoutErrors } from "./errors.ts";
import type { Ask, Change, UserItem } from "./items.ts";
import { Thread } from "./thread.ts";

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
  readonly signal: AbortSignal;
}

/** A message as the front end holds it. A user's has no `text` if it holds anything else, such as a file. */
export interface PostedMessage {
  readonly id: string;
  readonly role: string;
  readonly text: string | undefined;
}

export type SentMessage = Pick<UserItem, "id" | "text">;

/** Why a response ends. */
export type Stop =
  { readonly why: "asks"; readonly asks: readonly Ask[] } | { readonly why: "done" | "cancelled" };

export type OnChanges = (changes: readonly Change[]) => Promise<void> | undefined;

/** The most messages and answers that one request may hold. */
export const MAX_LISTED = 10_000;
/** Each new message may cost a turn. */
const MAX_NEW_MESSAGES = 10;

/** One HTTP request's reach into a conversation. It keeps nothing between requests: the log is the only state. */
export class Conversation {
  readonly thread: Thread;
  readonly #options: ConversationOptions;
  readonly #session: SessionClient;
  readonly #answered = new Set<string>();
  #logId: string | undefined;

  constructor(options: ConversationOptions) {
    this.#options = options;
    this.#session = options.client.session(options.session);
    this.thread = new Thread(options.agent);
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

  /** Throws `invalid` if `send` would, for too many new messages. It reads the log only if they could be that many. */
  async checkCount(messages: readonly PostedMessage[]): Promise<void> {
    if (messages.length - 1 - this.#lastSeen(messages) > MAX_NEW_MESSAGES) await this.catchUp();
    this.#newIn(messages);
  }

  async exists(): Promise<boolean> {
    return (await this.#summary()) !== undefined;
  }

  /** Reads what the log holds now, but not past `limit`. A session that does not exist yet holds nothing. */
  async catchUp(onChanges?: OnChanges, limit = Infinity): Promise<void> {
    const summary = await this.#summary();
    if (!summary) return;
    this.#logId ??= summary.log_id;
    const last = Math.min(summary.seq, limit);
    if (this.thread.seq < last) await this.#readUntil(() => this.thread.seq >= last, onChanges);
  }

  /**
   * Mails the user's messages at the end of `messages` to the agent, and enqueues that if need be. Those that an
   * earlier try of the same request has sent are not sent again. With `repeat`, the caller knows that it is a later try.
   * Gives them all, with the ids of their mails.
   */
  async send(messages: readonly PostedMessage[], repeat = false): Promise<SentMessage[]> {
    const { items, turn } = this.thread;
    const fresh = this.#newIn(messages);
    const seenSeq = items.get(messages.at(-1 - fresh.length)?.id ?? "")?.seq ?? (repeat ? 0 : undefined);
    // Without a known message to count from, the same words after a reply are taken for a new message.
    const unseen = [...items.values()].filter(
      (item): item is UserItem =>
        item.kind === "user" && (seenSeq === undefined ? turn.owes(item.id) : item.seq > seenSeq),
    );
    const sent: SentMessage[] = [];
    for (const message of fresh) {
      const at = unseen.findIndex(({ text }) => text === message.text);
      try {
        sent.push(unseen.splice(0, at + 1).at(-1) ?? (await this.#mail(message.text)));
      } catch (error) {
        // A front end keeps a message that was refused, and posts it again before each later one.
        if (message === fresh.at(-1) || !(hasCode(error, "invalid") || hasCode(error, "too_large")))
          throw error;
      }
    }
    return sent;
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

  /** Follows the log until the person has something to answer or the turn is over. Throws if the agent has failed or is parked. */
  async follow(onChanges: OnChanges): Promise<Stop> {
    const { thread } = this;
    for (;;) {
      // A request may have been opened or settled in the same commit as what was last read.
      await this.catchUp(onChanges);
      const stop = this.#stop();
      if (stop) return stop;
      const status = thread.agent?.status;
      if (status === "failed") throw new ReportedError("agent_failed", thread.agent?.summary ?? "");
      if (status === "interrupted") await this.#throwIfParked();
      // Workers may give up on an interrupted agent, which does not change its status.
      const changed = (): boolean => status === "interrupted" || thread.agent?.status !== status;
      await this.#readUntil(() => changed() || this.#stop() !== undefined, onChanges);
    }
  }

  #lastSeen(messages: readonly PostedMessage[]): number {
    return messages.findLastIndex(({ id, role }) => role !== "user" || this.thread.items.has(id));
  }

  #newIn(messages: readonly PostedMessage[]): readonly PostedMessage[] {
    const fresh = messages.slice(this.#lastSeen(messages) + 1);
    if (fresh.length <= MAX_NEW_MESSAGES) return fresh;
    throw new SealboxError(
      "invalid",
      `The request holds ${fresh.length} new messages, and the limit is ${MAX_NEW_MESSAGES}. Load the conversation again, and send one at a time.`,
    );
  }

  #summary(): Promise<SessionSummary | undefined> {
    return this.#session
      .summary()
      .catch((error: unknown) =>
        this.#logId === undefined && hasCode(error, "not_found") ? undefined : Promise.reject(error),
      );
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

  async #readUntil(enough: () => boolean, onChanges: OnChanges | undefined): Promise<void> {
    const { signal, session } = this.#options;
    for await (const envelope of this.#session.events({
      after: this.thread.seq,
      logId: this.#logId,
      signal,
    })) {
      const changes = this.thread.apply(this.#withoutErrors(envelope));
      if (changes.length > 0) await onChanges?.(changes);
      if (enough()) return;
    }
    throw new SealboxError("closed", `Session "${session}" was closed or deleted. Start a new conversation.`);
  }

  async #mail(text: string | undefined): Promise<SentMessage> {
    const { agent, spawnOptions, person } = this.#options;
    const { by } = person;
    if (text === undefined)
      throw new SealboxError(
        "invalid",
        "The message holds a file, and only text is taken. Send it again without.",
      );
    if (!this.thread.agent) await this.#enqueue({ by, ...(await spawnOptions()), id: agent });
    try {
      return { id: await this.#session.send(agent, text, { by }), text };
    } catch (error) {
      if (!hasCode(error, "too_large")) throw error;
      // The runtime's remedy is to raise a limit, which the person cannot do.
      throw new SealboxError("too_large", `${error.message.split(". ")[0]}. Send less at once.`);
    }
  }

  /** Whatever its code, a refusal is about the host's options and agents, and not about the person's message. */
  async #enqueue(options: SpawnOptions): Promise<void> {
    const { agent, session } = this.#options;
    try {
      await this.#session.enqueue(agent, options);
    } catch (cause) {
      const why = `Agent "${agent}" could not be started in session "${session}": ${messageOf(cause)}`;
      throw new SealboxError("agent_failed", why, { cause });
    }
  }

  #withoutErrors(envelope: Envelope): Envelope {
    const { session, report } = this.#options;
    const { seq, message } = envelope;
    if (!this.thread.agentItem(subjectOf(message) ?? ROOT)) return envelope;
    const plain = withoutErrors(message, (code, detail, id) =>
      report(new SealboxError(code, `In session "${session}": ${detail}`), [this.#logId, seq], id),
    );
    return plain === message ? envelope : { ...envelope, message: plain };
  }
}
