import { z } from "zod";
import { validate } from "../util/validate.ts";
import { answerSchema, rememberedRuleSchema, requestSchema } from "./request-schema.ts";

const count = z.int().nonnegative();
const text = z.string();

export const routeSchema = z.object({
  provider: text.min(1),
  model: text.min(1),
  provider_identity: text.optional(),
  billing_surface: text.optional(),
  endpoint_fingerprint: text.optional(),
  billing_mode: z.enum(["metered", "subscription", "local", "unknown"]).optional(),
  dispatched_at: z.iso.datetime({ offset: true }).optional(),
});

const tokens = z
  .int("expected a whole number of tokens, with cached ones counted inside input_tokens")
  .nonnegative("a count cannot be negative: input_tokens includes cached tokens, so subtract none");

export const usageSchema = z.object({
  /** Includes cached tokens, read or written. */
  input_tokens: tokens,
  /** Includes reasoning tokens. */
  output_tokens: tokens,
  prompt_cache_hit_tokens: tokens.optional(),
  prompt_cache_miss_tokens: tokens.optional(),
  prompt_cache_write_tokens: tokens.optional(),
  reasoning_tokens: tokens.optional(),
});

const todoId = z.union([text, z.number()]);

export const todoItemSchema = z.object({
  id: todoId,
  content: text,
  status: z.enum(["pending", "in_progress", "completed", "cancelled"]),
});

const todoSchema = z.object({
  items: z.array(todoItemSchema).readonly(),
  completion_pct: z.number(),
  in_progress_id: todoId.nullish(),
});

export const budgetSchema = z.object({
  tokens: z.number().optional(),
  usd: z.number().optional(),
  tool_calls: count.optional(),
});

const stoppedBySchema = z.enum([
  "token_budget",
  "usd_budget",
  "tool_budget",
  "unpriced_model",
  "deadline",
  "stall",
]);

function about<K extends string, S extends z.ZodRawShape>(
  kind: K,
  shape: S,
): z.ZodObject<{ kind: z.ZodLiteral<K>; agent_id: z.ZodString } & S> {
  return z.object({ kind: z.literal(kind), agent_id: text, ...shape });
}

const toolCall = { tool_name: text, step: count, call_id: text.optional() };

/** Built on first use, since most programs never parse an envelope and all of them import this. */
const messageSchema = z.lazy(() =>
  z.discriminatedUnion("kind", [
    z.object({
      kind: z.literal("child_spawned"),
      parent_id: text,
      child_id: text,
      agent_type: text.optional(),
      label: text.optional(),
      detached: z.boolean().optional(),
      budget: budgetSchema.optional(),
    }),
    about("started", { agent_type: text }),
    about("progress", { status: text }),
    about("tool_call_started", toolCall),
    about("tool_call_completed", { ...toolCall, ok: z.boolean() }),
    about("work_state", { todo: todoSchema.optional() }),
    about("token_usage", {
      source_id: text,
      route: routeSchema,
      usage: usageSchema,
      cost_nanousd: count.optional(),
      /** The cost came from the reporter and not from a price list. */
      cost_reported: z.boolean().optional(),
    }),
    about("interrupted", { reason: text }),
    about("detached", {}),
    about("completed", { summary: text }),
    about("failed", { error: text, stopped_by: stoppedBySchema.optional() }),
    about("cancelled", { reason: text.optional() }),
    about("request_opened", { request: requestSchema }),
    about("request_settled", {
      request_id: text,
      status: z.enum(["resolved", "cancelled", "expired"]),
      answer: answerSchema.optional(),
      by: text.optional(),
      reason: text.optional(),
      not_resumable: z.boolean().optional(),
    }),
    about("mail_sent", { mail_id: text, from: text, text }),
    about("mail_read", { mail_id: text }),
    about("mail_replied", { mail_id: text, text }),
    about("checkpointed", {}),
    about("rule_remembered", { rule: rememberedRuleSchema }),
    about("rule_revoked", { rule: rememberedRuleSchema }),
    about("custom", { name: text, data: z.unknown().optional() }),
    z.object({ kind: z.literal("turn_started") }),
    z.object({ kind: z.literal("turn_completed") }),
  ]),
);

let kinds: ReadonlySet<string> | undefined;

const envelopeSchema = z.object({
  seq: z.int().positive(),
  at: z.number(),
  turn_id: text.optional(),
  message: z.object({ kind: text }),
});

export type Route = Readonly<z.infer<typeof routeSchema>>;
export type Usage = Readonly<z.infer<typeof usageSchema>>;
export type TodoItem = Readonly<z.infer<typeof todoItemSchema>>;
export type Todo = Readonly<z.infer<typeof todoSchema>>;
export type StoppedBy = z.infer<typeof stoppedBySchema>;
export type Message = Readonly<z.infer<typeof messageSchema>>;
export type MessageKind = Message["kind"];
export type MessageOf<K extends MessageKind> = Extract<Message, { kind: K }>;

export interface Envelope<M extends Message = Message> {
  readonly seq: number;
  /** Epoch milliseconds. */
  readonly at: number;
  readonly turn_id?: string;
  readonly message: M;
}

/**
 * Checks an envelope that came from outside, and throws `invalid` naming the wrong field.
 * Kinds and fields that this version does not know are kept as they are.
 */
export function parseEnvelope(value: unknown): Envelope {
  const { message } = validate(envelopeSchema, value, "envelope");
  const envelope = value as Envelope;
  kinds ??= new Set(messageSchema.unwrap().options.map((option) => option.shape.kind.value));
  if (kinds.has(message.kind)) validate(messageSchema, envelope.message, `${message.kind} message`);
  return envelope;
}
