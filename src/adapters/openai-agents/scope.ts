import { AsyncLocalStorage } from "node:async_hooks";
import type { Agent, AgentOutputType } from "@openai/agents";
import { type Context, type ExternalAgent, type Route, SealboxError } from "../../index.ts";
import { onAbort } from "../../util/wait.ts";
import { keyOf } from "../recorded.ts";
import type { RunningTool } from "../running-tool.ts";

export type AnyAgent = Agent<unknown, AgentOutputType>;
export type RouteOf = (agent: AnyAgent) => Route | undefined;

/** What a run shares with those that are nested in it. */
export interface Settings {
  /** The agent whose body called `runAgent`. Its journal has the operations of all these runs. */
  readonly top: Context;
  readonly route: RouteOf | undefined;
  readonly limiter: string | undefined;
}

/** One run of the SDK, resumes included, and the sealbox agent that stands for it. */
export class Scope {
  readonly settings: Settings;
  /** A handoff changes it. */
  agent: AnyAgent;
  /** The key of its next model call. The tries of one call share it. */
  modelKey: string;
  /** Whether the last thing that the SDK was given came from the journal. */
  replaying = false;
  closed = false;
  /** The calls whose approval a streamed run has left to the run above it. */
  pausedOn: readonly string[] = [];
  /** The calls that the SDK's hook is to end, by key. */
  readonly tools: Map<string, RunningTool> = new Map();
  /** The `start` of each call of an agent tool that has not ended, by key. */
  readonly agentCalls: Map<string, string> = new Map();
  /** The calls that were allowed and have yet to start: the `callId` of each one's request, by key. */
  readonly approved: Map<string, string> = new Map();
  /** What the person said with each allow, until the model is told. */
  readonly notes: string[] = [];
  readonly nested: Set<Scope> = new Set();
  readonly #key: string;
  readonly #parent: Scope | undefined;
  readonly #label: string;
  readonly #counts = new Map<string, number>();
  readonly #stop = new AbortController();
  #child: ExternalAgent | undefined;

  constructor(settings: Settings, key: string, agent: AnyAgent, parent?: Scope) {
    this.settings = settings;
    this.agent = agent;
    this.#key = key;
    this.#label = agent.name;
    this.#parent = parent;
    this.modelKey = this.nextKey("model");
  }

  /** The agent of a nested run. Read it only inside an operation, so that a replay leaves one that has ended alone. */
  get child(): ExternalAgent | undefined {
    if (this.#child || !this.#parent) return this.#child;
    this.#child = this.#parent.ctx.external.nested(this.#key, { type: "openai-agents", label: this.#label });
    const { signal } = this.#child.ctx;
    if (signal.aborted) this.#stop.abort(signal.reason);
    else onAbort(signal, () => this.#stop.abort(signal.reason));
    return this.#child;
  }

  get ctx(): Context {
    return this.child?.ctx ?? this.settings.top;
  }

  get signal(): AbortSignal {
    return this.#parent
      ? AbortSignal.any([this.#parent.signal, this.#stop.signal])
      : this.settings.top.signal;
  }

  /** A key for the next thing in this run that `parts` describe, which a replay gives it too. */
  nextKey(...parts: unknown[]): string {
    const what = keyOf([this.#key, parts]);
    const count = (this.#counts.get(what) ?? 0) + 1;
    this.#counts.set(what, count);
    return `${what} ${count}`;
  }

  close(): void {
    this.closed = true;
    for (const below of this.nested) {
      below.close();
      below.#child?.cancel("The run that started it has ended.");
    }
    for (const tool of this.tools.values()) tool.complete(false);
  }
}

/** Where code runs: in which run, and in which of its tool calls. */
export interface Place {
  readonly scope: Scope;
  readonly call?: string;
}

/** The SDK's hooks do not say which run they fire for, and a runner may serve many at once. */
export const places: AsyncLocalStorage<Place | undefined> = new AsyncLocalStorage();

/** The scope of the calling code. Work that outlives a run which ended normally is no longer part of it. */
export function activeScope(): Scope | undefined {
  const scope = places.getStore()?.scope;
  return scope?.closed && !scope.signal.aborted ? undefined : scope;
}

/**
 * The context of the agent, nested or not, whose tool, guardrail or hook is running.
 * Use it to ask a question or to report progress. Throws `invalid` outside `runAgent`.
 */
export function currentContext(): Context {
  const scope = activeScope();
  if (scope) return scope.ctx;
  throw new SealboxError(
    "invalid",
    "currentContext was called outside runAgent. Call it in a tool, and start the agent with runAgent(ctx, agent, input).",
  );
}
