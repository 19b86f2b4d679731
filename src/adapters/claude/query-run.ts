import { setImmediate as nextTask } from "node:timers/promises";
import {
  type CanUseTool,
  type HookCallback,
  type Options,
  type Query,
  query,
  type SDKMessage,
  type SDKPartialAssistantMessage,
  type SDKResultMessage,
  type SDKUserMessage,
} from "@anthropic-ai/claude-agent-sdk";
import type { Context, PermitSpec } from "../../index.ts";
import { hasCode } from "../../util/errors.ts";
import { withTimeout } from "../../util/timeout.ts";
import type { ProgramRecord } from "../restarts.ts";
import { askPermission, mustAsk } from "./approvals.ts";
import { Conversations } from "./conversation.ts";
import { CostAllocator, type Totals } from "./cost-allocator.ts";
import { deltaOf, partsOf, resultOf, textOf } from "./messages.ts";
import { SubagentTree } from "./subagent-tree.ts";
import { Todos } from "./todos.ts";
import { ToolCalls } from "./tool-calls.ts";

const STOP_MS = 1500;
const TOTALS_MS = 10_000;
/** Claude goes on when a hook times out, and a budget may hold one until a person comes. This is about the longest timer. */
const HOOK_TIMEOUT_SECONDS = 2_000_000;
const STOPPED = "The agent was stopped.";

/** Claude waits for these hooks, and one of them comes before each model call of an agent. */
const BEFORE_MODEL_CALL = [
  "UserPromptSubmit",
  "SubagentStart",
  "PostToolBatch",
  "SubagentStop",
  "PreCompact",
] as const;

/** One query, reported as the agent of `ctx`. */
export class QueryRun {
  /** Whether Claude has begun or found its session. */
  opened = false;
  readonly #ctx: Context;
  readonly #record: ProgramRecord;
  readonly #query: Query;
  readonly #subagents: SubagentTree;
  readonly #costs: CostAllocator;
  readonly #conversations: Conversations;
  readonly #calls = new ToolCalls();
  readonly #todos = new Todos();
  readonly #inputEnded: Promise<void>;
  #endInput: () => void = () => {};
  #interrupted: Promise<unknown> | undefined;
  #firstCwd: string | undefined;
  #streamingMessageId = "";
  #result: SDKResultMessage | undefined;
  /** Whether the totals that were last charged are the final ones. */
  #chargedInFull = false;

