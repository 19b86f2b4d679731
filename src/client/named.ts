import type { Identity } from "../runtime/host/enqueue.ts";
import { type Definition, isDefinition, parseWith } from "../runtime/kernel/parts/definition.ts";
import { requireText } from "../util/arguments.ts";
import type { SessionClient, SpawnOptions } from "./types.ts";

/** Throws `invalid`, naming the field, if `agents` has a definition of this name whose schema refuses the input. */
export async function checkInput(agents: readonly Definition[], name: string, input: unknown): Promise<void> {
  const definition = agents.find((each) => each.name === name || each.aliases?.includes(name));
  if (definition) await parseWith(definition, "input", input);
}

/** Lets a client's `spawn` or `enqueue` take a definition in place of a name. Its schema checks the input before anything is sent. */
export function takingDefinitions(
  start: (name: string, options: SpawnOptions | undefined, identity?: Identity) => Promise<string>,
): SessionClient["enqueue"] {
  return async (agent: string | Definition, options?: SpawnOptions) => {
    const { name, ...identity } = await identityOf(agent, options?.input);
    return start(name, options, identity);
  };
}

/** The name, version and aliases of an agent to start. A definition's schema checks the input. */
export async function identityOf(
  agent: unknown,
  input: unknown,
): Promise<Identity & { readonly name: string }> {
  if (!isDefinition(agent)) {
    requireText(agent, "The name of the agent to start");
    return { name: agent };
  }
  await parseWith(agent, "input", input);
  return { name: agent.name, version: agent.version, aliases: agent.aliases };
}
