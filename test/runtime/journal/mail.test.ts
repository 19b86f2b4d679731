import { describe, expect, test } from "vitest";
import { completed, HELD, HELD_AND_LET_GO, question, site } from "./site.ts";

describe.each(HELD_AND_LET_GO)("an agent that is %s", (_, options) => {
  test.each([false, true])(
    "gives each sender their own answer from one step, with redeliver %s",
    async (redeliver) => {
      const { start, send, replies } = site();
      const main = async (ctx) => {
        for await (const mail of ctx.receive({ redeliver }))
          mail.reply(await ctx.step("answer", () => `Hello, ${mail.text}`));
      };
      await start({ main }, options);
      for (const name of ["ann", "bob", "cy"]) await send(name);
      expect(await replies()).toEqual(["Hello, ann", "Hello, bob", "Hello, cy"]);
    },
  );

  test("keeps the variables of its receive loop, and answers each mail once", async () => {
    const { start, send, replies, messages } = site();
    const main = async (ctx) => {
      let history = "";
      for await (const mail of ctx.receive()) {
        history += mail.text;
        mail.reply(history);
      }
    };
    await start({ main }, options);
    for (const text of ["a", "b", "c"]) await send(text);
    expect(await replies()).toEqual(["a", "ab", "abc"]);
    expect(await messages("mail_replied")).toHaveLength(3);
  });

  test("gets from takeMail what was there at that point of its first run", async () => {
    const { start, send, answer, outcome } = site();
    const main = async (ctx) => {
      const got = [];
      for (const text of ["One?", "Two?", "Three?"]) {
        got.push(ctx.takeMail()?.text ?? "none");
        await question(ctx, text);
      }
      return got;
    };
    await start({ main }, options);
    await send("hello");
    for (let i = 0; i < 3; i++) await answer();
    expect(await outcome()).toEqual(completed(["none", "hello", "none"]));
  });

  test("sends equal mails as often as its code says, and keeps each reply", async () => {
    const { start, answer, outcome } = site();
    const agents = {
      async counter(ctx) {
        let count = 0;
        for await (const mail of ctx.receive()) if (mail.reply(`${++count}`) && count === 4) return;
      },
      async main(ctx) {
        const [counter, got] = [ctx.spawn("counter"), []];
        for (const text of ["One?", "Two?"]) {
          counter.send("count");
          got.push((await counter.ask("count")).reply);
          await question(ctx, text);
        }
        return got;
      },
    };
    await start(agents, options);
    await answer();
    await answer();
    expect(await outcome()).toEqual(completed(["2", "4"]));
  });
});

test("a mail is answered though a deploy comes while its tool waits for an approval", async () => {
  const { start, send, deploy, answer, tool, replies } = site();
  const main = async (ctx) => {
    for await (const mail of ctx.receive()) mail.reply(await tool(ctx, "Refund", mail.text));
  };
  await start({ main }, HELD);
  await send("order 7");
  await deploy({ main }, HELD);
  await answer();
  expect(await replies()).toEqual(["Refund order 7 #1"]);
});

test("with redeliver, a wake gives again only the mail that is unanswered", async () => {
  const { start, send, answer, tool, replies } = site();
  let given;
  const main = async (ctx) => {
    given = [];
    for await (const mail of ctx.receive({ redeliver: true })) {
      given.push(mail.text);
      mail.reply(await tool(ctx, "Refund", "the order"));
    }
  };
  await start({ main });
  for (const text of ["first", "second"]) {
    await send(text);
    await answer();
  }
  expect([given, await replies()]).toEqual([["second"], ["Refund the order #1", "Refund the order #2"]]);
});
