import type { Runner } from "@openai/agents";
import { watchModels } from "./model-calls.ts";
import { activeScope } from "./scope.ts";
import { keyOf } from "./tool-calls.ts";
import { interceptToolCall, succeeded } from "./tools.ts";

const hooked = new WeakSet<Runner>();

/** Follows tool calls and handoffs. The listeners do nothing for a run outside `runAgent`. */
export function installHooks(runner: Runner): void {
  if (hooked.has(runner)) return;
  hooked.add(runner);
  runner.on("agent_handoff", (_context, _from, to) => {
    const scope = activeScope();
    if (!scope) return;
    scope.agent = to;
    watchModels(runner, to);
    if (!scope.replaying) scope.ctx.progress(`Handed off to ${to.name}`);
  });
  runner.on("agent_tool_start", (_context, _agent, tool, { toolCall }) => {
    const scope = activeScope();
    scope?.signal.throwIfAborted();
    if (scope) interceptToolCall(scope, tool, toolCall);
  });
  runner.on("agent_tool_end", (_context, _agent, _tool, result, { toolCall }) => {
    const [tools, key] = [activeScope()?.tools, keyOf(toolCall)];
    tools?.get(key)?.complete(succeeded(result), {
      result: toolCall.type === "computer_call" ? undefined : result,
    });
    tools?.delete(key);
  });
}
