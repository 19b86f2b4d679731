// A model call as an operation of the journal: what identifies it, and what is kept of it.
import type { RetryOptions } from "../../../index.ts";
import { messageOf } from "../../../util/errors.ts";
import { readInputs } from "./changed-tools.ts";
import { decode, digest, encode } from "./codec.ts";
import { asSdkError, keepError, keptError } from "./errors.ts";
import { partsOfReply, type Reply, toolCallsOf } from "./reply.ts";
import type { Binding, CallParams, Model } from "./types.ts";

export interface ModelCallOptions {
  /**
   * Tries a model call again if the provider says that may help, in place of the SDK's `maxRetries`. A pause holds no
   * slot and outlives the process. Default: 3 attempts with a `limiter`, and in `chatAgent` and `taskAgent`.
   * Otherwise the SDK's own retries apply.
   */
  readonly retry?: RetryOptions | undefined;
  /**
   * One of the runtime's `limiters`. Each try waits for a turn, and holds it until its reply has ended. Default:
   * none.
   */
  readonly limiter?: string | undefined;
}

export interface Answer {
  /** Its number among the agent's replies. */
  readonly serial: number;
  readonly reply: Reply;
  /** What `readInputs` gave. */
  readonly inputs: readonly (boolean | readonly [unknown])[];
  /** It was read from the journal. */
  readonly replayed?: boolean;
}

/**
 * How the journal identifies a model call. One that follows tool calls is known by the reply that made them, so only
 * a run's first prompt is hashed. A deploy may change instructions, model and tools, so those only tell apart calls
 * that are otherwise the same.
 */
function identify({ id, origins, given }: Binding, model: Model, params: CallParams) {
  const { prompt, responseFormat, tools } = params;
  const last = prompt.at(-1);
  const results = last?.role === "tool" ? last.content.filter((part) => part.type === "tool-result") : [];
  const byCaller = results.some(({ toolName }) => given.has(toolName) && !given.get(toolName)?.execute);
  const origin = results[0] && !byCaller && origins.get(results[0].toolCallId);
  if (origin) return { input: { after: origin.serial } };
  const instructions = prompt.filter(({ role }) => role === "system");
  const variant = digest([model.modelId, instructions, responseFormat, tools?.map(({ name }) => name)]);
  if (id !== undefined) return { input: { id }, variant };
  const messages = prompt.flatMap(({ role, content }) =>
    typeof content === "string"
      ? []
      : [role, content.map((part) => ({ ...part, providerOptions: undefined }))],
  );
  return { input: { prompt: digest(messages) }, variant };
}

function mapErrors(reply: Reply, convert: (error: never) => unknown): Reply {
  if ("content" in reply) return reply;
  return reply.map((part) =>
    part.type === "error" ? { ...part, error: convert(part.error as never) } : part,
  );
}

const pack = (answer: Answer): string => encode({ ...answer, reply: mapErrors(answer.reply, keepError) });

function unpack(text: string): Answer {
  const answer = decode<Answer>(text);
  return { ...answer, reply: mapErrors(answer.reply, keptError), replayed: true };
}

/** A reply that ended in an error and calls no tool. A retry of the agent makes such a call again. */
export function isFailure(reply: Reply): boolean {
  const parts = partsOfReply(reply);
  const end = "content" in reply ? reply : reply.find((part) => part.type === "finish");
  const failed = !end || end.finishReason.unified === "error" || parts.some(({ type }) => type === "error");
  return failed && toolCallsOf(parts).length === 0;
}

/**
 * Marks an error as one not to try again. The runtime's `retry` repeats any error without this mark, while the SDK
 * repeats only one that is marked as retryable.
 */
function final(cause: unknown, answer?: string): Error {
  const fields = { name: "ModelCallFailed", retryable: false, answer };
  return Object.assign(new Error(messageOf(cause), { cause }), fields);
}

/** `error` is set if the call threw, and `answer` if it gave a reply or, before that, part of one. */
export type Ending = { readonly answer?: Answer | undefined; readonly error?: unknown };

/**
 * Gives how the call ended, now or before a restart. `call` makes it, and `partial` gives what a stream that broke off
 * had sent. Such a call is not tried again, since its reader has the first part.
 */
export async function performCall(
  binding: Binding,
  model: Model,
  params: CallParams,
  { limiter, retry = limiter === undefined ? undefined : { attempts: 3 } }: ModelCallOptions,
  call: () => Promise<Reply>,
  partial: () => Reply | undefined = () => undefined,
): Promise<Ending> {
  const { ctx, replay } = binding;
  let live: Answer | undefined;
  const run = async (): Promise<string | undefined> => {
    const reply = await call().catch((error) => {
      const sent = partial();
      if (sent) throw final(error, pack({ serial: 0, reply: sent, inputs: [] }));
      throw !retry || typeof error?.isRetryable === "boolean" ? error : final(error);
    });
    live = { reply, inputs: await readInputs(binding, reply), serial: ctx.external.count() };
    if (replay && isFailure(reply)) throw final(undefined, pack(live));
    return replay ? pack(live) : undefined;
  };
  const identity = replay ? identify(binding, model, params) : undefined;
  const options = { ...identity, retry, limiter, billed: true, signal: params.abortSignal };
  if (!replay) ctx.external.hold("It calls a model with replay: false.");
  try {
    for (;;) {
      const recorded = await ctx.external.operation("model", run, options);
      // With `replay: false` a recorded call has no reply, and is passed by.
      const answer = live ?? (recorded === undefined ? undefined : unpack(recorded));
      if (answer) return { answer };
    }
  } catch (error) {
    const { name, cause, answer } = Object(error);
    if (name !== "ModelCallFailed") return { error: asSdkError(error) };
    return { answer: answer && unpack(answer), error: asSdkError(cause) };
  }
}
