import type { AIMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import type { Route, UsageReport } from "../../index.ts";

/** LangChain's names for providers that the price list knows by another. */
const PROVIDERS: ReadonlyMap<string, string> = new Map([
  ["amazon_bedrock", "aws"],
  ["google_genai", "google"],
  ["google_vertexai", "google"],
]);

const text = (value: unknown): string | undefined => (typeof value === "string" && value ? value : undefined);

export function routeOf(metadata: Record<string, unknown> | undefined): Route {
  const provider = text(metadata?.ls_provider) ?? "unknown";
  return { provider: PROVIDERS.get(provider) ?? provider, model: text(metadata?.ls_model_name) ?? "unknown" };
}

/** The report for one model call, or `undefined` if the model gave no counts. */
export function reportOf({ generations, llmOutput }: LLMResult, asked: Route): UsageReport | undefined {
  // When a call gives several candidates, each carries the usage of the whole call.
  const message = (generations[0]?.[0] as ChatGeneration | undefined)?.message as AIMessage | undefined;
  const route = { ...asked, model: text(message?.response_metadata?.model_name) ?? asked.model };
  const source_id = text(message?.id);
  const counts = message?.usage_metadata;
  if (counts) {
    const usage = {
      input_tokens: counts.input_tokens,
      output_tokens: counts.output_tokens,
      prompt_cache_hit_tokens: counts.input_token_details?.cache_read ?? 0,
      prompt_cache_write_tokens: counts.input_token_details?.cache_creation ?? 0,
      reasoning_tokens: counts.output_token_details?.reasoning ?? 0,
    };
    return { source_id, route, usage };
  }
  const { promptTokens, completionTokens = 0 } = llmOutput?.tokenUsage ?? {};
  if (promptTokens === undefined) return undefined;
  return { source_id, route, usage: { input_tokens: promptTokens, output_tokens: completionTokens } };
}
