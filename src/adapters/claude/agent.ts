import type { Options, SDKMessage, SDKResultMessage } from "@anthropic-ai/claude-agent-sdk";
import { type AgentBody, SealboxError } from "../../index.ts";
import { promptOf } from "../prompt.ts";
import { GO_ON, ProgramRecord } from "../restarts.ts";
import { QueryRun } from "./query-run.ts";

/** Options of `query` that the adapter sets itself, because the runtime decides permissions and aborts. */
const RESERVED_OPTIONS = [
  "abortController",
  "canUseTool",
  "permissionPromptToolName",
  "permissionPrompts",
] as const;

/** The options that chose the first session, and must not apply when that one is resumed. */
const NO_OTHER_SESSION = {
  continue: undefined,
  forkSession: undefined,
  resumeSessionAt: undefined,
  sessionId: undefined,
};

/** The options of the SDK's `query`, less those that decide permissions or abort. */
export interface ClaudeAgentOptions
  extends Omit<Options, (typeof RESERVED_OPTIONS)[number] | "permissionMode"> {
  /** With `plan`, Claude must first have a plan approved. To ask less, give the agent a policy. Default `default`. */
  readonly permissionMode?: "default" | "plan" | undefined;
  /** Sees each of the SDK's messages. If it throws, the agent fails. */
  readonly onMessage?: ((message: SDKMessage) => void) | undefined;
}

function answerOf(result: SDKResultMessage | undefined): string {
  if (result?.subtype === "success" && !result.is_error) return result.result;
  const cause = !result
    ? "it exited without a result. Pass the stderr option to see why."
    : result.subtype === "success"
      ? result.result
      : `${result.subtype}. ${result.errors.join(" ")}`;
  throw new SealboxError("agent_failed", `Claude did not finish: ${cause}`, { cause: result });
}

/**
 * An agent body that runs one query of the Claude Agent SDK. Its input is the prompt, and its value is
 * Claude's last answer once every sub-agent is done. Tools pass the agent's policy, and questions and
 * plans go to the inbox. After a cancel or a spent budget no further model call starts.
 * A result that is an error fails it with `agent_failed`. After a restart it resumes Claude's session, and asks
 * before it repeats a tool.
 */
export function claudeAgent(options: ClaudeAgentOptions = {}): AgentBody<string> {
  const { onMessage = () => {}, ...rest } = options;
  const reserved = RESERVED_OPTIONS.find((name) => (options as Options)[name] !== undefined);
  if (reserved) {
    throw new SealboxError(
      "invalid",
      `claudeAgent takes no ${reserved}. Use the agent's policy, the inbox and cancel.`,
    );
  }
  if (![undefined, "default", "plan"].includes(options.permissionMode)) {
    throw new SealboxError(
      "invalid",
      `claudeAgent takes the permissionMode "default" or "plan", not "${options.permissionMode}". To ask less, give the agent a policy.`,
    );
  }
  return async (ctx) => {
    const prompt = promptOf(ctx);
    ctx.signal.throwIfAborted();
    const record = new ProgramRecord(ctx);
    return record.answer(prompt, async () => {
      const resume = record.session;
      if (resume !== undefined) {
        const resuming = { ...rest, ...NO_OTHER_SESSION, resume };
        const run = new QueryRun(ctx, `${prompt}\n\n${GO_ON}`, resuming, record);
        record.resumed = true;
        const result = await run
          .readToEnd(onMessage)
          .catch((error) => (run.opened ? Promise.reject(error) : undefined));
        // Claude keeps a session on the machine that ran it, unless it has a `sessionStore`.
        if (run.opened) return answerOf(result);
        ctx.signal.throwIfAborted();
        record.resumed = false;
      }
      return answerOf(await new QueryRun(ctx, prompt, rest, record).readToEnd(onMessage));
    });
  };
}
