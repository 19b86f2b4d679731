import { type Attachment, clientToolsSchema, type SendOptions } from "../../mailbox/attachment-schema.ts";
import { readOptions, requireText } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { copyJson, withDefined } from "../../util/json.ts";
import type { HasSignal } from "../../util/lazy-abort.ts";
import { checkMailSize } from "../../util/limits.ts";
import { joinNames, nameSchema, personSchema } from "../../util/names.ts";
import { validate } from "../../util/validate.ts";
import { readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import type { Call } from "../journal/call.ts";
import type { Operation } from "../journal/entry.ts";
import { ifFailed } from "../journal/entry.ts";
import { frameOf } from "../journal/frame.ts";
import { performNow } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import { refuseUnanswerableAsks } from "../kernel/deadlock.ts";
import { isInMember, nameFor } from "../kernel/members.ts";
import type { MailEntry } from "../kernel/parts/mail-queue.ts";
import type { Mail } from "../kernel/parts/types.ts";
import { readReferences } from "./attachments.ts";
import { signalSource } from "./cancel-mail.ts";
import { deliver } from "./deliver.ts";
import { idForKey } from "./keys.ts";
import { report } from "./reports.ts";
import type { Source } from "./stream.ts";
import { END, ifOver, Stream } from "./stream.ts";
import { tell } from "./team-news.ts";
import type { ReceiveOptions, TakeOptions } from "./types.ts";

const MAIL_FIELDS = { attachments: "any" } as const;
export const SEND_FIELDS = {
  ...MAIL_FIELDS,
  by: "string",
  key: "string",
  replaces: "string",
  tools: "any",
} as const;
const TAKE_FIELDS = { redeliver: "boolean", steering: "boolean" } as const;
const RECEIVE_FIELDS = { ...WAIT_FIELDS, redeliver: "boolean", background: "boolean" } as const;

export function checkMailText(agent: Agent, text: string): void {
  requireText(text, "A mail");
  checkMailSize(text, agent.session.limits.mailBytes);
}

/** Whatever a member sends is marked as a team's, except to an agent below it, for which it stands in for the user. */
export function sendMail(
  from: Agent,
  to: Agent,
  text: string,
  { by, kind, attachments, replaces, tools }: SendOptions & { readonly kind?: "message" },
  id?: string,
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
  const isTeams = kind !== undefined || (isInMember(from) && !to.isBelow(from));
  const team = isTeams ? ({ kind: kind ?? "mail", sender: nameFor(to, from) } as const) : undefined;
  return deliver(to, from.id, text, {
    id,
    by: joinNames(from.requesters, by),
    team,
    attachments,
    replaces,
    tools,
  });
}

/** Sends a mail and gives its id. `check` may refuse it first. */
export function send(
  from: Agent,
  to: Agent,
  text: string,
  options?: SendOptions,
  check?: () => void,
): string {
  checkMailText(to, text);
  const attachments = readReferences(to.session, options?.attachments);
  const by = options?.by && validate(personSchema, options.by, "by");
  const id = options?.key === undefined ? undefined : idForKey(to.session, "mail", to.id, options.key);
  const replaces =
    options?.replaces === undefined ? undefined : validate(nameSchema, options.replaces, "mail to replace");
  const { mailBytes: valueBytes, nesting } = to.session.limits;
  const tools =
    options?.tools &&
    validate(
      clientToolsSchema,
      copyJson(options.tools, "The tools of a mail", { valueBytes, nesting }),
      "tools of a mail",
    );
  const checked = { attachments, by, replaces, tools };
  const op: Operation = {
    kind: "send",
    name: to.id,
    input: [text, ...(attachments ?? []), ...(id ? [id] : []), ...(replaces ? [replaces] : [])],
    again: ifFailed,
    // Format 2 did not replay a recipient's mail, so it gets again what it had read and not answered.
    replayed({ migrated, entry }) {
      const sent = migrated ? to.mail.get(entry.result?.value as string) : undefined;
      if (sent && (check || sent.seq > to.mail.checkpointedSeq)) to.mail.requeue([sent]);
    },
  };
  return performNow(from, op, () => {
    check?.();
    if (id === undefined) return sendMail(from, to, text, checked).record.id;
    if (!to.mail.hasHad(id)) sendMail(from, to, text, checked, id);
    to.mail.noteKeyed(id);
    return id;
  });
}

function sendReply(
  agent: Agent,
  entry: MailEntry,
  text: string,
  attachments: readonly Attachment[] | undefined,
): boolean {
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
    agent.mail.countAsKept(entry);
    const { team, from } = entry.record;
    if (team?.kind === "message") tell(agent.session.agents.get(from), agent, "reply", text, attachments);
    return true;
  });
}

/** A mail as the journal keeps it. */
type Letter = Omit<Mail, "reply" | "signal">;

/** The call that took each mail, until the body is handed that mail. */
const takenBy = new WeakMap<Agent, Map<string, Call>>();

function noteTaker(agent: Agent, call: Call | undefined): void {
  const id = call?.entry.mail?.id;
  if (call && id !== undefined)
    takenBy.set(agent, (takenBy.get(agent) ?? new Map<string, Call>()).set(id, call));
}

