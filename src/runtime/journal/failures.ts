// What a retry of an agent makes of the calls that failed in an earlier try.

import { noop } from "../../util/errors.ts";
import { causesOf } from "../../util/retry-after.ts";
import type { Agent } from "../kernel/agent.ts";
import { underWay } from "../kernel/waits.ts";
import type { Call } from "./call.ts";
import type { Entry, Operation } from "./entry.ts";
import { NO_PROGRESS } from "./entry.ts";

/** For each error that a body got from a call, that call. */
const standing = new WeakMap<object, { readonly call: Call; readonly shared: boolean }>();

export function noteFailure(call: Call, op: Operation, error: unknown): void {
  if (call.frame && typeof error === "object" && error !== null)
    standing.set(error, { call, shared: op.shared === true });
}

/**
 * If the error that fails an agent is a call's denial or time-out, removes that result from the journal, so that a
 * retry asks or waits anew. Failures that the body caught and went on from stay recorded.
 */
export function forgetFatalFailure(agent: Agent, error: unknown): void {
  if (!agent.journal || !agent.active) return;
  try {
    for (const cause of causesOf(error)) {
      const { call, shared } = standing.get(cause) ?? {};
      if (call?.journal.agent !== agent || call.ran || call.entry.result?.again) continue;
      const { journal, entry } = call;
      if (!shared) {
        call.save({ ...NO_PROGRESS, started: entry.started, replaced: true });
        continue;
      }
      journal.add(entry).remove();
      const holder = journal.shared.get(entry.is).call;
      holder.save({ request_id: undefined });
    }
  } catch {
    // A getter of the error threw, so it is not one that a call gave.
  }
}

/**
 * The entry as the agent's current try needs it. What failed in an earlier one is made again, with all that failed
 * inside it. A wait begins its time-out anew, and a tool that was cut off is a new call in the log.
 */
export function forThisTry({ tryBeganSeq }: Agent, entry: Entry, insideFailed: boolean): Entry {
  const { result, seq = result?.seq ?? 0 } = entry;
  if (seq >= tryBeganSeq) return entry;
  if (!result)
    return {
      ...entry,
      timeout_at: undefined,
      step: undefined,
      replaced: entry.replaced || (!entry.started && !entry.question),
    };
  const again = result.again ?? (!result.ok && !result.ending);
  return again || (insideFailed && !result.ok)
    ? { ...entry, ...NO_PROGRESS, started: entry.started, replaced: true }
    : entry;
}

/** Waits for a call that an earlier try of the body left running in this process, and takes over its result. */
export async function joinEarlierTry(call: Call, unfinished: Promise<unknown>): Promise<void> {
  const { journal, key } = call;
  await unfinished.catch(noop);
  const entry = await underWay(journal.agent, Promise.resolve(journal.storage.read(key)));
  const result = entry?.result?.again ? undefined : entry?.result;
  call.note({ ...NO_PROGRESS, started: entry?.started, feedback: entry?.feedback, result });
}
