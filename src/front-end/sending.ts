// What a front end posts, as mail. A message's id is its mail's key, so a repeat sends nothing.
import type { SessionClient, SpawnOptions } from "../client/types.ts";
import {
  type Attachment,
  type ClientTool,
  MAX_ATTACHMENTS,
  type SendOptions,
} from "../mailbox/attachment-schema.ts";
import { hasCode, messageOf, SealboxError } from "../util/errors.ts";
import { attachFile, type PostedFile } from "./files.ts";
import type { UserItem } from "./items.ts";
import type { LogWindow } from "./log-window.ts";

/** A message as the front end holds it. */
export interface PostedMessage {
  readonly id: string;
  readonly role: string;
  readonly text: string;
  readonly files: readonly PostedFile[];
}

export interface Intent {
  /** The front end says that the last message is edited. Otherwise that is told from its content. */
  readonly edited?: boolean;
  /** Whether a new reply is wanted to a message that is known already. */
  readonly regenerates?: (mail: UserItem) => boolean;
  readonly tools: readonly ClientTool[];
}

export interface SenderOptions {
  readonly session: SessionClient;
  readonly agent: string;
  readonly by: string | undefined;
  readonly spawnOptions: () => SpawnOptions | Promise<SpawnOptions>;
}

interface Content {
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

/** Each new message may cost a turn. */
const MAX_NEW_MESSAGES = 10;

/** A message that came from the history has the id of its mail. */
const isMailId = (id: string): boolean => id.startsWith("mail_");

const isSame = (a: Content, b: Content): boolean =>
  a.text === b.text &&
  String(a.attachments.map(({ id }) => id)) === String(b.attachments.map(({ id }) => id));

/** The user's messages at the end that may be new, and the very last in any case. Throws `invalid` for too many. */
export function trailingMessages(messages: readonly PostedMessage[]): PostedMessage[] {
  const trailing = messages
    .slice(messages.findLastIndex(({ role }) => role !== "user") + 1)
    .filter((message) => !isMailId(message.id) || message === messages.at(-1));
  if (trailing.length <= MAX_NEW_MESSAGES) return trailing;
  throw new SealboxError(
    "invalid",
    `The request holds ${trailing.length} new messages, and the limit is ${MAX_NEW_MESSAGES}. Load the conversation again, and send one at a time.`,
  );
}

export class Sender {
  readonly #options: SenderOptions;
  readonly #log: LogWindow;

  constructor(options: SenderOptions, log: LogWindow) {
    this.#options = options;
    this.#log = log;
  }

  /** Gives the id of the mail that now stands for the last message, if that is a user's. The thread has read that mail. */
  async send(messages: readonly PostedMessage[], intent: Intent): Promise<string | undefined> {
    const earlier = trailingMessages(messages);
    const last = earlier.pop();
    if (!last) return undefined;
    for (const message of earlier) {
      try {
        await this.#mail(await this.#contentOf(message), { key: message.id, tools: intent.tools });
      } catch (error) {
        // A front end keeps a message that was refused, and posts it again before each later one.
        if (!hasCode(error, "invalid") && !hasCode(error, "too_large")) throw error;
      }
    }
    return this.#sendLast(last, intent);
  }

  /** Cancels the mail that waits for a reply, from the given `seq` on. Gives whether there was any. */
  async stop(from = 0): Promise<boolean> {
    const { session, agent } = this.#options;
    const { mails, turn } = this.#log.thread;
    const open = [...mails.values()].filter(({ id, seq }) => seq >= from && turn.owes(id));
    // The latest first, or the agent would begin on it.
    const stopped: boolean[] = [];
    for (const { id } of open.reverse()) stopped.push(await session.cancelMail(agent, id));
    return stopped.includes(true);
  }

  async #sendLast(message: PostedMessage, { edited, regenerates, tools }: Intent): Promise<string> {
    const readBefore = this.#log.thread.seq;
    const content = await this.#contentOf(message);
    const named =
      (isMailId(message.id) ? await this.#find(message.id) : undefined) ??
      ((await this.#find(await this.#mail(content, { key: message.id, tools }))) as UserItem);
    for (let mail = named; ; ) {
      while (mail.replacedBy) mail = mail.replacedBy;
      // A late repeat of the first POST must not undo an edit.
      const isEdit = !isSame(content, mail) && (edited || !isSame(content, named));
      if (!isEdit && !(mail.seq <= readBefore && regenerates?.(mail))) return mail.id;
      await this.stop(mail.seq);
      // Of two requests that replace one mail at once, one is sent. If the other says something else, it goes round again.
      const id = await this.#mail(content, { key: `after ${mail.id}`, replaces: mail.id, tools });
      mail = (await this.#find(id)) as UserItem;
      if (isSame(content, mail)) return id;
    }
  }

  /** Reads on to a new mail, and back to an old one. */
  async #find(id: string): Promise<UserItem | undefined> {
    const log = this.#log;
    await log.catchUp(undefined, () => log.thread.mails.has(id));
    await log.reachBack(({ mails }) => mails.has(id));
    return log.thread.mails.get(id);
  }

  /** Files are kept with the session, which is therefore made here if need be. */
  async #contentOf({ text, files }: PostedMessage): Promise<Content> {
    if (files.length > MAX_ATTACHMENTS)
      throw new SealboxError(
        "invalid",
        `The message has ${files.length} files, and the limit is ${MAX_ATTACHMENTS}.`,
      );
    if (!this.#log.thread.agent) await this.#enqueue();
    const attachments: Attachment[] = [];
    for (const file of files) attachments.push(await attachFile(this.#options.session, file));
    return { text, attachments };
  }

  async #mail({ text, attachments }: Content, options: SendOptions): Promise<string> {
    const { session, agent, by } = this.#options;
    try {
      return await session.send(agent, text, {
        ...options,
        by,
        ...(attachments.length > 0 && { attachments }),
      });
    } catch (error) {
      if (!hasCode(error, "too_large")) throw error;
      // The runtime's remedy is to raise a limit, which the person cannot do.
      throw new SealboxError("too_large", `${error.message.split(". ")[0]}. Send less at once.`);
    }
  }

  /** Whatever its code, a refusal is about the host's options and agents, and not about the person's message. */
  async #enqueue(): Promise<void> {
    const { session, agent, by, spawnOptions } = this.#options;
    const options = { by, ...(await spawnOptions()), id: agent };
    try {
      await session.enqueue(agent, options);
    } catch (cause) {
      const why = `Agent "${agent}" could not be started in session "${session.name}": ${messageOf(cause)}`;
      throw new SealboxError("agent_failed", why, { cause });
    }
  }
}
