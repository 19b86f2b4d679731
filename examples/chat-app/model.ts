// A scripted model, so that the app needs no key. Put a provider's in its place, such as anthropic("claude-sonnet-4-5").
import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

type Prompt = Parameters<MockLanguageModelV3["doStream"]>[0]["prompt"];
type Part =
  Awaited<ReturnType<MockLanguageModelV3["doStream"]>>["stream"] extends ReadableStream<infer P> ? P : never;

const POLICY =
  "You can return anything within thirty days of its delivery. Pack it as it came, put the label from your " +
  "confirmation on the box, and hand it in at any post office. We check each return on the day that it arrives, and " +
  "the money goes back the way that you paid. That takes up to five working days. Sale items count too, but food does not.";

function script(prompt: Prompt): { text: string; tool?: string; order?: number } {
  const parts = prompt.findLast((message) => message.role === "user")?.content ?? [];
  const asked = parts
    .map((part) => (part.type === "text" ? part.text : ""))
    .join(" ")
    .toLowerCase();
  const order = Number(/\d+/.exec(asked)?.[0] ?? 7);
  const last = prompt.at(-1);
  const result = last?.role === "tool" ? last.content.find((part) => part.type === "tool-result") : undefined;
  if (result?.output.type.startsWith("error")) return { text: "All right, I have changed nothing." };
  if (result?.toolName === "refund") return { text: `Order ${order} is refunded.` };
  if (result?.toolName === "trace") return { text: `Order ${order} is at the depot.` };
  if (result?.toolName === "voucher") return { text: "You have a voucher for $10." };
  if (result?.toolName === "timeZone" && "value" in result.output)
    return { text: `Your time zone is ${result.output.value}.` };
  if (asked.includes("attached: "))
    return { text: `Thank you for the ${parts.some(({ type }) => type === "file") ? "picture" : "file"}.` };
  if (asked.includes("trace")) return { text: "I will ask the carrier.", tool: "trace", order };
  if (asked.includes("voucher")) return { text: "I will ask a colleague.", tool: "voucher", order };
  if (asked.includes("time zone")) return { text: "One moment.", tool: "timeZone" };
  if (result && asked.includes("refund"))
    return { text: "It was delivered, so I can refund it.", tool: "refund", order };
  if (result) return { text: `Order ${order} was delivered.` };
  if (/refund|order/.test(asked)) return { text: `Let me look up order ${order}.`, tool: "findOrder", order };
  if (/return|policy/.test(asked)) return { text: POLICY };
  const count = prompt.filter(({ role }) => role === "user").length;
  return {
    text: `That was your message number ${count}. Ask about the return policy, or say "refund order 7".`,
  };
}

const usageOf = (words: number): Extract<Part, { type: "finish" }>["usage"] => ({
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: words, text: words, reasoning: 0 },
});

export const model = new MockLanguageModelV3({
  // Only the summary of old turns is not streamed.
  doGenerate: async () => ({
    content: [{ type: "text", text: "The customer has asked about orders and returns." }],
    finishReason: { unified: "stop", raw: undefined },
    usage: usageOf(10),
    warnings: [],
  }),
  async doStream({ prompt }) {
    if (/outage/i.test(JSON.stringify(prompt.at(-1))))
      throw new Error("503 from https://llm.example/v1?key=sk-demo");
    const { text, tool, order } = script(prompt);
    const words = text.split(/(?<= )/);
    const chunks: Part[] = [
      { type: "text-start", id: "text" },
      ...words.map((delta): Part => ({ type: "text-delta", id: "text", delta })),
      { type: "text-end", id: "text" },
    ];
    if (tool)
      chunks.push({ type: "tool-call", toolCallId: tool, toolName: tool, input: JSON.stringify({ order }) });
    chunks.push({
      type: "finish",
      finishReason: { unified: tool ? "tool-calls" : "stop", raw: undefined },
      usage: usageOf(words.length),
    });
    return { stream: simulateReadableStream({ chunks, chunkDelayInMs: 70 }) };
  },
});
