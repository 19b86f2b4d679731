import { decide, finalInput } from "../../inbox/answering.ts";
import { approvalDraft, type Draft, permitSchema } from "../../inbox/draft.ts";
import type { Denial, Permit, PermitSpec } from "../../inbox/types.ts";
import { ToolCall } from "../../policy/tool-call.ts";
import { noop } from "../../util/errors.ts";
import { feedbackOf } from "../../util/feedback.ts";
import { copyJson, defined } from "../../util/json.ts";
import { validate } from "../../util/validate.ts";
import { previewOf } from "../../views/preview.ts";
import { hold, isHeld } from "../budgets/hold.ts";
import type { Agent } from "../kernel/agent.ts";
import { committed } from "../kernel/ordering.ts";
import type { CachedCall } from "../kernel/parts/call-cache.ts";
import { answerTo, ask, deny, earlierRequest, expiredBeforeRestart, withdrawn } from "./asking.ts";
import { entryOf } from "./record.ts";
import { mustRecall, reachCall, recall } from "./replay.ts";
import { report } from "./reports.ts";

/** A checked spec with its own copy of the input. With a `callId`, `call` is what is known of earlier tries. */
export interface PreparedCall {
  readonly spec: PermitSpec;
  readonly call: CachedCall | undefined;
}

export function prepareCall(agent: Agent, given: PermitSpec): PreparedCall {
  const spec = validate(permitSchema, given, "tool call");
  spec.input = copyJson(spec.input, `The input of ${spec.tool}`, agent.session.limits, { exact: true });
  const { tool, callId, input } = spec;
  if (callId === undefined || agent.ended) return { spec, call: undefined };
  const identity = [tool, callId, input, ...(spec.touches ? [spec.touches] : [])];
  return { spec, call: reachCall(agent, callId, identity, { what: tool, input, compared: input }) };
}

/** Records that a call does not run. `requestId` names the request that had allowed it, if one had. */
export function reportDenied(
  agent: Agent,
  { tool, callId, input }: Pick<PermitSpec, "tool" | "callId" | "input">,
  why: string,
  requestId?: string,
): void {
  const call = defined({
    tool_name: tool,
    why,
    call_id: callId,
    request_id: requestId,
    input: entryOf(agent, "tool_input", input, tool),
  });
  report(agent, { kind: "tool_call_denied", agent_id: agent.id, ...call });
}

/** Denies an allowed call if its agent has stopped or a deny rule now matches. Nothing may be awaited between this and the run. */
export function lastCheck(
  agent: Agent,
  spec: PermitSpec,
  input: unknown,
  requestId: string | undefined,
  call = new ToolCall(spec.tool, input, spec.touches),
): Denial | undefined {
  const refusal = agent.layer.denialReason(call);
  const denial = withdrawn(agent, spec) ?? (refusal === undefined ? undefined : deny(refusal));
  if (denial && (refusal ?? requestId) !== undefined)
    reportDenied(agent, { ...spec, input }, denial.message, requestId);
  return denial;
}

const NOT_STARTED = Object.freeze({ status: "pending" } as const);

const MAY_HAVE_RUN =
  "This call started before a restart and did not finish, so it may have run. Allowing it runs it again.";

export interface Permission {
  readonly permit: Permit;
  /** The request that allowed the call, if someone was asked. */
  readonly requestId?: string;
  /** The call as the rules read it, if they allowed it with no wait. Its paths need not be followed again at once. */
  readonly justRead?: ToolCall;
}

/** With `runs`, the runtime itself runs the call, so its request can say that it has not run yet. */
export async function permission(
  agent: Agent,
  { spec, call }: PreparedCall,
  runs = false,
  mayHaveRun = false,
): Promise<Permission> {
  const { session } = agent;
  const justRead = new ToolCall(spec.tool, spec.input, spec.touches);
  const verdict = decide(session.requestManager, agent, justRead);
  const { why, source } = verdict;
  const decision = spec.harmless && source === "mode" ? "allow" : verdict.decision;
  const refused = withdrawn(agent, spec);
  if (refused) return { permit: refused };
  if (decision === "deny") {
    reportDenied(agent, spec, why, call?.request?.answer?.behavior === "allow" ? call.request.id : undefined);
    return { permit: deny(why) };
  }
  const expired = call?.claim() ? expiredBeforeRestart(agent, call) : undefined;
  const earlier = expired ?? earlierRequest(agent, call);
  const forced = mayHaveRun || spec.force === true;
  if (!earlier && !forced && decision === "allow") {
    return { permit: { behavior: "allow", updatedInput: spec.input }, justRead };
  }
  const draft = (): Draft => {
    const forcedWhy = mayHaveRun ? MAY_HAVE_RUN : "The agent forced this check, so no rule answers it.";
    const made = approvalDraft(spec, forced ? forcedWhy : why, forced ? "force" : source, session.limits);
    return runs ? { ...made, execution: NOT_STARTED } : made;
  };
  // The request puts the input in the log, so a divergence may show it.
  if (call?.label) call.setLabel({ ...call.label, preview: previewOf(spec.input) });
  const asked = earlier
    ? { id: earlier.id, answer: answerTo(agent, earlier, spec) }
    : ask(agent, draft(), spec, call);
  const answer = await asked.answer;
  if (answer.behavior === "deny") return { permit: answer as Denial };
  if (forced && earlier && call) {
    const now = earlierRequest(agent, call);
    const byRule = now?.by !== undefined && session.requestManager.remembered.get(now.by) !== undefined;
    // No rule answers a forced check, not even through the request that it joined.
    if (byRule && now.asked_by === "mode") call.setRequest(undefined);
    if (call.request?.id !== earlier.id) return permission(agent, { spec, call }, runs, mayHaveRun);
  }
  const updatedInput = structuredClone(finalInput(spec, answer));
  const feedback = feedbackOf(spec.input, answer);
  const allowed: Permit = {
    behavior: "allow",
    updatedInput,
    ...(answer.message && { message: answer.message }),
    ...(answer.attachments && { attachments: answer.attachments }),
    ...(feedback && { feedback }),
  };
  return { permit: allowed, requestId: asked.id };
}

export async function permit(agent: Agent, given: PermitSpec): Promise<Permit> {
  const prepared = prepareCall(agent, given);
  if (mustRecall(agent, prepared.call)) await recall(agent, prepared.call);
  const { permit: result, requestId, justRead } = await permission(agent, prepared);
  if (result.behavior === "deny") return result;
  if (requestId !== undefined) await committed(agent);
  // A hold that ends early has stopped the agent or aborted the signal, and the last check denies for either.
  const held = isHeld(agent);
  if (held) await hold(agent, false, { signal: prepared.spec.signal }).catch(noop);
  return (
    lastCheck(agent, prepared.spec, result.updatedInput, requestId, held ? undefined : justRead) ?? result
  );
}
