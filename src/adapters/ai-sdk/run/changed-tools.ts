// A recorded reply may call a tool that a deploy has removed, or whose schema reads the same input in another way.
import { isDeepStrictEqual } from "node:util";
import { asSchema, jsonSchema, type Tool } from "ai";
import { SealboxError } from "../../../index.ts";
import { isRecord } from "../../../util/json.ts";
import type { OldCall } from "./old-replies.ts";
import type { Answer } from "./operation.ts";
import { inputOf, partsOfReply, type Reply, toolCallsOf } from "./reply.ts";
import type { Binding } from "./types.ts";

/** A schema may have turned the model's JSON into dates or sets. A person and the policy are shown JSON. */
export function toJson(input: unknown): unknown {
  const text = JSON.stringify(input ?? null, (_, item: unknown) => {
    if (item instanceof Set || item instanceof Map) return [...item];
    return typeof item === "bigint" ? String(item) : item;
  });
  return JSON.parse(text);
}

/** Returns `input` if it has every field that was allowed, unchanged. A new default may have added one. */
export function requireSameInput(tool: string, input: unknown, allowed: unknown): unknown {
  const now = toJson(input);
  if (isDeepStrictEqual(now, isRecord(now) && isRecord(allowed) ? { ...now, ...allowed } : allowed))
    return input;
  throw new SealboxError(
    "invalid",
    `${tool} did not run, because it has changed since this call. Call it again.`,
  );
}

type Parsed =
  { readonly success: true; readonly value: unknown } | { readonly success: false; readonly error: Error };

export async function parseInput(tool: Tool, value: unknown): Promise<Parsed> {
  try {
    return (await asSchema(tool.inputSchema).validate?.(value)) ?? { success: true, value };
  } catch (error) {
    return { success: false, error: error as Error };
  }
}

/**
 * What today's tools make of each call in a new reply: `true` if they take its input as it is written, a list that
 * holds the input if they make another of it, and `false` if they refuse it.
 */
export function readInputs({ given }: Binding, reply: Reply): Promise<Answer["inputs"]> {
  return Promise.all(
    toolCallsOf(partsOfReply(reply)).map(async ({ toolName, input }) => {
      const [tool, written] = [given.get(toolName), inputOf(input)];
      const parsed = tool?.execute && (await parseInput(tool, written));
      if (!parsed?.success) return false;
      const shown = toJson(parsed.value);
      return isDeepStrictEqual(shown, written) || ([shown] as const);
    }),
  );
}

/**
 * Makes the SDK accept this call and hand it to the tool of that name. A tool that a deploy has removed is added for
 * that, but is not offered to the model.
 */
function letThrough({ tools, bind }: Binding, name: string, written: unknown): void {
  const current = Object.hasOwn(tools, name) ? tools[name] : undefined;
  const error = removed(name);
  const schema = asSchema(current?.inputSchema);
  const validate = async (value: unknown): Promise<Parsed> => {
    if (isDeepStrictEqual(value, written)) return { success: true, value };
    return current ? parseInput(current, value) : { success: false, error };
  };
  const inputSchema = jsonSchema(() => schema.jsonSchema, { validate });
  const value = {
    ...(current ?? bind(name, { inputSchema, execute: () => Promise.reject(error) })),
    inputSchema,
  };
  Object.defineProperty(tools, name, { value, configurable: true });
}

const removed = (name: string): Error =>
  new SealboxError("not_found", `The tool ${name} has been removed, and this call did not run.`);

/**
 * Notes for the tools which reply each call comes from. A call that was valid when it was recorded still reaches
 * them, though today's schema may refuse it.
 */
export async function noteToolCalls(
  binding: Binding,
  { serial, reply, inputs, replayed }: Answer,
  signal: AbortSignal | undefined,
  old?: readonly OldCall[],
): Promise<void> {
  for (const [index, { toolCallId, toolName, input }] of toolCallsOf(partsOfReply(reply)).entries()) {
    if (binding.origins.get(toolCallId)?.serial === serial) continue;
    const [tool, written, read] = [binding.given.get(toolName), inputOf(input), inputs[index]];
    let refusal: Error | undefined;
    if (replayed && read) {
      const parsed = tool ? await parseInput(tool, written) : { success: false, error: removed(toolName) };
      if (!parsed.success) refusal = parsed.error;
    }
    if (refusal) letThrough(binding, toolName, written);
    const shown = read === true ? written : read ? read[0] : undefined;
    binding.origins.set(toolCallId, { serial, signal, shown, refusal, old: old?.[index] });
  }
}
