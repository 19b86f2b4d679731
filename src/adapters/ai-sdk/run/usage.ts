import { wrapLanguageModel } from "ai";
import type { Context, Route, Usage } from "../../../index.ts";
import { type Fields, fieldsOf, numberOf, present } from "../../providers/format.ts";
import { isAbort, MeteredCall, type Observed } from "../../providers/metered-call.ts";
import type { Generated, Model, StreamPart } from "./types.ts";

type Response = Pick<NonNullable<Generated["response"]>, "id" | "modelId" | "body">;
type Ending = Partial<Pick<Generated, "usage" | "providerMetadata">>;

/** The `source_id` of each metered call, by its result or the last part of its stream. */
export const sourceIds: WeakMap<object, string | undefined> = new WeakMap();

export function routeOf({ provider, modelId }: Model, response: Response = {}): Route {
  // The gateway's ids read "anthropic/claude-sonnet-4.5", and the maker's name finds the price.
  const [, maker, model] = (provider === "gateway" && /^([^/]+)\/(.+)$/.exec(modelId)) || [];
  if (maker && model) return { provider: maker, model, billing_surface: provider };
  // Bedrock's price depends on the region in the id that was asked for, which a response leaves out.
  const served = provider.includes("bedrock") ? modelId : response.modelId || modelId;
  // "anthropic.messages" names an API too. Without it, a call also reported by sealbox/usage counts once.
  const route = { provider: provider.split(".")[0] || "unknown", model: served || "unknown" };
  return provider.startsWith("google.vertex") ? { ...route, billing_surface: "vertex" } : route;
}

function summaryOf(usage: Ending["usage"]): Usage | undefined {
  if (!usage) return undefined;
  const { inputTokens: input, outputTokens: output } = usage;
  const cached = (input.cacheRead ?? 0) + (input.cacheWrite ?? 0);
  return {
    input_tokens: input.total ?? (input.noCache ?? 0) + cached,
    output_tokens: output.total ?? (output.text ?? 0) + (output.reasoning ?? 0),
    prompt_cache_hit_tokens: input.cacheRead ?? undefined,
    prompt_cache_write_tokens: input.cacheWrite ?? undefined,
    reasoning_tokens: output.reasoning ?? undefined,
  };
}

/** Vercel's gateway states its charge as text. That is 0 with the user's own key, and the provider bills instead. */
function statedCost({ gateway, openrouter }: Fields): number | undefined {
  const [cost, market, surcharge] = ["cost", "marketCost", "surchargeCost"].map((key) =>
    Number(fieldsOf(gateway)[key]),
  );
  if (cost || market) return (cost || (market as number)) + (surcharge || 0);
  // OpenRouter's provider leaves out `is_byok` here. Where it gives details, the raw usage is read instead.
  const routed = fieldsOf(fieldsOf(openrouter).usage);
  return routed.costDetails ? undefined : numberOf(routed.cost);
}

/** Providers end a stream that broke off with a finish of their own making, which has no reason of the model's. */
function brokeOff(
  { finishReason, usage }: Extract<StreamPart, { type: "finish" }>,
  failed: boolean,
): boolean {
  const unified: string | undefined = finishReason?.unified;
  if (finishReason?.raw !== undefined) return false;
  return (
    failed ||
    unified === "error" ||
    unified === "interrupted" ||
    (unified === "other" && !usage?.outputTokens?.total)
  );
}

/** Passes a stream on. `onPart` sees each part first, and `onEnd` hears of an end of any kind. */
function watched(
  stream: ReadableStream<StreamPart>,
  onPart: (part: StreamPart) => boolean,
  onEnd: () => void,
): ReadableStream<StreamPart> {
  const reader = stream.getReader();
  return new ReadableStream({
    async pull(controller) {
      try {
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          if (onPart(next.value)) return controller.enqueue(next.value);
        }
      } catch (error) {
        onEnd();
        throw error;
      }
      onEnd();
      controller.close();
    },
    cancel(reason) {
      onEnd();
      return reader.cancel(reason);
    },
  });
}

/** Wraps a model so that each of its calls is recorded in `ctx` as it ends or is cut off. */
export function meterModel(ctx: Context, model: Model, route: Partial<Route>): Model {
  const begin = (signal: AbortSignal | undefined, known: Response & Pick<Observed, "events">) => {
    const dated = { dispatched_at: new Date().toISOString(), ...route };
    const call = new MeteredCall(ctx, { ...routeOf(model), ...dated });
    const observe = ({ usage, providerMetadata }: Ending): Observed => ({
      route: { ...routeOf(model, known), ...dated },
      id: known.id,
      summary: summaryOf(usage),
      raw: usage?.raw,
      response: known.body,
      events: known.events,
      cost_usd: statedCost(fieldsOf(providerMetadata)),
    });
    const release = (): void => signal?.removeEventListener("abort", cutOff);
    const cutOff = (ending: Ending | Event = {}): void => {
      release();
      call.cutOff(() => observe(ending instanceof Event ? {} : ending));
    };
    signal?.addEventListener("abort", cutOff);
    return {
      cutOff,
      finish(ending: Ending): void {
        release();
        sourceIds.set(
          ending,
          call.finish(() => observe(ending)),
        );
      },
      /** A request that the provider refuses is not billed. */
      fail(error: unknown): never {
        if (isAbort(error)) cutOff();
        release();
        throw error;
      },
    };
  };
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      async wrapGenerate({ doGenerate, params }) {
        const known = {};
        const call = begin(params.abortSignal, known);
        const result = await Promise.resolve().then(doGenerate).catch(call.fail);
        Object.assign(known, result.response);
        call.finish(result);
        return result;
      },
      async wrapStream({ params }) {
        const known = { events: [] as unknown[] };
        const call = begin(params.abortSignal, known);
        // Only the provider's own events show the tier, the searches, and the input of a call that is cut off.
        // The gateway would send each part twice over the network, and states the cost anyway.
        const asked = model.provider === "gateway" ? params : { ...params, includeRawChunks: true };
        const result = await Promise.resolve()
          .then(() => model.doStream(asked))
          .catch(call.fail);
        let failed = false;
        const onPart = (part: StreamPart): boolean => {
          if (part.type === "raw") known.events.push(part.rawValue);
          else if (part.type === "response-metadata") Object.assign(known, present(part));
          else if (part.type === "error") failed = true;
          else if (part.type === "finish") call[brokeOff(part, failed) ? "cutOff" : "finish"](part);
          return part.type !== "raw" || params.includeRawChunks === true;
        };
        return { ...result, stream: watched(result.stream, onPart, () => call.cutOff()) };
      },
    },
  });
}
