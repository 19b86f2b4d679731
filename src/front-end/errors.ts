// The person who chats never reads an error of a provider, a tool, an agent or the host.
import type { Message } from "../mailbox/schema.ts";
import type { Audience } from "../server/failures.ts";
import { errorIdIn, withErrorId } from "../util/error-ids.ts";
import { type ErrorCode, SealboxError } from "../util/errors.ts";
import { formatCauses, formatError } from "../views/errors.ts";

/** Its message is a plain sentence with an id, under which the host already has the detail. */
export class ReportedError extends SealboxError {}

/** The codes of what is wrong with the caller's own request. */
const CALLERS_OWN: readonly ErrorCode[] = ["invalid", "too_large", "not_found", "forbidden", "unauthorized"];

export const PEOPLE_WHO_CHAT: Audience = {
  mayRead: (error) => error instanceof ReportedError || CALLERS_OWN.includes(error.code),
  sentenceFor: (code) =>
    code === "agent_ended" || code === "closed"
      ? "This conversation has ended. Start a new one."
      : "Something went wrong. Try again later.",
};

/** Gives the host an error from the log, and gives back its id. `id` is one that the person has been told already. */
export type ReportLogged = (code: ErrorCode, detail: string, id?: string) => string;

/** A message of the log without any text that may quote an error. A parent's error, for one, is the reason for what stops below it. */
export function withoutErrors(message: Message, report: ReportLogged): Message {
  switch (message.kind) {
    case "failed": {
      const detail = [
        `Agent "${message.agent_id}" failed: ${message.error}`,
        ...formatCauses(message.causes),
      ];
      const error = withErrorId("The agent failed.", report("agent_failed", detail.join("; ")));
      return { ...message, error, causes: undefined };
    }
    case "tool_call_completed": {
      if (message.ok) return message;
      const why = message.error?.map(formatError).join("; caused by: ") ?? "its error was not recorded";
      const id = report(
        "tool_failed",
        `Tool "${message.tool_name}" of agent "${message.agent_id}" failed: ${why}`,
      );
      return { ...message, error: [{ name: "Error", message: withErrorId("The call failed.", id) }] };
    }
    case "tool_call_denied":
      return { ...message, why: "The call is not allowed." };
    case "cancelled":
    case "request_settled":
      return { ...message, reason: undefined };
    case "interrupted":
      return { ...message, reason: "" };
    case "request_opened": {
      // A `chatAgent` replies to a failed turn with an id, and leaves the detail in a notification.
      const { kind, title, body } = message.request;
      const id = kind === "notification" ? errorIdIn(title) : undefined;
      if (id) report("agent_failed", `${title}: ${body}`, id);
      return message;
    }
    default:
      return message;
  }
}
