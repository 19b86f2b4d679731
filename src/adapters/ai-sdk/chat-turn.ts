import { type ModelMessage, stepCountIs, streamText, type ToolSet } from "ai";
import type { Context, Mail } from "../../index.ts";
import { promptOfMail } from "../team-mail.ts";
import { openTeam } from "./built-ins/built-in.ts";
import type { ChatHistory } from "./chat-history.ts";
import { mailText, Steering } from "./steering.ts";
import { bindRun, type ContextOptions } from "./with-context.ts";

type StreamSettings = Pick<
  Parameters<typeof streamText>[0],
  "stopWhen" | "maxOutputTokens" | "temperature" | "topP" | "providerOptions" | "headers"
>;

/** Options of `withContext`, some of `streamText`, and two more. `stopWhen` is 20 steps a turn by default. */
export interface TurnOptions<Tools extends ToolSet = ToolSet>
  extends Omit<ContextOptions<Tools>, "id" | "replay" | "steer">,
    StreamSettings {
  /** The system prompt. A function is called for each turn. */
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
  readonly failure: { readonly error: unknown } | undefined;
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
  said: string | Mail,
  options: TurnOptions,
): Promise<Turn> {
  const { instructions, steer = true, retry = { attempts: 3 }, stopWhen = stepCountIs(20) } = options;
  const { maxOutputTokens, temperature, topP, providerOptions, headers } = options;
  const asked: ModelMessage = {
    role: "user",
    content: mailText(typeof said === "string" ? said : await promptOfMail(ctx, said)),
  };
  const added: ModelMessage[] = [];
  let text = "";
  let failure: Turn["failure"];
  const fail = (error: unknown): void => {
    failure ??= { error };
  };
  // Mail that was waiting when the turn began is no comment on it, and so does not join its first step.
  const leads = openTeam(ctx, options.tools);
  const news = leads || (steer && ctx.external.team.name !== undefined);
  const steering = new Steering(ctx, { fromStep: steer || leads ? 1 : Infinity, replies: false, news });
  const settings = bindRun(ctx, { ...options, id: history.turnId, retry }, steering);
  const result = streamText({
    ...settings,
    ...{ stopWhen, maxOutputTokens, temperature, topP, providerOptions, headers },
    system: typeof instructions === "function" ? await instructions(ctx) : instructions,
    messages: [...history.messages, asked],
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
  // A message that the provider refuses would fail every later turn too, so it is kept only if the model took it.
  // A team's news cannot be sent again, and is always kept.
  const isNews = typeof said !== "string" && said.team !== undefined;
  const kept = failure && added.length === 0 && !isNews ? [] : [asked, ...withoutOpenCalls(added)];
  return { messages: steering.insert(kept, failure !== undefined), text, joined: steering.mail, failure };
}
