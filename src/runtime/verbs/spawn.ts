import type { MessageOf } from "../../mailbox/schema.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined, extended } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { validate } from "../../util/validate.ts";
import { toCardBudget } from "../../views/budget.ts";
import { checkBudgetLeft } from "../budgets/enforce.ts";
import { checkScopeLeft } from "../budgets/scope.ts";
import type { Call } from "../journal/call.ts";
import { admit, passedOver } from "../journal/divergence.ts";
import type { Entry, Operation } from "../journal/entry.ts";
import { hashOf, ifFailed, inputFor } from "../journal/entry.ts";
import { type Frame, frameOf, holdFor } from "../journal/frame.ts";
import { takeOverJournal } from "../journal/journal.ts";
import { performNow } from "../journal/perform.ts";
import type { Agent, TurnScope } from "../kernel/agent.ts";
import { markStarted, parkQuietly } from "../kernel/lifecycle.ts";
import { spawnOptionsSchema } from "../kernel/options.ts";
import { Attempts } from "../kernel/parts/attempts.ts";
import type { BodyFunction } from "../kernel/parts/body.ts";
import { type Definition, isDefinition } from "../kernel/parts/definition.ts";
import { Restart } from "../kernel/parts/restart.ts";
import type { Session } from "../kernel/session.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { didNotComplete, idForChild, idForRetry, lastTry, ownChild, recordedAgent } from "./children.ts";
import { createAgent } from "./create-agent.ts";
import { recordValue } from "./record.ts";
import { finishParsing, prepareInput, reload, saveInput } from "./reload.ts";
import { resumeSubtree } from "./resume.ts";
import { queueBody } from "./run-body.ts";

const MAX_LABEL_LENGTH = 200;
const NO_OPTIONS: SpawnOptions = {};

/** In place of a body, for an agent that another program runs. */
export const EXTERNAL: unique symbol = Symbol("external");

/** In place of a body, for an agent that a framework runs inside its parent's. */
export const NESTED: unique symbol = Symbol("nested");

