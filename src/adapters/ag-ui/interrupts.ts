import type { Interrupt } from "@ag-ui/core";
import { verdictAnswer } from "../../front-end/answers.ts";
import type { Ask } from "../../front-end/items.ts";
import type { InboxRequest, Question } from "../../mailbox/request-schema.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined, isRecord } from "../../util/json.ts";
import { takesText } from "../../views/requests.ts";

type Schema = Record<string, unknown>;

function questionSchema(question: Question): Schema {
  const labels = question.options?.map(({ label }) => label);
  const one = { type: "string", ...(takesText(question) ? { examples: labels } : { enum: labels }) };
  return { title: question.text, ...(question.multi ? { type: "array", items: one } : one) };
}

/** The fields of an answer that this request offers. */
function fieldsOf({ kind, options, questions = [] }: InboxRequest): Record<string, Schema | undefined> {
  const oneOf = (values: readonly string[]): Schema | undefined =>
    values.length > 0 ? { type: "string", enum: values } : undefined;
  switch (kind) {
    case "approval":
      return { updatedInput: options.includes("edit") ? {} : undefined };
    case "question": {
      const properties = Object.fromEntries(questions.map((each) => [each.id, questionSchema(each)]));
      const required = questions.filter(({ initial }) => initial === undefined).map(({ id }) => id);
      return { answers: { type: "object", properties, required } };
    }
    case "plan":
      return { mode: oneOf(options) };
    default:
      return {};
  }
}

export function interruptOf({ id, request }: Ask, subagentRunId: string | undefined): Interrupt {
  const properties = {
    behavior: { type: "string", enum: ["allow", "deny"] },
    message: { type: "string" },
    ...fieldsOf(request),
  };
  return defined({
    id: request.id,
    reason: request.kind,
    message: request.title,
    toolCallId: id,
    subagentRunId,
    expiresAt:
      request.expires_at === undefined ? undefined : (new Date(request.expires_at).toJSON() ?? undefined),
    responseSchema: { type: "object", properties, required: ["behavior"] },
    metadata: { request },
  });
}

/** The answer that an entry of `resume` gives. The conversation and the inbox check it. */
export function answerOf(
  request: InboxRequest,
  { status, payload }: { status: string; payload?: unknown },
): Readonly<Record<string, unknown>> {
  if (status === "cancelled") return { behavior: "deny" };
  if (isRecord(payload) && "behavior" in payload) return payload;
  const { approved, reason, ...more } = isRecord(payload)
    ? payload
    : { approved: payload, reason: undefined };
  // Another field may be an edit, and the call must not run without it.
  if (typeof approved === "boolean" && Object.keys(more).length === 0 && typeof (reason ?? "") === "string")
    return verdictAnswer(request, approved, (reason ?? "") as string);
  throw new SealboxError(
    "invalid",
    `The payload for interrupt "${request.id}" is no answer. Send what its responseSchema describes, such as { "behavior": "allow" }, or { "approved": true }.`,
  );
}
