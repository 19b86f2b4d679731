import { Agent, tool, Usage } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing";
import { z } from "zod";
import { CALL } from "../scenario.ts";

export const usage = () =>
  new Usage({
    inputTokens: CALL.input_tokens,
    outputTokens: CALL.output_tokens,
    inputTokensDetails: { cached_tokens: CALL.prompt_cache_hit_tokens },
    outputTokensDetails: { reasoning_tokens: 10 },
  });

/** Each turn is the model's text, or a list of its output items. */
export const scripted = (...turns) =>
  new ScriptedModel(
    turns.map((turn) => ({
      usage: usage(),
      output: typeof turn === "string" ? [assistantMessage(turn)] : turn,
    })),
  );

export const call = (name, args, callId = `${name}-${Object.values(args)}`) =>
  functionCall(name, args, { callId });

export const saw = (model) => JSON.stringify(model.calls.map(({ request }) => request.input));

export const writeTool = (ran, options = {}) =>
  tool({
    name: "write",
    description: "Writes a file.",
    parameters: z.object({ file: z.string() }),
    needsApproval: true,
    execute: ({ file }) => `wrote ${ran[ran.push(file) - 1]}`,
    ...options,
  });

/** An agent that delegates once to `below`, and then finishes. */
export const above = (name, below, toolOptions = {}) =>
  new Agent({
    name,
    model: scripted([call(below.name, { input: "go" })], `${name} done`),
    tools: [below.asTool({ toolName: below.name, ...toolOptions })],
  });

export const writer = (ran, files, name = "writer") =>
  new Agent({
    name,
    model: scripted(
      files.map((file) => call("write", { file })),
      "written",
    ),
    tools: [writeTool(ran)],
  });
