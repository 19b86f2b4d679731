import { ROOT } from "../../mailbox/subject.ts";
import { readRow } from "../../store/rows.ts";
import { userName } from "../../util/user-name.ts";
import { budgetAskedAbout, formatAmount } from "../../views/budget.ts";
import type { BudgetFlags, CommonFlags } from "../input/flags.ts";
import { budgetOf } from "../input/policy-flags.ts";
import { hint, printJson, printTable, printText, shellQuote } from "../output/print.ts";
import { findAgent, handleOf, type Target } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";

/** A session's name stands for its runtime's budget, unless an agent has that name too. */
async function targetOf(workspace: Workspace, given: string): Promise<Target> {
  const { store, scope } = workspace;
  const [session] = await store.sessions(scope, given);
  const namesake = session && (await readRow(store, { scope, session: given }, "agent", given));
  return session && !namesake ? { session: given, agent: ROOT } : findAgent(workspace, given);
}

export function budget(given: string, flags: CommonFlags & BudgetFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await targetOf(workspace, given);
    const { session, agent } = target;
    const change = budgetOf(flags);
    if (change) await workspace.client.session(session).setBudget(agent, change, { by: userName() });
    const { limits } = await workspace.host.session(session).actions(agent);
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
