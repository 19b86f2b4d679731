import { runGraph } from "sealbox/langgraph";
import { adapterScenario } from "../scenario.ts";
import { GO, lead, saw, writer } from "./script.ts";

for (const interruptMode of ["batched", "per_call"]) {
  adapterScenario(`LangGraph, ${interruptMode}`, () => {
    const nested = writer(["alpha", "beta"], { interruptMode });
    const top = lead(nested.agent);
    return {
      body: async (ctx) => (await runGraph(ctx, top.agent, GO)).messages.at(-1).text,
      modelCalls: () => top.model.callCount + nested.model.callCount,
      ran: () => nested.ran,
      modelSaw: () => saw(nested.model),
    };
  });
}
