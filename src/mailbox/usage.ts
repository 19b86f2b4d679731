/** Who served a model call, and on what terms. The price is looked up by it. */
export interface Route {
  /** Such as `anthropic` or `openai`. */
  readonly provider: string;
  /** The provider's id of the model, such as `claude-haiku-4-5`. */
  readonly model: string;
  /** A label of your own, such as the account. It does not change the price. */
  readonly provider_identity?: string | undefined;
  /** Who bills the call, if not the model's maker, such as `vertex` or `gateway`. */
  readonly billing_surface?: string | undefined;
  /** A label of your own for the endpoint. It does not change the price. */
  readonly endpoint_fingerprint?: string | undefined;
  /** A `subscription` or `local` call costs 0. */
  readonly billing_mode?: "metered" | "subscription" | "local" | "unknown" | undefined;
  /** When the call was made, in ISO 8601, which picks that day's price. Default now. */
  readonly dispatched_at?: string | undefined;
  /** The tier that served the call, such as `priority`, `flex` or `batch`. */
  readonly service_tier?: string | undefined;
  /** Such as `fast`. */
  readonly speed?: string | undefined;
  /** The region that the call was confined to, such as `us`. */
  readonly inference_geo?: string | undefined;
}

/** What a model call used. Each count is a whole number, and none is negative. */
export interface Usage {
  /** Includes cached tokens, read or written. */
  readonly input_tokens: number;
  /** Includes reasoning tokens. */
  readonly output_tokens: number;
  /** Of the input tokens, those that were read from the prompt cache. */
  readonly prompt_cache_hit_tokens?: number | undefined;
  /** Of the input tokens, those that were not in the prompt cache. */
  readonly prompt_cache_miss_tokens?: number | undefined;
  /** Of the input tokens, those that were written to the prompt cache. */
  readonly prompt_cache_write_tokens?: number | undefined;
  /** Of the output tokens, those spent on reasoning. */
  readonly reasoning_tokens?: number | undefined;
  /** Of the cache writes, those kept for one hour. */
  readonly prompt_cache_write_1h_tokens?: number | undefined;
  /** Of the cache writes, those kept for twelve hours. */
  readonly prompt_cache_write_12h_tokens?: number | undefined;
  /** Of the cache hits, those that are audio. `input_audio_tokens` includes them too. */
  readonly prompt_cache_hit_audio_tokens?: number | undefined;
  /** Of the input tokens, those that are audio. */
  readonly input_audio_tokens?: number | undefined;
  /** Of the input tokens, those that are images. */
  readonly input_image_tokens?: number | undefined;
  /** Of the output tokens, those that are audio. */
  readonly output_audio_tokens?: number | undefined;
  /** Of the output tokens, those that are images. */
  readonly output_image_tokens?: number | undefined;
  /** Audio that is billed by its length and not as tokens. */
  readonly input_audio_seconds?: number | undefined;
  /** Searches of the web that the provider ran. */
  readonly web_searches?: number | undefined;
  /** Searches of files that the provider ran. */
  readonly file_searches?: number | undefined;
  /** Uses of the provider's other tools that have a fee, such as a code interpreter. */
  readonly other_tool_calls?: number | undefined;
}
