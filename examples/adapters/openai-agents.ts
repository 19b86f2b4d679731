// A lead agent delegates to a writer, which must ask before it saves. Needs OPENAI_API_KEY.
import { writeFile } from "node:fs/promises";
import { createInterface } from "node:readline/promises";
import { Agent, tool } from "@openai/agents";
import { createRuntime } from "sealbox";
import { runAgent } from "sealbox/openai-agents";
import { z } from "zod";

const save = tool({
  name: "save",
  description: "Saves the poem to poem.txt.",
  parameters: z.object({ text: z.string() }),
  needsApproval: true,
  execute: ({ text }) => writeFile("poem.txt", text).then(() => "Saved."),
});
const writer = new Agent({ name: "writer", model: "gpt-4.1-mini", tools: [save] });
const lead = new Agent({
  name: "lead",
  model: "gpt-4.1-mini",
  tools: [writer.asTool({ toolDescription: "Writes a poem and saves it." })],
});

const runtime = createRuntime({ budget: { usd: 0.1 } });
const agent = runtime.spawn(async (ctx) => (await runAgent(ctx, lead, "Have a haiku saved.")).finalOutput);
const done = agent.wait().finally(() => runtime.close());

const terminal = createInterface({ input: process.stdin, output: process.stdout });
for await (const request of runtime.inbox.pending()) {
  const reply = await terminal.question(`${request.title} ${request.preview} [y/N] `);
  await runtime.inbox.answer(request.id, { behavior: reply === "y" ? "allow" : "deny" });
}
terminal.close();
console.log(await done, runtime.meter.total());
