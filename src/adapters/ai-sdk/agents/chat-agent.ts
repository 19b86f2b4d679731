import type { ToolSet } from "ai";
import {
  type AgentBody,
  type AgentDefinition,
  type Context,
  type Mail,
  SealboxError,
} from "../../../index.ts";
import { UNASKED_REPLY_EVENT } from "../../../util/chat-marks.ts";
import { errorIdOf, withErrorId } from "../../../util/error-ids.ts";
import { hasCode, messageOf } from "../../../util/errors.ts";
import { clip } from "../../../util/text.ts";
import { cutLong } from "../../team-mail.ts";
import { sendCutToFit, sendReply } from "../run/steering.ts";
import { answerTurn } from "./chat-answer.ts";
import type { ContextSizeOptions } from "./chat-context.ts";
import { ChatHistory } from "./chat-history.ts";
import type { TurnOptions } from "./chat-turn.ts";
import { type LoopOptions, loopAgent } from "./loop-agent.ts";
import { isTooLong } from "./too-long.ts";

export interface ChatAgentOptions<Tools extends ToolSet = ToolSet>
  extends LoopOptions<Tools>,
    ContextSizeOptions {
  /** How many earlier turns the model sees. Default: all that fit its context. */
  readonly historyTurns?: number | undefined;
  /** Gives the reply for a turn whose model call failed for good. If it throws, the agent fails. Default: a plain sentence with an id. */
  readonly onError?: ((error: unknown, ctx: Context) => string | Promise<string>) | undefined;
}

function sentenceFor(error: unknown): string {
  if (hasCode(error, "budget_exhausted"))
    return "This message could not be answered, because a usage limit is reached. Try again later.";
  return isTooLong(error)
    ? "This message could not be answered, because it is too long. Send less at once."
    : "This message could not be answered.";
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
  const reply = onError ? await onError(error, ctx) : withErrorId(sentenceFor(error), id);
  ctx.notify(withErrorId(`Agent "${ctx.id}" could not answer a message`, id), detail);
  ctx.text(reply);
  return reply;
}

async function converse(
  ctx: Context,
  options: TurnOptions,
  { historyTurns, onError }: ChatAgentOptions,
): Promise<void> {
  const { team } = ctx.external;
  // A member that has spent its budget fails, which is how its lead hears of it.
  if (team.name === undefined) ctx.external.converse();
  const history = await ChatHistory.open(ctx, historyTurns ?? Infinity);
  const answer = async (said: string | Mail): Promise<void> => {
    const { messages, text, mail, failure, mails, ran } = await answerTurn(ctx, history, said, options);
    const turn = [history.turnId, ...mail.map(({ id }) => id)];
    const reply = failure ? await sayFailure(ctx, failure.error, turn, onError) : text;
    // A member's lead hears of each of its turns, whoever began it.
    const report = team.name === undefined ? undefined : await cutLong(ctx, reply, "reply.txt");
    const isUnasked = typeof said !== "string" && mail.every((each) => each.team) && reply !== "";
    const sendReplies = (): void => {
      for (const each of mail) sendReply(each, reply);
      if (report !== undefined) team.report(report);
      else if (isUnasked) sendCutToFit(reply, (cut) => ctx.emit(UNASKED_REPLY_EVENT, { text: cut }));
    };
    await history.add(messages, sendReplies, { mails, ran });
  };
  if (history.isNew && typeof ctx.input === "string" && ctx.input !== "") await answer(ctx.input);
  for await (const mail of ctx.receive({ redeliver: true })) await answer(mail);
}

/**
 * An agent that holds a conversation. Each mail is a turn, whose text is streamed and whose answer is the
 * mail's reply. A text as its input is the first turn. It runs until it is cancelled. Registered on a store, it keeps
 * its history through crashes and deploys, and goes on with a turn where it was. With a `name` it is a definition,
 * and otherwise a body.
 */
export function chatAgent<Tools extends ToolSet = Record<never, never>>(
  options: ChatAgentOptions<Tools> & {
    /** The name by which a worker, a client or a team finds the definition. */
    readonly name: string;
  },
): AgentDefinition<string | undefined, void>;
export function chatAgent<Tools extends ToolSet = Record<never, never>>(
  options: ChatAgentOptions<Tools>,
): AgentBody<void>;
export function chatAgent(options: ChatAgentOptions): AgentDefinition<unknown, void> | AgentBody<void> {
  const { historyTurns = Infinity, contextTokens = 1 } = options ?? {};
  if (!(Number.isInteger(contextTokens) && contextTokens > 0))
    throw new SealboxError("invalid", "chatAgent takes a whole number from 1 up as its contextTokens.");
  if (historyTurns !== Infinity && !(Number.isInteger(historyTurns) && historyTurns >= 0))
    throw new SealboxError("invalid", "chatAgent takes a whole number from 0 up as its historyTurns.");
  return loopAgent("chatAgent", options, (ctx, own) => converse(ctx, own, options));
}
