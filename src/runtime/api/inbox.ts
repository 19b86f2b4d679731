import { answerAs, dismissAs, revealTo, revoke, sees } from "../../inbox/answering.ts";
import { draftOf } from "../../inbox/draft.ts";
import { Escalations } from "../../inbox/escalations.ts";
import { PERSON_FIELDS, readPerson } from "../../inbox/person.ts";
import { lateAnswer, refusal } from "../../inbox/refusals.ts";
import type { AgentInbox, AnswerOptions, AnswerResult, Inbox } from "../../inbox/types.ts";
import type { InboxRequest } from "../../mailbox/request-schema.ts";
import { readOptions, requireText } from "../../util/arguments.ts";
import { handled, SealboxError } from "../../util/errors.ts";
import { Fifo } from "../../util/fifo.ts";
import { readWaitOptions, WAIT_FIELDS, Waiters, type WaitOptions } from "../../util/wait.ts";
import { maskRule } from "../../views/masking.ts";
import { FILTER_FIELDS, matches, type RequestFilter } from "../../views/requests.ts";
import { perform, performNow } from "../journal/perform.ts";
import type { Agent } from "../kernel/agent.ts";
import type { Session } from "../kernel/session.ts";
import { underWay, wait } from "../kernel/waits.ts";
import { hasAttachments, referenceProblem } from "../verbs/attachments.ts";
import type { Source } from "../verbs/stream.ts";
import { END, ifOver, Stream } from "../verbs/stream.ts";

function pending(
  viewer: Agent,
  options: WaitOptions & RequestFilter,
  list: AgentInbox["list"],
): AsyncIterableIterator<InboxRequest> {
  const { requestManager, requests, clock } = viewer.session;
  const { signal, timeoutMs, ...filter } = options;
  const changed = new Waiters();
  const queue = new Fifo<string>();
  let lastSeq = 0;
  /** The `seq` of the last request that was given, which in a replay comes from the journal. */
  let lastGiven = 0;
  const escalated = new Escalations(requestManager, filter, () => changed.wake());
  const enqueue = (request: InboxRequest): void => {
    if (request.seq <= lastSeq) return;
    lastSeq = request.seq;
    if (!matches(request, filter, clock.now())) {
      // No agent answers a request that escalates.
      if (!viewer.parent) escalated.watch(request);
      return;
    }
    queue.push(request.id);
    // A reader that has stalled must not collect the ids of settled requests for ever.
    if (queue.size > 2 * requests.pending.size + 1024) {
      for (const id of queue.takeAll()) if (requests.pending.has(id)) queue.push(id);
    }
    changed.wake();
  };
  const source: Source<InboxRequest> = {
    what: "a request",
    operation: () => ({ kind: "pending", again: ifOver }),
    open(): () => void {
      for (const request of list({ status: "pending" })) enqueue(request);
      const unlisten = requestManager.onArrival(viewer, enqueue);
      const aborted = (): void => changed.wake();
      signal?.addEventListener("abort", aborted);
      return () => {
        unlisten();
        escalated.close();
        signal?.removeEventListener("abort", aborted);
      };
    },
    take(): InboxRequest | undefined | typeof END {
      if (!viewer.active || signal?.aborted) return END;
      const late = escalated.take();
      if (late) return late;
      while (queue.size > 0) {
        const request = requests.pending.get(queue.shift() as string);
        if (request && request.seq > lastGiven) return request;
      }
      return undefined;
    },
    listen: (listener: () => void) => changed.add(listener),
  };
  return new Stream(viewer, source, { timeoutMs }, (request) => {
    lastGiven = Math.max(lastGiven, request.seq);
    return request;
  });
}

