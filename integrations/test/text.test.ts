import { AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { entrypoint } from "@langchain/langgraph";
import { Agent, Usage } from "@openai/agents";
import { assistantMessage } from "@openai/agents/testing";
import { createAgent } from "langchain";
import { localClient } from "sealbox";
import { withContext } from "sealbox/ai-sdk";
import { runGraph } from "sealbox/langgraph";
import { runAgent } from "sealbox/openai-agents";
import { manualClock } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { Mock, runners, start, USAGE } from "./ai-sdk/script.ts";
import { GO } from "./langgraph/script.ts";

const THOUGHT = "think";
const ANSWER = "hello";

/** Each makes a body whose model streams `pieces`, which are `[channel, text]`. */
const BODIES = {
  "AI SDK": (pieces) => {
    async function* parts() {
      yield* ["reasoning", "text"].map((id) => ({ type: `${id}-start`, id }));
      for await (const [channel, delta] of pieces) {
        const id = channel === "thought" ? "reasoning" : "text";
        yield { type: `${id}-delta`, id, delta };
      }
      yield* ["reasoning", "text"].map((id) => ({ type: `${id}-end`, id }));
      yield { type: "finish", finishReason: { unified: "stop", raw: "stop" }, usage: USAGE };
    }
    const model = new Mock({ doStream: async () => ({ stream: ReadableStream.from(parts()) }) });
    return (ctx) => runners.streamText(withContext(ctx, { model }));
  },
  "OpenAI Agents": (pieces) => {
    async function* getStreamedResponse() {
      for await (const [channel, delta] of pieces) {
        yield channel === "thought"
          ? { type: "model", event: { type: "response.reasoning_summary_text.delta", delta } }
          : { type: "output_text_delta", delta };
      }
      const reasoning = { type: "reasoning", content: [{ type: "input_text", text: THOUGHT }] };
      const usage = { ...new Usage({ inputTokens: 9, outputTokens: 9, totalTokens: 18 }) };
      yield {
        type: "response_done",
        response: { id: "r", usage, output: [reasoning, assistantMessage(ANSWER)] },
      };
    }
    const agent = new Agent({ name: "a", model: { getResponse() {}, getStreamedResponse } });
    return async (ctx) => (await runAgent(ctx, agent, "go", { onEvent() {} })).finalOutput;
  },
  LangGraph: (pieces) => {
    class Streaming extends FakeListChatModel {
      bindTools() {
        return this;
      }
      async *_streamResponseChunks(_messages, _options, run) {
        for await (const [channel, piece] of pieces) {
          const block =
            channel === "thought"
              ? { type: "thinking", thinking: piece, index: 0 }
              : { type: "text", text: piece, index: 1 };
          const message = new AIMessageChunk({
            content: [block],
            response_metadata: { model_provider: "anthropic" },
          });
          const chunk = new ChatGenerationChunk({ text: block.text ?? "", message });
          yield chunk;
          await run.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
        }
      }
    }
    const agent = createAgent({ model: new Streaming({ responses: [] }) });
    return async (ctx) => (await runGraph(ctx, agent, GO)).messages.at(-1).text;
  },
};

describe.each(Object.keys(BODIES))("%s", (name) => {
  function stream({ failure, ...options } = {}) {
    const clock = manualClock();
    async function* pieces() {
      for (const [channel, text] of Object.entries({ thought: THOUGHT, answer: ANSWER })) {
        for (const piece of text) {
          yield [channel, piece];
          await new Promise(setImmediate);
          await clock.advance(500);
        }
        if (failure) throw failure;
      }
    }
    const runtime = start({ clock, ...options });
    const agent = runtime.spawn(BODIES[name](pieces()), { id: "top", stallMs: 1000 });
    const said = (channel) =>
      runtime.sent("text").flatMap((each) => (each.channel === channel ? each.text : []));
    const calls = async () => {
      const { entries } = await localClient(runtime).session(runtime.session).transcript("top");
      return entries.filter(({ type }) => type === "model_call");
    };
    return { agent, said, calls, runtime };
  }

  test("five seconds of streaming is no stall, and each piece is sent once on its channel", async () => {
    const { agent, said } = stream();
    expect([await agent.result(), said("thought"), said(undefined)]).toEqual([
      ANSWER,
      [...THOUGHT],
      [...ANSWER],
    ]);
  });

  test("with streamText off, only the result holds any of the text", async () => {
    const { agent, runtime, said } = stream({ streamText: false });
    expect(await agent.result()).toBe(ANSWER);
    const log = runtime.mailbox.receiver({ after: 0 }).drain();
    const others = log.filter(({ message }) => message.kind !== "completed");
    expect([said("thought"), said(undefined), runtime.sent("custom")]).toEqual([[], [], []]);
    expect(JSON.stringify(others)).not.toMatch(new RegExp(`${THOUGHT}|${ANSWER}`));
  });

  test("the record has the streamed reply whole, and its time", async () => {
    const { agent, calls } = stream({ record: true });
    await agent.result();
    const reply = [
      { type: "reasoning", text: THOUGHT },
      { type: "text", text: ANSWER },
    ];
    expect(await calls()).toMatchObject([{ ok: true, reply, duration_ms: 5000 }]);
  });

  test("a stream that breaks is recorded with its error", async () => {
    const { agent, calls } = stream({ record: true, failure: new Error("connection reset") });
    await agent.wait();
    expect((await calls())[0]).toMatchObject({ ok: false, error: [{ message: "connection reset" }] });
  });
});

test("a LangGraph model call with the tag nostream sends no text", async () => {
  const model = new FakeListChatModel({ responses: ["private", "public"] });
  const graph = entrypoint("both", async () => {
    await model.invoke("first", { tags: ["nostream"] });
    return (await model.invoke("second")).text;
  });
  const runtime = start();
  await runtime.spawn((ctx) => runGraph(ctx, graph, "go")).result();
  expect(
    runtime
      .sent("text")
      .map(({ text }) => text)
      .join(""),
  ).toBe("public");
});
