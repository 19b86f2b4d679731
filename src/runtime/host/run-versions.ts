import { type Versions, versionKey } from "../../store/versions.ts";
import type { Agent } from "../kernel/agent.ts";
import { isKnownOnlyToParent } from "../verbs/resume.ts";

export function versionKeyOf(agent: Agent): string {
  return versionKey(agent.name as string, isKnownOnlyToParent(agent) ? agent.parent?.name : undefined);
}

/** Counts a session's unfinished runs by agent and version. Version 1 is left out, since every worker has at least that. */
export class RunVersions {
  #counted: WeakMap<Agent, number> | undefined;
  readonly #counts = new Map<string, Map<number, number>>();

  /** The highest version of each agent, or `undefined` if all are 1. */
  get highest(): Versions | undefined {
    if (this.#counts.size === 0) return undefined;
    return Object.fromEntries(Array.from(this.#counts, ([key, runs]) => [key, Math.max(...runs.keys())]));
  }

  update(agent: Agent): void {
    const [was, now] = [this.#counted?.get(agent) ?? 1, agent.ended ? 1 : (agent.body.version ?? 1)];
    if (was === now) return;
    this.#counted ??= new WeakMap();
    this.#counted.set(agent, now);
    this.#count(versionKeyOf(agent), was, -1);
    this.#count(versionKeyOf(agent), now, 1);
  }

  #count(key: string, version: number, change: number): void {
    if (version === 1) return;
    const runs = this.#counts.get(key) ?? new Map<number, number>();
    const count = (runs.get(version) ?? 0) + change;
    if (count > 0) runs.set(version, count);
    else runs.delete(version);
    if (runs.size > 0) this.#counts.set(key, runs);
    else this.#counts.delete(key);
  }
}
