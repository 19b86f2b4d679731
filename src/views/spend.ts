import type { Usage } from "../mailbox/schema.ts";

export interface Spend {
  readonly calls: number;
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly prompt_cache_hit_tokens: number;
  readonly prompt_cache_write_tokens: number;
  readonly reasoning_tokens: number;
  /** The cost of the priced calls. It is a lower bound while `unpriced_calls` is above 0. */
  readonly usd: number;
  readonly unpriced_calls: number;
}

export const NANO = 1e9;

export const NO_SPEND: Spend = Object.freeze({
  calls: 0,
  input_tokens: 0,
  output_tokens: 0,
  prompt_cache_hit_tokens: 0,
  prompt_cache_write_tokens: 0,
  reasoning_tokens: 0,
  usd: 0,
  unpriced_calls: 0,
});

export interface Charge {
  readonly usage: Usage;
  readonly nanousd?: number | undefined;
}

export function nanoOf(spend: Spend): number {
  return Math.round(spend.usd * NANO);
}

/** `spend` with one call's charge changed from `was` (nothing, for a new call) to `now`. */
export function recharge(spend: Spend, was: Charge | undefined, now: Charge): Spend {
  const more = (field: keyof Usage & keyof Spend): number =>
    spend[field] + (now.usage[field] ?? 0) - (was?.usage[field] ?? 0);
  const unpriced = (charge: Charge | undefined): number => (charge && charge.nanousd === undefined ? 1 : 0);
  return {
    calls: spend.calls + (was ? 0 : 1),
    input_tokens: more("input_tokens"),
    output_tokens: more("output_tokens"),
    prompt_cache_hit_tokens: more("prompt_cache_hit_tokens"),
    prompt_cache_write_tokens: more("prompt_cache_write_tokens"),
    reasoning_tokens: more("reasoning_tokens"),
    // Summed as whole nano-dollars, which a double gives back exactly up to $2 million.
    usd: (nanoOf(spend) + (now.nanousd ?? 0) - (was?.nanousd ?? 0)) / NANO,
    unpriced_calls: spend.unpriced_calls + unpriced(now) - unpriced(was),
  };
}

const FIELDS = [
  "input_tokens",
  "output_tokens",
  "prompt_cache_hit_tokens",
  "prompt_cache_miss_tokens",
  "prompt_cache_write_tokens",
  "reasoning_tokens",
] as const;

export function covers(usage: Usage, other: Usage): boolean {
  return FIELDS.every((field) => (usage[field] ?? 0) >= (other[field] ?? 0));
}

/** Each field's highest value. */
export function mergeUsage(known: Usage, report: Usage): Usage {
  const merged = { ...known };
  for (const field of FIELDS) {
    if ((report[field] ?? 0) > (known[field] ?? 0)) merged[field] = report[field] as number;
  }
  return merged;
}

export function addSpend(spend: Spend, more: Spend, sign: 1 | -1 = 1): Spend {
  const sum: Record<keyof Spend, number> = { ...spend };
  for (const field of Object.keys(NO_SPEND) as (keyof Spend)[]) sum[field] += sign * more[field];
  return { ...sum, usd: (nanoOf(spend) + sign * nanoOf(more)) / NANO };
}
