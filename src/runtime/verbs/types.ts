import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { PermitOptions } from "../../inbox/types.ts";
import type { Route, Usage } from "../../mailbox/schema.ts";
import type { Touches } from "../../policy/tool-call.ts";
import type { Feedback } from "../../util/feedback.ts";
import type { WaitOptions } from "../../util/wait.ts";
import type { CallOptions } from "../journal/retries.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import type { ToolEnd } from "./record.ts";

export interface UsageReport {
  /** The provider's response id, of up to 512 characters. Reports with the same provider and id are one call. */
  readonly source_id?: string | undefined;
  readonly route: Route;
  readonly usage: Usage;
  /** What the provider or gateway says the call cost. It wins over any price list. */
  readonly cost_usd?: number | undefined;
  /** The requests within the call, each priced alone and at its own model. `usage` includes them. */
  readonly iterations?: readonly { readonly model?: string | undefined; readonly usage: Usage }[] | undefined;
  /** The call was cut off, and `usage` is what is known of it. A later report without this completes it. */
  readonly incomplete?: boolean | undefined;
  /**
   * The counts are unknown, so the call has no price but `cost_usd`. A string says what was wrong with
   * them, and goes to `onError`.
   */
  readonly unpriced?: boolean | string | undefined;
}

export interface StepOptions extends CallOptions {
  /** What the result depends on. It tells apart parallel steps of one name, and after a restart another input is a divergence. */
  readonly input?: unknown;
}

export interface OperationOptions extends CallOptions {
  /** With the name, it says which operation this is. Those with the same name and input are counted. */
  readonly input?: unknown;
  /** A key of the adapter's own. A repeat with the same input gets the result, whatever checkpoints have followed. */
  readonly id?: string | undefined;
  /**
   * Tells apart operations with the same input, by something that a deploy may change, such as a model's instructions.
   * A replay takes the result of another variant only if there is no choice.
   */
  readonly variant?: string | undefined;
  /** It has no effect outside the session, so the body goes on without waiting for its result to be committed. */
  readonly internal?: boolean | undefined;
  /** It costs money, so it first waits as `ctx.ready` does. */
  readonly billed?: boolean | undefined;
  /** Ends its wait for a budget, a limiter or its next try. */
  readonly signal?: AbortSignal | undefined;
}

/** The spawn options apply to each child. */
export interface MapOptions extends Omit<SpawnOptions, "id" | "input" | "detached"> {
  /** Names the children: this agent's id, this one and the position, joined by dots. */
  readonly id?: string | undefined;
  /** How many children are live at once. Default 64, or the runtime's `concurrency` if that is lower. */
  readonly concurrency?: number | undefined;
}

export interface ReceiveOptions extends WaitOptions {
  /** For a loop that keeps nothing between mails: a replay leaves out those that were answered, with all that was done for them. */
  readonly redeliver?: boolean | undefined;
  /** For a loop beside other work: the agent keeps its slot while the loop waits, and `stallMs` goes on counting. */
  readonly background?: boolean | undefined;
}

export interface ToolOptions extends PermitOptions, CallOptions {
  /** Running it twice does no harm, so after a crash it is run again without asking. Default `false`. */
  readonly idempotent?: boolean | undefined;
  /**
   * Called before the tool runs if the allow came with an edit or a message. A repeat of the call that runs
   * nothing, also after a restart, hears the same before it gets the result.
   */
  readonly onFeedback?: ((feedback: Feedback) => void) | undefined;
}

export interface WaitForOptions<T = unknown> extends WaitOptions {
  /** Checks and types the data. An event that fails it is set aside with a notification, and the wait goes on. */
  readonly schema?: StandardSchemaV1<unknown, T> | undefined;
}

export interface TakeOptions extends Pick<ReceiveOptions, "redeliver"> {
  /** Takes only a mail that may join the work under way: none that `replaces` another, and none once that work is cancelled. */
  readonly steering?: boolean | undefined;
}

export interface ExternalToolOptions {
  /** The framework's id of the call. Give its `permit` the same, and the request shows how the call went. */
  readonly callId?: string | undefined;
  /** The `callId` that its `permit` had, if that was another. The request then shows how the call went. */
  readonly askedAs?: string | undefined;
  /** The input of a call that has yet to run, which the deny rules check. */
  readonly input?: unknown;
  /** Shell lines and files that `input` does not show where rules look. The deny rules apply to each. */
  readonly touches?: Touches | undefined;
  /** In place of `input`, for a call that has run already: it is recorded, and no rule checks it. */
  readonly recordInput?: unknown;
  /** The `start` of a call that goes on, also after a restart. It is not checked or counted again. */
  readonly continues?: string | undefined;
}

/** A tool call that another program runs. */
export interface ExternalToolCall {
  readonly start: string;
  complete(ok: boolean, end?: ToolEnd): void;
  /** The edit or message that came with the allow of a `permit` with the same `callId`. */
  readonly feedback?: Feedback | undefined;
}
