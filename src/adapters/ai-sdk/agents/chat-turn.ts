import { type ModelMessage, stepCountIs, streamText, type ToolSet } from "ai";
import type { Context, Mail } from "../../../index.ts";
import { onAbort } from "../../../util/wait.ts";
import { openTeam } from "../built-ins/built-in.ts";
import { contentOfMail, mailText } from "../run/mail-content.ts";
import { Steering } from "../run/steering.ts";
import { bindRun, type ContextOptions } from "../run/with-context.ts";
import type { ChatHistory } from "./chat-history.ts";
import { OpenStep } from "./open-step.ts";

type StreamSettings = Pick<
  Parameters<typeof streamText>[0],
  "stopWhen" | "maxOutputTokens" | "temperature" | "topP" | "providerOptions" | "headers"
>;

/** Options of `withContext`, some of `streamText`, and two more. `stopWhen` is 20 steps a turn by default. */
export interface TurnOptions<Tools extends ToolSet = ToolSet>
  extends Omit<ContextOptions<Tools>, "id" | "replay" | "steer">,
    StreamSettings {
  /** The system prompt. A function is called for each turn. Default: none. */
  readonly instructions?: string | ((ctx: Context) => string | Promise<string>) | undefined;
  /** Whether mail that arrives during a turn joins it at its next step. If not, it waits for its own. Default `true`, and always with `teamTools`. */
  readonly steer?: boolean | undefined;
}

export interface Turn {
  /** What the history keeps of it: the message, and what the model, the tools and mail added, as far as it got. */
  readonly messages: ModelMessage[];
  /** That of its last step. */
  readonly text: string;
  /** The mail that joined it, and has no reply yet. */
  readonly joined: readonly Mail[];
  /** For each of those, how many of `messages` come before it. */
  readonly joinedAt: readonly number[];
  /** Whether the model took the prompt, and replied to it at least in part. */
  readonly began: boolean;
  /** A mail that it answers was cancelled. */
  readonly stopped: boolean;
  readonly failure: { readonly error: unknown } | undefined;
}

/** For a turn that takes several runs of the model, or whose messages are at hand already. */
export interface Opening {
  readonly messages: readonly ModelMessage[];
  /** The mail that those hold. */
  readonly mail: readonly Mail[];
  /** The number of the turn's earlier runs. */
  readonly run: number;
}

export async function messageOfMail(ctx: Context, said: string | Mail): Promise<ModelMessage> {
  if (typeof said === "string") return { role: "user", content: mailText(said) };
  const parts = await contentOfMail(ctx, said);
  return { role: "user", content: parts.length === 1 && parts[0]?.type === "text" ? parts[0].text : parts };
}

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

/** Has the model answer one message, with the history in view. It stores nothing and answers no mail. */
export async function runTurn(
  ctx: Context,
  history: ChatHistory,
  opening: Opening,
  options: TurnOptions,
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
  const leads = openTeam(ctx, options.tools);
  const news = leads || (steer && ctx.external.team.name !== undefined);
  const stop = new AbortController();
  const onJoin = ({ signal }: Mail): void =>
    void (signal.aborted ? stop.abort(signal.reason) : onAbort(signal, () => stop.abort(signal.reason)));
  opening.mail.forEach(onJoin);
  const steering = new Steering(ctx, {
    fromStep: steer || leads ? 1 : Infinity,
    replies: false,
    news,
    onJoin,
  });
  const id = opening.run === 0 ? history.turnId : `${history.turnId}-run-${opening.run}`;
  let open = new OpenStep();
  const settings = bindRun(ctx, { ...options, id, retry }, steering, { signal: stop.signal });
  const result = streamText({
    ...settings,
    ...{ stopWhen, maxOutputTokens, temperature, topP, providerOptions, headers },
    system: typeof instructions === "function" ? await instructions(ctx) : instructions,
    messages: [...history.messages, ...opening.messages],
    onError: ({ error }) => fail(error),
    onChunk: ({ chunk }) => open.add(chunk),
    onStepFinish(step) {
      if (stop.signal.aborted) return;
      open = new OpenStep();
      // Version 6 gives the messages of all steps so far, and version 7 those of this step.
      if (!("responseMessages" in result)) added.length = 0;
      added.push(...step.response.messages);
      text = step.text;
    },
  });
  // A tool may go on after its signal, and the conversation does not wait for it.
  const stopping = new Promise<void>((resolve) =>
    stop.signal.aborted ? resolve() : onAbort(stop.signal, () => resolve()),
  );
  await Promise.race([result.consumeStream({ onError: fail }), stopping]);
  ctx.signal.throwIfAborted();
  const stopped = stop.signal.aborted;
  if (settings.abortSignal.aborted) fail(settings.abortSignal.reason);
  const replies = [...withoutOpenCalls(added), ...(stopped ? open.messages : [])];
  const messages = steering.insert([...opening.messages, ...replies], !stopped && failure !== undefined);
  const joinedAt = steering.mail.map((mail) => {
    const at = messages.indexOf(steering.messageOf(mail) as ModelMessage);
    return at < 0 ? messages.length : at;
  });
  const ending = stopped ? { text: open.text, failure: undefined } : { text, failure };
  return { ...ending, messages, joined: steering.mail, joinedAt, began: replies.length > 0, stopped };
}
