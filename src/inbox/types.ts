import type { Attachment } from "../mailbox/attachment-schema.ts";
import type { Answer, Answers, InboxRequest, Question, RememberedRule } from "../mailbox/request-schema.ts";
import type { Touches } from "../policy/tool-call.ts";
import type { DenialReason } from "../util/errors.ts";
import type { Feedback } from "../util/feedback.ts";
import type { WaitOptions } from "../util/wait.ts";
import type { RequestFilter } from "../views/requests.ts";
import type { Person } from "../views/terms.ts";

/** What a person may do with an approval. Denying is always possible. */
export type ApprovalOption = "allow" | "edit" | "session" | "always" | "deny";

/** After `timeoutMs` the request expires; aborting `signal` withdraws it. Both deny. */
interface Common extends WaitOptions {
  readonly title?: string | undefined;
  /** Your own JSON, carried on the request. */
  readonly data?: unknown;
}

export interface PermitOptions extends Common {
  /** With the tool and input, names one call: a repeat joins it or gets its answer. */
  readonly callId?: string | undefined;
  /** Shell lines and files that the input does not show where rules look. Deny and ask rules judge each. */
  readonly touches?: Touches | undefined;
  /** Why the agent wants this. It becomes the request's `body`. */
  readonly reason?: string | undefined;
  readonly options?: readonly ApprovalOption[] | undefined;
  /** Ask even if a rule or the mode would allow it. A denial by the policy still holds. */
  readonly force?: boolean | undefined;
  /** Allow it, whatever the mode, unless a deny or ask rule objects. For a call that changes nothing outside the agent. */
  readonly harmless?: boolean | undefined;
}

export interface PermitSpec<I = unknown> extends PermitOptions {
  readonly tool: string;
  readonly input?: I;
}

export interface QuestionSpec extends Common {
  readonly kind: "question";
  readonly questions: readonly Question[];
  readonly body?: string | undefined;
  /** With `message`, nobody waits and the answer arrives as mail. */
  readonly response_capability?: "live" | "message" | undefined;
}

export interface PlanSpec extends Common {
  readonly kind: "plan";
  readonly title: string;
  readonly body: string;
  /** The modes that an answer may choose from. By default, any. */
  readonly options?: readonly string[] | undefined;
}

export interface DirectorySpec extends Common {
  readonly kind: "directory";
  readonly path: string;
  readonly writable?: boolean | undefined;
  readonly body?: string | undefined;
}

export interface NotificationSpec extends Common {
  readonly kind: "notification";
  readonly title: string;
  readonly body?: string | undefined;
}

export type RequestSpec =
  (PermitSpec & { readonly kind: "approval" }) | QuestionSpec | PlanSpec | DirectorySpec | NotificationSpec;

export interface Denial {
  readonly behavior: "deny";
  readonly reason: DenialReason;
  readonly message: string;
  readonly attachments?: readonly Attachment[];
}

type Allowed<Fields> = {
  readonly behavior: "allow";
  readonly message?: string;
  readonly attachments?: readonly Attachment[];
} & Readonly<Fields>;

/** `feedback` is there if the allow came with an edit, a message or a file. */
export type Permit<I = unknown> = Allowed<{ updatedInput: I; feedback?: Feedback }> | Denial;
export type QuestionAnswer = Allowed<{ answers: Answers }> | Denial;
export type PlanAnswer = Allowed<{ mode?: string }> | Denial;
export type DirectoryAnswer = Allowed<{ path: string; writable: boolean }> | Denial;

export type AnswerResult =
  | { readonly ok: true; readonly request: InboxRequest }
  | {
      readonly ok: false;
      readonly reason: "already_resolved" | "cancelled" | "expired" | "unknown" | "invalid" | "forbidden";
      /** The cause and the remedy, in words. */
      readonly message: string;
      readonly request?: InboxRequest;
    };

export type AnswerOptions = Person;

export interface DenyAllOptions extends AnswerOptions, Omit<RequestFilter, "status"> {
  readonly message?: string | undefined;
}

/** An agent's inbox: the requests of its descendants. */
export interface AgentInbox {
  /** Oldest first. */
  list(filter?: RequestFilter): InboxRequest[];
  get(id: string): InboxRequest | undefined;
  /** Like `get`, but a pending request has its real values in place of those that are `masked`. */
  reveal(id: string): InboxRequest | undefined;
  /** Resolves with the request once it is settled. A time-out or an abort leaves it pending. */
  wait(id: string, options?: WaitOptions): Promise<InboxRequest>;
  /**
   * Yields each pending request once, oldest first, and then new ones as they open.
   * It finishes when `signal` aborts, or the agent or runtime that it belongs to stops.
   */
  pending(options?: WaitOptions & Omit<RequestFilter, "status">): AsyncIterableIterator<InboxRequest>;
  /**
   * The first valid answer wins, but a request with `terms` stays pending until it has enough allows.
   * With a store, `ok` means that the answer is committed.
   */
  answer(id: string, answer: Answer, options?: AnswerOptions): Promise<AnswerResult>;
  /** Puts away a request that nobody waits for. */
  dismiss(id: string, options?: AnswerOptions): Promise<AnswerResult>;
  /** Denies every matching request that is theirs to answer, but notifications, and resolves with them. */
  denyAll(options?: DenyAllOptions): Promise<InboxRequest[]>;
}

export interface Reconciled {
  /** Pass this next time. */
  readonly seq: number;
  readonly pending: readonly InboxRequest[];
  readonly settled: readonly InboxRequest[];
}

export interface Inbox extends AgentInbox {
  /** Opens a request of the host's own. No policy decides it. Get its answer with `wait`. */
  open(request: RequestSpec): InboxRequest;
  /** What is pending, and what was settled after `afterSeq`. */
  reconcile(afterSeq?: number): Reconciled;
  readonly rules: {
    list(): RememberedRule[];
    /** Resolves with whether there was such a rule. */
    revoke(id: string): Promise<boolean>;
  };
}
