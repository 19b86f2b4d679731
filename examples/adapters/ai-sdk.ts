// An AI SDK agent that delegates to another, whose tool call waits for the host. Needs ANTHROPIC_API_KEY.
import { anthropic } from "@ai-sdk/anthropic";
import { generateText, stepCountIs, tool } from "ai";
import { type Context, createRuntime } from "sealbox";
import { delegateTool, withContext } from "sealbox/ai-sdk";
import { z } from "zod";

const model = anthropic("claude-haiku-4-5");
const clock = tool({
  description: "Tell the time in an IANA time zone.",
  inputSchema: z.object({ zone: z.string() }),
  execute: ({ zone }) => new Date().toLocaleTimeString("en-GB", { timeZone: zone }),
});

async function timekeeper(ctx: Context<string>): Promise<string> {
  const settings = withContext(ctx, { model, tools: { clock } });
  return (await generateText({ ...settings, prompt: ctx.input, stopWhen: stepCountIs(5) })).text;
}

async function lead(ctx: Context): Promise<string> {
  const settings = withContext(ctx, { model, tools: { timekeeper: delegateTool(timekeeper) } });
  const prompt = "What time is it in Lima and in Oslo?";
  return (await generateText({ ...settings, prompt, stopWhen: stepCountIs(5) })).text;
}

const runtime = createRuntime({ budget: { usd: 0.1 } });
runtime.mailbox.subscribe(
  ({ message: { request } }) => {
    console.log(`allowing ${request.preview}`);
    return runtime.inbox.answer(request.id, { behavior: "allow" });
  },
  { kinds: ["request_opened"] },
);
console.log(await runtime.spawn(lead).result(), runtime.meter.total());
await runtime.close();
