import type { Attachment } from "./attachment-schema.ts";

/** One of the questions of a request. */
export interface Question {
  /** The key of its answer in `answers`. */
  readonly id: string;
  readonly text: string;
  /** A word or two to show above it. */
  readonly header?: string | undefined;
  /** The choices. An answer gives a `label`. */
  readonly options?:
    | readonly { readonly label: string; readonly description?: string | undefined }[]
    | undefined;
  /** Several options may be chosen, and the answer is a list. Default `false`. */
  readonly multi?: boolean | undefined;
  /** Whether an answer may be free text. By default, only when there are no options. */
  readonly allow_text?: boolean | undefined;
  /** Shown filled in, and used when an answer leaves this question out. */
  readonly initial?: string | readonly string[] | undefined;
}

/** What was answered, by the `id` of each question. */
export type Answers = Readonly<Record<string, string | readonly string[]>>;

/** What a person or an agent says to a request. */
export type Answer =
  | {
      readonly behavior: "allow";
      /** For an approval: the input that the tool runs with, in place of the one that was shown. */
      readonly updatedInput?: unknown;
      /** The request's `revision` as the person saw it. An allow of a request that was edited needs it. */
      readonly revision?: number | undefined;
      /** For an approval: saves a rule that allows such calls in this session, in the runs of this schedule, or in the whole scope. */
      readonly remember?: "session" | "schedule" | "always" | undefined;
      /** With `remember`: a rule that covers the call, saved in place of the literal call. */
      readonly rule?: string | undefined;
      /** For a question. */
      readonly answers?: Answers | undefined;
      /** For a plan: one of its `options`. */
      readonly mode?: string | undefined;
      /** For a directory: the one that is granted, if not the one that was asked for. */
      readonly path?: string | undefined;
      /** For a directory: whether it may be written to. */
      readonly writable?: boolean | undefined;
      /** A note that reaches the agent. */
      readonly message?: string | undefined;
      /** Up to 32, of the same session. */
      readonly attachments?: readonly Attachment[] | undefined;
    }
  | {
      readonly behavior: "deny";
      /** Tells the agent why, or what to do instead. */
      readonly message?: string | undefined;
      /** Cancels the agent that asked, too. Default `false`. */
      readonly cancel_agent?: boolean | undefined;
      /** Up to 32, of the same session. */
      readonly attachments?: readonly Attachment[] | undefined;
    };

/**
 * The shell lines and files of a call whose input does not show them where rules look. The deny and ask
 * rules of `Bash`, `Read` and `Edit` apply to them, whatever the tool is called.
 */
export interface Touches {
  /** Shell lines that the call runs. */
  readonly commands?: readonly string[] | undefined;
  /** Files and folders whose contents it reads. */
  readonly reads?: readonly string[] | undefined;
  /** Files and folders that it creates, changes or removes. */
  readonly writes?: readonly string[] | undefined;
  /** Paths of which the call sees only names and sizes. A denied file inside such a folder does not stop it. */
  readonly lists?: readonly string[] | undefined;
}

/** Which calls a remembered rule allows. */
export interface Coverage {
  readonly tool: string;
  /**
   * The exact shell line or resolved path that is allowed. Absent when `rule` is set. For a call with
   * neither, it is absent on a request, and is the whole input as JSON on the rule that is saved.
   */
  readonly literal?: string | undefined;
  /** A pattern, such as `Bash(npm test *)`. */
  readonly rule?: string | undefined;
  /** The other arguments that change what a call may do. A covered call has these, and no more of their kind. */
  readonly arguments?: Readonly<Record<string, unknown>> | undefined;
  /** What an adapter said that the call runs, reads and writes. A covered call touches the same. */
  readonly touches?: Touches | undefined;
  /** The arguments of the call that was asked about which a covered call may vary. */
  readonly ignores?: readonly string[] | undefined;
  readonly cwd: string;
  /** The call names no path and runs no line. Such a call is covered in any folder, and any other only in `cwd`. */
  readonly any_folder?: boolean | undefined;
}

/** A rule that an allow with `remember` saved. */
export interface RememberedRule extends Coverage {
  readonly id: string;
  /** Which argument `rule` reads as a line or a path, so that it means the same in any session. */
  readonly shape?: { readonly command?: string | undefined; readonly path?: string | undefined } | undefined;
  readonly remember: "session" | "schedule" | "always";
  /** With `remember: "schedule"`. The `id` differs from that of a later schedule with the same name. */
  readonly schedule?: { readonly name: string; readonly id: string } | undefined;
  /** The session in which it was saved. */
  readonly session: string;
  /** Who saved it. */
  readonly by?: string | undefined;
  /** Epoch milliseconds. */
  readonly created_at: number;
}

/** What became of the call that an approval was about. */
export interface Execution {
  /** `unknown` is for a call that started, and whose agent stopped before it reported the end. */
  readonly status: "pending" | "running" | "succeeded" | "failed" | "not_run" | "unknown";
  /** What kept an allowed call from running, such as a deny rule. */
  readonly why?: string | undefined;
}

