import { uploadOf } from "../mailbox/attachment.ts";
import type { Attachment, SendOptions } from "../mailbox/attachment-schema.ts";
import type { Identity } from "../runtime/host/enqueue.ts";
import { reading } from "../util/arguments.ts";
import type { WaitOptions } from "../util/wait.ts";
import { toCardBudget } from "../views/budget.ts";
import type { Person } from "../views/terms.ts";
import { checked } from "./checked.ts";
import { httpSchedules } from "./http-schedules.ts";
import type { RequestOptions } from "./http-transport.ts";
import { type HttpClientOptions, HttpTransport } from "./http-transport.ts";
import { takingDefinitions } from "./named.ts";
import { spawnBodyOf } from "./spawn-body.ts";
import type { Client, SessionClient, SpawnOptions } from "./types.ts";

/** A small part of a request as it will be sent. Throws `invalid` if JSON cannot hold it. */
function asJson<T>(value: T, what: string): T {
  return reading(what, () => (JSON.parse(JSON.stringify({ value })) as { value: T }).value);
}

function mailOf(text: string, { attachments, key, replaces, tools }: SendOptions = {}): object {
  return { text, attachments, key, replaces, tools };
}

function sessionOf(http: HttpTransport, name: string): SessionClient {
  const path = ["sessions", name];
  const post = <T>(agent: string, action: string, body: unknown, what?: string): Promise<T> =>
    http.call("POST", [...path, "agents", agent, action], { body, what });
  const wait = async <T>(rest: string[], options: WaitOptions = {}, body?: unknown): Promise<T> => {
    const { signal, timeoutMs = Infinity } = options;
    const query = { timeout_ms: timeoutMs < Infinity ? Math.ceil(timeoutMs) : undefined };
    return http.call(body ? "POST" : "GET", [...path, "agents", ...rest], {
      query,
      signal,
      body,
      what: "The attachments",
    });
  };
  const start = async (
    agent: string,
    options: SpawnOptions = {},
    identity?: Identity,
    enqueue?: true,
  ): Promise<string> => {
    const what = "The spawn options";
    const body = { ...spawnBodyOf(options), name: agent, ...identity, enqueue };
    return (await http.call<{ agent_id: string }>("POST", [...path, "agents"], { body, what })).agent_id;
  };
  return {
    name,
    async attach(fileName, data, options) {
      const { bytes, media_type } = uploadOf(fileName, data, options);
      return http.upload([...path, "attachments"], { name: fileName, media_type }, bytes);
    },
    async attachment(id) {
      const body = await http.download([...path, "attachments", id], { described: "" });
      const end = body.indexOf("\n".charCodeAt(0));
      const attachment = JSON.parse(new TextDecoder().decode(body.subarray(0, end))) as Attachment;
      return { ...attachment, bytes: body.slice(end + 1) };
    },
    summary: () => http.call("GET", [...path, "summary"]),
    snapshot: () => http.call("GET", path),
    delete: ({ erase } = {}) => http.call("DELETE", path, { query: { erase: erase ? "true" : undefined } }),
    events: (options = {}) => http.events([...path, "events"], options),
    spawn: takingDefinitions(start),
    enqueue: takingDefinitions((agent, options, identity) => start(agent, options, identity, true)),
    async retry(agent, { budget } = {}) {
      const body = { budget: budget && toCardBudget(asJson(budget, "The budget")) };
      return (await post<{ agent_id: string }>(agent, "retry", body)).agent_id;
    },
    send: async (agent, text, options) =>
      (await post<{ mail_id: string }>(agent, "mail", mailOf(text, options), "The attachments")).mail_id,
    async post(topic, data, options) {
      const request = { body: { topic, data, key: options?.key }, what: "The event's data" };
      return (await http.call<{ event_id: string }>("POST", [...path, "posts"], request)).event_id;
    },
    untaken: (query) => http.call("GET", [...path, "posts"], { query: { ...query } }),
    cancelMail: async (agent, mail) =>
      (
        await http.call<{ cancelled: boolean }>("POST", [...path, "agents", agent, "mail", mail, "cancel"], {
          body: {},
        })
      ).cancelled,
    cancel: (agent, reason) => post(agent, "cancel", { reason }),
    setBudget: async (agent, change) => post(agent, "budget", toCardBudget(asJson(change, "The budget"))),
    resume: async (agent, input) =>
      (await post<{ resumed: boolean }>(agent, "resume", { input }, "The input")).resumed,
    transcript: (agent, { after, limit } = {}) =>
      http.call("GET", [...path, "agents", agent, "transcript"], { query: { after, limit } }),
    actions: (agent) => http.call("GET", [...path, "agents", agent, "actions"]),
    mail: (agent) => http.call("GET", [...path, "agents", agent, "mail"]),
    wait: (agent, options) => wait([agent, "outcome"], options),
    waitReply: (agent, id, options) => wait([agent, "mail", id, "reply"], options),
    ask: (agent, text, options) => wait([agent, "ask"], options, mailOf(text, options)),
  };
}

/**
 * A client for a server made with `createApp`, in a browser or anywhere with `fetch`. The link that
 * `sealbox serve` prints will do as `url`. The server decides `by`. Rejects with `unreachable` when it cannot be reached.
 */
export function httpClient(url: string | URL, options: HttpClientOptions = {}): Client {
  const http = new HttpTransport(url, options);
  return checked({
    sessions: (query) => http.call("GET", ["sessions"], { query: { ...query } }),
    overview: () => http.call("GET", ["overview"]),
    session: (name) => sessionOf(http, name),
    cost: (query = {}) =>
      http.call("GET", ["cost"], { query: asJson(query, "The cost query") as RequestOptions["query"] }),
    stats: () => http.call("GET", ["stats"]),
    erase: () => http.call("POST", ["erase"], { body: {} }),
    schedules: httpSchedules(http),
    inbox: {
      async person() {
        const { by, inboxes } = await http.call<Person>("GET", ["access"]);
        return { by, inboxes, trusted: false };
      },
      list: ({ agentId, waitingFor, ...query } = {}) =>
        http.call("GET", ["requests"], {
          query: { ...query, agent_id: agentId, mine: waitingFor && "true" },
        }),
      get: (id) => http.call("GET", ["requests", id]),
      reveal: (id) => http.call("POST", ["requests", id, "reveal"], { body: {} }),
      answer: (id, answer) =>
        http.call("POST", ["requests", id, "answer"], { body: answer ?? null, what: "The answer" }),
      dismiss: (id) => http.call("POST", ["requests", id, "dismiss"], { body: {} }),
      rules: {
        list: () => http.call("GET", ["rules"]),
        revoke: async (id) => (await http.call<{ revoked: boolean }>("DELETE", ["rules", id])).revoked,
      },
    },
  });
}
