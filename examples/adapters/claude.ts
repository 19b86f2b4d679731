// Claude may read the repository and edit the README. All else that it asks is denied. Needs ANTHROPIC_API_KEY.
import { createRuntime, readOnly } from "sealbox";
import { claudeAgent } from "sealbox/claude";

const runtime = createRuntime({ policy: { allow: [...readOnly, "Edit(README.md)"] }, budget: { usd: 2 } });
const agent = runtime.spawn(claudeAgent(), {
  input: "Have a sub-agent find typos in the README, then fix them.",
});
void agent.wait().then(() => runtime.close());

for await (const request of runtime.inbox.pending()) {
  console.log(`${request.agent_id} asked: ${request.preview}`);
  await runtime.inbox.answer(request.id, { behavior: "deny", message: "Only read, and edit the README." });
}
console.log(await agent.result(), `\nSpent $${runtime.meter.total().usd}`);
