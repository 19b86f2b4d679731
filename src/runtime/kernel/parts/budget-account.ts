import type { BudgetUnit } from "../../../views/budget.ts";
import type { Budget } from "./types.ts";

/** What has happened to a budget, beside its tool calls. */
export interface BudgetMarks {
  /** It has stopped its subtree. */
  readonly exhausted?: boolean | undefined;
  /** Its warning has been sent. */
  readonly warned?: boolean | undefined;
  /** A person let the subtree go on with calls that have no price. */
  readonly allowsUnpriced?: boolean | undefined;
  /** Its agent holds a conversation, which a spent budget does not end. */
  readonly converses?: boolean | undefined;
}

const NO_MARKS: BudgetMarks = {};
const NO_UNITS: readonly BudgetUnit[] = [];

/** An agent's budget, if it has one, and the tool calls of its subtree. The meter knows its tokens and dollars. */
export class BudgetAccount {
  #budget: Budget | undefined;
  #toolCalls: number;
  #marks: BudgetMarks;
  readonly #stopsAt: readonly BudgetUnit[];

  /** The limits of `stopsAt` stop the subtree even if the budget asks. */
  constructor(budget: Budget | undefined, toolCalls = 0, marks = NO_MARKS, stopsAt = NO_UNITS) {
    this.#stopsAt = stopsAt;
    this.#budget = budget;
    this.#toolCalls = toolCalls;
    this.#marks = marks;
  }

  get budget(): Budget | undefined {
    return this.#budget;
  }

  get toolCalls(): number {
    return this.#toolCalls;
  }

  get marks(): BudgetMarks {
    return this.#marks;
  }

  /** Whether reaching that limit opens a question, and does not stop the subtree. */
  asksAt(unit: BudgetUnit): boolean {
    return this.#budget?.onLimit === "ask" && !this.#marks.exhausted && !this.#stopsAt.includes(unit);
  }

  countToolCall(): void {
    this.#toolCalls++;
  }

  mark(mark: keyof BudgetMarks): void {
    this.#marks = { ...this.#marks, [mark]: true };
  }

  /** A new budget is not exhausted, and warns again. */
  replace(budget: Budget): void {
    this.#budget = budget;
    this.#marks = { ...this.#marks, exhausted: undefined, warned: undefined };
  }
}
