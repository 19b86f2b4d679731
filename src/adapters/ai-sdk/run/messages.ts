import type { ModelMessage, ModelPart } from "../../../index.ts";
import { parseJsonOrText } from "../../json.ts";
import type { CallParams, Generated, StreamPart } from "./types.ts";

type PromptPart = Exclude<CallParams["prompt"][number]["content"], string>[number];
type ToolOutput = Extract<PromptPart, { type: "tool-result" }>["output"];
type ReplyPart = Generated["content"][number] | StreamPart;

function resultOf(output: ToolOutput): unknown {
  if (output.type !== "content") return "value" in output ? output.value : output;
  return output.value.map((part) =>
    part.type === "text"
      ? { type: "text", text: part.text }
      : { type: "file", media_type: "mediaType" in part ? part.mediaType : undefined },
  );
}

/** `undefined` for what is no content, such as the markers of a stream. */
function partOf(part: PromptPart | ReplyPart): ModelPart | undefined {
  switch (part.type) {
    case "text":
    case "reasoning":
      return { type: part.type, text: part.text };
    case "text-delta":
      return { type: "text", text: part.delta };
    case "reasoning-delta":
      return { type: "reasoning", text: part.delta };
    case "tool-call":
      return {
        type: "tool_call",
        id: part.toolCallId,
        name: part.toolName,
        input: parseJsonOrText(part.input),
      };
    case "tool-result": {
      const result = "output" in part ? resultOf(part.output) : part.result;
      return { type: "tool_result", id: part.toolCallId, name: part.toolName, result };
    }
    case "file":
      return {
        type: "file",
        name: "filename" in part ? part.filename : undefined,
        media_type: part.mediaType,
      };
    case "source":
      return { type: "other", data: part };
    default:
      return undefined;
  }
}

export function partsOf(parts: readonly (PromptPart | ReplyPart)[]): ModelPart[] {
  return parts.flatMap((part) => partOf(part) ?? []);
}

export function messagesOf(prompt: CallParams["prompt"]): ModelMessage[] {
  return prompt.map(({ role, content }) => ({
    role,
    content: typeof content === "string" ? content : partsOf(content),
  }));
}
