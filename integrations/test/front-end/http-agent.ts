import { HttpAgent } from "@ag-ui/client";
import { ADDRESS, fetchFrom } from "./support.ts";

export function connect(handler, config = {}) {
  const agent = new HttpAgent({ url: ADDRESS, threadId: "s", fetch: fetchFrom(handler), ...config });
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  const run = (parameters = {}) => agent.runAgent(parameters).then(() => events.at(-1));
  const say = (content, parameters = {}) => {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return run(parameters);
  };
  const resume = (payload, status = "resolved") =>
    run({ resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status, payload })) });
  const lines = () =>
    agent.messages.map(({ role, content, toolCalls }) =>
      toolCalls ? `${toolCalls[0].function.name}(${toolCalls[0].function.arguments})` : `${role}: ${content}`,
    );
  return { agent, events, run, say, resume, lines };
}
