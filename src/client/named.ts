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
    if (!isDefinition(agent)) {
      requireText(agent, "The name of the agent to start");
      return start(agent, options);
    }
    await parseWith(agent, "input", options?.input);
    return start(agent.name, options, { version: agent.version, aliases: agent.aliases });
  };
}
