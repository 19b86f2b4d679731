import type { Attachment, MailOptions } from "../../mailbox/attachment-schema.ts";
import { readOptions, requireText } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { checkMailSize } from "../../util/limits.ts";
import { readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import { refuseUnanswerableAsks } from "../kernel/deadlock.ts";
import { inRecordedOrder, takeTurn } from "../kernel/ordering.ts";
import { MailEntry } from "../kernel/parts/mail-queue.ts";
import type { Mail } from "../kernel/parts/types.ts";
import { END, stream } from "../kernel/stream.ts";
import { readReferences } from "./attachments.ts";
import { nextOccurrence } from "./occurrences.ts";
import { report } from "./reports.ts";
import type { ReceiveOptions } from "./types.ts";

export const MAIL_FIELDS = { attachments: "any" } as const;
const TAKE_FIELDS = { redeliver: "boolean" } as const;
const RECEIVE_FIELDS = { ...WAIT_FIELDS, ...TAKE_FIELDS, background: "boolean" } as const;

export function checkMailText(agent: Agent, text: string): void {
  requireText(text, "A mail");
  checkMailSize(text, agent.session.limits.mailBytes);
}

/** Queues a mail for the agent without looking at any limit. */
export function deliver(
  to: Agent,
  from: string,
  text: string,
  { request_id, attachments }: MailOptions & { readonly request_id?: string } = {},
): MailEntry {
  const { session } = to;
  return session.atomically(() => {
    const id = session.ids("mail");
    session.emit(to, {
      kind: "mail_sent",
      agent_id: to.id,
      mail_id: id,
      from,
      text,
      ...(attachments && { attachments }),
    });
    const record = defined({
      id,
      from,
      to: to.id,
      text,
      state: "unread",
      attachments,
      request_id,
      at: session.clock.now(),
    } as const);
    const entry = new MailEntry(record, session.seq);
    session.persistence?.saveMail(to, entry);
    to.mail.push(entry);
    return entry;
  });
}

function sendMail(
  from: Agent,
  to: Agent,
  text: string,
  attachments: readonly Attachment[] | undefined,
): MailEntry {
  const { unreadMails } = to.session.limits;
  checkMailText(to, text);
  if (from.ended) throw from.inactiveError;
  if (to.ended) {
    throw new SealboxError(
      "agent_ended",
      `Agent "${to.id}" has ended and reads no more mail. Use wait for its outcome, or spawn another.`,
    );
  }
  if (to.mail.unreadCount >= unreadMails) {
    throw new SealboxError(
      "too_large",
      `Agent "${to.id}" has ${unreadMails} unread mails, the limit. Wait for a reply, or raise limits.unreadMails.`,
    );
  }
  return deliver(to, from.id, text, { attachments });
}

/**
 * Sends a mail and gives its id. A resumed agent that comes to the same mail again sends no second one. If the
 * recipient has lost the first to the restart it gets that again, and `awaited` says that the sender needs a reply.
 */
export function sendOnce(
  from: Agent,
  to: Agent,
  text: string,
  awaited: boolean,
  options?: MailOptions,
): string {
  checkMailText(to, text);
  const attachments = readReferences(to.session, readOptions(options, MAIL_FIELDS).attachments);
  const occurrence = nextOccurrence<string>(from, ["mail", to.id, text, ...(attachments ?? [])]);
  if (!occurrence?.earlier) {
    const { id } = sendMail(from, to, text, attachments).record;
    occurrence?.save(id);
    return id;
  }
  const entry = to.mail.get(occurrence.earlier.value);
  if (entry && (awaited || entry.seq > to.mail.checkpointedSeq)) to.mail.requeue([entry]);
  return occurrence.earlier.value;
}

/** Gives the asker the answer to its mail, in the same place among its other results in every run of its body. */
export function replyInOrder<T>(asker: Agent, mailId: string, answer: Promise<T>): Promise<T> {
  const occurrence = nextOccurrence<true>(asker, ["reply", mailId]);
  if (!occurrence) return answer;
  if (occurrence.earlier) return Promise.resolve(inRecordedOrder(asker, occurrence.earlier.seq, answer));
  return answer.then(async (value) => {
    // It may have come while no process ran the asker, and then follows all that is recorded.
    if (asker.restart) await asker.order.turn();
    occurrence.save(true);
    await takeTurn(asker, false);
    return value;
  });
}

function reply(agent: Agent, entry: MailEntry, text: string, options?: MailOptions): boolean {
  checkMailText(agent, text);
  const attachments = readReferences(agent.session, readOptions(options, MAIL_FIELDS).attachments);
  if (agent.ended || entry.record.state === "replied") return false;
  return agent.session.atomically(() => {
    agent.session.persistence?.saveMail(agent, entry);
    report(agent, {
      kind: "mail_replied",
      agent_id: agent.id,
      mail_id: entry.record.id,
      text,
      ...(attachments && { attachments }),
    });
    entry.reply(text, attachments);
    if (agent.resumable) agent.sinceCheckpoint.noteReply(entry.record.id);
    agent.mail.countAsKept(entry);
    return true;
  });
}

/** Returns `false` for a mail that the agent has not read, has answered or does not have. */
export function replyById(agent: Agent, id: string, text: string): boolean {
  const entry = agent.mail.get(id);
  return entry?.record.state === "read" && reply(agent, entry, text);
}

/** The next mail, if one is there. */
export function takeMail(agent: Agent, options?: Pick<ReceiveOptions, "redeliver">): Mail | undefined {
  const { redeliver } = readOptions(options, TAKE_FIELDS);
  const { mail, session } = agent;
  if (!agent.active) return undefined;
  if (redeliver) mail.redeliver();
  const { entry, first } = mail.take() ?? {};
  if (!entry) return undefined;
  const { id, from, text, attachments, request_id } = entry.record;
  if (agent.resumable) agent.sinceCheckpoint.noteMail(id, redeliver === true);
  if (first) {
    session.persistence?.saveMail(agent, entry);
    // Its row must say from now on which mail a checkpoint has followed.
    if (mail.checkpointedSeq === 0) session.persistence?.saveAgent(agent);
    report(agent, { kind: "mail_read", agent_id: agent.id, mail_id: id });
  }
  return defined({
    id,
    from,
    text,
    attachments,
    request_id,
    reply(answer: string, options?: MailOptions): boolean {
      if (!agent.ended) entry.restoreText(text);
      return reply(agent, entry, answer, options);
    },
  });
}

export function receive(agent: Agent, given?: ReceiveOptions): AsyncIterableIterator<Mail> {
  const options = readWaitOptions(given, RECEIVE_FIELDS);
  const { run } = agent.mail;
  const source = {
    what: `mail to "${agent.id}"`,
    waitingFor: "mail" as const,
    dueAt: Infinity,
    workBefore: agent.waits.workBegun,
    background: options.background,
    open(): () => void {
      const removeReader = agent.mail.addReader();
      return () => {
        removeReader();
        refuseUnanswerableAsks(agent);
      };
    },
    // A loop that an earlier try of the body left open takes nothing more.
    take: () =>
      agent.active && agent.mail.run === run ? takeMail(agent, { redeliver: options.redeliver }) : END,
    listen: (changed: () => void) => agent.mail.onPush(changed),
  };
  return stream(agent, source, options);
}
