import { ROOT } from "../../mailbox/subject.ts";
import type { AgentRecord } from "../../runtime/host/agent-record.ts";
import { readRow } from "../../store/rows.ts";
import { userName } from "../../util/user-name.ts";
import {
  BUDGET_UNITS,
  type BudgetUse,
  budgetAskedAbout,
  formatAmount,
  toCardBudget,
} from "../../views/budget.ts";
import { tokensOf } from "../../views/format.ts";
import { NANO } from "../../views/spend.ts";
import type { BudgetFlags, CommonFlags } from "../input/flags.ts";
import { budgetOf } from "../input/policy-flags.ts";
import { hint, printJson, printTable, printText, shellQuote } from "../output/print.ts";
import { findAgent, handleOf, type Target } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

interface Limit extends BudgetUse {
  readonly left: number;
  readonly on_limit: string;
  readonly warn_at: number | undefined;
}

/** A session's name stands for its runtime's budget, unless an agent has that name too. */
async function targetOf(workspace: Workspace, given: string): Promise<Target> {
  const { store, scope } = workspace;
  const [session] = await store.sessions(scope, given);
  const namesake = session && (await readRow(store, { scope, session: given }, "agent", given));
  return session && !namesake ? { session: given, agent: ROOT } : findAgent(workspace, given);
}

/** The limits that bind the agent: its own, and those of each ancestor and the runtime. */
async function limitsAbove({ store, scope, host }: Workspace, { session, agent }: Target): Promise<Limit[]> {
  const limits: Limit[] = [];
  for (let agent_id: string | undefined = agent; agent_id !== undefined; ) {
    const record: AgentRecord | undefined = await readRow(store, { scope, session }, "agent", agent_id);
    if (record?.budget) {
      const { total } = await host.cost({ session, under: agent_id === ROOT ? undefined : agent_id });
      const used = { tokens: tokensOf(total), usd: total.usd, tool_calls: record.tool_calls };
      const { warn_at, on_limit = "stop", ...amounts } = toCardBudget(record.budget);
      for (const unit of BUDGET_UNITS) {
        const [limit, spent] = [amounts[unit], used[unit]];
        if (limit === undefined) continue;
        const left = Math.max(0, Math.round((limit - spent) * NANO) / NANO);
        limits.push({ agent_id, unit, limit, spent, left, on_limit, warn_at });
      }
    }
    agent_id = record?.parent_id;
  }
  return limits;
}

export function budget(given: string, flags: CommonFlags & BudgetFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await targetOf(workspace, given);
    const { session, agent } = target;
    const change = budgetOf(flags);
    if (change) await workspace.client.session(session).setBudget(agent, change, { by: userName() });
    const limits = await limitsAbove(workspace, target);
    const pending = await workspace.host.inbox.list({ session, status: "pending" });
    const question = pending.find((request) =>
      limits.some(({ agent_id }) => agent_id === budgetAskedAbout(request)?.agent_id),
    );
    if (flags.json) printJson({ agent_id: agent, limits, request_id: question?.id });
    else if (limits.length === 0) printText(`${given} has no budget.`);
    else {
      printTable(
        ["LIMIT", "SPENT", "LEFT", "AT LIMIT", "WARNS AT", "OF"],
        limits.map(({ agent_id, unit, limit, spent, left, on_limit, warn_at }) => [
          ...[limit, spent, left].map((amount) => formatAmount(unit, amount)),
          on_limit,
          warn_at === undefined ? "-" : `${Math.round(warn_at * 100)}%`,
          agent_id === ROOT ? "the session" : agent_id,
        ]),
      );
      if (question) printText(`On hold until ${question.id} is answered.`);
    }
    const id = shellQuote(agent === ROOT ? session : handleOf(target));
    if (question) hint(`sealbox inbox ${question.id}`);
    else hint(change && agent !== ROOT ? `sealbox wait ${id}` : `sealbox budget ${id} --max-usd DOLLARS`);
    return 0;
  });
}