/** How many people of which inboxes must allow a request. */
export interface Term {
  /** The rule of `policy.approvals` that it comes from. */
  readonly when: string;
  readonly inbox: string;
  readonly count: number;
  /** From each time on, the people of that inbox count too. Earliest first. */
  readonly escalations: readonly { readonly at: number; readonly inbox: string }[];
}

/** One person's allow of a request that has terms. */
export interface Vote {
  readonly by: string;
  /** Epoch milliseconds. */
  readonly at: number;
  /** The revision that it allows. It is void once the request has a later one. */
  readonly revision: number;
  /** Those of the request's inboxes that the person answered for. */
  readonly inboxes: readonly string[];
  /** If it came with an edit: what that changed, in words, with secrets masked. */
  readonly changes?: readonly string[] | undefined;
  readonly message?: string | undefined;
  readonly attachments?: readonly Attachment[] | undefined;
}

export type RequestStatus = "pending" | "resolved" | "cancelled" | "expired";

/** An approval, question, plan, directory or notification in the inbox. Its times are epoch milliseconds. */
export interface InboxRequest {
  readonly id: string;
  readonly session: string;
  /** The agent that asks. */
  readonly agent_id: string;
  /** The agents above the asker, outermost first, without the host. */
  readonly ancestors: readonly string[];
  readonly kind: "approval" | "question" | "plan" | "directory" | "notification";
  readonly status: RequestStatus;
  readonly title: string;
  readonly body: string;
  /** One short line that is safe to show anywhere, with secrets masked. */
  readonly preview: string;
  /** In words, the rule, mode or forced check that made it necessary. */
  readonly why: string;
  /** For an approval: some of `allow`, `edit`, `session`, `schedule`, `always` and `deny`. For a plan: the modes on offer. */
  readonly options: readonly string[];
  /** The named inbox that it is in. */
  readonly inbox: string;
  /** `inline` if it was opened while the runtime was `attended`. */
  readonly visibility: "inline" | "inbox";
  /** `live`: the asker waits for the answer. `message`: it gets the answer as mail. `not_resumable`: no answer can reach it. */
  readonly response_capability: "live" | "message" | "not_resumable";
  readonly created_at: number;
  readonly expires_at?: number | undefined;
  readonly settled_at?: number | undefined;
  /** The `seq` of the envelope that opened it. */
  readonly seq: number;
  /** The `seq` of the envelope that settled it. */
  readonly settled_seq?: number | undefined;
  readonly answer?: Answer | undefined;
  /** Who answered. */
  readonly by?: string | undefined;
  /** Why it was cancelled. */
  readonly reason?: string | undefined;
  /** What the asker gave as `data`. */
  readonly data?: unknown;
  /** For an approval: the tool's name. */
  readonly tool?: string | undefined;
  /** For an approval: the call's input, with secrets masked. To decide by it, read it from `inbox.reveal`. */
  readonly input?: unknown;
  /** The shell lines and files of the call that its `input` may not show. */
  readonly touches?: Touches | undefined;
  /** Where `•••` stands for a secret, such as `password` or `headers.Authorization`. `inbox.reveal` gives the values. */
  readonly masked?: readonly string[] | undefined;
  /** Where the answer's edit changed a value that is masked. */
  readonly masked_changes?: readonly string[] | undefined;
  /** The `callId` of the call. */
  readonly call_id?: string | undefined;
  /** What made an approval necessary. A remembered rule answers only `mode`. */
  readonly asked_by?: "mode" | "rule" | "force" | "unreadable" | undefined;
  /** The schedule that `remember: "schedule"` would save a rule for. */
  readonly schedule?: string | undefined;
  /** For an approval: the people who started the run, or sent the mail that led to the call. */
  readonly requested_by?: readonly string[] | undefined;
  /** Whose allows it needs, if `policy.approvals` matches the call. Each must be met. */
  readonly terms?: readonly Term[] | undefined;
  /** With `terms`: every allow so far, oldest first. */
  readonly votes?: readonly Vote[] | undefined;
  /** With `terms`: how often it was edited. */
  readonly revision?: number | undefined;
  /** With `terms`: the input of the latest edit, which is what an allow is for. */
  readonly edited_input?: unknown;
  /** What `remember` would save: by itself, and with `rule` set to `suggested.rule`. */
  readonly saves?: { readonly exact: Coverage; readonly suggested?: Coverage | undefined } | undefined;
  /** The rule that the answer saved. */
  readonly remembered?: RememberedRule | undefined;
  /** Whether the call ran. Absent while nothing is known, as after a `ctx.permit` whose call nobody reports. */
  readonly execution?: Execution | undefined;
  /** For a question. */
  readonly questions?: readonly Question[] | undefined;
  /** For a directory: the one that is asked for. */
  readonly path?: string | undefined;
  /** For a directory: whether the asker wants to write to it. */
  readonly writable?: boolean | undefined;
}
