import { isDeepStrictEqual } from "node:util";
import { ToolInputParsingException } from "@langchain/core/tools";
import type { SealboxError } from "../../index.ts";
import { isDenial, startUnlessDenied } from "../denial.ts";
import { parseJsonOrText } from "../json.ts";
import { confirmRepeat, confirmStart } from "../repeats.ts";
import type { ExternalToolOptions } from "../running-tool.ts";
import { touchesOf } from "../touches.ts";
import type { Approval, RunningTool, Scope, ToolCall } from "./scope.ts";

/** Under `wrapToolCall` middleware, this is the one class of error that `createAgent` gives to the model. */
class ToolDenial extends ToolInputParsingException {
  readonly code = "permission_denied";

  constructor(cause: SealboxError) {
    super(cause.message);
    this.cause = cause;
    // The model is shown the stack.
    this.stack = cause.message;
  }
}

/** Gives the recorded error of a tool the class that decides whether the model is told of it. */
export function restoreToolError(copy: Error): Error {
  if (isDenial(copy.cause)) return new ToolDenial(copy.cause);
  const misfit = copy.message.startsWith("Received tool input did not match");
  return misfit ? Object.setPrototypeOf(copy, ToolInputParsingException.prototype) : copy;
}

/** The denial inside LangChain's wrappers, or else the error as it is. */
export function unwrapDenial(error: unknown): unknown {
  const seen = new Set<unknown>();
  for (let inner = error; inner instanceof Error && !seen.has(inner); ) {
    if (inner instanceof ToolDenial) return inner.cause;
    if (!("~brand" in inner)) break;
    seen.add(inner);
    inner = "toolError" in inner ? inner.toolError : inner.cause;
  }
  return error;
}

/** Uses up an approval of the call. One that has a call id keeps it, for retries within the same task. */
function consumeApproval({ approved }: Scope, call: ToolCall, key: string): Approval | undefined {
  const all = Object.values(approved);
  const used = call.callId === undefined ? undefined : all.find(({ usedBy }) => usedBy === key);
  if (used) return used;
  const approval = all.find(
    ({ name, input, callId, usedBy }) =>
      usedBy === undefined &&
      name === call.name &&
      // An edit passes through the tool's schema, which may change it.
      (callId === undefined
        ? isDeepStrictEqual(parseJsonOrText(JSON.stringify(input)), call.input)
        : callId === call.callId),
  );
  if (approval) approval.usedBy = key;
  return approval;
}

/**
 * Asks a person before a call runs that had begun before a restart. With a `key`, the journal tells whether it had.
 * Without one, it always asks.
 */
export async function confirmToolStart(
  { ctx }: Scope,
  { name, input }: ToolCall,
  key?: string,
): Promise<void> {
  const call = { tool: name, input, touches: touchesOf(name, input) };
  try {
    await (key === undefined ? confirmRepeat(ctx, call) : confirmStart(ctx, key, call));
  } catch (error) {
    throw isDenial(error) ? new ToolDenial(error) : error;
  }
}

/** Reports the start of a call, or throws if a deny rule objects. */
export function startToolCall(scope: Scope, call: ToolCall, key: string): RunningTool {
  const { name, callId, input } = call;
  const approval = consumeApproval(scope, call, key);
  const start = (options: ExternalToolOptions): RunningTool => {
    const known = { name, callId, askedAs: approval?.askedAs, note: approval?.note };
    const { complete, start } = scope.ctx.external.tool(name, { callId, askedAs: known.askedAs, ...options });
    return { ...known, start, complete };
  };
  try {
    return startUnlessDenied(start, { input, touches: touchesOf(name, input) }, approval !== undefined);
  } catch (error) {
    throw isDenial(error) ? new ToolDenial(error) : error;
  }
}
