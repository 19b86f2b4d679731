// Counts a call made straight to a provider. The reply is written out here, so this needs no key.
import { createRuntime } from "sealbox";
import { anthropicUsage } from "sealbox/usage";

const message = {
  id: "msg_01",
  model: "claude-haiku-4-5",
  usage: { input_tokens: 400, cache_read_input_tokens: 600, output_tokens: 50 },
};

const runtime = createRuntime();
await runtime.spawn((ctx) => ctx.usage(anthropicUsage(message))).result();
console.log(runtime.meter.total());
await runtime.close();
