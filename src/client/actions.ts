// What can be done to an agent, and why not. Every surface asks this, and none works it out for itself.
import { ROOT } from "../mailbox/subject.ts";
import type { AgentFacts, AgentRecord } from "../runtime/host/agent-record.ts";
import { whyNotRetry } from "../runtime/host/retry.ts";
import { readRow } from "../store/rows.ts";
import { SealboxError } from "../util/errors.ts";
import { defined } from "../util/json.ts";
import type { AgentActions, Limit, Possibility } from "../views/actions.ts";
import { BUDGET_UNITS, toCardBudget } from "../views/budget.ts";
import { tokensOf } from "../views/format.ts";
import { NANO, type Spend } from "../views/spend.ts";
import { storedCost } from "./cost.ts";
import { resumeAdvice } from "./death-notice.ts";
import type { StoredSession } from "./stored-session.ts";
import type { Outcome, SessionSummary } from "./types.ts";

/** A session, in a store or in memory. */
interface Source {
  readonly summary: SessionSummary;
  readonly hasStore: boolean;
  /** Whether the client starts a process for the session when it has none. */
  readonly startsProcess: boolean;
  read(agentId: string): AgentFacts | undefined | Promise<AgentFacts | undefined>;
  spentUnder(agentId: string): Spend | Promise<Spend>;
}

/** An agent, then each agent above it, and last the host. */
type Lineage = readonly [AgentFacts, ...AgentFacts[]];

const yes = (note?: string): Possibility => (note ? { possible: true, note } : { possible: true });
const no = (why: string): Possibility => ({ possible: false, why });

const hostOf = (lineage: Lineage): AgentRecord => (lineage.at(-1) as AgentFacts).record;
const isActive = ({ ending, record }: AgentFacts): boolean => !ending && !record.ending;

/** Whether a later process can run it again: by its name, or because the replay of its parent spawns it. */
function comesBack(lineage: readonly AgentFacts[]): boolean {
  const carrier = lineage.find(
    (each) => !isActive(each) || each.record.name !== undefined || !each.record.inline,
  );
  return carrier !== undefined && isActive(carrier) && carrier.record.name !== undefined;
}

/** Why the agent will do nothing more, if so. The log of a session whose process died does not say it yet. */
function whyOver(lineage: readonly AgentFacts[], { status }: SessionSummary): string | undefined {
  const agent = lineage[0] as AgentFacts;
  if (agent.id === ROOT) return undefined;
  if (agent.ending) return agent.ending === "cancelled" ? "It was cancelled." : `It has ${agent.ending}.`;
  if (agent.record.ending) return "It is stopping.";
  return status === "died" && !comesBack(lineage)
    ? "Its process died, and it has no name in agents by which another could resume it."
    : undefined;
}

function cancelNote({ record }: AgentFacts, parent: AgentFacts): string | undefined {
  if (record.awaited_in === "map")
    return "It is part of a map, so the map's other agents are cancelled too, and its parent fails unless it catches the error.";
  if (record.awaited_in === "race")
    return "It is in a race, so the others in that race are cancelled too, and the agent that runs it fails unless it catches the error.";
  return parent.id !== ROOT && isActive(parent) && !record.detached
    ? "If its parent needs its result, the parent fails too, unless it catches the error."
    : undefined;
}

function resuming(lineage: Lineage, { summary, startsProcess }: Source): Possibility {
  const [{ record, parked }, parent] = lineage;
  const { workers } = hostOf(lineage);
  const parkedItself = record.parked_for !== undefined && !record.queued_resume;
  if (!parked && summary.status !== "died") return no("It is not interrupted.");
  if (workers === "active" && !parkedItself) return no("A worker goes on with it by itself.");
  if (record.held) return no("It goes on once its parent's question about a changed call is answered.");
  const needsParent = record.name === undefined || (record.inline && parent?.id !== ROOT);
  if (needsParent && !(summary.owned && parkedItself) && !(parkedItself && workers))
    return no("Only its parent has its code, so it goes on when that is resumed.");
  if (summary.owned) return yes();
  if (workers) return yes("It goes on once a worker takes the session.");
  if (startsProcess) return yes("This starts a new process for the session.");
  return no(`No process runs its session. ${summary.resume ? resumeAdvice(summary.resume) : ""}`.trim());
}

