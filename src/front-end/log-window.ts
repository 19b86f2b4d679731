import type { SessionClient, SessionSummary } from "../client/types.ts";
import type { Envelope } from "../mailbox/schema.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { createViews, type Snapshot } from "../views/views.ts";
import type { Change } from "./items.ts";
import { Thread } from "./thread.ts";
import type { MayAnswer } from "./tool-calls.ts";

export type OnChanges = (changes: readonly Change[]) => Promise<void> | undefined;

/** How many envelopes are read at first. Each further read doubles them. */
const FIRST_READ = 64;

interface Options {
  readonly session: SessionClient;
  readonly agent: string;
  readonly mayAnswer: MayAnswer;
  readonly signal: AbortSignal;
  /** Gives what the person may see of an envelope about the conversation's agents. */
  readonly censor: (envelope: Envelope, logId: string | undefined) => Envelope;
}

/** The end of a session's log as a thread. It reaches back only as far as a request needs, so that its cost does not grow with the conversation. */
export class LogWindow {
  readonly #options: Options;
  #thread: Thread;
  /** All that the thread has folded, until it only follows. */
  #envelopes: Envelope[] | undefined = [];
  #snapshot: Snapshot | undefined;
  #logId: string | undefined;

  constructor(options: Options) {
    this.#options = options;
    this.#thread = new Thread(options.agent, options.mayAnswer);
  }

  /** `reachBack` replaces it. */
  get thread(): Thread {
    return this.#thread;
  }

  async summary(): Promise<SessionSummary | undefined> {
    const summary = await this.#options.session
      .summary()
      .catch((error: unknown) =>
        this.#logId === undefined && hasCode(error, "not_found") ? undefined : Promise.reject(error),
      );
    this.#logId ??= summary?.log_id;
    return summary;
  }

  /** Reads earlier and earlier envelopes until the thread has `enough`, or the whole log. The first call sets where it ends: now, or at `limit`. */
  async reachBack(enough: (thread: Thread) => boolean, limit = Infinity): Promise<void> {
    const { session, agent, mayAnswer } = this.#options;
    const known = this.#thread.seq > 0;
    const end = known ? this.#thread.seq : Math.min((await this.summary())?.seq ?? 0, limit);
    for (
      let from = known ? this.#thread.from : end;
      from > 0 && !(this.#thread.seq > 0 && enough(this.#thread));
    ) {
      const [to, earlier] = [from, [] as Envelope[]];
      from = Math.max(0, to - Math.max(FIRST_READ, end - to));
      for await (const envelope of this.#read(from)) {
        earlier.push(envelope);
        if (envelope.seq >= to) break;
      }
      this.#envelopes = earlier.concat(this.#envelopes ?? []);
      if (from > 0) this.#snapshot ??= await session.snapshot();
      this.#thread = new Thread(agent, mayAnswer, from, from > 0 ? createViews(this.#snapshot) : undefined);
      for (const envelope of this.#envelopes) this.#apply(envelope);
    }
  }

  /** Reads what the log holds now, or less if that is `enough`. */
  async catchUp(onChanges?: OnChanges, enough = (): boolean => false): Promise<void> {
    const last = (await this.summary())?.seq ?? 0;
    if (this.#thread.seq < last && !enough())
      await this.readUntil(() => this.#thread.seq >= last || enough(), onChanges);
  }

  /** Once changes are shown, the thread is not replaced any more. */
  async readUntil(enough: () => boolean, onChanges: OnChanges | undefined): Promise<void> {
    if (onChanges) this.#envelopes = undefined;
    for await (const envelope of this.#read(this.#thread.seq)) {
      this.#envelopes?.push(envelope);
      const changes = this.#apply(envelope);
      if (changes.length > 0) await onChanges?.(changes);
      if (enough()) return;
    }
  }

  #apply(envelope: Envelope): Change[] {
    const thread = this.#thread;
    return thread.apply(thread.isAbout(envelope) ? this.#options.censor(envelope, this.#logId) : envelope);
  }

  async *#read(after: number): AsyncGenerator<Envelope> {
    const { session, signal } = this.#options;
    yield* session.events({ after, logId: this.#logId, signal });
    throw new SealboxError(
      "closed",
      `Session "${session.name}" was closed or deleted. Start a new conversation.`,
    );
  }
}
