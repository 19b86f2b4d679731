// Rules that compare a number in a call's input, such as `Refund(usd:>500)`.
import { isRecord, own } from "../util/json.ts";

const OPERATORS = {
  ">": (value: number, limit: number) => value > limit,
  ">=": (value: number, limit: number) => value >= limit,
  "<": (value: number, limit: number) => value < limit,
  "<=": (value: number, limit: number) => value <= limit,
};

export interface Comparison {
  /** An argument's name, or names joined by dots for one that is nested. */
  readonly key: string;
  readonly operator: keyof typeof OPERATORS;
  readonly limit: number;
  /** A call without the argument does not match. */
  readonly optional: boolean;
}

const COMPARISON = /^([<>]=?)\s*([-+]?(?:\d+(?:_\d+)*(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?)$/i;
/** Read as text, a mistyped comparison would silently match no call. */
const MISTYPED = /^[<>=!≥≤]*[<>≥≤][<>=]*\s*(?:$|[-+\p{Sc}."'\s]*\d)/u;

/** Returns `undefined` for a pattern that is text. Throws for one that is nearly a comparison. */
export function parseComparison(pattern: string): Pick<Comparison, "operator" | "limit"> | undefined {
  const [, operator, digits = ""] = COMPARISON.exec(pattern) ?? [];
  const limit = Number(digits.replaceAll("_", ""));
  if (operator && Number.isFinite(limit)) return { operator: operator as Comparison["operator"], limit };
  if (!MISTYPED.test(pattern)) return undefined;
  throw new Error(
    "a comparison is >, >=, < or <= and one plain number, as in >1000.5. To match it as text, put a * before it",
  );
}

const DECIMAL = /^-?(0|[1-9]\d*)(\.\d+)?$/;
/** In much of the world, `1.000` is a thousand. */
const GROUPED = /^-?[1-9]\d{0,2}\.\d{3}$/;
/** A double holds this many digits exactly. */
const MOST_DIGITS = 15;

/** Text counts only if every tool would read it as the same number. */
function numberOf(value: unknown): number | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  if (typeof value !== "string" || !DECIMAL.test(value) || GROUPED.test(value)) return undefined;
  return value.replace(/\D/g, "").length <= MOST_DIGITS ? Number(value) : undefined;
}

const itemsOf = (value: unknown): unknown[] => (Array.isArray(value) ? [...value] : [value]);
const fieldOf = (value: unknown, name: string): unknown => (isRecord(value) ? own(value, name) : undefined);

/** The values at `key`, one for each item of a list on the way. */
function valuesAt(input: unknown, key: string): unknown[] {
  let values = [input];
  for (const name of key.split(".")) {
    // What cannot have the field is no missing argument: it may be JSON in a string, which the tool would parse.
    values = values.flatMap((value) =>
      value == null || isRecord(value) ? itemsOf(fieldOf(value, name)) : NaN,
    );
  }
  const dotted = key.includes(".") ? fieldOf(input, key) : undefined;
  return dotted === undefined
    ? values
    : [...itemsOf(dotted), ...values.filter((value) => value !== undefined)];
}

/** For each value that the input has there: whether it meets the comparison, or `undefined` if it is no number. */
function resultsOf({ key, operator, limit, optional }: Comparison, input: unknown): (boolean | undefined)[] {
  const values = valuesAt(input, key);
  if (values.length === 0) return [optional ? false : undefined];
  return values.map((value) => {
    if (value == null && optional) return false;
    const number = numberOf(value);
    return number === undefined ? undefined : OPERATORS[operator](number, limit);
  });
}

/** As an allow rule: every value meets it. */
export function allowsNumber(comparison: Comparison, input: unknown): boolean {
  return resultsOf(comparison, input).every((result) => result === true);
}

/** As a deny or ask rule: any value meets it. `undefined` if that cannot be told. */
export function restrictsNumber(comparison: Comparison, input: unknown): boolean | undefined {
  const results = resultsOf(comparison, input);
  return results.includes(true) || (results.includes(undefined) ? undefined : false);
}
