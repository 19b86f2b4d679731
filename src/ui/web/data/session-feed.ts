import { type FollowedSession, followSession } from "../../../client/follow.ts";
import type { Client, SessionClient, SessionSummary } from "../../../client/types.ts";
import { hasCode, SealboxError } from "../../../util/errors.ts";
import { Waiters } from "../../../util/wait.ts";
import type { Views } from "../../../views/views.ts";
import { Poll } from "./poll.ts";

const feeds = new WeakMap<Client, Map<string, SessionFeed>>();

/** A session's views, which follow its log, and its summary, which alone tells whether its owner is alive. */
export class SessionFeed {
  readonly session: SessionClient;
  readonly #summary: Poll<SessionSummary>;
  readonly #listeners = new Waiters();
  readonly #close: () => void;
  #followed: FollowedSession;
  #views: Views | undefined;
  #users = 0;
  #failing = false;
  #rechecking = false;

  /** The elements that show one session share a feed. It closes when the last has unsubscribed. */
  static of(client: Client, name: string): SessionFeed {
    const open = feeds.get(client) ?? new Map<string, SessionFeed>();
    const feed = open.get(name) ?? new SessionFeed(client.session(name), () => open.delete(name));
    feeds.set(client, open.set(name, feed));
    return feed;
  }

  private constructor(session: SessionClient, onClose: () => void) {
    this.session = session;
    this.#followed = this.#follow();
    this.#summary = new Poll(() => session.summary());
    const unsubscribe = this.#summary.subscribe(() => this.#afterPoll());
    this.#close = () => {
      unsubscribe();
      this.#followed.close();
      onClose();
    };
  }

  /** `undefined` until it has loaded, and for a session that does not exist. */
  get views(): Views | undefined {
    this.#views = this.#followed.snapshot().views ?? this.#views;
    return this.missing ? undefined : this.#views;
  }

  get summary(): SessionSummary | undefined {
    return this.#summary.value;
  }

  get missing(): boolean {
    return hasCode(this.#summary.error, "not_found");
  }

  /** Why what it holds is out of date. */
  get error(): unknown {
    const { status, error } = this.#followed.snapshot();
    if (status === "reconnecting") return new SealboxError("unreachable", "The connection was lost.");
    return this.#summary.error ?? error;
  }

  /** Calls `listener` after every envelope, and about once a second, so that elapsed times keep counting. */
  subscribe(listener: () => void): () => void {
    const remove = this.#listeners.add(() => listener());
    this.#users++;
    return () => {
      remove();
      if (--this.#users === 0) this.#close();
    };
  }

  #follow(): FollowedSession {
    const followed = followSession(this.session);
    followed.subscribe(() => {
      // A message in a stopped session may mean that it runs again, so its summary is read now and not at the next poll.
      if (this.#summary.value?.resume && !this.#rechecking) {
        this.#rechecking = true;
        void this.#summary.refresh();
      }
      this.#listeners.wake();
    });
    return followed;
  }

  /** Once the session can be read again, its old stream may have ended, or may hang on a dead connection. */
  #afterPoll(): void {
    const failing = this.#summary.error !== undefined;
    const { status, error } = this.#followed.snapshot();
    if (!failing && (this.#failing || (status === "ended" && error))) {
      this.#followed.close();
      this.#followed = this.#follow();
    }
    this.#failing = failing;
    this.#rechecking = false;
    this.#listeners.wake();
  }
}