/** The inbox as the host or one agent sees it. */
export function inboxOf(viewer: Agent): AgentInbox {
  const { session } = viewer;
  const { requestManager } = session;
  const get = (id: string): InboxRequest | undefined => {
    const request = session.requests.view.get(id);
    return request && sees(viewer, request) ? request : undefined;
  };
  const list = (filter?: RequestFilter): InboxRequest[] =>
    session.requests.view
      .list(readOptions(filter, FILTER_FIELDS, "The filter"))
      .filter((request) => sees(viewer, request));
  const settle = async (
    id: string,
    options: AnswerOptions | undefined,
    act: (person: AnswerOptions) => AnswerResult,
    answer?: unknown,
  ): Promise<AnswerResult> => {
    const person = readPerson(options);
    if (typeof id !== "string") return lateAnswer(id, undefined);
    if (session.log.sealed && session.requests.pending.has(id)) session.requireOpen();
    const problem = hasAttachments(answer) && (await referenceProblem(session, answer.attachments));
    if (problem) return refusal("invalid", problem.message);
    const stored =
      session.persistence && !session.requests.view.get(id) ? await session.findRequest(id) : undefined;
    const result = stored ? lateAnswer(id, stored) : act(person);
    if (result.ok || !session.log.sealed) await session.persistence?.committed();
    return result;
  };
  /** For an answer, which waits only for the store. */
  const answering = <T>(name: unknown, run: () => Promise<T>): Promise<T> =>
    handled(
      (async () =>
        perform<T>(viewer, { kind: "settle", name: typeof name === "string" ? name : "" }, () =>
          underWay(viewer, run()),
        ))(),
    );
  return {
    get: (id) => performNow(viewer, { kind: "get request" }, () => get(id)),
    list: (filter) => performNow(viewer, { kind: "list requests" }, () => list(filter)),
    reveal: (id) => revealTo(requestManager, viewer, id),
    pending: (options) =>
      pending(viewer, readWaitOptions(options, { ...FILTER_FIELDS, ...WAIT_FIELDS }), list),
    answer: (id, answer, options) =>
      answering(id, () =>
        settle(id, options, (person) => answerAs(requestManager, viewer, id, answer, person), answer),
      ),
    dismiss: (id, options) =>
      answering(id, () => settle(id, options, (person) => dismissAs(requestManager, viewer, id, person))),
    async wait(id, given) {
      requireText(id, "A request's id");
      const options = readWaitOptions(given, WAIT_FIELDS);
      return perform(viewer, { kind: "wait request", name: id, signal: options.signal }, async (call) => {
        const request = get(id) ?? (viewer.parent ? undefined : await session.findRequest(id));
        if (!request)
          throw new SealboxError("not_found", `This inbox has no request "${id}". List it to see the ids.`);
        // The host acts on the answer to a request of its own, so it needs the real values.
        const told = (settled: InboxRequest): InboxRequest =>
          settled.agent_id === viewer.id ? requestManager.secrets.reveal(settled) : settled;
        if (request.status !== "pending") return told(request);
        if (!viewer.active) throw viewer.inactiveError;
        const listen = (done: (settled: InboxRequest) => void): (() => void) =>
          requestManager.onSettled(id, (settled) => done(told(settled)));
        return wait(
          viewer,
          { what: `request "${id}"`, waitingFor: "person", dueAt: Infinity, listen },
          call?.limit(options) ?? options,
        );
      });
    },
    async denyAll(options) {
      const { message, by, inboxes, trusted, ...filter } = readOptions(options, {
        ...FILTER_FIELDS,
        message: "string",
        ...PERSON_FIELDS,
      });
      const answer = { behavior: "deny", message };
      return answering("", async () => {
        const results = session.atomically(() =>
          list({ ...filter, status: "pending" })
            .filter(({ kind }) => kind !== "notification")
            .map(({ id }) =>
              settle(id, { by, inboxes, trusted }, (person) =>
                answerAs(requestManager, viewer, id, answer, person),
              ),
            ),
        );
        return (await Promise.all(results)).flatMap((result) => (result.ok ? [result.request] : []));
      });
    },
  };
}

export function hostInbox(session: Session): Inbox {
  const { requestManager, host } = session;
  const inbox = inboxOf(host);
  return {
    ...inbox,
    open(spec) {
      session.requireOpen();
      const draft = draftOf(spec, session.limits);
      return session.atomically(() => requestManager.open(host, draft, spec));
    },
    reconcile(afterSeq = 0) {
      if (typeof afterSeq !== "number")
        throw new SealboxError("invalid", "afterSeq must be a number: the seq of the last reconcile.");
      const { pending: open, settled } = session.requests.view.snapshot();
      return {
        seq: session.seq,
        pending: open,
        settled: settled.filter((request) => (request.settled_seq as number) > afterSeq),
      };
    },
    rules: {
      list: () => requestManager.remembered.list().map(maskRule),
      async revoke(id) {
        session.requireOpen();
        const revoked = revoke(requestManager, id);
        await session.persistence?.committed();
        return revoked;
      },
    },
  };
}
