import type { Context, ModelCall, ModelMessage, ModelPart } from "../index.ts";

/** A whole reply may be larger than `limits.valueBytes` lets one piece of text be. */
const PIECES = /.{1,256}/gsu;

/** The error of a call whose stream ended with no last part. */
export const ENDED_EARLY = "The model's stream ended before its reply did.";

export interface WholeReply {
  readonly parts: readonly ModelPart[];
  /** The `source_id` of the call's usage report. */
  readonly source_id?: string | undefined;
  readonly finish_reason?: string | undefined;
}

/** One model call, as an agent's streamed text and, with `record`, as a step of its transcript. */
export class ModelCallReport {
  readonly #ctx: Context;
  readonly #recorded: ModelCall | undefined;
  readonly #silent: boolean;
  readonly #streamed = new Set<ModelPart["type"]>();

  /** `prompt` is called only with `record`. The text of a `silent` call is recorded and not streamed. */
  constructor(
    ctx: Context,
    model: string | undefined,
    prompt: () => readonly ModelMessage[],
    silent = false,
  ) {
    const { external } = ctx;
    this.#ctx = ctx;
    this.#silent = silent;
    this.#recorded = external.recording ? external.model({ model, prompt: prompt() }) : undefined;
  }

  /** A piece of the reply. A piece without text, such as one of a tool's arguments, still shows that the agent has not stalled. */
  stream(part: ModelPart | undefined): void {
    if (this.#silent || (part?.type !== "text" && part?.type !== "reasoning") || !part.text) {
      this.#ctx.text("");
      return;
    }
    this.#streamed.add(part.type);
    const channel = part.type === "text" ? "answer" : "thought";
    for (const piece of part.text.match(PIECES) ?? []) this.#ctx.text(piece, { channel });
  }

  /** Also sends the reply's text and reasoning, where those were not streamed. */
  complete({ parts, ...rest }: WholeReply): void {
    for (const part of parts.filter(({ type }) => !this.#streamed.has(type))) this.stream(part);
    this.#recorded?.complete({ reply: parts, ...rest });
  }

  fail(error: unknown): void {
    this.#recorded?.fail(error);
  }
}
