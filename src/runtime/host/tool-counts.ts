// A tool call changes the counts of its agent and of all above it. Their rows are not written for each call, so the
// calls since a row was written are counted from the log. A snapshot brings every row up to date.
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import type { AgentRecord } from "./agent-record.ts";
import type { Records } from "./records.ts";

/** A `tool_call_started` that came after the session's snapshot. */
export interface LoggedCall {
  readonly seq: number;
  readonly agent_id: string;
}

/** Adds the calls that their rows lack to the agents that were just read back. */
export function countLoggedCalls(
  session: Session,
  records: Records,
  calls: readonly LoggedCall[],
  recordOf: (agent: Agent) => AgentRecord | undefined,
): void {
  for (const { seq, agent_id } of calls) {
    const caller = session.principal(agent_id);
    for (let agent = caller; agent; agent = agent.parent) {
      if (seq <= (recordOf(agent)?.counted_seq ?? Infinity)) continue;
      agent.account.countToolCall();
      if (agent === caller) agent.nextStep();
      records.markOutdated(agent);
    }
  }
  // Format 1 wrote a row for every call, and does not say when.
  for (const agent of session.agents.values()) {
    const record = recordOf(agent);
    if (record && record.counted_seq === undefined) records.saveAgent(agent);
  }
}
