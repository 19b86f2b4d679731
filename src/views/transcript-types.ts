import type { Attachment, MailOptions } from "../mailbox/attachment-schema.ts";
import type { ErrorInfo, ModelMessage, TextChannel } from "../mailbox/record-schema.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { StoppedBy, Usage } from "../mailbox/schema.ts";

/** What an entry for something that takes time has once that is over. */
interface Ended {
  readonly ok?: boolean;
  readonly duration_ms?: number;
  /** What was thrown, and then its causes. */
  readonly error?: readonly ErrorInfo[];
}

interface Entries {
  input: { readonly input: unknown };
  /** Its body began, or went on after `interrupted`. */
  started: { readonly retry_of?: string };
  progress: { readonly text: string };
  /** Streamed text, joined. What a recorded reply holds too is left out. */
  text: { readonly channel: TextChannel; readonly text: string };
  model_call: Ended & {
    readonly model?: string;
    /** The messages that no earlier prompt of this agent had. `null` is one that `redact` left out. */
    readonly prompt?: readonly (ModelMessage | null)[];
    /** How many more messages the prompt had, all of them from earlier prompts. */
    readonly repeated?: number;
    readonly reply?: ModelMessage["content"];
    readonly finish_reason?: string;
    readonly source_id?: string;
    readonly usage?: Usage;
    /** Missing if the price is unknown. */
    readonly usd?: number;
  };
  tool_call: Ended & {
    readonly tool_name: string;
    readonly step: number;
    readonly call_id?: string;
    readonly input?: unknown;
    readonly result?: unknown;
    /** Its agent ended or started again before the call had ended, so it may have run. */
    readonly cut_off?: boolean;
  };
  /** A rule kept the call from running. A person's denial is in its `request`. */
  tool_denied: {
    readonly tool_name: string;
    readonly why: string;
    readonly call_id?: string;
    readonly input?: unknown;
  };
  /** A `ctx.step` or a `ctx.race`. It stands where it ended. */
  step: Ended & { readonly step_id: string; readonly result?: unknown };
  /** What its body threw in a try that was not its last. */
  error: { readonly error: readonly ErrorInfo[] };
  request: { readonly request: InboxRequest };
  attachment: { readonly attachment: Attachment };
  mail: MailOptions & { readonly mail_id: string; readonly from: string; readonly text: string };
  mail_reply: MailOptions & { readonly mail_id: string; readonly text: string };
  /** It took an event that was posted. The event's data is not in the log. */
  event: { readonly event_id: string; readonly topic: string };
  /** An event did not fit the `schema` of its wait, so it waited on. */
  event_set_aside: { readonly event_id: string; readonly topic: string; readonly why: string };
  child: { readonly child_id: string; readonly agent_type?: string; readonly label?: string };
  interrupted: { readonly reason: string };
  /** What its body returned. */
  value: { readonly value: unknown };
  ended: {
    readonly status: "completed" | "failed" | "cancelled";
    /** As on its card: its result, its error, or why it was cancelled. */
    readonly summary: string;
    readonly stopped_by?: StoppedBy;
    /** With `record`: what was thrown, with its stack. */
    readonly error?: ErrorInfo;
    readonly causes?: readonly ErrorInfo[];
  };
}

export type EntryOf<T extends keyof Entries> = {
  readonly type: T;
  /** Of the envelope that began it. */
  readonly seq: number;
  readonly at: number;
} & Entries[T];

/** One thing that an agent did. Inputs, prompts, replies, results and stacks are there only with `record`. More types may come. */
export type TranscriptEntry = { [T in keyof Entries]: EntryOf<T> }[keyof Entries];

export interface TranscriptOptions {
  /** The `next` of the page before. */
  readonly after?: number | undefined;
  /** Entries, up to 10,000. Default 500. */
  readonly limit?: number | undefined;
}

export interface TranscriptPage {
  /** In the order they began. */
  readonly entries: readonly TranscriptEntry[];
  /** The `after` of the next page. Missing on the last. */
  readonly next?: number;
  /** The start is missing: the runtime has no store, and its mailbox no longer holds the oldest envelopes. */
  readonly truncated?: true;
}
