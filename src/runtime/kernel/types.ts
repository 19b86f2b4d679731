import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Tags } from "../../mailbox/schema.ts";
import type { PolicyOptions } from "../../policy/layer.ts";
import type { Budget, OnDiverge, RetryOptions } from "./parts/types.ts";

export interface SpawnOptions<I = unknown> {
  readonly id?: string | undefined;
  readonly type?: string | undefined;
  readonly label?: string | undefined;
  readonly input?: I;
  /** It outlives its parent and its turn. */
  readonly detached?: boolean | undefined;
  /** Does not run while it or a descendant waits for a person, nor while it is parked. */
  readonly deadlineMs?: number | undefined;
  /** The longest it may work without sending an event. */
  readonly stallMs?: number | undefined;
  /** Runs its body again if that throws. What completed in an earlier try is reused. */
  readonly retry?: RetryOptions | undefined;
  readonly budget?: Budget | undefined;
  /** Names that its spend is reported under, such as `{ customer: "acme" }`. Its descendants inherit them. */
  readonly tags?: Tags | undefined;
  readonly policy?: PolicyOptions | undefined;
  /** It may allow its descendants what it could not do itself. Only the host and approvers grant this. */
  readonly approver?: boolean | undefined;
  /** The named inbox of its subtree. */
  readonly inbox?: string | undefined;
  /** The person who starts it, who cannot answer for those calls of its subtree that `policy.approvals` matches. */
  readonly by?: string | undefined;
}

/** What `defineAgent` gives. `I` is the input that it is spawned with, and `T` its value. */
export interface AgentDefinition<I = unknown, T = unknown> {
  readonly name: string;
  readonly description?: string | undefined;
  readonly aliases?: readonly string[] | undefined;
  readonly version?: number | undefined;
  readonly input?: StandardSchemaV1 | undefined;
  readonly output?: StandardSchemaV1 | undefined;
  readonly onDiverge?: OnDiverge | undefined;
  readonly run: (ctx: never) => unknown;
  /** Only carries the types, and is never set. */
  readonly "~types"?: { readonly input: I; readonly output: T };
}

export interface EnqueueOptions<I = unknown> extends SpawnOptions<I> {
  /**
   * A whole number from -1000 to 1000. Among the due sessions of its scope, each point lets the session go ahead of
   * those that have waited a minute longer. Default 0.
   */
  readonly priority?: number | undefined;
}

/** The options to start a definition with. They and their `input` may be left out only if it takes no input. */
export type StartArguments<I, Options = SpawnOptions<I>> = undefined extends I
  ? [options?: Options]
  : [options: Options & { readonly input: I }];
