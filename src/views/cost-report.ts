import type { Spend } from "./spend.ts";

export const COST_GROUPS = ["day", "tag", "agent", "model", "session", "mail", "schedule"] as const;

export interface CostQuery {
  /** What each row stands for. Default `session`. */
  readonly by?: (typeof COST_GROUPS)[number] | undefined;
  /** Only calls at this time or later, in epoch milliseconds by the clock of the runtime that reported them. */
  readonly since?: number | undefined;
  /** Only calls before this time, in epoch milliseconds. */
  readonly until?: number | undefined;
  /** Only the calls of this session. */
  readonly session?: string | undefined;
  /** With `session`: only this agent and its descendants. */
  readonly under?: string | undefined;
  /** Only calls with this tag, as `name` or `name=value`. With `by: "tag"`, the rows are that tag's values. */
  readonly tag?: string | undefined;
}

/** A row has only the names that the query's `by` groups it by. */
export interface CostRow extends Spend {
  /** `2026-03-01`, in UTC. */
  readonly day?: string;
  /** Both are `""` for the calls that have no tag. */
  readonly tag?: string;
  readonly value?: string;
  readonly session?: string;
  readonly agent?: string;
  readonly label?: string;
  readonly model?: string;
  /** The id of the mail that the calls were made for, or `""` for a session's other calls. */
  readonly mail?: string;
  /** `""` for the calls that no schedule started. */
  readonly schedule?: string;
}

export interface CostReport {
  /** Each call counts once here, also one that is in the rows of several tags. */
  readonly total: Spend;
  /** Days in their order, and other rows from the dearest down. */
  readonly rows: readonly CostRow[];
}

export type CostName = Exclude<keyof CostRow, keyof Spend>;

export const COST_NAMES: Readonly<Record<(typeof COST_GROUPS)[number], readonly CostName[]>> = {
  day: ["day"],
  tag: ["tag", "value"],
  agent: ["session", "agent", "label"],
  model: ["model"],
  session: ["session"],
  mail: ["session", "mail"],
  schedule: ["schedule"],
};
