import { type ModelMessage, stepCountIs, streamText, type ToolSet } from "ai";
import { type AgentBody, type Context, SealboxError } from "../../index.ts";
import { errorIdOf, withErrorId } from "../../util/error-ids.ts";
import { messageOf } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { ChatHistory } from "./chat-history.ts";
import { mailText, sendReply, withMail } from "./steering.ts";
import { transcriptOf } from "./transcript.ts";
import { bindRun, type ContextOptions } from "./with-context.ts";

type StreamSettings = Pick<
  Parameters<typeof streamText>[0],
  "stopWhen" | "maxOutputTokens" | "temperature" | "topP" | "providerOptions" | "headers"
>;

/** Options of `withContext`, some of `streamText`, and three more. `stopWhen` is 20 steps a turn by default. */
export interface ChatAgentOptions<Tools extends ToolSet = ToolSet>
  extends Omit<ContextOptions<Tools>, "id" | "replay" | "steer">,
    StreamSettings {
  /** The system prompt. A function is called for each turn. */
  readonly instructions?: string | ((ctx: Context) => string | Promise<string>) | undefined;
  /** Whether mail that arrives during a turn joins it at its next step. If not, it waits for its own. Default `true`. */
  readonly steer?: boolean | undefined;
  /** How many earlier turns the model sees. Default: all. */
  readonly historyTurns?: number | undefined;
  /** Gives the reply for a turn whose model call failed for good. If it throws, the agent fails. Default: a plain sentence with an id. */
  readonly onError?: ((error: unknown, ctx: Context) => string | Promise<string>) | undefined;
}

interface Turn {
  /** What the model and the tools added, as far as the turn got. */
  readonly added: readonly ModelMessage[];
  readonly text: string;
  readonly failure: { readonly error: unknown } | undefined;
}

const repliesIn = (messages: readonly ModelMessage[]): number =>
  messages.filter(({ role }) => role === "assistant").length;

/** A call without a result, such as one of a tool without `execute`, would make the SDK refuse every later turn. */
function withoutOpenCalls(messages: readonly ModelMessage[]): ModelMessage[] {
  const last = messages.findLastIndex(({ role }) => role === "assistant");
  const reply = messages[last];
  if (reply?.role !== "assistant" || typeof reply.content === "string") return [...messages];
  const answered = new Set<string>();
  for (const { content } of messages.slice(last))
    for (const part of content)
      if (typeof part === "object" && part.type === "tool-result") answered.add(part.toolCallId);
  const content = reply.content.filter((part) => part.type !== "tool-call" || answered.has(part.toolCallId));
  return messages.toSpliced(last, 1, ...(content.length > 0 ? [{ ...reply, content }] : []));
}

async function runTurn(
  ctx: Context,
  id: string,
  messages: ModelMessage[],
  options: ChatAgentOptions,
): Promise<Turn> {
  const { instructions, steer = true, retry = { attempts: 3 }, stopWhen = stepCountIs(20) } = options;
  const { maxOutputTokens, temperature, topP, providerOptions, headers } = options;
  const added: ModelMessage[] = [];
  let text = "";
  let failure: Turn["failure"];
  const fail = (error: unknown): void => {
    failure ??= { error };
  };
  // Mail that was waiting when the turn began is no comment on it, and so does not join its first step.
  const settings = bindRun(
    ctx,
    { ...options, id, retry },
    steer ? { fromStep: 1, replies: false } : undefined,
  );
  const result = streamText({
    ...settings,
    ...{ stopWhen, maxOutputTokens, temperature, topP, providerOptions, headers },
    system: typeof instructions === "function" ? await instructions(ctx) : instructions,
    messages,
    onError: ({ error }) => fail(error),
    onStepFinish(step) {
      // Version 6 gives the messages of all steps so far, and version 7 those of this step.
      if (!("responseMessages" in result)) added.length = 0;
      added.push(...step.response.messages);
      text = step.text;
    },
  });
  await result.consumeStream({ onError: fail });
  ctx.signal.throwIfAborted();
  if (settings.abortSignal.aborted) fail(settings.abortSignal.reason);
  return { added: withoutOpenCalls(added), text, failure };
}

/** Gives the reply to a failed turn. The error may hold the provider's address and key, so only the inbox gets it. */
async function sayFailure(
  ctx: Context,
  error: unknown,
  turn: readonly string[],
  onError: ChatAgentOptions["onError"],
): Promise<string> {
  const detail = clip(messageOf(error), 2000);
  const id = errorIdOf(ctx.id, ...turn, detail);
  const reply = onError ? await onError(error, ctx) : withErrorId("This message could not be answered.", id);
  ctx.notify(withErrorId(`Agent "${ctx.id}" could not answer a message`, id), detail);
  ctx.text(reply);
  return reply;
}

/**
 * An agent body that holds a conversation. Each mail is a turn, whose text is streamed and whose answer is the
 * mail's reply. A text as its input is the first turn. It runs until it is cancelled. Registered on a store, it keeps
 * its history through crashes and deploys, and goes on with a turn where it was.
 */
export function chatAgent<Tools extends ToolSet = Record<never, never>>(
  options: ChatAgentOptions<Tools>,
): AgentBody<void> {
  if (!options?.model)
    throw new SealboxError(
      "invalid",
      "chatAgent needs a model: call it as chatAgent({ model, tools, instructions }).",
    );
  const { historyTurns = Infinity, onError } = options;
  if (historyTurns !== Infinity && !(Number.isInteger(historyTurns) && historyTurns >= 0))
    throw new SealboxError("invalid", "chatAgent takes a whole number from 0 up as its historyTurns.");
  return async (ctx) => {
    const history = new ChatHistory(ctx, historyTurns);
    const answer = async (said: string, mailIds: readonly string[]): Promise<void> => {
      const id = `turn-${history.count + 1}`;
      const asked: ModelMessage = { role: "user", content: mailText(said) };
      const messages = [...(await history.messages()), asked];
      const { added, text, failure } = await runTurn(ctx, id, messages, options as ChatAgentOptions);
      const reply = failure ? await sayFailure(ctx, failure.error, [id, ...mailIds], onError) : text;
      const steering = transcriptOf(ctx).mailOf(id);
      // A message that the provider refuses would fail every later turn too, so it is kept only if the model took it.
      const taken = failure ? steering.filter(({ step }) => step < repliesIn(added)) : steering;
      await history.add(failure && added.length === 0 ? [] : withMail([asked, ...added], taken), () => {
        for (const mailId of [...mailIds, ...steering.map((mail) => mail.id)]) sendReply(ctx, mailId, reply);
      });
    };
    if (history.count === 0 && typeof ctx.input === "string" && ctx.input !== "") await answer(ctx.input, []);
    for await (const mail of ctx.receive({ redeliver: true })) await answer(mail.text, [mail.id]);
  };
}
