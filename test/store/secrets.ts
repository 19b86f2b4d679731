import { defineAgent, localClient, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, test } from "vitest";
import { durable, firstPending } from "../support/durable.ts";
import { ALLOW, code } from "../support/harness.ts";
import { listen, READ_TOKEN, TOKEN } from "../support/serving.ts";

const INPUT = { user: "ann", password: "correct horse", url: "https://db.test/?api_key=k3y-in-url" };
const SHOWN = { user: "ann", password: "•••", url: "https://db.test/?api_key=•••" };
const SECRETS = /correct horse|k3y-in-url|battery staple/;

/** An agent that asks to log in, and then waits for a plan so that it can be restarted after the answer too. */
function logins(backend) {
  const ran = [];
  const heard = [];
  const login = defineAgent({
    name: "login",
    async run(ctx) {
      const options = { callId: "in", onFeedback: (feedback) => heard.push(feedback.updatedInput) };
      await ctx.tool("Login", INPUT, (input) => void ran.push(input), options);
      if (ctx.input === "stay") await ctx.request({ kind: "plan", title: "Go on?", body: "" });
    },
  });
  const world = durable(backend, { agents: [login] });
  const asked = async (input, options) => {
    const runtime = await world.open(options);
    runtime.spawn("login", { id: "a", input });
    const request = await firstPending(runtime);
    await localClient(runtime).overview();
    return { runtime, request };
  };
  const resumed = async () => {
    const runtime = await world.open();
    runtime.resumeAll();
    return runtime;
  };
  const kept = () => world.store.find("default", { session: "s", kind: "secret" });
  return { ...world, ran, heard, asked, resumed, kept };
}

async function overHttp(client) {
  const { url } = await listen(createApp({ client, token: TOKEN, readToken: READ_TOKEN }));
  return { full: httpClient(url, { token: TOKEN }), reader: httpClient(url, { token: READ_TOKEN }) };
}

async function everythingReadable(client, log) {
  const session = client.session("s");
  return JSON.stringify(
    await Promise.all([
      log(),
      client.sessions(),
      client.inbox.list(),
      client.inbox.rules.list(),
      session.snapshot(),
      session.transcript("a"),
    ]),
  );
}

export function secretsSuite(backend) {
  describe("the secrets of an asked call", () => {
    test("a read-only token reads none, before or after an answer that edits and remembers", async () => {
      const { asked, client, log, ran } = logins(backend);
      const { runtime, request } = await asked();
      const { full, reader } = await overHttp(client);
      expect(await reader.inbox.get(request.id)).toMatchObject({ input: SHOWN, masked: ["password", "url"] });
      await expect(reader.inbox.reveal(request.id)).rejects.toEqual(code("forbidden"));
      const updatedInput = { ...SHOWN, password: "battery staple" };
      const result = await full.inbox.answer(request.id, { ...ALLOW, updatedInput, remember: "always" });
      await runtime.agent("a").wait();
      expect(ran).toEqual([{ ...INPUT, password: "battery staple" }]);
      expect(result.request).toMatchObject({ answer: { updatedInput: SHOWN }, masked_changes: ["password"] });
      await full.inbox.rules.list();
      expect(await everythingReadable(reader, log)).not.toMatch(SECRETS);
      await full.inbox.rules.revoke(result.request.remembered.id);
      expect(JSON.stringify(await log())).not.toMatch(SECRETS);
    });

    test("every client reveals them while the request is pending, also with no owner, and none afterwards", async () => {
      const { asked, client, store } = logins(backend);
      const { runtime, request } = await asked();
      const { full } = await overHttp(client);
      for (const { inbox } of [runtime, localClient(runtime), client, full]) {
        const revealed = await inbox.reveal(request.id);
        expect([revealed.input, revealed.masked]).toEqual([INPUT, undefined]);
        expect(await inbox.reveal("req_none")).toBeFalsy();
      }
      for (const { inbox } of [storeClient(store, { as: "a" }), localClient(runtime, { as: "a" })])
        expect(await inbox.reveal(request.id)).toBeUndefined();
      await runtime.suspend();
      expect((await full.inbox.reveal(request.id)).input).toEqual(INPUT);
      await full.inbox.answer(request.id, ALLOW);
      expect((await full.inbox.reveal(request.id)).input).toEqual(SHOWN);
    });

    test.each([
      ["an allow", undefined, INPUT],
      ["an edit of another field", { ...SHOWN, user: "bob" }, { ...INPUT, user: "bob" }],
      ["a new password", { ...SHOWN, password: "battery staple" }, { ...INPUT, password: "battery staple" }],
    ])("the tool gets them after a crash and %s with no owner", async (_, updatedInput, expected) => {
      const { asked, resumed, client, log, ran, kept } = logins(backend);
      const { runtime, request } = await asked();
      await runtime.crash();
      expect(await client.inbox.answer(request.id, { ...ALLOW, updatedInput })).toMatchObject({ ok: true });
      const next = await resumed();
      await next.agent("a").wait();
      await next.suspend();
      expect(ran).toEqual([expected]);
      expect(await everythingReadable(client, log)).not.toMatch(SECRETS);
      expect(await kept()).toEqual([]);
    });

    test("a replay hears of the real edit", async () => {
      const { asked, resumed, heard, ran } = logins(backend);
      const { runtime, request } = await asked("stay");
      await runtime.inbox.answer(request.id, { ...ALLOW, updatedInput: { ...SHOWN, user: "bob" } });
      const plan = await firstPending(runtime);
      await runtime.suspend();
      const next = await resumed();
      await next.inbox.answer(plan.id, ALLOW);
      await next.agent("a").wait();
      expect(ran).toHaveLength(1);
      expect(heard).toEqual([ran[0], ran[0]]);
    });

    test("with no owner, a deny rule judges the real value of an edit", async () => {
      const { asked, client } = logins(backend);
      const { runtime, request } = await asked(undefined, { policy: { deny: ["Login(password:battery*)"] } });
      await runtime.suspend();
      const updatedInput = { ...SHOWN, password: "battery staple" };
      const { request: settled } = await client.inbox.answer(request.id, { ...ALLOW, updatedInput });
      expect(settled.execution.status).toBe("not_run");
    });

    test.each(["session", "always"])(
      "a rule remembered with %s covers the same password after a restart, and no other",
      async (remember) => {
        const { asked, open } = logins(backend);
        const { runtime, request } = await asked();
        await runtime.inbox.answer(request.id, { ...ALLOW, remember });
        await runtime.suspend();
        const next = await open();
        const allowed = (input) =>
          next.spawn((ctx) => ctx.permit({ tool: "Login", input }), { id: input.password });
        expect((await allowed(INPUT).result()).behavior).toBe("allow");
        allowed({ ...INPUT, password: "other" });
        allowed(SHOWN);
        expect((await firstPending(next, 2)).tool).toBe("Login");
      },
    );

    test("a request whose real values are lost can only be denied", async () => {
      const { asked, client, store, kept } = logins(backend);
      const { runtime, request } = await asked();
      await runtime.suspend();
      await store.write("default", [{ ...(await kept())[0], data: undefined }]);
      const refused = await client.inbox.answer(request.id, { ...ALLOW, updatedInput: SHOWN });
      expect(refused).toMatchObject({ ok: false, message: expect.stringContaining("Deny it") });
      expect(await client.inbox.answer(request.id, { behavior: "deny" })).toMatchObject({ ok: true });
    });
  });
}
