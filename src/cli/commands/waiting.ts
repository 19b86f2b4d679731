import type { Outcome } from "../../runtime/kernel/parts/types.ts";
import { hasCode, SealboxError } from "../../util/errors.ts";
import { formatDuration } from "../../views/format.ts";
import { startingClient } from "../hosting/starting-client.ts";
import type { CommonFlags, WaitFlags } from "../input/flags.ts";
import { printOutcome } from "../output/outcome.ts";
import { hint, shellQuote } from "../output/print.ts";
import { handleOf, type Target } from "../workspace/ids.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** An agent's id, as a command that a hint suggests should spell it. */
export const shellId = (target: Target): string => shellQuote(handleOf(target));

export function showOutcome(target: Target, outcome: Outcome, { json }: CommonFlags): number {
  const code = printOutcome(outcome, json);
  const next =
    outcome.status === "interrupted" ? "resume" : outcome.status === "completed" ? "cost" : "watch";
  hint(`sealbox ${next} ${shellId(target)}`);
  return code;
}

/** Rewords a time-out with the command that waits again, and what may be holding the agent up. */
export async function explainTimeout<T>(
  { host }: Workspace,
  target: Target,
  again: string,
  { timeout }: WaitFlags,
  waiting: Promise<T>,
): Promise<T> {
  try {
    return await waiting;
  } catch (error) {
    if (!hasCode(error, "timeout")) throw error;
    const [request] = await host.inbox.list({
      status: "pending",
      session: target.session,
      under: target.agent,
      limit: 1,
    });
    const held = request ? ` A request is pending: sealbox inbox ${request.id}.` : "";
    throw new SealboxError(
      "timeout",
      `Timed out after ${formatDuration(timeout)}. Nothing was cancelled.${held} To wait again: sealbox wait ${again}`,
    );
  }
}

export async function finishWaiting(workspace: Workspace, target: Target, flags: WaitFlags): Promise<number> {
  const outcome = await explainTimeout(
    workspace,
    target,
    shellId(target),
    flags,
    startingClient(workspace, true).session(target.session).wait(target.agent, { timeoutMs: flags.timeout }),
  );
  return showOutcome(target, outcome, flags);
}
