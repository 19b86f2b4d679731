import { handled } from "../../util/errors.ts";
import { restoreValue, type StoredValue, storeValue } from "../../util/stored-value.ts";
import type { Agent } from "../kernel/agent.ts";
import { type Definition, parseWith } from "../kernel/parts/definition.ts";
import { type Checkpoint, Restart } from "../kernel/parts/restart.ts";
import type { Session } from "../kernel/session.ts";
import { restoreDivergences } from "./divergence.ts";
import { recordValue } from "./record.ts";
import { replaysEverything } from "./replay.ts";

/** A named agent's input on its way to the body. */
export interface PreparedInput {
  readonly value: unknown;
  /** Only with a store. */
  readonly stored: StoredInput | undefined;
  /** Whether `value` is what the schema made of it. */
  readonly parsed: boolean;
  /** The schema's answer, if that is still to come. */
  readonly parsing: Promise<{ readonly value: unknown }> | undefined;
}

/** An input as it is stored. It is `unparsed` if it came without the agent's code, or its schema has yet to answer. */
interface StoredInput extends StoredValue {
  readonly unparsed?: true | undefined;
}

/** With a store, a named agent gets a copy of its input, which is what it will get again after a restart. */
function storeInput(session: Session, name: string, input: unknown): StoredValue | undefined {
  return (
    session.persistence && storeValue(input, `The input of "${name}"`, session.limits, { viaToJson: true })
  );
}

/** Throws `invalid` or `too_large`. There is no `definition` for an agent that is enqueued without its code. */
export function prepareInput(
  session: Session,
  name: string,
  definition: Definition | undefined,
  given: unknown,
): PreparedInput {
  const answer = definition && parseWith(definition, "input", given);
  const parsing = answer instanceof Promise ? handled(answer) : undefined;
  const ready = answer instanceof Promise ? undefined : answer;
  const value = ready ? ready.value : given;
  const stored = storeInput(session, name, value);
  return {
    value: stored ? restoreValue(stored) : value,
    stored: stored && (ready ? stored : { ...stored, unparsed: true }),
    parsed: ready !== undefined,
    parsing,
  };
}

export function saveInput(agent: Agent, input: StoredInput): void {
  agent.session.persistence?.saveScratch(agent, "input", agent.origin, input);
}

/** Gives the agent what its schema made of its input, once that is known. */
export async function finishParsing(agent: Agent, parsing: ReturnType<typeof parseWith>): Promise<void> {
  const { value } = await parsing;
  const stored = storeInput(agent.session, agent.name as string, value);
  if (stored) saveInput(agent, stored);
  agent.body.restoreInput(stored ? restoreValue(stored) : value);
  if (agent.session.recorder) recordValue(agent, "input", value);
}

/** Lets a retry find by their ids the children of the tries before it, which are its own or those of the agents that it follows. */
function offerChildren(agent: Agent): void {
  for (const child of agent.session.agents.values()) {
    if (child.parent?.origin !== agent.origin) continue;
    if (child.restart) child.restart.allowRespawn();
    else child.prepareRestart(new Restart(undefined));
    // With a store, the record says which of its own children it will come to again.
    if (child.parent !== agent || !agent.resumable) agent.outcomes.hide(child);
  }
}

/** Reads what a body needs in order to run again: its input, its last checkpoint and its record since then. */
export async function reload(
  agent: Agent,
  restart: Restart,
  definition: Definition | undefined,
): Promise<void> {
  const { persistence, agents } = agent.session;
  if (persistence && definition) {
    // An earlier try in this process may have written rows that the store does not have yet.
    if (agent.attempts) await persistence.committed();
    if (agent.session.recorder) await persistence.restorePrompts(agent);
    const [input = {}, checkpoint] = await Promise.all([
      persistence.loadScratch<StoredInput>("input", agent.origin),
      persistence.loadScratch<Checkpoint>("checkpoint", agent.origin),
    ]);
    if (input.unparsed) {
      // Its run begins now, under this process's code.
      agent.body.setVersion(definition.version);
      await finishParsing(agent, parseWith(definition, "input", restoreValue(input)));
    } else {
      agent.body.restoreInput(restoreValue(input));
    }
    restart.restoreCheckpoint(checkpoint);
    restoreDivergences(agent, restart);
    for (const recorded of await persistence.loadRecord(agent, checkpoint?.seq ?? 0)) {
      restart.index.add(recorded);
      const child = recorded.child === undefined ? undefined : agents.get(recorded.child);
      // The first time, `outcomes()` could not give this child before the body had spawned it.
      if (child) agent.outcomes.hide(child, replaysEverything(agent));
    }
  } else {
    restart.restoreCheckpoint(agent.body.checkpoint);
  }
  if (agent.tryBeganSeq > 0) offerChildren(agent);
}
