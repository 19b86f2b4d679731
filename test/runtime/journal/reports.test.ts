import { describe, expect, test } from "vitest";
import { tokens } from "../../support/harness.ts";
import { completed, HELD_AND_LET_GO, HOUR, question, range, site } from "./site.ts";

describe.each(HELD_AND_LET_GO)("an agent that is %s", (_, options) => {
  test("is billed for each round once, and makes each report once", async () => {
    const { start, pass, step, session, messages, outcome } = site();
    const main = async (ctx) => {
      for (const i of range(10)) {
        await step(ctx, `model-${i}`);
        ctx.usage(tokens(100));
        ctx.text(`${i}`);
        ctx.emit("round", i);
        ctx.progress(`${i}`);
        ctx.todo([{ id: 1, content: `${i}`, status: "in_progress" }]);
        await ctx.sleep(`pause-${i}`, HOUR);
      }
      return "done";
    };
    await start({ main }, options);
    for (const _ of range(10)) await pass(HOUR);
    const joined = async (kind, read) => (await messages(kind)).map(read).join("");
    expect(await outcome()).toEqual(completed("done"));
    expect((await session.summary()).spend).toMatchObject({ calls: 10, input_tokens: 1000 });
    expect([
      await joined("text", ({ text }) => text),
      await joined("custom", ({ data }) => data),
      await joined("progress", ({ status }) => status),
      await joined("work_state", ({ todo }) => todo.items[0].content),
    ]).toEqual(Array(4).fill("0123456789"));
  });

  test("makes a report from before a wait once, and an equal one after it too", async () => {
    const { start, answer, session, messages } = site();
    const main = async (ctx) => {
      const asked = question(ctx);
      for (const wait of [asked, undefined]) {
        ctx.usage(tokens(100));
        ctx.emit("tick");
        await wait;
      }
    };
    await start({ main }, options);
    await answer();
    expect([(await session.summary()).spend.calls, (await messages("custom")).length]).toEqual([2, 2]);
  });

  test("is billed once for usage inside a step, whether the step has ended or still waits", async () => {
    const { start, answer, session, outcome } = site();
    const main = async (ctx) => {
      await ctx.step("ended", () => ctx.usage(tokens(1)));
      await ctx.step("waiting", async () => {
        ctx.usage(tokens(10));
        await question(ctx);
      });
      ctx.usage(tokens(100));
      await question(ctx);
      ctx.usage(tokens(1000));
      return "done";
    };
    await start({ main }, options);
    await answer();
    await answer();
    expect([await outcome(), (await session.summary()).spend.input_tokens]).toEqual([
      completed("done"),
      1111,
    ]);
  });

  test("neither repeats nor forgets what it did before a loop with checkpoints", async () => {
    const { start, answer, tool, step, session, ran, outcome } = site();
    const main = async (ctx) => {
      const before = [await tool(ctx, "Read", "account"), await ctx.spawn("child").result()];
      ctx.usage(tokens(100));
      for (let round = ctx.restored ?? 0; round < 3; round++) {
        await tool(ctx, "Charge", "monthly");
        await ctx.checkpoint(round + 1);
      }
      return before;
    };
    await start({ main, child: (ctx) => step(ctx, "plan") }, options);
    for (const _ of range(3)) await answer();
    expect(await outcome()).toEqual(completed(["Read account #1", "plan #2"]));
    expect(ran).toEqual(["Read account", "plan", ...Array(3).fill("Charge monthly")]);
    expect((await session.summary()).spend.calls).toBe(1);
  });

  test("repeats nothing in a loop that begins each round with a checkpoint", async () => {
    const { start, answer, tool, ran, outcome } = site();
    const main = async (ctx) => {
      for (let round = ctx.restored ?? 0; round < 3; round++) {
        await ctx.checkpoint(round);
        await tool(ctx, "Read", "feed");
        await question(ctx);
      }
      return "done";
    };
    await start({ main }, options);
    for (const _ of range(3)) await answer();
    expect([await outcome(), ran.length]).toEqual([completed("done"), 3]);
  });
});
