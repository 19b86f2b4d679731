import type { ModelUsage, SDKAssistantMessage } from "@anthropic-ai/claude-agent-sdk";
import type { Context } from "../../index.ts";

export type Totals = Readonly<Record<string, ModelUsage>>;

const INPUTS = ["fresh", "read", "written"] as const;
const FIELDS = [...INPUTS, "output", "thinking", "nanousd"] as const;
const NANO = 1e9;

type Counts = Record<(typeof FIELDS)[number], number>;

const countsOf = (count: (field: keyof Counts) => number): Counts =>
  Object.fromEntries(FIELDS.map((field) => [field, count(field)])) as Counts;

const totalOf = (total: ModelUsage): Counts => ({
  fresh: total.inputTokens,
  read: total.cacheReadInputTokens,
  written: total.cacheCreationInputTokens,
  output: total.outputTokens,
  thinking: total.thinkingTokens ?? 0,
  nanousd: Math.round(total.costUSD * NANO),
});

/** Rough relative prices. They only share out a cost among calls that ended together. */
const weightOf = ({ fresh, read, written, output }: Counts): number =>
  fresh + read / 10 + written * 1.25 + output * 5 + 1;

interface Call {
  readonly id?: string;
  readonly ctx: Context;
  readonly model: string;
  readonly counts: Counts;
  /** Whether `counts.output` is the real figure, which only the top agent's stream gives. */
  exact: boolean;
}

/** Moves all of `gap[field]` to the calls, in whole numbers. */
function share(
  gap: Counts,
  field: keyof Counts,
  calls: readonly Call[],
  weigh: (call: Call) => number,
): void {
  const weights = calls.map(weigh);
  let weightLeft = weights.reduce((sum, weight) => sum + weight, 0);
  for (const [i, call] of calls.entries()) {
    const weight = weights[i] as number;
    const part = i === calls.length - 1 ? gap[field] : Math.round((gap[field] * weight) / weightLeft);
    call.counts[field] += part;
    gap[field] -= part;
    weightLeft -= weight;
  }
}

/**
 * Messages say who made a call, but give no cost and a placeholder for its output. Claude's running
 * totals are right, but name no agent. So only growth of the totals is charged, to the calls it fits.
 */
export class Ledger {
  readonly #top: Context;
  readonly #charged = new Map<string, Counts>();
  readonly #pending = new Map<string, Call>();
  readonly #seen = new Set<string>();

  constructor(top: Context) {
    this.#top = top;
  }

  /** What a resumed session spent earlier is not charged again. */
  startFrom(totals: Totals): void {
    for (const [model, total] of Object.entries(totals)) this.#charged.set(model, totalOf(total));
  }

  see(ctx: Context, { id, model, usage }: SDKAssistantMessage["message"]): void {
    if (this.#seen.has(id) || model === "<synthetic>") return;
    this.#seen.add(id);
    const counts = {
      ...countsOf(() => 0),
      fresh: usage.input_tokens ?? 0,
      read: usage.cache_read_input_tokens ?? 0,
      written: usage.cache_creation_input_tokens ?? 0,
    };
    this.#pending.set(id, { id, ctx, model, counts, exact: false });
  }

  seeOutput(id: string, tokens: number): void {
    const call = this.#pending.get(id);
    if (!call) return;
    call.counts.output = tokens;
    call.exact = true;
  }

  settle(totals: Totals): void {
    const isOf = (name: string, { model }: Call): boolean =>
      name.includes(model) || model.startsWith(totals[name]?.canonicalModel ?? name);
    for (const [name, total] of Object.entries(totals)) {
      const [now, before] = [totalOf(total), this.#charged.get(name)];
      const gap = countsOf((field) => Math.max(0, now[field] - (before?.[field] ?? 0)));
      if (FIELDS.every((field) => gap[field] === 0)) continue;
      this.#charged.set(
        name,
        countsOf((field) => (before?.[field] ?? 0) + gap[field]),
      );
      const mayBe = (call: Call): boolean =>
        isOf(name, call) || !Object.keys(totals).some((other) => isOf(other, call));
      const calls = this.#take(gap, mayBe);
      const open = calls.filter(({ exact }) => !exact);
      // Calls that no message shows, such as compaction, are the top agent's.
      if (calls.length === 0 || INPUTS.some((field) => gap[field] > 0)) {
        const counts = countsOf((field) => (INPUTS.some((input) => input === field) ? gap[field] : 0));
        const rest = { ctx: this.#top, model: name, counts, exact: false };
        calls.push(rest);
        open.push(rest);
      }
      share(gap, "output", open.length > 0 ? open : calls, () => 1);
      share(gap, "thinking", calls, ({ counts }) => counts.output + 1);
      share(gap, "nanousd", calls, ({ counts }) => weightOf(counts));
      for (const call of calls) record(call, name, total.costBasis !== "unknown");
    }
  }

  /** For when Claude gives no totals. The calls stay pending, and later totals correct them under the same id. */
  estimate(): void {
    for (const call of this.#pending.values()) record(call, call.model, false);
  }

  /** Takes the pending calls that fit out of `gap`. One that does not fit is still running. */
  #take(gap: Counts, mayBe: (call: Call) => boolean): Call[] {
    const taken: Call[] = [];
    const endedFirst = [...this.#pending].sort(([, a], [, b]) => Number(b.exact) - Number(a.exact));
    for (const [id, call] of endedFirst) {
      if (!mayBe(call) || FIELDS.some((field) => call.counts[field] > gap[field])) continue;
      for (const field of FIELDS) gap[field] -= call.counts[field];
      this.#pending.delete(id);
      taken.push(call);
    }
    return taken;
  }
}

function record({ id, ctx, counts }: Call, model: string, priced: boolean): void {
  ctx.usage({
    source_id: id,
    route: { provider: "anthropic", model },
    usage: {
      input_tokens: counts.fresh + counts.read + counts.written,
      output_tokens: counts.output,
      prompt_cache_hit_tokens: counts.read,
      prompt_cache_write_tokens: counts.written,
      reasoning_tokens: Math.min(counts.thinking, counts.output),
    },
    cost_usd: priced ? counts.nanousd / NANO : undefined,
  });
}
