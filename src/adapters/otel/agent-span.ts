import {
  type Attributes,
  context,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import type { AgentStatus, Card, InboxRequest, Message, MessageOf, MeterView, Spend } from "../../index.ts";
import { ToolRuns } from "../../views/tool-runs.ts";
import { outputOf, PromptReader } from "./content.ts";
import { providerName } from "./provider-name.ts";

interface Settings {
  readonly tracer: Tracer;
  readonly meter: MeterView;
  readonly inputs: boolean;
  readonly content: boolean;
}

const SPEND = {
  "gen_ai.usage.input_tokens": "input_tokens",
  "gen_ai.usage.output_tokens": "output_tokens",
  "gen_ai.usage.cache_read.input_tokens": "prompt_cache_hit_tokens",
  "gen_ai.usage.cache_creation.input_tokens": "prompt_cache_write_tokens",
  "sealbox.usage.usd": "usd",
  "sealbox.usage.unpriced_calls": "unpriced_calls",
} as const;

const callKey = (tool: string | undefined, callId: string | undefined): string =>
  JSON.stringify([tool, callId]);

function fail(span: Span, type: string, message?: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR, message });
}

/** The span of one agent, and those of its running tools and model calls. */
export class AgentSpan {
  readonly id: string;
  ended = false;
  readonly #settings: Settings;
  readonly #span: Span;
  /** What it had spent before this span, which an earlier process has already traced. */
  readonly #before: Spend | undefined;
  readonly #tools = new ToolRuns<Span>();
  /** By the `seq` of their start. */
  readonly #modelCalls = new Map<number, Span>();
  readonly #prompts = new PromptReader();
  #provider: string | undefined;
  readonly #approvals = new Map<string, InboxRequest>();
  /** The allowed inputs of calls that have not started, as JSON. */
  readonly #allowed = new Map<string, string | undefined>();

