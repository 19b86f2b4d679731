import { DAY_MS } from "../../../store/spend.ts";
import type { Clock } from "../../../util/clock.ts";
import { noop } from "../../../util/errors.ts";

/** Dollars for all the sessions of a scope together, whichever hosts run them. */
export interface ScopeBudget {
  /** Dollars for each period. Once they are spent, `spawn` throws `budget_exhausted`. */
  readonly usd: number;
  /** A calendar day or month, in UTC. */
  readonly per: "day" | "month";
}

/** Whole days from 1970. `to` is the first day of the next period. */
export interface Period {
  readonly from: number;
  readonly to: number;
}

function periodAt(now: number, per: ScopeBudget["per"]): Period {
  const from = Math.floor(now / DAY_MS);
  if (per === "day") return { from, to: from + 1 };
  const date = new Date(now);
  const start = (ahead: number): number =>
    Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + ahead) / DAY_MS;
  return { from: start(0), to: start(1) };
}

/**
 * What one session knows of its scope's spend in this period: the store's total when it last looked, and its own
 * calls since. That is never more than the truth, so nothing is stopped early.
 */
export class ScopeAccount {
  readonly scope: string;
  readonly budget: ScopeBudget;
  readonly #clock: Clock;
  readonly #read: (period: Period) => Promise<number>;
  #period: Period;
  #nanousd = 0;
  #reading: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  /** `read` gives the stored nano-dollars, with all that this session has spent so far. */
  constructor(scope: string, budget: ScopeBudget, clock: Clock, read: (period: Period) => Promise<number>) {
    this.scope = scope;
    this.budget = budget;
    this.#clock = clock;
    this.#read = read;
    this.#period = periodAt(clock.now(), budget.per);
  }

  get nanousd(): number {
    this.#currentPeriod();
    return this.#nanousd;
  }

  /** When the next period begins, in epoch milliseconds. */
  get renewsAt(): number {
    return this.#currentPeriod().to * DAY_MS;
  }

  add(nanousd: number): void {
    this.#nanousd = this.nanousd + nanousd;
  }

  /** Resolves after a read that began after this call. Callers that come during one read share the next. */
  refresh(): Promise<void> {
    if (this.#next) return this.#next;
    const next = this.#reading.then(async () => {
      this.#next = undefined;
      const period = this.#currentPeriod();
      const stored = await this.#read(period);
      if (period === this.#currentPeriod()) this.#nanousd = Math.max(this.#nanousd, stored);
    });
    this.#next = next;
    this.#reading = next.catch(noop);
    return next;
  }

  #currentPeriod(): Period {
    const now = this.#clock.now();
    if (now >= this.#period.to * DAY_MS) {
      this.#period = periodAt(now, this.budget.per);
      this.#nanousd = 0;
    }
    return this.#period;
  }
}
