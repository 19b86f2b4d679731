/** An `AbortController` whose signal is made when it is first read. On Node 20, making and aborting one is slow. */
export class LazyAbortController {
  #controller: AbortController | undefined;
  #aborted: { readonly reason: unknown } | undefined;

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#aborted) this.#controller.abort(this.#aborted.reason);
    return this.#controller.signal;
  }

  abort(reason: unknown): void {
    this.#aborted ??= { reason };
    this.#controller?.abort(reason);
  }
}

/** Something with a signal, which may be costly to read. */
export interface HasSignal {
  readonly signal: AbortSignal;
}
