import type { StandardSchemaV1 } from "@standard-schema/spec";
import {
  $ZodAsyncError,
  type $ZodError,
  type $ZodErrorMap,
  type $ZodLazy,
  type $ZodObject,
  type $ZodShape,
  type $ZodType,
  config,
  type output,
  safeParse,
} from "zod/v4/core";
import english from "zod/v4/locales/en.js";
import { unreadable } from "./arguments.ts";
import { SealboxError } from "./errors.ts";
import { stringifyWithin } from "./json-text.ts";
import { clip } from "./text.ts";

/** zod/mini has no messages of its own. Use those that the host has set in zod, or English, and set none globally. */
const wording: $ZodErrorMap = (issue) =>
  config().customError?.(issue) ?? (config().localeError ?? english().localeError)?.(issue);

/** zod otherwise makes an issue for every wrong item of a list, each a hundred times the size of the item. */
const TO_FIRST_FAULT = { error: wording, abortEarly: true };
const TO_END = { error: wording };
/** A wrong value that is no longer than this as JSON is read to its end, so that several faults can be named at once. */
const SMALL = 16 * 1024;

function isSmall(value: unknown): boolean {
  try {
    return stringifyWithin(value, SMALL) !== undefined;
  } catch {
    return false;
  }
}

function parse<S extends $ZodType>(schema: S, value: unknown): ReturnType<typeof safeParse<S>> {
  // `safeParse` copies its options, which costs more than most of these checks.
  const first = schema._zod.run({ value, issues: [] }, { async: false, abortEarly: true });
  if (first instanceof Promise) throw new $ZodAsyncError();
  if (first.issues.length === 0) return { success: true, data: first.value as output<S> };
  return safeParse(schema, value, isSmall(value) ? TO_END : TO_FIRST_FAULT);
}

/** What a schema of the host's makes of a value. One of zod 4 stops at the first fault of a large value. */
export function checkStandard(
  schema: StandardSchemaV1,
  value: unknown,
): ReturnType<StandardSchemaV1["~standard"]["validate"]> {
  if ("_zod" in schema && !isSmall(value)) {
    try {
      const result = safeParse(schema as unknown as $ZodType, value, TO_FIRST_FAULT);
      return result.success ? { value: result.data } : { issues: result.error.issues };
    } catch {
      // It has an asynchronous check, or one that throws.
    }
  }
  return schema["~standard"].validate(value);
}

function problemsOf(error: $ZodError): string {
  const problems = error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message));
  return clip(problems.join("; "), 600);
}

function fieldsOf(schema: $ZodType): string[] | undefined {
  const { def } = schema._zod;
  if (def.type === "lazy") return fieldsOf((schema as $ZodLazy)._zod.innerType);
  return "shape" in def ? Object.keys(def.shape as object) : undefined;
}

/** The fields of a lazy object schema, to build another from: `z.strictObject({ ...shapeOf(base), more })`. */
export function shapeOf<S extends $ZodShape>(schema: $ZodLazy<$ZodObject<S>>): S {
  return schema._zod.innerType._zod.def.shape;
}

/** Parses `value`, or throws `invalid` naming the first few wrong fields and what each should be. */
export function validate<S extends $ZodType>(schema: S, value: unknown, what: string): output<S> {
  let error: $ZodError;
  try {
    const result = parse(schema, value);
    if (result.success) return result.data;
    // zod words its issues only here, and looks at the value again to do so.
    ({ error } = result);
  } catch (thrown) {
    throw unreadable(`The ${what}`, thrown);
  }
  const [first] = error.issues;
  const fields = first?.code === "unrecognized_keys" && first.path.length === 0 && fieldsOf(schema);
  const problems = problemsOf(error).replace(/\.$/, "");
  throw new SealboxError(
    "invalid",
    `Invalid ${what}. ${problems}.${fields ? ` Use ${fields.join(", ")}.` : ""}`,
  );
}
