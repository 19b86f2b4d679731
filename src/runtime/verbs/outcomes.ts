import { SealboxError } from "../../util/errors.ts";
import { copyJson, extended } from "../../util/json.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { readWaitOptions, WAIT_FIELDS } from "../../util/wait.ts";
import type { Call } from "../journal/call.ts";
import type { CallEnd } from "../journal/entry.ts";
import type { Agent } from "../kernel/agent.ts";
import { checkCycleOfChildren } from "../kernel/deadlock.ts";
import type { Limits, Outcome } from "../kernel/parts/types.ts";
import { underWay } from "../kernel/waits.ts";
import type { Source } from "./stream.ts";
import { END, ifOver, Stream } from "./stream.ts";

/** The outcome of an agent that has ended or is parked. A value that is no longer in memory comes from the store. */
export function outcomeOf(agent: Agent): Outcome | Promise<Outcome> | undefined {
  const { state } = agent.status;
  if (state.tag === "parked") return { agent_id: agent.id, status: "interrupted", reason: state.reason };
  if (state.tag !== "ended") return undefined;
  return agent.restart?.endedEarlier || agent.status.valueDropped
    ? loadOutcome(agent, state.outcome)
    : state.outcome;
}

async function loadOutcome(agent: Agent, withoutValue: Outcome): Promise<Outcome> {
  const { persistence } = agent.session;
  if (persistence) return (await underWay(agent, persistence.loadOutcome(agent))) ?? withoutValue;
  // An outcome that says `completed` and lacks its value would pass for an agent that returned nothing.
  if (withoutValue.status === "completed" && withoutValue.value_unavailable)
    throw errorOfOutcome(withoutValue);
  return withoutValue;
}

/** What `result` throws for an outcome without a value to give. */
function errorOfOutcome({ agent_id, status, error, reason, stopped_by }: Outcome): SealboxError {
  const agent = `Agent "${agent_id}"`;
  switch (status) {
    case "failed": {
      const spent = stopped_by !== undefined && stopped_by !== "deadline" && stopped_by !== "stall";
      const options = spent
        ? { cause: new SealboxError("budget_exhausted", "Its budget is spent.") }
        : undefined;
      return new SealboxError("agent_failed", `${agent} failed: ${error}`, options);
    }
    case "cancelled":
      return new SealboxError("cancelled", `${agent} was cancelled${reason ? `: ${reason}` : "."}`);
    case "interrupted":
      return new SealboxError(
        "closed",
        `${agent} was suspended with its runtime. Open the session again and resume it.`,
      );
    default:
      return new SealboxError(
        "result_unavailable",
        `${agent} completed, but its value could not be stored, or went from memory. Return JSON, dates, bytes, maps or sets within the limits, and without a store read it sooner or raise keptBytes.`,
      );
  }
}

/** The value of an agent that has ended. Throws what it threw, or why it has no value. */
export function resultOf({ body: { thrown } }: Agent, outcome: Outcome): unknown {
  if (outcome.status === "completed" && !outcome.value_unavailable) return outcome.value;
  throw thrown ? thrown.error : errorOfOutcome(outcome);
}

/** The outcome as JSON. A value that cannot be stored is marked as unavailable. */
export function storableOutcome({ value, ...outcome }: Outcome, limits: Limits): Outcome {
  try {
    return value === undefined
      ? outcome
      : extended(outcome, { value: copyJson(value, "The result", limits) });
  } catch {
    return { ...outcome, value_unavailable: true };
  }
}

function takeOutcome(
  parent: Agent,
  call: Call | undefined,
): Outcome | Promise<Outcome> | undefined | typeof END {
  if (parent.ended) return END;
  const queue = parent.outcomes;
  const dropped = queue.takeDroppedCount();
  if (dropped > 0) {
    throw new SealboxError(
      "lagged",
      `The outcomes of ${dropped} children of "${parent.id}" were dropped from memory unread. Read outcomes() while they run; calling it again gives the rest.`,
    );
  }
  for (let child = queue.shift(); child; child = queue.shift()) {
    // A child that was resumed since it parked has no outcome for now.
    if (child.status.atWork) continue;
    const { state } = child.status;
    call?.note({ child: child.id, parked_for: state.tag === "parked" ? state.reason : undefined });
    return outcomeOf(child);
  }
  if (parent.status.stopReason) throw parent.status.stopReason.error;
  if (parent.activeChildren === 0) return END;
  checkCycleOfChildren(parent);
  return undefined;
}

/** For `Operation.again`: a retry of the agent starts a child again that did not complete. */
export function ifIncomplete(ending: CallEnd): boolean {
  return "value" in ending && (ending.value as Outcome | undefined)?.status !== "completed";
}

export function outcomes(parent: Agent, options?: WaitOptions): AsyncIterableIterator<Outcome> {
  const source: Source<Outcome> = {
    what: `a child of "${parent.id}"`,
    waitingFor: "agent",
    operation: () => ({ kind: "outcome", again: (ending) => ifOver(ending) || ifIncomplete(ending) }),
    open: () => parent.outcomes.addReader(),
    take: (call) => takeOutcome(parent, call),
    listen: (changed: () => void) => parent.outcomes.onPush(changed),
  };
  return new Stream(parent, source, readWaitOptions(options, WAIT_FIELDS));
}
