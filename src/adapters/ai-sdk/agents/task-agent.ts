import { stepCountIs, type ToolSet } from "ai";
import {
  type AgentBody,
  type AgentDefinition,
  type Context,
  type Mail,
  SealboxError,
} from "../../../index.ts";
import { promptOf } from "../../prompt.ts";
import { asText } from "../../team-mail.ts";
import { sendReply } from "../run/steering.ts";
import { ChatHistory } from "./chat-history.ts";
import { messageOfMail, runTurn, type TurnOptions } from "./chat-turn.ts";
import { type LoopOptions, loopAgent } from "./loop-agent.ts";

export type TaskAgentOptions<Tools extends ToolSet = ToolSet> = LoopOptions<Tools>;

const MOST_STEPS = 100;

/** A list of texts is what `sealbox run` makes of its arguments. */
function taskOf(ctx: Context): string {
  const { input } = ctx;
  const isWords = Array.isArray(input) && input.every((word) => typeof word === "string");
  if (typeof input === "object" && input !== null && !isWords) return asText(input);
  return promptOf({ id: ctx.id, input: isWords ? input.join(" ") : input });
}

async function work(ctx: Context, options: TurnOptions): Promise<string> {
  const { team } = ctx.external;
  const { stopWhen = stepCountIs(MOST_STEPS) } = options;
  const history = await ChatHistory.open(ctx, Infinity);
  const nextMail = async (): Promise<Mail | undefined> =>
    (await team.wait()) === "mail" ? ctx.takeMail({ redeliver: true }) : undefined;
  const resultOf = (text: string, isCut: boolean): string => {
    if (!isCut || options.stopWhen) return text;
    throw new SealboxError(
      "agent_failed",
      `Agent "${ctx.id}" had not finished after ${MOST_STEPS} steps. Give it less to do, or a stopWhen of its own.`,
    );
  };
  const task = taskOf(ctx);
  for (;;) {
    const mail = history.isNew ? undefined : await nextMail();
    if (!history.isNew && !mail) return resultOf(history.lastReply ?? "", history.lastReply === undefined);
    const opening = { messages: [await messageOfMail(ctx, mail ?? task)], mail: mail ? [mail] : [], run: 0 };
    const { messages, text, joined, failure } = await runTurn(ctx, history, opening, {
      ...options,
      stopWhen,
    });
    if (failure) throw failure.error;
    const sendReplies = (): void => {
      for (const each of [...(mail ? [mail] : []), ...joined]) sendReply(each, text);
    };
    if (team.isDone()) {
      sendReplies();
      return resultOf(text, messages.at(-1)?.role === "tool");
    }
    await history.add(messages, sendReplies);
  }
}

/**
 * An agent that does the task in its input, and returns its model's last reply once it has no unread mail and no
 * member at work. Until then each mail, and each piece of news, joins the turn under way or begins another. A model
 * call that fails for good fails the agent. With a `name` it is a definition, and otherwise a body.
 */
export function taskAgent<Tools extends ToolSet = Record<never, never>>(
  options: TaskAgentOptions<Tools> & {
    /** The name by which a worker, a client or a team finds the definition. */
    readonly name: string;
  },
): AgentDefinition<string, string>;
export function taskAgent<Tools extends ToolSet = Record<never, never>>(
  options: TaskAgentOptions<Tools>,
): AgentBody<string>;
export function taskAgent(options: TaskAgentOptions): AgentDefinition<unknown, string> | AgentBody<string> {
  return loopAgent("taskAgent", options, work);
}
