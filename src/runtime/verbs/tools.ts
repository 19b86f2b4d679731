import * as z from "zod/mini";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { touchesSchema } from "../../mailbox/request-schema.ts";
import { ToolCall, type Touches } from "../../policy/tool-call.ts";
import { readFields, reading, readOptions, requireText } from "../../util/arguments.ts";
import { withAttachments } from "../../util/attachment-text.ts";
import { SealboxError } from "../../util/errors.ts";
import { type Feedback, feedbackOf } from "../../util/feedback.ts";
import { defined } from "../../util/json.ts";
import { validate } from "../../util/validate.ts";
import { checkToolBudget, countToolCall } from "../budgets/enforce.ts";
import { hold, isHeld } from "../budgets/hold.ts";
import type { Agent } from "../kernel/agent.ts";
import { retrySchema } from "../kernel/options.ts";
import { callInOrder } from "../kernel/ordering.ts";
import type { CallResult } from "../kernel/parts/call-cache.ts";
import { lastCheck, type PreparedCall, permission, prepareCall, reportDenied } from "./approvals.ts";
import { replayResult, returnedResult, saveCall, thrownResult } from "./calls.ts";
import { saveDenial } from "./denials.ts";
import { limiterOf } from "./limit.ts";
import { entryOf, recordedToolEnd, type ToolEnd } from "./record.ts";
import { mustRecall, noteUnrecordedWork, recall } from "./replay.ts";
import { report } from "./reports.ts";
import { runTries } from "./retries.ts";
import type { CallOptions, ToolOptions } from "./types.ts";

type Run = (input: unknown, signal: AbortSignal) => unknown;

const END_FIELDS = { result: "any", error: "any" } as const;
const EXTERNAL_FIELDS = {
  callId: "string",
  askedAs: "string",
  input: "any",
  touches: "any",
  recordInput: "any",
} as const;

const callOptionsSchema = z.lazy(() =>
  z.strictObject({ retry: z.optional(retrySchema), limiter: z.optional(z.string()) }),
);

/**
 * Counts the call and sends its start. Returns the function that sends its end, once. `requestId` is read for
 * both, since another program may announce a call before it asks about it.
 */
