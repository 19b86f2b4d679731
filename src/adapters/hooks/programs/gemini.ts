import { type Program, remark } from "./types.ts";

/**
 * Gemini CLI has no event for its own prompt. Its source knows a decision `ask`, which would also replace a
 * denial by its own policy with a prompt, so what is undecided is denied.
 */
export const gemini: Program = {
  title: "Gemini CLI",
  setup:
    "Merge this into ~/.gemini/settings.json. An allow from the inbox does not skip Gemini CLI's own prompt.",
  events: {
    SessionStart: "start",
    BeforeAgent: "prompt",
    BeforeTool: "tool",
    AfterTool: "tool_done",
    AfterAgent: "stop",
    SessionEnd: "end",
  },
  defaultWaitMs: 45_000,
  gateSettings: (timeoutMs) => ({ timeout: timeoutMs }),
  reply(name, kind, outcome) {
    if (kind !== "tool" || !("why" in outcome)) return remark(name, outcome);
    const stop = outcome.decision === "deny" && outcome.stop;
    return {
      decision: "deny",
      reason: outcome.why,
      ...(stop && { continue: false, stopReason: outcome.why }),
    };
  },
};
