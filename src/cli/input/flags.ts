import { InvalidArgumentError } from "commander";
import type { Tags } from "../../mailbox/schema.ts";
import { parseDuration } from "./duration.ts";

export interface CommonFlags {
  readonly json?: boolean;
  /** `false` for `--no-store`. */
  readonly store?: string | false;
  readonly scope?: string;
  /** For the commands that record who gave them. */
  readonly by?: string | undefined;
}

export const scopeOf = ({ scope }: CommonFlags): string => scope || "default";

export interface PolicyFlags {
  readonly approve?: "always" | "prompt" | "never";
  readonly allow?: string[];
  readonly deny?: string[];
  readonly policy?: string[];
}

export interface BudgetFlags {
  readonly maxTokens?: number;
  readonly maxUsd?: number;
  readonly maxToolCalls?: number;
  readonly warnAt?: number;
  readonly onLimit?: "stop" | "ask";
}

export interface StartFlags extends CommonFlags, PolicyFlags, BudgetFlags {
  /** The agent's input, as JSON. */
  readonly input?: unknown;
  readonly record?: boolean;
  readonly quiet?: boolean;
  readonly agent?: string;
  readonly deadline?: number;
  readonly prices?: string;
  readonly tag?: Tags;
}

export interface WaitFlags extends CommonFlags {
  readonly timeout: number;
}

export const HALF_AN_HOUR = 30 * 60_000;
const WEEK = 7 * 86_400_000;

export function duration(text: string): number {
  const total = parseDuration(text);
  if (total !== undefined) return total;
  throw new InvalidArgumentError("Give a number with a unit, such as 90s, 30m, 1h30m or 7d.");
}

export function timeout(text: string): number {
  if (duration(text) > WEEK) throw new InvalidArgumentError("The longest is 7d. Wait again afterwards.");
  return duration(text);
}

/** A moment as epoch milliseconds: a time ago, a day (from its start in UTC), or a date and time with its offset. */
export function moment(text: string): number {
  const [, day] = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text.trim()) ?? [];
  try {
    if (!day) return Date.now() - duration(text);
    // Date takes February 31 for a day in March.
    if (new Date(day).toISOString().startsWith(day) && !Number.isNaN(Date.parse(text.trim())))
      return Date.parse(text.trim());
  } catch {}
  throw new InvalidArgumentError(
    "Give a time ago such as 7d, a day such as 2026-03-01, or 2026-03-01T09:00+01:00.",
  );
}

export function tag(text: string, earlier: Tags = {}): Tags {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name !== undefined && value !== undefined) return { ...earlier, [name]: value };
  throw new InvalidArgumentError("Give a name and a value, such as customer=acme.");
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, such as 5000.");
}

export function dollars(text: string): number {
  if (/^\$?(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text.replace("$", ""));
  throw new InvalidArgumentError("Give dollars as a number, such as 2.50.");
}

export function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError(`Give JSON, such as '{"order": 7}'.`);
  }
}

export function fraction(text: string): number {
  const [, digits, percent] = /^(\d+\.?\d*|\.\d+)(%?)$/.exec(text) ?? [];
  const share = Number(digits) / (percent ? 100 : 1);
  if (share > 0 && share <= 1) return share;
  throw new InvalidArgumentError("Give a share of the budget, such as 80% or 0.8.");
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
