import { delegateTool, withContext } from "sealbox/ai-sdk";
import { adapterScenario } from "../scenario.ts";
import { runners, say, scripted, use, writer } from "./script.ts";

for (const [name, run] of Object.entries(runners)) {
  adapterScenario(name, () => {
    const model = scripted([
      [use("delegate", { task: "write both" })],
      [use("write", { file: "alpha" }, "a"), use("write", { file: "beta" }, "b")],
      [say("one written")],
      [say("done")],
    ]);
    const { ran, write } = writer();
    const delegate = delegateTool((ctx) => run(withContext(ctx, { model, tools: { write } }), ctx.input));
    return {
      body: (ctx) => run(withContext(ctx, { model, tools: { delegate } })),
      modelCalls: () => model.prompts.length,
      ran: () => ran,
      modelSaw: () => JSON.stringify(model.prompts),
    };
  });
}