/** The id of the try that came after this one. Tries are numbered `~2`, `~3` and so on after the first one's id. */
async function retryOf({ id, record: { origin } }: AgentFacts, source: Source): Promise<string | undefined> {
  const next = origin === undefined ? `${id}~2` : `${origin}~${Number(id.slice(origin.length + 1)) + 1}`;
  return (await source.read(next))?.record.origin === (origin ?? id) ? next : undefined;
}

async function retrying(lineage: Lineage, source: Source): Promise<AgentActions["retry"]> {
  const [agent, ...above] = lineage;
  const { summary, hasStore } = source;
  const { record, ending } = agent;
  const { workers, opened_seq = 0 } = hostOf(lineage);
  const retry = ending === "failed" && (await retryOf(agent, source));
  if (retry) return no(`It has been retried as "${retry}".`);
  const problem = whyNotRetry({
    ending,
    record,
    hasStore,
    hasBody: summary.owned && record.body_kept === true && (record.counted_seq ?? 0) > opened_seq,
    leftToWorkers: workers !== undefined,
    parentId: record.parent_id ?? ROOT,
    parentActive: !whyOver(above, summary),
  });
  if (problem) return no(`It cannot be retried: ${problem}`);
  const spent = above.find((each) => each.record.overspent);
  if (spent) {
    const owner = spent.id === ROOT ? "The session" : `Agent "${spent.id}"`;
    return { ...no(`${owner} has used up its budget. Raise that first.`), needs_budget: true };
  }
  return yes(
    summary.owned || workers || source.startsProcess
      ? undefined
      : "No process runs its session, so it then has to be resumed.",
  );
}

async function limitsOf({ id: agent_id, record }: AgentFacts, source: Source): Promise<Limit[]> {
  if (!record.budget) return [];
  const total = await source.spentUnder(agent_id);
  const used = { tokens: tokensOf(total), usd: total.usd, tool_calls: record.tool_calls };
  const { warn_at, on_limit = "stop", ...amounts } = toCardBudget(record.budget);
  return BUDGET_UNITS.flatMap((unit) => {
    const [limit, spent] = [amounts[unit], used[unit]];
    if (limit === undefined) return [];
    const left = Math.max(0, Math.round((limit - spent) * NANO) / NANO);
    return defined({ agent_id, unit, limit, spent, left, on_limit, warn_at });
  });
}

async function lineageOf(source: Source, agentId: string): Promise<Lineage> {
  const agent = await source.read(agentId);
  if (!agent) {
    throw new SealboxError(
      "not_found",
      `Session "${source.summary.session}" has no agent "${agentId}". Look at its tree for the ids.`,
    );
  }
  const { parent_id } = agent.record;
  return parent_id === undefined ? [agent] : [agent, ...(await lineageOf(source, parent_id))];
}

export async function actionsOf(source: Source, agentId: string): Promise<AgentActions> {
  const lineage = await lineageOf(source, agentId);
  const [agent, parent] = lineage;
  const limits = (await Promise.all(lineage.map((each) => limitsOf(each, source)))).flat();
  if (!parent) {
    const none = no("It is the session's host, and no agent.");
    return { answer: yes(), send: none, cancel: none, resume: none, retry: none, set_budget: yes(), limits };
  }
  const over = whyOver(lineage, source.summary);
  const unlessOver = over ? no(over) : yes();
  return {
    answer: unlessOver,
    send: unlessOver,
    cancel: over && !isActive(agent) ? no(over) : yes(cancelNote(agent, parent)),
    resume: over ? no(over) : resuming(lineage, source),
    retry: await retrying(lineage, source),
    set_budget: unlessOver,
    limits,
  };
}

export async function storedActions(
  { store, ref, startWorker }: StoredSession,
  summary: SessionSummary,
  agentId: string,
): Promise<AgentActions> {
  const { scope, session } = ref;
  const read = async (id: string): Promise<AgentFacts | undefined> => {
    const [row] = await store.find(scope, { session, kind: "agent", key: id });
    if (!row) return undefined;
    const outcome = row.state === "ended" ? await readRow<Outcome>(store, ref, "outcome", id) : undefined;
    return {
      id,
      record: row.data as AgentRecord,
      parked: row.state === "interrupted",
      ending: outcome?.status,
    };
  };
  const startsProcess =
    startWorker !== undefined && (await readRow(store, ref, "note", "launch")) !== undefined;
  const spentUnder = async (id: string): Promise<Spend> =>
    (await storedCost(store, scope, { session, under: id === ROOT ? undefined : id })).total;
  return actionsOf({ summary, hasStore: true, startsProcess, read, spentUnder }, agentId);
}
