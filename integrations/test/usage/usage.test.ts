import { createRuntime } from "sealbox";
import { anthropicUsage, geminiUsage, openaiUsage } from "sealbox/usage";
import { expect, test } from "vitest";

const COUNTS = { input_tokens: 1000, prompt_cache_hit_tokens: 600, output_tokens: 50 };
const REASONED = { ...COUNTS, reasoning_tokens: 20 };

const message = {
  id: "id-1",
  model: "claude-haiku-4-5",
  usage: {
    input_tokens: 300,
    cache_read_input_tokens: 600,
    cache_creation_input_tokens: 100,
    output_tokens: 50,
  },
};
const chat = {
  prompt_tokens: 1000,
  prompt_tokens_details: { cached_tokens: 600 },
  completion_tokens: 50,
  completion_tokens_details: { reasoning_tokens: 20 },
};
const responses = {
  input_tokens: 1000,
  input_tokens_details: { cached_tokens: 600 },
  output_tokens: 50,
  output_tokens_details: { reasoning_tokens: 20 },
};
const gemini = {
  responseId: "id-1",
  modelVersion: "gemini-2.5-flash",
  usageMetadata: {
    promptTokenCount: 900,
    toolUsePromptTokenCount: 100,
    cachedContentTokenCount: 600,
    candidatesTokenCount: 30,
    thoughtsTokenCount: 20,
  },
};
const openai = (usage, model = "gpt-5") => ({ id: "id-1", model, usage });

test.each([
  ["an Anthropic message", anthropicUsage, message, { ...COUNTS, prompt_cache_write_tokens: 100 }],
  ["an OpenAI chat completion", openaiUsage, openai(chat), REASONED],
  ["an OpenAI response", openaiUsage, openai(responses), REASONED],
  [
    "an OpenAI embedding",
    openaiUsage,
    openai({ prompt_tokens: 800 }, "text-embedding-3-small"),
    { input_tokens: 800, output_tokens: 0 },
  ],
  ["a Gemini response", geminiUsage, gemini, REASONED],
])("%s is converted, priced, and counted once", async (_, convert, response, usage) => {
  expect(convert(response).usage).toEqual(usage);
  const runtime = createRuntime();
  await runtime.spawn((ctx) => [ctx.usage(convert(response)), ctx.usage(convert(response))]).result();
  await runtime.close();
  expect(runtime.meter.total()).toMatchObject({ ...usage, calls: 1, unpriced_calls: 0 });
  expect(runtime.meter.total().usd).toBeGreaterThan(0);
});

test("a bare usage object takes its model from the route, and may hold nulls", () => {
  const usage = { input_tokens: 5, output_tokens: 2, cache_read_input_tokens: null, cache_creation: null };
  expect(anthropicUsage(usage, { model: "m", provider: "aws" })).toEqual({
    route: { provider: "aws", model: "m" },
    usage: { input_tokens: 5, output_tokens: 2 },
  });
  expect(geminiUsage(gemini.usageMetadata, { model: "m" }).usage).toEqual(REASONED);
});

test.each([
  [() => openaiUsage(openai(null)), "for a stream, the final one"],
  [() => geminiUsage(message), "no promptTokenCount"],
  [() => anthropicUsage(undefined), "no input_tokens"],
  [() => anthropicUsage({ model: "m", usage: { input_tokens: 1 } }), "output_tokens"],
  [() => anthropicUsage(message.usage), "names no model"],
])("what cannot be read is refused, and never counted as nothing: %#", (convert, words) => {
  expect(convert).toThrow(
    expect.objectContaining({ code: "invalid", message: expect.stringContaining(words) }),
  );
});
