import type { PostedEvent } from "../../mailbox/posted-event.ts";
import { ROOT } from "../../mailbox/subject.ts";
import { readStoredPolicy } from "../../policy/stored-policy.ts";
import { FIRST_PAGE, pagesOf } from "../../store/pages.ts";
import type { Row } from "../../store/store.ts";
import { Kept } from "../../util/kept.ts";
import { weigh } from "../../util/weigh.ts";
import type { Card } from "../../views/card.ts";
import type { Agent } from "../kernel/agent.ts";
import { park, restoreStatus, unlinkIfDone } from "../kernel/lifecycle.ts";
import { Attempts } from "../kernel/parts/attempts.ts";
import { MailEntry, type MailQueue } from "../kernel/parts/mail-queue.ts";
import { Restart } from "../kernel/parts/restart.ts";
import { type Ending, QUEUED, type State, StopReason } from "../kernel/parts/status.ts";
import type { MailRecord, Outcome } from "../kernel/parts/types.ts";
import type { Session } from "../kernel/session.ts";
import { stopAgents } from "../kernel/stopping.ts";
import { createAgent } from "../verbs/create-agent.ts";
import { hasKey } from "../verbs/keys.ts";
import { isKnownOnlyToParent } from "../verbs/resume.ts";
import { versionProblem } from "../verbs/versions.ts";
import { type AgentRecord, accountOf } from "./agent-record.ts";
import type { Committer } from "./committer.ts";
import { inputHashes } from "./enqueued-inputs.ts";
import { parkAll } from "./park-all.ts";
import type { Records } from "./records.ts";
import type { StoredState } from "./stored-state.ts";
import { countLoggedCalls } from "./tool-counts.ts";

function outcomeOfCard({ id: agent_id, status, summary, stopped_by }: Card): Outcome {
  if (status === "failed") return { agent_id, status, error: summary, ...(stopped_by && { stopped_by }) };
  return status === "cancelled" ? { agent_id, status, reason: summary } : { agent_id, status: "completed" };
}

/** Whether the agent was parked with no event, so that its card does not say so. */
function isQuiet(card: Card, row: Row | undefined): boolean {
  return row?.state === "interrupted" && card.status !== "interrupted";
}

function stateOf(card: Card, row: Row | undefined): State {
  if (card.ended_at !== undefined) return { tag: "ended", outcome: outcomeOfCard(card) };
  if (row && isQuiet(card, row)) return { tag: "parked", reason: (row.data as AgentRecord).reason ?? "" };
  return card.status === "interrupted" ? { tag: "parked", reason: card.summary } : QUEUED;
}

function rebuild(
  session: Session,
  records: Records,
  card: Pick<Card, "id" | "parent_id" | "type" | "detached" | "retry_of" | "tags" | "member">,
  state: State,
  row: Row | undefined,
): Agent {
  const record = row?.data as AgentRecord | undefined;
  const { deadline, stall_ms: stallMs, policy, approver, inbox } = record ?? {};
  const options = {
    type: card.type,
    detached: card.detached,
    tags: card.tags,
    policy: readStoredPolicy(policy),
    approver,
    inbox,
    stallMs,
    deadlineMs: deadline?.total,
  };
  const agent = createAgent(session.principal(card.parent_id) ?? session.host, card.id, options, {
    name: record?.name,
    inline: record?.inline,
    member: card.member,
    nested: record?.nested,
    origin: record?.origin ?? (card.retry_of && (session.agents.get(card.retry_of)?.origin ?? card.retry_of)),
    attempts: record?.attempts && new Attempts(record.attempts),
    account: record && accountOf(record),
    step: record?.step,
    spawnedFor: record?.spawned_for,
    startedBy: record?.started_by,
    restart: new Restart(record?.parked_for, state.tag === "ended", record?.due_at),
    deadline,
  });
  agent.awaitedIn = record?.awaited_in;
  agent.body.setVersion(record?.version);
  agent.body.setHeld(record?.held === true);
  if (record?.input_hash) inputHashes.set(agent, record.input_hash);
  records.aliases.add(agent, record?.aliases);
  if (row) records.restorePosition(agent, row);
  agent.restart?.queueResume(record?.queued_resume);
  restoreStatus(agent, state);
  records.nextDue.agentChanged(agent);
  return agent;
}

/** Of the mail that needs nothing more from its agent, this much is brought back into memory. */
const OLD_MAIL_BYTES = 16 * 1024 * 1024;

interface StoredMail {
  readonly rows: Row[];
  /** The agents of which some mail was left in the store. */
  readonly incomplete: ReadonlySet<string>;
  /** The mail that was sent with a key, left in the store or not. */
  readonly keyed: readonly Pick<Row, "agent" | "key">[];
}

/** Each page looks up every agent of its query, so much mail is read for this many agents at a time. */
const AGENTS_AT_ONCE = 512;

const mailFromOf = ({ data }: Row): AgentRecord["mail_from"] => (data as AgentRecord).mail_from;

async function* mailPages({ reader, ref }: Committer, agents: readonly Row[]): AsyncGenerator<Row[]> {
  const { scope, session } = ref;
  const query = { session, kind: "mail" };
  const ids: string[] = [];
  for (const row of agents) {
    const [agent, from] = [row.key, mailFromOf(row)];
    if (!from) {
      ids.push(agent);
      continue;
    }
    yield* pagesOf(reader, scope, { ...query, agent, state: ["unread", "read"] });
    // Without an agent, the query goes by an index that is in this order.
    for await (const page of pagesOf(reader, scope, {
      ...query,
      state: "replied",
      after: { ...from, session, key: "" },
    }))
      yield page.filter((mail) => mail.agent === agent);
  }
  if (ids.length > AGENTS_AT_ONCE) {
    const few = await reader.find(ref.scope, { ...query, agent: ids, limit: FIRST_PAGE });
    if (few.length < FIRST_PAGE) return yield few;
  }
  for (let i = 0; i < ids.length; i += AGENTS_AT_ONCE)
    yield* pagesOf(reader, ref.scope, { ...query, agent: ids.slice(i, i + AGENTS_AT_ONCE) });
}

