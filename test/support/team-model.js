// A model whose reply is a function of its prompt, so that it is the same in every process.
const usage = { inputTokens: { total: 100, noCache: 100 }, outputTokens: { total: 10 } };
const NEWS = /^\[News of the agent "([^"]+)".*\n(.*?)[:.](?:\n([\s\S]*))?$/;
let responses = 0;

/** What a prompt holds, in the terms of a team. */
export function viewOf(prompt) {
  const partsOf = (role) =>
    prompt.filter((message) => message.role === role).flatMap(({ content }) => content);
  const said = partsOf("user").map(({ text }) => text);
  const news = said.flatMap((text) => {
    const [, from, what, quoted = ""] = NEWS.exec(text) ?? [];
    return from ? [{ from, what, text: quoted.replace(/^> /gm, "") }] : [];
  });
  return {
    said,
    news,
    results: partsOf("tool").map(({ toolName, output }) => ({ tool: toolName, value: output.value })),
    step: prompt.filter(({ role }) => role === "assistant").length,
  };
}

/** `decide` gives a text, or a list of `[tool, input]`. The model's `views` has what each of its calls saw. */
export function modelOf(decide) {
  const views = [];
  const doGenerate = async ({ prompt, tools, abortSignal }) => {
    const view = { ...viewOf(prompt), tools, signal: abortSignal };
    views.push(view);
    const reply = await decide(view);
    const call = ([toolName, input = {}], i) => ({
      ...{ type: "tool-call", toolCallId: `call_${i}`, toolName },
      input: JSON.stringify(input),
    });
    const content = typeof reply === "string" ? [{ type: "text", text: reply }] : reply.map(call);
    const finishReason = { unified: typeof reply === "string" ? "stop" : "tool-calls" };
    return { content, finishReason, usage, response: { id: `team-${++responses}` }, warnings: [] };
  };
  const doStream = async (params) => {
    const { content, finishReason, response } = await doGenerate(params);
    const chunks = (part) =>
      part.type === "text"
        ? ["text-start", "text-delta", "text-end"].map((type) => ({ type, id: "0", delta: part.text }))
        : [part];
    const parts = [
      { type: "response-metadata", ...response },
      ...content.flatMap(chunks),
      { type: "finish", finishReason, usage },
    ];
    return { stream: ReadableStream.from(parts) };
  };
  const identity = { specificationVersion: "v3", provider: "anthropic", modelId: "claude-haiku-4-5" };
  return { ...identity, supportedUrls: {}, doGenerate, doStream, views };
}

/** Gives each reply at its step, and the last one from then on. A reply may be a function of the view. */
export const stepsOf = (...replies) =>
  modelOf((view) => {
    const reply = replies[Math.min(view.step, replies.length - 1)];
    return typeof reply === "function" ? reply(view) : reply;
  });

export const startAgent = (agent, name, input = "Do it.") => ["start_agent", { agent, name, input }];
export const send = (to, message) => ["send_message", { to, message }];
export const WAIT = ["wait_for_agents", {}];
