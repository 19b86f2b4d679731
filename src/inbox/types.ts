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
  /** One line that says what is asked, cut at 200 characters. Default: the tool, the first question or the path. */
  readonly title?: string | undefined;
  /** Your own JSON, carried on the request. */
  readonly data?: unknown;
}

/** How a tool call is put to the policy and, if that asks, to a person. */
export interface PermitOptions extends Common {
  /** Your id for the call. A second call with the same id, tool and input shares the first one's request and answer. */
  readonly callId?: string | undefined;
  /** Shell lines that the call runs and files that it uses, where rules cannot find them in its input. */
  readonly touches?: Touches | undefined;
  /** Why the agent wants this. It becomes the request's `body`. */
  readonly reason?: string | undefined;
  /** What a person is offered. Default: all. Leave out `session` and `always` for a call that must not be remembered. */
  readonly options?: readonly ApprovalOption[] | undefined;
  /** Ask even if a rule or the mode would allow it. A denial by the policy still holds. */
  readonly force?: boolean | undefined;
  /** Allow it, whatever the mode, unless a deny or ask rule objects. For a call that changes nothing outside the agent. */
  readonly harmless?: boolean | undefined;
}

/** A tool call to decide. */
export interface PermitSpec<I = unknown> extends PermitOptions {
  /** The name that rules know the tool by. */
  readonly tool: string;
  /** The call's arguments, as JSON. */
  readonly input?: I;
}

/** Questions that a person answers together. */
export interface QuestionSpec extends Common {
  readonly kind: "question";
  /** At least one, each with an id of its own. */
  readonly questions: readonly Question[];
  /** Text to show with the questions. */
  readonly body?: string | undefined;
  /** With `message`, nobody waits and the answer arrives as mail. */
  readonly response_capability?: "live" | "message" | undefined;
}

/** A plan for a person to approve. */
export interface PlanSpec extends Common {
  readonly kind: "plan";
  /** One line that names the plan. */
  readonly title: string;
  /** The plan itself. */
  readonly body: string;
  /** The modes that an answer may choose from. By default, any. */
  readonly options?: readonly string[] | undefined;
}

/** A request for access to a folder. An allow changes no policy: acting on it is up to the asker. */
export interface DirectorySpec extends Common {
  readonly kind: "directory";
  /** The folder. The answer may name another. */
  readonly path: string;
  /** Whether the asker also wants to write there. Default `false`. */
  readonly writable?: boolean | undefined;
  /** Why the asker needs it. */
  readonly body?: string | undefined;
}

/** Something to tell a person. Nobody waits for it, and it stays in the inbox until it is dismissed. */
export interface NotificationSpec extends Common {
  readonly kind: "notification";
  /** The news in one line. */
  readonly title: string;
  /** The details. */
  readonly body?: string | undefined;
}

/** Anything that can be put in an inbox. */
export type RequestSpec =
  (PermitSpec & { readonly kind: "approval" }) | QuestionSpec | PlanSpec | DirectorySpec | NotificationSpec;

/** What the asker gets for a request that was not allowed. */
export interface Denial {
  readonly behavior: "deny";
  /** What refused it, for code to branch on. */
  readonly reason: DenialReason;
  /** The words of whoever denied it, or else the cause. */
  readonly message: string;
  /** Files that came with the denial. */
  readonly attachments?: readonly Attachment[];
}

type Allowed<Fields> = {
  readonly behavior: "allow";
  /** What whoever allowed it said to the asker. */
  readonly message?: string;
  /** Files that came with the allow. */
  readonly attachments?: readonly Attachment[];
} & Readonly<Fields>;

/**
 * The decision on a tool call. Run the tool with `updatedInput`, which a person may have edited.
 * `feedback` is there if the allow came with an edit, a message or a file.
 */
export type Permit<I = unknown> = Allowed<{ updatedInput: I; feedback?: Feedback }> | Denial;
/** An allow has the answers, by the id of each question. */
export type QuestionAnswer = Allowed<{ answers: Answers }> | Denial;
/** An allow has the `mode` that the person chose, if any. */
export type PlanAnswer = Allowed<{ mode?: string }> | Denial;
/** An allow has what was granted, which may differ from what was asked. */
export type DirectoryAnswer = Allowed<{ path: string; writable: boolean }> | Denial;

/** Whether an answer was taken. One that was refused has changed nothing. */
export type AnswerResult =
  | { readonly ok: true; readonly request: InboxRequest }
  | {
      readonly ok: false;
      readonly reason: "already_resolved" | "cancelled" | "expired" | "unknown" | "invalid" | "forbidden";
      /** The cause and the remedy, in words. */
      readonly message: string;
      readonly request?: InboxRequest;
    };

/** Who answers. */
export type AnswerOptions = Person;

/** Which pending requests to deny, and who denies them. */
export interface DenyAllOptions extends AnswerOptions, Omit<RequestFilter, "status"> {
  /** What each asker is told. */
  readonly message?: string | undefined;
}

/** An agent's inbox: the requests of its descendants. */
export interface AgentInbox {
  /** Oldest first. */
  list(filter?: RequestFilter): InboxRequest[];
  /** The request, if it is in this inbox and still in memory. */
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
  /** Denies each matching request that the caller may answer, except notifications, and resolves with those denied. */
  denyAll(options?: DenyAllOptions): Promise<InboxRequest[]>;
}

/** What a view that was away needs to catch up. */
export interface Reconciled {
  /** Pass this next time. */
  readonly seq: number;
  /** Every request that is pending now. */
  readonly pending: readonly InboxRequest[];
  /** Those settled after `afterSeq` that are still in memory. */
  readonly settled: readonly InboxRequest[];
}

/** The host's inbox: every request of the session. */
export interface Inbox extends AgentInbox {
  /** Opens a request of the host's own. No policy decides it. Get its answer with `wait`. */
  open(request: RequestSpec): InboxRequest;
  /** What is pending, and what was settled after `afterSeq`. */
  reconcile(afterSeq?: number): Reconciled;
  /** The rules that answers with `remember` have saved. */
  readonly rules: {
    /** The rules in force, with their secrets masked. */
    list(): RememberedRule[];
    /** Resolves with whether there was such a rule. */
    revoke(id: string): Promise<boolean>;
  };
}
