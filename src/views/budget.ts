import type { CardBudget } from "../mailbox/message.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import { defined } from "../util/json.ts";
import { formatUsd, plural } from "./format.ts";

/**
 * What an agent's whole subtree may spend. A model call counts when it ends, so calls under way can take the total past
 * a limit.
 */
export interface Budget {
  /** Input plus output. No limit by default. */
  readonly tokens?: number | undefined;
  /** Dollars. A call with no known price counts as reaching it. No limit by default. */
  readonly usd?: number | undefined;
  /** How many tool calls may start. No limit by default. */
  readonly toolCalls?: number | undefined;
  /** A fraction up to 1, such as 0.8. One notification is sent when that share of a limit is used. By default none is. */
  readonly warnAt?: number | undefined;
  /** At a limit, `stop` (the default) fails the subtree. `ask` puts it on hold, and asks a person for more. */
  readonly onLimit?: "stop" | "ask" | undefined;
}

export type { CardBudget };

/** A field that it does not know is kept, so that a server refuses a misspelt one. */
export function toCardBudget({ toolCalls, warnAt, onLimit, ...rest }: Budget): CardBudget {
  return defined({ ...rest, tool_calls: toolCalls, warn_at: warnAt, on_limit: onLimit });
}

export function fromCardBudget({ tokens, usd, tool_calls, warn_at, on_limit }: CardBudget): Budget {
  return defined({ tokens, usd, toolCalls: tool_calls, warnAt: warn_at, onLimit: on_limit });
}

export const BUDGET_UNITS = ["tokens", "usd", "tool_calls"] as const;
export type BudgetUnit = (typeof BUDGET_UNITS)[number];

export const BUDGET_FIELDS = { tokens: "tokens", usd: "usd", tool_calls: "toolCalls" } as const;

/** How much of one limit is used. It is the `data.budget` of a budget's question and of its warning. */
export interface BudgetUse {
  /** Whose budget it is. `root` is the runtime's. */
  readonly agent_id: string;
  readonly unit: BudgetUnit;
  readonly limit: number;
  readonly spent: number;
  /** Set when the question is about calls with no price, which a dollar budget cannot count. */
  readonly unpriced_calls?: number;
}

export function formatAmount(unit: BudgetUnit, amount: number): string {
  if (unit === "usd") return formatUsd(amount).replace(/(\.\d\d+?)0+$/, "$1");
  return plural(amount, unit === "tokens" ? "token" : "tool call");
}

/** What a budget's question is about, or `undefined` for any other request. An agent cannot force a question, so it cannot forge one. */
export function budgetAskedAbout({ kind, asked_by, data }: InboxRequest): BudgetUse | undefined {
  return kind === "question" && asked_by === "force" ? (data as { budget?: BudgetUse })?.budget : undefined;
}
