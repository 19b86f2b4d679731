import { type Fields, type HookOutcome, isGate, type Program, remark } from "./types.ts";

function beforeTool(hookEventName: string, outcome: HookOutcome): Fields | undefined {
  if (!("why" in outcome)) return undefined;
  const denied = outcome.decision === "deny";
  const permissionDecision = denied ? "deny" : "ask";
  return {
    ...(denied && outcome.stop && { continue: false, stopReason: outcome.why }),
    hookSpecificOutput: { hookEventName, permissionDecision, permissionDecisionReason: outcome.why },
  };
}

function atPrompt(hookEventName: string, outcome: HookOutcome): Fields | undefined {
  const answer = (decision: Fields): Fields => ({ hookSpecificOutput: { hookEventName, decision } });
  if (outcome.decision === "deny")
    return answer({ behavior: "deny", message: outcome.why, interrupt: outcome.stop });
  if (outcome.decision !== "allow") return remark(hookEventName, outcome);
  const { updatedInput, updatedPermissions } = outcome;
  return answer({ behavior: "allow", updatedInput, updatedPermissions });
}

export const claude: Program = {
  title: "Claude Code",
  setup: "Merge this into ~/.claude/settings.json.",
  unhooked: ["the files that CLAUDE.md imports"],
  events: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    PreToolUse: "tool",
    PermissionRequest: "permission",
    PostToolUse: "tool_done",
    PostToolUseFailure: "tool_failed",
    SubagentStart: "subagent_start",
    SubagentStop: "subagent_stop",
    Stop: "stop",
    StopFailure: "stop_failed",
    Interrupt: "interrupt",
    SessionEnd: "end",
  },
  defaultWaitMs: 9 * 60_000,
  settings: (kind, timeoutMs) => ({
    ...(isGate(kind) && { timeout: Math.ceil(timeoutMs / 1000) }),
    ...(kind === "tool" && { onFailure: "block" }),
  }),
  reply: (name, kind, outcome) =>
    (kind === "tool" ? beforeTool : kind === "permission" ? atPrompt : remark)(name, outcome),
};
