import { getDefaultModel, type Runner, type Usage } from "@openai/agents";
import type { Route } from "../../index.ts";
import { fieldsOf, nonZero, textOf } from "../providers/format.ts";
import { MeteredCall, type Observed } from "../providers/metered-call.ts";
import { places, type Scope } from "./scope.ts";

type Counts = Pick<Usage, "inputTokens" | "outputTokens" | "totalTokens"> & {
  readonly inputTokensDetails?: Details | undefined;
  readonly outputTokensDetails?: Details | undefined;
};
type Details = Record<string, number> | readonly Record<string, number>[];

interface Response {
  readonly usage: Counts & { readonly requestUsageEntries?: readonly Counts[] | undefined };
  readonly responseId?: string | undefined;
  readonly providerData?: unknown;
  readonly rawUsage?: unknown;
}

/** A request to a model that has begun. */
export interface MeteredRequest {
  /** Takes an event of the provider's own stream. */
  addEvent(event: unknown): void;
  /** Returns the call's `source_id`. */
  finish(response: Response): string | undefined;
  /** Ends a call that may not have finished. If the provider may bill it, it is recorded as cut off. */
  end(billed: boolean): void;
}

interface Metering {
  runner: Runner;
  /** The counts of the calls that are recorded, and that the SDK has yet to add to its total. */
  readonly recorded: string[];
}

const watched = new WeakSet<Usage>();
const meterings = new WeakMap<Scope, Metering>();
const UNKNOWN: Route = { provider: "unknown", model: "unknown" };

function routeOf(scope: Scope): Route {
  const given = scope.settings.route?.(scope.agent);
  if (given) return given;
  const model = scope.agent.model || meterings.get(scope)?.runner.config.model || getDefaultModel();
  if (typeof model === "string") return { provider: "openai", model };
  // The SDK's `Model` interface has no name. Only `OpenAIResponsesModel` leaves its own readable.
  return "_model" in model && typeof model._model === "string"
    ? { provider: "openai", model: model._model }
    : UNKNOWN;
}

function sum(details: Details | undefined, key: string): number {
  return [details ?? []].flat().reduce((total, each) => total + (each[key] ?? 0), 0);
}

function summaryOf(counts: Counts): Pick<Observed, "summary" | "total"> {
  const { inputTokensDetails: input, outputTokensDetails: output } = counts;
  const summary = {
    input_tokens: counts.inputTokens,
    output_tokens: counts.outputTokens,
    prompt_cache_hit_tokens: sum(input, "cached_tokens"),
    prompt_cache_write_tokens: sum(input, "cache_write_tokens"),
    reasoning_tokens: sum(output, "reasoning_tokens"),
    ...nonZero({
      input_audio_tokens: sum(input, "audio_tokens"),
      output_audio_tokens: sum(output, "audio_tokens"),
    }),
  };
  return { summary, total: counts.totalTokens };
}

/** Retries arrive together. Price tiers apply to each request alone, so they are split if the parts add up. */
function requestsOf(usage: Response["usage"]): readonly Counts[] {
  const parts = usage?.requestUsageEntries ?? [];
  const whole = parts.reduce((total, part) => total + part.inputTokens + part.outputTokens, 0);
  return whole > 0 && whole === usage.inputTokens + usage.outputTokens ? parts : [usage];
}

const keyOf = (counts: Counts): string => `${counts?.inputTokens} ${counts?.outputTokens}`;

export function meterCall(scope: Scope, signal: AbortSignal | undefined): MeteredRequest {
  const asked = routeOf(scope);
  const call = new MeteredCall(scope.ctx, asked);
  const events: unknown[] = [];
  const observe = (response?: unknown): Observed => {
    const served = asked === UNKNOWN && textOf(fieldsOf(response ?? events[0]).model);
    const route = served ? { provider: "openai", model: served } : asked;
    return { route, response, events: events.length > 0 ? events : undefined };
  };
  let open = true;
  const end = (billed: boolean): void => {
    if (!open) return;
    open = false;
    signal?.removeEventListener("abort", cutOff);
    if (billed) call.cutOff(observe);
  };
  const cutOff = (): void => end(true);
  signal?.addEventListener("abort", cutOff);
  return {
    addEvent: (event) => events.push(event),
    end,
    finish({ usage, responseId: id, providerData, rawUsage: raw }) {
      end(false);
      const requests = requestsOf(usage);
      meterings.get(scope)?.recorded.push(...requests.map(keyOf));
      for (const earlier of requests.slice(0, -1)) recordCounts(scope, earlier);
      const last = requests.at(-1);
      return call.finish(() => ({ ...observe(providerData), id, raw, ...(last && summaryOf(last)) }));
    },
  };
}

/** A failed attempt with no tokens was not billed. */
function recordCounts(scope: Scope, counts: Counts): void {
  if (counts.inputTokens === 0 && counts.outputTokens === 0) return;
  const route = routeOf(scope);
  new MeteredCall(scope.ctx, route).finish(() => ({ route, ...summaryOf(counts) }));
}

/**
 * Records what is added to a run's total and was seen as no model call, such as a compaction. Nested runs
 * share that total, so it cannot be split afterwards; but the SDK adds each call to it once, inside the run
 * that made it, before any tool starts.
 */
export function meterUsage(scope: Scope, runner: Runner, total: Usage): void {
  meterings.set(scope, Object.assign(meterings.get(scope) ?? { recorded: [] }, { runner }));
  if (watched.has(total)) return;
  watched.add(total);
  const add = total.add.bind(total);
  const value = (added: Usage): void => {
    add(added);
    const current = places.getStore()?.scope;
    if (!current) return;
    const recorded = meterings.get(current)?.recorded ?? [];
    for (const counts of requestsOf(added)) {
      const index = recorded.indexOf(keyOf(counts));
      if (index >= 0) recorded.splice(index, 1);
      else if (!current.replaying) recordCounts(current, counts);
    }
  };
  Object.defineProperty(total, "add", { value, configurable: true, writable: true });
}
