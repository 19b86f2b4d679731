import { AIMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { z } from "zod";
import { CALL } from "../scenario.ts";

// LangChain sends traces to LangSmith if any of these is set.
for (const name of ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"])
  delete process.env[name];

export const usage_metadata = {
  input_tokens: CALL.input_tokens,
  output_tokens: CALL.output_tokens,
  total_tokens: CALL.input_tokens + CALL.output_tokens,
  input_token_details: { cache_read: CALL.prompt_cache_hit_tokens },
};

/** Each turn is the model's text, or a list of its tool calls. */
export function scripted(...turns) {
  const model = fakeModel();
  for (const turn of turns) {
    const fields = typeof turn === "string" ? { content: turn } : { content: "", tool_calls: turn };
    model.respond(new AIMessage({ ...fields, usage_metadata }));
  }
  return model;
}

export const call = (name, args = {}) => ({
  type: "tool_call",
  name,
  args,
  id: `${name}-${Object.values(args)}`,
});

export const saw = (model) =>
  JSON.stringify(model.calls.map(({ messages }) => messages.map(({ text }) => text)));

export const GO = { messages: [{ role: "user", content: "go" }] };

/** An agent that tries to write `files` in one turn, under the human-in-the-loop middleware. */
export function writer(files, { interruptMode, review = true, ...options } = {}) {
  const ran = [];
  const model = scripted(
    files.map((file) => call("write", { file })),
    "written",
  );
  const write = tool(({ file }) => `wrote ${ran[ran.push(file) - 1]}`, {
    name: "write",
    schema: z.object({ file: z.string() }),
  });
  const middleware = [humanInTheLoopMiddleware({ interruptOn: { write: review }, interruptMode })];
  return {
    ran,
    model,
    agent: createAgent({ name: "writer", model, tools: [write], middleware, ...options }),
  };
}

/** An agent that calls `below` from a tool, and then finishes. */
export function lead(below) {
  const model = scripted([call("delegate")], "done");
  const delegate = tool(async () => (await below.invoke(GO)).messages.at(-1).text, {
    name: "delegate",
    schema: z.object({}),
  });
  return { model, agent: createAgent({ model, tools: [delegate], checkpointer: new MemorySaver() }) };
}
