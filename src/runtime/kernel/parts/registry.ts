import { SealboxError } from "../../../util/errors.ts";
import type { BodyFunction } from "./body.ts";
import { type Definition, isDefinition } from "./definition.ts";

/** The `agents` option: a list of definitions, or functions and definitions by name. */
export type RegisteredAgents = readonly Definition[] | Readonly<Record<string, BodyFunction | Definition>>;

/** The agents that can be spawned and resumed by name or alias. */
export class Registry {
  readonly #byName = new Map<string, Definition>();
  readonly #byAlias = new Map<string, Definition>();

  /** Throws `invalid` if two agents of a list share a name or an alias. */
  constructor(agents: RegisteredAgents) {
    if (!Array.isArray(agents)) {
      for (const [name, agent] of Object.entries(agents)) this.add(name, agent);
      return;
    }
    for (const agent of new Set<Definition>(agents)) {
      const taken = [agent.name, ...(agent.aliases ?? [])].find((name) => this.find(name));
      if (taken !== undefined) {
        throw new SealboxError(
          "invalid",
          `Two agents have the name or alias "${taken}". Give each its own, or list the agent once.`,
        );
      }
      this.add(agent.name, agent);
    }
  }

  /** Every name and alias. */
  get names(): string[] {
    return [...new Set([...this.#byName.keys(), ...this.#byAlias.keys()])];
  }

  /** A name that is taken keeps its agent. A definition under another name also answers to its own. */
  add(name: string, agent: BodyFunction | Definition): void {
    if (this.#byName.has(name)) return;
    if (!isDefinition(agent)) {
      this.#byName.set(name, { name, run: agent, bare: true });
      return;
    }
    const definition = agent.name === name ? agent : { ...agent, name };
    this.#byName.set(name, definition);
    for (const alias of [agent.name, ...(agent.aliases ?? [])])
      if (!this.#byAlias.has(alias)) this.#byAlias.set(alias, definition);
  }

  has(name: string): boolean {
    return this.find(name) !== undefined;
  }

  find(name: string): Definition | undefined {
    return this.#byName.get(name) ?? this.#byAlias.get(name);
  }

  /** Throws `not_found`. */
  get(name: string): Definition {
    const definition = this.find(name);
    if (definition) return definition;
    const names = [...this.#byName.keys()].join(", ");
    throw new SealboxError(
      "not_found",
      `No agent named "${name}" is registered. ${names ? `Choose from ${names}, or add` : "Add"} it to the runtime's agents.`,
    );
  }
}
