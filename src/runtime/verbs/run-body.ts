import { messageOf } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { previewOf } from "../../views/preview.ts";
import { hold, isHeld } from "../budgets/hold.ts";
import { forgetFatalFailure } from "../journal/failures.ts";
import { journalOf } from "../journal/journal.ts";
import { observers } from "../journal/observer.ts";
import type { Agent } from "../kernel/agent.ts";
import { failAgent } from "../kernel/fail.ts";
import { leaveBody, markQueued, markStarted } from "../kernel/lifecycle.ts";
import type { BodyFunction } from "../kernel/parts/body.ts";
import { type Definition, parseWith } from "../kernel/parts/definition.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { underWay } from "../kernel/waits.ts";
import { recordFailure, recordValue } from "./record.ts";
import { withRetries } from "./retry-body.ts";

const MAX_SUMMARY_LENGTH = 2000;

/** Calls the body with a new context, and checks its output. Its calls go into a journal if it may run again. */
function callOnce(agent: Agent, body: BodyFunction | Definition): unknown {
  const ctx = agent.session.createContext(agent) as never;
  const run = (): unknown => {
    if (typeof body === "function") return body(ctx);
    return body.output ? withOutputChecked(body, ctx) : body.run(ctx);
  };
  return agent.replayable ? journalOf(agent).beginBody().run(run) : run();
}

async function withOutputChecked(body: Definition, ctx: never): Promise<unknown> {
  return (await parseWith(body, "output", await body.run(ctx))).value;
}

/**
 * Queues the agent for a slot. Its body begins in a later microtask, in the caller's async context,
 * and not before `prepare` is done. Until its spawn is `admitted`, which means it is no divergence, it does not even take a slot.
 */
export function queueBody(
  agent: Agent,
  body: BodyFunction | Definition,
  prepare?: () => Promise<void>,
  admitted?: Promise<void>,
): void {
  agent.body.setFunction(typeof body === "function" ? body : body.run);
  agent.body.setHeld(admitted !== undefined);
  markQueued(agent);
  if (!admitted) queueForSlot(agent, body, prepare);
  void admitted?.then(() => {
    if (agent.status.state.tag !== "queued") return;
    if (!agent.parent?.active) return cancelAgent(agent, "Its parent had diverged, and did not go on.");
    agent.body.setHeld(false);
    agent.session.persistence?.saveAgent(agent);
    queueForSlot(agent, body, prepare);
  });
}

function queueForSlot(
  agent: Agent,
  body: BodyFunction | Definition,
  prepare: (() => Promise<void>) | undefined,
): void {
  const { waits } = agent;
  const preparing = prepare?.() ?? agent.session.persistence?.backlog;
  const prepared = preparing && underWay(agent, preparing);
  const granted = waits.takeSlot(agent.session.slots);
  // An agent that is stopped meanwhile gives this ticket up.
  const { ticket } = waits;
  const start = (): unknown => waits.ticket === ticket && runBody(agent, body);
  if (!prepared) return void granted.then(start);
  Promise.all([granted, prepared]).then(
    start,
    (error: unknown) => waits.ticket === ticket && failAgent(agent, error),
  );
}

/** A subscriber may have cancelled the agent on seeing it start. */
function callBody(agent: Agent, body: BodyFunction | Definition): unknown {
  const { attempts } = agent;
  if (agent.status.stopReason) return undefined;
  return attempts?.state.retry
    ? withRetries(agent, attempts, () => callOnce(agent, body))
    : callOnce(agent, body);
}

function runBody(agent: Agent, body: BodyFunction | Definition): void {
  markStarted(agent);
  const threw = (error: unknown): void => bodyThrew(agent, error);
  try {
    const held = isHeld(agent) && !observers.get(agent.session)?.onlyReplays;
    const result = held ? hold(agent).then(() => callBody(agent, body)) : callBody(agent, body);
    Promise.resolve(result).then((value) => bodyReturned(agent, value), threw);
  } catch (error) {
    threw(error);
  }
}

function summaryOf(value: unknown): string {
  try {
    return typeof value === "string" ? clip(value, MAX_SUMMARY_LENGTH) : previewOf(value);
  } catch {
    return "";
  }
}

export function bodyReturned(agent: Agent, value: unknown): void {
  const returned = value === undefined ? undefined : { value, summary: summaryOf(value) };
  if (agent.session.recorder && agent.status.inBody) recordValue(agent, "value", value);
  if (!agent.status.inBody) return;
  agent.session.atomically(() => {
    const { state } = agent.status;
    agent.body.recordReturn(returned);
    if (agent.hasChildren && !agent.external) {
      for (const child of agent.children) {
        if (child.external && !child.detached)
          cancelAgent(child, "The agent that reported on it has returned.");
        else if (child.body.held && !child.status.atWork)
          cancelAgent(child, "Its parent had diverged, and went on without it.");
      }
    }
    leaveBody(agent, state.tag === "stopping" ? state.ending : { status: "completed" });
  });
}

export function bodyThrew(agent: Agent, error: unknown): void {
  if (!agent.status.inBody) return;
  const text = agent.status.stopReason ? "" : messageOf(error);
  const causes = agent.status.stopReason ? undefined : recordFailure(agent, error);
  agent.session.atomically(() => {
    forgetFatalFailure(agent, error);
    failAgent(agent, error, text, causes);
    const { state } = agent.status;
    if (state.tag === "stopping") leaveBody(agent, state.ending);
  });
}
