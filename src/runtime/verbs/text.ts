import type { TextChannel } from "../../mailbox/record-schema.ts";
import { readOptions, requireText } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { exceedsBytes } from "../../util/json.ts";
import { isRepeat } from "../journal/frame.ts";
import type { Agent } from "../kernel/agent.ts";
import { restartStall } from "../kernel/timing.ts";

export interface TextOptions {
  /** Default `answer`. `thought` is for a model's reasoning. */
  readonly channel?: TextChannel | undefined;
}

const TEXT_FIELDS = { channel: "string" } as const;

export function streamText(agent: Agent, delta: string, options?: TextOptions): void {
  const { session } = agent;
  const { channel = "answer" } = readOptions(options, TEXT_FIELDS);
  requireText(delta, "A piece of text");
  if (channel !== "answer" && channel !== "thought") {
    throw new SealboxError("invalid", `The channel of a text is "${channel}". Use "answer" or "thought".`);
  }
  if (exceedsBytes(delta, session.limits.valueBytes)) {
    throw new SealboxError(
      "too_large",
      `Agent "${agent.id}" sent a piece of text of over ${session.limits.valueBytes} bytes. Send it in smaller pieces, or raise limits.`,
    );
  }
  if (agent.ended || session.log.sealed) return;
  restartStall(agent);
  if (delta === "" || !session.settings.streamText || isRepeat(agent, [channel, delta])) return;
  const { text } = agent;
  // A change of channel sends the earlier text, and no subscriber may end the agent before this piece is in.
  if (text.channel === channel) text.add(delta, channel);
  else session.atomically(() => text.add(delta, channel));
}
