import { localClient, storeClient } from "sealbox";
import { openGateway } from "sealbox/chat";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { memoryChannel } from "../chat/support.ts";
import { durable, firstPending } from "../support/durable.ts";
import { ALLOW, code } from "../support/harness.ts";
import { listen, READ_TOKEN, TOKEN } from "../support/serving.ts";

const ROUTE = { provider: "p", model: "m" };
/** Each stands after a customer's name in one kind of text. */
const PLACES = "session agent label tag input rule file bytes secret mail command thread person".split(" ");

/** A store in which customers leave their names everywhere. `dump` gives all that it holds as one text. */
function shop(backend, dump) {
  const connect = backend();
  const world = durable(() => connect, { graceMs: 0 });
  const { open, store, clock } = world;
  const clientOf = (scope) => storeClient(store, { scope, clock });
  async function gatewayOf(scope) {
    const options = {
      client: clientOf(scope),
      channel: memoryChannel(),
      store,
      scope,
      clock,
      people: ["ana"],
    };
    const gateway = await openGateway(options);
    onTestFinished(() => gateway.close());
    return gateway;
  }
  async function customer(name, scope, gateway) {
    const session = `${name}-session`;
    const limiters = { api: { perMinute: 100, perScope: true } };
    const runtime = await open({ scope, session, record: true, limiters });
    async function body(ctx) {
      ctx.usage({ route: ROUTE, usage: { input_tokens: 5, output_tokens: 1 }, cost_usd: 1 });
      await ctx.step("large", () => `${name}-input `.repeat(5000), { limiter: "api" });
      await ctx.permit({ tool: "Bash", input: { command: `echo ${name}-rule` } });
      await ctx.permit({ tool: "Login", input: { password: `${name}-secret` } });
    }
    const names = { id: `${name}-agent`, label: `${name}-label`, tags: { who: `${name}-tag` } };
    runtime.spawn(body, { ...names, input: `${name}-input` });
    const { id } = await firstPending(runtime);
    await runtime.inbox.answer(id, { ...ALLOW, remember: "always" }, { by: `${name}-person` });
    await firstPending(runtime);
    const handle = clientOf(scope).session(session);
    await handle.attach(`${name}-file.txt`, `${name}-bytes`);
    await handle.send(names.id, `${name}-mail`);
    const left = { session, kind: "command", key: "c", state: "done", agent: "", at: 0, seq: 0 };
    await store.write(scope, [{ ...left, data: { value: `${name}-command` } }]);
    await gateway.bind(`${name}-thread`, { session });
    await gateway.flush();
    return runtime;
  }
  const traces = async (name) => {
    const all = await dump(connect);
    return PLACES.filter((place) => all.includes(`${name}-${place}`));
  };
  const holds = async (text) => (await dump(connect)).includes(text);
  return { ...world, clientOf, gatewayOf, customer, traces, holds };
}

async function overHttp(client, token = TOKEN) {
  const { url } = await listen(createApp({ client, token: TOKEN, readToken: READ_TOKEN }));
  return httpClient(url, { token });
}

const CLIENTS = [
  ["storeClient", (client) => client],
  ["httpClient", (client) => overHttp(client)],
  ["localClient", (_, runtime) => localClient(runtime)],
];

export function eraseSuite(backend, dump) {
  describe.each(CLIENTS)("erasing with %s", (_, reach) => {
    test("a session leaves none of its text, and the others all of theirs", async () => {
      const { clientOf, gatewayOf, customer, traces, holds } = shop(backend, dump);
      const [client, gateway] = [clientOf("shop"), await gatewayOf("shop")];
      const [runtime, other] = [
        await customer("zelda", "shop", gateway),
        await customer("bob", "shop", gateway),
      ];
      expect(await traces("zelda")).toEqual(PLACES);

      await (await reach(client, runtime)).session("zelda-session").delete({ erase: true });
      // A gateway that is still running must not write back what it remembers.
      await gateway.flush();
      expect([await holds("zelda"), await traces("bob")]).toEqual([false, PLACES]);
      expect((await client.cost()).rows.map(({ session, usd }) => [session, usd])).toEqual([
        ["", 1],
        ["bob-session", 1],
      ]);
      await vi.waitFor(
        () => expect(other.inbox.rules.list()).toMatchObject([{ session: "bob-session" }]),
        10_000,
      );
    });

    test("a scope leaves not even its name, and its totals and its budget go on", async () => {
      const { clientOf, gatewayOf, customer, traces, holds, store } = shop(backend, dump);
      const [client, gateway] = [clientOf("zelda-scope"), await gatewayOf("zelda-scope")];
      await customer("bob", "shop", await gatewayOf("shop"));
      await (await customer("zelda-earlier", "zelda-scope", gateway)).close();
      await client.session("zelda-earlier-session").delete();
      const runtime = await customer("zelda", "zelda-scope", gateway);

      await (await reach(client, runtime)).erase();
      await gateway.flush();
      expect([await holds("zelda"), await traces("bob")]).toEqual([false, PLACES]);
      expect([await client.sessions(), await client.inbox.rules.list()]).toEqual([[], []]);
      expect((await client.cost({ by: "model", since: 0 })).rows).toMatchObject([
        { model: "m", usd: 2, calls: 2 },
      ]);
      expect(await store.spentOnDays("zelda-scope", 0, 1)).toBe(2e9);
    });
  });

  test("a plain deletion leaves names, which a later erasure removes", async () => {
    const { clientOf, gatewayOf, customer, traces, holds } = shop(backend, dump);
    await customer("zelda", "shop", await gatewayOf("shop"));
    const session = clientOf("shop").session("zelda-session");
    await session.delete();
    expect(await traces("zelda")).toEqual(expect.arrayContaining(["label", "tag", "rule", "thread"]));
    await session.delete({ erase: true });
    expect(await holds("zelda")).toBe(false);
    await expect(session.delete({ erase: true })).rejects.toEqual(code("not_found"));
  });

  test("an erased scope that is used and erased again adds to its totals", async () => {
    const { clientOf, gatewayOf, customer, store } = shop(backend, dump);
    for (const name of ["a", "b"]) {
      await customer(name, "shop", await gatewayOf("shop"));
      await clientOf("shop").erase();
    }
    expect([(await clientOf("shop").cost()).total.usd, await store.spentOnDays("shop", 0, 1)]).toEqual([
      2, 2e9,
    ]);
  });

  test("a localClient erases no other session, and an agent or a reader nothing", async () => {
    const { clientOf, gatewayOf, customer, traces, store } = shop(backend, dump);
    const gateway = await gatewayOf("shop");
    const [runtime] = [await customer("zelda", "shop", gateway), await customer("bob", "shop", gateway)];
    const agent = storeClient(store, { scope: "shop", as: "bob-agent" });
    for (const client of [agent, await overHttp(clientOf("shop"), READ_TOKEN)]) {
      await expect(client.erase()).rejects.toEqual(code("forbidden"));
      await expect(client.session("bob-session").delete({ erase: true })).rejects.toEqual(code("forbidden"));
    }
    await expect(clientOf("shop").session("bob-session").delete({ erased: true })).rejects.toEqual(
      code("invalid"),
    );
    await localClient(runtime).erase();
    expect([await traces("zelda"), await traces("bob")]).toEqual([[], PLACES]);
  });
}
