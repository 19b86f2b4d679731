import type { Outcome } from "../../runtime/kernel/parts/types.ts";
import { hasCode } from "../../util/errors.ts";
import { userName } from "../../util/user-name.ts";
import { startingClient } from "../hosting/starting-client.ts";
import type { BudgetFlags, CommonFlags } from "../input/flags.ts";
import { budgetOf } from "../input/policy-flags.ts";
import { hint, printJson, printText } from "../output/print.ts";
import { findAgent, type Target } from "../workspace/ids.ts";
import { inWorkspace, type Workspace } from "../workspace/workspace.ts";
import { shellId, showOutcome } from "./waiting.ts";

/** How long `cancel` waits for the end. An agent that ignores its signal is given up after `graceMs`, 5 s by default. */
const CANCEL_MS = 10_000;

/** The outcome, if there is one within `timeoutMs`. */
function outcomeWithin(
  { host }: Workspace,
  { session, agent }: Target,
  timeoutMs: number,
): Promise<Outcome | undefined> {
  return host
    .session(session)
    .wait(agent, { timeoutMs })
    .catch((error: unknown) => (hasCode(error, "timeout") ? undefined : Promise.reject(error)));
}

function showUnderWay(target: Target, status: string, { json }: CommonFlags): void {
  if (json) printJson({ agent_id: target.agent, status });
  else printText(`${target.agent} is ${status}.`);
  hint(`sealbox wait ${shellId(target)}`);
}

export function cancel(given: string, flags: CommonFlags & { readonly reason?: string }): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await findAgent(workspace, given);
    await workspace.client.session(target.session).cancel(target.agent, flags.reason);
    const outcome = await outcomeWithin(workspace, target, CANCEL_MS);
    if (outcome) showOutcome(target, outcome, flags);
    else showUnderWay(target, "stopping", flags);
    return 0;
  });
}

export function resume(given: string, input: string | undefined, flags: CommonFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const target = await findAgent(workspace, given);
    const outcome = await outcomeWithin(workspace, target, 0);
    if (outcome?.status === "interrupted")
      await startingClient(workspace)
        .session(target.session)
        .resume(target.agent, input, { by: userName(flags) });
    if (outcome && outcome.status !== "interrupted") showOutcome(target, outcome, flags);
    else showUnderWay(target, "running", flags);
    return 0;
  });
}

export function retry(given: string, flags: CommonFlags & BudgetFlags): Promise<number> {
  return inWorkspace(flags, async (workspace) => {
    const { session, agent: failed } = await findAgent(workspace, given);
    const client = startingClient(workspace).session(session);
    const { agents } = (await client.snapshot()).tree;
    const target = { session, agent: await client.retry(failed, { budget: budgetOf(flags) }) };
    const outcome = await outcomeWithin(workspace, target, 0);
    if (outcome?.status === "interrupted") await client.resume(target.agent);
    // A new retry is reported as running however quickly it ends, so that a script always gets the same output.
    const isRepeat = agents.some(({ id }) => id === target.agent);
    if (isRepeat && outcome && outcome.status !== "interrupted") showOutcome(target, outcome, flags);
    else showUnderWay(target, "running", flags);
    return 0;
  });
}
