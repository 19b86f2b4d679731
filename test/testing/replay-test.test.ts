import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { defineAgent } from "sealbox";
import { replayTest } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { completed, HOUR, question } from "../runtime/journal/site.ts";

describe("an agent whose own code is deterministic passes", () => {
  test("it is replayed between any two steps", async () => {
    let runs = 0;
    const { outcome, replays } = await replayTest(async (ctx) => {
      runs++;
      return (await ctx.step("first", () => 1)) + (await ctx.step("second", () => 2));
    });
    expect([outcome, replays, runs]).toEqual([completed(3), 2, 4]);
  });

  test("with events, and a wait that gets none", async () => {
    const events = [1, 2].map((data) => ({ topic: "paid", data }));
    const paid = (ctx) => ctx.waitFor("paid", { timeoutMs: HOUR }).catch(({ code }) => code);
    const { outcome } = await replayTest(async (ctx) => [await paid(ctx), await paid(ctx), await paid(ctx)], {
      events,
    });
    expect(outcome).toEqual(completed([1, 2, "timeout"]));
  });

  test("with steps that give another answer each time", async () => {
    let turn = 0;
    const { outcome } = await replayTest(async (ctx) => {
      const id = await ctx.step("id", () => randomUUID());
      const side = await ctx.step("side", () => turn++ % 2);
      return ctx.tool("Charge", { id, side }, (input) => input.side);
    });
    expect(outcome).toEqual(completed(0));
  });

  test("with a race that another branch would win in the second run", async () => {
    const pauses = [30, 1, 1, 30];
    const { outcome } = await replayTest((ctx) =>
      Promise.race(["a", "b"].map((name) => ctx.step(name, () => delay(pauses.shift() ?? 1, name)))),
    );
    expect(outcome).toEqual(completed("b"));
  });

  test("with sleeps, time-outs and pauses of days", async () => {
    const { outcome } = await replayTest(
      async (ctx) => {
        await ctx.sleep(48 * HOUR);
        const failing = () => Promise.reject(new Error("down"));
        await ctx.step("fetch", failing, { retry: { attempts: 3, delayMs: HOUR } }).catch(() => {});
        return (await question(ctx, "Go on?", { timeoutMs: 72 * HOUR })).behavior;
      },
      { answers: [undefined] },
    );
    expect(outcome).toEqual(completed("deny"));
  });

  test("with input, a policy, scripted answers, and children of each kind", async () => {
    const own = defineAgent({ name: "own", run: (ctx) => ctx.tool("Write", ctx.input, (n) => n) });
    const main = defineAgent({
      name: "order",
      async run(ctx) {
        const denied = await ctx.tool("Delete", {}, () => "ran").catch(({ code }) => code);
        const asked = await ctx.spawn("listed").result();
        const plain = await ctx.spawn((child) => child.step("one", () => 1)).result();
        return [denied, asked, plain, await ctx.map(ctx.input, own)];
      },
    });
    const { outcome } = await replayTest(main, {
      input: [1, 2],
      agents: { listed: async (ctx) => (await question(ctx)).answers.q },
      policy: { deny: ["Delete"] },
      answers: [{ behavior: "allow", answers: { q: "blue" } }],
    });
    expect(outcome).toEqual(completed(["permission_denied", "blue", 1, [1, 2]]));
  });

  test.each([[{}], [{ redeliver: true }]])("with mail, read with %o", async (options) => {
    const seen = new Set();
    const { outcome, replays } = await replayTest(
      async (ctx) => {
        for await (const mail of ctx.receive(options))
          mail.reply(await ctx.step("echo", () => seen.add(mail.text) && mail.text));
      },
      { mail: ["one", "two"] },
    );
    expect([outcome, [...seen], replays > 2]).toEqual([undefined, ["one", "two"], true]);
  });

  test("with an interrupt, a checkpoint, awaits of its own, and waits inside a step and a tool", async () => {
    const { outcome } = await replayTest(
      async (ctx) => {
        const given = await ctx.interrupt("Look at this");
        await delay(5);
        await ctx.step("outer", () => question(ctx));
        await ctx.tool("Outer", {}, () => question(ctx, "Sure?"));
        for (let i = ctx.restored ?? 0; i < 3; i++) {
          await ctx.tool("Send", i, () => i);
          await ctx.checkpoint(i + 1);
        }
        return given;
      },
      { resumes: ["seen"] },
    );
    expect(outcome).toEqual(completed("seen"));
  });

  test("with a loop whose rounds all begin with the same call", async () => {
    const { outcome } = await replayTest(async (ctx) => {
      for (let i = ctx.restored ?? 0; i < 3; i++) {
        await ctx.tool("Charge", {}, () => 1);
        await ctx.checkpoint(i + 1);
      }
      return "done";
    });
    expect(outcome).toEqual(completed("done"));
  });

  test("an endless one is compared up to maxOperations", async () => {
    const { outcome, replays } = await replayTest(
      async (ctx) => {
        for (;;) await ctx.sleep(HOUR).then(() => ctx.step("poll", () => 1));
      },
      { maxOperations: 6 },
    );
    expect([outcome, replays]).toEqual([undefined, 6]);
  });
});

