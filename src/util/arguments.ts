// Reading what a caller passed, which may be of any type, and may throw as soon as it is looked at.
import { isSealboxError, SealboxError, unmaskedMessageOf } from "./errors.ts";
import { clip } from "./text.ts";

export function typeOf(value: unknown): string {
  return value === null ? "null" : typeof value;
}

export function requireText(value: unknown, what: string): asserts value is string {
  if (typeof value !== "string")
    throw new SealboxError("invalid", `${what} must be a string, and is ${typeOf(value)}.`);
}

/** For a `catch` around code that reads a caller's value: what a getter, a proxy or `toJSON` threw, as `invalid`. */
export function unreadable(what: string, thrown: unknown): SealboxError {
  if (isSealboxError(thrown)) return thrown;
  const why = clip(unmaskedMessageOf(thrown), 200).replace(/\.$/, "");
  return new SealboxError("invalid", `${what} cannot be read: ${why}. Pass plain data.`, { cause: thrown });
}

/** Runs code that reads the caller's value `what`. Throws `invalid` if that does. */
export function reading<T>(what: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw unreadable(what, error);
  }
}

/** The `typeof` of each field that is read. `any` leaves the check to whoever uses the field. */
export type FieldTypes<T> = Readonly<Record<keyof T, "string" | "number" | "boolean" | "function" | "any">>;

/**
 * A plain copy of these fields of an object, each read once, or an empty one for `undefined` and `null`. Other
 * fields are ignored, as suits data that comes from another library. Throws `invalid`.
 */
export function readFields<T extends object>(given: T | undefined, types: FieldTypes<T>, what: string): T {
  const copy: Record<string, unknown> = {};
  if (given === undefined || given === null) return copy as T;
  if (typeof given !== "object")
    throw new SealboxError("invalid", `${what} must be an object, and not a ${typeof given}.`);
  try {
    for (const key in types) {
      if (!(key in given)) continue;
      const [value, type] = [given[key], types[key]];
      if (value !== undefined && type !== "any" && typeof value !== type)
        throw new SealboxError("invalid", `${key} must be a ${type}, and is ${typeOf(value)}.`);
      copy[key] = value;
    }
  } catch (error) {
    throw unreadable(what, error);
  }
  return copy as T;
}

/** `readFields` for what a caller writes by hand, where a field that is not known is a mistake. One that is `undefined` is let pass. */
export function readOptions<T extends object>(
  given: T | undefined,
  types: FieldTypes<T>,
  what = "The options",
): T {
  const options = readFields(given, types, what);
  if (given === undefined || given === null) return options;
  const unknown = reading(what, () =>
    Object.keys(given).find((key) => !Object.hasOwn(types, key) && given[key as keyof T] !== undefined),
  );
  if (unknown === undefined) return options;
  throw new SealboxError(
    "invalid",
    `${what} cannot have the field ${JSON.stringify(clip(unknown, 100))}. Choose from ${Object.keys(types).join(", ")}.`,
  );
}
