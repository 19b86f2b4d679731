// What providers send when they refuse a call, through their real packages.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { chatAgent } from "sealbox/ai-sdk";
import { expect, test } from "vitest";
import { start } from "./ai-sdk/script.ts";

const retry = { attempts: 2, delayMs: 0 };
const events = (...list) =>
  new Response(list.map((each) => `data: ${JSON.stringify(each)}\n\n`).join(""), {
    headers: { "content-type": "text/event-stream" },
  });

const BEGUN = {
  type: "message_start",
  message: { id: "m", role: "assistant", usage: { input_tokens: 5, output_tokens: 1 } },
};
const OVERLOADED = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
const TEXT = [
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hello." } },
  { type: "content_block_stop", index: 0 },
];
const END = [
  { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 2 } },
  { type: "message_stop" },
];

test.each([
  ["as its first event", [[OVERLOADED]], 2, /^Hello.$/],
  ["before any text", [[BEGUN, OVERLOADED]], 2, /^Hello.$/],
  ["in every try", Array(2).fill([BEGUN, OVERLOADED]), 2, /could not be answered/],
  ["after some text", [[BEGUN, ...TEXT, OVERLOADED]], 1, /could not be answered/],
])("Anthropic says in a stream that it is overloaded, %s", async (_, failures, expected, reply) => {
  let calls = 0;
  const fetch = async () => events(...(failures[calls++] ?? [BEGUN, ...TEXT, ...END]));
  const model = createAnthropic({ apiKey: "k", fetch })("claude-haiku-4-5");
  const answer = await start().spawn(chatAgent({ model, retry })).ask("Hi.");
  expect([answer.reply, calls]).toEqual([expect.stringMatching(reply), expected]);
});

test.each([
  [
    "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Requested 34238. The input or output tokens must be reduced in order to run successfully.",
    /^Hello.$/,
  ],
  [
    "Rate limit reached for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Used 29000, Requested 1443.",
    /could not be answered\./,
  ],
])("earlier turns give way only to a rate limit that no wait lifts: %s", async (message, reply) => {
  const fetch = async (_, { body }) =>
    JSON.parse(body).messages.length > 2
      ? Response.json({ error: { message, type: "tokens", code: "rate_limit_exceeded" } }, { status: 429 })
      : events({ choices: [{ index: 0, delta: { content: "Hello." }, finish_reason: "stop" }] });
  const chat = start().spawn(
    chatAgent({ model: createOpenAI({ apiKey: "k", fetch }).chat("gpt-4o"), retry }),
  );
  await chat.ask("One.");
  expect((await chat.ask("Two.")).reply).toMatch(reply);
});
