import type { Tool, wrapLanguageModel } from "ai";
import type { Context } from "../../../index.ts";
import type { OldCall, OldRun } from "./old-replies.ts";
import type { Steering } from "./steering.ts";
import type { StepTimer } from "./timeouts.ts";

// Derived and not imported, because the provider interface has another name in each major version.
export type Model = ReturnType<typeof wrapLanguageModel>;
export type CallParams = Parameters<Model["doGenerate"]>[0];
export type Generated = Awaited<ReturnType<Model["doGenerate"]>>;
export type StreamPart =
  Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;
export type ExecuteOptions = Parameters<NonNullable<Tool["execute"]>>[1];

/** What the model and the tools from one `withContext` share. */
export interface Binding {
  /** The replies are not the agent's words, and so are not streamed as its text. */
  readonly quiet?: boolean | undefined;
  readonly ctx: Context;
  /** The options of `withContext`. */
  readonly id: string | undefined;
  readonly replay: boolean;
  readonly stepMs: number | undefined;
  /** The tools as the user gave them, and as the SDK has them. */
  readonly given: ReadonlyMap<string, Tool>;
  readonly tools: Record<string, Tool>;
  bind(name: string, tool: Tool): Tool;
  readonly steering: Steering | undefined;
  readonly old: OldRun | undefined;
  /** By the SDK's id of a tool call, the latest reply that had such a call. */
  readonly origins: Map<string, Origin>;
  /** What the person said or changed, by the SDK's id of the call that they allowed. */
  readonly notes: Map<string, string>;
  /** Set if the steps of the latest run have a time limit. */
  steps: StepTimer | undefined;
}

/** Where a tool call comes from. */
export interface Origin {
  /** The number of the reply. */
  readonly serial: number;
  /** Aborted when the whole run is. */
  readonly signal: AbortSignal | undefined;
  /** The input as the schema read it when the reply came, which a person and the policy are shown. None if it was refused. */
  readonly shown: unknown;
  /** Why today's code does not run this recorded call. */
  readonly refusal?: Error | undefined;
  readonly old?: OldCall | undefined;
  /** Its tool has been called. Another call with the same id is not this one. */
  taken?: boolean;
}