  constructor(ctx: Context, prompt: string, options: Options, record: ProgramRecord) {
    this.#ctx = ctx;
    this.#record = record;
    this.#costs = new CostAllocator(ctx);
    this.#conversations = new Conversations(ctx, options.model);
    this.#subagents = new SubagentTree(
      ctx,
      (id) => this.#interrupted ?? withTimeout(STOP_MS, this.#query.stopTask(id)),
    );
    this.#inputEnded = new Promise((resolve) => {
      this.#endInput = resolve;
    });
    const hooks = { ...options.hooks };
    for (const event of [...BEFORE_MODEL_CALL, "PreToolUse", "PostToolUse"] as const) {
      const onFailure = event === "PreToolUse" ? "block" : "continue";
      hooks[event] = [
        ...(hooks[event] ?? []),
        { hooks: [this.#hook], onFailure, timeout: HOOK_TIMEOUT_SECONDS },
      ];
    }
    this.#query = query({
      prompt: this.#input(prompt, Boolean(options.resume || options.continue)),
      options: {
        ...options,
        permissionMode: options.permissionMode ?? "default",
        env: {
          CLAUDE_CODE_ENABLE_TODO_TOOLS: "1",
          ...(options.env ?? process.env),
          // With sub-agents in the background a result is not the end. The state "idle" is.
          CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1",
        },
        includePartialMessages: true,
        forwardSubagentText: true,
        canUseTool: this.#canUseTool,
        hooks,
      },
    });
  }

  /** Reads until the program has exited, and resolves with its last result. */
  async readToEnd(onMessage: (message: SDKMessage) => void): Promise<SDKResultMessage | undefined> {
    let failure: { error: unknown } | undefined;
    let stopping: Promise<void> | undefined;
    const stop = (): void => {
      stopping ??= this.#stop(reading);
    };
    const reading: Promise<void> = (async () => {
      for await (const message of this.#query) {
        try {
          this.#read(message);
          onMessage(message);
        } catch (error) {
          // Leaving the loop would close the query, after which Claude may still call the model.
          failure ??= { error };
          stop();
        }
      }
    })();
    this.#ctx.signal.addEventListener("abort", stop);
    try {
      await reading;
    } catch (error) {
      // After a result that is an error the SDK throws too, and says less.
      if (!this.#result?.is_error) failure ??= { error };
    } finally {
      this.#ctx.signal.removeEventListener("abort", stop);
      await stopping;
      this.#endInput();
      this.#query.close();
      this.#conversations.abandon(
        this.#ctx.signal.reason ?? failure?.error ?? new Error("Claude ended before the model replied."),
      );
      if (!this.#chargedInFull) this.#costs.estimate();
      else if (this.#interrupted) this.#costs.cutOff();
    }
    if (failure) throw failure.error;
    return this.#result;
  }

  /**
   * The query's input stream. It stays open after the prompt, because `interrupt` and `stopTask` work only
   * while it is.
   */
  async *#input(content: string, resumed: boolean): AsyncGenerator<SDKUserMessage> {
    await nextTask();
    if (resumed) {
      // A failed start is reported by the stream of messages.
      await this.#query.initializationResult().catch(() => {});
      this.#costs.startFrom((await this.#totals(TOTALS_MS)) ?? {});
    }
    if (this.#interrupted) return;
    yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null };
    await this.#inputEnded;
  }

  /** Interrupts Claude and then closes the query. Closing alone would let further model calls go out. */
  async #stop(reading: Promise<void>): Promise<void> {
    this.#interrupted = withTimeout(STOP_MS, this.#query.interrupt());
    await this.#interrupted;
    this.#chargedInFull ||= await this.#chargeUsage(STOP_MS / 3);
    this.#endInput();
    await withTimeout(STOP_MS, reading);
    this.#query.close();
  }

  /**
   * Claude's running usage by model. A result message comes too late to enforce a budget, and this
   * experimental method is the only other source.
   */
  async #totals(ms: number): Promise<Totals | undefined> {
    const fetchTotals = async (): Promise<Totals> => {
      const usage = await this.#query.usage_EXPERIMENTAL_MAY_CHANGE_DO_NOT_RELY_ON_THIS_API_YET({
        skipBehaviors: true,
      });
      return usage.session.model_usage;
    };
    return withTimeout(ms, fetchTotals());
  }

  async #chargeUsage(ms: number = TOTALS_MS): Promise<boolean> {
    const totals = await this.#totals(ms);
    await nextTask();
    if (totals) this.#costs.allocate(totals);
    else if (!this.#chargedInFull) this.#costs.estimate();
    return totals !== undefined;
  }

  /**
   * Whether the agent was stopped. If so, it resolves only once Claude has been told, so that Claude makes
   * no further model call.
   */
  async #isStopped(agentId: string | undefined): Promise<boolean> {
    const stopped = this.#interrupted ?? this.#subagents.stopped(agentId);
    await stopped;
    return stopped !== undefined;
  }

  /** Waits while a budget holds whoever makes the next model call. An answer that is complete needs no more budget. */
  async #isReady(ctx: Context, event: string): Promise<boolean> {
    const next = event === "SubagentStop" ? this.#ctx : ctx;
    try {
      if (event !== "Stop") await next.ready();
      return true;
    } catch (error) {
      // A sub-agent that has ended may be started again, and a stop has its own way of reaching Claude.
      return next.signal.aborted || hasCode(error, "agent_ended");
    }
  }

  readonly #hook: HookCallback = async (input) => {
    // The SDK calls a hook before it delivers the messages that came earlier. Let those be read first.
    await nextTask();
    const ctx = this.#subagents.contextOf(input.agent_id);
    this.#firstCwd ??= input.cwd;
    if (input.hook_event_name === "PostToolUse") {
      this.#todos.apply(ctx, input.tool_name, input.tool_input, input.tool_response);
      return {};
    }
    const conversation = this.#conversations.of(ctx);
    // No event marks the end of a sub-agent's reply, but its tools and its stop come after it.
    if (ctx !== this.#ctx) conversation.end();
    if (input.hook_event_name === "UserPromptSubmit") conversation.addUserMessage(partsOf(input.prompt));
    if (input.hook_event_name !== "PreToolUse") {
      await this.#chargeUsage();
      const ready = await this.#isReady(ctx, input.hook_event_name);
      if ((await this.#isStopped(input.agent_id)) || !ready) return { continue: false, stopReason: STOPPED };
      if (input.hook_event_name === "SubagentStart" && ctx !== this.#ctx) conversation.begin();
      if (input.hook_event_name !== "PostToolBatch") return {};
      const additionalContext = this.#calls.takeNotes(input.tool_calls.map(({ tool_use_id }) => tool_use_id));
      if (additionalContext) conversation.addUserMessage(partsOf(additionalContext));
      if (ctx !== this.#ctx) conversation.begin();
      return additionalContext
        ? { hookSpecificOutput: { hookEventName: "PostToolBatch", additionalContext } }
        : {};
    }
    const { tool_use_id, tool_name: tool, permission_mode } = input;
    this.#calls.announce(tool_use_id, {
      ctx,
      tool,
      input: input.tool_input,
      planning: permission_mode === "plan",
      cwd: input.cwd === this.#firstCwd ? undefined : input.cwd,
    });
    const stopped = await this.#isStopped(input.agent_id);
    if (!stopped && !mustAsk(input)) return {};
    return {
      hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: stopped ? "deny" : "ask" },
    };
  };

  readonly #canUseTool: CanUseTool = async (tool, input, details) => {
    const { agentID, toolUseID } = details;
    const stopped = { behavior: "deny", message: STOPPED } as const;
    await this.#chargeUsage();
    if (await this.#isStopped(agentID)) return stopped;
    const ctx = this.#subagents.contextOf(agentID);
    const asker = {
      request: ctx.request,
      permit: <I>(spec: PermitSpec<I>) => this.#record.permit(ctx, spec),
    };
    const { note, ...result } = await askPermission(asker, tool, input, details, this.#calls.get(toolUseID));
    if (note) this.#calls.addNote(toolUseID, note);
    if (result.behavior === "allow") {
      // Under the input that the model wrote, since a repeat would have that.
      await this.#record
        .noteCall(toolUseID, tool, input)
        .catch((error) => this.#ctx.signal.aborted || Promise.reject(error));
      this.#calls.begin(toolUseID, result.updatedInput);
    }
    return (await this.#isStopped(agentID)) ? stopped : result;
  };

  #read(message: SDKMessage): void {
    if (message.type === "stream_event" && !message.parent_tool_use_id) this.#readEvent(message.event);
    else if (message.type === "assistant") {
      const ctx = this.#subagents.contextOf(message.agent_id);
      this.#costs.addCall(ctx, message.message);
      if (message.error)
        this.#conversations.of(ctx).fail(new Error(textOf(message.message.content) || message.error));
      else this.#conversations.of(ctx).addReply(message.message, Boolean(message.parent_tool_use_id));
    } else if (message.type === "user" && typeof message.message.content !== "string") {
      this.#conversations
        .of(this.#subagents.contextOf("agent_id" in message ? message.agent_id : undefined))
        .addUserMessage(partsOf(message.message.content));
      for (const block of message.message.content) {
        if (block.type !== "tool_result") continue;
        this.#calls.end(block.tool_use_id, !block.is_error, resultOf(block));
        if (!this.#interrupted) this.#record.note({ ended: block.tool_use_id });
      }
    } else if (message.type === "result") {
      this.#result = message;
      this.#costs.allocate(message.modelUsage);
    } else if (message.type === "system") this.#readSystem(message);
  }

  #readEvent(event: SDKPartialAssistantMessage["event"]): void {
    const conversation = this.#conversations.of(this.#ctx);
    if (event.type === "message_start") {
      this.#streamingMessageId = event.message.id;
      this.#costs.addCall(this.#ctx, event.message, true);
      conversation.addReply(event.message, false);
    } else if (event.type === "message_delta") {
      this.#costs.setOutputTokens(this.#streamingMessageId, event.usage.output_tokens);
      conversation.end(event.delta.stop_reason ?? undefined);
    } else if (event.type === "content_block_delta") {
      conversation.stream(deltaOf(event.delta));
    }
  }

  #readSystem(message: Extract<SDKMessage, { type: "system" }>): void {
    if (message.subtype === "init") {
      this.opened = true;
      this.#record.note({ session: message.session_id });
    } else if (message.subtype === "task_started") {
      this.#subagents.start(message);
      const ctx = this.#subagents.contextOf(message.task_id);
      if (ctx !== this.#ctx && message.prompt)
        this.#conversations.of(ctx).addUserMessage(partsOf(message.prompt));
    } else if (message.subtype === "status" && message.status === "requesting")
      this.#conversations.of(this.#ctx).begin();
    else if (message.subtype === "task_notification") this.#subagents.end(message);
    else if (message.subtype === "task_progress") {
      this.#subagents.contextOf(message.task_id).progress(message.summary ?? message.description);
    } else if (message.subtype === "session_state_changed" && message.state === "idle" && this.#result) {
      if (this.#interrupted) return;
      this.#chargedInFull = Object.keys(this.#result.modelUsage).length > 0;
      this.#endInput();
    }
  }
}
