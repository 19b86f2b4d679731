import type { Agent } from "../kernel/agent.ts";
import type { Registry } from "../kernel/parts/registry.ts";

/** The name, with every other that the same agent answers to in this registry. */
export function namesOf(registry: Registry, name: string): string[] {
  const definition = registry.find(name);
  return definition ? [name, definition.name, ...(definition.aliases ?? [])] : [name];
}

/** The other names of stored agents. They are stored too, because a client applies an `enqueue` without any definition. */
export class Aliases {
  #given: WeakMap<Agent, readonly string[]> | undefined;

  /** For names that this process may not have: those of an agent's row, or of a client's definition. */
  add(agent: Agent, aliases: readonly string[] | undefined): void {
    if (!aliases) return;
    this.#given ??= new WeakMap();
    this.#given.set(agent, aliases);
  }

  of(agent: Agent): string[] | undefined {
    const { name, session } = agent;
    if (name === undefined) return undefined;
    const all = [...namesOf(session.registry, name), ...(this.#given?.get(agent) ?? [])];
    const others = all.filter((each) => each !== name);
    return others.length > 0 ? [...new Set(others)] : undefined;
  }
}
