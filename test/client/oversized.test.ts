import { defineAgent, localClient, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { durable } from "../support/durable.ts";
import { code, setup } from "../support/harness.ts";
import { TOKEN } from "../support/serving.ts";
import { agents } from "./contract.ts";

const MiB = 1024 * 1024;
const HUGE = "x".repeat(60 * MiB);

/** A list of 60 MiB, which counts how many of its 60 items were read. */
function counted() {
  const read = new Set();
  const items = Array.from({ length: 60 }, (_, index) => ({
    get text() {
      read.add(index);
      return HUGE.slice(0, MiB);
    },
  }));
  return { items, read };
}

async function start(kind, options = {}, serverOptions = {}) {
  const { open, store } = durable();
  const runtime = await open({ session: "s", agents, ...options });
  await localClient(runtime).session("s").spawn("idle", { id: "a" });
  const app = createApp({ client: localClient(runtime), token: TOKEN, ...serverOptions });
  const fetch = vi.fn(app.request);
  const client = {
    local: localClient(runtime),
    store: storeClient(store),
    http: httpClient("http://localhost", { token: TOKEN, fetch }),
  }[kind];
  const write = vi.spyOn(store, "write");
  const sent = () => [...write.mock.calls, ...fetch.mock.calls.filter(([, { body }]) => body)].length;
  return { client, session: client.session("s"), sent };
}

describe.each(["local", "store", "http"])("the %s client", (kind) => {
  test("refuses an oversized mail before it is written or sent", async () => {
    const { session, sent } = await start(kind);
    await expect(session.send("a", HUGE)).rejects.toEqual(code("too_large"));
    await expect(session.ask("a", HUGE)).rejects.toEqual(code("too_large"));
    expect(sent()).toBe(0);
  });

  test.each(["spawn", "enqueue"])("reads no more of the input of a %s than the limit", async (method) => {
    const { session, sent } = await start(kind);
    const { items, read } = counted();
    await expect(session[method]("idle", { input: items })).rejects.toEqual(code("too_large"));
    expect([sent(), read.size <= 10]).toEqual([0, true]);
  });

  test("takes what raised limits allow", async () => {
    const limits = { mailBytes: 10 * MiB, valueBytes: 10 * MiB };
    const { session } = await start(kind, { limits }, { maxBodyBytes: 11 * MiB });
    const large = HUGE.slice(0, 9.5 * MiB);
    expect(await session.send("a", large)).toMatch(/^mail_/);
    expect(await session.spawn("idle", { id: "b", input: large })).toBe("b");
  });
});

test("an oversized enqueue, reason or resume reaches no store, and creates no session", async () => {
  const { client, session, sent } = await start("store");
  await expect(client.session("new").enqueue("idle", { input: HUGE })).rejects.toEqual(code("too_large"));
  await expect(session.cancel("a", HUGE)).rejects.toEqual(code("too_large"));
  await expect(session.resume("a", HUGE)).rejects.toEqual(code("too_large"));
  expect([sent(), (await client.sessions()).length]).toEqual([0, 1]);
});

describe("a long list of wrong items is read only to the first", () => {
  const wrong = () => {
    const read = new Set();
    const items = new Proxy(Array(1_000_000).fill(0), {
      get: (list, key) => read.add(key) && list[key],
    });
    return { items, read };
  };

  test("by sealbox's own schemas", async () => {
    const { items, read } = wrong();
    const ctx = await setup().actor();
    expect(() => ctx.todo(items)).toThrow(code("invalid"));
    expect(read.size).toBeLessThan(10_000);
  });

  test("by an agent's zod schema", () => {
    const { items, read } = wrong();
    const agent = defineAgent({ name: "rows", input: z.array(z.object({ id: z.string() })), run() {} });
    expect(() => setup().runtime.spawn(agent, { input: items })).toThrow(
      /^Invalid input.*0: .*expected object/,
    );
    expect(read.size).toBeLessThan(10_000);
  });
});