  /** `spawnedAt` is left out for an agent that was live before the tracing began. */
  constructor(settings: Settings, card: Card, parent: AgentSpan | undefined, spawnedAt: number | undefined) {
    this.id = card.id;
    this.#settings = settings;
    this.#before = spawnedAt === undefined ? settings.meter.own(card.id) : undefined;
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.id": card.id,
      "gen_ai.agent.name": card.type,
      // A label is often the agent's task.
      ...(settings.inputs && card.label && { "sealbox.agent.label": card.label }),
    };
    this.#span = settings.tracer.startSpan(
      `invoke_agent ${card.type}`,
      { attributes, startTime: spawnedAt === undefined ? undefined : new Date(spawnedAt) },
      parent ? trace.setSpan(context.active(), parent.#span) : context.active(),
    );
  }

  apply(message: Message, at: Date, seq: number): void {
    const { content } = this.#settings;
    // A span cannot be ended twice, so that of a call which is cut off stays open in case its end still comes.
    this.#tools.cutOffBy({ message, at: at.getTime() });
    switch (message.kind) {
      case "tool_call_started":
        this.#startTool(message, at);
        break;
      case "model_call_started":
        if (content) this.#startModelCall(message, at, seq);
        break;
      case "model_call_completed":
        this.#endModelCall(message, at);
        break;
      case "tool_call_completed":
        this.#endTool(message, at);
        break;
      case "token_usage":
        this.#provider = providerName(message.route);
        this.#span.setAttribute("gen_ai.provider.name", this.#provider);
        this.#span.setAttribute("gen_ai.request.model", message.route.model);
        break;
      case "request_opened":
        this.#opened(message.request, at);
        break;
      case "request_settled":
        this.#settled(message, at);
        break;
      case "started":
      case "interrupted":
        this.#span.addEvent(`sealbox.${message.kind}`, at);
        break;
      case "failed":
        fail(this.#span, message.stopped_by ?? "agent_failed", message.error);
        this.end("failed", at);
        break;
      case "completed":
      case "cancelled":
        this.end(message.kind, at);
    }
  }

  end(status: AgentStatus, at?: Date): void {
    this.ended = true;
    for (const { shown: span, cutOffAt } of this.#tools.open) {
      fail(span, "unfinished");
      span.end(cutOffAt === undefined ? at : new Date(cutOffAt));
    }
    for (const span of this.#modelCalls.values()) {
      fail(span, "unfinished");
      span.end(at);
    }
    // Read from the meter, which has merged repeated reports. Its own spend, so that spans add up to the total.
    const spend = this.#settings.meter.own(this.id);
    if (spend.calls > (this.#before?.calls ?? 0)) {
      for (const [name, field] of Object.entries(SPEND)) {
        this.#span.setAttribute(name, spend[field] - (this.#before?.[field] ?? 0));
      }
    }
    this.#span.setAttribute("sealbox.agent.status", status).end(at);
  }

  #startTool(message: MessageOf<"tool_call_started">, at: Date): void {
    const { tool_name, call_id, input } = message;
    const key = callKey(tool_name, call_id);
    const attributes: Attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": tool_name,
      "gen_ai.tool.call.id": call_id,
      "gen_ai.tool.call.arguments":
        (this.#settings.content ? JSON.stringify(input) : undefined) ?? this.#allowed.get(key),
    };
    this.#allowed.delete(key);
    const under = trace.setSpan(context.active(), this.#span);
    const { tracer } = this.#settings;
    this.#tools.start(
      message,
      tracer.startSpan(`execute_tool ${tool_name}`, { attributes, startTime: at }, under),
    );
  }

  #endTool(message: MessageOf<"tool_call_completed">, at: Date): void {
    const span = this.#tools.complete(message);
    if (!span) return;
    if (!message.ok) fail(span, "tool_failed");
    else if (this.#settings.content && message.result !== undefined)
      span.setAttribute("gen_ai.tool.call.result", JSON.stringify(message.result));
    span.end(at);
  }

  /** Its tokens stay on the agent's span, so that spans still add up to the total. */
  #startModelCall(message: MessageOf<"model_call_started">, at: Date, seq: number): void {
    const attributes: Attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": message.model,
      "gen_ai.input.messages": this.#prompts.read(message),
    };
    const options = { attributes, kind: SpanKind.CLIENT, startTime: at };
    const name = message.model === undefined ? "chat" : `chat ${message.model}`;
    this.#modelCalls.set(
      seq,
      this.#settings.tracer.startSpan(name, options, trace.setSpan(context.active(), this.#span)),
    );
  }

  #endModelCall(message: MessageOf<"model_call_completed">, at: Date): void {
    const { started_seq, ok, error, finish_reason } = message;
    const span = this.#modelCalls.get(started_seq);
    if (!span) return;
    this.#modelCalls.delete(started_seq);
    span.setAttributes({
      "gen_ai.provider.name": this.#provider,
      "gen_ai.output.messages": outputOf(message),
      "gen_ai.response.finish_reasons": finish_reason === undefined ? undefined : [finish_reason],
    });
    if (!ok) fail(span, error?.[0]?.name ?? "_OTHER", error?.[0]?.message);
    span.end(at);
  }

  #opened(request: InboxRequest, at: Date): void {
    const { inputs } = this.#settings;
    if (inputs && request.call_id !== undefined) this.#approvals.set(request.id, request);
    const attributes: Attributes = { "sealbox.request.id": request.id, "sealbox.request.kind": request.kind };
    if (request.tool !== undefined) attributes["gen_ai.tool.name"] = request.tool;
    if (inputs && request.input !== undefined) {
      attributes["gen_ai.tool.call.arguments"] = JSON.stringify(request.input);
    }
    this.#span.addEvent("sealbox.request_opened", attributes, at);
  }

  #settled({ request_id, status, answer }: MessageOf<"request_settled">, at: Date): void {
    const request = this.#approvals.get(request_id);
    this.#approvals.delete(request_id);
    if (request && answer?.behavior === "allow") {
      const input = answer.updatedInput === undefined ? request.input : answer.updatedInput;
      this.#allowed.set(callKey(request.tool, request.call_id), JSON.stringify(input));
    }
    const attributes = {
      "sealbox.request.id": request_id,
      "sealbox.request.outcome": answer?.behavior ?? status,
    };
    this.#span.addEvent("sealbox.request_settled", attributes, at);
  }
}
