import { isDeepStrictEqual } from "node:util";
import type { Tool } from "ai";
import { type Context, SealboxError } from "../../../index.ts";
import { touchesOf } from "../../touches.ts";
import type { ToolCallContext } from "../built-ins/built-in.ts";
import { parseInput, requireSameInput, toJson } from "./changed-tools.ts";
import type { ExecuteOptions, Origin } from "./types.ts";

export type ToolOptions = Omit<NonNullable<Parameters<Context["tool"]>[3]>, "callId" | "signal">;

export interface NamedTool {
  readonly name: string;
  readonly tool: Tool;
  readonly options: ToolOptions | undefined;
}

async function parseEdit({ name, tool }: NamedTool, edited: unknown): Promise<unknown> {
  const parsed = await parseInput(tool, edited);
  if (parsed.success) return parsed.value;
  throw new SealboxError(
    "invalid",
    `${name} did not run, because its input was edited and no longer fits its schema. Call it again. ${parsed.error.message}`,
  );
}

async function lastOutput(result: unknown, onOutput?: (output: unknown) => void): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>) onOutput?.(last);
  return last;
}

/** Runs the user's `execute` inside `ctx.tool`. `onOutput` gets what a generator yields. */
export async function runWithApproval(
  named: NamedTool,
  input: unknown,
  { ctx, callId, signal, started, tell }: ToolCallContext,
  origin: Origin | undefined,
  execution: ExecuteOptions,
  onOutput?: (output: unknown) => void,
): Promise<unknown> {
  const { name, tool, options } = named;
  const { needsApproval } = tool;
  const shown = origin?.shown ?? toJson(input);
  const needed = typeof needsApproval === "function" ? await needsApproval(input, execution) : needsApproval;
  const run = async (allowed: unknown, abortSignal: AbortSignal): Promise<unknown> => {
    const final = isDeepStrictEqual(allowed, shown)
      ? requireSameInput(name, input, shown)
      : await parseEdit(named, allowed);
    abortSignal.throwIfAborted();
    started();
    return lastOutput(tool.execute?.(final, { ...execution, abortSignal }), onOutput);
  };
  // Format 1 identified a call without its touches, so a call that it stored must be made without them to be found.
  const touches =
    tool.type === "provider" && !origin?.old?.format1
      ? touchesOf(tool.id.replace(/^.*\./, ""), shown)
      : undefined;
  return ctx.tool(name, shown, run, {
    // No edit is offered, since the rules would go on judging the lines and files of the input as it was.
    ...(touches && { touches, options: ["allow", "session", "always", "deny"] }),
    ...options,
    force: needed || options?.force,
    callId,
    signal,
    onFeedback(feedback) {
      tell(feedback.text);
      options?.onFeedback?.(feedback);
    },
  });
}
