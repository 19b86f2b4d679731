import type { Attachment, ClientTool, MailOptions } from "../../../mailbox/attachment-schema.ts";
import type { ErrorInfo } from "../../../mailbox/record-schema.ts";
import type { StoppedBy, TeamMailKind } from "../../../mailbox/schema.ts";

export type { Budget } from "../../../views/budget.ts";

export interface Limits {
  /** The size of a mail, a reply or a posted event's data. Default 256 KiB. */
  readonly mailBytes: number;
  /**
   * The size of a tool's input, a request, a custom message or a checkpoint, as JSON. A larger result is stored by
   * reference, up to 64 MiB. Default 8 MiB.
   */
  readonly valueBytes: number;
  /** How deep a value may be nested, up to 1,000. Default 64. */
  readonly nesting: number;
  /** The unread mails of each agent, and the untaken events of each topic. Default 1,024. */
  readonly unreadMails: number;
}

export interface Outcome<T = unknown> {
  readonly agent_id: string;
  readonly status: "completed" | "failed" | "cancelled" | "interrupted";
  /** Also present when a stopped agent returned within the grace. */
  readonly value?: T;
  /** It returned a value that could not be stored. */
  readonly value_unavailable?: true;
  readonly error?: string;
  /** What led to `error`, nearest first, if that has a cause. */
  readonly causes?: readonly ErrorInfo[];
  readonly reason?: string;
  readonly stopped_by?: StoppedBy;
}

/** An `Outcome` that narrows on `status`. A completed one lacks its `value` only with `value_unavailable`. */
export type OutcomeOf<T = unknown> = Outcome<T> &
  (
    | { readonly status: "completed"; readonly value: T }
    | { readonly status: "failed"; readonly error: string }
    | { readonly status: "cancelled" }
    | { readonly status: "interrupted"; readonly reason: string }
  );

/** What happens when a replay makes another call in the place of a recorded one. */
export type OnDiverge = "ask" | "fail" | "continue";

/** A denial, a cancel and a spent budget are never tried again, nor is an error with `retryable: false`. */
export interface RetryOptions {
  /** How many tries in all. */
  readonly attempts: number;
  /** The first pause in milliseconds, which then doubles. An error's `Retry-After` takes its place. Default 1,000. */
  readonly delayMs?: number | undefined;
  /** Where the doubling stops. Default 60,000. */
  readonly maxDelayMs?: number | undefined;
}

/** Each limit is a whole number from 1 up, and one that is left out does not apply. */
export interface LimiterOptions {
  /** How many calls run at once. */
  readonly concurrency?: number | undefined;
  /** How many calls start in any 60 seconds. */
  readonly perMinute?: number | undefined;
  /** How many input and output tokens its calls report in any 60 seconds. A call starts once there is room for one like the last. */
  readonly tokensPerMinute?: number | undefined;
  /** Gives each scope of a store these limits for itself. By default all scopes share them, and take turns. */
  readonly perScope?: boolean | undefined;
}

export interface MailRecord {
  readonly id: string;
  readonly from: string;
  /** The people behind it: whoever sent it, or those whom the sending agent worked for. */
  readonly by?: readonly string[];
  readonly to: string;
  readonly text: string;
  readonly state: "unread" | "read" | "replied";
  readonly attachments?: readonly Attachment[];
  readonly reply?: string;
  readonly reply_attachments?: readonly Attachment[];
  /** Set when the mail is the answer to a question. Its `text` is then the answer as JSON. */
  readonly request_id?: string;
  /** Set on mail from the agent's team, with the name by which it knows the sender. Such mail is never the user's. */
  readonly team?: { readonly kind: TeamMailKind; readonly sender: string };
  /** The mail whose place it takes in a conversation, with all that followed that. */
  readonly replaces?: string;
  /** The tools that its sender runs. */
  readonly tools?: readonly ClientTool[];
  readonly cancelled?: true;
  readonly at: number;
}

export interface Mail
  extends Pick<
    MailRecord,
    "id" | "from" | "text" | "attachments" | "request_id" | "team" | "replaces" | "tools"
  > {
  /** Aborted by `cancelMail`. Reply all the same, and go on to the next mail. */
  readonly signal: AbortSignal;
  /** Returns `false` if the mail already has a reply or the agent has ended. */
  reply(text: string, options?: MailOptions): boolean;
}

export type Reply =
  | { readonly reply: string; readonly attachments?: readonly Attachment[]; readonly outcome?: undefined }
  | { readonly outcome: Outcome; readonly reply?: undefined; readonly attachments?: undefined };
