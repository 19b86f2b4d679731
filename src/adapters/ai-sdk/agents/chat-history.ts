import type { ModelMessage } from "ai";
import type { Context, Mail } from "../../../index.ts";
import { hasCode } from "../../../util/errors.ts";
import { decode, encode } from "../run/codec.ts";
import { callsIn } from "./turn-text.ts";

/** How many turns are read from the store at once: for a view, and in the search for a mail. */
const BATCH = 256;
const SEARCH_BATCH = 8;
/** How many calls of dropped turns the model is told of. */
const MOST_CALLS = 50;

/** Which of the stored turns the model sees. */
interface View {
  /** Ranges of turn numbers, each with its first number and the one after its last. */
  readonly spans: readonly (readonly [from: number, to: number])[];
  /** Set once earlier turns have given way. `summary` is the id of the operation that holds what they said. */
  readonly cut?: { readonly summary?: string | undefined } | undefined;
}

export interface StoredTurn {
  readonly messages: ModelMessage[];
  /** Each mail that it answers, with the number of its messages that came before that mail. */
  readonly mails?: readonly (readonly [id: string, at: number])[];
  /** The calls of dropped turns that it tells the model of. */
  readonly ran?: readonly string[];
  readonly before?: View;
}

/** What the model sees of the history. Leaving out old turns, and going back for an edit, change only this. */
export interface Sight {
  readonly view: View;
  readonly turns: readonly ModelMessage[][];
  readonly summary: string | undefined;
}

interface Saved {
  readonly turns?: number;
  readonly view?: View;
  readonly room?: number;
}

const turnId = (index: number): string => `turn-${index + 1}`;

async function turnOf(stored: Promise<unknown>): Promise<StoredTurn> {
  try {
    const turn = decode<StoredTurn | ModelMessage[]>(((await stored) as string | undefined) ?? "[]");
    // Format 2 stored only the messages.
    return Array.isArray(turn) ? { messages: turn } : turn;
  } catch (error) {
    if (!hasCode(error, "result_unavailable") && !hasCode(error, "too_large")) throw error;
    return {
      messages: [{ role: "user", content: "(A turn of this conversation was too large to keep.)" }],
      mails: [],
    };
  }
}

/** The spans of the last `count` turns. */
function lastOf(spans: View["spans"], count: number): View["spans"] {
  const last: [number, number][] = [];
  let left = count;
  for (const [from, to] of spans.toReversed()) {
    const taken = Math.min(left, to - from);
    if (taken > 0) last.unshift([to - taken, to]);
    left -= taken;
  }
  return last;
}

async function sightOf(ctx: Context, view: View, keep: number): Promise<Sight> {
  const indexes = lastOf(view.spans, keep).flatMap(([from, to]) =>
    Array.from({ length: to - from }, (_, i) => from + i),
  );
  const turns: ModelMessage[][] = [];
  for (let i = 0; i < indexes.length; i += BATCH) {
    const batch = indexes.slice(i, i + BATCH).map((index) => turnOf(ctx.external.recall(turnId(index))));
    for (const { messages } of await Promise.all(batch)) turns.push(messages);
  }
  const summary = view.cut?.summary && ((await ctx.external.recall(view.cut.summary)) as string);
  return { view, turns, summary };
}

/**
 * The finished turns of a conversation. Each is stored once, as the result of an operation, and the checkpoint holds
 * only which of them the model sees. So what a turn writes does not depend on how many came before it.
 */
export class ChatHistory {
  /** Set it back to an earlier value to undo a cut. */
  sight: Sight;
  /** How many estimated tokens the provider has been found to take, if it has ever refused a prompt as too long. */
  room: number | undefined;
  readonly #ctx: Context;
  readonly #keep: number;
  #count: number;

  private constructor(ctx: Context, keep: number, { turns = 0, room }: Saved, sight: Sight) {
    this.#ctx = ctx;
    this.#keep = keep;
    this.#count = turns;
    this.room = room;
    this.sight = sight;
  }

  /** Call it before the body's first turn. */
  static async open(ctx: Context, keep: number): Promise<ChatHistory> {
    const saved = (ctx.restored ?? {}) as Saved;
    const { turns = 0, view = { spans: [[0, turns]] } } = saved;
    return new ChatHistory(ctx, keep, saved, await sightOf(ctx, view, keep));
  }

