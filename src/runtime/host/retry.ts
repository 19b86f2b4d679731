import { readStoredPolicy } from "../../policy/stored-policy.ts";
import { SealboxError } from "../../util/errors.ts";
import { budgetOfRetry, setBudget } from "../budgets/change.ts";
import { takeOverJournal } from "../journal/journal.ts";
import { checkMayControl } from "../kernel/access.ts";
import type { Agent } from "../kernel/agent.ts";
import { park, parkQuietly } from "../kernel/lifecycle.ts";
import { Attempts } from "../kernel/parts/attempts.ts";
import type { BodyFunction } from "../kernel/parts/body.ts";
import { Restart } from "../kernel/parts/restart.ts";
import type { Budget } from "../kernel/parts/types.ts";
import type { Session } from "../kernel/session.ts";
import { idForRetry } from "../verbs/children.ts";
import { createAgent } from "../verbs/create-agent.ts";
import { reload } from "../verbs/reload.ts";
import { resume } from "../verbs/resume.ts";
import { queueBody } from "../verbs/run-body.ts";
import { checkParent, checkRoom, spawnedMessage } from "../verbs/spawn.ts";
import { type AgentRecord, recordOf } from "./agent-record.ts";
import { resumeByWorker } from "./enqueue.ts";
import { Records } from "./records.ts";

/** The agent, or the latest retry of it. */
export function latestTry(session: Session, agent: Agent): Agent {
  let latest = agent;
  // Cards are in the order of their spawning.
  for (const each of session.agents.values())
    if (session.folds.tree.node(each.id)?.retryOf === latest.id) latest = each;
  return latest;
}

/** An agent that ended before a restart has its record only in the store. */
export async function readRecord(agent: Agent): Promise<AgentRecord | undefined> {
  const { persistence } = agent.session;
  const stored = agent.restart?.endedEarlier && persistence instanceof Records;
  return stored ? persistence.log.get<AgentRecord>("agent", agent.id) : recordOf(agent, undefined);
}

function checkRetryable(failed: Agent, record: AgentRecord | undefined): asserts record is AgentRecord {
  const {
    id,
    session,
    status: { state },
  } = failed;
  const parent = failed.parent as Agent;
  const status = state.tag === "ended" ? state.outcome.status : "still live";
  const problem =
    (status !== "failed" && `it is ${status}. Only a failed agent can be.`) ||
    (!record?.retryable &&
      "its calls were not kept. Spawn it anew. That takes a store and a name in agents, or else record.") ||
    (!(session.persistence && record?.name !== undefined) &&
      !failed.body.run &&
      "its body is no longer in memory. To retry it later, give it a name in agents, and the runtime a store.") ||
    // Its parent does not spawn a retry again, so the next process would never learn the definition.
    (record?.inline === true &&
      failed.depth > 1 &&
      session.persistence?.leftToWorkers === true &&
      `a worker knows "${record.name}" only through its parent. Retry the parent, or spawn it anew once it is in agents.`) ||
    (!parent.active &&
      `its parent "${parent.id}" has ended. If that failed too, retry it: it goes on from the same step.`);
  if (problem) throw new SealboxError("invalid", `Agent "${id}" cannot be retried: ${problem}`);
}

/**
 * Starts a failed agent again as a new one, which reuses what that one completed, and returns its id. If it has been
 * retried already, this gives that retry. Where this process lacks its code, it waits for a worker or a resume.
 * `change` replaces fields of its budget.
 */
export function retry(
  actor: Agent,
  asked: Agent,
  failed: Agent,
  record: AgentRecord | undefined,
  change?: Budget,
): string {
  const { session } = actor;
  checkMayControl(actor, asked, "resume");
  const latest = latestTry(session, asked);
  if (latest !== failed || (latest !== asked && session.folds.tree.node(latest.id)?.status !== "failed")) {
    if (change && latest.active) setBudget(actor, latest, change);
    return latest.id;
  }
  checkRetryable(failed, record);
  const parent = failed.parent as Agent;
  const { name, type, detached, approver, inbox, policy, stall_ms: stallMs, deadline } = record;
  const budget = change ? budgetOfRetry(actor, failed, record.budget, change) : record.budget;
  const { label } = session.folds.tree.node(failed.id) ?? {};
  const id = idForRetry(failed);
  const options = {
    id,
    type,
    label,
    detached,
    approver,
    inbox,
    policy: readStoredPolicy(policy),
    budget,
    tags: failed.tags,
    stallMs,
    deadlineMs: deadline?.total,
    input: failed.body.input,
  };
  return session.atomically(() => {
    session.requireOpen();
    checkParent(parent);
    checkRoom(parent, options);
    const restart = new Restart(undefined);
    const attempts = new Attempts({ retry: record.attempts?.retry, began_seq: session.seq + 1 });
    const agent = createAgent(parent, id, options, {
      name,
      inline: record.inline && name !== undefined,
      origin: failed.origin,
      member: failed.member,
      startedBy: record.started_by,
      attempts,
      restart,
    });
    restart.markRespawned();
    takeOverJournal(agent, failed);
    agent.body.setVersion(record.version);
    session.emit(parent, spawnedMessage(agent, options, failed));
    session.persistence?.saveSpawn(agent);
    if (name === undefined) {
      queueBody(agent, failed.body.run as BodyFunction, () => reload(agent));
    } else if (session.registry.has(name) || session.persistence?.leftToWorkers) {
      parkQuietly(agent, "It waits for a worker that knows it.");
      resumeByWorker(agent, undefined, false);
      if (session.registry.has(name)) resume(agent);
    } else {
      park(agent, "It is a retry, and goes on once it is resumed.");
    }
    return id;
  });
}
