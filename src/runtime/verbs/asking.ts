// What approvals and the other requests share: opening one, finding it again, and waiting for its answer.
import { type Draft, draftOf } from "../../inbox/draft.ts";
import { denialOf } from "../../inbox/refusals.ts";
import type { Denial } from "../../inbox/types.ts";
import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { hasCode } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import type { CachedCall } from "../kernel/parts/call-cache.ts";
import { wait } from "../kernel/waits.ts";
import { saveCall } from "./calls.ts";

export const deny = (message: string): Denial => ({ behavior: "deny", message });

/** Why the agent or the caller no longer wants what it asked for. */
export function withdrawn(agent: Agent, { signal }: WaitOptions): Denial | undefined {
  if (!agent.active) return deny(agent.inactiveError.message);
  return signal?.aborted ? deny("The request was cancelled. Its asker withdrew it.") : undefined;
}

/** Waits for the request's answer. `limits` is for a caller that joins a request which it did not open. */
export async function answerTo(agent: Agent, known: InboxRequest, limits?: WaitOptions): Promise<Answer> {
  const { requestManager } = agent.session;
  let request: InboxRequest | undefined = requestManager.current(known.id) ?? known;
  try {
    if (request.status === "pending") {
      const listen = (done: (settled: InboxRequest | undefined) => void): (() => void) =>
        requestManager.onSettled(known.id, done);
      // A resume finds an approval again only by its call id.
      const dueAt = known.kind === "approval" && known.call_id === undefined ? undefined : Infinity;
      request = await wait(
        agent,
        {
          what: "an answer",
          waitingFor: "person",
          dueAt,
          listen,
          whenAbandoned: () => undefined,
        },
        limits,
      );
    }
  } catch (error) {
    return deny(
      hasCode(error, "timeout")
        ? "Nobody answered in time."
        : "The request was cancelled. Its asker withdrew it.",
    );
  }
  if (!request) return deny(agent.inactiveError.message);
  const real = requestManager.secrets.reveal(request);
  return real.answer?.behavior === "allow" ? real.answer : denialOf(real);
}

/** The call's earlier request, if it is pending or was answered. One that expired or was withdrawn is asked anew. */
export function earlierRequest(agent: Agent, call: CachedCall | undefined): InboxRequest | undefined {
  const request = call?.request && (agent.session.requestManager.current(call.request.id) ?? call.request);
  return request?.status === "pending" || request?.status === "resolved" ? request : undefined;
}

/**
 * The call's request from before a restart, if it has expired since the last checkpoint. The first to come to the
 * call again gets that denial, as it would have in one process, and only a repeat after that asks anew.
 */
export function expiredBeforeRestart(agent: Agent, call: CachedCall | undefined): InboxRequest | undefined {
  const { restart, session } = agent;
  if (!restart || !call?.request || call.request.id !== call.stored.request_id) return undefined;
  const request = session.requestManager.current(call.request.id) ?? call.request;
  if (request.status !== "expired" || (request.settled_seq ?? 0) < (restart.checkpoint?.seq ?? 0))
    return undefined;
  return request;
}

/** Opens the request and begins the wait in one step, so that a handler's answer finds it waiting. */
export function ask(
  agent: Agent,
  draft: Draft,
  options: WaitOptions,
  call: CachedCall | undefined,
): { readonly id: string; readonly answer: Promise<Answer> } {
  const { requestManager } = agent.session;
  return agent.session.atomically(() => {
    const request = requestManager.open(agent, draft, options);
    if (call) {
      call.setRequest(request);
      requestManager.onSettled(request.id, (settled) => call.setRequest(settled));
      saveCall(agent, call, { request_id: request.id, started: call.started });
    }
    return { id: request.id, answer: answerTo(agent, request) };
  });
}

/** Opens a notification, which blocks nobody. */
export function openNotice(agent: Agent, title: string, body: string | undefined): void {
  const { session } = agent;
  const draft = draftOf({ kind: "notification", title, body }, session.limits);
  if (!agent.ended) session.atomically(() => session.requestManager.open(agent, draft));
}
