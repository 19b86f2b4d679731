import type { StandardSchemaV1 } from "@standard-schema/spec";
import { eventData, type PostedEvent, type PostOptions } from "../../mailbox/posted-event.ts";
import { reading } from "../../util/arguments.ts";
import { hasCode, SealboxError } from "../../util/errors.ts";
import { defined } from "../../util/json.ts";
import { maskText } from "../../util/mask-text.ts";
import { checkName, joinNames, personSchema } from "../../util/names.ts";
import { checkStandard, validate } from "../../util/validate.ts";
import { readWaitOptions, timedOut, WAIT_FIELDS } from "../../util/wait.ts";
import { openNotice } from "../journal/asking.ts";
import type { Call } from "../journal/call.ts";
import { limitsOf, type Operation } from "../journal/entry.ts";
import { perform } from "../journal/perform.ts";
import { Stored, storableResult } from "../journal/results.ts";
import type { Agent } from "../kernel/agent.ts";
import { problemsOf } from "../kernel/parts/definition.ts";
import type { EventEntry } from "../kernel/parts/event-queue.ts";
import { underWay, type WaitLimits, wait } from "../kernel/waits.ts";
import { idForKey } from "./keys.ts";
import { report } from "./reports.ts";
import type { WaitForOptions } from "./types.ts";

const WAIT_FOR_FIELDS = { ...WAIT_FIELDS, schema: "any" } as const;

/** Keeps an event for the session's agents, and gives its id. The caller has looked in the store for a repeat of its key. */
export function post(from: Agent, topic: string, given: unknown, { key, by }: PostOptions): string {
  const { session } = from;
  const { events, limits, clock } = session;
  checkName(topic, "topic");
  if (by !== undefined) validate(personSchema, by, "name in by");
  const data = eventData(given, limits.mailBytes, limits.nesting);
  const id = key === undefined ? session.ids("event") : idForKey(session, "event", topic, key);
  if (events.hasHad(id)) return id;
  if (from.ended) throw from.inactiveError;
  if (events.count(topic) >= limits.unreadMails) {
    throw new SealboxError(
      "too_large",
      `Session "${session.name}" keeps ${limits.unreadMails} events "${topic}" that no agent has taken, the limit. Have one wait for them, or raise limits.unreadMails.`,
    );
  }
  session.atomically(() => {
    session.emit(session.host, { kind: "event_posted", agent_id: session.host.id, event_id: id, topic });
    const people = joinNames(from.requesters, by);
    const event = defined({ id, topic, data, key, by: people, at: clock.now(), state: "kept" } as const);
    const entry = { event, seq: session.seq };
    session.persistence?.saveEvent(entry);
    events.push(entry);
  });
  return id;
}

function take(agent: Agent, entry: EventEntry): void {
  const { session } = agent;
  const { data: _, ...event } = entry.event;
  session.atomically(() => {
    session.events.remove(entry);
    session.persistence?.saveEvent({ ...entry, event: { ...event, state: "taken" } });
    for (const person of event.by ?? []) agent.addStarter(person);
    if (event.by) session.persistence?.saveAgent(agent);
    report(agent, { kind: "event_taken", agent_id: agent.id, event_id: event.id, topic: event.topic });
  });
}

function setAside(agent: Agent, entry: EventEntry, why: string): void {
  const { session } = agent;
  const event: PostedEvent = { ...entry.event, state: "set_aside", why };
  const { id, topic } = event;
  session.atomically(() => {
    session.events.remove(entry);
    if (session.persistence) session.persistence.saveEvent({ ...entry, event });
    else session.events.keepAside({ ...entry, event });
    session.emit(agent, { kind: "event_set_aside", agent_id: agent.id, event_id: id, topic, why });
    openNotice(
      agent,
      `An event "${topic}" was set aside`,
      `It does not fit what agent "${agent.id}" waits for. ${why}. The agent waits on: post the event again with the right data${event.key === undefined ? "" : " and another key"}.`,
    );
  });
}

/** An event leaves the queue in the step in which its wait gets a result, so one commit holds both. */
async function nextEvent(
  agent: Agent,
  topic: string,
  { schema, ...options }: WaitForOptions,
  call: Call | undefined,
): Promise<unknown> {
  const { events, overdue, persistence } = agent.session;
  const limits: WaitLimits = call?.limit(options) ?? withDeadline(agent, options);
  const { timeoutAt = Infinity } = limits;
  const what = `the event "${topic}"`;
  const listen = (done: () => void): (() => void) => events.onPush(topic, done);
  const checkWanted = (): void => {
    options.signal?.throwIfAborted();
    if (!agent.active) throw agent.inactiveError;
    if (call?.frame?.ended)
      throw new SealboxError("cancelled", `The code that waited for ${what} has ended, so it takes none.`);
  };
  // An event that is queued when the wait begins is never too late, even if its poster's clock was ahead.
  for (let waited = limits.resumed === true; ; ) {
    checkWanted();
    const entry = events.next(topic);
    if (!entry) {
      await wait<void>(agent, { what, waitingFor: "event", topic, dueAt: Infinity, listen }, limits);
      waited = true;
      continue;
    }
    const { at, data } = entry.event;
    const turn = overdue.turn(Math.min(at, timeoutAt), limits, entry.seq);
    if (turn) await turn;
    if (waited && at > timeoutAt) throw timedOut(what, options.timeoutMs);
    const checking = schema ? checkStandard(schema, structuredClone(data)) : { value: data };
    const result = checking instanceof Promise ? await underWay(agent, checking) : checking;
    checkWanted();
    if (events.next(topic) !== entry) continue;
    if (result.issues) {
      setAside(agent, entry, maskText(problemsOf(result.issues)));
      continue;
    }
    const { value } = result;
    const stored = call && persistence && storableResult(agent, value, `What the schema makes of ${what}`);
    take(agent, entry);
    return stored ? new Stored(value, stored) : value;
  }
}

/** So that a wait which goes round again, past an event that another agent took, does not begin its time-out anew. */
function withDeadline({ session }: Agent, options: WaitLimits): WaitLimits {
  const { timeoutMs = Infinity } = options;
  return timeoutMs < Infinity ? { ...options, timeoutAt: session.clock.now() + timeoutMs } : options;
}

export async function waitFor(agent: Agent, topic: string, given?: WaitForOptions): Promise<unknown> {
  checkName(topic, "topic");
  const options = readWaitOptions(given, WAIT_FOR_FIELDS);
  const isSchema = (schema: StandardSchemaV1 | null): boolean =>
    reading("The schema", () => typeof schema?.["~standard"]?.validate === "function");
  if (options.schema !== undefined && !isSchema(options.schema))
    throw new SealboxError("invalid", "schema must be a Standard Schema, such as one of zod or valibot.");
  const op: Operation = {
    kind: "event",
    name: topic,
    durable: true,
    ...limitsOf(options),
    again: (ending) => "error" in ending && hasCode(ending.error, "cancelled"),
  };
  return perform(agent, op, (call) => nextEvent(agent, topic, options, call));
}
