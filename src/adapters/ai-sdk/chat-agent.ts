import type { ToolSet } from "ai";
import { type AgentBody, type Context, type Mail, SealboxError } from "../../index.ts";
import { errorIdOf, withErrorId } from "../../util/error-ids.ts";
import { messageOf } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { ChatHistory } from "./chat-history.ts";
import { runTurn, type TurnOptions } from "./chat-turn.ts";
import { sendReply } from "./steering.ts";

export interface ChatAgentOptions<Tools extends ToolSet = ToolSet> extends TurnOptions<Tools> {
  /** How many earlier turns the model sees. Default: all. */
  readonly historyTurns?: number | undefined;
  /** Gives the reply for a turn whose model call failed for good. If it throws, the agent fails. Default: a plain sentence with an id. */
  readonly onError?: ((error: unknown, ctx: Context) => string | Promise<string>) | undefined;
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
    const history = await ChatHistory.open(ctx, historyTurns);
    const answer = async (said: string, mail: readonly Mail[]): Promise<void> => {
      const { messages, text, joined, failure } = await runTurn(ctx, history, said, options as TurnOptions);
      const turn = [history.turnId, ...mail.map(({ id }) => id)];
      const reply = failure ? await sayFailure(ctx, failure.error, turn, onError) : text;
      await history.add(messages, () => {
        for (const each of [...mail, ...joined]) sendReply(each, reply);
      });
    };
    if (history.isNew && typeof ctx.input === "string" && ctx.input !== "") await answer(ctx.input, []);
    for await (const mail of ctx.receive({ redeliver: true })) await answer(mail.text, [mail]);
  };
}
