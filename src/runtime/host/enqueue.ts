// What a client leaves in a session for a worker to run.
import type { SessionRef } from "../../store/store.ts";
import { SealboxError } from "../../util/errors.ts";
import { validate } from "../../util/validate.ts";
import type { Agent } from "../kernel/agent.ts";
import { nameSchema, spawnOptionsSchema } from "../kernel/options.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { spawn, Unregistered } from "../verbs/spawn.ts";
import { Records } from "./records.ts";

/** Throws `invalid` for a wrong name or option, before a session is created for the agent. */
export function checkNewSession({ scope, session }: SessionRef, name: string, options: SpawnOptions): void {
  validate(nameSchema, scope, "scope");
  validate(nameSchema, session, "session name");
  validate(nameSchema, name, "agent name");
  validate(spawnOptionsSchema, options, "spawn options");
}

/**
 * Spawns the agent, and returns its id. If this process does not know the name, the agent waits in the store for
 * one that does. A repeat with the same id and name changes nothing.
 */
export function enqueue(actor: Agent, name: string, options: SpawnOptions | undefined): string {
  const { session } = actor;
  const { persistence, registry } = session;
  if (actor !== session.host)
    throw new SealboxError(
      "forbidden",
      `Agent "${actor.id}" cannot enqueue an agent. Spawn a child instead.`,
    );
  validate(nameSchema, name, "agent name");
  const old = options?.id === undefined ? undefined : session.agents.get(options.id);
  // The record of an agent that ended before a restart is not read back, and its type is its name by default.
  if (old && (old.name === undefined ? old.ended && old.type === (options?.type ?? name) : old.name === name))
    return old.id;
  if (old)
    throw new SealboxError(
      "duplicate_id",
      `There is already an agent "${old.id}", which is no "${name}". Choose another id, or leave it out.`,
    );
  if (registry.has(name) || !(persistence instanceof Records)) return spawn(actor, name, options).id;
  const { id } = spawn(actor, new Unregistered(name), options);
  persistence.schedule.setWorkers(session, persistence.schedule.workers ?? "active");
  return id;
}

/**
 * For a parked agent of a session that is left to workers: lets them take the session again. Returns whether
 * the resume was stored for one of them, as it is when the owner is `temporary`.
 */
export function resumeByWorker(agent: Agent, input: unknown, temporary: boolean): boolean {
  const { session, restart } = agent;
  const { persistence } = session;
  if (!(persistence instanceof Records) || !persistence.schedule.workers) return false;
  persistence.schedule.setWorkers(session, "active");
  persistence.schedule.wakeDormant(session.clock.now());
  // Stored even by a worker, which may let go of the session before the body has come to its `interrupt` again.
  if (restart?.parkedFor !== undefined) restart.queueResume(restart.queuedResume ?? { input });
  if (!temporary) return false;
  persistence.saveAgent(agent);
  return true;
}
