import { type ReportWithId, withErrorId } from "../util/error-ids.ts";
import { type ErrorCode, isSealboxError, type SealboxError } from "../util/errors.ts";

const STATUSES: Partial<Record<ErrorCode, number>> = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  too_large: 413,
  store_failed: 500,
  store_format: 500,
  unreachable: 503,
};

export interface Failure {
  readonly error: { readonly code: ErrorCode; readonly message: string };
}

export type Explain = (error: unknown) => Failure;

/** What the callers of a server may read of its errors. */
export interface Audience {
  mayRead(error: SealboxError): boolean;
  /** What they read in place of any other. */
  sentenceFor(code: ErrorCode): string;
}

/** They read all but an internal fault, whose details may name the server's files. */
export const OPERATORS: Audience = {
  mayRead: ({ code }) => STATUSES[code] !== 500,
  sentenceFor: () => "The server failed. Its own log says why.",
};

/** Turns errors into responses, and reports those that the audience may not read. */
export function explainer(report: ReportWithId, audience: Audience): Explain {
  return (error) => {
    const code = isSealboxError(error) ? error.code : "store_failed";
    if (isSealboxError(error) && audience.mayRead(error)) return { error: { code, message: error.message } };
    return { error: { code, message: withErrorId(audience.sentenceFor(code), report(error)) } };
  };
}

export function statusOf({ error }: Failure): number {
  return STATUSES[error.code] ?? 409;
}

export function respondWith(failure: Failure): Response {
  return Response.json(failure, { status: statusOf(failure) });
}
