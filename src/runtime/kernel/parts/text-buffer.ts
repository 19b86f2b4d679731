import type { TextChannel } from "../../../mailbox/record-schema.ts";
import type { Message } from "../../../mailbox/schema.ts";
import type { Clock } from "../../../util/clock.ts";

const INTERVAL_MS = 100;
/** Text is not held back once this much of it waits. */
const MAX_WAITING = 256 * 1024;

/** Joins the pieces of an agent's streamed text. A piece that follows a pause is sent at once, and the others every 100 ms. */
export class TextBuffer {
  readonly #clock: Clock;
  readonly #agentId: string;
  readonly #send: (message: Message) => void;
  #waiting = "";
  #channel: TextChannel = "answer";
  #sentAt = -Infinity;
  #stopTimer: (() => void) | undefined;

  constructor(clock: Clock, agentId: string, send: (message: Message) => void) {
    this.#agentId = agentId;
    this.#clock = clock;
    this.#send = send;
  }

  get channel(): TextChannel {
    return this.#channel;
  }

  add(piece: string, channel: TextChannel): void {
    if (channel !== this.#channel) this.flush();
    this.#channel = channel;
    this.#waiting += piece;
    if (this.#stopTimer && this.#waiting.length < MAX_WAITING) return;
    // The minimum is for a clock that was set back.
    const pause = Math.min(INTERVAL_MS, this.#sentAt + INTERVAL_MS - this.#clock.now());
    if (pause <= 0 || this.#stopTimer) this.flush();
    else this.#stopTimer = this.#clock.setTimer(pause, () => this.flush());
  }

  /** Sends what waits, if anything does. No timer runs afterwards. */
  flush(): void {
    const text = this.#waiting;
    if (text === "") return;
    this.#waiting = "";
    this.#stopTimer?.();
    this.#stopTimer = undefined;
    this.#sentAt = this.#clock.now();
    const [agent_id, channel] = [this.#agentId, this.#channel];
    this.#send(
      channel === "answer" ? { kind: "text", agent_id, text } : { kind: "text", agent_id, text, channel },
    );
  }
}