async function readMail(committer: Committer, agents: ReadonlyMap<string, Row>): Promise<StoredMail> {
  const [rows, incomplete, kept] = [new Set<Row>(), new Set<string>(), new Kept(OLD_MAIL_BYTES)];
  const keyed: Pick<Row, "agent" | "key">[] = [];
  for (const [id, row] of agents) if (mailFromOf(row)) incomplete.add(id);
  for await (const page of mailPages(committer, [...agents.values()])) {
    for (const row of page) {
      const { mail_seq = Infinity } = (agents.get(row.agent) as Row).data as AgentRecord;
      rows.add(row);
      if (hasKey(row.key)) keyed.push({ agent: row.agent, key: row.key });
      if (row.state === "replied" || (row.state === "read" && row.seq <= mail_seq))
        kept.add(row, weigh(row.data), () => rows.delete(row) && incomplete.add(row.agent));
    }
  }
  return { rows: [...rows], incomplete, keyed };
}

function restoreMail(
  session: Session,
  agents: ReadonlyMap<string, Row>,
  { rows, incomplete, keyed }: StoredMail,
): void {
  for (const id of incomplete) session.principal(id)?.mail.markIncomplete();
  for (const { agent, key } of keyed) session.principal(agent)?.mail.noteKeyed(key);
  const queues = new Set<MailQueue>();
  for (const { agent, data, seq, state } of rows.sort((a, b) => a.seq - b.seq)) {
    const queue = session.principal(agent)?.mail;
    if (!queue) continue;
    queues.add(queue);
    queue.push(new MailEntry(data as MailRecord, seq));
    const { mail_seq = state === "unread" ? 0 : seq } = (agents.get(agent) as Row).data as AgentRecord;
    queue.checkpoint(mail_seq);
  }
  for (const queue of queues) queue.beginRun();
}

/** Has each interrupted agent whose name or version this process does not have say so on its card. */
export function reportMissingCode(session: Session): void {
  session.atomically(() => {
    for (const agent of session.agents.values()) {
      const { name, status } = agent;
      if (name === undefined || status.state.tag !== "parked" || status.inBody) continue;
      const definition = session.registry.find(name);
      if (!definition && isKnownOnlyToParent(agent)) continue;
      const reason = definition
        ? versionProblem(agent, definition)
        : `No agent named "${name}" is registered. It resumes once that name, or an alias, is back in agents.`;
      if (reason && status.state.reason !== reason && agent.restart?.parkedFor === undefined)
        park(agent, reason);
    }
  });
}

function trackRequests({ requests, requestManager }: Session, { nextDue }: Records): void {
  for (const request of requests.pending.values()) {
    requestManager.track(request);
    nextDue.requestChanged(request);
  }
  // Settles those that expired while no process ran.
  for (const id of requests.pending.keys()) requestManager.current(id);
}

/** Brings back only these agents, of a session that has none at work. */
export function restorePart(session: Session, records: Records, rows: readonly Row[]): void {
  session.atomically(() => {
    for (const row of rows) {
      const { key: id, data } = row;
      const { parent_id = ROOT, type, detached, reason = "", ending } = data as AgentRecord;
      const state: State =
        row.state === "ended"
          ? { tag: "ended", outcome: { agent_id: id, status: "completed", ...ending } }
          : { tag: "parked", reason };
      rebuild(session, records, { id, parent_id, type, detached }, state, row);
    }
    trackRequests(session, records);
  });
}

/** Brings the stored session back into memory, and records what the end of its last process meant for it. */
export async function recover(
  session: Session,
  records: Records,
  { host, calls, agents: rows, events }: StoredState,
  temporary: boolean,
): Promise<void> {
  if (session.seq === 0) return;
  const mail = records.log.reader.lacks("mail") ? undefined : await readMail(records.log, rows);
  session.atomically(() => {
    const agents = session.folds.tree.view.snapshot().agents.map((card) => {
      const row = rows.get(card.id);
      const state = stateOf(card, row);
      const agent = rebuild(session, records, card, state, row);
      // An agent starts a second time only after an `interrupted`.
      if (!temporary && state.tag === "parked" && isQuiet(card, row) && card.status !== "pending")
        session.emit(agent, { kind: "interrupted", agent_id: agent.id, reason: state.reason });
      return agent;
    });
    countLoggedCalls(session, records, calls, ({ id, parent }) =>
      parent ? (rows.get(id)?.data as AgentRecord | undefined) : host,
    );
    for (const agent of agents.toReversed()) unlinkIfDone(agent);
    if (mail) restoreMail(session, rows, mail);
    for (const { data, seq } of events) session.events.push({ event: data as PostedEvent, seq });
    trackRequests(session, records);
    // Deepest first, so that each keeps the ending that it had been given.
    for (const agent of agents.toReversed()) {
      const ending: Ending | undefined = (rows.get(agent.id)?.data as AgentRecord | undefined)?.ending;
      if (ending)
        stopAgents([agent], {
          ending,
          reason: new StopReason(`Agent "${agent.id}" was stopped before its process ended.`),
        });
    }
    parkAll(session, "Its process ended.");
    for (const id of session.folds.openTurns) session.log.append({ kind: "turn_completed" }, id);
  });
}
