import * as z from "zod/mini";
import { isRecord } from "../util/json.ts";
import { validate } from "../util/validate.ts";
import { attachmentSchema, attachmentsSchema } from "./attachment-schema.ts";
import type { CustomMessage } from "./custom-events.ts";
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
    /** The tier that served the call, such as `priority`, `flex` or `batch`. */
    service_tier: z.optional(text),
    /** Such as `fast`. */
    speed: z.optional(text),
    /** The region that the call was confined to, such as `us`. */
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
    /** Includes cached tokens, read or written. */
    input_tokens: tokens,
    /** Includes reasoning tokens. */
    output_tokens: tokens,
    prompt_cache_hit_tokens: z.optional(tokens),
    prompt_cache_miss_tokens: z.optional(tokens),
    prompt_cache_write_tokens: z.optional(tokens),
    reasoning_tokens: z.optional(tokens),
    /** Of the cache writes, those kept for one hour. */
    prompt_cache_write_1h_tokens: z.optional(tokens),
    /** Of the cache writes, those kept for twelve hours. */
    prompt_cache_write_12h_tokens: z.optional(tokens),
    /** Of the cache hits, those that are audio. `input_audio_tokens` includes them too. */
    prompt_cache_hit_audio_tokens: z.optional(tokens),
    input_audio_tokens: z.optional(tokens),
    input_image_tokens: z.optional(tokens),
    output_audio_tokens: z.optional(tokens),
    output_image_tokens: z.optional(tokens),
    /** Audio that is billed by its length and not as tokens. */
    input_audio_seconds: z.optional(count),
    web_searches: z.optional(count),
    file_searches: z.optional(count),
    /** Uses of the provider's other tools that have a fee, such as a code interpreter. */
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

/** Names with values, such as `{ customer: "acme" }`, by which spend is reported. */
export type Tags = Readonly<Record<string, string>>;

const tagsSchema = z.lazy(() =>
  z.custom<Tags>(
    (tags) => isRecord(tags) && Object.values(tags).every((value) => typeof value === "string"),
    "expected an object whose values are strings",
  ),
);

const stoppedBySchema = z.lazy(() =>
  z.enum(["token_budget", "usd_budget", "tool_budget", "unpriced_model", "deadline", "stall"]),
);

/**
 * What a team's mail is. `message`: its reply comes back as a `reply`, or if it is never read, itself as `unread`.
 * `mail`: any other from a member. `outcome`: a member has ended, and with `ended` its last reply was its result.
 * `waiting`: a member waits for a message, and no other is at work.
 */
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
  /** `request_id` names the request that allowed the call, if someone was asked. */
  const named = { tool_name: text, call_id: z.optional(text), request_id: z.optional(text) };
  const toolCall = { ...named, step: count };
  /** There only with `record`. */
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
      /** Its name in its parent's team, if it is a member. */
      member: z.optional(text),
      /** The agent that did not complete, whose completed work this one reuses. */
      retry_of: z.optional(text),
      /** Set if the session's owner lacks its code: the name that a worker must know to run it. */
      needs_worker_for: z.optional(text),
      budget: z.optional(budgetSchema),
      /** With those that it inherits. Absent if it has no others. */
      tags: z.optional(tagsSchema),
    }),
    about("started", { agent_type: text }),
    about("progress", { status: text }),
    /** Without a `channel`, it is part of the agent's answer. */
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
    /** `task` is the whole of it. `board` is the id of the agent at the top of the tree, in its first try. */
    about("task_changed", { board: text, task: taskSchema }),
    about("token_usage", {
      source_id: text,
      route: routeSchema,
      usage: usageSchema,
      cost_nanousd: z.optional(count),
      /** The cost came from the reporter and not from a price list. */
      cost_reported: z.optional(z.boolean()),
      /** How much more the call would have cost with no prompt cache. Negative if its writes outweigh its reads. */
      cache_savings_nanousd: z.optional(z.int()),
      /** Why the price is not fully known. `cost_nanousd` is then a lower bound, or absent. */
      unpriced: z.optional(text),
      /** The call was cut off before its final counts. */
      incomplete: z.optional(z.boolean()),
      /** The mail that the call was made for. */
      mail_id: z.optional(text),
      /** Set if the agent's card was dropped: its nearest ancestor that has one, and its tags. */
      dropped: z.optional(z.object({ under: text, tags: z.optional(tagsSchema) })),
    }),
    /** `budget` is the whole of it, as it stands from here on. */
    about("budget_changed", { budget: budgetSchema, by: z.optional(text) }),
    about("step_completed", {
      step_id: text,
      ok: z.boolean(),
      duration_ms: z.optional(z.number()),
      result: recorded,
      error: errors,
    }),
    /** Without `waiting_for`, the wait is over. A wait for a person shows through its request instead. */
    about("waiting", {
      waiting_for: z.optional(z.enum(["person", "agent", "mail", "event", "timer", "limiter", "budget"])),
      /** Those of the events that it waits for. */
      topics: z.optional(z.readonly(z.array(text))),
      /** Why its worker cannot let go of the session during this wait. */
      kept_because: z.optional(text),
    }),
    about("interrupted", { reason: text }),
    about("detached", {}),
    about("completed", { summary: text }),
    about("failed", { error: text, stopped_by: z.optional(stoppedBySchema), causes: errors }),
    about("cancelled", { reason: z.optional(text) }),
    about("request_opened", { request: requestSchema }),
    /** One allow of a request that has terms. `request_settled` follows the last that it needs. */
    about("request_voted", {
      request_id: text,
      vote: voteSchema,
      /** If it came with an edit: the new input, and all the terms that now bind. */
      edit: z.optional(z.object({ input: z.unknown(), terms: z.readonly(z.array(termSchema)) })),
      /** The request's `masked` from here on. */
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
      /** Set when a deny rule blocks the call that was allowed. */
      execution: z.optional(executionSchema),
    }),
    about("attached", { attachment: attachmentSchema }),
    about("mail_sent", {
      mail_id: text,
      from: text,
      text,
      attachments: z.optional(attachmentsSchema),
      team: z.optional(teamMailKindSchema),
      /** The mail whose place it takes in a conversation, with all that followed that. */
      replaces: z.optional(text),
    }),
    about("mail_read", { mail_id: text }),
    about("mail_cancelled", { mail_id: text }),
    about("mail_replied", { mail_id: text, text, attachments: z.optional(attachmentsSchema) }),
    /** About the host, since it is for the whole session. Its data is not in the log. */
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

export type Route = Readonly<z.infer<typeof routeSchema>>;
export type Usage = Readonly<z.infer<typeof usageSchema>>;
export type TodoItem = Readonly<z.infer<typeof todoItemSchema>>;
export type Todo = Readonly<z.infer<typeof todoSchema>>;
export type TeamMailKind = z.infer<typeof teamMailKindSchema>;
export type StoppedBy = z.infer<typeof stoppedBySchema>;
export type Message = Readonly<Exclude<z.infer<typeof messageSchema>, { kind: "custom" }>> | CustomMessage;
export type MessageKind = Message["kind"];
export type MessageOf<K extends MessageKind> = Extract<Message, { kind: K }>;

export type WaitingFor = NonNullable<MessageOf<"waiting">["waiting_for"]>;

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
  kinds ??= new Set(messageSchema._zod.innerType.def.options.flatMap(({ shape }) => shape.kind.def.values));
  if (kinds.has(message.kind)) validate(messageSchema, envelope.message, `${message.kind} message`);
  return envelope;
}
