import type { JSONValue, Tool } from "ai";
import { SealboxError } from "../../../index.ts";
import { messageOf } from "../../../util/errors.ts";

type ToModelOutput = NonNullable<Tool["toModelOutput"]>;
type ModelOutput = Awaited<ReturnType<ToModelOutput>>;

/** What the SDK sends for a tool without `toModelOutput`. */
function plainOutput(output: unknown): ModelOutput {
  if (typeof output === "string") return { type: "text", value: output };
  return { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") as JSONValue };
}

function withNote(output: ModelOutput, note: string): ModelOutput {
  if (output.type === "execution-denied") return output;
  if (output.type === "content") return { ...output, value: [...output.value, { type: "text", text: note }] };
  const text =
    output.type === "text" || output.type === "error-text" ? output.value : JSON.stringify(output.value);
  const type = output.type.startsWith("error") ? "error-text" : "text";
  return { ...output, type, value: `${text}\n\n${note}` };
}

/**
 * A `toModelOutput` that adds what the person said or changed to the result that the model reads. The
 * output that the caller gets stays as the tool returned it. `notes` is by the SDK's call id.
 */
export function outputWithFeedback(tool: Tool, notes: ReadonlyMap<string, string>): ToModelOutput {
  return async (call) => {
    const output = await (tool.toModelOutput?.(call) ?? plainOutput(call.output));
    const note = notes.get(call.toolCallId);
    return note === undefined ? output : withNote(output, note);
  };
}

/** The model reads a failed tool's message and nothing else. */
export function errorWithFeedback(error: unknown, note: string | undefined): unknown {
  if (note === undefined) return error;
  const code = error instanceof SealboxError ? error.code : "tool_failed";
  return new SealboxError(code, `${messageOf(error)}\n\n${note}`, { cause: error });
}

/** OpenAI's API takes the results of its own tools in a fixed form, which has no room for a note. */
export function hasFixedOutput(tool: Tool): boolean {
  return tool.type === "provider" && tool.id.startsWith("openai.");
}
