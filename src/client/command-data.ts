import { eventData } from "../mailbox/posted-event.ts";
import type { AgentRecord } from "../runtime/host/agent-record.ts";
import type { Command } from "../runtime/host/commands.ts";
import { hasCode } from "../util/errors.ts";
import { copyJson, extended } from "../util/json.ts";
import { MAX_NESTING } from "../util/json-text.ts";
import { checkMailSize, MAIL_BYTES, VALUE_BYTES } from "../util/limits.ts";
import { storeValue } from "../util/stored-value.ts";

interface Sizes {
  readonly mailBytes: number;
  readonly valueBytes: number;
}

/** A command within these is written without a look at its session's limits. The owner applies those anyway. */
const SMALL: Sizes = { mailBytes: MAIL_BYTES, valueBytes: MAIL_BYTES };
/** The most that is written to a store as one command, whatever a session allows. */
const LARGEST = 64 * 1024 * 1024;

/** What an error calls the part of a command that its caller wrote. */
const CONTENTS: Partial<Record<Command["op"], string>> = {
  spawn: "The name or the options of the spawn",
  enqueue: "The name or the options of the enqueue",
  send: "The mail's attachments",
  post: "The topic or the key",
  cancel: "The reason",
  resume: "The input",
  budget: "The budget",
  retry: "The budget",
  answer: "The answer",
};

/** A command is JSON, and an agent's input may hold dates, bytes and maps. */
function copyWithin(command: Command, { mailBytes, valueBytes }: Sizes): Command {
  const limitsFor = (bytes: number): { valueBytes: number; nesting: number } => ({
    valueBytes: Math.min(bytes, LARGEST),
    nesting: MAX_NESTING,
  });
  // The margin is for the command's own fields, which the owner does not count.
  const copy = <T>(part: T): T =>
    copyJson(part, CONTENTS[command.op] ?? "The command", limitsFor(valueBytes + MAIL_BYTES));
  if (command.op === "post") {
    const data = eventData(command.data, Math.min(mailBytes, LARGEST), MAX_NESTING);
    return { ...copy({ ...command, data: undefined }), data };
  }
  if (command.op === "send") {
    checkMailSize(command.text, Math.min(mailBytes, LARGEST));
    return { ...copy({ ...command, text: "" }), text: command.text };
  }
  if ((command.op !== "spawn" && command.op !== "enqueue") || command.options?.input === undefined)
    return copy(command);
  const { input, ...options } = command.options;
  const { data, encoded } = storeValue(input, "The input", limitsFor(valueBytes), { viaToJson: true });
  const rest = copy({ ...command, options });
  return encoded === undefined
    ? extended(rest, { options: extended(rest.options, { input: data }) })
    : { ...rest, encoded_input: encoded };
}

/**
 * A copy of the command to write to a store. One that its session's owner would refuse as `too_large` is refused here,
 * before it is copied. `readHost` gives the record with that owner's limits, which a new session does not have.
 */
export async function commandData(
  command: Command,
  readHost: () => Promise<AgentRecord | undefined>,
): Promise<Command> {
  try {
    return copyWithin(command, SMALL);
  } catch (error) {
    if (!hasCode(error, "too_large")) throw error;
  }
  const [host, { limitsOf }] = await Promise.all([readHost(), import("../runtime/host/agent-record.ts")]);
  return copyWithin(command, (host && limitsOf(host)) ?? { mailBytes: MAIL_BYTES, valueBytes: VALUE_BYTES });
}
