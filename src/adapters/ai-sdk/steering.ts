import type { Context, Mail } from "../../index.ts";
import { hasCode } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";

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

/** An answer that is too long for a mail is cut. The streamed text and the history have all of it. */
export function sendReply(mail: Mail, text: string): void {
  try {
    mail.reply(text);
  } catch (error) {
    if (!hasCode(error, "too_large") || text.length < 2) throw error;
    sendReply(mail, clip(text, Math.floor(text.length * 0.75)));
  }
}

/** The mail that has joined one run. Each stays in the prompt for the rest of it. */
export class Steering {
  readonly #ctx: Context;
  readonly #fromStep: number;
  readonly #replies: boolean;
  readonly #taken: { readonly mail: Mail; readonly step: number }[] = [];

  /** Mail joins once the run has had `fromStep` replies. With `replies`, the run's last reply answers it. */
  constructor(ctx: Context, { fromStep, replies }: { readonly fromStep: number; readonly replies: boolean }) {
    this.#ctx = ctx;
    this.#fromStep = fromStep;
    this.#replies = replies;
  }

  get mail(): Mail[] {
    return this.#taken.map(({ mail }) => mail);
  }

  /** Takes the unread mail, until the run has `most`, and gives the prompt with all that it has. */
  join<M extends Message>(prompt: readonly M[], most = Infinity): (M | UserMessage)[] {
    const step = stepsOf(prompt).length;
    while (step >= this.#fromStep && this.#taken.length < most) {
      const mail = this.#ctx.takeMail({ redeliver: true });
      if (!mail) break;
      this.#taken.push({ mail, step });
    }
    return this.insert(prompt);
  }

  /** Puts each mail before the first reply that was written with it in view. With `seenOnly`, one that no reply follows is left out. */
  insert<M extends Message>(messages: readonly M[], seenOnly = false): (M | UserMessage)[] {
    const steps = stepsOf(messages);
    const all: (M | UserMessage)[] = [...messages];
    for (const { step, mail } of this.#taken.toReversed()) {
      const message: UserMessage = { role: "user", content: [{ type: "text", text: mailText(mail.text) }] };
      if (step < steps.length || !seenOnly) all.splice(steps[step] ?? messages.length, 0, message);
    }
    return all;
  }

  /** The run has given a reply that calls no tool. */
  finish(text: string): void {
    if (this.#replies) for (const mail of this.mail) sendReply(mail, text);
  }
}
