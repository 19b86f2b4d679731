// The budget and the deny, ask and approval rules that belong to a session, and so bind whichever process owns it.

import { isDeepStrictEqual } from "node:util";
import type { PolicyLayer } from "../../policy/layer.ts";
import { readStoredPolicy } from "../../policy/stored-policy.ts";
import { type StoredRestrictions, storedRestrictions } from "../../policy/stored-restrictions.ts";
import { defined } from "../../util/json.ts";
import type { Budget } from "../../views/budget.ts";
import { combineBudgets } from "../budgets/combine.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Settings } from "../kernel/options.ts";
import { BudgetAccount } from "../kernel/parts/budget-account.ts";
import { type AgentRecord, accountOf, budgetOptionOf } from "./agent-record.ts";

/** Who opened a session by its name. A worker and a client only take a session, and are no opener. */
export type Opener = "program" | "command line";

/** It is stored in the host's record. */
export interface StoredLimits {
  readonly set_by?: Opener | undefined;
  /** The opener's `budget` option. */
  readonly budget_option?: Budget | undefined;
  /** That option, with the changes that were made to it since. */
  readonly budget?: Budget | undefined;
  readonly rules?: StoredRestrictions | undefined;
}

/** Formats 1 and 2 have only the last owner's settings, which are a program's unless workers have the session. */
function storedLimitsOf(host: AgentRecord | undefined): StoredLimits {
  if (!host || host.session_limits || host.workers) return host?.session_limits ?? {};
  const policy = readStoredPolicy(host.policy) ?? {};
  const rules = storedRestrictions(policy, policy.cwd ?? process.cwd());
  return { set_by: "program", budget_option: budgetOptionOf(host), budget: host.budget, rules };
}

const isSame = (a: Budget | undefined, b: Budget | undefined): boolean =>
  a === b || isDeepStrictEqual(a && defined(a), b && defined(b));

/** The limits after an opener has given this `budget` option. Changes last until the option is another. */
function withBudgetOption(
  limits: StoredLimits,
  option: Budget | undefined,
  host?: AgentRecord,
): StoredLimits {
  if (!option || isSame(option, limits.budget_option)) return limits;
  const wasWorkers = host && !limits.budget_option && isSame(option, budgetOptionOf(host));
  return { ...limits, budget_option: option, budget: wasWorkers ? host.budget : option };
}

/**
 * A session's limits while one owner has it. An opener's `budget` and `policy` each replace the session's, and one that
 * it leaves out stays. Any other owner's bind beside the session's, as do the command line's in a program's session.
 */
export class SessionLimits {
  /** The root's. */
  readonly account: BudgetAccount;
  readonly #stored: StoredLimits;
  /** Whether this owner's settings replace the session's. */
  readonly #replaces: boolean;
  readonly #hasPolicy: boolean;
  /** The `budget` option of an owner that does not replace the session's. */
  readonly #ownBudget: Budget | undefined;
  readonly #budgetAtOpening: Budget | undefined;

  constructor(
    { budget: option, policy }: Settings,
    host: AgentRecord | undefined,
    opener: Opener | undefined,
  ) {
    const before = storedLimitsOf(host);
    this.#replaces = opener === "program" || (opener !== undefined && before.set_by !== "program");
    this.#hasPolicy = policy !== undefined;
    this.#stored = this.#replaces ? withBudgetOption({ ...before, set_by: opener }, option, host) : before;
    this.#ownBudget = this.#replaces || isSame(option, before.budget_option) ? undefined : option;
    const combined = combineBudgets(this.#stored.budget, this.#ownBudget);
    // What a person made of the two budgets together lasts until an owner brings another.
    const unchanged = host && !this.#replaces && isSame(option, budgetOptionOf(host));
    const budget = unchanged ? host.budget : combined.budget;
    const marks = host && isSame(budget, host.budget) ? accountOf(host, false).marks : undefined;
    this.account = new BudgetAccount(budget, host?.tool_calls, marks, combined.stopsAt);
    this.#budgetAtOpening = budget;
  }

  /** Puts the session's rules into the root's policy. Call it before any agent is brought back. */
  restrict(layer: PolicyLayer): void {
    const { rules } = this.#stored;
    if (rules && !(this.#replaces && this.#hasPolicy)) layer.keep(rules, { untilSet: this.#replaces });
  }

  toStored({ layer, budget }: Agent): StoredLimits {
    const ownRules = this.#replaces && !layer.keepsRules;
    const { set_by, budget_option } = this.#stored;
    return defined({
      set_by,
      budget_option,
      budget: this.#withChanges(budget),
      rules: ownRules
        ? storedRestrictions(layer.options, layer.pathContext.cwd, layer.shapes)
        : this.#stored.rules,
    });
  }

  /** A change belongs to the session, unless it is to a field that only this owner's own budget has. */
  #withChanges(now: Budget = {}): Budget | undefined {
    const { budget } = this.#stored;
    const changes = (Object.keys(now) as (keyof Budget)[])
      .filter((field) => now[field] !== this.#budgetAtOpening?.[field])
      .filter((field) => budget?.[field] !== undefined || this.#ownBudget?.[field] === undefined)
      .map((field) => [field, now[field]]);
    return changes.length > 0 ? { ...budget, ...Object.fromEntries(changes) } : budget;
  }
}
