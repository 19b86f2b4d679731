import type { IdleStateUpdate, SessionNotification, SubagentUpdate } from "@agentclientprotocol/sdk/unstable";
import { execute } from "abort-controller-x";
import { type Context, type ExternalAgent, SealboxError } from "../../index.ts";
import type { ProgramRecord } from "../restarts.ts";
import { ToolCalls } from "./tool-calls.ts";
import type { UsageTracker } from "./usage.ts";

/** An ACP session that is working, and the sealbox agent that stands for it. */
export interface Session {
  readonly ctx: Context;
  readonly calls: ToolCalls;
  /** What it has said since its last tool call. */
  text: string;
  /** Whether a tool call came after `text`, so that more text begins a new answer. */
  toolCalledSinceText: boolean;
}

/**
 * A sub-agent's session. The program may give it more work after it went idle, and each spell of work is a
 * new agent.
 */
interface Child {
  label?: string | undefined;
  cancellable?: boolean;
  agent?: ExternalAgent | undefined;
  state: "announced" | "working" | "idle";
}

/** Mirrors a program's sessions as a tree of agents. */
export class Sessions {
  readonly #sessions = new Map<string, Session>();
  readonly #children = new Map<string, Child>();
  readonly #usage: UsageTracker;
  readonly #record: ProgramRecord;
  readonly #cancel: (sessionId: string) => void;
  #topId: string | undefined;
  #onChange: (() => void) | undefined;

  constructor(usage: UsageTracker, record: ProgramRecord, cancel: (sessionId: string) => void) {
    this.#usage = usage;
    this.#record = record;
    this.#cancel = cancel;
  }

  get(sessionId: string): Session | undefined {
    return this.#sessions.get(sessionId);
  }

  openTop(sessionId: string, ctx: Context): Session {
    this.#topId = sessionId;
    this.#usage.addSession(sessionId);
    return this.#open(sessionId, ctx);
  }

  apply({ sessionId, update }: SessionNotification): void {
    // These matter even for a session whose agent has ended.
    if (update.sessionUpdate === "usage_update") this.#usage.recordCost(sessionId, update.cost);
    if (update.sessionUpdate === "subagent_update") this.#updateChild(sessionId, update);
    const session = this.get(sessionId);
    if (!session) return;
    const { ctx, calls } = session;
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        if (update.content.type !== "text") break;
        session.text = (session.toolCalledSinceText ? "" : session.text) + update.content.text;
        session.toolCalledSinceText = false;
        ctx.text(update.content.text);
        break;
      case "agent_thought_chunk":
        if (update.content.type !== "text") break;
        ctx.text(update.content.text, { channel: "thought" });
        break;
      case "tool_call":
        session.toolCalledSinceText = true;
        ctx.progress(update.title);
        calls.announce(update);
        break;
      case "tool_call_update":
        calls.update(update);
        break;
      case "plan":
        ctx.todo(update.entries.map(({ content, status }, i) => ({ id: i + 1, content, status })));
        break;
      case "config_option_update":
        if (sessionId === this.#topId) this.#usage.configure(update.configOptions);
        break;
    }
  }

  /**
   * Resolves once no sub-agent is known to be working, or rejects with the reason of `signal`. Only one
   * call may wait at a time.
   */
  async waitForSubagents(signal: AbortSignal): Promise<void> {
    const isWorking = ({ state, agent }: Child): boolean =>
      state === "working" && agent?.ctx.signal.aborted === false;
    while ([...this.#children.values()].some(isWorking)) {
      await execute<void>(signal, (resolve) => {
        this.#onChange = resolve;
        return () => {
          this.#onChange = undefined;
        };
      });
    }
  }

  /** Completes the sub-agents whose state the program never reported. */
  finish(): void {
    for (const [sessionId, { agent }] of this.#children) agent?.complete(this.#close(sessionId));
    for (const sessionId of this.#sessions.keys()) this.#close(sessionId);
  }

  #open(sessionId: string, ctx: Context): Session {
    const session = { ctx, calls: new ToolCalls(ctx, this.#record), text: "", toolCalledSinceText: false };
    this.#sessions.set(sessionId, session);
    return session;
  }

  #close(sessionId: string): string | undefined {
    const session = this.get(sessionId);
    session?.calls.abandon();
    this.#sessions.delete(sessionId);
    return session?.text;
  }

  #updateChild(
    parentId: string,
    { sessionId, title, description, capabilities, state }: SubagentUpdate,
  ): void {
    if (sessionId === this.#topId || sessionId === parentId) return;
    const known = this.#children.get(sessionId);
    const child: Child = known ?? { state: "announced" };
    this.#children.set(sessionId, child);
    child.label = title ?? child.label ?? description ?? undefined;
    if (capabilities !== undefined) child.cancellable = Boolean(capabilities?.cancel);
    const working = state?.state === "running" || state?.state === "requires_action";
    if (!known) this.#usage.addSession(sessionId, parentId);
    if (!known || (working && child.state === "idle")) this.#start(parentId, sessionId, child);
    if (working) child.state = "working";
    else if (state?.state === "idle" && child.state !== "idle")
      this.#end(sessionId, child, state as IdleStateUpdate);
    else if (state !== undefined && child.state === "working") child.state = "announced";
    this.#onChange?.();
  }

  #start(parentId: string, sessionId: string, child: Child): void {
    child.state = "announced";
    const stop = (): void => {
      if (child.cancellable && child.state !== "idle") this.#cancel(sessionId);
      this.#onChange?.();
    };
    const parent = this.get(parentId)?.ctx;
    try {
      child.agent = parent?.external.agent({ type: "subagent", label: child.label });
    } catch (error) {
      parent?.progress(`A sub-agent was refused. ${(error as Error).message}`);
    }
    if (child.agent) this.#open(sessionId, child.agent.ctx);
    if (!child.agent || child.agent.ctx.signal.aborted) stop();
    else child.agent.ctx.signal.addEventListener("abort", stop, { once: true });
  }

  #end(sessionId: string, child: Child, idle: IdleStateUpdate): void {
    const { agent } = child;
    this.#usage.recordTokens(sessionId, idle.usage);
    const text = this.#close(sessionId);
    Object.assign(child, { state: "idle", agent: undefined });
    const reason = idle.stopReason ?? "end_turn";
    if (reason === "end_turn") agent?.complete(text);
    else if (reason === "cancelled") agent?.cancel("The program cancelled it.");
    else {
      const detail = (idle as { error?: { message?: string } | null }).error?.message ?? reason;
      agent?.fail(new SealboxError("agent_failed", `The sub-agent stopped before it finished: ${detail}`));
    }
  }
}
