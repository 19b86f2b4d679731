import type { Sink } from "../../mailbox/log.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import type { History } from "../../mailbox/types.ts";
import type { Row, Store } from "../../store/store.ts";
import type { Agent } from "./agent.ts";
import type { Attachments } from "./parts/attachments.ts";
import type { EventEntry } from "./parts/event-queue.ts";
import type { MailEntry } from "./parts/mail-queue.ts";
import type { MailRecord, Outcome } from "./parts/types.ts";

/** Kinds of row that are kept only until their agent ends. No client is ever sent one. */
export type ScratchKind = "input" | "checkpoint" | "call" | "result";

/** Rows are listed by `at`, `seq` and key. */
export interface ScratchOptions {
  readonly at: number;
  readonly seq: number;
  /** It joins the next commit, and causes none. */
  readonly lazily?: boolean;
}

/**
 * What a session with a store keeps beside its log. A `save` joins the commit of the events
 * around it, and a `load` also sees what is not committed yet.
 */
export interface Persistence {
  readonly store: Store;
  readonly scope: string;
  /** Takes every envelope, and gives old ones to readers that have fallen behind. */
  readonly log: History & Sink;
  readonly attachments: Attachments;
  /** Set once a commit has failed for good. */
  readonly failure: Error | undefined;
  /** Whether workers run the session, and so drop and run its bodies as a matter of course. */
  readonly leftToWorkers: boolean;
  /** Resolves once everything saved so far is durable. */
  committed(): Promise<void>;
  /** Set while so many bytes wait for a commit that agents should add no more. It never rejects. */
  readonly backlog: Promise<void> | undefined;
  onCommit(listener: () => void): void;
  /** Takes nothing more. What it has is still committed. */
  close(): void;
  /** Call it right after the agent's `child_spawned` message. */
  saveSpawn(agent: Agent): void;
  saveAgent(agent: Agent): void;
  /** It has begun a tool call, which counts for it and for the agents above it. */
  saveToolCall(agent: Agent): void;
  /** One of its waits began or ended. */
  waitsChanged(agent: Agent): void;
  saveOutcome(agent: Agent, outcome: Outcome): void;
  /** With its value as it was returned. What the agent threw is given back to its `body`. */
  loadOutcome(agent: Agent): Promise<Outcome | undefined>;
  saveScratch(agent: Agent, kind: ScratchKind, key: string, data: unknown, how?: ScratchOptions): void;
  /** Whether the session is known, without a read, to have no row of this kind. */
  lacks(kind: ScratchKind): boolean;
  loadScratch<T>(kind: ScratchKind, key: string): Promise<T | undefined>;
  /** Tells `agent.prompts` of the prompts that were recorded before a restart, so that they are not recorded again. */
  restorePrompts(agent: Agent): Promise<void>;
  /** The agent's rows of this kind that come after a position. Only what is committed. */
  loadPage(
    agent: Agent,
    kind: ScratchKind,
    after: Pick<Row, "at" | "seq" | "key">,
    limit: number,
  ): Promise<Row[]>;
  saveMail(agent: Agent, entry: MailEntry): void;
  loadMail(id: string): Promise<MailRecord | undefined>;
  saveEvent(entry: EventEntry): void;
  hasEvent(id: string): Promise<boolean>;
  saveRequest(request: InboxRequest): void;
  loadRequest(id: string): Promise<InboxRequest | undefined>;
}
