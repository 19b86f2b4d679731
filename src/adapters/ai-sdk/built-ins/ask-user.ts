import type { Tool } from "ai";
import * as z from "zod/mini";
import { SealboxError } from "../../../index.ts";
import { withAttachments } from "../../../util/attachment-text.ts";
import { outputWithFiles } from "./attached-files.ts";
import { placeholderExecute, type ToolCallContext } from "./built-in.ts";

interface Input {
  question: string;
  options?: string[] | undefined;
}

const DESCRIPTION =
  "Ask the user one question and wait for the answer. Use it when you cannot go on without them.";

/**
 * A tool for `withContext` that puts the model's question in the inbox, under the id `answer`, and returns
 * the answer as text. The model also gets the images and small text files that came with it. A denial, or expiry after `timeoutMs`, is the tool's error.
 */
export function askUserTool({
  description = DESCRIPTION,
  timeoutMs,
}: {
  /** Tells the model when to use it. Default: a sentence that says it asks the user. */
  readonly description?: string | undefined;
  /** How long a question waits for its answer, after which the call fails. Default: no limit. */
  readonly timeoutMs?: number | undefined;
} = {}): Tool<Input, string> {
  const run = async (
    { question, options }: Input,
    { ctx, callId, signal }: ToolCallContext,
  ): Promise<string> => {
    const offered = options?.length ? [...new Set(options)].map((label) => ({ label })) : undefined;
    const answer = await ctx.request({
      kind: "question",
      questions: [{ id: "answer", text: question, options: offered, allow_text: true }],
      data: { call_id: callId },
      timeoutMs,
      signal,
    });
    if (answer.behavior === "deny")
      throw new SealboxError("permission_denied", withAttachments(answer.message, answer.attachments));
    const text = String(answer.answers.answer);
    return withAttachments(
      answer.message ? `${text}\n\nThe user added: ${answer.message}` : text,
      answer.attachments,
    );
  };
  return {
    description,
    inputSchema: z.object({
      question: z.string().check(z.minLength(1)),
      options: z
        .optional(z.array(z.string().check(z.minLength(1))))
        .check(z.describe("Likely answers. The user may give another.")),
    }),
    execute: placeholderExecute("askUserTool", { run, toModelOutput: outputWithFiles }),
  };
}
