import * as z from "zod/mini";
import { routeSchema, type Usage, usageSchema } from "../../mailbox/schema.ts";
import { addUsage, cachedOf } from "../../mailbox/usage-counts.ts";
import { MAX_USD } from "../../pricing/price-call.ts";
import { defined } from "../../util/json.ts";
import { shapeOf, validate } from "../../util/validate.ts";
import type { UsageReport } from "./types.ts";

/** Counts that are part of another. */
const PARTS = [
  ["prompt_cache_write_1h_tokens", "prompt_cache_write_tokens"],
  ["prompt_cache_write_12h_tokens", "prompt_cache_write_tokens"],
  ["prompt_cache_hit_audio_tokens", "prompt_cache_hit_tokens"],
  ["prompt_cache_hit_audio_tokens", "input_audio_tokens"],
  ["input_audio_tokens", "input_tokens"],
  ["input_image_tokens", "input_tokens"],
  ["output_audio_tokens", "output_tokens"],
  ["output_image_tokens", "output_tokens"],
] as const;

const iterationsFit = ({ usage, iterations = [] }: UsageReport): boolean =>
  Object.values(iterations.reduce((left, each) => addUsage(left, each.usage, -1), usage)).every(
    (count) => (count ?? 0) >= 0,
  );

/** Compiled, because it checks every model call. */
const reportSchema = z.lazy(() => {
  const usage = z.strictObject(shapeOf(usageSchema)).check(
    z.refine(
      (counts) => cachedOf(counts) <= counts.input_tokens,
      "there are more cached tokens than input_tokens. input_tokens includes cached tokens: if your provider leaves them out, as Anthropic does, add them",
    ),
    ...PARTS.map(([part, whole]) =>
      z.refine<Usage>(
        (counts) => (counts[part] ?? 0) <= (counts[whole] ?? 0),
        `${part} is more than ${whole}, which includes them: add them to it`,
      ),
    ),
  );
  const name = z.string().check(z.minLength(1));
  const report = z
    .strictObject({
      source_id: z.optional(name.check(z.maxLength(512))),
      // Not `routeSchema` itself: zod takes a lazy schema within a lazy one for a cycle, and does not compile it.
      route: z.object(shapeOf(routeSchema)),
      usage,
      cost_usd: z.optional(z.number().check(z.nonnegative(), z.lte(MAX_USD))),
      iterations: z.optional(z.array(z.strictObject({ model: z.optional(name), usage }))),
      incomplete: z.optional(z.boolean()),
      unpriced: z.optional(z.union([z.boolean(), name])),
    })
    .check(
      z.refine(
        iterationsFit,
        "the iterations add up to more than usage, which includes them: add them to it",
      ),
    );
  return z.compile(report);
});

/** Throws `invalid`, naming the convention that a count breaks. */
export function parseReport(report: UsageReport): UsageReport {
  const parsed = validate(reportSchema, report, "usage report");
  return { ...parsed, route: defined(parsed.route), usage: defined(parsed.usage) };
}

/** The requests that each model served. The route's own model comes first, and has whatever no iteration holds. */
export function requestsByModel({
  route,
  usage,
  iterations = [],
  cost_usd,
}: UsageReport): Map<string, Usage[]> {
  const own: Usage[] = [];
  const byModel = new Map([[route.model, own]]);
  let rest = usage;
  // A stated cost is for the whole, and cannot be shared out.
  for (const { model = route.model, usage: part } of cost_usd === undefined ? iterations : []) {
    const requests = byModel.get(model) ?? [];
    byModel.set(model, requests);
    requests.push(defined(part));
    rest = addUsage(rest, part, -1);
  }
  const last = own.pop();
  own.push(last ? addUsage(last, rest) : rest);
  return byModel;
}
