import { formsOf, hasWebHeaders, maskStorable, UNLISTED_FIELDS, withWebHeaders } from "./error-fields.ts";
import { type ErrorCode, messageOf, SealboxError } from "./errors.ts";
import { defined, type JsonLimits } from "./json.ts";
import { maskerOf } from "./sent-secrets.ts";
import { restoreValue, type StoredValue, storeValue } from "./stored-value.ts";
import { clip } from "./text.ts";

const MAX_MESSAGE_LENGTH = 65_536;
const MAX_CAUSES = 8;
const MAX_FIELDS = 64;

type Fields = Record<string, unknown>;

/** What is kept of something that was thrown. */
export interface StoredError {
  readonly name: string;
  readonly message: string;
  /** Its own fields that can be stored, `code` among them. */
  readonly fields: readonly (readonly [string, StoredValue])[];
  /** The fields that were a `Headers`, or a response with one. */
  readonly web_headers?: readonly string[] | undefined;
  readonly cause?: { readonly error: StoredError } | { readonly value: StoredValue } | undefined;
  /** What the AI SDK's `RetryError` has in place of a cause. */
  readonly last_error?: StoredError | undefined;
}

/** `undefined` for what cannot be stored, such as a socket, and for a getter that throws. */
function storeField(error: Fields, name: string, limits: JsonLimits): StoredValue | undefined {
  const attempt = <T>(action: () => T): T | undefined => {
    try {
      return action();
    } catch {
      return undefined;
    }
  };
  const store = (value: unknown): StoredValue => storeValue(value, "A field of an error", limits);
  for (const form of attempt(() => formsOf(name, error[name])) ?? []) {
    const stored = attempt(() => {
      // The copy is within the limits and has no cycle, which masking relies on.
      const masked = maskStorable({ [name]: restoreValue(store(form)) }, maskerOf(error));
      return store((masked as Fields)[name]);
    });
    if (stored) return "data" in stored || stored.encoded ? stored : undefined;
  }
  return undefined;
}

/** Masks the secrets in the message, the fields and the causes. Never throws, whatever was thrown. */
export function storeError(thrown: unknown, limits: JsonLimits, depth = 0): StoredError {
  const bare = { name: "Error", message: clip(messageOf(thrown), MAX_MESSAGE_LENGTH), fields: [] };
  if (typeof thrown !== "object" || thrown === null) return bare;
  try {
    const error = thrown as Fields;
    const names = [...new Set([...UNLISTED_FIELDS.filter((name) => name in error), ...Object.keys(error)])]
      .filter((name) => !["name", "message", "stack", "cause"].includes(name))
      .slice(0, MAX_FIELDS);
    const share = { ...limits, valueBytes: limits.valueBytes / Math.max(1, names.length) };
    const inner = (each: unknown): StoredError | undefined =>
      each instanceof Error && depth < MAX_CAUSES ? storeError(each, share, depth + 1) : undefined;
    const cause = inner(error.cause);
    const last_error = cause ? undefined : inner(error.lastError);
    const value = error.cause instanceof Error ? undefined : storeField(error, "cause", share);
    const fields = names.flatMap((name) => {
      const stored = name === "lastError" && last_error ? undefined : storeField(error, name, share);
      return stored ? [[name, stored] as const] : [];
    });
    const web = fields.map(([name]) => name).filter((name) => hasWebHeaders(name, error[name]));
    return defined({
      ...bare,
      name: typeof error.name === "string" ? error.name : bare.name,
      fields,
      web_headers: web.length > 0 ? web : undefined,
      cause: cause ? { error: cause } : value && { value },
      last_error,
    });
  } catch {
    return bare;
  }
}

/** The error again. One that had no `code` becomes a `SealboxError` with `codeIfNone`, under its own name. */
export function restoreError(stored: StoredError, codeIfNone?: ErrorCode): Error {
  const { name, message, fields, web_headers, cause, last_error } = stored;
  const options = cause && {
    cause: "error" in cause ? restoreError(cause.error) : restoreValue(cause.value),
  };
  const code = fields.some(([field]) => field === "code") ? undefined : codeIfNone;
  const BuiltIn = [TypeError, RangeError, SyntaxError].find((each) => each.name === name) ?? Error;
  const error =
    code || name === "SealboxError"
      ? new SealboxError(code as ErrorCode, message, options)
      : new BuiltIn(message, options);
  const define = (key: string, value: unknown, enumerable: boolean): unknown =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  if (error.name !== name) define("name", name, false);
  for (const [field, kept] of fields) {
    const value = restoreValue(kept);
    define(field, web_headers?.includes(field) ? withWebHeaders(field, value) : value, true);
  }
  if (last_error) define("lastError", restoreError(last_error), true);
  return error;
}
