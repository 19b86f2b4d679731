import * as z from "zod/mini";
import { denialError } from "../../inbox/refusals.ts";
import type { PermitSpec } from "../../inbox/types.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { touchesSchema } from "../../mailbox/request-schema.ts";
import type { Decision } from "../../policy/layer.ts";
import { ToolCall } from "../../policy/tool-call.ts";
import { readFields, reading, readOptions, requireText } from "../../util/arguments.ts";
import { hasCode, SealboxError } from "../../util/errors.ts";
import { type Feedback, feedbackOf } from "../../util/feedback.ts";
import { defined } from "../../util/json.ts";
import { validate } from "../../util/validate.ts";
import { checkToolBudget, countToolCall } from "../budgets/enforce.ts";
import { hold, isHeld } from "../budgets/hold.ts";
import { checkScopeLeft } from "../budgets/scope.ts";
import type { Call } from "../journal/call.ts";
import type { Operation } from "../journal/entry.ts";
import { holdFor } from "../journal/frame.ts";
import { limiterOf } from "../journal/limit.ts";
import { perform, runInside } from "../journal/perform.ts";
import { runTries } from "../journal/retries.ts";
import type { Agent } from "../kernel/agent.ts";
import { retrySchema } from "../kernel/options.ts";
import { lastCheck, permission, readSpec, reportDenied } from "./approvals.ts";
import { entryOf, recordedToolEnd, type ToolEnd } from "./record.ts";
import { report } from "./reports.ts";
import type { ExternalToolCall, ExternalToolOptions, ToolOptions } from "./types.ts";

type Run = (input: unknown, signal: AbortSignal) => unknown;

const END_FIELDS = { result: "any", error: "any" } as const;
const EXTERNAL_FIELDS = {
  callId: "string",
  askedAs: "string",
  input: "any",
  touches: "any",
  recordInput: "any",
  continues: "string",
} as const;

const callOptionsSchema = z.lazy(() =>
  z.strictObject({ retry: z.optional(retrySchema), limiter: z.optional(z.string()) }),
);

/**
 * Counts the call and sends its start, unless it has `begun` under that number. `complete` sends its end, once. `requestId` is read for
 * both, since another program may announce a call before it asks about it.
 */
function beginTool(
  agent: Agent,
  tool_name: string,
  call_id: string | undefined,
  requestId: () => string | undefined,
  given: unknown,
  begun?: number,
): { readonly step: number; complete(ok: boolean, end?: ToolEnd): void } {
  const input = entryOf(agent, "tool_input", given, tool_name);
  if (!agent.active && begun === undefined) throw agent.inactiveError;
  const agent_id = agent.id;
  // A handler of the budget's warning or question must not run before the start is sent.
  const step =
    begun ??
    agent.session.atomically(() => {
      checkToolBudget(agent);
      countToolCall(agent);
      const [step, request_id] = [agent.nextStep(), requestId()];
      report(
        agent,
        defined({ kind: "tool_call_started", agent_id, tool_name, step, call_id, request_id, input }),
      );
      return step;
    });
  let open = true;
  const complete = (ok: boolean, end?: ToolEnd): void => {
    if (typeof ok !== "boolean")
      throw new SealboxError(
        "invalid",
        "complete takes ok, which is true or false, and then the result or the error.",
      );
    if (!open) return;
    const ending = agent.session.recorder && readFields(end, END_FIELDS, "The end of a tool call");
    open = false;
    const recorded = ending && recordedToolEnd(agent, tool_name, ending);
    report(
      agent,
      defined({
        kind: "tool_call_completed",
        agent_id,
        tool_name,
        step,
        call_id,
        request_id: requestId(),
        ok,
        ...recorded,
      }),
    );
  };
  return { step, complete };
}

function feedbackFrom({ session }: Agent, shown: InboxRequest | undefined): Feedback | undefined {
  const request = shown && session.requestManager.secrets.reveal(shown);
  return request?.answer?.behavior === "allow" ? feedbackOf(request.input, request.answer) : undefined;
}

/** Nobody can be asked about a call that is about to run, so one that needs people's allows must have got them before. */
function judgeExternal(agent: Agent, call: ToolCall, allowedBy: () => InboxRequest | undefined): Decision {
  const verdict = agent.layer.decideByDenyRules(call);
  const lacking = agent.layer
    .approvalsFor(call)
    .find(({ when }) => !allowedBy()?.terms?.some((term) => term.when === when));
  if (!lacking || verdict.decision === "deny") return verdict;
  const needs = `The approval rule ${lacking.when} needs the inbox ${lacking.inbox} to allow this call`;
  return allowedBy()
    ? {
        decision: "deny",
        why: `${needs}, and what was allowed did not ask them. Make the call again as it is now.`,
      }
    : { decision: "ask", why: `${needs}, and nobody was asked. Mark the tool as needing approval.` };
}

