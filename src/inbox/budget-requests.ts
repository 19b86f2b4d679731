// The question and the warning that a budget puts in the inbox, and how an answer to the question is read.
import type { Answer, Question } from "../mailbox/request-schema.ts";
import { SealboxError } from "../util/errors.ts";
import { clip } from "../util/text.ts";
import { type BudgetUse, formatAmount } from "../views/budget.ts";
import { plural } from "../views/format.ts";
import { type Draft, draftOf } from "./draft.ts";

/** These requests are the runtime's own, so a host's small `limits` must not keep it from asking. */
const LIMITS = { valueBytes: Infinity, nesting: 16 };

const usedOf = ({ unit, spent, limit }: BudgetUse): string =>
  `${unit === "usd" ? formatAmount(unit, spent) : spent.toLocaleString("en-US")} of ${formatAmount(unit, limit)}`;

/** The new limits on offer: 1.5 and 2 times the limit, or times the spend if that is far past the limit. */
function offersOf({ unit, limit, spent }: BudgetUse): string[] {
  const base = Math.max(spent < 1.25 * limit ? limit : spent, unit === "usd" ? 0.0001 : 0.5);
  const perUnit = unit !== "usd" ? 1 : base < 0.5 ? 10_000 : 100;
  const roundUp = (amount: number): number => Math.ceil(amount * perUnit - 1e-6) / perUnit;
  return [...new Set([1.5, 2].map((factor) => formatAmount(unit, roundUp(base * factor))))];
}

export function budgetQuestion(budget: BudgetUse): Draft {
  const { unpriced_calls: unpriced } = budget;
  const labels = unpriced ? ["Go on"] : offersOf(budget);
  const question: Question = {
    id: "limit",
    text: unpriced
      ? `${plural(unpriced, "call")} had no known price, so the real spend is above ${usedOf(budget)}. Go on without counting such calls? Deny to stop.`
      : "Work is on hold. Raise the budget to how much? Deny to stop.",
    options: labels.map((label) => ({ label })),
    allow_text: !unpriced,
    initial: labels.at(-1),
  };
  const title = unpriced ? "The budget cannot count a call" : `Budget reached: ${usedOf(budget)}`;
  const draft = draftOf({ kind: "question", title, questions: [question], data: { budget } }, LIMITS);
  return { ...draft, why: "Only the host, a person or an approver can raise a budget.", asked_by: "force" };
}

export function budgetWarning(budget: BudgetUse, onLimit: "stop" | "ask"): Draft {
  const title = `Budget ${Math.floor((100 * budget.spent) / budget.limit + 1e-9)}% used: ${usedOf(budget)}`;
  const body = `At the limit the work ${onLimit === "ask" ? "holds, and you are asked" : "stops"}.`;
  return draftOf({ kind: "notification", title, body, data: { budget } }, LIMITS);
}

const AMOUNT =
  /^\$?\s*(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.?\d*|\.\d+)\s*([km])?\s*(tokens?|tool calls?|usd|dollars?)?$/;

/** The limit that an allow chooses. Throws `invalid` for text that is no amount, or is not above what was spent. */
export function chosenLimit(
  { unit, spent }: BudgetUse,
  answer: Extract<Answer, { behavior: "allow" }>,
): number {
  const typed = String(answer.answers?.limit).trim();
  const [, digits = "NaN", suffix, word = ""] = AMOUNT.exec(typed.toLowerCase()) ?? [];
  const amount = Number(`${digits.replaceAll(",", "")}${suffix === "k" ? "e3" : suffix === "m" ? "e6" : ""}`);
  const inDollars = typed.startsWith("$") || /usd|dollar/.test(word);
  const fits =
    unit === "usd"
      ? Number.isFinite(amount) && !word.startsWith("to")
      : Number.isSafeInteger(amount) && !inDollars;
  if (fits && amount > spent) return amount;
  throw new SealboxError(
    "invalid",
    `Invalid answer: "${clip(typed, 60)}" is not an amount above the ${formatAmount(unit, spent)} used so far. Give the new total, or deny to stop.`,
  );
}
