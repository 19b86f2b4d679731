import { parseJsonOrText } from "../../json.ts";
import type { Generated, StreamPart } from "./types.ts";

/** A model's whole reply, as `doGenerate` or `doStream` gave it. */
export type Reply = Generated | readonly StreamPart[];
type Content = Generated["content"][number];
type Block = Extract<Content, { type: "text" | "reasoning" }>;
export type Parts = readonly (StreamPart | Content)[];

export function partsOfReply(reply: Reply): Parts {
  return "content" in reply ? reply.content : reply;
}

/** The calls that the provider does not run itself. */
export function toolCallsOf(parts: Parts): Extract<StreamPart, { type: "tool-call" }>[] {
  return parts.flatMap((part) => (part.type === "tool-call" && !part.providerExecuted ? [part] : []));
}

/** A tool call's input, from the text that the model wrote. */
export function inputOf(text: string): unknown {
  return parseJsonOrText(text.trim() || "{}");
}

export function textOf(parts: Parts): string {
  return parts
    .map((part) => (part.type === "text" ? part.text : part.type === "text-delta" ? part.delta : ""))
    .join("");
}

/** Converts a reply that was recorded before the code changed from `generateText` to `streamText`. */
export function asStream(reply: Reply): readonly StreamPart[] {
  if (!("content" in reply)) return reply;
  const { content, warnings, response, finishReason, usage, providerMetadata } = reply;
  const parts = content.flatMap((part, index): StreamPart[] => {
    if (part.type !== "text" && part.type !== "reasoning") return [part];
    const id = String(index);
    return [
      { type: `${part.type}-start`, id, providerMetadata: part.providerMetadata },
      { type: `${part.type}-delta`, id, delta: part.text },
      { type: `${part.type}-end`, id },
    ];
  });
  return [
    { type: "stream-start", warnings },
    { type: "response-metadata", ...response },
    ...parts,
    { type: "finish", finishReason, usage, providerMetadata },
  ];
}

const NOT_CONTENT = /^(tool-input-|stream-start|response-metadata|finish|raw|error)/;

/** Converts a reply that was recorded before the code changed from `streamText` to `generateText`. */
export function asGenerated(reply: Reply): Generated {
  if ("content" in reply) return reply;
  const content: Content[] = [];
  const blocks = new Map<string, Block>();
  for (const part of reply) {
    const type = /^(text|reasoning)-(start|delta|end)$/.exec(part.type)?.[1] as
      | "text"
      | "reasoning"
      | undefined;
    if (type && "id" in part) {
      const block: Block = blocks.get(type + part.id) ?? { type, text: "" };
      if (!blocks.has(type + part.id)) content.push(block);
      blocks.set(type + part.id, block);
      if ("delta" in part) block.text += part.delta;
      if ("providerMetadata" in part)
        block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
    } else if (!NOT_CONTENT.test(part.type)) content.push(part as Content);
  }
  const { finishReason, usage, providerMetadata } = reply.at(-1) as Extract<StreamPart, { type: "finish" }>;
  const response = reply.findLast((part) => part.type === "response-metadata");
  return { content, finishReason, usage, providerMetadata, response, warnings: [] };
}
