import type { Context, Mail } from "../../../index.ts";
import { hasCode } from "../../../util/errors.ts";
import { clip } from "../../../util/text.ts";
import { contentOfMail, type MailPart } from "./mail-content.ts";

interface Message {
  readonly role: string;
}

interface UserMessage {
  role: "user";
  content: MailPart[];
}

/** The positions of the replies that the run has added since the last user message. */
function stepsOf(messages: readonly Message[]): number[] {
  const start = messages.findLastIndex(({ role }) => role === "user");
  return messages.flatMap(({ role }, index) => (index > start && role === "assistant" ? [index] : []));
}

/** Sends the text, or as much of its start as the runtime's limits allow. The streamed text and the history have all of it. */
export function sendCutToFit(text: string, send: (text: string) => void): void {
  try {
    send(text);
  } catch (error) {
    if (!hasCode(error, "too_large") || text.length < 2) throw error;
    sendCutToFit(clip(text, Math.floor(text.length * 0.75)), send);
  }
}

/** What a model says in a turn is not for whichever teammate wrote to it meanwhile, so only a sender who asked gets it. */
export function sendReply(mail: Mail, text: string): void {
  if (!mail.team || mail.team.kind === "mail") sendCutToFit(text, (cut) => mail.reply(cut));
}

interface SteeringOptions {
  /** Mail joins once the run has had this many replies. */
  readonly fromStep: number;
  /** Whether the run's last reply answers it. */
  readonly replies: boolean;
  /** Whether a team's news joins from the first step on, with any mail that came before it. */
  readonly news?: boolean;
  readonly onJoin?: (mail: Mail) => void;
}

/** The mail that has joined one run. Each stays in the prompt for the rest of it. */
export class Steering {
  readonly #ctx: Context;
  readonly #options: SteeringOptions;
  readonly #taken: { readonly mail: Mail; readonly message: UserMessage; readonly step: number }[] = [];

  constructor(ctx: Context, options: SteeringOptions) {
    this.#ctx = ctx;
    this.#options = options;
  }

  get mail(): Mail[] {
    return this.#taken.map(({ mail }) => mail);
  }

  /** The message that `insert` gives for a mail. */
  messageOf(mail: Mail): Message | undefined {
    return this.#taken.find((taken) => taken.mail === mail)?.message;
  }

  /** Takes the unread mail, until the run has `most`, and gives the prompt with all that it has. */
  async join<M extends Message>(prompt: readonly M[], most = Infinity): Promise<(M | UserMessage)[]> {
    const [ctx, { fromStep, news }] = [this.#ctx, this.#options];
    const step = stepsOf(prompt).length;
    while ((step >= fromStep || news) && this.#taken.length < most) {
      const mail =
        step >= fromStep ? ctx.takeMail({ redeliver: true, steering: true }) : ctx.external.team.take();
      if (!mail) break;
      this.#taken.push({ mail, step, message: { role: "user", content: await contentOfMail(ctx, mail) } });
      this.#options.onJoin?.(mail);
    }
    return this.insert(prompt);
  }

  /**
   * Puts each mail before the first reply that the model wrote after reading it. `seenOnly` leaves out a mail that no
   * reply follows, except a team's news, which nobody would send again.
   */
  insert<M extends Message>(messages: readonly M[], seenOnly = false): (M | UserMessage)[] {
    const steps = stepsOf(messages);
    const all: (M | UserMessage)[] = [...messages];
    for (const { step, mail, message } of this.#taken.toReversed()) {
      if (step < steps.length || !seenOnly || mail.team)
        all.splice(steps[step] ?? messages.length, 0, message);
    }
    return all;
  }

  /** The run has given a reply that calls no tool. */
  finish(text: string): void {
    if (this.#options.replies) for (const mail of this.mail) sendReply(mail, text);
  }
}
