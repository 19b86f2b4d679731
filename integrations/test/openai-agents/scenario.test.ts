import { runAgent } from "sealbox/openai-agents";
import { adapterScenario } from "../scenario.ts";
import { above, saw, writer } from "./script.ts";

const build = (toolOptions, runOptions) => () => {
  const ran = [];
  const nested = writer(ran, ["alpha", "beta"]);
  const top = above("lead", nested, toolOptions);
  return {
    body: async (ctx) => (await runAgent(ctx, top, "go", runOptions)).finalOutput,
    modelCalls: () => top.model.calls.length + nested.model.calls.length,
    ran: () => ran,
    modelSaw: () => saw(nested.model),
  };
};

adapterScenario("OpenAI Agents", build());
adapterScenario("OpenAI Agents, streamed", build({ onStream() {} }, { onEvent() {} }));
