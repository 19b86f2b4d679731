// Every change of an agent's status is in this file, with the counts, timers and messages that follow from it.

import type { Message } from "../../mailbox/schema.ts";
import { budgetAskedAbout } from "../../views/budget.ts";
import type { Agent } from "./agent.ts";
import { refuseCyclesThrough, refuseUnanswerableAsks } from "./deadlock.ts";
import { teamChanged } from "./members.ts";
import { Restart } from "./parts/restart.ts";
import { type Ending, QUEUED, RUNNING, type State, type StopReason, WAKING } from "./parts/status.ts";
import { restartStall, updateDeadline } from "./timing.ts";

/** Changes the status and the counts of live and working agents. The root is in no count. */
function move(agent: Agent, next: State): void {
  const { status, parent } = agent;
  const { live, atWork } = status;
  status.moveTo(next);
  if (!parent) return;
  if (status.live !== live) agent.session.activity.countLiveAgent(live ? -1 : 1);
  if (status.atWork === atWork) return;
  const change = atWork ? -1 : 1;
  parent.countActiveChild(change, !agent.detached);
  if (agent.depth === 1) agent.turn?.agents.countActive(change, true);
}

function transition(agent: Agent, next: State): void {
  move(agent, next);
  updateDeadline(agent);
  restartStall(agent);
  agent.session.persistence?.saveAgent(agent);
  teamChanged(agent);
}

/** The root runs for as long as its session. It has no messages of its own. */
export function startRoot(root: Agent): void {
  move(root, RUNNING);
}

/** The root never ends, but its waits do when the session closes. */
export function stopRoot(root: Agent, reason: StopReason): void {
  root.status.stop(reason);
}

/** Gives an agent that is read back from a store the status that its log shows, so nothing is sent or saved. */
export function restoreStatus(agent: Agent, state: State): void {
  move(agent, state);
  if (agent.status.atWork) return;
  offerOutcome(agent);
  sortOutcomes(agent.parent as Agent);
}

/** For a stand-in of an agent whose card was dropped. It is in no count, and its true outcome is in the store. */
export function restoreDropped(agent: Agent): void {
  move(agent, {
    tag: "ended",
    outcome: { agent_id: agent.id, status: "completed", value_unavailable: true },
  });
}

export function markQueued(agent: Agent): void {
  const resumed = agent.status.state.tag === "parked";
  transition(agent, QUEUED);
  if (resumed) refuseCyclesThrough(agent);
}

export function markStarted(agent: Agent): void {
  agent.session.atomically(() => {
    transition(agent, RUNNING);
    agent.session.emit(agent, { kind: "started", agent_id: agent.id, agent_type: agent.type });
  });
}

/** `wake` lets the body's `ctx.interrupt` return. An agent that has lost its body has none. */
export function park(agent: Agent, reason: string, wake?: (input: unknown) => void): void {
  transition(agent, { tag: "parked", reason, wake });
  agent.session.emit(agent, { kind: "interrupted", agent_id: agent.id, reason });
  announce(agent);
  tryToEnd(agent.parent as Agent);
}

/** Leaves an agent without a body until a worker takes its session. Nothing is sent, so its card keeps its status. */
export function parkQuietly(agent: Agent, reason: string): void {
  transition(agent, { tag: "parked", reason });
}

export function markWaking(agent: Agent): void {
  transition(agent, WAKING);
  refuseCyclesThrough(agent);
}

/** For an agent in `ctx.interrupt` whose process is ending. It stays parked, and its body runs again when it is resumed. */
export function dropParkedBody(agent: Agent, reason: string): void {
  const { dueAt } = agent.waits;
  agent.prepareRestart(new Restart(reason, false, dueAt === Infinity ? undefined : dueAt));
  transition(agent, { tag: "parked", reason });
}

/** Stops one agent. With `returned` its body has the grace to return, and otherwise it is given up at once. */
export function stopAgent(agent: Agent, reason: StopReason, ending: Ending, returned?: () => void): void {
  const { status, waits } = agent;
  status.stop(reason);
  agent.session.abortAfterwards(() => status.abort());
  transition(agent, returned ? { tag: "stopping", ending, returned } : { tag: "joining", ending });
  if (!returned || !waits.ticket?.granted) waits.releaseSlot();
  endWaits(agent);
}

