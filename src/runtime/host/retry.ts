import { ROOT } from "../../mailbox/subject.ts";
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
import type { Budget, Outcome } from "../kernel/parts/types.ts";
import { idForRetry, latestTry } from "../verbs/children.ts";
import { createAgent } from "../verbs/create-agent.ts";
import { reload } from "../verbs/reload.ts";
import { resume } from "../verbs/resume.ts";
import { queueBody } from "../verbs/run-body.ts";
import { checkParent, checkRoom, spawnedMessage } from "../verbs/spawn.ts";
import { type AgentRecord, recordOf } from "./agent-record.ts";
import { resumeByWorker } from "./enqueue.ts";
import { Records } from "./records.ts";

/** An agent that ended before a restart has its record only in the store. */
export async function readRecord(agent: Agent): Promise<AgentRecord | undefined> {
  const { persistence } = agent.session;
  const stored = agent.restart?.endedEarlier && persistence instanceof Records;
  return stored ? persistence.log.get<AgentRecord>("agent", agent.id) : recordOf(agent);
}

/** What decides whether an agent can be retried. An owner has it in memory, and a client reads it from the store. */
export interface RetryFacts {
  /** How it ended, if it has. */
  readonly ending: Outcome["status"] | undefined;
  readonly record: AgentRecord | undefined;
  readonly hasStore: boolean;
  /** Whether the session's owner has its function in memory. */
  readonly hasBody: boolean;
  readonly leftToWorkers: boolean;
  readonly parentId: string;
  readonly parentActive: boolean;
}

/** The end of a sentence that begins "It cannot be retried:", or `undefined` if it can be. */
export function whyNotRetry(facts: RetryFacts): string | undefined {
  const { ending = "still live", record, parentId } = facts;
  if (ending !== "failed") return `it is ${ending}. Only a failed agent can be.`;
  if (!facts.parentActive)
    return `its parent "${parentId}" has ended. If that failed too, retry it: it goes on from the same step.`;
  if (!record?.retryable)
    return "its calls were not kept. Spawn it anew. That takes a store and a name in agents, or else record.";
  if (!(facts.hasStore && record.name !== undefined) && !facts.hasBody)
    return "its body is no longer in memory. To retry it later, give it a name in agents, and the runtime a store.";
  // Its parent does not spawn a retry again, so the next process would never learn the definition.
  if (record.inline && parentId !== ROOT && facts.leftToWorkers)
    return `a worker knows "${record.name}" only through its parent. Retry the parent, or spawn it anew once it is in agents.`;
  return undefined;
}

function checkRetryable(failed: Agent, record: AgentRecord | undefined): asserts record is AgentRecord {
  const { persistence } = failed.session;
  const { state } = failed.status;
  const parent = failed.parent as Agent;
  const problem = whyNotRetry({
    ending: state.tag === "ended" ? state.outcome.status : undefined,
    record,
    hasStore: persistence !== undefined,
    hasBody: failed.body.run !== undefined,
    leftToWorkers: persistence?.leftToWorkers === true,
    parentId: parent.id,
    parentActive: parent.active,
  });
  if (problem) throw new SealboxError("invalid", `Agent "${failed.id}" cannot be retried: ${problem}`);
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
  const latest = latestTry(asked);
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
