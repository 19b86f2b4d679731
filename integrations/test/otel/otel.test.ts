import { AsyncLocalStorage } from "node:async_hooks";
import { context, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { createRuntime } from "sealbox";
import { traceAgents } from "sealbox/otel";
import { manualClock } from "sealbox/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { durable, firstPending } from "../../../test/support/durable.ts";

function tracing() {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const spans = () => exporter.getFinishedSpans();
  return {
    provider,
    tracer: provider.getTracer("test"),
    spans,
    span: (name) => spans().find((each) => each.name === name),
  };
}

function traced(options = {}, traceOptions = {}) {
  const made = tracing();
  const runtime = createRuntime({ prices: () => 0.25, ...options });
  onTestFinished(() => runtime.close());
  return { ...made, runtime, ...traceAgents(runtime, { tracer: made.tracer, ...traceOptions }) };
}

const call = (source_id, output_tokens = 50) => ({
  source_id,
  route: { provider: "anthropic", model: "m" },
  usage: { input_tokens: 1000, prompt_cache_hit_tokens: 600, prompt_cache_write_tokens: 100, output_tokens },
});

test("agents and tools nest, and each span holds its agent's own usage, once", async () => {
  const clock = manualClock(1000);
  const { runtime, spans } = traced({ policy: { mode: "allow" }, clock });
  const worker = async (ctx) => {
    ctx.usage(call("a", 1));
    ctx.usage(call("a"));
    await ctx.tool("Read", {}, () => clock.advance(2000), { callId: "c1" });
  };
  await runtime
    .spawn((ctx) => ctx.spawn(worker, { id: "w", type: "worker" }).result(), { type: "lead" })
    .result();
  const [tool, child, lead] = spans();
  expect(spans().map(({ name }) => name)).toEqual([
    "execute_tool Read",
    "invoke_agent worker",
    "invoke_agent lead",
  ]);
  expect(spans().map((span) => span.parentSpanContext)).toEqual([
    child.spanContext(),
    lead.spanContext(),
    undefined,
  ]);
  expect([tool.startTime, tool.duration]).toEqual([
    [1, 0],
    [2, 0],
  ]);
  expect(tool.attributes).toEqual({
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "Read",
    "gen_ai.tool.call.id": "c1",
  });
  expect(child.attributes).toEqual({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.id": "w",
    "gen_ai.agent.name": "worker",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": "m",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.output_tokens": 50,
    "gen_ai.usage.cache_read.input_tokens": 600,
    "gen_ai.usage.cache_creation.input_tokens": 100,
    "sealbox.usage.usd": 0.25,
    "sealbox.usage.unpriced_calls": 0,
    "sealbox.agent.status": "completed",
  });
  expect(lead.attributes["gen_ai.usage.input_tokens"]).toBeUndefined();
});

async function approved(inputs) {
  const made = traced({}, { inputs });
  const { runtime } = made;
  const body = (ctx) => ctx.tool("Write", { text: "private draft" }, () => "private result", { callId: "c" });
  const agent = runtime.spawn(body, { type: "writer", label: "private task" });
  const { id } = await firstPending(runtime);
  await runtime.inbox.answer(id, { behavior: "allow", updatedInput: { text: "private edit" } });
  await agent.result();
  return made;
}

test("a request shows as two events, with nothing of its input", async () => {
  const { spans, span } = await approved(undefined);
  expect(span("invoke_agent writer").events.slice(1)).toMatchObject([
    { name: "sealbox.request_opened", attributes: { "gen_ai.tool.name": "Write" } },
    { name: "sealbox.request_settled", attributes: { "sealbox.request.outcome": "allow" } },
  ]);
  expect(JSON.stringify(spans().map(({ attributes, events }) => [attributes, events]))).not.toContain(
    "private",
  );
});

test("with inputs, a tool's span holds the input that ran", async () => {
  const { span } = await approved(true);
  expect(span("execute_tool Write").attributes["gen_ai.tool.call.arguments"]).toBe('{"text":"private edit"}');
  expect(span("invoke_agent writer").attributes["sealbox.agent.label"]).toBe("private task");
});

test("failures are errors, and a cancel is not", async () => {
  const { runtime, span } = traced({ policy: { mode: "allow" } });
  await runtime
    .spawn((ctx) => ctx.tool("Bad", {}, () => Promise.reject(new Error("no"))), { type: "a" })
    .wait();
  await runtime.spawn((ctx) => ctx.usage(call("x")), { type: "b", budget: { tokens: 1 } }).wait();
  const cancels = (ctx) => {
    ctx.external.tool("Open");
    runtime.agent(ctx.id).cancel();
  };
  await runtime.spawn(cancels, { type: "c" }).wait();
  const names = [
    "execute_tool Bad",
    "invoke_agent a",
    "invoke_agent b",
    "execute_tool Open",
    "invoke_agent c",
  ];
  expect(names.map((name) => [span(name).status.code, span(name).attributes["error.type"]])).toEqual([
    [SpanStatusCode.ERROR, "tool_failed"],
    [SpanStatusCode.ERROR, "agent_failed"],
    [SpanStatusCode.ERROR, "token_budget"],
    [SpanStatusCode.ERROR, "unfinished"],
    [SpanStatusCode.UNSET, undefined],
  ]);
});

test("the global tracer is the default, and the host's agents go under the active span", async () => {
  const { provider, tracer, span } = tracing();
  const storage = new AsyncLocalStorage();
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active, run) => storage.run(active, run),
    disable: () => storage.disable(),
  });
  trace.setGlobalTracerProvider(provider);
  onTestFinished(() => void [context.disable(), trace.disable()]);
  const runtime = createRuntime();
  traceAgents(runtime);
  const request = tracer.startSpan("request");
  await context
    .with(trace.setSpan(ROOT_CONTEXT, request), () => runtime.spawn(() => 1, { type: "a" }))
    .result();
  await runtime.close();
  expect(span("invoke_agent a").parentSpanContext).toEqual(request.spanContext());
});

