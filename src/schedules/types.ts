import type { Tags } from "../mailbox/schema.ts";
import type { CardBudget } from "../views/budget.ts";
import type { Spend } from "../views/spend.ts";
import type { SessionStatus } from "../views/summary.ts";

export const OVERLAPS = ["skip", "allow", "replace"] as const;
export const CATCH_UPS = ["latest", "none", "all"] as const;

export type Overlap = (typeof OVERLAPS)[number];
export type CatchUp = (typeof CATCH_UPS)[number];

/** When a schedule fires. */
export interface Timing {
  /**
   * Minute, hour, day, month and weekday in croner's syntax, perhaps after a field for seconds, or a name such as
   * `@daily`. It has no year. If both day and weekday are set, either one fires it, unless the weekday begins with
   * `+`. At most 1,000 characters.
   */
  readonly cron: string;
  /** An IANA name, such as `Europe/Berlin`. Default `UTC`. */
  readonly timeZone?: string | undefined;
  /**
   * What a due time does while the last run has not ended: `skip` it with a notification, `allow` both, or `replace`
   * that run, which cancels it. Default `skip`.
   */
  readonly overlap?: Overlap | undefined;
  /**
   * Which of the times that passed without a worker still fire: the `latest`, `all`, or `none` that is over five
   * minutes old. Default `latest`.
   */
  readonly catchUp?: CatchUp | undefined;
}

export interface ScheduleRun {
  /** Also the id of its agent. */
  readonly session: string;
  /** Its due time, or when it was asked for. */
  readonly at: number;
  readonly manual?: true;
  readonly status: SessionStatus | "deleted";
  readonly spend: Spend;
}

export interface Schedule {
  readonly name: string;
  readonly cron: string;
  readonly time_zone: string;
  readonly agent: string;
  readonly overlap: Overlap;
  readonly catch_up: CatchUp;
  readonly budget?: CardBudget;
  readonly tags?: Tags;
  readonly paused: boolean;
  /** Absent while it is paused. A time that has passed is still to be fired. */
  readonly next_at?: number;
  /** `next_at` and the two after it. */
  readonly next_times: readonly number[];
  readonly last_run?: ScheduleRun;
  /** How many due times it has skipped because a run had not ended. */
  readonly skipped: number;
}

export interface ScheduleQuery {
  /** The most schedules to give. Default: all. */
  readonly limit?: number | undefined;
  /** The name of the last schedule of the page before. */
  readonly after?: string | undefined;
}

/** The tag that every run has, with its schedule's name. */
export const SCHEDULE_TAG = "schedule";
