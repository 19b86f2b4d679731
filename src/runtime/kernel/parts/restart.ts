/** What an agent whose body was lost, to a restart, a `suspend` or a failed try, picks up when the body runs again. */
export class Restart {
  /** It ended before the restart, so its value and its mail are only in the store. */
  readonly endedEarlier: boolean;
  /** For one that had parked itself with a time-out, or beside a timer: when it must run again. */
  readonly dueAt: number | undefined;
  #respawnable = true;
  #parkedFor: string | undefined;
  #resumedWith: { readonly input: unknown } | undefined;
  #queuedResume: { readonly input: unknown } | undefined;

  constructor(parkedFor: string | undefined, endedEarlier = false, dueAt?: number) {
    this.dueAt = dueAt;
    this.#parkedFor = parkedFor;
    this.endedEarlier = endedEarlier;
  }

  /** Whether a spawn under its id gives this agent in place of `duplicate_id`. Only the first such spawn does. */
  get respawnable(): boolean {
    return this.#respawnable;
  }

  /** The reason of the `ctx.interrupt` that it was parked in. */
  get parkedFor(): string | undefined {
    return this.#parkedFor;
  }

  /** A `resume` that a client gave when the agent had lost its body. It is stored until the body has got its input. */
  get queuedResume(): { readonly input: unknown } | undefined {
    return this.#queuedResume;
  }

  queueResume(given: { readonly input: unknown } | undefined): void {
    this.#queuedResume = given;
  }

  markRespawned(): void {
    this.#respawnable = false;
  }

  /** Keeps the input of a `resume` until the body gets to its `ctx.interrupt` again. With none, it will park there anew. */
  resumeWith(given: { readonly input: unknown } | undefined): void {
    this.#resumedWith = given ?? this.#queuedResume;
    if (!this.#resumedWith) this.#parkedFor = undefined;
  }

  /** That input, once, if `reason` is the one that the agent had parked for. */
  takeResumeInput(reason: string): { readonly input: unknown } | undefined {
    const given = this.#parkedFor === reason ? this.#resumedWith : undefined;
    if (given) this.#resumedWith = this.#queuedResume = this.#parkedFor = undefined;
    return given;
  }
}
