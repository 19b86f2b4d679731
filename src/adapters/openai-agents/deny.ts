import type { protocol, RunContext, Tool } from "@openai/agents";
import { SealboxError } from "../../index.ts";
import { matched } from "../denial.ts";
import { idOf, inputOf, keyOf, nameOf } from "./calls.ts";
import type { Scope } from "./scope.ts";

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** What to do in place of a refused call, by the object that the SDK hands to the tool for it. */
const refused = new WeakMap<object, () => unknown>();
const guards = new WeakSet<Method>();

export function isDenial(error: unknown): error is SealboxError {
  return error instanceof SealboxError && error.code === "permission_denied";
}

/** Makes a method skip refused calls, and pass on all others. False if it cannot be replaced. */
function guard(owner: object, name: string, subjectOf: (args: unknown[]) => unknown): boolean {
  const plain = Reflect.get(owner, name) as Method;
  if (guards.has(plain)) return true;
  const value: Method = function (...args) {
    const subject = subjectOf(args) as object;
    const instead = refused.get(subject);
    refused.delete(subject);
    return instead ? instead() : plain.apply(this, args);
  };
  guards.add(value);
  return Reflect.set(owner, name, value) && Reflect.get(owner, name) === value;
}

const EDITS = { create_file: "createFile", update_file: "updateFile", delete_file: "deleteFile" } as const;

/** A throw from the start hook ends the run, so the tool itself must give the denial. False if it cannot. */
function divert(tool: Tool, call: protocol.ToolCallItem, denial: SealboxError, context: RunContext): boolean {
  const fail = (): Promise<never> => Promise.reject(denial);
  const first = (args: unknown[]): unknown => args[0];
  if (tool.type === "function" && call.type === "function_call") {
    // Text would not fit an output schema. The SDK treats a rejected approval in the same way.
    const answer = async (): Promise<unknown> => {
      if (!tool.outputSchema) return denial.message;
      return tool.errorFunction ? tool.errorFunction(context, denial, { toolCall: call }) : fail();
    };
    refused.set(call, answer);
    return guard(tool, "invoke", (args) => (args[2] as { toolCall?: unknown } | undefined)?.toolCall);
  }
  if (tool.type === "shell" && tool.shell && call.type === "shell_call") {
    refused.set(call.action, fail);
    return guard(tool.shell, "run", first);
  }
  if (tool.type === "apply_patch" && call.type === "apply_patch_call") {
    refused.set(call.operation, fail);
    return guard(tool.editor, EDITS[call.operation.type], first);
  }
  return false;
}

/** Reports the start of a call, or keeps it from running if a deny rule objects. */
export function admit(scope: Scope, tool: Tool, call: protocol.ToolCallItem, context: RunContext): void {
  const [key, name, callId] = [keyOf(call), nameOf(tool, call), idOf(call)];
  // An agent tool that stopped for an approval starts again.
  if (scope.tools.has(key)) return;
  const approved = scope.approved.delete(key);
  try {
    scope.tools.set(key, scope.ctx.external.tool(name, { callId, input: inputOf(call) }));
  } catch (error) {
    if (!isDenial(error)) throw error;
    if (approved && !matched(error)) scope.tools.set(key, scope.ctx.external.tool(name, { callId }));
    else if (!divert(tool, call, error, context)) throw error;
  }
}
