import type { z } from "zod";
import { SealboxError } from "./errors.ts";
import { clip } from "./text.ts";

export function problemsOf(error: z.ZodError): string {
  const problems = error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message));
  return clip(problems.join("; "), 600);
}

/** Parses `value`, or throws `invalid` naming each wrong field and what it should be. */
export function validate<S extends z.ZodType>(schema: S, value: unknown, what: string): z.output<S> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [first] = result.error.issues;
  const known =
    first?.code === "unrecognized_keys" && first.path.length === 0 && "shape" in schema
      ? ` Use ${Object.keys(schema.shape as object).join(", ")}.`
      : "";
  const problems = problemsOf(result.error).replace(/\.$/, "");
  throw new SealboxError("invalid", `Invalid ${what}. ${problems}.${known}`);
}
