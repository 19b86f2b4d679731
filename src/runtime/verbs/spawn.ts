import type { MessageOf } from "../../mailbox/schema.ts";
import { reading } from "../../util/arguments.ts";
import { SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { clip } from "../../util/text.ts";
import { validate } from "../../util/validate.ts";
import { toCardBudget } from "../../views/budget.ts";
import { checkBudgetLeft } from "../budgets/enforce.ts";
import { checkScopeLeft } from "../budgets/scope.ts";
import type { Agent, TurnScope } from "../kernel/agent.ts";
import { markStarted, parkQuietly, revealChild } from "../kernel/lifecycle.ts";
import { spawnOptionsSchema } from "../kernel/options.ts";
import { Attempts } from "../kernel/parts/attempts.ts";
import type { BodyFunction } from "../kernel/parts/body.ts";
import { type Definition, isDefinition } from "../kernel/parts/definition.ts";
import { Restart } from "../kernel/parts/restart.ts";
import type { Session } from "../kernel/session.ts";
import type { SpawnOptions } from "../kernel/types.ts";
import { createAgent } from "./create-agent.ts";
import { type ChildPlan, planChild } from "./find-child.ts";
import { recordValue } from "./record.ts";
import { finishParsing, prepareInput, reload, saveInput } from "./reload.ts";
import { noteUnrecordedWork } from "./replay.ts";
import { resume } from "./resume.ts";
import { queueBody } from "./run-body.ts";

const MAX_LABEL_LENGTH = 200;
const NO_OPTIONS: SpawnOptions = {};

/** In place of a body, for an agent that another program runs. */
export const EXTERNAL: unique symbol = Symbol("external");

/** In place of a body, for an agent whose code only another process has. */
export class Unregistered {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

export type Spawnable = BodyFunction | Definition | string | typeof EXTERNAL | Unregistered;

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
  const message = {
    kind: "child_spawned",
    parent_id: agent.parent?.id as string,
    child_id: agent.id,
  } as const;
  if (type === undefined && label === undefined && !budget && !tags && !agent.detached && !retryOf)
    return message;
  return defined({
    ...message,
    agent_type: type,
    label: label && clip(label, MAX_LABEL_LENGTH),
    detached: agent.detached || undefined,
    retry_of: retryOf?.id,
    tags: tags && agent.tags,
    budget: budget && toCardBudget(budget),
  });
}

/** The child from before a restart, resumed if it was interrupted. */
function findAgain(parent: Agent, old: Agent, turn: TurnScope | undefined): Agent {
  const { state } = old.status;
  if (state.tag === "parked") {
    if (turn && !old.detached) old.joinTurn(turn);
    if (!state.wake) resume(old);
  }
  old.restart?.markRespawned();
  revealChild(parent, old);
  return old;
}

/** `undefined` for what has no name, or no code in this process. A definition that is not registered yet is from now on. */
function definitionOf({ registry }: Session, given: Spawnable): Definition | undefined {
  if (typeof given === "string") return registry.get(given);
  if (typeof given === "function" || given === EXTERNAL) return undefined;
  if (!isDefinition(given)) {
    if (reading("The agent's definition or name", () => given instanceof Unregistered)) return undefined;
    throw new SealboxError(
      "invalid",
      "spawn takes a function, a definition or the name of a registered agent, and then the options.",
    );
  }
  if (!registry.has(given.name)) registry.add(given.name, { ...given, inline: true });
  return { ...given, inline: registry.get(given.name).inline };
}

/** Puts the child in its parent's record, but not before a divergence is settled: the row would hide that from the next run. */
function recordChild(parent: Agent, { record }: ChildPlan): void {
  if (!record) return;
  const { key, ...data } = record;
  const save = (): void => {
    if (parent.active) parent.session.persistence?.saveScratch(parent, "call", key, data);
  };
  if (parent.restart?.settling) void parent.restart.settling.then(save);
  else save();
}

export function spawn(parent: Agent, given: Spawnable, raw?: SpawnOptions, turn?: TurnScope): Agent {
  const { session } = parent;
  let options: SpawnOptions =
    raw === undefined ? NO_OPTIONS : validate(spawnOptionsSchema, raw, "spawn options");
  const definition = definitionOf(session, given);
  const name = given instanceof Unregistered ? given.name : definition?.name;
  const external = given === EXTERNAL;
  const plan =
    options.id === undefined || !parent.active
      ? undefined
      : planChild(parent, options.id, definition, options.input, external);
  const earlier = plan?.retryOf;
  const input =
    name === undefined || plan?.old ? undefined : prepareInput(session, name, definition, options.input);
  if (input) options = { ...options, input: input.value, type: options.type ?? name };
  if (plan && plan.id !== options.id) options = { ...options, id: plan.id };
  const child = session.atomically(() => {
    session.requireOpen();
    checkParent(parent);
    if (plan?.old) {
      if (plan.record && !parent.restart?.index.get(plan.record.key)) recordChild(parent, plan);
      return findAgain(parent, plan.old, turn);
    }
    checkScopeLeft(parent);
    checkRoom(parent, options);
    const { retry } = options;
    const agent = createAgent(parent, options.id ?? session.ids("agent"), options, {
      name,
      inline: definition?.inline,
      origin: earlier?.origin,
      attempts: retry || earlier ? new Attempts({ retry, began_seq: earlier && session.seq + 1 }) : undefined,
      external,
      turn,
      restart: earlier || given instanceof Unregistered ? new Restart(undefined) : undefined,
    });
    if (earlier) agent.takeOver(earlier);
    agent.body.setVersion(definition?.version);
    const message = spawnedMessage(agent, options, earlier);
    // A detached agent belongs to no turn, but its spawning does.
    if (turn) turn.log.send(message);
    else session.emit(parent, message);
    session.persistence?.saveSpawn(agent);
    if (input?.stored && Object.keys(input.stored).length > 0) saveInput(agent, input.stored);
    if (plan?.record) recordChild(parent, plan);
    else noteUnrecordedWork(parent);
    const parsing = input?.parsing;
    const prepare = earlier
      ? () => reload(agent, agent.restart as Restart, definition)
      : parsing && (() => finishParsing(agent, parsing));
    if (external) markStarted(agent);
    else if (given instanceof Unregistered) parkQuietly(agent, "It waits for a worker that knows it.");
    else queueBody(agent, definition ?? (given as BodyFunction), prepare);
    return agent;
  });
  if (session.recorder && !plan?.old && input?.parsed !== false) recordValue(child, "input", options.input);
  return child;
}
