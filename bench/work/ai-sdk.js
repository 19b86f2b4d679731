import { openRuntime } from "sealbox";
import { sqliteStore } from "sealbox/sqlite";
import { bytesWritten } from "../../test/support/bytes-written.js";
import { loadAiSdk } from "../../test/support/load-ai-sdk.js";
import { check, scratchFile } from "../measure.js";

const { generateText, jsonSchema, tool, withContext } = await loadAiSdk();

/** Each reply has 2 KB of text, and all but the last call a tool. */
function modelOf(replies) {
  let given = 0;
  const call = { type: "tool-call", toolCallId: "call_0", toolName: "Look", input: "{}" };
  const doGenerate = async () => {
    const last = ++given === replies;
    return {
      content: [{ type: "text", text: String(given).padEnd(2048, " word") }, ...(last ? [] : [call])],
      finishReason: { unified: last ? "stop" : "tool-calls" },
      usage: { inputTokens: { total: 1000 }, outputTokens: { total: 500 } },
      warnings: [],
    };
  };
  return { specificationVersion: "v4", provider: "bench", modelId: "bench", supportedUrls: {}, doGenerate };
}

/** The KB that one run commits for each reply, as JSON. */
export async function written(replies) {
  const store = sqliteStore(scratchFile());
  const bytes = bytesWritten(store);
  const tools = { Look: tool({ inputSchema: jsonSchema({ type: "object" }), execute: () => "seen" }) };
  const top = async (ctx) => {
    const settings = withContext(ctx, { model: modelOf(replies), tools });
    return (await generateText({ ...settings, prompt: "go", stopWhen: () => false })).steps.length;
  };
  const runtime = await openRuntime({ store, session: "s", agents: { top }, policy: { mode: "allow" } });
  check(await runtime.spawn("top").result(), replies);
  await runtime.close();
  return bytes() / 1024 / replies;
}
