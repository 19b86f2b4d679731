// One turn of a conversation, from the history that it starts with to what is kept of it.
import type { ModelMessage } from "ai";
import type { Context, Mail } from "../../../index.ts";
import { withClientTools } from "../built-ins/client-tools.ts";
import { type ContextSizeOptions, makeRoom, reportCut, roomOf, tokensOf } from "./chat-context.ts";
import type { ChatHistory, StoredTurn } from "./chat-history.ts";
import { messageOfMail, runTurn, type Turn, type TurnOptions } from "./chat-turn.ts";
import { isTooLong } from "./too-long.ts";
import { callsIn } from "./turn-text.ts";

/** When the provider refuses a prompt as too long, the context is taken to be this share of that prompt's size. */
const AFTER_REFUSAL = 0.9;

export interface Answered extends Pick<Turn, "text" | "failure">, Required<Omit<StoredTurn, "before">> {
  /** The mail that waits for its reply. */
  readonly mail: readonly Mail[];
}

function noteOnCalls(why: string, calls: readonly string[]): ModelMessage[] {
  const content = `(${why} These tool calls were made in it, and what they did is not undone:\n${calls.join("\n")})`;
  return calls.length > 0 ? [{ role: "user", content }] : [];
}

/** Runs the model, and again with fewer turns for as long as the provider finds the prompt too long. It stores no turn. */
export async function answerTurn(
  ctx: Context,
  history: ChatHistory,
  said: string | Mail,
  given: TurnOptions & ContextSizeOptions,
): Promise<Answered> {
  const first = typeof said === "string" ? undefined : said;
  const options = first ? { ...given, tools: withClientTools(given.tools, first) } : given;
  const left = first ? await history.rewind(first) : { messages: [], mails: [], ran: [] };
  const before = [
    ...left.messages,
    ...noteOnCalls("The user has taken back the part of the conversation that followed here.", left.ran),
  ];
  const { sight } = history;
  const mail = first ? [first] : [];
  const mails = [...left.mails, ...mail.map(({ id }) => [id, left.messages.length] as const)];
  let messages = [...before, await messageOfMail(ctx, said)];
  let [room, gone, began] = [history.room, 0, false];
  for (let run = 0; ; run++) {
    const cut = {
      room: Math.min(roomOf(options, options), room ?? Infinity),
      opening: messages,
      key: run,
      signal: first?.signal,
    };
    gone += await makeRoom(ctx, history, cut, options);
    const turn = await runTurn(ctx, history, { messages, mail, run }, options);
    const { text, failure, stopped } = turn;
    ({ messages } = turn);
    began ||= turn.began;
    mail.push(...turn.joined);
    mails.push(...turn.joined.map(({ id }, i) => [id, turn.joinedAt[i] as number] as const));
    const tooLong = failure !== undefined && isTooLong(failure.error);
    if (tooLong && history.sight.turns.length > 0) {
      room = Math.floor((tokensOf(history.messages) + tokensOf(messages)) * AFTER_REFUSAL);
      continue;
    }
    // A message that the provider refuses would fail every later turn too, so it is kept only if the model took it.
    // A team's news cannot be sent again, and is kept unless it is too long.
    if (tooLong || (failure && !began && !mail.some(({ team }) => team))) {
      history.sight = sight;
      const kept = [
        ...before,
        ...noteOnCalls("A turn was too long to keep.", callsIn(messages.slice(before.length))),
      ];
      return {
        text,
        failure,
        mail,
        messages: kept,
        ran: left.ran,
        mails: mails.map(([id, at]) => [id, Math.min(at, left.messages.length)]),
      };
    }
    if (stopped && !began) history.sight = sight;
    else if (gone > 0) {
      history.room = room;
      reportCut(ctx, gone, history.sight.summary !== sight.summary);
    }
    return { text, failure, mail, messages, ran: left.ran, mails };
  }
}
