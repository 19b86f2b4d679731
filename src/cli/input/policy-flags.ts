import type { PolicyOptions } from "../../policy/layer.ts";
import { readPolicies } from "../../policy/settings/load.ts";
import { formatWarning, type LoadedPolicy, mergePolicies } from "../../policy/settings/merge.ts";
import type { SpawnOptions } from "../../runtime/kernel/types.ts";
import { defined } from "../../util/json.ts";
import { userName } from "../../util/user-name.ts";
import type { Budget } from "../../views/budget.ts";
import { note, usage } from "../output/print.ts";
import type { BudgetFlags, PolicyFlags, StartFlags } from "./flags.ts";

export { mergePolicies };

export function loadFlags({ approve, allow, deny, policy: files = [] }: PolicyFlags): LoadedPolicy {
  const { policy, warnings } = readPolicies(files);
  const mode = approve === "always" ? "allow" : approve && "ask";
  return { policy: mergePolicies(policy, { allow, deny, mode }), warnings };
}

/** What the flags add to the policy. Prints the warnings. Its rules are checked once the agent file's own `tools` are known. */
export function policyOf(flags: PolicyFlags): PolicyOptions {
  const { policy, warnings } = loadFlags(flags);
  for (const warning of warnings) note(formatWarning(warning));
  return policy;
}

export function budgetOf({
  maxTokens,
  maxUsd,
  maxToolCalls,
  warnAt,
  onLimit,
}: BudgetFlags): Budget | undefined {
  const budget = defined({ tokens: maxTokens, usd: maxUsd, toolCalls: maxToolCalls, warnAt, onLimit });
  return Object.keys(budget).length > 0 ? budget : undefined;
}

export function limitsOf(flags: StartFlags): SpawnOptions {
  const budget = budgetOf(flags);
  if (budget && (budget.tokens ?? budget.usd ?? budget.toolCalls) === undefined)
    usage("--on-limit and --warn-at need a limit. Add --max-usd, --max-tokens or --max-tool-calls.");
  return defined({ deadlineMs: flags.deadline, tags: flags.tag, budget, by: userName(flags) });
}