test("close ends the open spans and records no more", async () => {
  const { runtime, spans, close } = traced();
  runtime.spawn((ctx) => ctx.permit({ tool: "T" }));
  await firstPending(runtime);
  close();
  await runtime.spawn(() => 1).result();
  await runtime.close();
  expect(spans().map(({ attributes }) => attributes["sealbox.agent.status"])).toEqual(["waiting"]);
});

test("a suspension ends the spans, and those of the next process hold only what it spent", async () => {
  const { tracer, spans } = tracing();
  const top = async (ctx) => {
    ctx.usage(call(undefined));
    await ctx.permit({ tool: "T", callId: "c" });
    ctx.usage(call(undefined));
  };
  const { open } = durable(undefined, { agents: { top } });
  const first = await open();
  traceAgents(first, { tracer });
  first.spawn("top", { id: "top" });
  const { id } = await firstPending(first);
  await first.suspend();
  const second = await open();
  traceAgents(second, { tracer });
  await second.inbox.answer(id, { behavior: "allow" });
  second.agent("top").resume();
  await second.agent("top").result();
  expect(
    spans().map(({ attributes }) => [
      attributes["sealbox.agent.status"],
      attributes["gen_ai.usage.input_tokens"],
    ]),
  ).toEqual([
    ["interrupted", 1000],
    ["completed", 1000],
  ]);
});

const CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

async function recordedRun(traceOptions, variable) {
  vi.stubEnv(CAPTURE, variable);
  onTestFinished(() => vi.unstubAllEnvs());
  const made = traced({ record: true, policy: { mode: "allow" } }, traceOptions);
  await made.runtime
    .spawn(async (ctx) => {
      const input = { city: "Oslo", apiKey: "k" };
      const prompt = [{ role: "user", content: "Weather?" }];
      const reply = [{ type: "tool_call", id: "c", name: "weather", input }];
      const first = ctx.external.model({ model: "m", prompt });
      ctx.usage(call("r1"));
      first.complete({ reply, finish_reason: "tool_call" });
      const result = await ctx.tool("weather", input, () => ({ sky: "rain" }));
      prompt.push(
        { role: "assistant", content: reply },
        { role: "tool", content: [{ type: "tool_result", id: "c", result }] },
      );
      ctx.external.model({ model: "n", prompt }).fail(new RangeError("too long"));
    })
    .result();
  return made;
}

test("with content, spans hold the whole prompts, the replies and the tools' data in the conventions' form", async () => {
  const { span } = await recordedRun({ content: true });
  const json = (name, attribute) => JSON.parse(span(name).attributes[attribute]);
  const asked = { type: "tool_call", id: "c", name: "weather", arguments: { city: "Oslo", apiKey: "•••" } };
  expect(json("chat m", "gen_ai.output.messages")).toEqual([
    { role: "assistant", parts: [asked], finish_reason: "tool_call" },
  ]);
  expect(json("chat n", "gen_ai.input.messages")).toEqual([
    { role: "user", parts: [{ type: "text", content: "Weather?" }] },
    { role: "assistant", parts: [asked] },
    { role: "tool", parts: [{ type: "tool_call_response", id: "c", response: { sky: "rain" } }] },
  ]);
  expect(json("execute_tool weather", "gen_ai.tool.call.arguments")).toEqual(asked.arguments);
  expect(json("execute_tool weather", "gen_ai.tool.call.result")).toEqual({ sky: "rain" });
  expect(span("chat m").attributes["gen_ai.provider.name"]).toBe("anthropic");
  expect(span("chat n").attributes["error.type"]).toBe("RangeError");
  expect(span("chat m").parentSpanContext.spanId).toBe(span("invoke_agent agent").spanContext().spanId);
});

test.each([
  [{}, undefined, false],
  [{ inputs: true }, undefined, false],
  [{}, "NO_CONTENT", false],
  [{}, "EVENT_ONLY", false],
  [{ content: false }, "true", false],
  [{}, "true", true],
  [{}, "SPAN_ONLY", true],
])("with %j and the variable %s, the record is on the spans: %s", async (options, variable, expected) => {
  const { spans } = await recordedRun(options, variable);
  expect(/Oslo|Weather\?|rain/.test(JSON.stringify(spans().map(({ attributes }) => attributes)))).toBe(
    expected,
  );
});
