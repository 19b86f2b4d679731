import { type JSONSchema7, jsonSchema, type Tool } from "ai";
import * as z from "zod/mini";
import { type AgentDefinition, SealboxError, type SpawnOptions } from "../../../index.ts";
import { hasCode } from "../../../util/errors.ts";
import { clip } from "../../../util/text.ts";
import { readInput, typedInputOf } from "./agent-input.ts";
import { field, teamTool } from "./team-tool.ts";

interface Start {
  agent: string;
  input: unknown;
  name?: string | undefined;
}

const START = `Start an agent in the background, and get its name at once. Call this several times in one reply to have agents work in parallel. \
An agent sees nothing of your conversation. Its result or failure comes to you by itself, as a message marked as news of that agent, so never poll for it: \
go on with other work, or call wait_for_agents. The kinds of agent are:`;

/** The runtime's remedies are for a programmer. These are for the model. */
const START_ERRORS: Partial<Record<SealboxError["code"], string>> = {
  depth_limit:
    "You are as deep in the team as an agent may be, so you cannot start one. Do the work yourself.",
  agent_limit:
    "As many agents are running as may be. Wait for one of yours to finish, stop one, or do the work yourself.",
  budget_exhausted: "The budget is spent, so no agent can start. Finish with what you have.",
};

async function startSchema(agents: readonly AgentDefinition[]): Promise<JSONSchema7> {
  let input = "The whole task, with all that the agent needs to know and what it should report.";
  for (const agent of agents) {
    const schema = await typedInputOf(agent);
    if (schema) input += ` For ${agent.name}, write JSON that fits this schema: ${JSON.stringify(schema)}`;
  }
  return {
    type: "object",
    properties: {
      agent: { type: "string", enum: agents.map(({ name }) => name), description: "The kind of agent." },
      input: { type: "string", description: input },
      name: { type: "string", description: "A short name of your own for it, such as check-prices." },
    },
    required: ["agent", "input"],
    additionalProperties: false,
  };
}

export function startAgent(agents: readonly AgentDefinition[], options: SpawnOptions): Tool {
  const kinds = agents.map(({ name, description }) => `- ${name}${description ? `: ${description}` : ""}`);
  const schema = jsonSchema<Start | null>(() => startSchema(agents));
  return teamTool(agents, [START, ...kinds].join("\n"), schema, async (written, { ctx }) => {
    const agent = agents.find(({ name }) => name === written?.agent);
    if (!agent) {
      const given = JSON.stringify(clip(String(written?.agent), 60));
      const choice = agents.map(({ name }) => name).join(", ");
      throw new SealboxError("not_found", `There is no kind of agent named ${given}. Choose from ${choice}.`);
    }
    if ((written?.input ?? "") === "")
      throw new SealboxError("invalid", "The input is missing. Write the agent's whole task there.");
    const input = await readInput(agent, written?.input);
    try {
      return { name: ctx.external.team.start(agent, written?.name || undefined, { ...options, input }) };
    } catch (error) {
      const advice = error instanceof SealboxError && START_ERRORS[error.code];
      throw advice ? new SealboxError(error.code, advice) : error;
    }
  });
}

export const sendMessage = (agents: readonly AgentDefinition[]): Tool =>
  teamTool(
    agents,
    `Send a message to another agent: one that you started, a sibling (started by the agent that started you), or "parent" (the agent that started you). \
An agent that is working reads it before its next step, and an idle one takes it up with all that it knew. This does not wait: an answer comes to you as news, \
and you are told if the agent ends without reading it. Your own final reply reaches your parent by itself, so do not send that too.`,
    z.object({ to: field('The name of the agent, or "parent".'), message: field("What to tell or ask it.") }),
    async ({ to, message }, { ctx }) => {
      try {
        ctx.external.team.send(to, message);
      } catch (error) {
        if (hasCode(error, "agent_ended"))
          throw new SealboxError(
            error.code,
            `"${to}" has ended and reads no more messages. If work is left, give it to a new agent, with all that it needs to know.`,
          );
        if (!hasCode(error, "too_large")) throw error;
        throw new SealboxError(
          error.code,
          `The message was not sent: it is too long, or "${to}" has too many that it has not read. Shorten it, or wait first.`,
        );
      }
      return `Sent to ${to}.`;
    },
  );

export const waitForAgents = (agents: readonly AgentDefinition[]): Tool =>
  teamTool(
    agents,
    `Wait until there is news: one of your agents has finished or failed, or a message has come. The news itself follows this call as a message. \
Waiting is free and has no time limit, so call this whenever you have nothing else to do, and again while agents are still working. It returns at once if nobody is left to wait for.`,
    z.object({
      names: z
        .nullish(z.array(z.string()))
        .check(z.describe("Wait for the results of only these agents of yours. By default, of any.")),
    }),
    async (written, { ctx, signal }) => {
      const given = written.names?.length ? written.names : undefined;
      const names = given?.map((name) => ctx.external.team.member(name).name);
      if ((await ctx.external.team.wait({ names, forMessage: true, signal })) === "mail")
        return "There is news. It follows as a message.";
      const who = names ? "None of these agents" : "None of your agents";
      return `${who} is working, so there is nothing to wait for. You have been sent all that they had to say.`;
    },
    { internal: true },
  );

export const stopAgent = (agents: readonly AgentDefinition[]): Tool =>
  teamTool(
    agents,
    "Stop an agent that you started, and all the agents below it, for good. To change what it does, send it a message instead.",
    z.object({ name: field("The name of the agent.") }),
    async ({ name }, { ctx, signal }) => {
      const member = ctx.agent(ctx.external.team.member(name).id);
      member?.cancel("Its lead stopped it.");
      const { status } = (await member?.wait({ signal })) ?? {};
      return status === "cancelled" ? `${name} is stopped.` : `${name} had ended already.`;
    },
  );

export const listAgents = (agents: readonly AgentDefinition[]): Tool =>
  teamTool(
    agents,
    "List the agents that you started and your siblings, each with its status, what it waits for, and the tokens and US dollars that it has spent. To wait for them, call wait_for_agents instead.",
    z.object({}),
    async (_, { ctx }) => ctx.external.team.list().map(({ id, ...rest }) => rest),
  );
