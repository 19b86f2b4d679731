import * as sdk from "ai";
import { restoreError, type StoredError, storeError } from "../../../util/stored-error.ts";

const LIMITS = { valueBytes: 262_144, nesting: 32 };

export const keepError = (error: unknown): StoredError => storeError(error, LIMITS);

/**
 * The journal hands over an error as a plain copy. This gives one of the SDK's its class again, and the marks by
 * which `isInstance`, and so the SDK's own retries, know it.
 */
export function asSdkError<T>(error: T): T {
  if (!(error instanceof Error) || Object.getPrototypeOf(error) !== Error.prototype) return error;
  const { name } = error;
  const family = name.startsWith("AI_") ? "error" : /^Gateway\w*Error$/.test(name) && "gateway.error";
  if (family) {
    for (const mark of [`vercel.ai.${family}`, `vercel.ai.${family}.${name}`])
      Object.assign(error, { [Symbol.for(mark)]: true });
    const exported = (sdk as Record<string, unknown>)[name.slice("AI_".length)];
    if (typeof exported === "function") Object.setPrototypeOf(error, exported.prototype);
  }
  asSdkError(error.cause);
  return error;
}

export const keptError = (kept: StoredError): Error => asSdkError(restoreError(kept));
