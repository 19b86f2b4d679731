import type { Runner } from "@openai/agents";
import { keyOf } from "./calls.ts";
import { admit } from "./deny.ts";
import { activeScope } from "./scope.ts";

/** The SDK turns a tool's error into its result, so only its stock wording tells a failure apart. */
const FAILED = /^(An error occurred while running the tool\.|Tool '.*' timed out after \d+ms\.$|aborted$)/;

const listening = new WeakSet<Runner>();

/** Checks and reports tool calls, and reports handoffs. The listeners do nothing for a run outside `runAgent`. */
export function listen(runner: Runner): void {
  if (listening.has(runner)) return;
  listening.add(runner);
  runner.on("agent_handoff", (_context, _from, to) => {
    const scope = activeScope();
    if (!scope) return;
    scope.agent = to;
    scope.ctx.progress(`Handed off to ${to.name}`);
  });
  runner.on("agent_tool_start", (context, _agent, tool, { toolCall }) => {
    const scope = activeScope();
    if (!scope) return;
    // A throw here keeps the tool from running.
    scope.ctx.signal.throwIfAborted();
    admit(scope, tool, toolCall, context);
  });
  runner.on("agent_tool_end", (_context, _agent, _tool, result, { toolCall }) => {
    const scope = activeScope();
    // A streamed agent tool that stops for an approval ends with no result, and starts again on resume.
    if (!scope || (result === "" && [...scope.nested].some(({ pausedOn }) => pausedOn.length > 0))) return;
    const key = keyOf(toolCall);
    scope.tools.get(key)?.complete(!FAILED.test(result));
    scope.tools.delete(key);
  });
}