  get isNew(): boolean {
    return this.#count === 0;
  }

  /** The id of the turn that is under way, or comes next. */
  get turnId(): string {
    return turnId(this.#count);
  }

  get messages(): ModelMessage[] {
    const { view, turns, summary } = this.sight;
    if (!view.cut) return turns.flat();
    const told = summary ? ` This is a summary of them, and not the user's words:\n${summary}` : "";
    return [
      { role: "user", content: `(Earlier turns of this conversation are left out.${told})` },
      ...turns.flat(),
    ];
  }

  /** The text that the last turn ended with. None if it ended on the results of tools. */
  get lastReply(): string | undefined {
    const { role, content = "" } = this.sight.turns.at(-1)?.at(-1) ?? {};
    if (role === "tool") return undefined;
    if (role !== "assistant") return "";
    return typeof content === "string"
      ? content
      : content.map((part) => (part.type === "text" ? part.text : "")).join("");
  }

  /** Leaves out the oldest turns. Without a new summary, the last one stays. `key` tells apart the cuts of one turn. */
  async cut(count: number, key: number, given: string | undefined): Promise<void> {
    const { view, turns, summary } = this.sight;
    const id = given ? `summary-${this.#count + 1}-${key}` : view.cut?.summary;
    if (given) await this.#ctx.external.operation("summary", () => given, { id });
    const spans = lastOf(view.spans, turns.length - count);
    this.sight = {
      view: { spans, cut: { summary: id } },
      turns: turns.slice(count),
      summary: given || summary,
    };
  }

  /**
   * For an edit or a regeneration: drops the mail that this one replaces, and all that came after it. Gives what that
   * mail's turn held before it, and in `ran` the tool calls that are dropped. The stored turns stay as they are.
   */
  async rewind({ replaces, text }: Mail): Promise<Required<Omit<StoredTurn, "before">>> {
    const later: string[][] = [];
    for (let to = this.#count; replaces !== undefined && to > 0; to -= SEARCH_BATCH) {
      const indexes = Array.from({ length: Math.min(SEARCH_BATCH, to) }, (_, i) => to - 1 - i);
      const batch = await Promise.all(
        indexes.map((index) => turnOf(this.#ctx.external.recall(turnId(index)))),
      );
      for (const [i, { messages, mails, ran = [], before }] of batch.entries()) {
        // A turn of format 2 does not know its mail, and is found only by the same words.
        const at = mails
          ? mails.find(([id]) => id === replaces)?.[1]
          : messages[0]?.content === text
            ? 0
            : undefined;
        later.push([...ran, ...callsIn(messages.slice(at))]);
        if (at === undefined) continue;
        this.sight = await sightOf(this.#ctx, before ?? { spans: [[0, to - 1 - i]] }, this.#keep);
        const earlier =
          mails?.slice(
            0,
            mails.findIndex(([id]) => id === replaces),
          ) ?? [];
        return {
          messages: messages.slice(0, at),
          mails: earlier,
          ran: [...new Set(later.reverse().flat())].slice(-MOST_CALLS),
        };
      }
    }
    return { messages: [], mails: [], ran: [] };
  }

  /** Stores the turn, and ends it with a checkpoint. `sendReplies` is called in that commit. */
  async add(
    messages: ModelMessage[],
    sendReplies: () => void,
    about?: Pick<StoredTurn, "mails" | "ran">,
  ): Promise<void> {
    const [id, index] = [this.turnId, this.#count];
    const { view, turns, summary } = this.sight;
    const keep = (): string => encode({ mails: [], ...about, messages, before: view });
    const stored = await turnOf(this.#ctx.external.operation(id, keep, { id }));
    const [from, to] = view.spans.at(-1) ?? [];
    const spans =
      to === index
        ? view.spans.with(-1, [from as number, index + 1])
        : [...view.spans, [index, index + 1] as const];
    const next = { ...view, spans: spans.slice(-Math.max(this.#keep, 1)) };
    this.sight = {
      view: next,
      turns: [...turns, stored.messages].slice(Math.max(0, turns.length + 1 - this.#keep)),
      summary,
    };
    sendReplies();
    await this.#ctx.checkpoint({ turns: ++this.#count, view: next, room: this.room } satisfies Saved);
  }
}
