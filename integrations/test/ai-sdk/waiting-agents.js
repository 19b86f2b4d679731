/** The agents of the `*-ai-sdk` files in test/fixtures/stored. A worker ran each session until it waited. */
import { generateText, stepCountIs, streamText, tool } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { chatAgent, delegateTool, withContext } from "sealbox/ai-sdk";
import { z } from "zod";

/** Each model call, tool and child that has run. */
export const ran = [];
export const policy = { mode: "allow", ask: ["Ship"] };

const say = (text) => ({ type: "text", text });
const use = (toolName, input, toolCallId) => ({
  type: "tool-call",
  toolCallId,
  toolName,
  input: JSON.stringify(input),
});

/** A prompt without its instructions, with a word or phrase for each part. */
const wordsOf = (prompt) =>
  prompt
    .filter(({ role }) => role !== "system")
    .flatMap(({ content }) => content.map((part) => part.text ?? part.output?.value ?? part.toolName));

/** A model whose reply depends only on its prompt. Each call takes 100 tokens. */
function modelOf(replyTo) {
  const generate = ({ prompt }) => {
    ran.push("model");
    const content = replyTo(wordsOf(prompt), prompt.filter(({ role }) => role === "assistant").length);
    const unified = content.some(({ type }) => type === "tool-call") ? "tool-calls" : "stop";
    const usage = { inputTokens: { total: 100 }, outputTokens: { total: 1 } };
    return { content, finishReason: { unified }, usage, warnings: [] };
  };
  const chunksOf = (part, id) =>
    part.type === "text"
      ? [
          { type: "text-start", id },
          { type: "text-delta", id, delta: part.text },
          { type: "text-end", id },
        ]
      : [part];
  return new MockLanguageModelV3({
    doGenerate: async (params) => generate(params),
    async doStream(params) {
      const { content, finishReason, usage } = generate(params);
      const chunks = content.flatMap((part, index) => chunksOf(part, String(index)));
      return { stream: convertArrayToReadableStream([...chunks, { type: "finish", finishReason, usage }]) };
    },
  });
}

const does = (name) =>
  tool({
    inputSchema: z.object({ item: z.string() }),
    execute: ({ item }) => ran.push(`${name} ${item}`) && `${name} ${item} done`,
  });
const tools = { Look: does("Look"), Charge: does("Charge"), Ship: does("Ship") };

const ORDER = [
  [say("Looking."), use("Look", { item: "a" }, "call_0"), use("Look", { item: "b" }, "call_1")],
  [use("Charge", { item: "a" }, "call_0")],
  [use("delegate", { task: "pack" }, "call_0")],
  [use("Ship", { item: "a" }, "call_0")],
];
const orderModel = modelOf((words, replies) => ORDER[replies] ?? [say(words.join("|"))]);
const order = (ctx) => ({
  ...withContext(ctx, { model: orderModel, tools: { ...tools, delegate: delegateTool("packer") } }),
  prompt: "Order 7",
  stopWhen: stepCountIs(9),
});
const titleModel = modelOf(() => [say("A title")]);

/** "Look x" and "Ship x" call that tool, "Recall" lists the history, and anything else gets "ok". */
const chatModel = modelOf((words) => {
  const [verb, item, done] = words.at(-1).split(" ");
  if (verb === "Recall") return [say(words.join("|"))];
  return verb in tools && !done ? [use(verb, { item }, "call_0")] : [say("ok")];
});

export const agents = {
  /** One run has finished, and the second waits for the approval of its fourth reply's call. */
  async generate(ctx) {
    const title = await generateText({ ...withContext(ctx, { model: titleModel }), prompt: "Name it" });
    return [title.text, (await generateText(order(ctx))).text];
  },
  stream: async (ctx) => streamText(order(ctx)).text,
  packer: () => ran.push("packer") && "packed",
  chat: chatAgent({ model: chatModel, tools, instructions: "Be brief." }),
};

export async function leave({ client, pending }) {
  for (const name of ["generate", "stream"]) {
    await client.session(name).enqueue(name, { id: name });
    await pending(name, 1);
  }
  for (const name of ["idle-chat", "asking-chat"]) {
    await client.session(name).enqueue("chat", { id: "chat", input: "Hello" });
    for (const text of ["Look a", "Thanks"]) await client.session(name).ask("chat", text);
  }
  await client.session("asking-chat").send("chat", "Ship a");
  await pending("asking-chat", 1);
}
