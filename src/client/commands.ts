import { lateAnswer, refusal } from "../inbox/refusals.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Actor, Command } from "../runtime/host/commands.ts";
import { hasCode, SealboxError } from "../util/errors.ts";
import { waitsFor } from "../views/terms.ts";
import { takingDefinitions } from "./named.ts";
import type { AnswerResult, ClientInbox, ClientOptions, RequestQuery, SessionClient } from "./types.ts";

/** Has a session's owner apply a command, and resolves with the result once it is committed. */
export type Post = <T>(session: string, command: Command) => Promise<T>;

export function actorFrom({ as }: ClientOptions): Actor | undefined {
  return typeof as === "string" ? { agent: as } : as;
}

/** An agent's inbox holds the requests of its descendants. */
export function visibleTo(actor: Actor | undefined, request: InboxRequest): boolean {
  return (
    !actor ||
    ((actor.session ?? request.session) === request.session && request.ancestors.includes(actor.agent))
  );
}

/** Whether a request that the filter has let through also passes what only a client's query can ask. */
export function fitsQuery(request: InboxRequest, query: RequestQuery, now: number): boolean {
  const { since = -Infinity, until = Infinity, waitingFor } = query;
  const { created_at } = request;
  return since <= created_at && created_at < until && (!waitingFor || waitsFor(request, waitingFor, now));
}

/** An agent sees the real values only of what it may answer. */
export function mayReveal(
  actor: Actor | undefined,
  request: InboxRequest | undefined,
): request is InboxRequest {
  return request?.status === "pending" && !(actor && request.terms);
}

export function hostOnly(actor: Actor | undefined, what: string): void {
  if (actor)
    throw new SealboxError("forbidden", `Agent "${actor.agent}" cannot ${what}. Leave that to the host.`);
}

export function checkQuery({ limit }: Pick<RequestQuery, "limit">): void {
  if (limit !== undefined && !(Number.isSafeInteger(limit) && limit > 0)) {
    throw new SealboxError("invalid", `limit is ${limit}. Give a whole number from 1 up.`);
  }
}

export function unknownCursor(after: string): SealboxError {
  return new SealboxError(
    "not_found",
    `There is no request "${after}" to list after. Start again without after.`,
  );
}

/**
 * The methods of a `SessionClient` that only post a command, which all clients of a runtime or store share.
 */
export function commandsOf(
  post: Post,
  name: string,
  waits: Pick<SessionClient, "wait" | "waitReply">,
): Omit<
  SessionClient,
  | "actions"
  | "attach"
  | "attachment"
  | "summary"
  | "snapshot"
  | "events"
  | "transcript"
  | "mail"
  | "untaken"
  | "delete"
> {
  return {
    wait: waits.wait,
    waitReply: waits.waitReply,
    name,
    spawn: takingDefinitions((agent, options, identity) =>
      post(name, { op: "spawn", name: agent, options, ...identity }),
    ),
    enqueue: takingDefinitions((agent, options, identity) =>
      post(name, { op: "enqueue", name: agent, options, ...identity }),
    ),
    retry: (agent, options) => post(name, { op: "retry", agent, budget: options?.budget }),
    send: (agent, text, options) => post(name, { op: "send", agent, text, ...options }),
    post: (topic, data, options) => post(name, { op: "post", topic, data, ...options }),
    cancelMail: (agent, mail) => post(name, { op: "cancel_mail", agent, mail }),
    cancel: (agent, reason) => post(name, { op: "cancel", agent, reason }),
    async setBudget(agent, budget, { by } = {}) {
      await post(name, { op: "budget", agent, budget, by });
    },
    resume: (agent, input, options) => post(name, { op: "resume", agent, input, by: options?.by }),
    async ask(agent, text, { attachments, by, key, replaces, tools, ...options } = {}) {
      options.signal?.throwIfAborted();
      const id = await post<string | undefined>(name, {
        op: "send",
        agent,
        text,
        asks: true,
        attachments,
        by,
        key,
        replaces,
        tools,
      });
      return id === undefined
        ? { outcome: await waits.wait(agent, options) }
        : waits.waitReply(agent, id, options);
    },
  };
}

/** `route` gives the session that can settle a request, or the result if that is already known. */
export function answersOf(
  post: Post,
  route: (id: string) => Promise<string | InboxRequest | undefined>,
): Pick<ClientInbox, "answer" | "dismiss"> {
  const settle = async (command: Extract<Command, { op: "answer" | "dismiss" }>): Promise<AnswerResult> => {
    const { id } = command;
    const found = await route(id);
    if (typeof found !== "string") return lateAnswer(id, found);
    try {
      return await post<AnswerResult>(found, command);
    } catch (error) {
      if (hasCode(error, "invalid") || hasCode(error, "too_large")) return refusal("invalid", error.message);
      throw error;
    }
  };
  return {
    answer: (id, answer, options) => settle({ op: "answer", id, answer, ...options }),
    dismiss: (id, options) => settle({ op: "dismiss", id, ...options }),
  };
}
