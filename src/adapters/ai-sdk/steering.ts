import type { Context, Mail } from "../../index.ts";
import { hasCode } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { promptOfMail } from "../team-mail.ts";

interface Message {
  readonly role: string;
}

interface UserMessage {
  role: "user";
  content: { type: "text"; text: string }[];
}

/** The positions of the replies that the run has added since the last user message. */
function stepsOf(messages: readonly Message[]): number[] {
  const start = messages.findLastIndex(({ role }) => role === "user");
  return messages.flatMap(({ role }, index) => (index > start && role === "assistant" ? [index] : []));
}

/** Providers refuse a message without text. */
export function mailText(text: string): string {
  return text.trim() === "" ? "(empty message)" : text;
}

/**
 * An answer that is too long for a mail is cut. The streamed text and the history have all of it. What a model
 * says in a turn is not for whichever teammate wrote to it meanwhile, so only one that asked gets it.
 */
export function sendReply(mail: Mail, text: string): void {
  if (mail.team && mail.team.kind !== "mail") return;
  try {
    mail.reply(text);
  } catch (error) {
    if (!hasCode(error, "too_large") || text.length < 2) throw error;
    sendReply(mail, clip(text, Math.floor(text.length * 0.75)));
  }
}

interface SteeringOptions {
  /** Mail joins once the run has had this many replies. */
  readonly fromStep: number;
  /** Whether the run's last reply answers it. */
  readonly replies: boolean;
  /** Whether a team's news joins from the first step on, with any mail that came before it. */
  readonly news?: boolean;
}

/** The mail that has joined one run. Each stays in the prompt for the rest of it. */
export class Steering {
  readonly #ctx: Context;
  readonly #options: SteeringOptions;
  readonly #taken: { readonly mail: Mail; readonly text: string; readonly step: number }[] = [];

  constructor(ctx: Context, options: SteeringOptions) {
    this.#ctx = ctx;
    this.#options = options;
  }

  get mail(): Mail[] {
    return this.#taken.map(({ mail }) => mail);
  }

  /** Takes the unread mail, until the run has `most`, and gives the prompt with all that it has. */
  async join<M extends Message>(prompt: readonly M[], most = Infinity): Promise<(M | UserMessage)[]> {
    const [ctx, { fromStep, news }] = [this.#ctx, this.#options];
    const step = stepsOf(prompt).length;
    while ((step >= fromStep || news) && this.#taken.length < most) {
      const mail = step >= fromStep ? ctx.takeMail({ redeliver: true }) : ctx.external.team.take();
      if (!mail) break;
      this.#taken.push({ mail, step, text: mail.team ? await promptOfMail(ctx, mail) : mail.text });
    }
    return this.insert(prompt);
  }

  /** Puts each mail before the first reply that was written with it in view. With `seenOnly`, one that no reply follows is left out, unless it is a team's. */
  insert<M extends Message>(messages: readonly M[], seenOnly = false): (M | UserMessage)[] {
    const steps = stepsOf(messages);
    const all: (M | UserMessage)[] = [...messages];
    for (const { step, mail, text } of this.#taken.toReversed()) {
      const message: UserMessage = { role: "user", content: [{ type: "text", text: mailText(text) }] };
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
