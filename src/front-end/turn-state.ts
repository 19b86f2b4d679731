import type { Message } from "../mailbox/schema.ts";
import { ROOT } from "../mailbox/subject.ts";

/** Whether a conversation's agent owes the person a reply, from the messages about that agent. */
export class TurnState {
  /** The host's mails that have no reply, and whether each was read. */
  readonly #open = new Map<string, boolean>();
  readonly #fromHost = new Set<string>();
  #idle = false;
  #said = "";

  /** It has replied to every message, or has read them all and waits for the next. */
  get idle(): boolean {
    return this.#idle;
  }

  /** The first mail that it has read and not answered. */
  get inHand(): string | undefined {
    return [...this.#open].find(([, read]) => read)?.[0];
  }

  owes(mailId: string): boolean {
    return this.#open.has(mailId);
  }

  /** Gives the text of a reply or a result, if the agent has not streamed it. */
  apply(message: Message): string | undefined {
    switch (message.kind) {
      case "mail_sent":
        if (message.from !== ROOT) break;
        this.#open.set(message.mail_id, false);
        this.#fromHost.add(message.mail_id);
        this.#idle = false;
        break;
      case "mail_read":
        if (!this.#open.has(message.mail_id)) break;
        // A mail that is read while another is being answered joins that turn.
        if (![...this.#open.values()].includes(true)) this.#said = "";
        this.#open.set(message.mail_id, true);
        break;
      case "text":
        if (message.channel !== "thought") this.#said += message.text;
        break;
      case "waiting":
        if (message.waiting_for !== "mail" || [...this.#open.values()].includes(false)) break;
        this.#open.clear();
        this.#idle = true;
        break;
      case "mail_replied":
        if (!this.#fromHost.delete(message.mail_id)) break;
        this.#open.delete(message.mail_id);
        this.#idle = this.#open.size === 0;
        // A reply that was too long for a mail ends in an ellipsis.
        if (this.#said.includes(message.text.replace(/…$/, ""))) break;
        this.#said += message.text;
        return message.text;
      case "completed":
        if (this.#said === "") return message.summary;
    }
    return undefined;
  }
}
