// It names no type of the Agent SDK, since `sealbox hook claude` uses it where that is not installed.
import type { Context, Touches } from "../../index.ts";
import { toolNamed } from "../../policy/tool-table.ts";
import { feedbackOf } from "../../util/feedback.ts";
import type { ToolCall } from "./tool-calls.ts";

type Input = Record<string, unknown>;
type Asker = Pick<Context, "permit" | "request">;

interface PermissionDetails {
  readonly signal: AbortSignal;
  readonly toolUseID: string;
  readonly title?: string | undefined;
  readonly description?: string | undefined;
  readonly decisionReason?: string | undefined;
  readonly timeoutMs?: number | undefined;
  readonly touches?: Touches | undefined;
  /** Claude itself wants a person for this call, so it is not taken to be harmless. */
  readonly prompted?: boolean;
}

/** Claude's answer, and for the model what the person said or changed with an allow. */
type Decision = { readonly note?: string | undefined } & (
  | { behavior: "deny"; message: string }
  | {
      behavior: "allow";
      updatedInput: Input;
      updatedPermissions?: { type: "setMode"; mode: "default"; destination: "session" }[];
    }
);

interface ClaudeQuestion {
  readonly question: string;
  readonly header?: string;
  readonly options?: readonly { readonly label: string; readonly description?: string }[];
  readonly multiSelect?: boolean;
}

/** Whether the call touches nothing outside the conversation. */
export function isInternalTool(tool: string, input: Input): boolean {
  // `isolation` makes a worktree, or runs the sub-agent on another machine.
  return toolNamed(tool)?.only === "bookkeeping" && !input.isolation;
}

/**
 * Whether to force a call through `canUseTool`. Otherwise Claude runs what it thinks harmless without asking,
 * past the policy's deny rules. In plan mode Claude decides on edits, since only it knows which file is the plan.
 */
export function mustAsk(call: { readonly permission_mode?: string; readonly tool_name: string }): boolean {
  return !(call.permission_mode === "plan" && toolNamed(call.tool_name)?.path?.access === "write");
}

async function askQuestions(
  ctx: Asker,
  input: Input,
  { signal, timeoutMs }: PermissionDetails,
): Promise<Decision> {
  const asked = input.questions as readonly ClaudeQuestion[];
  const questions = asked.map(({ question, header, options, multiSelect }, i) => ({
    id: `q${i + 1}`,
    text: question,
    header,
    options: options?.map(({ label, description }) => ({ label, description })),
    multi: multiSelect,
    allow_text: true,
  }));
  const answer = await ctx.request({ kind: "question", questions, signal, timeoutMs });
  if (answer.behavior === "deny") return { behavior: "deny", message: answer.message };
  const answers = questions.map(({ id, text }) => [text, [answer.answers[id]].flat().join(", ")]);
  return {
    behavior: "allow",
    updatedInput: { ...input, answers: Object.fromEntries(answers) },
    note: answer.message && `The user added: ${answer.message}`,
  };
}

async function askPlan(
  ctx: Asker,
  input: Input,
  { signal, timeoutMs }: PermissionDetails,
): Promise<Decision> {
  const body = typeof input.plan === "string" ? input.plan : "";
  const title = /^#+ +(.+)/m.exec(body)?.[1] ?? "Claude's plan";
  const answer = await ctx.request({ kind: "plan", title, body, options: ["default"], signal, timeoutMs });
  if (answer.behavior === "deny") return { behavior: "deny", message: answer.message };
  return {
    behavior: "allow",
    updatedInput: input,
    updatedPermissions: [{ type: "setMode", mode: "default", destination: "session" }],
    note: feedbackOf(input, { message: answer.message })?.text,
  };
}

/** Claude's `suggestions` are never applied: they can be far broader than the call, and the policy remembers. */
export async function askPermission(
  ctx: Asker,
  tool: string,
  input: Input,
  details: PermissionDetails,
  call: Pick<ToolCall, "cwd" | "planning"> | undefined,
): Promise<Decision> {
  if (tool === "AskUserQuestion") return askQuestions(ctx, input, details);
  if (tool === "ExitPlanMode") return askPlan(ctx, input, details);
  const { signal, timeoutMs, toolUseID, title, description, decisionReason, touches } = details;
  const internal = isInternalTool(tool, input);
  // A `cd` holds for Claude's later commands, so their relative paths mean other files.
  const cwd = toolNamed(tool)?.lines ? call?.cwd : undefined;
  const permit = await ctx.permit<Input>({
    tool,
    input: cwd === undefined ? input : { ...input, cwd },
    touches,
    title,
    reason: [description, decisionReason].filter(Boolean).join("\n"),
    callId: toolUseID,
    // An allow rule must not let it change things before its plan is approved.
    force: call?.planning && !internal && toolNamed(tool)?.only !== "reads",
    harmless: internal && !details.prompted,
    signal,
    timeoutMs,
  });
  if (permit.behavior === "deny") return { behavior: "deny", message: permit.message };
  const { cwd: allowedCwd, ...rest } = permit.updatedInput;
  if (cwd !== undefined && (allowedCwd ?? cwd) !== cwd) {
    return {
      behavior: "deny",
      message: `The call did not run. The user wants it run in ${allowedCwd}: cd there first.`,
    };
  }
  const updatedInput = cwd === undefined ? permit.updatedInput : rest;
  return { behavior: "allow", updatedInput, note: permit.feedback?.text };
}
