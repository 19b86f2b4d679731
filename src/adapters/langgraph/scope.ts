import type { Context, ExternalAgent } from "../../index.ts";
import { keyOf } from "../recorded.ts";
import type { RunningTool as ReportedTool } from "../running-tool.ts";

/** A tool call whose start has been reported. */
interface StartedTool {
  readonly name: string;
  readonly callId: string | undefined;
  readonly askedAs: string | undefined;
  /** What `ctx.external.tool` gave as its `start`. */
  readonly start: string;
  /** What the person said or changed when they allowed the call. */
  readonly note: string | undefined;
}

export interface RunningTool extends StartedTool, ReportedTool {}

export interface ToolCall {
  readonly name: string;
  readonly input: unknown;
  /** The model's id for the call, where it is known. */
  readonly callId?: string | undefined;
}

/** A call that was allowed. */
export interface Approval extends ToolCall {
  /** The `callId` of its request. */
  readonly askedAs: string;
  /** For the model: what the person said or changed. */
  readonly note?: string | undefined;
  /** The key of the call that used it. */
  usedBy?: string;
}

/** What a graph or subgraph takes from one invocation to the next. It is stored with each. */
export interface ScopeState {
  readonly key: string;
  readonly label?: string | undefined;
  /** Whether a subgraph has an agent. */
  begun?: boolean;
  /** Tool calls that an interrupt cut short, by task and call. They start again on resume. */
  readonly paused: Record<string, StartedTool[]>;
  /** The calls that were allowed, by the id they were asked under. */
  readonly approved: Record<string, Approval>;
  /** Those that have not ended, by where they were called. */
  readonly subgraphs: Record<string, ScopeState>;
  /** How many have ended at each of those places. */
  readonly ended: Record<string, number>;
}

export function newScopeState(key: string, label?: string): ScopeState {
  return { key, label, paused: {}, approved: {}, subgraphs: {}, ended: {} };
}

/** One graph or subgraph, resumes included, and the sealbox agent that stands for it. */
export class Scope {
  readonly #state: ScopeState;
  readonly #parent: Scope | Context;
  readonly #place: string;
  #child: ExternalAgent | undefined;

  /** It reads and changes `state`, so many may stand for one graph. */
  constructor(state: ScopeState, parent: Scope | Context, place = "") {
    this.#state = state;
    this.#parent = parent;
    this.#place = place;
  }

  get key(): string {
    return this.#state.key;
  }

  get approved(): Record<string, Approval> {
    return this.#state.approved;
  }

  /** The agent whose body called `runGraph`. */
  get top(): Context {
    return this.#parent instanceof Scope ? this.#parent.top : this.#parent;
  }

  /**
   * A subgraph's agent begins with its first step. A node that restarts calls its finished subgraphs
   * again, and they return from their checkpoint without one.
   */
  get ctx(): Context {
    return this.#agent()?.ctx ?? this.top;
  }

  /** The subgraph that is called at `place`. A cancelled one stays known, so that a resume or a retry cannot revive it. */
  subgraph(place: string, label: string | undefined): Scope {
    const { subgraphs, ended } = this.#state;
    subgraphs[place] ??= newScopeState(keyOf([place, ended[place]]), label);
    return new Scope(subgraphs[place], this, place);
  }

  /** The graph with this key, here or below. */
  find(key: string): Scope | undefined {
    return key === this.key
      ? this
      : this.#below().reduce<Scope | undefined>((found, each) => found ?? each.find(key), undefined);
  }

  pauseTool(key: string, { complete: _, ...started }: RunningTool): void {
    this.#state.paused[key] = [...(this.#state.paused[key] ?? []), started];
  }

  /** The call that an interrupt cut short under this key, if any. */
  resumeTool(key: string): RunningTool | undefined {
    const started = this.#state.paused[key]?.shift();
    if (!started) return undefined;
    this.top.external.hold(`Its call of ${started.name} is running.`);
    return this.#goOn(started);
  }

  end(how?: (child: ExternalAgent) => void): void {
    const child = this.#state.begun ? this.#agent() : undefined;
    if (child?.ctx.signal.aborted) return;
    for (const scope of this.#below()) scope.cancel("The graph that started it has ended.");
    for (const calls of Object.values(this.#state.paused))
      for (const started of calls.splice(0)) this.#goOn(started).complete(false);
    if (this.#parent instanceof Scope) {
      const { subgraphs, ended } = this.#parent.#state;
      delete subgraphs[this.#place];
      ended[this.#place] = (ended[this.#place] ?? 0) + 1;
    }
    if (child) how?.(child);
  }

  /** Stops a subgraph. Its next step throws the reason. */
  cancel(reason: string): void {
    if (this.#state.begun) this.#agent()?.cancel(reason);
  }

  #agent(): ExternalAgent | undefined {
    if (!(this.#parent instanceof Scope)) return undefined;
    this.#child ??= this.#parent.ctx.external.nested(this.key, {
      type: "langgraph",
      label: this.#state.label,
    });
    this.#state.begun = true;
    return this.#child;
  }

  #below(): Scope[] {
    return Object.entries(this.#state.subgraphs).map(([place, state]) => new Scope(state, this, place));
  }

  #goOn(started: StartedTool): RunningTool {
    const { name, callId, askedAs, start: continues } = started;
    return { ...started, complete: this.ctx.external.tool(name, { callId, askedAs, continues }).complete };
  }
}
