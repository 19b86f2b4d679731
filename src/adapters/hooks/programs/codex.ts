import { type Fields, isGate, type Program, remark } from "./types.ts";

/**
 * Codex takes a reply with a field that it does not support for a failed hook, and goes on with the call.
 * So before a tool it is only ever told `deny`, and at a prompt only `allow` or `deny`, with nothing beside them.
 */
export const codex: Program = {
  title: "Codex",
  setup:
    "Merge this into ~/.codex/hooks.json, and trust the hooks with /hooks in Codex. It skips them until then.",
  unhooked: [
    "what its model types into a program that is already running",
    "which shell its model picks for a command",
    "its web search",
    "the commands that you type after !",
  ],
  events: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    PreToolUse: "tool",
    PermissionRequest: "permission",
    PostToolUse: "tool_done",
    SubagentStart: "subagent_start",
    SubagentStop: "subagent_stop",
    Stop: "stop",
    Interrupt: "interrupt",
    SessionEnd: "end",
  },
  defaultWaitMs: 9 * 60_000,
  settings(kind, timeoutMs) {
    if (isGate(kind)) return { timeout: Math.ceil(timeoutMs / 1000) };
    // Codex gives these a second by default, in which Node may not start, and three at most.
    return kind === "end" || kind === "interrupt" ? { timeout: 3 } : {};
  },
  reply(hookEventName, kind, outcome) {
    const specific = (fields: Fields): Fields => ({ hookSpecificOutput: { hookEventName, ...fields } });
    if (kind === "tool" && "why" in outcome)
      return specific({ permissionDecision: "deny", permissionDecisionReason: outcome.why });
    if (kind === "permission" && outcome.decision === "allow")
      return specific({ decision: { behavior: "allow" } });
    if (kind === "permission" && outcome.decision === "deny")
      return specific({ decision: { behavior: "deny", message: outcome.why } });
    return remark(hookEventName, outcome);
  },
};
