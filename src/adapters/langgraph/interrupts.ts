import type { Interrupt } from "@langchain/langgraph";
import type { Context, PermitSpec } from "../../index.ts";
import { type Asker, createAsker, Refusal } from "./asker.ts";
import { askQuestion, type Schema } from "./question.ts";
import { type Decide, isBatch, isSingle, reviewBatch, reviewSingle } from "./review.ts";
import type { Scope } from "./scope.ts";

export type OnInterrupt = (value: unknown, ctx: Context) => unknown;

/** The field that tells each kind of sealbox request from a graph's own value with the same `kind`. */
const MARKS: ReadonlyMap<unknown, string> = new Map([
  ["approval", "tool"],
  ["question", "questions"],
  ["plan", "title"],
  ["directory", "path"],
]);

async function askFor(
  asker: Asker,
  id: string,
  { value, response_schema }: Interrupt<unknown>,
): Promise<Decide> {
  const schema = response_schema as Schema | undefined;
  if (isBatch(value)) return reviewBatch(asker, id, value);
  if (isSingle(value)) return reviewSingle(asker, id, value, schema);
  const { kind, ...fields } = Object(value) as Record<string, unknown>;
  const mark = MARKS.get(kind);
  const isRequest = mark !== undefined && mark in fields;
  if (isRequest && kind === "approval") {
    const spec = { callId: id, ...fields } as PermitSpec;
    const first = await asker.permit(spec);
    return async () => {
      const permit = first.behavior === "allow" ? await asker.permit(spec) : first;
      if (permit.behavior === "allow") asker.approve(id, { name: spec.tool, input: permit.updatedInput });
      return permit;
    };
  }
  const answer = await (isRequest ? asker.request(value as never) : askQuestion(asker, value, schema));
  return async () => answer;
}

/** Turns the interrupts of one `runGraph` into requests, and their answers into resume values. */
export class Interrupts {
  readonly #root: Scope;
  readonly #custom: OnInterrupt | undefined;
  readonly #timesSeen = new Map<string, number>();

  constructor(root: Scope, custom: OnInterrupt | undefined) {
    this.#root = root;
    this.#custom = custom;
  }

  /** Asks for all at once, and gives the answers by interrupt id. If one throws, the other requests are withdrawn. */
  async answer(
    raised: readonly Interrupt<unknown>[],
    ownerOf: (id: string) => Scope,
  ): Promise<Record<string, unknown>> {
    const byId = new Map(raised.map((interrupt) => [interrupt.id as string, interrupt]));
    const done = new AbortController();
    try {
      const asked = await Promise.all(
        [...byId].map(async ([id, interrupt]) => {
          const owner = ownerOf(id);
          return {
            id,
            owner,
            decide: await this.#guard(owner, this.#ask(owner, id, interrupt, done.signal)),
          };
        }),
      );
      const decided = await Promise.all(
        asked.map(async ({ id, owner, decide }) => ({
          id,
          owner,
          value: await this.#guard(owner, decide?.()),
        })),
      );
      const live = decided.filter(({ owner }) => !owner.ctx.signal.aborted);
      return Object.fromEntries(live.map(({ id, value }) => [id, value]));
    } finally {
      done.abort();
    }
  }

  async #ask(owner: Scope, id: string, interrupt: Interrupt<unknown>, signal: AbortSignal): Promise<Decide> {
    const custom = await this.#custom?.(interrupt.value, owner.ctx);
    if (custom !== undefined) return async () => custom;
    // An id comes again when its node starts afresh. The earlier allow was for the earlier call.
    const times = (this.#timesSeen.get(id) ?? 0) + 1;
    this.#timesSeen.set(id, times);
    return askFor(createAsker(this.#root.ctx, owner, signal), times === 1 ? id : `${id}#${times}`, interrupt);
  }

  /** A refusal stops the graph that asked. For a subgraph, the node that called it gets the error on resume. */
  async #guard<T>(owner: Scope, step: Promise<T> | undefined): Promise<T | undefined> {
    try {
      return await step;
    } catch (error) {
      if (!(error instanceof Refusal) || owner === this.#root) throw error;
      owner.cancel(error.message);
      return undefined;
    }
  }
}
