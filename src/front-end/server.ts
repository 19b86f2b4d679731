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
import { nameSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import { whyNotAnswer } from "../views/terms.ts";
import { clientCallOf } from "./answers.ts";
import { Conversation } from "./conversation.ts";
import { PEOPLE_WHO_CHAT } from "./errors.ts";
import { fileUrl } from "./files.ts";
import { routeOf } from "./request-parts.ts";

export interface FrontEndOptions extends ServerOptions {
  /** The registered name of the agent that people talk to. It is also that agent's id in each conversation's session. */
  readonly agent: string;
  /**
   * Gives the name of a chat's session. Default: its id. A grant's `by` keeps nobody out, so a person reaches every
   * chat of their scope. Where people share a scope, put an id of the person that never changes into the name.
   */
  readonly session?: ((grant: Grant, id: string) => string) | undefined;
  /** Gives a new conversation's agent its budget, tags, label or input. Default: none. */
  readonly spawnOptions?:
    | ((grant: Grant, session: string) => Omit<SpawnOptions, "id"> | Promise<Omit<SpawnOptions, "id">>)
    | undefined;
  /**
   * Which requests are put to the person who chats: those for which it returns `true`. It cannot be `async`. The
   * others wait in the inbox, as a budget's question, a divergence and a call that `policy.approvals` matches always
   * do. Of those the person sees only the tool, its input and how the call ended. Default: all.
   */
  readonly mayAnswer?: ((request: InboxRequest, grant: Grant) => boolean) | undefined;
  /** Whether the person may allow a call with this input in place of the one shown. `mayAnswer` must admit the edited call too. Default: never. */
  readonly mayEdit?:
    | ((request: InboxRequest, updatedInput: unknown, grant: Grant) => boolean | Promise<boolean>)
    | undefined;
  /** Which of the tools that a front end sends are offered to the model: these names, or with `true` any. Default: none. */
  readonly clientTools?: boolean | readonly string[] | undefined;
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
  open(c: Context<Env>, chatId: string): Conversation;
  /** Closing the response stops only the reading. The agents go on. */
  stream<Event>(c: Context<Env>, chatId: string, producer: Producer<Event>): Response;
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
  const { agent, spawnOptions, mayAnswer = () => true, mayEdit, clientTools = false } = options;
  const callback = z.optional(functionSchema());
  const names = z.optional(z.union([z.boolean(), z.array(z.string())], "expected true, or a list of names"));
  const more = {
    agent: z.string(),
    session: callback,
    spawnOptions: callback,
    mayAnswer: callback,
    mayEdit: callback,
    clientTools: names,
  };
  const { app, clientFor, streams, explain, report, limitBody } = guardedApp(name, options, {
    more,
    audience: PEOPLE_WHO_CHAT,
    refuse,
  });
  app.post("*", limitBody);
  const open = (c: Context<Env>, chatId: string, signal = c.req.raw.signal): Conversation => {
    const grant = c.get("grant");
    const session = options.session
      ? validate(nameSchema, options.session(grant, chatId), "name of the chat's session")
      : chatId;
    const person = personOf(grant);
    return new Conversation({
      client: clientFor(grant),
      session,
      agent,
      spawnOptions: () => spawnOptions?.(grant, session) ?? {},
      mayAnswer: (request) =>
        !request.terms &&
        !whyNotAnswer(request, person, 0) &&
        (clientCallOf(request) !== undefined || isTrue(mayAnswer(request, grant))),
      mayEdit: mayEdit && (async (request, input) => (await mayEdit(request, input, grant)) === true),
      report: (error, place, id = errorIdOf(grant.scope, session, ...place)) => report(error, id),
      person,
      fileUrl: fileUrl(routeOf(c)?.base ?? new URL(c.req.url).pathname, chatId),
      allowsTool: (tool) => (typeof clientTools === "boolean" ? clientTools : clientTools.includes(tool)),
      signal,
    });
  };
  app.all("*", async (c, next) => {
    const route = routeOf(c);
    if (route?.what === "stop") return Response.json({ stopped: await open(c, route.id).stop() });
    return route?.file === undefined ? next() : open(c, route.id).file(route.file);
  });
  return {
    app,
    open,
    stream: (c, chatId, producer) =>
      streams.open(c.req.raw, async (write, signal) => {
        const send: Send<unknown> = (events) =>
          write(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
        try {
          await producer.run(open(c, chatId, signal), send);
        } catch (error) {
          if (!signal.aborted) await send(producer.fail(explain(error).error));
        }
        if (producer.last) await write(`data: ${producer.last}\n\n`);
      }),
  };
}
