import type { Message } from "./schema.ts";

/** The host's agent id. */
export const ROOT = "root";

/** The agent that a message is about, or `undefined` for the start and end of a turn. */
export function subjectOf(message: Message): string | undefined {
  return message.kind === "child_spawned" ? message.child_id : (message as { agent_id?: string }).agent_id;
}
