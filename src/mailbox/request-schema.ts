import * as z from "zod/mini";
import { isRecord } from "../util/json.ts";
import { shapeOf } from "../util/validate.ts";
import { attachmentsSchema } from "./attachment-schema.ts";

export const questionSchema = z.lazy(() =>
  z.object({
    id: z.string().check(z.minLength(1)),
    text: z.string().check(z.minLength(1)),
    header: z.optional(z.string()),
    options: z.optional(
      z.readonly(
        z.array(z.object({ label: z.string().check(z.minLength(1)), description: z.optional(z.string()) })),
      ),
    ),
    multi: z.optional(z.boolean()),
    /** Whether an answer may be free text. By default, only when there are no options. */
    allow_text: z.optional(z.boolean()),
    /** Shown filled in, and used when an answer leaves this question out. */
    initial: z.optional(z.union([z.string(), z.readonly(z.array(z.string()))])),
  }),
);

export type Answers = Readonly<Record<string, string | readonly string[]>>;

/** Not `z.record`, which drops a key named `__proto__`. */
const answersSchema = z.lazy(() =>
  z.custom<Answers>(
    (value) =>
      isRecord(value) &&
      Object.values(value).every((given) => [given].flat().every((one) => typeof one === "string")),
    "expected an object that maps each question's id to a string or a list of strings",
  ),
);

export const allowSchema = z.lazy(() =>
  z.object({
    behavior: z.literal("allow"),
    updatedInput: z.optional(z.unknown()),
    /** The request's `revision` as the person saw it. An allow of a request that was edited needs it. */
    revision: z.optional(z.int().check(z.nonnegative())),
    remember: z.optional(z.enum(["session", "schedule", "always"])),
    /** With `remember`: a rule that covers the call, saved in place of the literal call. */
    rule: z.optional(z.string()),
    answers: z.optional(answersSchema),
    mode: z.optional(z.string()),
    path: z.optional(z.string().check(z.minLength(1))),
    writable: z.optional(z.boolean()),
    message: z.optional(z.string()),
    attachments: z.optional(attachmentsSchema),
  }),
);

export const denySchema = z.lazy(() =>
  z.object({
    behavior: z.literal("deny"),
    message: z.optional(z.string()),
    cancel_agent: z.optional(z.boolean()),
    attachments: z.optional(attachmentsSchema),
  }),
);

export const answerSchema = z.lazy(() => z.discriminatedUnion("behavior", [allowSchema, denySchema]));

export const requestStatusSchema = z.lazy(() => z.enum(["pending", "resolved", "cancelled", "expired"]));

export const touchesSchema = z.lazy(() => {
  const list = z.optional(z.readonly(z.array(z.string())));
  return z.strictObject({ commands: list, reads: list, writes: list, lists: list });
});

const coverageSchema = z.lazy(() => {
  const names = z.optional(z.readonly(z.array(z.string())));
  return z.object({
    tool: z.string(),
    /**
     * The exact shell line or resolved path that is allowed. Absent when `rule` is set. For a call with
     * neither, it is absent on a request, and is the whole input as JSON on the rule that is saved.
     */
    literal: z.optional(z.string()),
    rule: z.optional(z.string()),
    /** The other arguments that change what a call may do. A covered call has these, and no more of their kind. */
    arguments: z.optional(z.custom<Readonly<Record<string, unknown>>>(isRecord, "expected an object")),
    /** What an adapter said that the call runs, reads and writes. A covered call touches the same. */
    touches: z.optional(touchesSchema),
    /** The arguments of the call that was asked about which a covered call may vary. */
    ignores: names,
    cwd: z.string(),
    /** The call names no path and runs no line. Such a call is covered in any folder, and any other only in `cwd`. */
    any_folder: z.optional(z.boolean()),
  });
});

export const rememberedRuleSchema = z.lazy(() =>
  z.object({
    ...shapeOf(coverageSchema),
    id: z.string(),
    /** Which argument `rule` reads as a line or a path, so that it means the same in any session. */
    shape: z.optional(z.object({ command: z.optional(z.string()), path: z.optional(z.string()) })),
    remember: z.enum(["session", "schedule", "always"]),
    /** With `remember: "schedule"`. The `id` differs from that of a later schedule with the same name. */
    schedule: z.optional(z.object({ name: z.string(), id: z.string() })),
    session: z.string(),
    by: z.optional(z.string()),
    created_at: z.number(),
  }),
);

export const executionSchema = z.lazy(() =>
  z.object({
    /** `unknown` is for a call that started, and whose agent stopped before it reported the end. */
    status: z.enum(["pending", "running", "succeeded", "failed", "not_run", "unknown"]),
    why: z.optional(z.string()),
  }),
);

