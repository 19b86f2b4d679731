// A tool that the sender of a mail runs, such as one in a browser. Its call is a question, so it waits as any request does.
import { jsonSchema, type Tool, type ToolSet } from "ai";
import { type Mail, SealboxError } from "../../../index.ts";
import { CLIENT_OUTPUT, CLIENT_TOOL } from "../../../util/chat-marks.ts";
import { parseJsonOrText } from "../../json.ts";
import { asText } from "../../team-mail.ts";
import { placeholderExecute, type ToolCallContext } from "./built-in.ts";

function runByClient(name: string, tool: Tool): Tool {
  const run = async (input: unknown, { ctx, callId, signal }: ToolCallContext): Promise<unknown> => {
    const answer = await ctx.request({
      kind: "question",
      questions: [
        { id: CLIENT_OUTPUT, text: `What does ${name} give? The front end runs it.`, allow_text: true },
      ],
      data: { call_id: callId, [CLIENT_TOOL]: { name, input: JSON.parse(asText([input]))[0] } },
      signal,
    });
    if (answer.behavior === "deny") throw new SealboxError("tool_failed", answer.message);
    return parseJsonOrText(answer.answers[CLIENT_OUTPUT]);
  };
  return { ...tool, execute: placeholderExecute("a front end", { run }) } as Tool;
}

/** The tools for the turn that answers this mail. One of the sender's never takes the place of one of the agent's. */
export function withClientTools(own: ToolSet | undefined, { tools: offered }: Mail): ToolSet | undefined {
  if (!offered) return own;
  const tools = new Map<string, Tool>(Object.entries(own ?? {}));
  for (const { name, description, parameters } of offered) {
    const inputSchema = jsonSchema((parameters ?? { type: "object", properties: {} }) as never);
    if (!tools.has(name)) tools.set(name, { description, inputSchema } as Tool);
  }
  return Object.fromEntries(
    Array.from(tools, ([name, tool]) => [
      name,
      tool.execute || tool.type === "provider" ? tool : runByClient(name, tool),
    ]),
  );
}
