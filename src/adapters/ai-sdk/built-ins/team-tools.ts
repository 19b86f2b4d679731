import type { Tool } from "ai";
import { type AgentDefinition, SealboxError, type SpawnOptions } from "../../../index.ts";
import { listAgents, sendMessage, startAgent, stopAgent, waitForAgents } from "./agent-tools.ts";
import { boardTools } from "./board-tools.ts";

/** The options of `spawn` apply to each member: a `budget` is for one of them, with all below it. */
export interface TeamOptions extends Omit<SpawnOptions, "id" | "input" | "detached"> {
  /** The kinds of agent that the model may start, each with a `description`. With none it can only talk to its team. */
  readonly agents?: readonly AgentDefinition[] | undefined;
  /** Adds the tools of the board. Default `false`. */
  readonly tasks?: boolean | undefined;
}

function checkAgents(agents: readonly AgentDefinition[]): void {
  const isDefinition = (agent: AgentDefinition): boolean => typeof agent?.run === "function";
  if (!Array.isArray(agents) || !agents.every(isDefinition))
    throw new SealboxError(
      "invalid",
      "teamTools takes a list of definitions as its agents. Give taskAgent and chatAgent a name, and wrap any other body as defineAgent({ name, description, run: body }).",
    );
  const twice = agents.find(({ name }, index) => agents.findIndex((other) => other.name === name) < index);
  if (twice)
    throw new SealboxError(
      "invalid",
      `teamTools has two agents named "${twice.name}". Give each its own name.`,
    );
}

/**
 * Tools with which a model starts agents in the background, writes to them, waits for them and stops them. A member's
 * result, failure or message enters the prompt once, before the next model call, marked as that agent's. So a run
 * that has one of these tools is always steered by its mail. They need no approval themselves.
 */
export function teamTools({
  agents = [],
  tasks = false,
  ...options
}: TeamOptions = {}): Record<string, Tool> {
  checkAgents(agents);
  return {
    ...(agents.length > 0 && { start_agent: startAgent(agents, options), stop_agent: stopAgent(agents) }),
    send_message: sendMessage(agents),
    wait_for_agents: waitForAgents(agents),
    list_agents: listAgents(agents),
    ...(tasks && boardTools(agents)),
  };
}
