import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { Agent } from "@openai/agents";
import { withContext } from "sealbox/ai-sdk";
import { runGraph } from "sealbox/langgraph";
import { runAgent } from "sealbox/openai-agents";
import { manualClock } from "sealbox/testing";
import { expect, test, vi } from "vitest";
import { runners, scripted, start } from "./ai-sdk/script.ts";
import { until } from "./ai-sdk/support.ts";
import * as langgraph from "./langgraph/script.ts";
import * as openai from "./openai-agents/script.ts";

const limiter = "api";
const BODIES = {
  runAgent: (error) => (ctx) => {
    const model = openai.scripted("ok");
    if (error) vi.spyOn(model, "getResponse").mockRejectedValue(error);
    return runAgent(ctx, new Agent({ name: "writer", model }), "go", { limiter });
  },
  runGraph: (error) => (ctx) => {
    const model = langgraph.scripted("ok");
    if (error) vi.spyOn(model, "_generate").mockRejectedValue(error);
    const reply = async ({ messages }) => ({ messages: [await model.invoke(messages)] });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("reply", reply)
      .addEdge(START, "reply")
      .addEdge("reply", END);
    return runGraph(ctx, graph.compile(), langgraph.GO, { limiter });
  },
};

test.each(Object.entries(BODIES))(
  "in %s, a model call's Retry-After holds the limiter for the next",
  async (_, body) => {
    const clock = manualClock(0);
    const runtime = start({ clock, limiters: { api: { concurrency: 1 } } });
    const refusal = Object.assign(new Error("Too many requests"), {
      headers: new Headers({ "retry-after": "30" }),
    });
    expect((await runtime.spawn(body(refusal)).wait()).error).toContain("Too many requests");
    const next = [runtime.spawn(body()), runtime.spawn(body())];
    await until(() => next.every(({ id }) => runtime.tree.get(id).waiting_for === "limiter"));
    await clock.advance(30_000);
    for (const agent of next) expect((await agent.wait()).status).toBe("completed");
  },
);

const viaAiSdk = (run) => () => (ctx) =>
  run(withContext(ctx, { model: scripted([[{ type: "text", text: "ok" }]]), limiter }));

test.each([
  ...Object.entries(BODIES),
  ...Object.entries(runners).map(([name, run]) => [name, viaAiSdk(run)]),
])("in %s, a model call's tokens count for tokensPerMinute", async (_, body) => {
  const clock = manualClock(0);
  const runtime = start({ clock, limiters: { api: { tokensPerMinute: 1 } } });
  await runtime.spawn(body()).result();
  const next = runtime.spawn(body());
  await clock.advance(59_000);
  await until(() => runtime.tree.get(next.id).waiting_for === "limiter");
  await clock.advance(500);
  expect(runtime.tree.get(next.id).waiting_for).toBe("limiter");
  await clock.advance(500);
  expect((await next.wait()).status).toBe("completed");
});
