import type { Usage as AcpUsage, Cost, SessionConfigOption } from "@agentclientprotocol/sdk/unstable";
import type { Context, Usage, UsageReport } from "../../index.ts";
import { addUsage, NO_USAGE } from "../../mailbox/usage-counts.ts";
import { CallRecord } from "../providers/call-record.ts";
import { reconcile } from "../providers/format.ts";
import type { Spent } from "../restarts.ts";

function usageOf({ totalTokens, inputTokens, outputTokens, ...parts }: AcpUsage): Usage {
  const usage = {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    prompt_cache_hit_tokens: parts.cachedReadTokens ?? 0,
    prompt_cache_write_tokens: parts.cachedWriteTokens ?? 0,
    reasoning_tokens: parts.thoughtTokens ?? 0,
  };
  return reconcile(usage, totalTokens);
}

interface Turn {
  readonly record: CallRecord;
  readonly costBefore: number;
  ofChildren: Usage;
}

/**
 * Charges the whole program to its top agent, as one call for each prompt.
 * Nothing in a report says whether a parent's figure includes its children's. So a session counts
 * as the larger of its own figure and their sum, which can be too low but never counts twice.
 */
export class UsageTracker {
  readonly #ctx: Context;
  readonly #costs = new Map<string, number>();
  readonly #children = new Map<string, string[]>();
  readonly #onSpent: (spent: Spent) => void;
  /** What the top session had spent before a restart, and its own latest figure. */
  #past: Spent = { own: 0, charged: 0 };
  #own: number | undefined;
  #top = "";
  #model: string;
  #turn: Turn;

  constructor(ctx: Context, model: string, onSpent: (spent: Spent) => void = () => {}) {
    this.#ctx = ctx;
    this.#onSpent = onSpent;
    this.#model = model;
    this.#turn = this.#newTurn();
  }

  /** What a resumed session spent earlier is not charged again. */
  startFrom(past: Spent | undefined): void {
    this.#past = past ?? this.#past;
  }

  addSession(sessionId: string, parentId?: string): void {
    this.#children.set(sessionId, []);
    if (parentId === undefined) this.#top = sessionId;
    else this.#children.get(parentId)?.push(sessionId);
  }

  configure(options: readonly SessionConfigOption[] | null | undefined): void {
    const model = options?.find(({ category }) => category === "model")?.currentValue;
    if (typeof model === "string" && model) this.#model = model;
  }

  nextPrompt(): void {
    this.#turn = this.#newTurn();
  }

  /** A prompt for which the program reported nothing is still a call: unpriced, or incomplete if it was cut off. */
  endPrompt(answered: boolean): void {
    if (this.#turn.record.sourceId !== undefined) return;
    this.#record(NO_USAGE, answered ? { unpriced: true } : { incomplete: true });
  }

  recordCost(sessionId: string, cost: Cost | null | undefined): void {
    if (!cost || !this.#children.has(sessionId)) return;
    if (cost.currency.toUpperCase() === "USD") {
      const isTop = sessionId === this.#top;
      // The protocol has a session's cost go on. A lower one is from a program that counts anew.
      if (isTop && this.#own === undefined && cost.amount < this.#past.own)
        this.#past = { own: 0, charged: 0 };
      if (isTop) this.#own = cost.amount;
      const amount = isTop ? cost.amount - this.#past.charged : cost.amount;
      this.#costs.set(sessionId, Math.max(amount, this.#costs.get(sessionId) ?? 0));
      this.#onSpent({
        own: this.#own ?? this.#past.own,
        charged: this.#past.charged + this.#costOf(this.#top),
      });
    }
    this.#record(NO_USAGE);
  }

  recordTokens(sessionId: string, reported: AcpUsage | null | undefined): void {
    if (!reported) return;
    const usage = usageOf(reported);
    if (sessionId === this.#top) this.#record(usage);
    else if (this.#children.get(this.#top)?.includes(sessionId)) {
      this.#turn.ofChildren = addUsage(this.#turn.ofChildren, usage);
      this.#record(this.#turn.ofChildren);
    }
  }

  #newTurn(): Turn {
    return { record: new CallRecord(this.#ctx), costBefore: this.#costOf(this.#top), ofChildren: NO_USAGE };
  }

  #costOf(sessionId: string): number {
    const below = (this.#children.get(sessionId) ?? []).reduce((sum, id) => sum + this.#costOf(id), 0);
    return Math.max(this.#costs.get(sessionId) ?? 0, below);
  }

  /** The meter keeps each field's highest value among the reports of one call. */
  #record(usage: Usage, gap: Pick<UsageReport, "unpriced" | "incomplete"> = {}): void {
    this.#turn.record.report({
      ...gap,
      route: { provider: "acp", model: this.#model },
      usage,
      cost_usd:
        this.#costs.size > 0 && !gap.unpriced ? this.#costOf(this.#top) - this.#turn.costBefore : undefined,
    });
  }
}
