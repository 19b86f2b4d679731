import type { Envelope } from "../../mailbox/schema.ts";
import { subjectOf } from "../../mailbox/subject.ts";
import { describeAttachment, withAttachments } from "../../util/attachment-text.ts";
import { clip, plainLine, visibleLine } from "../../util/text.ts";
import { formatCauses } from "../../views/errors.ts";
import { fateOf } from "../../views/format.ts";
import { grantsOf } from "../../views/grants.ts";
import type { Views } from "../../views/views.ts";
import { recordedText } from "./recorded.ts";

type Seen = Pick<Views, "tree"> & { readonly requests: Pick<Views["requests"], "get"> };

function eventText({ message }: Envelope, { requests }: Seen, tools: boolean): string | undefined {
  const withDetail = (detail: string | undefined): string => `${message.kind}${detail ? `: ${detail}` : ""}`;
  switch (message.kind) {
    case "started":
      return "started";
    case "progress":
      return message.status;
    case "tool_call_started":
      return tools ? `calls ${message.tool_name}` : undefined;
    case "tool_call_completed":
      return message.ok ? undefined : `${message.tool_name} failed`;
    case "tool_call_denied":
      return `${message.tool_name} denied (${message.why})`;
    case "completed":
      return withDetail(message.summary);
    case "failed":
      return withDetail([message.error, ...formatCauses(message.causes)].join("; "));
    case "cancelled":
    case "interrupted":
      return withDetail(message.reason);
    case "attached":
      return `attaches ${describeAttachment(message.attachment)}`;
    case "mail_sent":
      return `mail from ${message.from}: ${withAttachments(message.text, message.attachments)}`;
    case "event_posted":
      return `event "${message.topic}" posted`;
    case "event_taken":
      return `takes the event "${message.topic}"`;
    case "event_set_aside":
      return `sets aside an event "${message.topic}": ${message.why}`;
    case "mail_cancelled":
      return `mail ${message.mail_id} is cancelled`;
    case "mail_replied":
      return `replies: ${withAttachments(message.text, message.attachments)}`;
    case "request_opened": {
      const { id, kind, title, preview } = message.request;
      return `${kind} ${id}: ${visibleLine(title)}${preview && preview !== title ? ` (${preview})` : ""}`;
    }
    case "request_voted": {
      const { by, changes } = message.vote;
      return `${message.request_id} has an allow from ${by}${changes ? `, who edited it: ${changes.join("; ")}` : ""}`;
    }
    case "request_settled": {
      const request = requests.get(message.request_id);
      return `${message.request_id} ${request ? [fateOf(request), ...grantsOf(request)].join("; ") : message.status}`;
    }
    default:
      return undefined;
  }
}

/** An envelope as one plain line, or nothing for the kinds that are not shown. */
export function lineOf(envelope: Envelope, seen: Seen, tools = true): string | undefined {
  const text = [eventText(envelope, seen, tools), tools && recordedText(envelope.message)]
    .filter(Boolean)
    .join(": ");
  const id = subjectOf(envelope.message) ?? "";
  if (text === "") return undefined;
  return `[${clip(plainLine(seen.tree.get(id)?.label ?? id), 80)}] ${clip(plainLine(text), 400)}`;
}
