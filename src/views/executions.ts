import type { Execution, InboxRequest } from "../mailbox/request-schema.ts";
import type { Message } from "../mailbox/schema.ts";

/** Whether the request's call was allowed, and its agent has yet to report how it went. */
export function isUnfinished({ execution }: InboxRequest): boolean {
  return execution?.status === "pending" || execution?.status === "running";
}

/** How an allowed call stands after a message about it or its agent. `undefined` if that changes nothing. */
export function nextExecution(now: Execution | undefined, message: Message): Execution | undefined {
  const status = now?.status ?? "pending";
  switch (message.kind) {
    case "tool_call_started":
      return { status: "running" };
    case "tool_call_completed":
      // A call that its last check refused also completes, and has still not run.
      return status === "not_run" ? undefined : { status: message.ok ? "succeeded" : "failed" };
    case "tool_call_denied":
      return status === "pending" || status === "running"
        ? { status: "not_run", why: message.why }
        : undefined;
    case "started":
      return status === "running" ? { status: "unknown", why: "Its agent started again." } : undefined;
    case "interrupted":
      return status === "running" ? { status: "unknown", why: "Its agent was interrupted." } : undefined;
    case "completed":
      return afterEnd(status, "Its agent ended first.");
    case "failed":
      return afterEnd(status, `Its agent failed first: ${message.error}`);
    case "cancelled":
      return afterEnd(status, `Its agent was cancelled first${message.reason ? `: ${message.reason}` : "."}`);
    default:
      return undefined;
  }
}

function afterEnd(status: Execution["status"], why: string): Execution {
  return { status: status === "running" ? "unknown" : "not_run", why };
}

/** Only a session's next owner records that the last one died while a call ran. */
export function withoutOwner(request: InboxRequest): InboxRequest {
  return request.execution?.status === "running"
    ? { ...request, execution: { status: "unknown", why: "No process is running its session." } }
    : request;
}
