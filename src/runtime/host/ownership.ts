import type { SessionRef } from "../../store/store.ts";
import { noop, type SealboxError } from "../../util/errors.ts";
import { once, runtimeOf } from "../api/runtime.ts";
import type { Runtime } from "../api/types.ts";
import type { Session } from "../kernel/session.ts";
import { resumeAll } from "../verbs/resume.ts";
import { shutDown } from "../verbs/shutdown.ts";
import type { WorkerState } from "./agent-record.ts";
import { closeOwnRuns } from "./close.ts";
import { CommandConsumer } from "./command-consumer.ts";
import type { Owner } from "./commands.ts";
import type { Committer } from "./committer.ts";
import type { NextDue } from "./next-due.ts";
import type { Opener } from "./session-limits.ts";
import { letGo, suspend } from "./suspend.ts";

export interface DurableRuntime extends Runtime {
  /**
   * Resumes every agent that a crash or `suspend` interrupted, and gives their ids. One that had parked
   * itself stays parked, and so does a run of a higher `version` than its definition here. Throws `not_found`, and
   * resumes none, if a name is missing from `agents`.
   */
  resumeAll(): string[];
  /**
   * For a deploy: gives running tools the grace to finish, parks every named agent, keeps their
   * requests, and releases the session. Agents without a name fail. The runtime is closed afterwards.
   */
  suspend(): Promise<void>;
}

/** @internal */
export interface OwnerTraits extends Omit<Owner, "close"> {
  readonly opener?: Opener;
  /** Set by a worker that leaves the session to other workers after it. */
  readonly workers?: "active" | undefined;
  /** It takes on every run of the session, as a worker does, so `close` cancels even those that it has yet to resume. */
  readonly runsAll?: boolean;
  /** Called once the session is in memory, before any command is applied. */
  prepare?(ownership: Ownership): void;
  /** The due time to release the session with, if it cannot be opened or written. */
  retryAt?(): number;
}

interface Parts {
  readonly session: Session;
  readonly nextDue: NextDue;
  readonly committer: Committer;
  /** Whether the session was left to workers when it was opened. */
  readonly workers: WorkerState | undefined;
  readonly unwatch: () => void;
}

/** @internal A session as this process owns it, up to its release. */
export class Ownership implements Owner {
  readonly ref: SessionRef;
  readonly session: Session;
  readonly nextDue: NextDue;
  readonly consumer: CommandConsumer;
  readonly temporary: boolean;
  readonly load: Owner["load"];
  #markReleased: () => void = noop;
  /** Resolves once the session is released, for whatever reason. */
  readonly released = new Promise<void>((resolve) => (this.#markReleased = resolve));
  readonly #committer: Committer;
  readonly #traits: OwnerTraits;
  readonly #workers: WorkerState | undefined;
  readonly #unwatch: () => void;

  constructor({ session, nextDue, committer, workers, unwatch }: Parts, traits: OwnerTraits) {
    this.ref = committer.ref;
    this.session = session;
    this.nextDue = nextDue;
    this.temporary = traits.temporary === true;
    this.load = traits.load;
    this.#committer = committer;
    this.#traits = traits;
    this.#workers = workers;
    this.#unwatch = unwatch;
    this.consumer = new CommandConsumer(session, committer, this);
  }

  /** Each call makes another, with the same session behind it. A worker without `onOpen` needs none. */
  createRuntime(): DurableRuntime {
    const { session, nextDue } = this;
    const close = (reason?: unknown): Promise<void> =>
      this.#traits.runsAll
        ? this.close(reason)
        : this.#end(() => closeOwnRuns(session, nextDue, this.#workers, reason));
    return Object.assign(runtimeOf(session, close), {
      resumeAll: () => resumeAll(session),
      suspend: () => this.suspend(),
    });
  }

  /** `listener` is called from a task of its own, when what it adds still goes into the commit that is about to begin. */
  beforeCommit(listener: () => void): void {
    this.#committer.beforeCommit = listener;
  }

  get willCommit(): boolean {
    return this.#committer.willCommit;
  }

  /** Cancels every agent. */
  close(reason?: unknown): Promise<void> {
    return this.#end(() => shutDown(this.session, reason));
  }

  suspend(): Promise<void> {
    return this.#end(() => suspend(this.session, this.nextDue));
  }

  /** Whether `letGo` would lose nothing. */
  isIdle(): boolean {
    const { session, nextDue, consumer } = this;
    return nextDue.isIdle(session) && session.activity.openTurns.size === 0 && !consumer.holdsWaits;
  }

  /** Drops the bodies of an idle session without an event, and releases it. */
  letGo(): Promise<void> {
    return this.#end(() => letGo(this.session, this.nextDue));
  }

  /** Lets running tools finish, and then lets go of the session or suspends it. See `suspend` for `extraMs`. */
  leave(extraMs: number): Promise<void> {
    return this.#end(() => suspend(this.session, this.nextDue, () => this.isIdle(), extraMs));
  }

  /** For a failure of the store once the session is open. */
  giveUp(error: SealboxError): void {
    const { session } = this;
    session.report(error);
    // A suspend that waits for a tool ends now, since nothing of that tool can be stored.
    session.activity.countRunningTool(0);
    void this.#end(() => shutDown(session, error, error));
  }

  readonly #end = once(async (how: () => Promise<void>): Promise<void> => {
    const committer = this.#committer;
    try {
      await how();
    } finally {
      this.#unwatch();
      await committer.committed().catch(noop);
      await committer.lease
        .release(committer.failure && this.#traits.retryAt?.())
        .catch((error: unknown) => committer.failure ?? this.session.report(error));
      this.#markReleased();
    }
  });
}
