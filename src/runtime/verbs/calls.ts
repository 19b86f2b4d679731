import { hash } from "node:crypto";
import { resultLimits } from "../../store/large-values.ts";
import { hasCode, messageOf, SealboxError } from "../../util/errors.ts";
import { canonicalJson, copyJson, type JsonLimits } from "../../util/json.ts";
import { restoreError, storeError } from "../../util/stored-error.ts";
import { restoreValue, type StoredValue, storeValue } from "../../util/stored-value.ts";
import { clip } from "../../util/text.ts";
import type { Agent } from "../kernel/agent.ts";
import type { CachedCall, CallRecord, CallResult } from "../kernel/parts/call-cache.ts";

const MAX_ERROR_LENGTH = 2000;

/** The key of a row in the agent's record. A retry of an agent has the keys of the first. */
export function keyOf(agent: Agent, identity: readonly unknown[]): string {
  return hash("sha256", canonicalJson([agent.origin, ...identity]), "base64url");
}

/** The part of an identity that stands for an input. Inputs that cannot be stored all count as the same. */
export function comparable(input: unknown, limits: JsonLimits): unknown {
  try {
    return copyJson(input, "An input", limits);
  } catch {
    try {
      return storeValue(input, "An input", limits, { viaToJson: true });
    } catch {
      return undefined;
    }
  }
}

/** The agent's call with this identity, which is new if neither memory nor the store has seen it. */
export function findCall(agent: Agent, identity: readonly unknown[]): CachedCall {
  const { session } = agent;
  const { persistence } = session;
  const key = keyOf(agent, identity);
  const call = agent.calls.getOrAdd(key);
  if (!persistence) return call;
  call.load(async () => {
    const stored = (await persistence.loadScratch<CallRecord>("call", key)) ?? {};
    const { request_id, result } = stored;
    const request = request_id === undefined ? undefined : await session.findRequest(request_id);
    const failedInEarlierTry = result?.ok === false && (result.seq ?? 0) < agent.tryBeganSeq;
    if (result?.ok && result.row !== undefined) {
      const large = await persistence.loadScratch<StoredValue>("result", result.row);
      const whole = large ? { value: large.data, encoded: large.encoded } : { unavailable: true as const };
      return { request, stored: { ...stored, result: { ...result, ...whole } } };
    }
    return { request, stored: failedInEarlierTry ? {} : stored };
  });
  return call;
}

export function saveCall(agent: Agent, call: CachedCall, record: CallRecord): void {
  const { persistence, seq } = agent.session;
  if (!persistence) return;
  const { id, what, preview, field_hashes } = call.label ?? {};
  const { request_id, started, failures = call.failures, due, result, denied_seq } = record;
  const data = { id, what, preview, field_hashes, request_id, started, failures, due, result, denied_seq };
  call.noteSaved(data);
  persistence.saveScratch(agent, "call", call.key, data, call.placeRow(seq, agent.sinceCheckpoint.seq));
}

/**
 * A value over the limit gets a row of its own, so that a resume can list the agent's calls without reading it.
 * It is no attachment, because no client may read it and it goes when its agent ends.
 */
function keepValue(
  agent: Agent,
  value: unknown,
): { value?: unknown; encoded?: string | undefined; row?: string } {
  const { limits, persistence } = agent.session;
  try {
    const { data, encoded } = storeValue(value, "A result", limits);
    return { value: data, encoded };
  } catch (error) {
    if (!hasCode(error, "too_large")) throw error;
    const large = storeValue(value, "A result", resultLimits(limits));
    const row = keyOf(agent, [JSON.stringify(large)]);
    persistence?.saveScratch(agent, "result", row, large);
    return { row };
  }
}

/** What to store of a value that a call returned. Its `seq` is that of the message which follows. */
export function returnedResult(agent: Agent, value: unknown): CallResult {
  const seq = agent.session.seq + 1;
  try {
    return { ok: true, seq, ...keepValue(agent, value) };
  } catch (error) {
    return { ok: true, seq, unavailable: true, why: messageOf(error) };
  }
}

export function thrownResult({ session }: Agent, error: unknown): CallResult {
  const thrown = storeError(error, session.limits);
  return { ok: false, seq: session.seq + 1, error: clip(thrown.message, MAX_ERROR_LENGTH), thrown };
}

/** Returns or throws what the call did the first time. `what` names it, as in "This call of Bash". */
export function replayResult(what: string, idName: "callId" | "id", result: CallResult): unknown {
  if (!result.ok) {
    throw result.thrown
      ? restoreError(result.thrown, "tool_failed")
      : new SealboxError("tool_failed", result.error);
  }
  if (!result.unavailable) return restoreValue({ data: result.value, encoded: result.encoded });
  throw new SealboxError(
    "result_unavailable",
    `${what} has completed, but its result could not be kept. ${result.why ?? "Return JSON within the limits."} To run it again, use a new ${idName}.`,
  );
}
