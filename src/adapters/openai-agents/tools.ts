// How a tool call is checked, reported and recorded. The SDK has a hook for its start, but none that can replace it.

import {
  type AgentOutputItem,
  type FunctionTool,
  invokeFunctionTool,
  type protocol,
  type RunContext,
  type Tool,
} from "@openai/agents";
import { toSmartString } from "@openai/agents/utils";
import { isDenial, startUnlessDenied } from "../denial.ts";
import { confirmRepeat, confirmStart } from "../repeats.ts";
import type { ExternalToolOptions } from "../running-tool.ts";
import { perform } from "./operations.ts";
import { places, type Scope } from "./scope.ts";
import { idOf, inputOf, keyOf, nameOf, touchesOfCall } from "./tool-calls.ts";

type Method = (...args: unknown[]) => Promise<unknown>;
type Invoke = FunctionTool["invoke"];

const EDITS = { create_file: "createFile", update_file: "updateFile", delete_file: "deleteFile" } as const;

/** The SDK turns a tool's error into its result, so only its stock wording tells a failure apart. */
const FAILURE_RESULT =
  /^(An error occurred while running the tool\.|Tool '.*' timed out after \d+ms\.$|aborted$)/;

/**
 * Gives the object other fields until `undo` is called. The SDK calls a tool right after its start hook, with no await
 * between them, so no other call sees these.
 */
function override(owner: object, fields: Record<string, unknown>): () => void {
  let before = Object.keys(fields).map(
    (name) => [name, Object.getOwnPropertyDescriptor(owner, name)] as const,
  );
  const undo = (): void => {
    for (const [name, field] of before) {
      if (field) Object.defineProperty(owner, name, field);
      else Reflect.deleteProperty(owner, name);
    }
    before = [];
  };
  for (const [name, value] of Object.entries(fields))
    Object.defineProperty(owner, name, { value, configurable: true, writable: true });
  // A guardrail may have refused the call.
  queueMicrotask(undo);
  return undo;
}

/** The object whose method runs the call. None if that cannot be replaced. */
function ownerOf(tool: Tool): object | undefined {
  const owner = tool.type === "shell" ? tool.shell : tool.type === "apply_patch" ? tool.editor : tool;
  return tool.type !== "computer" && Object.isExtensible(owner) ? owner : undefined;
}

/** One call of a tool in a run. */
class ToolCall {
  readonly #scope: Scope;
  readonly #call: protocol.ToolCallItem;
  readonly #name: string;
  readonly #askedAs: string | undefined;
  readonly #key: string;

  constructor(scope: Scope, tool: Tool, call: protocol.ToolCallItem) {
    this.#scope = scope;
    this.#call = call;
    this.#name = nameOf(tool, call);
    this.#askedAs = scope.approved.get(keyOf(call));
    this.#key = scope.nextKey("tool", keyOf(call));
    scope.approved.delete(keyOf(call));
  }

