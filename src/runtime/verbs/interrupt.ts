import { requireText } from "../../util/arguments.ts";
import { noop, SealboxError } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { readWaitOptions, WAIT_FIELDS, type WaitOptions } from "../../util/wait.ts";
import { perform } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import { markStarted, markWaking, park } from "../kernel/lifecycle.ts";
import type { WaitLimits } from "../kernel/waits.ts";
import { wait } from "../kernel/waits.ts";

const MAX_REASON_LENGTH = 1000;

/** Parks the agent in the middle of its body, and resolves with the input given to `resume`. */
export async function interrupt(agent: Agent, given: string, limits?: WaitOptions): Promise<unknown> {
  requireText(given, "The reason for an interrupt");
  const options = readWaitOptions(limits, WAIT_FIELDS);
  const reason = clip(given, MAX_REASON_LENGTH);
  const op = { kind: "interrupt", name: reason, signal: options.signal };
  return perform(agent, op, async (call) => {
    if (!agent.active) throw agent.inactiveError;
    if (agent.status.state.tag !== "running") {
      throw new SealboxError(
        "invalid",
        `Agent "${agent.id}" is already parked, or its body has returned. Await one interrupt at a time.`,
      );
    }
    const given = agent.restart?.takeResumeInput(reason);
    return given ? given.input : parkUntilResumed(agent, reason, call?.limit(options) ?? options);
  });
}

async function parkUntilResumed(agent: Agent, reason: string, options: WaitLimits): Promise<unknown> {
  options.signal?.throwIfAborted();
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
