import type { Route, UsageReport } from "../../index.ts";
import type { Generated, Model } from "./types.ts";

type Response = Pick<NonNullable<Generated["response"]>, "id" | "modelId">;

function routeOf({ provider, modelId }: Model, response: Response): Route {
  // The gateway's ids read "anthropic/claude-sonnet-4.5", and the maker's name finds the price.
  const [, maker, model] = (provider === "gateway" && /^([^/]+)\/(.+)$/.exec(modelId)) || [];
  if (maker && model) return { provider: maker, model, billing_surface: provider };
  // "anthropic.messages" names an API too. Without it, a call also reported by sealbox/usage counts once.
  return { provider: provider.split(".")[0] || "unknown", model: response.modelId || modelId };
}

export function reportOf(
  model: Model,
  { inputTokens: input, outputTokens: output }: Generated["usage"],
  response: Response,
  route: Partial<Route>,
): UsageReport {
  const parts = (input.noCache ?? 0) + (input.cacheRead ?? 0) + (input.cacheWrite ?? 0);
  return {
    source_id: response.id || undefined,
    route: { ...routeOf(model, response), ...route },
    usage: {
      input_tokens: Math.max(input.total ?? parts, (input.cacheRead ?? 0) + (input.cacheWrite ?? 0)),
      output_tokens: output.total ?? (output.text ?? 0) + (output.reasoning ?? 0),
      prompt_cache_hit_tokens: input.cacheRead,
      prompt_cache_write_tokens: input.cacheWrite,
      reasoning_tokens: output.reasoning,
    },
  };
}