/** The body is over, or given up. The agent ends as soon as its attached children have. */
export function leaveBody(agent: Agent, ending: Ending): void {
  const { state } = agent.status;
  if (state.tag === "stopping") state.returned();
  transition(agent, { tag: "joining", ending });
  agent.journal?.bodyLeft();
  agent.waits.releaseSlot();
  refuseUnanswerableAsks(agent);
  tryToEnd(agent);
  if (!agent.ended) agent.session.waitingFor.changed(agent);
}

/** Ends an agent whose body is over, if no attached child is at work, and then its parent in the same way. */
export function tryToEnd(first: Agent): void {
  for (let agent = first; agent.activeAttachedChildren === 0; agent = agent.parent as Agent) {
    const { state } = agent.status;
    if (state.tag !== "joining") return;
    end(agent, state.ending);
  }
}

/** Lets a parked agent, and what is attached below it, outlive its parent or its turn. */
export function detach(agent: Agent): void {
  if (agent.detached || agent.ended) return;
  agent.session.emit(agent, { kind: "detached", agent_id: agent.id });
  agent.detach();
  agent.session.persistence?.saveAgent(agent);
}

/** Takes an ended agent out of its parent's children once nothing below it is live, and then the parent likewise. */
export function unlinkIfDone(agent: Agent): void {
  for (let done = agent; done.ended && !done.hasChildren && done.parent; done = done.parent) {
    done.parent.removeChild(done);
  }
}

function end(agent: Agent, ending: Ending): void {
  const { session } = agent;
  const { returned } = agent.body;
  if (agent.hasChildren) for (const child of agent.children) detach(child);
  const outcome = returned
    ? { agent_id: agent.id, ...ending, value: returned.value }
    : { agent_id: agent.id, ...ending };
  transition(agent, { tag: "ended", outcome });
  endWaits(agent);
  session.requestManager.forget(agent);
  session.waitingFor.forget(agent);
  session.emit(agent, messageFor(agent, ending));
  session.persistence?.saveOutcome(agent, outcome);
  if (agent.leads || agent.member !== undefined) session.hooks.teammateEnded(agent);
  agent.turn?.agents.delete(agent);
  unlinkIfDone(agent);
  withdrawBudgetQuestions(agent);
  announce(agent);
  agent.release();
}

/** The host asks for more budget in the name of an owner that has ended. Once nothing below it is live, nobody needs the answer. */
function withdrawBudgetQuestions(last: Agent): void {
  const { requestManager, host } = last.session;
  for (let owner = last.parent; owner?.ended && !owner.hasChildren; owner = owner.parent) {
    for (const request of owner.budget ? requestManager.blocking(host.id) : []) {
      if (budgetAskedAbout(request)?.agent_id === owner.id)
        requestManager.withdraw(request.id, `Agent "${owner.id}" and all below it have ended.`);
    }
  }
}

/** Withdraws the requests that the agent waits for, and ends its waits. */
function endWaits(agent: Agent): void {
  const { requestManager } = agent.session;
  for (const { id } of requestManager.blocking(agent.id)) {
    const why = agent.status.stopReason?.error.message ?? `Agent "${agent.id}" ended before the answer came.`;
    requestManager.withdraw(id, why);
  }
  agent.waits.abandonAll();
}

function messageFor(agent: Agent, ending: Ending): Message {
  const agent_id = agent.id;
  switch (ending.status) {
    case "completed":
      return { kind: "completed", agent_id, summary: agent.body.returned?.summary ?? "" };
    case "failed": {
      const { status: kind, ...rest } = ending;
      return { kind, agent_id, ...rest };
    }
    default:
      return ending.reason === undefined
        ? { kind: "cancelled", agent_id }
        : { kind: "cancelled", agent_id, reason: ending.reason };
  }
}

/** Tells those who wait that the agent has parked or ended. */
function announce(agent: Agent): void {
  agent.notifyObservers();
  offerOutcome(agent);
  if (agent.turn?.agents.activeAttached === 0) agent.turn.onIdle();
}

function sortOutcomes(parent: Agent): void {
  if (parent.parent && !parent.ended) parent.outcomes.sortBy(({ endSeq }) => endSeq);
}

/** For a child of the agent that `parent` is a retry of. */
export function offerAgain(parent: Agent, child: Agent): void {
  parent.outcomes.push(child);
  sortOutcomes(parent);
}

/** The host has no `outcomes()`, so nothing is queued for the root. */
function offerOutcome(child: Agent): void {
  const { parent } = child;
  if (parent?.parent && !parent.ended) parent.outcomes.push(child);
}
