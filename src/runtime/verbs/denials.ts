// What the record keeps of a tool call whose request was denied or expired.
import { causesOf } from "../../util/retry-after.ts";
import type { Agent } from "../kernel/agent.ts";
import type { CachedCall } from "../kernel/parts/call-cache.ts";
import { saveCall } from "./calls.ts";

/** By the error that the body got. */
const deniedCalls = new WeakMap<object, { readonly agentId: string; readonly call: CachedCall }>();

/** The body may get a denial well after the request was settled, because it needs a slot. A replay gives it at that place. */
export function saveDenial(agent: Agent, call: CachedCall, error: Error): void {
  const { request, started, stored } = call;
  if (!request || !agent.resumable || !agent.active) return;
  deniedCalls.set(error, { agentId: agent.id, call });
  if (call.endedEarlier) return;
  const denied_seq = agent.order.placeAfter(agent.session.seq);
  saveCall(agent, call, { ...stored, request_id: request.id, started, denied_seq });
}

/** Takes the denial that fails an agent out of its record, so that a retry asks anew. Those that it got past stay. */
export function forgetFatalDenial(agent: Agent, error: unknown): void {
  if (!agent.recorded || !agent.active) return;
  try {
    for (const cause of causesOf(error)) {
      const denied = deniedCalls.get(cause);
      if (denied?.agentId === agent.id) saveCall(agent, denied.call, { started: denied.call.started });
    }
  } catch {
    // A getter threw, so it is no denial.
  }
}
