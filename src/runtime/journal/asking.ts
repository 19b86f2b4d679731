// What approvals and the other requests share: opening one, finding it again, and waiting for its answer.
import { type Draft, draftOf } from "../../inbox/draft.ts";
import { denialOf } from "../../inbox/refusals.ts";
import type { Denial } from "../../inbox/types.ts";
import type { Answer, InboxRequest } from "../../mailbox/request-schema.ts";
import { hasCode } from "../../util/errors.ts";
import type { WaitOptions } from "../../util/wait.ts";
import { onAbort } from "../../util/wait.ts";
import type { Agent } from "../kernel/agent.ts";
import type { WaitLimits } from "../kernel/waits.ts";
import { underWay, wait } from "../kernel/waits.ts";

export const deny = (reason: Denial["reason"], message: string): Denial => ({
  behavior: "deny",
  reason,
  message,
});

/** The denial that an agent gets when it has stopped or ended. */
export const denyStopped = (agent: Agent): Denial => deny("cancelled", agent.inactiveError.message);

const WITHDRAWN = "The request was cancelled. Its asker withdrew it.";

/** What the asker gets. */
export type Answered = Extract<Answer, { behavior: "allow" }> | Denial;

/** The denial to give if the agent has stopped or the caller's signal has aborted. */
export function withdrawn(agent: Agent, { signal }: WaitOptions): Denial | undefined {
  if (!agent.active) return denyStopped(agent);
  return signal?.aborted ? deny("cancelled", WITHDRAWN) : undefined;
}

/** Waits for the request's answer. A time-out or a signal in `limits` ends only this wait. */
export async function answerTo(agent: Agent, known: InboxRequest, limits?: WaitLimits): Promise<Answered> {
  const { requestManager } = agent.session;
  let request: InboxRequest | undefined = requestManager.current(known.id) ?? known;
  try {
    if (request.status === "pending") {
      const listen = (done: (settled: InboxRequest | undefined) => void): (() => void) =>
        requestManager.onSettled(known.id, done);
      request = await wait(
        agent,
        {
          what: "an answer",
          waitingFor: "person",
          dueAt: Infinity,
          listen,
          whenAbandoned: () => undefined,
        },
        limits,
      );
    }
  } catch (error) {
    return hasCode(error, "timeout")
      ? deny("expired", "Nobody answered in time.")
      : deny("cancelled", WITHDRAWN);
  }
  if (!request) return denyStopped(agent);
  const turn = agent.session.overdue.turn(
    request.status === "expired" ? request.expires_at : request.settled_at,
    limits,
  );
  if (turn) await turn;
  const real = requestManager.secrets.reveal(request);
  return real.answer?.behavior === "allow" ? real.answer : denialOf(real);
}

/**
 * The request with this id, if it is pending or was answered. One that was withdrawn is asked anew, and so is one that
 * has expired, unless the caller is the very one that `opened` it.
 */
export async function earlierRequest(
  agent: Agent,
  id: string | undefined,
  opened = false,
): Promise<InboxRequest | undefined> {
  const { session } = agent;
  if (id === undefined) return undefined;
  const request = session.requestManager.current(id) ?? (await underWay(agent, session.findRequest(id)));
  return request?.status === "cancelled" || (request?.status === "expired" && !opened) ? undefined : request;
}

/** Opens the request and begins the wait in one step, so that a handler's answer finds it waiting. */
export function ask(
  agent: Agent,
  draft: Draft,
  options: WaitOptions,
  onOpen?: (id: string) => void,
): { readonly id: string; readonly answer: Promise<Answered> } {
  const { requestManager } = agent.session;
  return agent.session.atomically(() => {
    const request = requestManager.open(agent, draft, options);
    onOpen?.(request.id);
    return { id: request.id, answer: answerTo(agent, request) };
  });
}

/** Opens a notification, which blocks nobody. */
export function openNotice(agent: Agent, title: string, body: string | undefined): void {
  const { session } = agent;
  const draft = draftOf({ kind: "notification", title, body }, session.limits);
  if (!agent.ended) session.atomically(() => session.requestManager.open(agent, draft));
}

/**
 * Waits for the answer to a request that this very call opened before a restart. The request's expiry stands for the
 * time-out, and the signal withdraws the request.
 */
export function answerToOwn(agent: Agent, request: InboxRequest, { signal }: WaitOptions): Promise<Answered> {
  const unlisten = onAbort(signal, () =>
    agent.session.requestManager.withdraw(request.id, "Its asker withdrew it."),
  );
  return answerTo(agent, request, { resumed: true }).finally(unlisten);
}
