import { decide, finalInput } from "../../inbox/answering.ts";
import { approvalDraft, type Draft, permitSchema } from "../../inbox/draft.ts";
import type { Denial, Permit, PermitSpec } from "../../inbox/types.ts";
import { ToolCall } from "../../policy/tool-call.ts";
import { noop } from "../../util/errors.ts";
import { feedbackOf } from "../../util/feedback.ts";
import { copyJson, defined, extended } from "../../util/json.ts";
import { MAY_HAVE_RUN } from "../../util/may-have-run.ts";
import { validate } from "../../util/validate.ts";
import { hold, isHeld } from "../budgets/hold.ts";
import {
  answerTo,
  answerToOwn,
  ask,
  deny,
  denyStopped,
  earlierRequest,
  withdrawn,
} from "../journal/asking.ts";
import type { Call } from "../journal/call.ts";
import type { Operation } from "../journal/entry.ts";
import { identityOf } from "../journal/entry.ts";
import { journalOf } from "../journal/journal.ts";
import { perform } from "../journal/perform.ts";
import type { Shared } from "../journal/shared-calls.ts";
import type { Agent } from "../kernel/agent.ts";
import { committed } from "../kernel/waits.ts";
import { withMailSignal } from "./cancel-mail.ts";
import { entryOf } from "./record.ts";
import { report } from "./reports.ts";

/** Checks a spec, and gives it its own copy of the input. */
export function readSpec(agent: Agent, given: PermitSpec): PermitSpec {
  const spec = validate(permitSchema, given, "tool call");
  spec.input = copyJson(spec.input, `The input of ${spec.tool}`, agent.session.limits, { exact: true });
  spec.signal = withMailSignal(agent, spec.signal);
  return spec;
}

/** Logs that a call does not run. `requestId` names the request that had allowed it, if one had. */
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
  const denial = withdrawn(agent, spec) ?? (refusal === undefined ? undefined : deny("policy", refusal));
  if (denial && (refusal ?? requestId) !== undefined)
    reportDenied(agent, { ...spec, input }, denial.message, requestId);
  return denial;
}

const NOT_STARTED = Object.freeze({ status: "pending" } as const);

export interface Permission {
  readonly permit: Permit;
  /** The request that allowed the call, if someone was asked. */
  readonly requestId?: string;
  /** Set if the rules allowed the call with no wait. `lastCheck` can reuse it, and so need not resolve its paths again. */
  readonly justRead?: ToolCall;
}

export interface Asker {
  readonly call: Call | undefined;
  /** The call whose entry keeps the request's id. A permit and a tool with the same `callId` have the same one, and so ask once. */
  readonly holder: Call | undefined;
  /** The runtime itself runs the call, so its request can say that it has not run yet. */
  readonly runs?: boolean;
  readonly mayHaveRun?: boolean | undefined;
}

export async function permission(agent: Agent, spec: PermitSpec, asker: Asker): Promise<Permission> {
  const { call, holder, runs, mayHaveRun } = asker;
  const earlierId = holder?.entry.request_id;
  const earlier = earlierId === undefined ? undefined : await earlierRequest(agent, earlierId, call?.resumed);
  if (holder?.entry.request_id !== earlierId) return permission(agent, spec, asker);
  const { session } = agent;
  const justRead = new ToolCall(spec.tool, spec.input, spec.touches);
  const verdict = decide(session.requestManager, agent, justRead);
  const { why, source } = verdict;
  const decision = spec.harmless && source === "mode" ? "allow" : verdict.decision;
  const refused = withdrawn(agent, spec);
  if (refused) return { permit: refused };
  if (decision === "deny") {
    reportDenied(agent, spec, why, earlier?.answer?.behavior === "allow" ? earlier.id : undefined);
    return { permit: deny("policy", why) };
  }
  const forced = mayHaveRun || spec.force === true;
  if (!earlier && !forced && decision === "allow") {
    return { permit: { behavior: "allow", updatedInput: spec.input }, justRead };
  }
  const draft = (): Draft => {
    const forcedWhy = mayHaveRun ? MAY_HAVE_RUN : "The agent forced this check, so no rule answers it.";
    const made = approvalDraft(spec, forced ? forcedWhy : why, forced ? "force" : source, session.limits);
    return runs ? extended(made, { execution: NOT_STARTED }) : made;
  };
  const opened = (request_id: string): void => {
    // The request puts the input in the log, so a divergence may show it.
    call?.note({ preview: session.requests.pending.get(request_id)?.preview || undefined });
    holder?.save({ request_id });
    if (call !== holder) call?.save({ request_id });
  };
  const own = call?.resumed && call.entry.request_id === earlier?.id;
  const asked = earlier
    ? {
        id: earlier.id,
        answer: own ? answerToOwn(agent, earlier, spec) : answerTo(agent, earlier, call?.limit(spec) ?? spec),
      }
    : ask(agent, draft(), spec, opened);
  const answer = await asked.answer;
  if (answer.behavior === "deny") return { permit: answer };
  if (forced && earlier && holder) {
    const { by, asked_by } = session.requests.view.get(earlier.id) ?? earlier;
    const byRule = by !== undefined && session.requestManager.remembered.get(by) !== undefined;
    // No rule answers a forced check, not even through the request that it joined.
    if (byRule && asked_by === "mode" && holder.entry.request_id === earlier.id)
      holder.note({ request_id: undefined });
    if (holder.entry.request_id !== earlier.id) return permission(agent, spec, asker);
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

/** The journal's call for a permit's `callId`, which a tool with that id finds too. */
function sharedOf(agent: Agent, op: Operation, call: Call | undefined): Shared {
  const journal = call?.journal ?? journalOf(agent);
  const shared = journal.shared.get(identityOf(journal.agent, op));
  journal.body?.replay?.drop(shared.call);
  if (shared.call.entry.kind === "shared") shared.call.note({ n: journal.nextNumber() });
  return shared;
}

export async function permit(agent: Agent, given: PermitSpec): Promise<Permit> {
  const spec = readSpec(agent, given);
  const { tool: name, callId: id, input, touches, signal } = spec;
  const op = { kind: "permit", name, id, input, touches, signal };
  const decided = await perform<Permit>(agent, op, async (call) => {
    const shared = op.id === undefined || agent.ended ? undefined : sharedOf(agent, op, call);
    if (shared?.reading) await shared.reading;
    const holder = shared?.call ?? call;
    const { permit: result, requestId, justRead } = await permission(agent, spec, { call, holder });
    if (result.behavior === "deny") return result;
    if (requestId !== undefined) await committed(agent);
    // The wait for a budget fails only if the agent has stopped or the signal is aborted, and `lastCheck` denies both.
    const held = isHeld(agent);
    if (held) await hold(agent, false, { signal: spec.signal }).catch(noop);
    return lastCheck(agent, spec, result.updatedInput, requestId, held ? undefined : justRead) ?? result;
  }).catch((error: unknown) => (agent.active ? Promise.reject(error) : denyStopped(agent)));
  return decided.behavior === "allow" && !agent.active ? denyStopped(agent) : decided;
}
