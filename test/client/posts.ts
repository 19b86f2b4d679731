import { describe, expect, test } from "vitest";
import * as z from "zod";

const agents = {
  payee: (ctx) => ctx.waitFor("paid", { schema: z.object({ usd: z.number() }) }),
  reader: async (ctx) => (await ctx.receive().next()).value.reply("read"),
  stoppable: async (ctx) => {
    for await (const mail of ctx.receive()) {
      const { signal, replaces, tools } = mail;
      if (replaces === undefined) await ctx.waitFor("never", { signal }).catch(() => {});
      mail.reply(JSON.stringify([signal.aborted, replaces, tools]));
    }
  },
};

export function postContract(make) {
  const start = async () => (await (await make({ agents, session: "s" })).clientAs(undefined)).session("s");

  describe("events and keys", () => {
    test("an event reaches its wait once, and those that nobody took are listed in pages", async () => {
      const session = await start();
      const wrong = await session.post("paid", { usd: "ninety" });
      const id = await session.post("paid", { usd: 90 }, { key: "k" });
      expect(await session.wait(await session.spawn("payee"))).toMatchObject({ value: { usd: 90 } });
      expect(await session.post("paid", { usd: 91 }, { key: "k" })).toBe(id);
      const other = await session.post("other");
      expect(await session.untaken({ limit: 1 })).toMatchObject([{ id: wrong, state: "set_aside" }]);
      expect(await session.untaken({ after: wrong })).toMatchObject([{ id: other, state: "kept" }]);
    });

    test("a mail with a repeated key is the first mail", async () => {
      const session = await start();
      const agent = await session.spawn("reader");
      const ids = await Promise.all([1, 2].map((n) => session.send(agent, `${n}`, { key: "k" })));
      expect(await session.ask(agent, "3", { key: "k" })).toEqual({ reply: "read" });
      expect((await session.mail(agent)).flatMap(({ id }) => [id, id])).toEqual(ids);
    });

    test("a mail can be cancelled, and another can take its place", async () => {
      const session = await start();
      const agent = await session.spawn("stoppable");
      const id = await session.send(agent, "first");
      expect(await session.cancelMail(agent, id)).toBe(true);
      expect(await session.waitReply(agent, id)).toEqual({ reply: "[true,null,null]" });
      expect(await session.cancelMail(agent, id)).toBe(false);
      const options = { replaces: id, tools: [{ name: "paint" }] };
      expect(JSON.parse((await session.ask(agent, "second", options)).reply)).toEqual([
        false,
        id,
        options.tools,
      ]);
      await expect(session.send(agent, "", { tools: [{ name: "a b" }] })).rejects.toMatchObject({
        code: "invalid",
      });
    });
  });
}
