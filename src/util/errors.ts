import { maskerOf } from "./sent-secrets.ts";

export type ErrorCode =
  | "agent_ended"
  | "agent_failed"
  | "agent_limit"
  | "ambiguous_id"
  | "budget_exhausted"
  | "cancelled"
  | "closed"
  | "deadlock"
  | "depth_limit"
  | "diverged"
  | "duplicate_id"
  | "forbidden"
  | "invalid"
  | "lagged"
  | "no_owner"
  | "not_found"
  | "parent_ended"
  | "permission_denied"
  | "result_unavailable"
  | "session_busy"
  | "session_lost"
  | "store_failed"
  | "store_format"
  | "timeout"
  | "too_large"
  | "tool_failed"
  | "unauthorized"
  | "unreachable";

/** Every error that sealbox throws. `code` is stable; the message names the cause and the remedy. */
export class SealboxError extends Error {
  override readonly name = "SealboxError";
  readonly code: ErrorCode;
  /** For `permission_denied`: as on a denial. */
  declare readonly reason?: DenialReason;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Never throws, as `instanceof` does for a revoked proxy. */
export function isSealboxError(error: unknown): error is SealboxError {
  try {
    return error instanceof SealboxError;
  } catch {
    return false;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is SealboxError {
  return isSealboxError(error) && error.code === code;
}

/** The text of anything that can be thrown, even a value that refuses to become a string. It may hold secrets. */
export function unmaskedMessageOf(error: unknown): string {
  try {
    const message = (error as { message?: unknown } | null | undefined)?.message;
    if (typeof message === "string" && message !== "") return message;
    const isData = typeof error === "object" && !(error instanceof Error);
    return (isData ? JSON.stringify(error) : undefined) ?? String(error);
  } catch {
    return "an error that cannot be shown";
  }
}

/** The same with its secrets masked, to log, store or show. */
export function messageOf(error: unknown): string {
  return maskerOf(error)(unmaskedMessageOf(error));
}

export type Report = (error: unknown) => void;

/** Wraps the host's `onError`, so that its own throw or rejection is logged and goes no further. */
export function reporter(onError: ((error: unknown) => unknown) | undefined): Report {
  const log: Report = (error) => console.error("sealbox:", error);
  if (!onError) return log;
  return (error) => {
    try {
      Promise.resolve(onError(error)).catch(log);
    } catch (thrown) {
      log(thrown);
    }
  };
}

export function noop(): void {}

/** The promise still rejects for whoever awaits it, but one left unawaited ends no process. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(noop);
  return promise;
}

/** `denied`: someone said no. `expired`: nobody answered in time. `cancelled`: it was withdrawn, or its agent stopped. `policy`: a rule or the mode. */
export type DenialReason = "denied" | "expired" | "cancelled" | "policy";
