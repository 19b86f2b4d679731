import { readPerson } from "../inbox/person.ts";
import { lateAnswer } from "../inbox/refusals.ts";
import { reading, readOptions, requireText } from "../util/arguments.ts";
import { SealboxError } from "../util/errors.ts";
import { isRecord } from "../util/json.ts";
import { nameSchema } from "../util/names.ts";
import { validate } from "../util/validate.ts";
import { readWaitOptions, WAIT_FIELDS } from "../util/wait.ts";
import { FILTER_FIELDS } from "../views/requests.ts";
import type { Client, ClientInbox, ClientSchedules, SessionClient } from "./types.ts";

const BY = { by: "string" } as const;
const KEY = { ...BY, key: "string" } as const;
const MAIL = { ...KEY, attachments: "any", replaces: "string", tools: "any" } as const;
const PAGE = { limit: "number", after: "string" } as const;
const SESSIONS = { ...PAGE, status: "string", search: "string", order: "string" } as const;
const REQUESTS = {
  ...FILTER_FIELDS,
  ...PAGE,
  session: "string",
  since: "number",
  until: "number",
  waitingFor: "any",
} as const;
const COST = { by: "any", since: "any", until: "any", session: "any", under: "any", tag: "any" } as const;
const EVENTS = { after: "number", logId: "string", onConnection: "function", signal: "any" } as const;

function text(value: string, what: string): string {
  requireText(value, what);
  return value;
}

const HALF_A_PAIR = /\p{Cs}/u;

/** No id is empty or holds half of a surrogate pair, and neither could stand in a URL. */
function id(value: string, what: string): string {
  if (text(value, what) !== "" && !HALF_A_PAIR.test(value)) return value;
  throw new SealboxError("not_found", `${what} ${JSON.stringify(value)} names nothing.`);
}

const agentId = (value: string): string => id(value, "The agent's id");

/** A plain copy of an object whose fields a schema checks later, here or in another process. */
function fields<T>(given: T, what: string): T {
  if (given === undefined) return given;
  if (!reading(what, () => isRecord(given))) throw new SealboxError("invalid", `${what} must be an object.`);
  return reading(what, () => ({ ...given }));
}

function checkedSession(session: SessionClient): SessionClient {
  const start =
    (method: "spawn" | "enqueue"): SessionClient["spawn"] =>
    async (agent: never, options?: object) =>
      session[method](agent, fields(options, "The spawn options"));
  return {
    name: session.name,
    summary: session.summary,
    snapshot: session.snapshot,
    attach: session.attach,
    spawn: start("spawn"),
    enqueue: start("enqueue"),
    async *events(options) {
      yield* session.events(readWaitOptions(options, EVENTS));
    },
    transcript: async (agent, options) =>
      session.transcript(agentId(agent), readOptions(options, { after: "number", limit: "number" })),
    attachment: async (file) => session.attachment(id(file, "The attachment's id")),
    send: async (agent, mail, options) =>
      session.send(agentId(agent), text(mail, "A mail"), readOptions(options, MAIL)),
    ask: async (agent, mail, options) =>
      session.ask(
        agentId(agent),
        text(mail, "A mail"),
        readWaitOptions(options, { ...WAIT_FIELDS, ...MAIL }),
      ),
    waitReply: async (agent, mail, options) =>
      session.waitReply(agentId(agent), id(mail, "The mail's id"), readWaitOptions(options, WAIT_FIELDS)),
    post: async (topic, data, options) =>
      session.post(text(topic, "The topic"), data, readOptions(options, KEY)),
    untaken: async (query) => session.untaken(readOptions(query, PAGE, "The query")),
    actions: async (agent) => session.actions(agentId(agent)),
    mail: async (agent) => session.mail(agentId(agent)),
    wait: async (agent, options) => session.wait(agentId(agent), readWaitOptions(options, WAIT_FIELDS)),
    cancelMail: async (agent, mail) => session.cancelMail(agentId(agent), id(mail, "The mail's id")),
    cancel: async (agent, reason) =>
      session.cancel(agentId(agent), reason === undefined ? reason : text(reason, "The reason")),
    setBudget: async (agent, change, options) =>
      session.setBudget(agentId(agent), fields(change ?? null, "The budget"), readOptions(options, BY)),
    resume: async (agent, input, options) => session.resume(agentId(agent), input, readOptions(options, BY)),
    delete: async (options) => session.delete(readOptions(options, { erase: "boolean" })),
    async retry(agent, options) {
      const { budget } = readOptions(options, { budget: "any" });
      return session.retry(agentId(agent), { budget: fields(budget, "The budget") });
    },
  };
}

const couldBeId = (value: unknown): boolean =>
  typeof value === "string" && value !== "" && !HALF_A_PAIR.test(value);

function checkedInbox(inbox: ClientInbox): ClientInbox {
  return {
    person: () => inbox.person(),
    async list(given) {
      const query = readOptions(given, REQUESTS, "The query");
      if ([query.since, query.until].some((time) => time !== undefined && !Number.isFinite(time)))
        throw new SealboxError("invalid", "since and until are times in epoch milliseconds.");
      return inbox.list(
        query.waitingFor
          ? { ...query, status: query.status ?? "pending", waitingFor: readPerson(query.waitingFor) }
          : query,
      );
    },
    get: async (request) => (couldBeId(request) ? inbox.get(request) : undefined),
    reveal: async (request) => (couldBeId(request) ? inbox.reveal(request) : undefined),
    answer: async (request, answer, options) =>
      couldBeId(request)
        ? inbox.answer(request, answer, readPerson(options))
        : lateAnswer(request, undefined),
    dismiss: async (request, options) =>
      couldBeId(request) ? inbox.dismiss(request, readPerson(options)) : lateAnswer(request, undefined),
    rules: { ...inbox.rules, revoke: async (rule) => couldBeId(rule) && inbox.rules.revoke(rule) },
  };
}

function checkedSchedules(schedules: ClientSchedules): ClientSchedules {
  const named = (name: string): string => id(name, "The schedule's name");
  return {
    put: async (name, spec) =>
      schedules.put(validate(nameSchema, name, "name"), fields(spec ?? null, "The schedule")),
    list: async (query) => schedules.list(readOptions(query, PAGE, "The query")),
    get: async (name) => schedules.get(named(name)),
    runs: async (name) => schedules.runs(named(name)),
    pause: async (name) => schedules.pause(named(name)),
    resume: async (name) => schedules.resume(named(name)),
    run: async (name, options) => schedules.run(named(name), readOptions(options, BY)),
    delete: async (name) => couldBeId(name) && schedules.delete(name),
  };
}

/** The client behind a check of the types of its arguments, so that every transport refuses the same and names it. */
export function checked(client: Client): Client {
  return {
    ...client,
    sessions: async (query) => client.sessions(readOptions(query, SESSIONS, "The query")),
    session(name) {
      if (HALF_A_PAIR.test(text(name, "A session's name")))
        throw new SealboxError("invalid", "A session's name cannot hold half of a surrogate pair.");
      return checkedSession(client.session(name));
    },
    cost: async (query) => client.cost(readOptions(fields(query, "The cost query"), COST, "The cost query")),
    inbox: checkedInbox(client.inbox),
    schedules: checkedSchedules(client.schedules),
  };
}
