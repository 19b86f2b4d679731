import * as z from "zod/mini";
import { validate } from "./validate.ts";

/** The name of a scope, a session, an agent or an inbox. Half of a surrogate pair would be stored as another name's character. */
export const nameSchema = z.lazy(() =>
  z
    .string()
    .check(
      z.minLength(1),
      z.maxLength(256),
      z.regex(/^[^\p{Cc}\p{Cs}]*$/u, "expected no control characters and no half of a surrogate pair"),
    ),
);

const PLAIN_NAME = /^[ -~]{1,256}$/;

/** Throws `invalid` for what `nameSchema` refuses. Each step has its name checked, so a plain one skips the schema. */
export function checkName(name: unknown, what: string): void {
  if (typeof name !== "string" || !PLAIN_NAME.test(name)) validate(nameSchema, name, what);
}

/** Who did something, as `by` gives it. */
export const personSchema = z.lazy(() => z.string().check(z.maxLength(1024)));

/** The names of both, each once. `undefined` if there are none. */
export function joinNames(
  names: readonly string[] | undefined,
  more: readonly string[] | string | undefined,
): readonly string[] | undefined {
  return more?.length ? [...new Set([names ?? [], more].flat())] : names;
}

/** What `String(user.id)` gives for everyone, when there is no such field or it is no text. */
export const MISSING_VALUES: readonly string[] = ["undefined", "null", "NaN", "[object Object]"];

/** The inboxes that a person answers. */
export const inboxesSchema = z.lazy(() => z.array(nameSchema).check(z.maxLength(1024)));
