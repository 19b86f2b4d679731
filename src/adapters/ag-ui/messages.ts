import type { Message } from "@ag-ui/core";
import type { Conversation } from "../../front-end/conversation.ts";
import type { FileUrl } from "../../front-end/files.ts";
import type { Item, ToolEnd, UserItem } from "../../front-end/items.ts";
import type { Page } from "../../front-end/turns.ts";

/** The field that attributes a message or an event to a sub-agent, if the agent is one. */
export type Attribution = (agentId: string) => { subagentRunId?: string };

/** What the log does not hold is empty. */
export const argumentsOf = (input: unknown): string => JSON.stringify(input) ?? "";

export function resultOf(
  toolCallId: string,
  end: ToolEnd,
): { id: string; content: string; metadata: { status: string } } {
  const given = "why" in end ? end.why : end.result;
  const content = typeof given === "string" ? given : argumentsOf(given);
  return { id: `${toolCallId}-result`, content, metadata: { status: end.status } };
}

function userMessage({ id, text, attachments, stopped, leftOut }: UserItem, urlOf: FileUrl): Message {
  const files = attachments.map((file) => ({
    type:
      (["image", "audio", "video"] as const).find((kind) => file.media_type.startsWith(`${kind}/`)) ??
      ("document" as const),
    source: { type: "url" as const, value: urlOf(file), mimeType: file.media_type },
    metadata: { filename: file.name },
  }));
  const content =
    files.length === 0 ? text : [...(text === "" ? [] : [{ type: "text" as const, text }]), ...files];
  return {
    id,
    role: "user",
    content,
    ...((stopped || leftOut) && { metadata: { stopped, left_out: leftOut } }),
  };
}

/** Only what is not the conversation's own agent's is attributed. */
export const attribution =
  (agentId: string): Attribution =>
  (id) =>
    id === agentId ? {} : { subagentRunId: id };

/** An item as the messages that a client builds from its events. */
function messagesOf(item: Item, by: Attribution, urlOf: FileUrl): Message[] {
  const { id } = item;
  if (item.kind === "agent") return [];
  if (item.kind === "user") return [userMessage(item, urlOf)];
  const owner = by(item.agentId);
  if (item.kind === "text")
    return [
      { id, role: item.channel === "thought" ? "reasoning" : "assistant", content: item.text, ...owner },
    ];
  const call = { name: item.name, arguments: argumentsOf(item.input) };
  const asked: Message = {
    id,
    role: "assistant",
    toolCalls: [{ id, type: "function", function: call }],
    ...owner,
  };
  return item.end ? [asked, { ...resultOf(id, item.end), role: "tool", toolCallId: id, ...owner }] : [asked];
}

export function messagesOfPage({ thread, fileUrl }: Conversation, { turns }: Page): Message[] {
  const items = turns.flatMap(({ mail, items }) => (mail ? [mail, ...items] : items));
  return items.flatMap((item) => messagesOf(item, attribution(thread.agentId), fileUrl));
}