/** A mail as the body gets it. */
class ReceivedMail implements Pick<Mail, "reply" | "signal"> {
  /**
   * Making a signal costs more than the rest of a mail, and few readers ask for it. Each mail has this getter as a field
   * of its own, so that a spread of the mail keeps the signal.
   */
  static readonly #SIGNAL: PropertyDescriptor = {
    enumerable: true,
    get(this: ReceivedMail): AbortSignal {
      this.#signal ??= this.#source.signal;
      return this.#signal;
    },
  };

  declare readonly signal: AbortSignal;
  readonly reply: Mail["reply"];
  readonly #source: HasSignal;
  #signal: AbortSignal | undefined;

  constructor(agent: Agent, { id, text: received }: Letter, call: Call | undefined) {
    const entry = agent.mail.get(id);
    this.#source = signalSource(id, entry, call);
    Object.defineProperty(this, "signal", ReceivedMail.#SIGNAL);
    const reply: Mail["reply"] = (text, options) => {
      checkMailText(agent, text);
      const attachments = readReferences(agent.session, readOptions(options, MAIL_FIELDS).attachments);
      return performNow(agent, { kind: "reply", name: id }, () => {
        if (!agent.ended && entry?.textDropped) entry.restoreText(received);
        return entry !== undefined && sendReply(agent, entry, text, attachments);
      });
    };
    this.reply = reply;
  }
}

function mailOf(agent: Agent, letter: Letter): Mail {
  const calls = takenBy.get(agent);
  const call = calls?.get(letter.id);
  calls?.delete(letter.id);
  return Object.assign(new ReceivedMail(agent, letter, call), letter);
}

function takeLetter(
  agent: Agent,
  redeliver: boolean | undefined,
  call: Call | undefined,
): Letter | undefined {
  const { mail, session } = agent;
  if (redeliver) mail.redeliver();
  const { entry, first } = mail.take() ?? {};
  if (!entry) return undefined;
  const { id, from, text, attachments, request_id, team, replaces, tools, cancelled } = entry.record;
  call?.note({ mail: { id, from }, cancelled_at: cancelled && 0 });
  noteTaker(agent, call);
  if (first) {
    session.persistence?.saveMail(agent, entry);
    // The agent's row says how far it had read at its last checkpoint, once it has had any mail.
    if (mail.checkpointedSeq === 0) session.persistence?.saveAgent(agent);
    report(agent, { kind: "mail_read", agent_id: agent.id, mail_id: id });
  }
  return withDefined({ id, from, text }, { attachments, request_id, team, replaces, tools });
}

function taking(agent: Agent, kind: "take" | "mail", beginsRound?: boolean): Operation {
  const parent = agent.parent as Agent;
  return {
    kind,
    beginsRound,
    again: kind === "mail" ? ifOver : undefined,
    // A parent's next try sends its mail again, to the child that it has started again.
    outdated: ({ mail, seq = 0 }) =>
      mail !== undefined &&
      seq < parent.tryBeganSeq &&
      agent.session.agents.get(mail.from)?.origin === parent.origin &&
      !agent.mail.get(mail.id),
    replayed(call) {
      if (call.entry.mail) agent.mail.noteTaken(call.entry.mail.id);
      noteTaker(agent, call);
    },
  };
}

/** The next mail, if one is there. */
export function takeMail(agent: Agent, options?: TakeOptions): Mail | undefined {
  const { redeliver, steering } = readOptions(options, TAKE_FIELDS);
  if (!agent.active) return undefined;
  const letter = performNow(agent, taking(agent, "take"), (call) =>
    steering && !agent.mail.maySteer ? undefined : takeLetter(agent, redeliver, call),
  );
  return letter && mailOf(agent, letter);
}

/**
 * Gives the test of whether a loop with `redeliver` may begin a new round by itself: it has answered all its mail, and
 * no other call has ever run beside it. Only a body's first such loop begins rounds, since a replay comes to that one.
 */
function roundsOf(agent: Agent): () => boolean {
  const frame = frameOf(agent);
  if (!frame || frame.call || frame.agent !== agent || !frame.journal.rounds.claimMailLoop())
    return () => false;
  return () => {
    const { mail } = agent;
    frame.journal.rounds.reachLoop();
    return (
      frame.calledInRound &&
      mail.lastTakenId !== undefined &&
      mail.allAnswered &&
      frame.open === 0 &&
      !frame.ranBesideMail
    );
  };
}

export function receive(agent: Agent, given?: ReceiveOptions): AsyncIterableIterator<Mail> {
  const options = readWaitOptions(given, RECEIVE_FIELDS);
  const { redeliver, background } = options;
  const isOver = redeliver && !background ? roundsOf(agent) : undefined;
  const source: Source<Letter> = {
    what: `mail to "${agent.id}"`,
    waitingFor: background ? undefined : "mail",
    // With -1, all of the agent's work counts as running beside the loop, so the wait never blocks the agent.
    workBefore: background ? -1 : agent.waits.workBegun,
    operation: () => taking(agent, "mail", isOver?.()),
    open() {
      const removeReader = agent.mail.addReader();
      return () => {
        removeReader();
        refuseUnanswerableAsks(agent);
      };
    },
    cameAt: () => agent.mail.next?.record.at,
    take: (call) => (agent.active ? takeLetter(agent, redeliver, call) : END),
    listen: (changed) => agent.mail.onPush(changed),
  };
  return new Stream(agent, source, options, (letter) => mailOf(agent, letter));
}
