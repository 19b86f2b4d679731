import type { BudgetUse } from "./budget.ts";

/** Whether something can be done. `note` says what else it brings about, and `why` what stands in its way. */
export type Possibility =
  { readonly possible: true; readonly note?: string } | { readonly possible: false; readonly why: string };

/** One limit of a budget, and how much of it is used. */
export interface Limit extends BudgetUse {
  /** Never below 0. */
  readonly left: number;
  readonly on_limit: "stop" | "ask";
  readonly warn_at?: number;
}

/** What the host can do to an agent as it stands now. */
export interface AgentActions {
  /** Whether an answer to a request of the agent reaches it. */
  readonly answer: Possibility;
  readonly send: Possibility;
  readonly cancel: Possibility;
  readonly resume: Possibility;
  /** `needs_budget` means that it becomes possible once a budget above the agent is raised. */
  readonly retry: Possibility & { readonly needs_budget?: true };
  readonly set_budget: Possibility;
  /** The limits that bind it: its own, those of each agent above it, and last the session's, whose `agent_id` is `root`. */
  readonly limits: readonly Limit[];
}
