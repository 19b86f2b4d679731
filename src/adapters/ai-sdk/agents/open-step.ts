import type { ModelMessage, TextStreamPart, ToolCallPart, ToolResultPart, ToolSet } from "ai";
import { asText } from "../../team-mail.ts";

const CUT_OFF =
  "The user stopped the reply before this call had a result. It may have had its effect, or part of it.";

/** What a step of a run has given so far, for the history of a turn that is stopped in it. */
export class OpenStep {
  readonly #calls: ToolCallPart[] = [];
  readonly #outputs = new Map<string, unknown>();
  #text = "";

  get text(): string {
    return this.#text;
  }

  /** Each call has a result, since providers refuse one without. */
  get messages(): ModelMessage[] {
    const content = [
      ...(this.#text.trim() ? [{ type: "text" as const, text: this.#text }] : []),
      ...this.#calls,
    ];
    const results = this.#calls.map(({ toolCallId, toolName }): ToolResultPart => {
      const output = this.#outputs.has(toolCallId)
        ? ({ type: "text", value: asText(this.#outputs.get(toolCallId)) } as const)
        : ({ type: "error-text", value: CUT_OFF } as const);
      return { type: "tool-result", toolCallId, toolName, output };
    });
    return [
      ...(content.length > 0 ? [{ role: "assistant" as const, content }] : []),
      ...(results.length > 0 ? [{ role: "tool" as const, content: results }] : []),
    ];
  }

  add(part: TextStreamPart<ToolSet>): void {
    if (part.type === "text-delta") this.#text += part.text;
    if (part.type === "tool-result" && !part.preliminary) this.#outputs.set(part.toolCallId, part.output);
    if (part.type === "tool-call" && !part.providerExecuted && !part.invalid)
      this.#calls.push({
        type: "tool-call",
        toolCallId: part.toolCallId,
        toolName: part.toolName,
        input: part.input,
      });
  }
}