/** Reports a call that another program runs. Given its `input`, the deny and approval rules apply, and no others. */
export function externalTool(agent: Agent, name: string, given?: ExternalToolOptions): ExternalToolCall {
  requireText(name, "A tool's name");
  const options = readOptions(given, EXTERNAL_FIELDS);
  const { callId, askedAs = callId, continues } = options;
  let request: InboxRequest | undefined;
  const allowedBy = (): InboxRequest | undefined => {
    request ??= askedAs === undefined ? undefined : agent.session.requests.allowedCall(agent.id, askedAs);
    return request;
  };
  if ("input" in options || options.touches) {
    const touches = options.touches && validate(touchesSchema, options.touches, "touches of a tool call");
    const { decision, why } = reading(`The input of ${name}`, () =>
      judgeExternal(agent, new ToolCall(name, options.input, touches), allowedBy),
    );
    // A call that a rule cannot check may still run if a person has allowed it, and the adapter then reports it again.
    if (decision === "deny" || (decision === "ask" && !allowedBy()))
      reportDenied(agent, { tool: name, callId, input: options.input }, why, allowedBy()?.id);
    if (decision !== "allow") throw denialError({ reason: "policy", message: why }, { decision });
  }
  // A call of an earlier try has ended with it, and so begins anew.
  const thisTry = `${agent.id} ${agent.runner.tryBeganSeq} `;
  const begun = continues?.startsWith(thisTry) ? Number(continues.slice(thisTry.length)) : undefined;
  if (continues === undefined) holdFor(agent, `It has reported a call of ${name} that another program runs.`);
  const input = options.recordInput ?? options.input;
  const { step, complete } = beginTool(agent, name, callId, () => allowedBy()?.id, input, begun);
  return {
    start: `${thisTry}${step}`,
    complete,
    get feedback(): Feedback | undefined {
      return feedbackFrom(agent, allowedBy());
    },
  };
}

async function runTool(
  agent: Agent,
  spec: PermitSpec,
  call: Call | undefined,
  run: Run,
  { idempotent, retry, limiter, onFeedback }: ToolOptions,
): Promise<unknown> {
  const { session } = agent;
  if (!agent.active) throw agent.inactiveError;
  // Nobody should be asked about a call that the budget has no room for. One that was asked about had room then.
  if (!call?.resumed || call.entry.request_id === undefined) {
    while (isHeld(agent, true)) await hold(agent, true, { signal: spec.signal });
    checkToolBudget(agent);
    if (agent.account.marks.converses) checkScopeLeft(agent);
  }
  const mayHaveRun = call?.entry.started && !idempotent;
  const { permit, requestId } = await permission(agent, spec, { call, holder: call, runs: true, mayHaveRun });
  if (permit.behavior === "deny") throw denialError(permit);
  if (permit.feedback) {
    call?.note({ feedback: permit.feedback });
    onFeedback?.(permit.feedback);
  }
  const check = (): void => {
    const denial = lastCheck(agent, spec, permit.updatedInput, requestId);
    if (denial) throw denialError(denial);
  };
  const runOnce = (): unknown => {
    check();
    const own = agent.status.signal;
    return run(permit.updatedInput, spec.signal ? AbortSignal.any([own, spec.signal]) : own);
  };
  // An idempotent tool that was waiting when its process let go of it goes on as the same call.
  let begun = idempotent && call?.resumed ? call.entry.step : undefined;
  const tryOnce = async (willRetry: (error: unknown) => boolean): Promise<unknown> => {
    check();
    const { step, complete } = beginTool(
      agent,
      spec.tool,
      spec.callId,
      () => requestId,
      permit.updatedInput,
      begun,
    );
    begun = undefined;
    try {
      // After a crash from here on, a person is asked anew, unless running the tool again does no harm.
      call?.save({ started: true, step, due: undefined, request_id: idempotent ? requestId : undefined });
      const start = call || requestId !== undefined ? session.persistence?.committed() : undefined;
      const value = await runInside(
        agent,
        call,
        idempotent === true,
        start ? () => start.then(runOnce) : runOnce,
      );
      complete(true, { result: value });
      return value;
    } catch (error) {
      willRetry(error);
      complete(false, { error });
      throw error;
    }
  };
  return runTries(agent, call, { retry, limiter, signal: spec.signal, isTool: true }, tryOnce);
}

/** A retry of the agent makes a failed call again, but a denial that the agent had got past stands. */
const ifFailedUnlessDenied: NonNullable<Operation["again"]> = (ending, { started }) =>
  "error" in ending && (started === true || !hasCode(ending.error, "permission_denied"));

export async function tool(
  agent: Agent,
  name: string,
  input: unknown,
  run: Run,
  options?: ToolOptions,
): Promise<unknown> {
  const { own, asked } = reading("The options of a tool call", () => {
    const { idempotent, retry, limiter, onFeedback, ...asked } = options ?? {};
    return { own: { idempotent, retry, limiter, onFeedback }, asked };
  });
  const { retry, limiter, onFeedback } = own;
  if (typeof run !== "function") {
    throw new SealboxError(
      "invalid",
      "ctx.tool takes a name, the input, and the function that runs the tool.",
    );
  }
  if (onFeedback !== undefined && typeof onFeedback !== "function") {
    throw new SealboxError("invalid", "onFeedback must be a function.");
  }
  if (retry !== undefined || limiter !== undefined)
    validate(callOptionsSchema, { retry, limiter }, "tool call");
  if (limiter !== undefined) limiterOf(agent, limiter);
  const spec = readSpec(agent, Object.assign(asked, { tool: name, input }));
  if (!agent.active) throw agent.inactiveError;
  const op: Operation = {
    kind: "tool",
    name,
    id: spec.callId,
    input: spec.input,
    touches: spec.touches,
    signal: spec.signal,
    shared: spec.callId !== undefined,
    again: ifFailedUnlessDenied,
    // A repeat that runs nothing hears what the first run heard.
    replayed: ({ entry, migrated }) => {
      const request = migrated ? agent.session.requests.view.get(entry.request_id ?? "") : undefined;
      const feedback = entry.feedback ?? feedbackFrom(agent, request);
      if (feedback) onFeedback?.(feedback);
    },
  };
  return await perform(agent, op, (call) => runTool(agent, spec, call, run, own));
}
