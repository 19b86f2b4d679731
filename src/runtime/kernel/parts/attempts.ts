import type { RetryOptions } from "./types.ts";

/** As it is stored. */
export interface AttemptsState {
  readonly retry?: RetryOptions | undefined;
  readonly failures?: number | undefined;
  /** When the next try begins, during the pause before it. */
  readonly retry_at?: number | undefined;
  /** The `seq` at which the current try began. What failed before it is run again, and what completed is reused. */
  readonly began_seq?: number | undefined;
}

/** The tries of an agent that was spawned with `retry`, or that is the retry of another. */
export class Attempts {
  #state: AttemptsState;

  constructor(state: AttemptsState) {
    this.#state = state;
  }

  get state(): AttemptsState {
    return this.#state;
  }

  fail(retryAt: number): void {
    this.#state = { ...this.#state, failures: (this.#state.failures ?? 0) + 1, retry_at: retryAt };
  }

  begin(seq: number): void {
    this.#state = { ...this.#state, retry_at: undefined, began_seq: seq };
  }
}
