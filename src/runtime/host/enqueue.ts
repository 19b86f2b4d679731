// What a client leaves in a session for a worker to run.

import * as z from "zod/mini";
import { SealboxError } from "../../util/errors.ts";
import { checkName } from "../../util/names.ts";
import { validate } from "../../util/validate.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Definition } from "../kernel/parts/definition.ts";
import type { Session } from "../kernel/session.ts";
import type { EnqueueOptions, SpawnOptions } from "../kernel/types.ts";
import { spawn, Unregistered } from "../verbs/spawn.ts";
import { isNewer } from "../verbs/versions.ts";
import type { AgentRecord } from "./agent-record.ts";
import { namesOf } from "./aliases.ts";
import { hashInput, inputHashes } from "./enqueued-inputs.ts";
import { Records } from "./records.ts";

/** What a client knows of an agent beside its name, if it was given the definition. */
export type Identity = Pick<Definition, "version" | "aliases">;

const prioritySchema = z.lazy(() => z.optional(z.int().check(z.gte(-1000), z.lte(1000))));

/** Stores an agent for a worker that has its code, in at least the version asked for. */
function leaveForWorker(
  actor: Agent,
  name: string,
  options: SpawnOptions | undefined,
  identity: Identity,
  { nextDue, aliases }: Records,
): string {
  const { session } = actor;
  return session.atomically(() => {
    const agent = spawn(actor, new Unregistered(name), options);
    agent.body.setVersion(identity.version);
    aliases.add(agent, identity.aliases);
    nextDue.setWorkers(session, nextDue.workers ?? "active");
    return agent.id;
  });
}

/** Spawns a registered agent, and returns its id. If the client has a newer version of it, only another worker can run it. */
export function spawnByName(
  actor: Agent,
  name: string,
  options: SpawnOptions | undefined,
  identity: Identity,
): string {
  const { persistence, registry, name: session } = actor.session;
  const own = registry.get(name);
  if (!isNewer(identity, own)) return spawn(actor, name, options).id;
  if (persistence instanceof Records && persistence.leftToWorkers)
    return leaveForWorker(actor, name, options, identity, persistence);
  throw new SealboxError(
    "not_found",
    `The owner of session "${session}" has version ${own.version ?? 1} of "${name}", and cannot run version ${identity.version}. Deploy that version there first.`,
  );
}

/** The record of the agent with this id, if it ended before a restart, since its name is then only in the store. */
export async function readEnqueued(
  { agents, persistence }: Session,
  id = "",
): Promise<AgentRecord | undefined> {
  const stored = agents.get(id)?.restart?.endedEarlier && persistence instanceof Records;
  return stored ? persistence.log.get<AgentRecord>("agent", id) : undefined;
}

/** Every name that the agent is known to have. A plain function has none. */
function knownNames(agent: Agent, stored: AgentRecord | undefined): string[] {
  const { registry, persistence } = agent.session;
  const name = agent.name ?? stored?.name;
  const aliases = stored?.aliases ?? (persistence instanceof Records ? persistence.aliases.of(agent) : []);
  return name === undefined ? [] : [...namesOf(registry, name), ...(aliases ?? [])];
}

/**
 * Spawns the agent, and returns its id. If this process lacks the name or the version, the agent waits in the store for
 * one that has them. A repeat with the same id, the same input, and the same name or an alias, changes nothing.
 * `stored` is what `readEnqueued` gave.
 */
export function enqueue(
  actor: Agent,
  name: string,
  given: EnqueueOptions | undefined,
  identity: Identity,
  stored: AgentRecord | undefined,
): string {
  const { session } = actor;
  const { persistence, registry } = session;
  if (actor !== session.host)
    throw new SealboxError(
      "forbidden",
      `Agent "${actor.id}" cannot enqueue an agent. Spawn a child instead.`,
    );
  checkName(name, "agent name");
  const { priority, ...options } = given ?? {};
  validate(prioritySchema, priority, "priority");
  const inputHash = hashInput(session, options.input);
  const old = options.id === undefined ? undefined : session.agents.get(options.id);
  const names = [...namesOf(registry, name), ...(identity.aliases ?? [])];
  if (old && knownNames(old, stored).some((each) => names.includes(each))) {
    if ((inputHashes.get(old) ?? stored?.input_hash ?? inputHash) === inputHash) return old.id;
    throw new SealboxError(
      "duplicate_id",
      `Agent "${old.id}" was enqueued with another input. Choose another id, or leave it out.`,
    );
  }
  if (old)
    throw new SealboxError(
      "duplicate_id",
      `There is already an agent "${old.id}", which is no "${name}". Choose another id, or leave it out.`,
    );
  const own = registry.find(name);
  const id =
    persistence instanceof Records && (!own || isNewer(identity, own))
      ? leaveForWorker(actor, name, options, identity, persistence)
      : spawnByName(actor, name, options, identity);
  inputHashes.set(session.agents.get(id) as Agent, inputHash);
  if (priority !== undefined && persistence instanceof Records) persistence.nextDue.setPriority(priority);
  return id;
}

/**
 * For a parked agent of a session that is left to workers: lets them take the session again. Returns whether
 * the resume was stored for one of them, as it is when the owner is `temporary`.
 */
export function resumeByWorker(agent: Agent, input: unknown, temporary: boolean): boolean {
  const { session, restart } = agent;
  const { persistence } = session;
  if (!(persistence instanceof Records) || !persistence.nextDue.workers) return false;
  persistence.nextDue.setWorkers(session, "active");
  persistence.nextDue.wakeDormant(session.clock.now());
  // Stored even by a worker, which may let go of the session before the body has come to its `interrupt` again.
  if (restart?.parkedFor !== undefined) restart.queueResume(restart.queuedResume ?? { input });
  if (!temporary) return false;
  persistence.saveAgent(agent);
  return true;
}
