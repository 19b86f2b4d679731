import * as z from "zod/mini";
import { isRecord } from "../util/json.ts";
import { validate } from "../util/validate.ts";
import { attachmentSchema, attachmentsSchema } from "./attachment-schema.ts";
import type { Describes } from "./describes.ts";
import type { CardBudget, Envelope, Message, Tags, TodoItem } from "./message.ts";
import { errorChainSchema, promptItemSchema } from "./record-schema.ts";
import {
  answerSchema,
  executionSchema,
  rememberedRuleSchema,
  requestSchema,
  termSchema,
  voteSchema,
} from "./request-schema.ts";
import { taskSchema } from "./task-schema.ts";
import type { Route, Usage } from "./usage.ts";

export type {
  Envelope,
  Message,
  MessageKind,
  MessageOf,
  StoppedBy,
  Tags,
  TeamMailKind,
  Todo,
  TodoItem,
  WaitingFor,
} from "./message.ts";
export type { Route, Usage } from "./usage.ts";

const count = z.lazy(() => z.int().check(z.nonnegative()));
const text = z.lazy(() => z.string());

export const routeSchema = z.lazy(() =>
  z.object({
    provider: z.string().check(z.minLength(1)),
    model: z.string().check(z.minLength(1)),
    provider_identity: z.optional(text),
    billing_surface: z.optional(text),
    endpoint_fingerprint: z.optional(text),
    billing_mode: z.optional(z.enum(["metered", "subscription", "local", "unknown"])),
    dispatched_at: z.optional(z.iso.datetime({ offset: true })),
    service_tier: z.optional(text),
    speed: z.optional(text),
    inference_geo: z.optional(text),
  }),
);

export const usageSchema = z.lazy(() => {
  const tokens = z
    .int("expected a whole number of tokens, with cached ones counted inside input_tokens")
    .check(
      z.nonnegative("a count cannot be negative: input_tokens includes cached tokens, so subtract none"),
    );
  return z.object({
    input_tokens: tokens,
    output_tokens: tokens,
    prompt_cache_hit_tokens: z.optional(tokens),
    prompt_cache_miss_tokens: z.optional(tokens),
    prompt_cache_write_tokens: z.optional(tokens),
    reasoning_tokens: z.optional(tokens),
    prompt_cache_write_1h_tokens: z.optional(tokens),
    prompt_cache_write_12h_tokens: z.optional(tokens),
    prompt_cache_hit_audio_tokens: z.optional(tokens),
    input_audio_tokens: z.optional(tokens),
    input_image_tokens: z.optional(tokens),
    output_audio_tokens: z.optional(tokens),
    output_image_tokens: z.optional(tokens),
    input_audio_seconds: z.optional(count),
    web_searches: z.optional(count),
    file_searches: z.optional(count),
    other_tool_calls: z.optional(count),
  });
});

const todoId = z.lazy(() => z.union([text, z.number()]));

export const todoItemSchema = z.lazy(() =>
  z.object({
    id: todoId,
    content: text,
    status: z.enum(["pending", "in_progress", "completed", "cancelled"]),
  }),
);

const todoSchema = z.lazy(() =>
  z.object({
    items: z.readonly(z.array(todoItemSchema)),
    completion_pct: z.number(),
    in_progress_id: z.nullish(todoId),
  }),
);

export const budgetSchema = z.lazy(() =>
  z.object({
    tokens: z.optional(z.number()),
    usd: z.optional(z.number()),
    tool_calls: z.optional(count),
    warn_at: z.optional(z.number()),
    on_limit: z.optional(z.enum(["stop", "ask"])),
  }),
);

const tagsSchema = z.lazy(() =>
  z.custom<Tags>(
    (tags) => isRecord(tags) && Object.values(tags).every((value) => typeof value === "string"),
    "expected an object whose values are strings",
  ),
);

const stoppedBySchema = z.lazy(() =>
  z.enum(["token_budget", "usd_budget", "tool_budget", "unpriced_model", "deadline", "stall"]),
);

const teamMailKindSchema = z.lazy(() =>
  z.enum(["message", "mail", "reply", "unread", "outcome", "ended", "waiting"]),
);

function about<K extends string, S extends z.core.$ZodShape>(
  kind: K,
  shape: S,
): z.ZodMiniObject<{ kind: z.ZodMiniLiteral<K>; agent_id: typeof text } & S> {
  return z.object({ kind: z.literal(kind), agent_id: text, ...shape });
}

