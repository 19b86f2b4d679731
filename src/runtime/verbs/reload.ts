import { handled, SealboxError } from "../../util/errors.ts";
import { extended } from "../../util/json.ts";
import { restoreValue, type StoredValue, storeValue } from "../../util/stored-value.ts";
import type { Entry } from "../journal/entry.ts";
import { journalOf } from "../journal/journal.ts";
import { loadJournal } from "../journal/load.ts";
import type { Agent } from "../kernel/agent.ts";
import { failAgent } from "../kernel/fail.ts";
import { offerAgain } from "../kernel/lifecycle.ts";
import { type Definition, parseWith } from "../kernel/parts/definition.ts";
import type { Session } from "../kernel/session.ts";
import { didNotComplete } from "./children.ts";
import { recordValue } from "./record.ts";
import { inheritNews } from "./team-news.ts";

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

interface StoredInput extends StoredValue {
  /**
   * `true` if it came without the agent's code. A schema that leaves it as it is leaves the mark too, which means
   * nothing once the agent has started. `"parsing"` while a schema has yet to answer.
   */
  readonly unparsed?: true | "parsing" | undefined;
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
    stored: stored && (ready ? stored : extended(stored, { unparsed: parsing ? "parsing" : true })),
    parsed: ready !== undefined,
    parsing,
  };
}

export function saveInput(agent: Agent, input: StoredInput): void {
  agent.session.persistence?.saveScratch(agent, "input", agent.origin, input);
}

/** Gives the agent what its schema made of its input, once that is known. It is saved unless it is the same as `was`. */
export async function finishParsing(
  agent: Agent,
  parsing: ReturnType<typeof parseWith>,
  was?: StoredValue,
): Promise<void> {
  const { value } = await parsing;
  const stored = storeInput(agent.session, agent.name as string, value);
  if (stored && !(was && JSON.stringify(was) === JSON.stringify(stored))) saveInput(agent, stored);
  agent.body.restoreInput(stored ? restoreValue(stored) : value);
  if (agent.session.recorder) recordValue(agent, "input", value);
}

/** Whether the body has been called, in this try or an earlier one. */
function hasStarted({ id, session }: Agent): boolean {
  const { tree } = session.folds;
  let node = tree.node(id);
  while (node?.retryOf !== undefined && node.startedAt === undefined) node = tree.node(node.retryOf);
  return node?.startedAt !== undefined;
}

function restoreInput(
  agent: Agent,
  definition: Definition,
  { unparsed, ...input }: StoredInput,
): Promise<void> | void {
  if (!unparsed || (unparsed === true && hasStarted(agent)))
    return agent.body.restoreInput(restoreValue(input));
  // Its run begins now, under this process's code.
  agent.body.setVersion(definition.version);
  return finishParsing(
    agent,
    parseWith(definition, "input", restoreValue(input)),
    unparsed === true ? input : undefined,
  );
}

/** Whether the child's outcome is still the one that its parent has read. */
function isAsRead(child: Agent | undefined, parkedFor: string | undefined): boolean {
  const state = child?.status.state;
  return parkedFor === undefined || (state?.tag === "parked" && state.reason === parkedFor);
}

/** Brings the agent's mail, requests and children in line with what a replay of these entries hands it or comes to. */
function reconcile(agent: Agent, entries: readonly Entry[]): void {
  const { session, tryBeganSeq } = agent;
  const { outcomes_seq = 0 } = journalOf(agent).rounds.current;
  const [spawned, read, asked] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const { kind, child, mail, request_id, result, parked_for } of entries) {
    if (mail && result) agent.mail.noteRecorded(mail.id);
    if (child !== undefined && kind === "child") spawned.add(child);
    else if (child !== undefined && result && isAsRead(session.agents.get(child), parked_for))
      read.add(child);
    if (request_id !== undefined) asked.add(request_id);
  }
  for (const id of spawned) session.agents.get(id)?.restart?.markRespawned();
  // A child that did not complete in an earlier try starts again, and has a new outcome then.
  const restarts = (child: Agent): boolean => didNotComplete(child) && child.endSeq < tryBeganSeq;
  agent.outcomes.filter((child) => child.endSeq > outcomes_seq && !read.has(child.id) && !restarts(child));
  for (const id of tryBeganSeq > 0 ? spawned : []) {
    const child = session.agents.get(id);
    const unread = child?.ended && child.endSeq > outcomes_seq && !read.has(id) && !restarts(child);
    if (child && unread && child.parent !== agent) offerAgain(agent, child);
  }
  for (const { id, kind, call_id } of session.requestManager.blocking(agent.id)) {
    if (kind === "approval" && call_id === undefined && !asked.has(id))
      session.requestManager.withdraw(id, "Its agent was restarted, and does not come to the call again.");
  }
  for (const child of [...agent.children]) {
    if (
      child.name === undefined &&
      !child.nested &&
      awaitsParent(child) &&
      !spawned.has(child.origin) &&
      !spawned.has(child.id)
    )
      failAgent(child, cannotResume(child, "Its parent does not spawn it again."));
  }
}

/** Reads what a body needs in order to run again: its input, its last checkpoint and its journal since then. */
export async function reload(agent: Agent): Promise<void> {
  const { persistence, registry, recorder } = agent.session;
  const definition = agent.name === undefined ? undefined : registry.find(agent.name);
  const isNew = !agent.journal && persistence?.lacks("call") && persistence.lacks("checkpoint");
  const [entries, input] = await Promise.all([
    isNew ? [] : loadJournal(agent),
    definition && persistence?.loadScratch<StoredInput>("input", agent.origin),
    agent.id !== agent.origin && inheritNews(agent),
    recorder && agent.resumable && persistence?.restorePrompts(agent),
  ]);
  if (persistence && definition) await restoreInput(agent, definition, input ?? {});
  if (agent.active) agent.session.atomically(() => reconcile(agent, entries));
}

const awaitsParent = ({ status, inline }: Agent): boolean =>
  inline && status.state.tag === "parked" && !status.inBody;

export function cannotResume({ id }: Agent, why: string): SealboxError {
  return new SealboxError(
    "agent_failed",
    `${why} Agent "${id}" cannot resume, because its body has no name. Register the body in agents and spawn it by name.`,
  );
}
