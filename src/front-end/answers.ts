// What the person who chats may answer: they allow or deny what they were shown.
import type { Answer, InboxRequest } from "../mailbox/request-schema.ts";
import { CLIENT_OUTPUT, CLIENT_TOOL } from "../util/chat-marks.ts";
import { SealboxError } from "../util/errors.ts";
import { canonicalJson, exceedsBytes, isRecord } from "../util/json.ts";
import { MAIL_BYTES } from "../util/limits.ts";
import { clip } from "../util/text.ts";
import { budgetAskedAbout } from "../views/budget.ts";
import { readReply } from "../views/reply.ts";

/** Whether the runtime itself asks whoever runs it: to raise a budget, or to let an agent leave its record. */
export function isForHost(request: InboxRequest): boolean {
  const diverged = request.asked_by === "force" && isRecord(request.data) && "diverged" in request.data;
  return diverged || budgetAskedAbout(request) !== undefined;
}

/** The call that a request stands for, if it is one of a tool that the front end runs. */
export function clientCallOf({ kind, data }: InboxRequest): { name: string; input: unknown } | undefined {
  const call = kind === "question" && isRecord(data) ? data[CLIENT_TOOL] : undefined;
  return isRecord(call) && typeof call.name === "string" ? { name: call.name, input: call.input } : undefined;
}

/** What such a tool gave, as the answer to its request. An output that no answer can hold is the call's error. */
export function outputAnswer(output: unknown, error: string | undefined): Answer {
  const json = JSON.stringify(output) ?? "null";
  if (error === undefined && !exceedsBytes(JSON.stringify(json), MAIL_BYTES - 100))
    return { behavior: "allow", answers: { [CLIENT_OUTPUT]: json } };
  return {
    behavior: "deny",
    message:
      clip(error ?? "The tool ran, and its output is too large to pass on.", 2000) || "The tool failed.",
  };
}

/** The request without what the person cannot choose. A rule to save would also name the host's folders. */
export function shownRequest({ saves: _, ...request }: InboxRequest, editable: boolean): InboxRequest {
  if (request.kind !== "approval") return request;
  const choices = editable ? ["allow", "edit", "deny"] : ["allow", "deny"];
  return { ...request, options: request.options.filter((option) => choices.includes(option)) };
}

/** The answer that a yes or a no with a comment gives. For a question the comment is the answer, and a plan's may name a mode. */
export function verdictAnswer(request: InboxRequest, approved: boolean, comment: string | undefined): Answer {
  const behavior = approved ? "allow" : "deny";
  if (!comment?.trim()) return { behavior };
  const typed =
    approved && (request.questions || request.options.includes(comment)) && request.kind !== "approval";
  return (typed && readReply(request, comment)) || { behavior, message: comment };
}

type Fields = Readonly<Record<string, unknown>>;

/** Any field that is not named here is refused, and so is one that answers gain later. */
function keepsToShown(request: InboxRequest, field: string, value: unknown): boolean {
  switch (field) {
    case "behavior":
    case "message":
    case "answers":
      return true;
    case "mode":
      return request.options.includes(value as string);
    case "path":
      return value === request.path;
    case "writable":
      return value === false || value === request.writable;
    default:
      return false;
  }
}

/**
 * The answer to hand to the inbox, which checks the rest. Throws `forbidden` for one that goes beyond what was shown.
 * An `updatedInput` that only repeats the input is no edit.
 */
export async function limitedAnswer(
  request: InboxRequest,
  { updatedInput, ...answer }: Fields,
  mayEdit: (updatedInput: unknown) => Promise<boolean>,
): Promise<Answer> {
  const beyond = Object.keys(answer).find((field) => !keepsToShown(request, field, answer[field]));
  if (beyond !== undefined)
    throw new SealboxError(
      "forbidden",
      `An answer from here cannot set "${clip(beyond, 40)}" that way. Allow or deny the request as it is shown.`,
    );
  // It reaches the model as a mail does.
  if (exceedsBytes(JSON.stringify(answer), MAIL_BYTES))
    throw new SealboxError("invalid", `The answer is over ${MAIL_BYTES} bytes. Say less.`);
  if (updatedInput === undefined || canonicalJson(updatedInput) === canonicalJson(request.input))
    return answer as Answer;
  if (request.kind === "approval" && (await mayEdit(updatedInput)))
    return { ...answer, updatedInput } as Answer;
  throw new SealboxError("forbidden", "That edit is not allowed. Allow or deny the request as it is shown.");
}
