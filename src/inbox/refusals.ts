import type { InboxRequest } from "../mailbox/request-schema.ts";
import { typeOf } from "../util/arguments.ts";
import { withAttachments } from "../util/attachment-text.ts";
import { SealboxError } from "../util/errors.ts";
import { decidedBy } from "../views/terms.ts";
import type { AnswerResult, Denial } from "./types.ts";

type Refusal = Extract<AnswerResult, { ok: false }>;

export const EXPIRED = "The request expired before anyone answered it.";

export function refusal(reason: Refusal["reason"], message: string, request?: InboxRequest): Refusal {
  return { ok: false, reason, message, ...(request && { request }) };
}

/** The result of answering a request that is not pending, or does not exist. */
export function lateAnswer(id: string, request: InboxRequest | undefined): Refusal {
  if (typeof id !== "string")
    return refusal(
      "unknown",
      `A request's id is a string, and not ${typeOf(id)}. List the inbox to see the ids.`,
    );
  if (!request) return refusal("unknown", `There is no request "${id}". List the inbox to see the ids.`);
  if (request.status === "expired")
    return refusal("expired", `Request "${id}" expired before it was answered.`, request);
  if (request.status === "cancelled") {
    return refusal("cancelled", `Request "${id}" was cancelled. ${request.reason ?? ""}`.trim(), request);
  }
  const how = request.answer ? (request.answer.behavior === "allow" ? "allowed" : "denied") : "dismissed";
  const by = decidedBy(request);
  return refusal("already_resolved", `Request "${id}" was already ${how}${by ? ` by ${by}` : ""}.`, request);
}

/** What the asker is told of a settled request that was not allowed. */
export function denialOf({ status, answer, reason }: InboxRequest): Denial {
  const message =
    status === "expired"
      ? EXPIRED
      : status === "cancelled"
        ? `The request was cancelled. ${reason ?? ""}`.trim()
        : answer?.message || "The request was denied.";
  const why = status === "expired" || status === "cancelled" ? status : "denied";
  return {
    behavior: "deny",
    reason: why,
    message,
    ...(answer?.attachments && { attachments: answer.attachments }),
  };
}

/** A denial for a caller that can only throw. */
export function denialError(
  { reason, message, attachments }: Omit<Denial, "behavior">,
  cause?: unknown,
): SealboxError {
  const options = cause === undefined ? undefined : { cause };
  return Object.assign(
    new SealboxError("permission_denied", withAttachments(message, attachments), options),
    { reason },
  );
}
