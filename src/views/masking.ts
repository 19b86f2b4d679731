// What the log and every client get of a call, a rule or a message that holds a secret.
import type { Coverage } from "../mailbox/request-schema.ts";
import type { Message } from "../mailbox/schema.ts";
import { maskCallText, parseJson } from "../util/call-text.ts";
import { canonicalJson } from "../util/json.ts";
import { maskText } from "../util/mask-text.ts";
import { type MaskOptions, maskValue } from "../util/mask-value.ts";

/** A call's input, or any other JSON that someone decides on. */
export function maskInput<T>(input: T, onMask?: MaskOptions["onMask"]): T {
  return maskValue(input, { text: maskCallText, ...(onMask && { onMask }) });
}

/** A `literal` is a shell line, a path, or the JSON of a whole input. */
function maskLiteral(literal: string): string {
  const input = parseJson(literal);
  if (input === undefined) return maskCallText(literal);
  const masked = maskInput(input);
  return masked === input ? literal : canonicalJson(masked);
}

/** A remembered rule, or what a request would save as one. The rule that judges calls is the unmasked one. */
export function maskRule<R extends Coverage>(rule: R): R {
  const { literal, ...rest } = rule;
  const [masked, maskedLiteral] = [maskInput(rest), literal && maskLiteral(literal)];
  if (masked === rest && maskedLiteral === literal) return rule;
  return { ...rule, ...masked, ...(literal && { literal: maskedLiteral }) };
}

function maskField<M extends Message>(message: M, field: keyof M, text: string | undefined): M {
  const masked = text && maskText(text);
  return masked === text ? message : { ...message, [field]: masked };
}

/** Masks the texts in which a message tells of an agent's state. Requests and rules are masked by the inbox. */
export function maskMessage(message: Message): Message {
  switch (message.kind) {
    case "progress":
      return maskField(message, "status", message.status);
    case "completed":
      return maskField(message, "summary", message.summary);
    case "child_spawned":
      return maskField(message, "label", message.label);
    case "cancelled":
      return maskField(message, "reason", message.reason);
    case "failed":
    case "interrupted":
    case "tool_call_denied":
    case "work_state":
      return maskValue(message);
    default:
      return message;
  }
}
