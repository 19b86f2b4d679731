import * as z from "zod/mini";
import { isRecord } from "../util/json.ts";
import { shapeOf } from "../util/validate.ts";
import { attachmentsSchema } from "./attachment-schema.ts";
import type { Describes } from "./describes.ts";
import type {
  Answer,
  Answers,
  Coverage,
  Execution,
  InboxRequest,
  Question,
  RememberedRule,
  Term,
  Touches,
  Vote,
} from "./request.ts";

export type {
  Answer,
  Answers,
  Coverage,
  Execution,
  InboxRequest,
  Question,
  RememberedRule,
  RequestStatus,
  Term,
  Vote,
} from "./request.ts";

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
    allow_text: z.optional(z.boolean()),
    initial: z.optional(z.union([z.string(), z.readonly(z.array(z.string()))])),
  }),
);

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
    revision: z.optional(z.int().check(z.nonnegative())),
    remember: z.optional(z.enum(["session", "schedule", "always"])),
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
    literal: z.optional(z.string()),
    rule: z.optional(z.string()),
    arguments: z.optional(z.custom<Readonly<Record<string, unknown>>>(isRecord, "expected an object")),
    touches: z.optional(touchesSchema),
    ignores: names,
    cwd: z.string(),
    any_folder: z.optional(z.boolean()),
  });
});

export const rememberedRuleSchema = z.lazy(() =>
  z.object({
    ...shapeOf(coverageSchema),
    id: z.string(),
    shape: z.optional(z.object({ command: z.optional(z.string()), path: z.optional(z.string()) })),
    remember: z.enum(["session", "schedule", "always"]),
    schedule: z.optional(z.object({ name: z.string(), id: z.string() })),
    session: z.string(),
    by: z.optional(z.string()),
    created_at: z.number(),
  }),
);

export const executionSchema = z.lazy(() =>
  z.object({
    status: z.enum(["pending", "running", "succeeded", "failed", "not_run", "unknown"]),
    why: z.optional(z.string()),
  }),
);

export const termSchema = z.lazy(() =>
  z.object({
    when: z.string(),
    inbox: z.string(),
    count: z.number(),
    escalations: z.readonly(z.array(z.object({ at: z.number(), inbox: z.string() }))),
  }),
);

export const voteSchema = z.lazy(() =>
  z.object({
    by: z.string(),
    at: z.number(),
    revision: z.number(),
    inboxes: z.readonly(z.array(z.string())),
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
    ancestors: z.readonly(z.array(z.string())),
    kind: z.enum(["approval", "question", "plan", "directory", "notification"]),
    status: requestStatusSchema,
    title: z.string(),
    body: z.string(),
    preview: z.string(),
    why: z.string(),
    options: z.readonly(z.array(z.string())),
    inbox: z.string(),
    visibility: z.enum(["inline", "inbox"]),
    response_capability: z.enum(["live", "message", "not_resumable"]),
    created_at: z.number(),
    expires_at: z.optional(z.number()),
    settled_at: z.optional(z.number()),
    seq: z.number(),
    settled_seq: z.optional(z.number()),
    answer: z.optional(answerSchema),
    by: z.optional(z.string()),
    reason: z.optional(z.string()),
    data: z.optional(z.unknown()),
    tool: z.optional(z.string()),
    input: z.optional(z.unknown()),
    touches: z.optional(touchesSchema),
    masked: z.optional(z.readonly(z.array(z.string()))),
    masked_changes: z.optional(z.readonly(z.array(z.string()))),
    call_id: z.optional(z.string()),
    asked_by: z.optional(z.enum(["mode", "rule", "force", "unreadable"])),
    schedule: z.optional(z.string()),
    requested_by: z.optional(z.readonly(z.array(z.string()))),
    terms: z.optional(z.readonly(z.array(termSchema))),
    votes: z.optional(z.readonly(z.array(voteSchema))),
    revision: z.optional(z.number()),
    edited_input: z.optional(z.unknown()),
    saves: z.optional(z.object({ exact: coverageSchema, suggested: z.optional(coverageSchema) })),
    remembered: z.optional(rememberedRuleSchema),
    execution: z.optional(executionSchema),
    questions: z.optional(z.readonly(z.array(questionSchema))),
    path: z.optional(z.string()),
    writable: z.optional(z.boolean()),
  }),
);

true satisfies Describes<typeof questionSchema, Question>;
true satisfies Describes<typeof answerSchema, Answer>;
true satisfies Describes<typeof touchesSchema, Touches>;
true satisfies Describes<typeof coverageSchema, Coverage>;
true satisfies Describes<typeof rememberedRuleSchema, RememberedRule>;
true satisfies Describes<typeof executionSchema, Execution>;
true satisfies Describes<typeof termSchema, Term>;
true satisfies Describes<typeof voteSchema, Vote>;
true satisfies Describes<typeof requestSchema, InboxRequest>;
