import { handled } from "../util/errors.ts";
import { LazyAbortController } from "../util/lazy-abort.ts";
import type { WaitOptions } from "../util/wait.ts";
import type { Log } from "./log.ts";
import type { Message } from "./schema.ts";
import type { MailboxTurn } from "./types.ts";

export class LogTurn implements MailboxTurn {
  readonly id: string;
  readonly #log: Log;
  readonly #controller = new LazyAbortController();
  readonly #onCompleted: () => void;
  #last: number | undefined;

  constructor(log: Log, id: string, onCompleted: () => void) {
    this.#log = log;
    this.id = id;
    this.#onCompleted = onCompleted;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  readonly send = (message: Message): number | undefined =>
    this.#last === undefined ? this.#log.append(message, this.id) : undefined;

  seal(options?: WaitOptions): Promise<number> {
    return handled(this.#log.flush(this.complete(), options));
  }

  close(reason?: unknown): Promise<number> {
    const sealed = this.seal();
    this.abort(reason);
    return sealed;
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  /** The turn refuses sends before `turn_completed` is delivered, so no handler can add to it after that message. */
  complete(): number {
    if (this.#last === undefined) {
      this.#last = this.#log.seq + (this.#log.sealed ? 0 : 1);
      this.#onCompleted();
      this.#log.append({ kind: "turn_completed" }, this.id);
    }
    return this.#last;
  }
}
