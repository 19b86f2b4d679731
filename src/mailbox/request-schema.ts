import { z } from "zod";
import { isRecord } from "../util/json.ts";

export const questionSchema = z.object({
  id: z.string().min(1),
  text: z.string().min(1),
  header: z.string().optional(),
  options: z
    .array(z.object({ label: z.string().min(1), description: z.string().optional() }))
    .readonly()
    .optional(),
  multi: z.boolean().optional(),
  /** Whether an answer may be free text. By default, only when there are no options. */
  allow_text: z.boolean().optional(),
  /** Shown filled in, and used when an answer leaves this question out. */
  initial: z.union([z.string(), z.array(z.string()).readonly()]).optional(),
});

export type Answers = Readonly<Record<string, string | readonly string[]>>;

/** Not `z.record`, which drops a key named `__proto__`. */
const answersSchema = z.custom<Answers>(
  (value) =>
    isRecord(value) &&
    Object.values(value).every((given) => [given].flat().every((one) => typeof one === "string")),
  "expected an object that maps each question's id to a string or a list of strings",
);

export const allowSchema = z.object({
  behavior: z.literal("allow"),
  updatedInput: z.unknown().optional(),
  remember: z.enum(["session", "always"]).optional(),
  /** With `remember`: a rule that covers the call, saved in place of the literal call. */
  rule: z.string().optional(),
  answers: answersSchema.optional(),
  mode: z.string().optional(),
  path: z.string().min(1).optional(),
  writable: z.boolean().optional(),
  message: z.string().optional(),
});

export const denySchema = z.object({
  behavior: z.literal("deny"),
  message: z.string().optional(),
  cancel_agent: z.boolean().optional(),
});

export const answerSchema = z.discriminatedUnion("behavior", [allowSchema, denySchema]);

export const requestStatusSchema = z.enum(["pending", "resolved", "cancelled", "expired"]);

export const requestSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    session: z.string(),
    agent_id: z.string(),
    /** The agents above the asker, outermost first, without the host. */
    ancestors: z.array(z.string()).readonly(),
    kind: z.enum(["approval", "question", "plan", "directory", "notification"]),
    status: requestStatusSchema,
    title: z.string(),
    body: z.string(),
    /** One short line that is safe to show anywhere, with secrets masked. */
    preview: z.string(),
    why: z.string(),
    /** For an approval: `allow`, `edit`, `session`, `always`, `deny`. For a plan: the modes on offer. */
    options: z.array(z.string()).readonly(),
    inbox: z.string(),
    visibility: z.enum(["inline", "inbox"]),
    response_capability: z.enum(["live", "message", "not_resumable"]),
    created_at: z.number(),
    expires_at: z.number().optional(),
    settled_at: z.number().optional(),
    /** The `seq` of the envelopes that opened and settled it. */
    seq: z.number(),
    settled_seq: z.number().optional(),
    answer: answerSchema.optional(),
    by: z.string().optional(),
    /** Why it was cancelled. */
    reason: z.string().optional(),
    data: z.unknown().optional(),
    tool: z.string().optional(),
    input: z.unknown().optional(),
    call_id: z.string().optional(),
    /** What made an approval necessary. A remembered rule answers only `mode`. */
    asked_by: z.enum(["mode", "rule", "force", "unreadable"]).optional(),
    questions: z.array(questionSchema).readonly().optional(),
    path: z.string().optional(),
    writable: z.boolean().optional(),
  }),
);

export const rememberedRuleSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    tool: z.string(),
    /** The exact shell line, resolved path or JSON input that is allowed. Absent when `rule` is set. */
    literal: z.string().optional(),
    rule: z.string().optional(),
    /** Which argument `rule` reads as a line or a path, so that it means the same in any session. */
    shape: z.object({ command: z.string().optional(), path: z.string().optional() }).optional(),
    cwd: z.string(),
    remember: z.enum(["session", "always"]),
    session: z.string(),
    by: z.string().optional(),
    created_at: z.number(),
  }),
);

export type Question = Readonly<z.infer<typeof questionSchema>>;
export type Answer = Readonly<z.infer<typeof answerSchema>>;
export type InboxRequest = Readonly<z.infer<typeof requestSchema>>;
export type RequestStatus = InboxRequest["status"];
export type RememberedRule = Readonly<z.infer<typeof rememberedRuleSchema>>;
