import { type Tracer, trace } from "@opentelemetry/api";
import type { Runtime } from "../../index.ts";
import { AgentSpan } from "./agent-span.ts";
import { contentIsAskedFor } from "./content.ts";

export { type MetricsOptions, observeStore } from "./metrics.ts";

export interface TraceOptions {
  /** By default, the tracer "sealbox" of the global provider. */
  readonly tracer?: Tracer | undefined;
  /** Also record labels, and the inputs of approvals and of the tool calls that they allowed. Default `false`. */
  readonly inputs?: boolean | undefined;
  /**
   * Also put what the runtime's `record` keeps on the spans: prompts, replies, tool arguments and results.
   * Default `false`, unless `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` asks for it.
   */
  readonly content?: boolean | undefined;
}

/**
 * Records each agent as a span under its parent's, and each tool call as a span under its agent's. An agent
 * of the host goes under the span that is active when it is spawned. Agents already live are traced from now.
 * Spans still open are ended when the runtime closes or is suspended, or by `close`.
 */
export function traceAgents(
  { mailbox, tree, meter }: Pick<Runtime, "mailbox" | "tree" | "meter">,
  { tracer = trace.getTracer("sealbox"), inputs = false, content = contentIsAskedFor() }: TraceOptions = {},
): { close(): void } {
  const spans = new Map<string, AgentSpan>();
  const open = (id: string, at?: number): void => {
    const card = tree.get(id);
    if (!card || spans.has(id)) return;
    spans.set(id, new AgentSpan({ tracer, meter, inputs, content }, card, spans.get(card.parent_id), at));
  };
  for (const card of tree.snapshot().agents) if (card.ended_at === undefined) open(card.id);
  const subscription = mailbox.subscribe(
    ({ seq, at, message }) => {
      if (message.kind === "child_spawned") return open(message.child_id, at);
      if (!("agent_id" in message)) return;
      const span = spans.get(message.agent_id);
      span?.apply(message, new Date(at), seq);
      if (span?.ended) spans.delete(message.agent_id);
    },
    { name: "otel" },
  );
  const endAll = (): void => {
    subscription.unsubscribe();
    for (const span of [...spans.values()].reverse()) span.end(tree.get(span.id)?.status ?? "running");
    spans.clear();
  };
  const untilSealed = mailbox.seq$.subscribe({ complete: endAll });
  return {
    close() {
      untilSealed.unsubscribe();
      endAll();
    },
  };
}
