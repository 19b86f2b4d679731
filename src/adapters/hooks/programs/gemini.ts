import { isGate, type Program, remark } from "./types.ts";

/**
 * Gemini CLI has no event for its own prompt. Its source knows a decision `ask`, which would also replace a
 * denial by its own policy with a prompt, so what is undecided is denied.
 */
export const gemini: Program = {
  title: "Gemini CLI",
  setup: `Save this as ~/.gemini/extensions/sealbox/hooks/hooks.json, and {"name":"sealbox","version":"1.0.0"} as ~/.gemini/extensions/sealbox/gemini-extension.json. In settings.json the hooks would be off, without a word, in a folder that is not trusted. An allow from the inbox does not skip Gemini CLI's own prompt.`,
  unhooked: [
    "the commands that you type after !",
    "the files that GEMINI.md or a custom command includes",
    "which folder a relative path starts in, with an IDE connected or several folders in the workspace",
  ],
  events: {
    SessionStart: "start",
    BeforeAgent: "prompt",
    BeforeTool: "tool",
    AfterTool: "tool_done",
    AfterAgent: "stop",
    SessionEnd: "end",
  },
  defaultWaitMs: 45_000,
  settings: (kind, timeout) => (isGate(kind) ? { timeout } : {}),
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
