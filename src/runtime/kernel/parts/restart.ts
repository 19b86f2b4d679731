import { restoreValue, type StoredValue } from "../../../util/stored-value.ts";
import { ReplayIndex } from "./replay-index.ts";

export interface Checkpoint extends StoredValue {
  /** The `seq` of its `checkpointed` message. Format 1 has none. */
  readonly seq?: number | undefined;
}

/** What an agent whose body was lost, to a restart, a `suspend` or a failed try, picks up when the body runs again. */
export class Restart {
  /** It ended before the restart, so its value and its mail are only in the store. */
  readonly endedEarlier: boolean;
  #index: ReplayIndex | undefined;
  #checkpoint: Checkpoint | undefined;
  #restored: unknown;
  #settling: Promise<unknown> | undefined;
  #respawnable = true;
  #parkedFor: string | undefined;
  #resumedWith: { readonly input: unknown } | undefined;
  #queuedResume: { readonly input: unknown } | undefined;

  constructor(parkedFor: string | undefined, endedEarlier = false) {
    this.#parkedFor = parkedFor;
    this.endedEarlier = endedEarlier;
  }

  get index(): ReplayIndex {
    this.#index ??= new ReplayIndex();
    return this.#index;
  }

  /** The checkpoint that this run of the body began from, as it is stored. */
  get checkpoint(): Checkpoint | undefined {
    return this.#checkpoint;
  }

  /** The same, as the body reads it. */
  get restored(): unknown {
    return this.#restored;
  }

  /** Set until every divergence of this run is settled. */
  get settling(): Promise<unknown> | undefined {
    return this.#settling;
  }

  /** `settled` must not reject. */
  awaitSettlement(settled: Promise<void>): void {
    const all = Promise.all([this.#settling, settled]).then(() => {
      if (this.#settling === all) this.#settling = undefined;
    });
    this.#settling = all;
  }

  /** Whether spawning its id gives this agent, and not `duplicate_id`. That works once. */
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

  restoreCheckpoint(checkpoint: Checkpoint | undefined): void {
    this.#checkpoint = checkpoint;
    this.#restored = checkpoint && restoreValue(checkpoint);
  }

  /** The body has saved a checkpoint of its own, so nothing that was recorded before is expected any more. */
  endReplay(): void {
    this.#index = this.#checkpoint = undefined;
  }

  allowRespawn(): void {
    this.#respawnable = true;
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