describe("the first difference is named, with its likely cause", () => {
  let count = 0;
  const pass = (ctx) => ctx.step("pass", () => 0);

  test.each([
    [
      "the time in a tool's input",
      async (ctx) => [await ctx.tool("Charge", { at: Date.now() }, () => 1), await pass(ctx)],
      /diverges at the tool "Charge".*\(at\)[\s\S]*ctx\.step/,
    ],
    [
      "a step's name that changes",
      async (ctx) => [await ctx.step(`try ${++count}`, () => 1), await pass(ctx)],
      /does not come to the step "try \d+" again, and makes the step "try \d+"/,
    ],
    [
      "a result that changes",
      async (ctx) => `ticket ${++count} ${await pass(ctx)}`,
      /Without a replay.*ticket.*With one.*ticket/,
    ],
    ["a report that changes", (ctx) => ctx.progress(`run ${++count}`) ?? pass(ctx), /the report "progress"/],
    [
      "a variable that a step sets, in a tool's input",
      async (ctx) => {
        let token;
        await ctx.step("log in", () => {
          token = "t";
        });
        return ctx.tool("Fetch", { token }, () => 1);
      },
      /makes the tool "Fetch" with \{\}, in place of the tool "Fetch" with \{ token: 't' \}/,
    ],
    [
      "a variable that a step sets, inside another step",
      async (ctx) => {
        let token;
        await ctx.step("log in", () => {
          token = "t";
        });
        return ctx.step("fetch", () => `as ${token}`);
      },
      /step "fetch".*'as t'.*'as undefined'[\s\S]*earlier step/,
    ],
    [
      "a child's fault",
      (ctx) =>
        ctx
          .spawn(async (child) => [await child.tool("Pay", ++count, () => 1), await pass(child)], {
            id: "kid",
          })
          .result(),
      /agent "kid" diverges at the tool "Pay"/,
    ],
  ])("%s", async (_, body, words) => {
    await expect(replayTest(body)).rejects.toThrow(words);
  });

  test("a reply that changes", async () => {
    const body = async (ctx) => {
      for await (const mail of ctx.receive()) mail.reply(`number ${++count}`);
    };
    await expect(replayTest(body, { mail: ["hello"] })).rejects.toThrow(
      /a reply with 'number \d+', in place of/,
    );
  });
});

test.each([
  [
    "a step that hangs",
    (ctx) => ctx.step("slow", () => new Promise(() => {})),
    { timeoutMs: 30 },
    /the step "slow"/,
  ],
  ["a body that hangs", () => new Promise(() => {}), { timeoutMs: 30 }, /30 ms for agent "main"/],
  [
    "a question with no answer",
    (ctx) => ctx.request({ kind: "question", questions: [{ id: "q", text: "Who?" }] }),
    {},
    /"Who\?".*answers/,
  ],
  ["an answer that does not fit", question, { answers: [{ behavior: "maybe" }] }, /was refused/],
  ["an unknown option", () => 1, { store: {} }, /store/],
  ["no agent", "main", {}, /takes a function/],
])("%s is an error that says so", async (_, body, options, words) => {
  await expect(replayTest(body, options)).rejects.toThrow(words);
});
