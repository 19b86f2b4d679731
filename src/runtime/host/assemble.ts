import { SESSION_HOOKS } from "../api/runtime.ts";
import type { Settings } from "../kernel/options.ts";
import type { ScopeAccount } from "../kernel/parts/scope-account.ts";
import { Session } from "../kernel/session.ts";
import type { AgentRecord, WorkerState } from "./agent-record.ts";
import type { Committer } from "./committer.ts";
import { NextDue } from "./next-due.ts";
import type { SessionPart } from "./partial.ts";
import { Records } from "./records.ts";
import { type Opener, SessionLimits } from "./session-limits.ts";
import { SummarySource } from "./summary-source.ts";

interface Setup {
  readonly temporary?: boolean | undefined;
  readonly workers?: WorkerState | undefined;
  readonly opener?: Opener | undefined;
  readonly host?: AgentRecord | undefined;
  readonly part?: SessionPart | undefined;
  readonly scopeAccount?: ScopeAccount | undefined;
}

/** A session in memory that writes to `committer`. It has no agents yet. */
export function assemble(
  settings: Settings,
  committer: Committer,
  { temporary = false, workers, opener, host, part, scopeAccount }: Setup,
): { session: Session; nextDue: NextDue; records: Records } {
  const { folds, lease, partial } = committer;
  const nextDue = new NextDue(lease.due, temporary ? host?.workers : workers, partial, host?.survivals);
  committer.summary = new SummarySource(folds, part, nextDue, temporary);
  const limits = new SessionLimits(settings, host, opener);
  const records = new Records(committer, nextDue, limits);
  const stored = { persistence: records, folds, rootAccount: limits.account, scopeAccount };
  const session = new Session(settings, SESSION_HOOKS, stored);
  limits.restrict(session.host.layer);
  committer.due = { change: () => nextDue.change(session), markStored: (due) => nextDue.markStored(due) };
  const awaitsSubscriber = (): boolean => session.log.barriersBehind(session.seq).length > 0;
  committer.awaitsSubscriber = awaitsSubscriber;
  return { session, nextDue, records };
}