  /** Reports its start, or throws if a deny rule objects. */
  start(): ReturnType<Scope["ctx"]["external"]["tool"]> {
    const call = { input: inputOf(this.#call), touches: touchesOfCall(this.#call) };
    return startUnlessDenied((options) => this.#report(options), call, this.#askedAs !== undefined);
  }

  /** Runs it once. With `endsInHook`, the SDK's hook reports the result, as the tool's guardrails leave it. */
  run(execute: () => Promise<unknown>, endsInHook = false): Promise<unknown> {
    const [scope, call] = [this.#scope, this.#call];
    // What a function tool throws ends the run. The others' errors go to the model.
    const stands = (error: unknown): boolean =>
      !scope.signal.aborted && (call.type !== "function_call" || isDenial(error));
    const shown = { tool: this.#name, input: inputOf(call), touches: touchesOfCall(call) };
    const recording = { key: this.#key, stands, confirmRepeat: () => confirmRepeat(scope.ctx, shown) };
    return perform(scope, "tool", recording, async () => {
      await confirmStart(scope.ctx, this.#key, shown);
      const running = this.start();
      try {
        const output = await this.#inside(execute);
        if (endsInHook) scope.tools.set(keyOf(call), running);
        else running.complete(succeeded(toSmartString(output)), { result: toSmartString(output) });
        return output;
      } catch (error) {
        running.complete(false, { error });
        throw error;
      }
    });
  }

  /** An agent tool has no effect of its own, so a replay goes through it, and its run replays what it did. */
  async runAgent(execute: () => Promise<unknown>): Promise<unknown> {
    const [scope, key] = [this.#scope, this.#key];
    const starting = { key, stands: isDenial };
    const continues =
      scope.agentCalls.get(keyOf(this.#call)) ??
      (await perform(scope, "agent call", starting, async () => this.start().start));
    scope.agentCalls.set(keyOf(this.#call), continues);
    const end = (ok: boolean, ending: { result?: string; error?: unknown }): Promise<void> => {
      scope.agentCalls.delete(keyOf(this.#call));
      const complete = async (): Promise<void> => this.#report({ continues }).complete(ok, ending);
      return scope.signal.aborted ? complete() : perform(scope, "agent call end", { key }, complete);
    };
    const output = await this.#inside(execute).catch(async (error: unknown) => {
      await end(false, { error });
      throw error;
    });
    const result = toSmartString(output);
    // One that streams and stops for an approval gives no result, and starts again on resume.
    if (result !== "" || ![...scope.nested].some(({ pausedOn }) => pausedOn.length > 0))
      await end(succeeded(result), { result });
    return output;
  }

  #inside(execute: () => Promise<unknown>): Promise<unknown> {
    return places.run({ scope: this.#scope, call: this.#key }, execute);
  }

  #report(options: ExternalToolOptions): ReturnType<Scope["ctx"]["external"]["tool"]> {
    const { external } = this.#scope.ctx;
    return external.tool(this.#name, { callId: idOf(this.#call), askedAs: this.#askedAs, ...options });
  }
}

export function succeeded(result: string): boolean {
  return !FAILURE_RESULT.test(result);
}

function interceptFunction(tool: FunctionTool, call: ToolCall): void {
  const invoke: Invoke = async (runContext: RunContext, input, details) => {
    undo();
    const execute = (): Promise<unknown> => invokeFunctionTool({ tool, runContext, input, details });
    try {
      // Only a tool that `asTool` made has `on`.
      return await ("on" in tool
        ? call.runAgent(execute)
        : call.run(execute, !!tool.outputGuardrails?.length));
    } catch (error) {
      if (!isDenial(error)) throw error;
      // Text would not fit an output schema. The SDK treats a rejected approval in the same way.
      if (!tool.outputSchema) return error.message;
      if (tool.errorFunction) return tool.errorFunction(runContext, error, details) as Promise<string>;
      throw error;
    }
  };
  // The time-out moves inside, so that it is part of the recorded result and does not count a person's time.
  const undo = override(tool, { invoke, timeoutMs: undefined });
}

function interceptMethod(owner: object, name: string, call: ToolCall): void {
  const method: Method = (...args) => {
    undo();
    return call.run(async () => (Reflect.get(owner, name) as Method).apply(owner, args));
  };
  const undo = override(owner, { [name]: method });
}

/** For the SDK's start hook. A throw keeps the tool from running, and ends the run. */
export function interceptToolCall(scope: Scope, tool: Tool, item: protocol.ToolCallItem): void {
  const [owner, call] = [ownerOf(tool), new ToolCall(scope, tool, item)];
  if (!owner) scope.tools.set(keyOf(item), call.start());
  else if (tool.type === "function") interceptFunction(tool as FunctionTool, call);
  else interceptMethod(owner, item.type === "apply_patch_call" ? EDITS[item.operation.type] : "run", call);
}

/**
 * For the calls in a model's reply that cannot be recorded: those of a computer or a frozen tool. The worker keeps the
 * agent, and after a restart a person decides whether they run again.
 */
export async function confirmUnrecorded(scope: Scope, output: readonly AgentOutputItem[]): Promise<void> {
  const tools = scope.agent.tools.filter((tool) => tool.type !== "hosted_tool" && !ownerOf(tool));
  for (const item of tools.length > 0 ? (output as protocol.ToolCallItem[]) : []) {
    const isCalled = ({ type, name }: Tool): boolean =>
      item.type === `${type}_call` && (item.type !== "function_call" || item.name.split(".").at(-1) === name);
    const tool = tools.find(isCalled);
    if (!tool) continue;
    await confirmStart(scope.ctx, keyOf(item), { tool: nameOf(tool, item), input: inputOf(item) });
    scope.settings.top.external.hold(`A replay would run its call of ${tool.name} again.`);
  }
}
