import { requireText } from "../../util/arguments.ts";
import { noop, SealboxError } from "../../util/errors.ts";
import { restoreValue, type StoredValue, storeValue } from "../../util/stored-value.ts";
import { clip } from "../../util/text.ts";
import { readWaitOptions, WAIT_FIELDS, type WaitOptions } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import { markStarted, markWaking, park } from "../kernel/lifecycle.ts";
import { inRecordedOrder } from "../kernel/ordering.ts";
import { wait } from "../kernel/waits.ts";
import { nextOccurrence } from "./occurrences.ts";

const MAX_REASON_LENGTH = 1000;

/** Parks the agent in the middle of its body, and resolves with the input given to `resume`. */
export async function interrupt(agent: Agent, given: string, limits?: WaitOptions): Promise<unknown> {
  requireText(given, "The reason for an interrupt");
  const options = readWaitOptions(limits, WAIT_FIELDS);
  options.signal?.throwIfAborted();
  const reason = clip(given, MAX_REASON_LENGTH);
  if (!agent.active) throw agent.inactiveError;
  if (agent.status.state.tag !== "running") {
    throw new SealboxError(
      "invalid",
      `Agent "${agent.id}" is already parked, or its body has returned. Await one interrupt at a time.`,
    );
  }
  const occurrence = nextOccurrence<StoredValue>(agent, ["interrupt", reason]);
  if (occurrence?.earlier)
    return inRecordedOrder(agent, occurrence.earlier.seq, restoreValue(occurrence.earlier.value));
  const { input } = agent.restart?.takeResumeInput(reason) ?? {
    input: await parkUntilResumed(agent, reason, options),
  };
  try {
    occurrence?.save(storeValue(input, "The input of a resume", agent.session.limits));
  } catch {
    // An input that cannot be stored is not recorded, so after a restart the agent parks here again.
  }
  return input;
}

async function parkUntilResumed(agent: Agent, reason: string, options: WaitOptions): Promise<unknown> {
  try {
    return await agent.session.atomically(() => {
      let wake: (input: unknown) => void = noop;
      const listen = (done: typeof wake): (() => void) => {
        wake = done;
        // After a time-out or an abort it is no longer parked, so a resume that comes just then is not taken and lost.
        return () => {
          const { state } = agent.status;
          if (state.tag === "parked" && state.wake && agent.active) markWaking(agent);
        };
      };
      const what = `agent "${agent.id}" to be resumed`;
      const resumed = wait(agent, { what, dueAt: Infinity, listen }, options);
      park(agent, reason, wake);
      return resumed;
    });
  } finally {
    if (agent.status.state.tag === "waking") markStarted(agent);
    // It may have been stopped since its resume, or by a handler that saw it start.
    if (!agent.active) await Promise.reject(agent.inactiveError);
  }
}