/** In place of a body, for an agent whose code only another process has. */
export class Unregistered {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

export type Spawnable = BodyFunction | Definition | string | typeof EXTERNAL | typeof NESTED | Unregistered;

export function checkParent(parent: Agent): void {
  checkBudgetLeft(parent);
  if (!parent.active) {
    throw new SealboxError(
      "parent_ended",
      `Agent "${parent.id}" has ended or is stopping, so it cannot have new children. Spawn from a live agent or the host.`,
    );
  }
}

export function checkRoom(parent: Agent, { id, approver }: SpawnOptions): void {
  const { settings, activity, agents } = parent.session;
  if (parent.depth >= settings.maxDepth) {
    throw new SealboxError(
      "depth_limit",
      `Agent "${parent.id}" is at depth ${parent.depth}, the limit. Raise maxDepth, or do the work in this agent.`,
    );
  }
  if (id !== undefined && agents.has(id)) {
    throw new SealboxError(
      "duplicate_id",
      `There is already an agent "${id}". Choose another id, or leave it out.`,
    );
  }
  if (activity.liveAgents >= settings.maxAgents) {
    throw new SealboxError(
      "agent_limit",
      `${activity.liveAgents} agents are live, the limit. Wait for some to end, or raise maxAgents.`,
    );
  }
  if (approver && !parent.approver) {
    throw new SealboxError(
      "forbidden",
      `Agent "${parent.id}" is not an approver, so it cannot spawn one. Spawn it with approver: true first.`,
    );
  }
}

export function spawnedMessage(
  agent: Agent,
  { type, label, budget, tags }: SpawnOptions,
  retryOf: Agent | undefined,
): MessageOf<"child_spawned"> {
  const [kind, parent_id, child_id] = ["child_spawned", agent.parent?.id as string, agent.id] as const;
  if (type === undefined && label === undefined && !budget && !tags && !agent.detached && !retryOf)
    return { kind, parent_id, child_id };
  return defined({
    kind,
    parent_id,
    child_id,
    agent_type: type,
    label: label && clip(label, MAX_LABEL_LENGTH),
    detached: agent.detached || undefined,
    member: agent.member,
    retry_of: retryOf?.id,
    tags: tags && agent.tags,
    budget: budget && toCardBudget(budget),
  });
}

/** `undefined` for what has no name, or no code in this process. A definition that is not registered yet is from now on. */
function definitionOf({ registry }: Session, given: Spawnable): Definition | undefined {
  if (typeof given === "string") return registry.get(given);
  if (typeof given === "function" || given === EXTERNAL || given === NESTED) return undefined;
  if (!isDefinition(given)) {
    if (reading("The agent's definition or name", () => given instanceof Unregistered)) return undefined;
    throw new SealboxError(
      "invalid",
      "spawn takes a function, a definition or the name of a registered agent, and then the options.",
    );
  }
  if (!registry.has(given.name)) registry.add(given.name, extended(given, { inline: true }));
  return extended(given, { inline: registry.get(given.name).inline });
}

/** One call of `spawn`. */
interface Spawn {
  readonly parent: Agent;
  readonly given: Spawnable;
  readonly definition: Definition | undefined;
  readonly options: SpawnOptions;
  readonly turn?: TurnScope | undefined;
  /** Its name in its parent's team. */
  readonly member?: string | undefined;
}

/** Gives a child from before a restart, and resumes it if it was interrupted. */
function findAgain(
  { given, options, turn }: Spawn,
  old: Agent,
  call?: Call,
  admitted?: Promise<void>,
): Agent {
  const { state } = old.status;
  old.body.setSpawn(call);
  old.restart?.markRespawned();
  // Until now the child may have kept its worker from letting go, since no replay was known to spawn it again.
  old.session.persistence?.waitsChanged(old);
  if (state.tag !== "parked" || state.wake) return old;
  if (turn && !old.detached) old.joinTurn(turn);
  if (typeof given === "function" && old.name === undefined) {
    old.body.setFunction(given as BodyFunction);
    old.body.restoreInput(options.input);
  }
  const { parkedFor, queuedResume, dueAt } = old.restart ?? {};
  // One that had parked itself for good stays so for its parent's replay. The host's spawn is meant to run it.
  if (!call || parkedFor === undefined || queuedResume || dueAt !== undefined)
    resumeSubtree(old, undefined, admitted);
  return old;
}

/** Starts a new agent. `earlier` is the one whose journal it takes over, as a retry. */
function start(
  { parent, given, definition, turn, member, options: asked }: Spawn,
  id: string | undefined,
  call?: Call,
  earlier?: Agent,
  admitted?: Promise<void>,
): Agent {
  const { session } = parent;
  const name = given instanceof Unregistered ? given.name : definition?.name;
  const nested = given === NESTED;
  const external = given === EXTERNAL || nested;
  const input = name === undefined ? undefined : prepareInput(session, name, definition, asked.input);
  let options = id === asked.id ? asked : extended(asked, { id });
  if (input) options = extended(options, { input: input.value, type: options.type ?? name });
  const child = session.atomically(() => {
    session.requireOpen();
    checkParent(parent);
    checkScopeLeft(parent);
    checkRoom(parent, options);
    const { retry } = options;
    const agent = createAgent(parent, id ?? session.ids("agent"), options, {
      name,
      inline: definition ? definition.inline : (nested || call?.journal.agent === parent) && parent.resumable,
      origin: earlier?.origin,
      attempts: retry || earlier ? new Attempts({ retry, began_seq: earlier && session.seq + 1 }) : undefined,
      external,
      nested,
      member,
      turn,
      restart: given instanceof Unregistered ? new Restart(undefined) : undefined,
    });
    if (earlier) takeOverJournal(agent, earlier);
    agent.body.setVersion(definition?.version);
    agent.body.setSpawn(call);
    const spawned = spawnedMessage(agent, options, earlier);
    const message =
      given instanceof Unregistered ? extended(spawned, { needs_worker_for: given.name }) : spawned;
    // A detached agent belongs to no turn, but its spawning does.
    if (turn) turn.log.send(message);
    else session.emit(parent, message);
    session.persistence?.saveSpawn(agent);
    if (input?.stored && Object.keys(input.stored).length > 0) saveInput(agent, input.stored);
    const parsing = input?.parsing;
    const prepare = earlier ? () => reload(agent) : parsing && (() => finishParsing(agent, parsing));
    if (external) markStarted(agent);
    else if (given instanceof Unregistered) parkQuietly(agent, "It waits for a worker that knows it.");
    else queueBody(agent, definition ?? (given as BodyFunction), prepare, admitted);
    return agent;
  });
  if (session.recorder && input?.parsed !== false) recordValue(child, "input", options.input);
  return child;
}

/** Spawns under the id that was given, if any. After a restart, the first spawn of an id that is in no journal gives the agent that has it. */
function spawnById(spawning: Spawn, call?: Call, admitted?: Promise<void>, replacement?: string): Agent {
  const { parent, options } = spawning;
  const own = options.id === undefined ? undefined : ownChild(parent, options.id);
  if (!own) return start(spawning, options.id && idForChild(parent, options.id), call, undefined, admitted);
  const old = replacement === undefined ? own : parent.session.agents.get(replacement);
  if (!old?.restart?.respawnable) return start(spawning, replacement ?? own.id, call, undefined, admitted);
  return parent.session.atomically(() => {
    parent.session.requireOpen();
    checkParent(parent);
    return findAgain(spawning, old, call, admitted);
  });
}

/** Resolves once the spawn is known to be no divergence. Until then its entry is marked `held`, so that a replay checks it again. */
function admitSpawn(call: Call, op: Operation): Promise<void> | undefined {
  const admitted = admit(call, op);
  if (admitted) call.note({ held: true });
  const release = (): void => {
    if (call.entry.held && call.journal.agent.active) call.save({ held: undefined }, true);
  };
  if (!admitted) release();
  return admitted?.then(release);
}

function spawnInJournal(spawning: Spawn): Agent {
  const { parent, given, definition, options } = spawning;
  const { id } = options;
  let child: Agent | undefined;
  const earlierOf = (entry: Entry): Agent | undefined =>
    entry.child === undefined ? undefined : lastTry(parent, recordedAgent(parent, entry.child));
  const op: Operation = {
    kind: "child",
    name: definition?.name,
    id,
    input: inputFor(parent, options.input),
    closure:
      typeof given === "function" && id === undefined && options.input === undefined && parent.resumable
        ? given
        : undefined,
    again: ifFailed,
    // A child starts again if it did not complete in an earlier try, or if only its own replay can give its value.
    outdated(entry) {
      const earlier = earlierOf(entry);
      return (
        earlier !== undefined &&
        ((didNotComplete(earlier) && earlier.endSeq < parent.tryBeganSeq) ||
          (entry.unkept === true && earlier.restart?.endedEarlier === true))
      );
    },
    replayed(call) {
      const old = earlierOf(call.entry);
      if (old)
        child = parent.session.atomically(() =>
          findAgain(spawning, old, call, call.entry.held ? admitSpawn(call, op) : undefined),
        );
    },
  };
  performNow(parent, op, (given) => {
    const call = given as Call;
    const earlier = earlierOf(call.entry);
    const replaces = id !== undefined && passedOver(call.frame as Frame, op)?.entry.id === id;
    const admitted = earlier && !call.entry.held ? undefined : admitSpawn(call, op);
    child = earlier
      ? start(spawning, idForRetry(earlier), call, earlier, admitted)
      : spawnById(
          spawning,
          call,
          admitted,
          replaces ? `${id}~${hashOf(parent, [call.entry.is, op.name]).slice(0, 8)}` : undefined,
        );
    call.note({ child: child.id, unkept: undefined });
    return undefined;
  });
  return child as Agent;
}

export function spawn(
  parent: Agent,
  given: Spawnable,
  raw?: SpawnOptions,
  place?: Pick<Spawn, "turn" | "member">,
): Agent {
  const options: SpawnOptions =
    raw === undefined ? NO_OPTIONS : validate(spawnOptionsSchema, raw, "spawn options");
  const definition = definitionOf(parent.session, given);
  const spawning: Spawn = { parent, given, definition, options, turn: place?.turn, member: place?.member };
  if (given === EXTERNAL) holdFor(parent, "It reports on an agent that another program runs.");
  return given !== EXTERNAL && given !== NESTED && parent.active && frameOf(parent)
    ? spawnInJournal(spawning)
    : spawnById(spawning);
}
