import { streamText } from "ai";
import { withContext } from "sealbox/ai-sdk";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { firstPending } from "../../../test/support/durable.ts";
import { Mock, runners, say, scripted, start, USAGE, use, writer } from "./script.ts";

describe.each(Object.entries(runners))("%s", (_, run) => {
  test("a call is counted and priced before its tools run", async () => {
    const usage = {
      inputTokens: { total: 1000, cacheRead: 600, cacheWrite: 100 },
      outputTokens: { total: 50, reasoning: 20 },
    };
    const identity = { provider: "anthropic.messages", modelId: "claude-haiku-4-5" };
    const model = scripted([[use("write", { file: "a" })]], { usage, ...identity });
    const runtime = start();
    runtime.spawn((ctx) => run(withContext(ctx, { model, tools: { write: writer().write } })));
    await firstPending(runtime);
    expect(runtime.meter.total()).toMatchObject({
      input_tokens: 1000,
      prompt_cache_write_tokens: 100,
      reasoning_tokens: 20,
      usd: 0.000735,
    });
    expect(runtime.sent("token_usage")).toMatchObject([
      { source_id: expect.stringMatching(/^response-/), route: { provider: "anthropic" } },
    ]);
  });

  test("a cancel reaches a model call in flight, also when the caller passes its own signal", async () => {
    const runtime = start();
    const hang = ({ abortSignal }) =>
      new Promise((_, reject) => {
        abortSignal.addEventListener("abort", () => reject(abortSignal.reason));
        agent.cancel("enough");
      });
    const model = new Mock({ doGenerate: hang, doStream: hang });
    let ended = false;
    const agent = runtime.spawn((ctx) =>
      run({ ...withContext(ctx, { model }), abortSignal: new AbortController().signal }).finally(
        () => (ended = true),
      ),
    );
    expect([(await agent.wait()).status, ended]).toEqual(["cancelled", true]);
  });
});

const routed = async (options) => {
  const runtime = start();
  await runtime.spawn((ctx) => runners.generateText(withContext(ctx, options))).result();
  return runtime.sent("token_usage")[0];
};

test("missing totals are made from their parts", async () => {
  const usage = { inputTokens: { noCache: 4, cacheRead: 6 }, outputTokens: {} };
  const report = await routed({ model: scripted([[say("hi")]], { usage }) });
  expect(report.usage).toEqual({ input_tokens: 10, output_tokens: 0, prompt_cache_hit_tokens: 6 });
});

test("a model named by a string comes from the default provider, and the gateway's is priced as its maker's", async () => {
  const languageModel = (modelId) => scripted([[say("hi")]], { provider: "gateway", modelId });
  vi.stubGlobal("AI_SDK_DEFAULT_PROVIDER", { languageModel });
  onTestFinished(() => vi.unstubAllGlobals());
  expect(await routed({ model: "anthropic/claude-haiku-4.5" })).toMatchObject({
    route: { provider: "anthropic", model: "claude-haiku-4.5", billing_surface: "gateway" },
    cost_nanousd: 710_000,
  });
});

test("a route can mark a model as local", async () => {
  const report = await routed({ model: scripted([[say("hi")]]), route: { billing_mode: "local" } });
  expect(report.cost_nanousd).toBe(0);
});

test("a missing model names the remedy", async () => {
  await expect(routed({})).rejects.toThrow("withContext(ctx, { model, tools })");
});

test("text streams before the call ends, and a stream that failed is counted and not kept", async () => {
  const { readable, writable } = new TransformStream();
  const provider = writable.getWriter();
  const model = new Mock({ doStream: async () => ({ stream: readable }) });
  const runtime = start();
  const agent = runtime.spawn(async (ctx) => {
    for await (const _ of streamText({ ...withContext(ctx, { model }), prompt: "go", onError() {} })
      .textStream) {
      provider.write({ type: "error", error: new Error("overloaded") });
      provider.write({ type: "finish", finishReason: { unified: "error" }, usage: USAGE });
      provider.close();
    }
  });
  provider.write({ type: "text-start", id: "0" });
  provider.write({ type: "text-delta", id: "0", delta: "Hel" });
  await agent.result();
  expect([runtime.meter.total().input_tokens, runtime.sent("checkpointed")]).toEqual([1000, []]);
});

// AI SDK 6.0.0 starts a tool as soon as it reads the call.
test("a streamed tool call is not passed on before its reply is counted", async () => {
  const runtime = start();
  const seen = [];
  const body = async (ctx) => {
    const { model } = withContext(ctx, { model: scripted([[say("a"), use("write", { file: "a" })]]) });
    for await (const { type } of (await model.doStream({ prompt: [] })).stream) {
      if (type === "tool-call") seen.push(runtime.meter.total().calls);
    }
  };
  await runtime.spawn(body).result();
  expect(seen).toEqual([1]);
});
