// All that a team hears is mail, sent in the same step as what it tells of. So it comes once and in order, across a
// crash too, and wakes whoever waits.

import type { TeamMailKind } from "../../mailbox/schema.ts";
import { ROOT } from "../../mailbox/subject.ts";
import { pagesOf } from "../../store/pages.ts";
import { clip } from "../../util/text.ts";
import { openNotice } from "../journal/asking.ts";
import type { Agent } from "../kernel/agent.ts";
import { membersOf, nameFor } from "../kernel/members.ts";
import type { MailRecord } from "../kernel/parts/types.ts";
import { committed } from "../kernel/waits.ts";
import { deliver } from "./deliver.ts";

/** Whether it may still read mail. One that is failing may be retried, and its retry gets the news. */
function hears({ active, status: { state } }: Agent): boolean {
  return active || (state.tag !== "ended" && "ending" in state && state.ending.status === "failed");
}

/** No limit on unread mail applies, since each of these follows from something that the reader did. */
export function tell(
  to: Agent | undefined,
  from: Agent,
  kind: TeamMailKind,
  text: string,
  attachments?: MailRecord["attachments"],
): void {
  if (to && hears(to))
    deliver(to, from.id, text, {
      attachments,
      by: from.requesters,
      team: { kind, sender: nameFor(to, from) },
    });
}

function returnUnread(member: Agent, wasCancelled: boolean): void {
  const { session, id } = member;
  for (const { record } of member.mail.unread) {
    if (record.team?.kind === "message") tell(session.agents.get(record.from), member, "unread", record.text);
    else if (record.from === ROOT && member.member !== undefined && !wasCancelled)
      openNotice(session.host, `Agent "${id}" ended without reading a message`, clip(record.text, 2000));
  }
}

/** Tells those whose messages the agent has not read, and then its lead. Call it in the step in which it ends. */
export function tellOfEnd(agent: Agent): void {
  const { parent, body, session, id } = agent;
  const { status, summary = "" } = session.folds.tree.node(id) ?? {};
  returnUnread(agent, status === "cancelled");
  if (agent.member !== undefined) {
    const last = parent?.mail.lastFrom(id)?.record;
    const isRepeat =
      status === "completed" && last?.team?.kind === "reply" && last.text === body.returned?.value;
    tell(parent, agent, isRepeat ? "ended" : "outcome", isRepeat ? "" : summary);
  }
}

async function unreadMailOf(ended: Agent): Promise<MailRecord[]> {
  const { persistence, name: session } = ended.session;
  if (!persistence) return ended.mail.records().filter(({ state }) => state === "unread");
  await committed(ended);
  const query = { session, kind: "mail", agent: ended.id, state: "unread" };
  const rows = [];
  for await (const page of pagesOf(persistence.store, persistence.scope, query)) rows.push(...page);
  return rows.sort((a, b) => a.seq - b.seq).map(({ data }) => data as MailRecord);
}

/** Gives the retry of a lead the news that the failed try had not read, once. */
export async function inheritNews(agent: Agent): Promise<void> {
  const { agents, folds } = agent.session;
  const earlier = agents.get(folds.tree.node(agent.id)?.retryOf ?? "");
  if (!earlier || membersOf(earlier).length === 0) return;
  // A message that was not read has gone back to its sender.
  const news = (await unreadMailOf(earlier)).filter(({ team }) => team && team.kind !== "message");
  if (!agent.active) return;
  agent.session.atomically(() => {
    for (const { id: first, from, text, attachments, by, team } of news) {
      const id = `${first}~${agent.id.slice(agent.origin.length + 1)}`;
      if (!agent.mail.hasHad(id)) deliver(agent, from, text, { id, attachments, by, team });
    }
  });
}
