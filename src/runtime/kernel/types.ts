import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Tags } from "../../mailbox/schema.ts";
import type { PolicyOptions } from "../../policy/layer.ts";
import type { Budget, OnDiverge, RetryOptions } from "./parts/types.ts";

export interface SpawnOptions<I = unknown> {
  /** Its name, of up to 256 characters. If another parent has used it, the agent is `PARENT.ID`. By default it is random. */
  readonly id?: string | undefined;
  /** What kind of agent it is, for its card. */
  readonly type?: string | undefined;
  /** What people see it as. By default its id. */
  readonly label?: string | undefined;
  /** Becomes its `ctx.input`. */
  readonly input?: I;
  /** It outlives its parent and its turn. Default `false`. */
  readonly detached?: boolean | undefined;
  /**
   * How many milliseconds it may take before it fails. Time in which it or a descendant waits for a person, or in which
   * it is parked, does not count. No limit by default.
   */
  readonly deadlineMs?: number | undefined;
  /**
   * How many milliseconds it may work without sending a message, also during a model call, before it fails. No limit by
   * default.
   */
  readonly stallMs?: number | undefined;
  /** Runs its body again if that throws. What completed in an earlier try is reused. By default there is one try. */
  readonly retry?: RetryOptions | undefined;
  /** What it and its descendants may spend together. The budgets above it bind too. */
  readonly budget?: Budget | undefined;
  /**
   * Up to 32 names that its spend is reported under, such as `{ customer: "acme" }`. A name has up to 64 characters, and
   * a value 256. Its descendants inherit them.
   */
  readonly tags?: Tags | undefined;
  /** Its own rules, for its whole subtree. The deny rules above it bind too. */
  readonly policy?: PolicyOptions | undefined;
  /** It may allow its descendants what it could not do itself. Only the host and approvers grant this. Default `false`. */
  readonly approver?: boolean | undefined;
  /** The named inbox that the requests of its subtree go to. By default its parent's. */
  readonly inbox?: string | undefined;
  /** The person who starts it. They cannot approve a call of its subtree, if `policy.approvals` matches that call. */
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
