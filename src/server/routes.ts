import type { Context, Hono } from "hono";
import * as z from "zod/mini";
import { checkInput } from "../client/named.ts";
import type { AgentDefinition, Client, SessionClient } from "../client/types.ts";
import type { Answer } from "../mailbox/request-schema.ts";
import type { Clock } from "../util/clock.ts";
import { noop, SealboxError } from "../util/errors.ts";
import { validate } from "../util/validate.ts";
import type { AgentActions } from "../views/actions.ts";
import { fromCardBudget } from "../views/budget.ts";
import { type Person, whyNotAnswer } from "../views/terms.ts";
import { type Env, type Grant, ONLY_READS } from "./access.ts";
import { approvalsResponse } from "./approvals.ts";
import { bodyOf } from "./body.ts";
import type { Explain } from "./failures.ts";
import { personOf } from "./grant.ts";
import {
  approvalQuery,
  costQuery,
  count,
  deleteQuery,
  listQuery,
  mailBody,
  pageQuery,
  postBody,
  requestQuery,
  scheduleBody,
  sessionQuery,
  text,
  waitQuery,
} from "./route-schemas.ts";
import { budgetBody, spawnBody, spawnOptionsOf } from "./spawn-body.ts";
import type { Streams } from "./streams.ts";

/** `answer` stays, since it says whether anyone's answer would reach the agent. Who may give one depends on each request. */
function withinGrant(actions: AgentActions, { readOnly }: Grant): AgentActions {
  if (!readOnly) return actions;
  const refused = { possible: false, why: ONLY_READS } as const;
  return { ...actions, send: refused, cancel: refused, resume: refused, retry: refused, set_budget: refused };
}