const messageSchema = z.lazy(() => {
  const named = { tool_name: text, call_id: z.optional(text), request_id: z.optional(text) };
  const toolCall = { ...named, step: count };
  const recorded = z.optional(z.unknown());
  const errors = z.optional(errorChainSchema);
  return z.discriminatedUnion("kind", [
    z.object({
      kind: z.literal("child_spawned"),
      parent_id: text,
      child_id: text,
      agent_type: z.optional(text),
      label: z.optional(text),
      detached: z.optional(z.boolean()),
      member: z.optional(text),
      retry_of: z.optional(text),
      needs_worker_for: z.optional(text),
      budget: z.optional(budgetSchema),
      tags: z.optional(tagsSchema),
    }),
    about("started", { agent_type: text }),
    about("progress", { status: text }),
    about("text", { text, channel: z.optional(z.enum(["answer", "thought"])) }),
    about("tool_call_started", { ...toolCall, input: recorded }),
    about("tool_call_completed", { ...toolCall, ok: z.boolean(), result: recorded, error: errors }),
    about("tool_call_denied", { ...named, why: text, input: recorded }),
    about("model_call_started", { model: z.optional(text), prompt: z.readonly(z.array(promptItemSchema)) }),
    about("model_call_completed", {
      started_seq: count,
      ok: z.boolean(),
      reply: recorded,
      source_id: z.optional(text),
      finish_reason: z.optional(text),
      error: errors,
    }),
    about("recorded", { type: z.enum(["input", "value", "error"]), data: recorded, error: errors }),
    about("work_state", { todo: z.optional(todoSchema) }),
    about("task_changed", { board: text, task: taskSchema }),
    about("token_usage", {
      source_id: text,
      route: routeSchema,
      usage: usageSchema,
      cost_nanousd: z.optional(count),
      cost_reported: z.optional(z.boolean()),
      cache_savings_nanousd: z.optional(z.int()),
      unpriced: z.optional(text),
      incomplete: z.optional(z.boolean()),
      mail_id: z.optional(text),
      dropped: z.optional(z.object({ under: text, tags: z.optional(tagsSchema) })),
    }),
    about("budget_changed", { budget: budgetSchema, by: z.optional(text) }),
    about("step_completed", {
      step_id: text,
      ok: z.boolean(),
      duration_ms: z.optional(z.number()),
      result: recorded,
      error: errors,
    }),
    about("waiting", {
      waiting_for: z.optional(z.enum(["person", "agent", "mail", "event", "timer", "limiter", "budget"])),
      topics: z.optional(z.readonly(z.array(text))),
      kept_because: z.optional(text),
    }),
    about("interrupted", { reason: text }),
    about("detached", {}),
    about("completed", { summary: text }),
    about("failed", { error: text, stopped_by: z.optional(stoppedBySchema), causes: errors }),
    about("cancelled", { reason: z.optional(text) }),
    about("request_opened", { request: requestSchema }),
    about("request_voted", {
      request_id: text,
      vote: voteSchema,
      edit: z.optional(z.object({ input: z.unknown(), terms: z.readonly(z.array(termSchema)) })),
      masked: z.optional(z.readonly(z.array(text))),
    }),
    about("request_settled", {
      request_id: text,
      status: z.enum(["resolved", "cancelled", "expired"]),
      answer: z.optional(answerSchema),
      by: z.optional(text),
      reason: z.optional(text),
      not_resumable: z.optional(z.boolean()),
      masked_changes: z.optional(z.readonly(z.array(text))),
      remembered: z.optional(rememberedRuleSchema),
      execution: z.optional(executionSchema),
    }),
    about("attached", { attachment: attachmentSchema }),
    about("mail_sent", {
      mail_id: text,
      from: text,
      text,
      attachments: z.optional(attachmentsSchema),
      team: z.optional(teamMailKindSchema),
      replaces: z.optional(text),
    }),
    about("mail_read", { mail_id: text }),
    about("mail_cancelled", { mail_id: text }),
    about("mail_replied", { mail_id: text, text, attachments: z.optional(attachmentsSchema) }),
    about("event_posted", { event_id: text, topic: text }),
    about("event_taken", { event_id: text, topic: text }),
    about("event_set_aside", { event_id: text, topic: text, why: text }),
    about("checkpointed", {}),
    about("rule_remembered", { rule: rememberedRuleSchema }),
    about("rule_revoked", { rule: rememberedRuleSchema }),
    about("custom", { name: text, data: z.optional(z.unknown()) }),
    z.object({ kind: z.literal("turn_started") }),
    z.object({ kind: z.literal("turn_completed") }),
  ]);
});

let kinds: ReadonlySet<string> | undefined;

const envelopeSchema = z.lazy(() =>
  z.object({
    seq: z.int().check(z.positive()),
    at: z.number(),
    turn_id: z.optional(text),
    message: z.object({ kind: text }),
  }),
);

true satisfies Describes<typeof routeSchema, Route>;
true satisfies Describes<typeof usageSchema, Usage>;
true satisfies Describes<typeof todoItemSchema, TodoItem>;
true satisfies Describes<typeof budgetSchema, CardBudget>;
true satisfies Describes<typeof messageSchema, Message>;

/**
 * Checks an envelope that came from outside, and throws `invalid` naming the wrong field.
 * Kinds and fields that this version does not know are kept as they are.
 */
export function parseEnvelope(value: unknown): Envelope {
  const { message } = validate(envelopeSchema, value, "envelope");
  const envelope = value as Envelope;
  kinds ??= new Set(messageSchema._zod.innerType.def.options.flatMap(({ shape }) => shape.kind.def.values));
  if (kinds.has(message.kind)) validate(messageSchema, envelope.message, `${message.kind} message`);
  return envelope;
}
