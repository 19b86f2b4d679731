import { approvalDraft } from "../../inbox/draft.ts";
import type { Denial } from "../../inbox/types.ts";
import { handled, SealboxError } from "../../util/errors.ts";
import type { Agent } from "../kernel/agent.ts";
import { awaitStore, committed } from "../kernel/ordering.ts";
import type { Recorded } from "../kernel/parts/replay-index.ts";
import type { Restart } from "../kernel/parts/restart.ts";
import { cancelAgent } from "../kernel/stopping.ts";
import { answerTo, ask, earlierRequest, openNotice } from "./asking.ts";
import { findCall } from "./calls.ts";
import { failAgent } from "./fail.ts";
import type { Difference } from "./labels.ts";

const WHY = "The agent no longer does what its record says, so no rule answers this.";

const callIdOf = (key: string): string => `diverged:${key}`;

/** Asks a person, and no rule has a say. After another restart the same request, or its answer, is found again. */
async function askToGoOn(
  agent: Agent,
  id: string,
  recorded: Recorded,
  key: string,
  difference: Difference,
  text: string,
): Promise<string | undefined> {
  const call = findCall(agent, ["diverged", recorded.key, key]);
  if (call.loading) await awaitStore(agent, call.loading);
  if (!agent.active) return agent.inactiveError.message;
  const input = { id, ...difference };
  const spec = {
    tool: "Diverge",
    title: `Agent "${agent.id}" has diverged from its record`,
    reason: `${text} What was recorded may have had its effect. Allowing lets the agent go on the new way, and denying fails it.`,
    input,
    data: { diverged: input },
    callId: callIdOf(key),
    options: ["allow", "deny"],
  } as const;
  const earlier = earlierRequest(agent, call);
  // A denial failed the try that got it, so a retry of the agent asks anew.
  const failedEarlierTry =
    earlier?.answer?.behavior === "deny" && (earlier.settled_seq ?? 0) < agent.tryBeganSeq;
  const answer = await (earlier && !failedEarlierTry
    ? answerTo(agent, earlier)
    : ask(agent, approvalDraft(spec, WHY, "force", agent.session.limits), {}, call).answer);
  if (answer.behavior === "deny") return (answer as Denial).message;
  await committed(agent);
  return undefined;
}

async function settle(
  agent: Agent,
  id: string,
  recorded: Recorded,
  key: string,
  difference: Difference,
): Promise<void> {
  const { session } = agent;
  const text = `Before the restart, "${id}" was ${difference.recorded}. Now it is ${difference.now}.`;
  const choice = session.registry.get(agent.name as string).onDiverge ?? session.settings.onDiverge;
  let refusal: string | undefined;
  if (choice === "ask") refusal = await askToGoOn(agent, id, recorded, key, difference, text);
  else if (choice === "fail")
    refusal = 'Keep the old behaviour for runs that are under way, or set onDiverge to "ask".';
  else openNotice(agent, `Agent "${agent.id}" has diverged from its record, and goes on`, text);
  if (refusal !== undefined)
    throw new SealboxError("diverged", `Agent "${agent.id}" has diverged. ${text} ${refusal}`);
  // Nothing waits any more for what was recorded under this id.
  if (recorded.request_id !== undefined)
    session.requestManager.withdraw(recorded.request_id, "Its agent has gone on another way.");
  const child = recorded.child === undefined ? undefined : session.agents.get(recorded.child);
  if (child) cancelAgent(child, "Its parent has gone on with another child in its place.");
}

/** Tells a resumed agent's index of the divergences that a person is still being asked about. */
export function restoreDivergences({ id, session }: Agent, { index }: Restart): void {
  for (const request of session.requestManager.blocking(id)) {
    const { diverged } = (request.data ?? {}) as { readonly diverged?: { readonly id: string } };
    if (request.tool === "Diverge" && diverged) index.noteQuestion(diverged.id, request);
  }
}

/** The body has come to `id` with this key. A question about yet another way, as before a rollback, has no use any more. */
export function withdrawOutdated({ restart, session }: Agent, id: string, key: string): void {
  if (!restart) return;
  for (const request of restart.index.takeQuestions(id)) {
    if (request.call_id !== callIdOf(key))
      session.atomically(() =>
        session.requestManager.withdraw(request.id, "Its agent no longer goes that way."),
      );
  }
}

/**
 * Settles a divergence as `onDiverge` says. Until then the agent starts nothing and is given no recorded result.
 * `key` is that of what the body does in place of `recorded`.
 * The promise never rejects: if the agent may not go on, it has failed by then.
 */
export function diverge(
  agent: Agent,
  id: string,
  recorded: Recorded,
  key: string,
  difference: Difference,
): Promise<void> {
  const restart = agent.restart as Restart;
  // In a later microtask, because a spawn finds out in the middle of a change.
  const settled = Promise.resolve()
    .then(() => settle(agent, id, recorded, key, difference))
    .catch((error: unknown) => failAgent(agent, error));
  restart.awaitSettlement(settled);
  return handled(agent.order.hold(settled));
}
