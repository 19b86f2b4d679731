import { noop } from "../util/errors.ts";

/** Runs jobs one at a time, in order. A job's failure is its caller's alone. */
export class Lane {
  /** The jobs that run or wait. */
  size = 0;
  #tail: Promise<void> = Promise.resolve();

  run<T>(job: () => Promise<T>): Promise<T> {
    this.size++;
    const result = this.#tail.then(job).finally(() => this.size--);
    this.#tail = result.then(noop, noop);
    return result;
  }

  async idle(): Promise<void> {
    while (this.size > 0) await this.#tail;
  }
}