export const termSchema = z.lazy(() =>
  z.object({
    /** The rule of `policy.approvals` that it comes from. */
    when: z.string(),
    inbox: z.string(),
    count: z.number(),
    /** From each time on, the people of that inbox count too. Earliest first. */
    escalations: z.readonly(z.array(z.object({ at: z.number(), inbox: z.string() }))),
  }),
);

export const voteSchema = z.lazy(() =>
  z.object({
    by: z.string(),
    at: z.number(),
    /** The revision that it allows. It is void once the request has a later one. */
    revision: z.number(),
    /** Those of the request's inboxes that the person answered for. */
    inboxes: z.readonly(z.array(z.string())),
    /** If it came with an edit: what that changed, in words, with secrets masked. */
    changes: z.optional(z.readonly(z.array(z.string()))),
    message: z.optional(z.string()),
    attachments: z.optional(attachmentsSchema),
  }),
);

export const requestSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    session: z.string(),
    agent_id: z.string(),
    /** The agents above the asker, outermost first, without the host. */
    ancestors: z.readonly(z.array(z.string())),
    kind: z.enum(["approval", "question", "plan", "directory", "notification"]),
    status: requestStatusSchema,
    title: z.string(),
    body: z.string(),
    /** One short line that is safe to show anywhere, with secrets masked. */
    preview: z.string(),
    why: z.string(),
    /** For an approval: `allow`, `edit`, `session`, `always`, `deny`. For a plan: the modes on offer. */
    options: z.readonly(z.array(z.string())),
    inbox: z.string(),
    visibility: z.enum(["inline", "inbox"]),
    response_capability: z.enum(["live", "message", "not_resumable"]),
    created_at: z.number(),
    expires_at: z.optional(z.number()),
    settled_at: z.optional(z.number()),
    /** The `seq` of the envelopes that opened and settled it. */
    seq: z.number(),
    settled_seq: z.optional(z.number()),
    answer: z.optional(answerSchema),
    by: z.optional(z.string()),
    /** Why it was cancelled. */
    reason: z.optional(z.string()),
    data: z.optional(z.unknown()),
    tool: z.optional(z.string()),
    input: z.optional(z.unknown()),
    /** The shell lines and files of the call that its `input` may not show. */
    touches: z.optional(touchesSchema),
    /** Where `•••` stands for a secret, such as `password` or `headers.Authorization`. `inbox.reveal` gives the values. */
    masked: z.optional(z.readonly(z.array(z.string()))),
    /** Where the answer's edit changed a value that is masked. */
    masked_changes: z.optional(z.readonly(z.array(z.string()))),
    call_id: z.optional(z.string()),
    /** What made an approval necessary. A remembered rule answers only `mode`. */
    asked_by: z.optional(z.enum(["mode", "rule", "force", "unreadable"])),
    /** The schedule that `remember: "schedule"` would save a rule for. */
    schedule: z.optional(z.string()),
    /** For an approval: the people who started the run, or sent the message that led to the call. */
    requested_by: z.optional(z.readonly(z.array(z.string()))),
    /** Whose allows it needs, if `policy.approvals` matches the call. Each must be met. */
    terms: z.optional(z.readonly(z.array(termSchema))),
    /** With `terms`: every allow so far, oldest first. */
    votes: z.optional(z.readonly(z.array(voteSchema))),
    /** With `terms`: how often it was edited, and the input of the latest edit, which is what an allow is for. */
    revision: z.optional(z.number()),
    edited_input: z.optional(z.unknown()),
    /** What `remember` would save: by itself, and with `rule` set to `suggested.rule`. */
    saves: z.optional(z.object({ exact: coverageSchema, suggested: z.optional(coverageSchema) })),
    /** The rule that the answer saved. */
    remembered: z.optional(rememberedRuleSchema),
    /** Whether the call ran. Absent while nothing is known, as after a `ctx.permit` whose call nobody reports. */
    execution: z.optional(executionSchema),
    questions: z.optional(z.readonly(z.array(questionSchema))),
    path: z.optional(z.string()),
    writable: z.optional(z.boolean()),
  }),
);

export type Question = Readonly<z.infer<typeof questionSchema>>;
export type Answer = Readonly<z.infer<typeof answerSchema>>;
export type InboxRequest = Readonly<z.infer<typeof requestSchema>>;
/** Which calls a remembered rule allows. */
export type Coverage = Readonly<z.infer<typeof coverageSchema>>;
export type Execution = Readonly<z.infer<typeof executionSchema>>;
/** How many people of which inboxes must allow a request. */
export type Term = Readonly<z.infer<typeof termSchema>>;
/** One person's allow of a request that has terms. */
export type Vote = Readonly<z.infer<typeof voteSchema>>;
export type RequestStatus = InboxRequest["status"];
export type RememberedRule = Readonly<z.infer<typeof rememberedRuleSchema>>;
