import type { Sink } from "../../mailbox/log.ts";
import type { Ring } from "../../mailbox/ring.ts";
import type { Envelope, Message } from "../../mailbox/schema.ts";
import { Fifo } from "../../util/fifo.ts";
import { type Kept, LIGHT } from "../../util/kept.ts";
import { weigh } from "../../util/weigh.ts";

/** Of the kinds that are sent most often, only the fields that can be long are weighed. */
export function weighMessage(message: Message): number {
  switch (message.kind) {
    case "child_spawned":
    case "started":
    case "token_usage":
    case "waiting":
    case "mail_read":
    case "cancelled":
      return 0;
    case "progress":
      return message.status.length;
    case "completed":
      return message.summary.length;
    case "mail_sent":
      return weigh(message.text) + weigh(message.attachments);
    case "tool_call_started":
      return weigh(message.call_id) + weigh(message.input);
    case "tool_call_completed":
      return weigh(message.call_id) + weigh(message.result) + weigh(message.error);
    case "step_completed":
      return weigh(message.result) + weigh(message.error);
    default:
      return weigh(message);
  }
}

/** Counts the log's ring against the session's bytes. When an envelope has to go, the older ones go with it. */
export class KeptEnvelopes implements Sink {
  readonly #ring: Ring;
  readonly #kept: Kept;
  readonly #tracked = new Fifo<number>();

  constructor(ring: Ring, kept: Kept) {
    this.#ring = ring;
    this.#kept = kept;
  }

  accept({ seq, message }: Envelope): void {
    while (this.#tracked.size > 0 && (this.#tracked.peek() as number) < this.#ring.oldest)
      this.#kept.remove(this.#tracked.shift());
    const bytes = weighMessage(message);
    if (bytes >= LIGHT && this.#kept.add(seq, bytes, () => this.#ring.dropThrough(seq)))
      this.#tracked.push(seq);
  }
}
