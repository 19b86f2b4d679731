// Prints the spans of an agent, its child and the child's tool call.
import { BasicTracerProvider, ConsoleSpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { type Context, createRuntime } from "sealbox";
import { traceAgents } from "sealbox/otel";

const provider = new BasicTracerProvider({
  spanProcessors: [new SimpleSpanProcessor(new ConsoleSpanExporter())],
});
const runtime = createRuntime({ policy: { allow: ["count"] } });
traceAgents(runtime, { tracer: provider.getTracer("example") });

const counter = (ctx: Context) =>
  ctx.tool("count", { text: "one two" }, ({ text }) => text.split(" ").length);
await runtime.spawn((ctx) => ctx.spawn(counter, { type: "counter" }).result(), { type: "lead" }).result();
await runtime.close();
await provider.shutdown();
