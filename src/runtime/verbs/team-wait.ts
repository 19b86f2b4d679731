// A team's waits end by themselves once nobody is left to end them, so that they need no time-out.

import { afterDrain } from "../journal/drains.ts";
import type { Journal } from "../journal/journal.ts";
import type { Agent } from "../kernel/agent.ts";
import { failAgent } from "../kernel/fail.ts";
import { liveMembersOf, memberOf, membersOf } from "../kernel/members.ts";
import type { OpenWait } from "../kernel/parts/wait-state.ts";
import type { Session } from "../kernel/session.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { wait } from "../kernel/waits.ts";
import { tell } from "./team-news.ts";

/** `mail`: there is some to take. `idle`: there is none, and nobody who could send any is at work. */
export type Waking = "mail" | "idle";

export interface TeamWaitOptions {
  /** Only these members. The result of another does not end the wait, though any message does. */
  readonly names?: readonly string[] | undefined;
  /** A member goes on waiting, for its lead or a sibling, when it has none of its own at work. */
  readonly forMessage?: boolean | undefined;
  /** Aborting it ends the wait. */
  readonly signal?: AbortSignal | undefined;
}

/** For each agent, a function for each of its open waits, which ends that if it is over. */
const waiting = new WeakMap<Agent, Set<() => void>>();
const toReview = new WeakMap<Session, Set<Agent>>();

const isEndless = ({ waitingFor, dueAt }: OpenWait): boolean => waitingFor === "mail" && dueAt === Infinity;

/** Whether it is in the middle of its work, and waits for news. */
export const waitsForNews = (agent: Agent): boolean => (waiting.get(agent)?.size ?? 0) > 0;

/** Whether the agent itself does nothing until someone sends it mail. */
function onlyMailWakes(agent: Agent): boolean {
  const { waits, journal, session } = agent;
  if (agent.status.state.tag !== "running" || !waits.blocked) return false;
  // A `receive({ background: true })` loop does not count as waiting for mail.
  const others = [...waits.open].filter((open) => !isEndless(open) && open.workBefore !== -1);
  const unfinished = Math.max(waits.running, (journal as Journal | undefined)?.body?.open ?? 0);
  if (others.length > (waiting.get(agent)?.size ?? 0) || unfinished > waits.open.size) return false;
  for (const { agent_id, kind } of session.requests.pending.values())
    if (agent_id === agent.id && kind !== "notification") return false;
  return true;
}

export function isWorking(agent: Agent): boolean {
  if (agent.ended) return false;
  if (!onlyMailWakes(agent)) return true;
  for (const child of agent.children) if (isWorking(child)) return true;
  return false;
}

function anyWorking(agents: Iterable<Agent | undefined>): boolean {
  for (const agent of agents) if (agent && isWorking(agent)) return true;
  return false;
}

/** For a lead that has nothing else to do. Fails each member that only the lead could bring back, and has not. */
function failLostMembers(lead: Agent): void {
  for (const member of liveMembersOf(lead)) {
    const { name = "", inline, status } = member;
    if (status.state.tag !== "parked") return;
    if (inline && !status.inBody && !lead.session.registry.has(name))
      failAgent(member, new Error(`Its lead no longer has an agent named "${name}", so it cannot go on.`));
  }
}

/** Once no member works, tells the lead of each that waits for a message, unless it knows. */
function tellOfStuckMembers(lead: Agent): void {
  if (anyWorking(liveMembersOf(lead))) return;
  for (const member of liveMembersOf(lead)) {
    const last = lead.mail.lastFrom(member.id);
    // A lead between two turns may have passed the member's question on to a person.
    const knows =
      last && last.seq > member.mail.lastSeq && (last.record.team?.kind === "waiting" || !waitsForNews(lead));
    if (waitsForNews(member) && !knows) tell(lead, member, "waiting", "");
  }
}

function review(agent: Agent): void {
  const { tag } = agent.status.state;
  if (tag === "joining" || tag === "ended") {
    if (anyWorking(liveMembersOf(agent))) return;
    for (const member of [...liveMembersOf(agent)]) cancelAgent(member, "Its lead has finished.");
    return;
  }
  if (agent.leads && !agent.mail.next && onlyMailWakes(agent)) {
    failLostMembers(agent);
    tellOfStuckMembers(agent);
  }
  for (const check of waiting.get(agent) ?? []) check();
}

/** Looks at the agent once the code that is running has come to its next wait. */
export function reviewTeam(agent: Agent): void {
  const { session } = agent;
  if (session.phase === "closing" || session.phase === "closed") return;
  const due = toReview.get(session);
  if (due) return void due.add(agent);
  toReview.set(session, new Set([agent]));
  // Until then the session is not idle, or a commit could say that nothing is due although a wait is over.
  session.activity.countUnderWay(1);
  afterDrain(() => {
    const agents = [...(toReview.get(session) ?? [])];
    toReview.delete(session);
    session.activity.countUnderWay(-1);
    if (session.phase === "closing" || session.phase === "closed") return;
    // Deepest first: a member whose own wait is over is at work again.
    session.atomically(() => agents.sort((a, b) => b.depth - a.depth).forEach(review));
    session.persistence?.waitsChanged(agent);
  });
}

/** Whether its last message to its lead or a sibling has had no answer. */
function awaitsAnswer(agent: Agent): boolean {
  const lead = agent.parent as Agent;
  return [lead, ...liveMembersOf(lead)].some((other) => {
    const sent = other.mail.lastFrom(agent.id);
    return sent !== undefined && sent.seq > (agent.mail.lastFrom(other.id)?.seq ?? 0);
  });
}

/** Why the agent need not wait, if it need not. */
function wakingOf(agent: Agent, { names, forMessage }: TeamWaitOptions): Waking | undefined {
  const isNews = (): boolean => {
    for (const { record } of agent.mail.unread) {
      const { kind, sender = "" } = record.team ?? {};
      if (!names || (kind !== "outcome" && kind !== "ended") || names.includes(sender)) return true;
    }
    return false;
  };
  if (isNews()) return "mail";
  if (anyWorking(names?.map((name) => memberOf(agent, name)) ?? liveMembersOf(agent))) return undefined;
  const listens = forMessage && !names && agent.member !== undefined;
  return listens && (membersOf(agent).length === 0 || awaitsAnswer(agent)) ? undefined : "idle";
}

export async function waitForNews(agent: Agent, options: TeamWaitOptions): Promise<Waking> {
  if (!agent.active) throw agent.inactiveError;
  // A lead is first told of the members that wait for it, which takes a review.
  if (!agent.leads || agent.mail.next) {
    const waking = wakingOf(agent, options);
    if (waking) return waking;
  }
  const listen = (done: (waking: Waking) => void): (() => void) => {
    const check = (): void => {
      const waking = wakingOf(agent, options);
      if (waking) done(waking);
    };
    waiting.set(agent, (waiting.get(agent) ?? new Set<() => void>()).add(check));
    return () => waiting.get(agent)?.delete(check);
  };
  const waitingFor = anyWorking(liveMembersOf(agent)) || agent.member === undefined ? "agent" : "mail";
  return wait(
    agent,
    { what: "news of its team", waitingFor, dueAt: Infinity, listen },
    { signal: options.signal },
  );
}
