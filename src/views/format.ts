import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Todo } from "../mailbox/schema.ts";
import { isRecord } from "../util/json.ts";
import { safeJson, visibleLine, visibleText } from "../util/text.ts";
import {
  type AgentStatus,
  type Card,
  countDone,
  STATUSES,
  type StatusCounts,
  type TreeView,
} from "./card.ts";
import { isStreaming, lastLines } from "./latest-text.ts";
import type { Spend } from "./spend.ts";
import { decidedBy } from "./terms.ts";

export const GLYPHS: Readonly<Record<AgentStatus, string>> = {
  pending: "○",
  running: "●",
  waiting: "?",
  interrupted: "‖",
  completed: "✓",
  failed: "✗",
  cancelled: "⊘",
};

export function formatCount(count: number): string {
  const [unit, size] = count >= 999.5e6 ? ["B", 1e9] : count >= 999_500 ? ["M", 1e6] : ["k", 1e3];
  return count < 1000 ? String(count) : `${(count / size).toFixed(count / size < 99.95 ? 1 : 0)}${unit}`;
}

export function formatUsd(usd: number): string {
  return usd > 0 && usd < 0.00005 ? "<$0.0001" : `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

export const tokensOf = (spend: Spend): number => spend.input_tokens + spend.output_tokens;

/** An unknown price never reads as $0, and a lower bound ends in "+". */
export function formatCost({ usd, calls, unpriced_calls, incomplete_calls }: Spend): string {
  if (!unpriced_calls && !incomplete_calls) return formatUsd(usd);
  if (unpriced_calls === calls && usd === 0) return "unpriced";
  // Rounded down, so that the bound still holds.
  const perDollar = usd < 1 ? 10_000 : 100;
  return `${formatUsd(Math.floor(usd * perDollar + 1e-6) / perDollar)}+`;
}

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

export function formatSpend(spend: Spend): string {
  const gaps = [
    spend.unpriced_calls > 0 && `${plural(spend.unpriced_calls, "call")} with no known price`,
    spend.incomplete_calls > 0 && `${plural(spend.incomplete_calls, "call")} cut off`,
  ].filter(Boolean);
  const note = gaps.length > 0 ? ` (${gaps.join(", ")})` : "";
  return `${plural(tokensOf(spend), "token")} in ${plural(spend.calls, "call")}, estimated cost ${formatCost(spend)}${note}`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.floor(Math.max(0, ms) / 1000);
  if (seconds < 10) return `${(Math.floor(Math.max(0, ms) / 100) / 10).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  const pair = (big: number, small: number, units: string): string =>
    `${Math.floor(big)}${units[0]}${String(Math.floor(small)).padStart(2, "0")}${units[1]}`;
  if (seconds < 3600) return pair(seconds / 60, seconds % 60, "ms");
  return seconds < 86_400
    ? pair(seconds / 3600, (seconds % 3600) / 60, "hm")
    : pair(seconds / 86_400, (seconds % 86_400) / 3600, "dh");
}

export const elapsedOf = (card: Card, now: number): string =>
  formatDuration((card.ended_at ?? now) - card.spawned_at);

export function formatCounts(counts: StatusCounts): string {
  return STATUSES.filter((status) => counts[status] > 0)
    .map((status) => `${counts[status]} ${status}`)
    .join(", ");
}

export const totalOf = (counts: StatusCounts): number =>
  STATUSES.reduce((sum, status) => sum + counts[status], 0);

export function formatTodo({ items, completion_pct }: Todo): string {
  if (items.length === 0) return "";
  const done = countDone(items);
  // A clipped list would give another share than the one that was sent.
  return Math.abs((100 * done) / items.length - completion_pct) < 1.5
    ? `${done}/${items.length}`
    : `${completion_pct}%`;
}

const WAITING_FOR: Readonly<Record<NonNullable<Card["waiting_for"]>, string>> = {
  person: "waits for an answer",
  agent: "waits for an agent",
  mail: "waits for mail",
  event: "waits for an event",
  timer: "waits for a timer",
  limiter: "waits for its turn at a limiter",
  budget: "waits for its budget to be raised",
};

function waitOf({ waiting_for, waiting_topics: topics }: Card): string | undefined {
  if (topics?.length) return `waits for the event ${topics.map((topic) => `"${topic}"`).join(" or ")}`;
  return waiting_for && WAITING_FOR[waiting_for];
}

/** What the agent is doing, or how it ended. */
export function activityOf(card: Card): string {
  const { status, summary, recent_actions, kept_because } = card;
  if (card.needs_worker_for) return `waits for a worker that knows "${card.needs_worker_for}"`;
  if (kept_because) return `${waitOf(card) ?? (summary || "waits")}, kept by its worker: ${kept_because}`;
  const [saying] = isStreaming(card) ? lastLines(card.latest_text, 1) : [];
  return (
    summary ||
    ((status === "running" || status === "waiting" || card.waiting_for === "budget") && waitOf(card)) ||
    saying ||
    (status === "pending" ? "queued" : status === "completed" ? "" : (recent_actions.at(-1) ?? ""))
  );
}

/** Its label, which its retries share, and which try it is. */
export const nameOf = ({ label, try_number }: Pick<Card, "label" | "try_number">): string =>
  try_number ? `${label} (try ${try_number})` : label;

/** A request's title, after its tool where that is another word. */
export const titleOf = ({ title, tool }: InboxRequest): string =>
  visibleLine(tool === undefined || tool === title ? title : `${tool}: ${title}`);

/** The asker and the agents above it, by label. */
export function lineageOf({ ancestors, agent_id }: InboxRequest, tree?: TreeView): string {
  return [...ancestors, agent_id].map((id) => visibleLine(tree?.get(id)?.label ?? id)).join(" › ");
}

/** A tool's whole input as pairs of name and text, with nothing invisible left in them. */
export function fieldsOf(input: unknown): [name: string, text: string][] {
  const fields: [string, unknown][] = isRecord(input)
    ? Object.entries(input)
    : input === undefined
      ? []
      : [["input", input]];
  return fields.map(([name, value]) => [
    visibleLine(name),
    typeof value === "string" ? visibleText(value) : safeJson(value, 2),
  ]);
}

/** Whether offering to remember an allow would spare anyone a question. */
export function offers(
  request: InboxRequest,
  option: "allow" | "edit" | "session" | "schedule" | "always",
): boolean {
  return (
    request.options.includes(option) &&
    (option === "allow" || option === "edit" || request.asked_by === "mode")
  );
}

/** What became of a request, in a few words. */
export function fateOf(request: InboxRequest): string {
  const { status, answer, reason } = request;
  const by = decidedBy(request);
  if (status === "pending" || status === "expired") return status;
  if (!answer) return status === "resolved" ? "dismissed" : `cancelled${reason ? `: ${reason}` : ""}`;
  const verb = answer.behavior === "deny" ? "denied" : answer.answers ? "answered" : "allowed";
  return `${verb}${by ? ` by ${by}` : ""}${answer.message ? `: ${answer.message}` : ""}`;
}
