// The agents of `format-2.db`. To make that file, copy this one into a project that has `@openai/agents`, `zod` and a
// sealbox that writes format 2, and run `OPENAI_AGENTS_DISABLE_TRACING=1 node stored-run.js FILE`.
import { Agent, tool, Usage } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { openRuntime } from "sealbox";
import { runAgent } from "sealbox/openai-agents";
import { sqliteStore } from "sealbox/sqlite";
import { z } from "zod";

/** One run that ends, and one that writes three files. `ran` gets each model call and tool that runs. */
export function agentsOf(ran) {
  const write = tool({
    name: "write",
    description: "Writes a file.",
    parameters: z.object({ file: z.string() }),
    needsApproval: true,
    execute: ({ file }) => ran.push(file) && `wrote ${file}`,
  });
  const writer = (files) => {
    const respond = modelResponder(({ request }) => {
      ran.push("model");
      const file = files[request.input.filter(({ type }) => type === "function_call_result").length];
      const item = file
        ? functionCall("write", { file }, { callId: file })
        : assistantMessage(`${files.length} files`);
      return { output: [item], usage: new Usage({ inputTokens: 1, outputTokens: 1 }) };
    });
    return new Agent({ name: "writer", model: new ScriptedModel(Array(4).fill(respond)), tools: [write] });
  };
  return {
    async top(ctx) {
      const first = await runAgent(ctx, writer([]), "go", { id: "first" });
      const second = await runAgent(ctx, writer(["a", "b", "c"]), "go", { id: "second" });
      return [first.finalOutput, second.finalOutput];
    },
  };
}

// It leaves the second run waiting for the approval of "b".
if (process.argv[1]?.endsWith("stored-run.js")) {
  const store = sqliteStore(process.argv[2]);
  const policy = { allow: ["write(file:a)"] };
  const runtime = await openRuntime({ store, session: "s", policy, agents: agentsOf([]) });
  runtime.spawn("top", { id: "top" });
  await runtime.inbox.pending().next();
  await runtime.suspend();
  await store.close();
}
