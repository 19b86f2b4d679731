import type { ModelMessage } from "ai";
import type { Context } from "../../index.ts";
import { hasCode } from "../../util/errors.ts";
import { decode, encode } from "./codec.ts";

/** How many turns are read from the store at once. */
const BATCH = 256;

const turnId = (index: number): string => `turn-${index + 1}`;

async function turnOf(stored: Promise<unknown>): Promise<ModelMessage[]> {
  try {
    return decode(((await stored) as string | undefined) ?? "[]");
  } catch (error) {
    if (!hasCode(error, "result_unavailable") && !hasCode(error, "too_large")) throw error;
    return [{ role: "user", content: "(A turn of this conversation was too large to keep.)" }];
  }
}

/**
 * The finished turns of a conversation. Each is stored once, as the result of an operation, and the checkpoint holds
 * only their number. So what a turn writes does not depend on how many came before it.
 */
export class ChatHistory {
  readonly #ctx: Context;
  readonly #keep: number;
  /** The latest `keep` turns. */
  readonly #turns: ModelMessage[][] = [];
  #count: number;

  private constructor(ctx: Context, keep: number) {
    this.#ctx = ctx;
    this.#keep = keep;
    this.#count = (ctx.restored as { turns?: number } | undefined)?.turns ?? 0;
  }

  /** Call it before the body's first turn. */
  static async open(ctx: Context, keep: number): Promise<ChatHistory> {
    const history = new ChatHistory(ctx, keep);
    const count = history.#count;
    for (let from = Math.max(0, count - keep); from < count; from += BATCH) {
      const ids = Array.from({ length: Math.min(BATCH, count - from) }, (_, i) => turnId(from + i));
      history.#turns.push(...(await Promise.all(ids.map((id) => turnOf(ctx.external.recall(id))))));
    }
    return history;
  }

  get isNew(): boolean {
    return this.#count === 0;
  }

  /** The id of the turn that is under way, or comes next. */
  get turnId(): string {
    return turnId(this.#count);
  }

  get messages(): ModelMessage[] {
    return this.#turns.flat();
  }

  /** The text that the last turn ended with. None if it ended on the results of tools. */
  get lastReply(): string | undefined {
    const { role, content = "" } = this.#turns.at(-1)?.at(-1) ?? {};
    if (role === "tool") return undefined;
    if (role !== "assistant") return "";
    return typeof content === "string"
      ? content
      : content.map((part) => (part.type === "text" ? part.text : "")).join("");
  }

  /** Stores the turn, and ends it with a checkpoint. `sendReplies` is called in that commit. */
  async add(messages: ModelMessage[], sendReplies: () => void): Promise<void> {
    const id = this.turnId;
    this.#turns.push(await turnOf(this.#ctx.external.operation(id, () => encode(messages), { id })));
    this.#turns.splice(0, this.#turns.length - this.#keep);
    sendReplies();
    await this.#ctx.checkpoint({ turns: ++this.#count });
  }
}
