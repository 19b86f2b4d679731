// Messages as plain text, for a model that is told about turns which it does not see.
import type { ModelMessage } from "ai";
import { clip } from "../../../util/text.ts";
import { asText } from "../../team-mail.ts";

type Part = Exclude<ModelMessage["content"], string>[number];

export const partsIn = ({ content }: ModelMessage): readonly Part[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

function outputText({ output }: Extract<Part, { type: "tool-result" }>): string {
  if (output.type !== "content") return asText("value" in output ? output.value : output);
  return output.value.map((part) => (part.type === "text" ? part.text : "(a file)")).join("\n");
}

/** One line for each tool call that has a result. */
export function callsIn(messages: readonly ModelMessage[]): string[] {
  const inputs = new Map<string, unknown>();
  return messages.flatMap(partsIn).flatMap((part) => {
    if (part.type === "tool-call") inputs.set(part.toolCallId, part.input);
    if (part.type !== "tool-result") return [];
    const how = part.output.type.startsWith("error") ? "failed with" : "gave";
    return `${part.toolName}(${clip(asText(inputs.get(part.toolCallId)), 500)}) ${how} ${JSON.stringify(clip(outputText(part), 500))}`;
  });
}

function partText(part: Part): string[] {
  switch (part.type) {
    case "text":
      return [part.text];
    case "tool-call":
      return [`(calls ${part.toolName} with ${clip(asText(part.input), 2000)})`];
    case "tool-result":
      return [`(${part.toolName} gave ${clip(outputText(part), 2000)})`];
    case "file":
      return [`(a file: ${part.filename ?? part.mediaType})`];
    default:
      return [];
  }
}

export function transcriptOf(messages: readonly ModelMessage[]): string {
  return messages
    .map((message) => `${message.role}: ${partsIn(message).flatMap(partText).join("\n")}`)
    .join("\n\n");
}
