import type { ErrorInfo } from "../mailbox/record-schema.ts";
import { messageOf } from "../util/errors.ts";
import { defined } from "../util/json.ts";
import { maskerOf } from "../util/sent-secrets.ts";
import { clip } from "../util/text.ts";

const MAX_ERRORS = 10;
const MAX_MESSAGE_LENGTH = 2000;
/** Ten errors with a message and a stack of this length still fit in one entry of the record. */
const MAX_RECORDED_LENGTH = 12_000;

/** A stack begins with the message, which a redactor should have to find only once. */
function framesOf(stack: unknown, message: string): string | undefined {
  if (typeof stack !== "string") return undefined;
  const frames = stack.replace(message, "").match(/^ {4}at .*/gm);
  return frames ? clip(frames.map((frame) => frame.trim()).join("\n"), MAX_RECORDED_LENGTH) : undefined;
}

const textOr = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

/**
 * What was thrown and then its causes, each once: an error's `cause`, and the `errors` of an `AggregateError`.
 * A cause without a message is data, such as a response, and is left out. The messages are masked. It never throws.
 */
export function errorChain(thrown: unknown): ErrorInfo[] {
  const chain: ErrorInfo[] = [];
  const seen = new Set<unknown>();
  const visit = (error: unknown): void => {
    if (seen.has(error) || chain.length >= MAX_ERRORS) return;
    seen.add(error);
    const { name, message, code, stack, cause, errors } = Object(error) as Record<string, unknown>;
    const text = textOr(error) ?? textOr(message) ?? (chain.length === 0 ? messageOf(error) : undefined);
    if (text === undefined) return;
    chain.push(
      defined({
        name: textOr(name) ?? "Error",
        message: clip(maskerOf(error)(text), MAX_RECORDED_LENGTH),
        code: Number.isFinite(code) ? (code as number) : textOr(code),
        stack: framesOf(stack, text),
      }),
    );
    visit(cause);
    if (Array.isArray(errors)) for (const each of errors.slice(0, MAX_ERRORS)) visit(each);
  };
  try {
    visit(thrown);
  } catch {
    // A getter threw. What was read before it stands.
  }
  return chain.length > 0 ? chain : [{ name: "Error", message: messageOf(thrown) }];
}

/** The causes in a chain as any client may see them: short, and without stacks. `undefined` if there is none. */
export function causesOf(chain: readonly ErrorInfo[] | undefined): ErrorInfo[] | undefined {
  if (!chain || chain.length < 2) return undefined;
  return chain.slice(1, MAX_ERRORS).map(({ name, message, code }) =>
    defined({
      name: clip(name, 200),
      message: clip(message, MAX_MESSAGE_LENGTH),
      code: typeof code === "string" ? clip(code, 200) : code,
    }),
  );
}
