// How an ending becomes a result that can be kept, and back.

import { resultLimits } from "../../store/large-values.ts";
import { hasCode, SealboxError } from "../../util/errors.ts";
import { restoreError, storeError } from "../../util/stored-error.ts";
import type { StoredValue } from "../../util/stored-value.ts";
import { restoreValue, storeValue } from "../../util/stored-value.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Call } from "./call.ts";
import type { CallEnd, Operation, Result } from "./entry.ts";
import { StoredEntries } from "./storage.ts";

/** Throws `invalid` or `too_large`, naming `what`, for a value that would come back as something else. */
export function storableResult({ session }: Agent, value: unknown, what: string): StoredValue {
  try {
    return storeValue(value, what, resultLimits(session.limits));
  } catch (error) {
    if (!hasCode(error, "invalid")) throw error;
    throw new SealboxError("invalid", `${error.message} Return only the fields that you need.`);
  }
}

/** A value that a verb has made storable already. */
export class Stored {
  readonly value: unknown;
  readonly stored: StoredValue;

  constructor(value: unknown, stored: StoredValue) {
    this.value = value;
    this.stored = stored;
  }
}

/**
 * The result to store for an ending. Throws for a value that cannot be stored. With `inline` even a large value stays
 * in the entry, since a synchronous call cannot wait for another row to be read.
 */
export function resultFor(
  call: Call,
  op: Operation,
  ending: CallEnd,
  seq: number,
  inline: boolean,
  stored?: StoredValue,
): Result {
  const { storage, agent } = call.journal;
  const ok = "value" in ending;
  const again = op.again?.(ending, call.entry) || undefined;
  if (!(storage instanceof StoredEntries)) return { seq, ok, again, ending };
  if (!ok) {
    const aborted = (op.signal?.aborted && op.signal.reason === ending.error) || undefined;
    return {
      seq,
      ok,
      again: again ?? false,
      aborted,
      thrown: storeError(ending.error, agent.session.limits),
    };
  }
  if (op.reread) return { seq, ok, again };
  const kept = stored ?? storableResult(agent, ending.value, "The result");
  const large = inline ? undefined : storage.saveIfLarge(call, kept);
  return large ? { seq, ok, again, ...large } : { seq, ok, again, value: kept.data, encoded: kept.encoded };
}

/**
 * What the body gets for a result. An error is the stored copy on the first run too, so that the body takes the same
 * branch as in a replay. `first` is the error that was really thrown, whose stack the copy gets.
 */
export function endingOf(op: Operation, result: Result, first?: unknown): CallEnd {
  const { ending, thrown, why } = result;
  if (ending) return ending;
  if (result.aborted && op.signal?.aborted) return { error: op.signal.reason };
  if (thrown) return { error: withStackOf(first, restoreError(thrown)) };
  if (why === undefined) return { value: restoreValue({ data: result.value, encoded: result.encoded }) };
  const what = op.kind === "tool" ? `This call of ${op.name}` : `The ${op.kind} "${op.name}"`;
  const remedy = op.id === undefined ? "" : " To run it again, give it a new id.";
  return {
    error: new SealboxError(
      "result_unavailable",
      `${what} has completed, but its result could not be kept. ${why}${remedy}`,
    ),
  };
}

function withStackOf(first: unknown, copy: Error): Error {
  try {
    const stack = (first as Error | null | undefined)?.stack;
    if (typeof stack === "string") copy.stack = stack;
  } catch {
    // A getter threw, so the copy keeps its own.
  }
  return copy;
}

/** The result with its large value in it. */
export async function withLargeValue({ journal, entry }: Call, result: Result): Promise<Result> {
  const large = await (journal.storage as StoredEntries).readLarge(entry, result.row as string, result.bytes);
  return large
    ? { ...result, value: large.data, encoded: large.encoded }
    : { ...result, why: "Its row is missing." };
}

export function unwrap(ending: CallEnd): unknown {
  if ("error" in ending) throw ending.error;
  return ending.value;
}
