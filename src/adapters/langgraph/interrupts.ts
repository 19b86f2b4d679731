import type { Interrupt } from "@langchain/langgraph";
import { abortable, all } from "abort-controller-x";
import type { Context, PermitSpec } from "../../index.ts";
import { askQuestion, type Schema } from "./question.ts";
import { createRequester, type Requester, UndeliverableDenial } from "./requester.ts";
import { type GetResumeValue, isBatchReview, isPerCallReview, reviewBatch, reviewPerCall } from "./review.ts";
import type { Scope } from "./scope.ts";

export type OnInterrupt = (value: unknown, ctx: Context) => unknown;

/** The field that tells each kind of sealbox request from a graph's own value with the same `kind`. */
const REQUIRED_FIELD: ReadonlyMap<unknown, string> = new Map([
  ["approval", "tool"],
  ["question", "questions"],
  ["plan", "title"],
  ["directory", "path"],
]);

async function askFor(
  requester: Requester,
  id: string,
  { value, response_schema }: Interrupt<unknown>,
): Promise<GetResumeValue> {
  const schema = response_schema as Schema | undefined;
  if (isBatchReview(value)) return reviewBatch(requester, id, value);
  if (isPerCallReview(value)) return reviewPerCall(requester, id, value, schema);
  const { kind, ...fields } = Object(value) as Record<string, unknown>;
  const requiredField = REQUIRED_FIELD.get(kind);
  const isRequest = requiredField !== undefined && requiredField in fields;
  if (isRequest && kind === "approval") {
    const spec = { callId: id, ...fields } as PermitSpec;
    const first = await requester.permit(spec);
    return async () => {
      const permit = first.behavior === "allow" ? await requester.permit(spec) : first;
      if (permit.behavior === "allow")
        requester.approve(spec.callId ?? id, { name: spec.tool, input: permit.updatedInput });
      return permit;
    };
  }
  const answer = await (isRequest
    ? requester.request(value as never)
    : askQuestion(requester, value, schema));
  return async () => answer;
}

/** An interrupt, with the key of the innermost graph that it came from. */
export interface Raised extends Interrupt<unknown> {
  readonly id: string;
  readonly owner: string;
}

/** Turns the interrupts of one `runGraph` into requests, and their answers into resume values. */
export class Interrupts {
  readonly #root: Scope;
  readonly #onInterrupt: OnInterrupt | undefined;
  readonly #timesSeen = new Map<string, number>();

  constructor(root: Scope, onInterrupt: OnInterrupt | undefined) {
    this.#root = root;
    this.#onInterrupt = onInterrupt;
  }

  /**
   * Call it for each interrupt, in a replay too. It gives the id to ask under: an id comes again when its node starts
   * afresh, and the earlier allow was for the earlier call.
   */
  count({ id }: Raised): string {
    const times = (this.#timesSeen.get(id) ?? 0) + 1;
    this.#timesSeen.set(id, times);
    return times === 1 ? id : `${id}#${times}`;
  }

  /** Asks for all at once, and gives the answers by interrupt id. If one throws, the other requests are withdrawn. */
  async answer(raised: ReadonlyMap<string, Raised>): Promise<Record<string, unknown>> {
    const asked = await all(this.#root.ctx.signal, (signal) =>
      [...raised].map(async ([askAs, interrupt]) => {
        const { id } = interrupt;
        const owner = this.#root.find(interrupt.owner) ?? this.#root;
        const decide = await this.#cancelSubgraphOnDenial(owner, this.#ask(owner, askAs, interrupt, signal));
        return { id, owner, decide };
      }),
    );
    const decided = await Promise.all(
      asked.map(async ({ id, owner, decide }) => ({
        id,
        owner,
        value: await this.#cancelSubgraphOnDenial(owner, decide?.()),
      })),
    );
    const live = decided.filter(({ owner }) => !owner.ctx.signal.aborted);
    return Object.fromEntries(live.map(({ id, value }) => [id, value]));
  }

  async #ask(
    owner: Scope,
    id: string,
    interrupt: Interrupt<unknown>,
    signal: AbortSignal,
  ): Promise<GetResumeValue> {
    const handled = await abortable(signal, Promise.resolve(this.#onInterrupt?.(interrupt.value, owner.ctx)));
    if (handled !== undefined) return async () => handled;
    return askFor(createRequester(owner, signal), id, interrupt);
  }

  /**
   * A denial that cannot be delivered stops the graph that asked. For a subgraph, the node that called it
   * gets the error on resume.
   */
  async #cancelSubgraphOnDenial<T>(owner: Scope, step: Promise<T> | undefined): Promise<T | undefined> {
    try {
      return await step;
    } catch (error) {
      if (!(error instanceof UndeliverableDenial) || owner === this.#root) throw error;
      owner.cancel(error.message);
      return undefined;
    }
  }
}