export function addRoutes(
  app: Hono<Env>,
  clientFor: (grant: Grant) => Client,
  streams: Streams,
  agents: readonly AgentDefinition[],
  clock: Clock,
  explain: Explain,
): void {
  const client = (c: Context<Env>): Client => clientFor(c.get("grant"));
  const session = (c: Context<Env>): SessionClient => client(c).session(c.req.param("session") as string);
  const by = (c: Context<Env>): { by?: string | undefined } => ({ by: c.get("grant").by });
  const person = (c: Context<Env>): Person => personOf(c.get("grant"));
  const waiting = (
    c: Context,
    wait: (options: { signal: AbortSignal; timeoutMs: number | undefined }) => Promise<unknown>,
  ): Promise<Response> => {
    const { timeout_ms: timeoutMs } = validate(waitQuery, c.req.query(), "query");
    return streams.wait(c.req.raw, (signal) => wait({ signal, timeoutMs }));
  };
  const json = async (value: unknown): Promise<Response> => Response.json((await value) ?? null);
  const one = "/api/sessions/:session";
  const agent = `${one}/agents/:agent` as const;

  app.get("/api/access", (c) => {
    const { readOnly, by, inboxes } = c.get("grant");
    return json({ read_only: readOnly === true, max_body_bytes: c.get("maxBodyBytes"), by, inboxes });
  });
  app.get("/api/sessions", (c) => json(client(c).sessions(validate(sessionQuery, c.req.query(), "query"))));
  app.get("/api/stats", (c) => json(client(c).stats()));
  app.get("/api/overview", (c) => json(client(c).overview()));
  app.get(`${one}/summary`, (c) => json(session(c).summary()));
  app.get("/api/cost", (c) => json(client(c).cost(validate(costQuery, c.req.query(), "query"))));
  app.get(one, (c) => json(session(c).snapshot()));
  app.delete(one, (c) =>
    json(session(c).delete({ erase: validate(deleteQuery, c.req.query(), "query").erase === "true" })),
  );
  app.post("/api/erase", (c) => json(bodyOf(c, z.strictObject({})).then(() => client(c).erase())));
  app.get(`${one}/events`, (c) =>
    streams.events(c.req.raw, session(c), {
      cursor: validate(z.optional(count), c.req.header("last-event-id") ?? c.req.query("after"), "cursor"),
      logId: c.req.query("log_id"),
      follow: c.req.query("follow") !== "false",
    }),
  );

  app.post(`${one}/agents`, async (c) => {
    const { name, enqueue, version, aliases, ...options } = await bodyOf(c, spawnBody);
    await checkInput(agents, name, options.input);
    // A client never runs a definition, so this one can stand in for the caller's.
    const definition: AgentDefinition = { name, version, aliases, run: noop };
    const given = { ...spawnOptionsOf(options), ...by(c) };
    return json({
      agent_id: await (enqueue ? session(c).enqueue(definition, given) : session(c).spawn(definition, given)),
    });
  });
  app.get(`${agent}/actions`, async (c) =>
    json(withinGrant(await session(c).actions(c.req.param("agent")), c.get("grant"))),
  );
  app.get(`${agent}/outcome`, (c) => waiting(c, (options) => session(c).wait(c.req.param("agent"), options)));
  app.post(`${agent}/cancel`, async (c) =>
    json(session(c).cancel(c.req.param("agent"), (await bodyOf(c, z.strictObject({ reason: text }))).reason)),
  );
  app.post(`${agent}/retry`, async (c) => {
    const { budget } = await bodyOf(c, z.strictObject({ budget: z.optional(budgetBody) }));
    const options = { budget: budget && fromCardBudget(budget) };
    return json({ agent_id: await session(c).retry(c.req.param("agent"), options) });
  });
  app.post(`${agent}/budget`, async (c) =>
    json(session(c).setBudget(c.req.param("agent"), fromCardBudget(await bodyOf(c, budgetBody)), by(c))),
  );
  app.post(`${agent}/resume`, async (c) => {
    const { input } = await bodyOf(c, z.strictObject({ input: z.optional(z.unknown()) }));
    return json({ resumed: await session(c).resume(c.req.param("agent"), input, by(c)) });
  });
  app.post(`${one}/posts`, async (c) => {
    const { topic, data, key } = await bodyOf(c, postBody);
    return json({ event_id: await session(c).post(topic, data, { key, ...by(c) }) });
  });
  app.get(`${one}/posts`, (c) => json(session(c).untaken(validate(listQuery, c.req.query(), "query"))));
  app.get(`${agent}/transcript`, (c) =>
    json(session(c).transcript(c.req.param("agent"), validate(pageQuery, c.req.query(), "query"))),
  );
  app.get(`${agent}/mail`, (c) => json(session(c).mail(c.req.param("agent"))));
  app.post(`${agent}/mail`, async (c) => {
    const { text: mail, ...options } = await bodyOf(c, mailBody);
    return json({ mail_id: await session(c).send(c.req.param("agent"), mail, { ...options, ...by(c) }) });
  });
  app.post(`${agent}/mail/:mail/cancel`, async (c) => {
    await bodyOf(c, z.strictObject({}));
    return json({ cancelled: await session(c).cancelMail(c.req.param("agent"), c.req.param("mail")) });
  });
  app.get(`${agent}/mail/:mail/reply`, (c) =>
    waiting(c, (options) => session(c).waitReply(c.req.param("agent"), c.req.param("mail"), options)),
  );
  app.post(`${agent}/ask`, async (c) => {
    const { text: mail, ...given } = await bodyOf(c, mailBody);
    return waiting(c, (options) =>
      session(c).ask(c.req.param("agent"), mail, { ...options, ...given, ...by(c) }),
    );
  });

  app.get("/api/requests", (c) => {
    const { agent_id: agentId, mine, ...query } = validate(requestQuery, c.req.query(), "query");
    return json(client(c).inbox.list({ ...query, agentId, waitingFor: mine && person(c) }));
  });
  app.get("/api/requests/:id", (c) => json(client(c).inbox.get(c.req.param("id"))));
  // It changes nothing, but as a POST it is refused to a grant that only reads, and no cache keeps it.
  app.post("/api/requests/:id/reveal", async (c) => {
    await bodyOf(c, z.strictObject({}));
    const request = await client(c).inbox.reveal(c.req.param("id"));
    const barrier = request?.status === "pending" && whyNotAnswer(request, person(c), clock.now());
    if (barrier)
      throw new SealboxError("forbidden", `It is revealed only to those who may answer it. ${barrier}`);
    return json(request);
  });
  app.post("/api/requests/:id/answer", async (c) =>
    json(client(c).inbox.answer(c.req.param("id"), (await bodyOf(c, z.unknown())) as Answer, person(c))),
  );
  app.post("/api/requests/:id/dismiss", async (c) =>
    json(bodyOf(c, z.unknown()).then(() => client(c).inbox.dismiss(c.req.param("id"), person(c)))),
  );
  app.get("/api/approvals", (c) => {
    const { format = "json", ...query } = validate(approvalQuery, c.req.query(), "query");
    return approvalsResponse(client(c), query, format, explain);
  });

  const schedule = "/api/schedules/:name";
  app.get("/api/schedules", (c) =>
    json(client(c).schedules.list(validate(listQuery, c.req.query(), "query"))),
  );
  app.get(schedule, (c) => json(client(c).schedules.get(c.req.param("name"))));
  app.get(`${schedule}/runs`, (c) => json(client(c).schedules.runs(c.req.param("name"))));
  app.post(schedule, async (c) => {
    const {
      agent: name,
      version,
      aliases,
      cron,
      time_zone,
      overlap,
      catch_up,
      ...options
    } = await bodyOf(c, scheduleBody);
    await checkInput(agents, name, options.input);
    const timing = { cron, timeZone: time_zone, overlap, catchUp: catch_up };
    const spec = {
      ...spawnOptionsOf(options),
      ...by(c),
      ...timing,
      agent: { name, version, aliases, run: noop },
    };
    return json(client(c).schedules.put(c.req.param("name"), spec));
  });
  for (const action of ["pause", "resume"] as const) {
    app.post(`${schedule}/${action}`, (c) =>
      json(bodyOf(c, z.strictObject({})).then(() => client(c).schedules[action](c.req.param("name")))),
    );
  }
  app.post(`${schedule}/run`, async (c) => {
    await bodyOf(c, z.strictObject({}));
    return json({ session: await client(c).schedules.run(c.req.param("name"), by(c)) });
  });
  app.delete(schedule, async (c) => json({ deleted: await client(c).schedules.delete(c.req.param("name")) }));

  app.get("/api/rules", (c) => json(client(c).inbox.rules.list()));
  app.delete("/api/rules/:id", async (c) =>
    json({ revoked: await client(c).inbox.rules.revoke(c.req.param("id")) }),
  );
}
