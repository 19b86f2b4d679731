// Runs opencode on one prompt. It may read and look at git, and is refused whatever else it asks for.
import { createRuntime, gitSafe, readOnly } from "sealbox";
import { acpAgent } from "sealbox/acp";

const runtime = createRuntime({ policy: { mode: "deny", allow: [...readOnly, ...gitSafe] } });
const opencode = acpAgent({ command: "opencode", args: ["acp"] });
const agent = runtime.spawn(opencode, { input: "Summarise the last five commits." });

try {
  const { reply } = await agent.ask("Which of them most needs a test?");
  console.log(reply ?? (await agent.result()), `\nSpent $${runtime.meter.total().usd}`);
} finally {
  await runtime.close();
}