function beginTool(
  agent: Agent,
  tool_name: string,
  call_id: string | undefined,
  requestId: () => string | undefined,
  given: unknown,
): (ok: boolean, end?: ToolEnd) => void {
  const input = entryOf(agent, "tool_input", given, tool_name);
  if (!agent.active) throw agent.inactiveError;
  const agent_id = agent.id;
  // A handler of the budget's warning or question must not run before the start is sent.
  const step = agent.session.atomically(() => {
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
  return (ok, end) => {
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
}

function feedbackFrom({ session }: Agent, shown: InboxRequest | undefined): Feedback | undefined {
  const request = shown && session.requestManager.secrets.reveal(shown);
  return request?.answer?.behavior === "allow" ? feedbackOf(request.input, request.answer) : undefined;
}

/** Reports a call that another program runs. Given its `input`, the deny rules apply, and no others. */
export function externalTool(
  agent: Agent,
  name: string,
  given?: {
    readonly callId?: string | undefined;
    readonly askedAs?: string | undefined;
    readonly input?: unknown;
    readonly touches?: Touches | undefined;
    readonly recordInput?: unknown;
  },
): { complete(ok: boolean, end?: ToolEnd): void; readonly feedback: Feedback | undefined } {
  requireText(name, "A tool's name");
  const options = readOptions(given, EXTERNAL_FIELDS);
  const { callId, askedAs = callId } = options;
  let request: InboxRequest | undefined;
  const allowedBy = (): InboxRequest | undefined => {
    request ??= askedAs === undefined ? undefined : agent.session.requests.allowedCall(agent.id, askedAs);
    return request;
  };
  if ("input" in options || options.touches) {
    const touches = options.touches && validate(touchesSchema, options.touches, "touches of a tool call");
    const { decision, why } = reading(`The input of ${name}`, () =>
      agent.layer.decideByDenyRules(new ToolCall(name, options.input, touches)),
    );
    // A call that a rule cannot check may still run if a person has allowed it, and the adapter then reports it again.
    if (decision === "deny" || (decision === "ask" && !allowedBy()))
      reportDenied(agent, { tool: name, callId, input: options.input }, why, allowedBy()?.id);
    if (decision !== "allow") throw new SealboxError("permission_denied", why, { cause: { decision } });
  }
  noteUnrecordedWork(agent);
  return {
    complete: beginTool(agent, name, callId, () => allowedBy()?.id, options.recordInput ?? options.input),
    get feedback(): Feedback | undefined {
      return feedbackFrom(agent, allowedBy());
    },
  };
}

async function runTool(
  agent: Agent,
  prepared: PreparedCall,
  run: Run,
  { idempotent, retry, limiter }: CallOptions & Pick<ToolOptions, "idempotent">,
  tell: (feedback: Feedback | undefined) => void,
): Promise<unknown> {
  const { session } = agent;
  const { spec, call } = prepared;
  if (mustRecall(agent, call)) await recall(agent, call);
  // A divergence that was refused has failed the agent, which gets no recorded result.
  if (call?.stored.result && !agent.active) throw agent.inactiveError;
  if (call?.stored.result) return replayResult(`This call of ${spec.tool}`, "callId", call.stored.result);
  // Nobody should be asked about a call that the budget has no room for. A recorded denial needs none.
  if (!call?.endedEarlier || call.request?.answer?.behavior === "allow") {
    while (isHeld(agent, true)) await hold(agent, true, { signal: spec.signal });
    checkToolBudget(agent);
  }
  const { permit, requestId } = await permission(agent, prepared, true, call?.started && !idempotent);
  if (permit.behavior === "deny") {
    const error = new SealboxError("permission_denied", withAttachments(permit.message, permit.attachments));
    if (call) saveDenial(agent, call, error);
    throw error;
  }
  tell(permit.feedback);
  const check = (): void => {
    const denial = lastCheck(agent, spec, permit.updatedInput, requestId);
    if (denial) throw new SealboxError("permission_denied", denial.message);
  };
  const tryOnce = async (willRetry: (error: unknown) => boolean): Promise<unknown> => {
    check();
    const complete = beginTool(agent, spec.tool, spec.callId, () => requestId, permit.updatedInput);
    const save = (result: () => CallResult): void => {
      if (call && session.persistence)
        saveCall(agent, call, { result: result(), request_id: permit.feedback && requestId });
    };
    session.activity.countRunningTool(1);
    try {
      if (call) {
        call.markStarted();
        // After a crash from here on, a person is asked anew, unless running the tool again does no harm.
        saveCall(agent, call, { started: true, request_id: idempotent ? call.request?.id : undefined });
      } else {
        noteUnrecordedWork(agent);
      }
      if (session.persistence && (call || requestId !== undefined)) await session.persistence.committed();
      check();
      const own = agent.status.signal;
      const value = await run(permit.updatedInput, spec.signal ? AbortSignal.any([own, spec.signal]) : own);
      save(() => returnedResult(agent, value));
      complete(true, { result: value });
      return value;
    } catch (error) {
      if (!willRetry(error)) save(() => thrownResult(agent, error));
      complete(false, { error });
      throw error;
    } finally {
      session.activity.countRunningTool(-1);
    }
  };
  return runTries(agent, call, { retry, limiter, signal: spec.signal, isTool: true }, tryOnce);
}

export async function tool(
  agent: Agent,
  name: string,
  input: unknown,
  run: Run,
  options: ToolOptions = {},
): Promise<unknown> {
  const { idempotent, retry, limiter, onFeedback, ...rest } = reading("The options of a tool call", () => ({
    ...options,
  }));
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
  const prepared = prepareCall(agent, Object.assign(rest, { tool: name, input }));
  if (!agent.active) throw agent.inactiveError;
  const { call } = prepared;
  let told = false;
  const tell = (feedback: Feedback | undefined): void => {
    if (feedback && !told) onFeedback?.(feedback);
    told = true;
  };
  const start = (): Promise<unknown> => runTool(agent, prepared, run, { idempotent, retry, limiter }, tell);
  const result = call ? call.runOnce(() => callInOrder(agent, call, false, start)) : start();
  // A repeat that shares an earlier run, or gets its stored result, hears what that run heard.
  return call && onFeedback
    ? result.finally(() =>
        tell(feedbackFrom(agent, call.request && { ...call.request, input: prepared.spec.input })),
      )
    : result;
}
