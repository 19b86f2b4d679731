import { generateText, stepCountIs, streamText, ToolLoopAgent, tool } from "ai";
import * as mocks from "ai/test";
import { createRuntime } from "sealbox";
import { checkLog } from "sealbox/testing";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";

export const Mock = mocks.MockLanguageModelV4 ?? mocks.MockLanguageModelV3;

export const USAGE = {
  inputTokens: { total: 1000, noCache: 400, cacheRead: 600 },
  outputTokens: { total: 50 },
};

export const say = (text) => ({ type: "text", text });
export const use = (toolName, input, toolCallId = `${toolName}-call`) => ({
  type: "tool-call",
  toolCallId,
  toolName,
  input: JSON.stringify(input),
});

const chunks = (part, id) =>
  part.type === "text"
    ? [
        { type: "text-start", id },
        ...Array.from(part.text, (delta) => ({ type: "text-delta", id, delta })),
        { type: "text-end", id },
      ]
    : [part];

let responses = 0;

/** A model that gives each reply once, in order, whether it is asked to stream or not. */
export function scripted(replies, { usage = USAGE, ...identity } = {}) {
  const prompts = [];
  const next = ({ prompt }) => {
    const content = replies[prompts.push(prompt) - 1];
    const unified = content.some(({ type }) => type === "tool-call") ? "tool-calls" : "stop";
    const response = { id: `response-${++responses}`, timestamp: new Date(5000) };
    return { content, finishReason: { unified }, usage, response, warnings: [] };
  };
  const doStream = async (params) => {
    const { content, finishReason, response } = next(params);
    const parts = [
      { type: "stream-start", warnings: [] },
      { type: "response-metadata", ...response },
      ...content.flatMap((part, i) => chunks(part, String(i))),
      { type: "finish", finishReason, usage },
    ];
    return { stream: mocks.convertArrayToReadableStream(parts) };
  };
  const model = new Mock({ ...identity, doGenerate: async (params) => next(params), doStream });
  return Object.assign(model, { prompts, saw: () => JSON.stringify(prompts.at(-1)) });
}

const stopWhen = stepCountIs(10);

/** The three ways to run a model, each resolving with the final text. */
export const runners = {
  generateText: async (settings, prompt = "go") =>
    (await generateText({ ...settings, prompt, stopWhen })).text,
  streamText: async (settings, prompt = "go") =>
    streamText({ ...settings, prompt, stopWhen, onError() {} }).text,
  ToolLoopAgent: async (settings, prompt = "go") =>
    (await new ToolLoopAgent({ ...settings, stopWhen }).generate({ prompt })).text,
};

/** A tool that notes each file it is run on. */
export function writer(more = {}) {
  const ran = [];
  const execute = ({ file }) => {
    ran.push(file);
    return `wrote ${file}`;
  };
  return { ran, write: tool({ inputSchema: z.object({ file: z.string() }), execute, ...more }) };
}

export function start(options = {}) {
  const [log, errors] = [[], []];
  const runtime = createRuntime({ onError: (error) => errors.push(error), ...options });
  runtime.mailbox.subscribe((envelope) => void log.push(envelope));
  onTestFinished(async () => {
    await runtime.close();
    expect([checkLog(log), errors]).toEqual([undefined, []]);
  });
  const sent = (kind) => log.map(({ message }) => message).filter((message) => message.kind === kind);
  return Object.assign(runtime, { sent });
}
