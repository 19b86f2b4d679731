import type { Context, Hono } from "hono";
import * as z from "zod/mini";
import type { SpawnOptions } from "../client/types.ts";
import { functionSchema } from "../mailbox/mailbox.ts";
import type { InboxRequest } from "../mailbox/request-schema.ts";
import type { Env, Grant } from "../server/access.ts";
import type { Failure } from "../server/failures.ts";
import { personOf } from "../server/grant.ts";
import { guardedApp, type ServerOptions } from "../server/guarded-app.ts";
import { errorIdOf } from "../util/error-ids.ts";
import { handled, SealboxError } from "../util/errors.ts";
import { whyNotAnswer } from "../views/terms.ts";
import { Conversation } from "./conversation.ts";
import { PEOPLE_WHO_CHAT } from "./errors.ts";

export interface FrontEndOptions extends ServerOptions {
  /** The registered name of the agent that people talk to. It is also that agent's id in each conversation's session. */
  readonly agent: string;
  /** Gives a new conversation's agent its budget, tags, label or input. */
  readonly spawnOptions?:
    | ((grant: Grant, session: string) => Omit<SpawnOptions, "id"> | Promise<Omit<SpawnOptions, "id">>)
    | undefined;
  /**
   * Which requests are put to the person who chats: those for which it returns `true`. The others wait in the inbox,
   * as a budget's question, a divergence and a call that `policy.approvals` matches always do. Default: all.
   */
  readonly mayAnswer?: ((request: InboxRequest, grant: Grant) => boolean) | undefined;
  /** Whether the person may allow a call with this input in place of the one shown. `mayAnswer` must admit the edited call too. Default: never. */
  readonly mayEdit?:
    | ((request: InboxRequest, updatedInput: unknown, grant: Grant) => boolean | Promise<boolean>)
    | undefined;
}

export type FetchHandler = (request: Request) => Promise<Response>;

/** Sends each as the JSON of one server-sent event. A promise means that the reader lags: await it. */
export type Send<Event> = (events: readonly Event[]) => Promise<void> | undefined;

/** How one response is written in a protocol. */
export interface Producer<Event> {
  run(conversation: Conversation, send: Send<Event>): Promise<void>;
  /** The events that end a response whose `run` threw. */
  fail(error: Failure["error"]): readonly Event[];
  /** The data of the last event, if the protocol has one. */
  readonly last?: string;
}

export interface FrontEndServer {
  readonly app: Hono<Env>;
  open(c: Context<Env>, session: string): Conversation;
  /** Closing the response stops only the reading. The agents go on. */
  stream<Event>(c: Context<Env>, session: string, producer: Producer<Event>): Response;
}

/** A promise is truthy whatever it resolves with. */
function isTrue(verdict: unknown): boolean {
  if (!(verdict instanceof Promise)) return verdict === true;
  handled(verdict);
  throw new Error(
    "mayAnswer returned a promise. Return true or false, and look up what it needs in authorize.",
  );
}

/** What both protocols' handlers are built on. `refuse` words an error that comes before any stream. */
export function frontEndServer(
  name: string,
  options: FrontEndOptions,
  refuse?: (failure: Failure) => Response,
): FrontEndServer {
  if (typeof options?.agent !== "string" || options.agent === "")
    throw new SealboxError(
      "invalid",
      `${name} needs agent, the registered name of the agent that people talk to.`,
    );
  const { agent, spawnOptions, mayAnswer = () => true, mayEdit } = options;
  const callback = z.optional(functionSchema());
  const more = { agent: z.string(), spawnOptions: callback, mayAnswer: callback, mayEdit: callback };
  const { app, clientFor, streams, explain, report, limitBody } = guardedApp(name, options, {
    more,
    audience: PEOPLE_WHO_CHAT,
    refuse,
  });
  app.post("*", limitBody);
  const open = (c: Context<Env>, session: string, signal = c.req.raw.signal): Conversation => {
    const grant = c.get("grant");
    const person = personOf(grant);
    return new Conversation({
      client: clientFor(grant),
      session,
      agent,
      spawnOptions: () => spawnOptions?.(grant, session) ?? {},
      mayAnswer: (request) =>
        !request.terms && !whyNotAnswer(request, person, 0) && isTrue(mayAnswer(request, grant)),
      mayEdit: mayEdit && (async (request, input) => (await mayEdit(request, input, grant)) === true),
      report: (error, place, id = errorIdOf(grant.scope, session, ...place)) => report(error, id),
      person,
      signal,
    });
  };
  return {
    app,
    open,
    stream: (c, session, producer) =>
      streams.open(c.req.raw, async (write, signal) => {
        const send: Send<unknown> = (events) =>
          write(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
        try {
          await producer.run(open(c, session, signal), send);
        } catch (error) {
          if (!signal.aborted) await send(producer.fail(explain(error).error));
        }
        if (producer.last) await write(`data: ${producer.last}\n\n`);
      }),
  };
}
