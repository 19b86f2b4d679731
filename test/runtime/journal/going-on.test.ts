import { describe, expect, test } from "vitest";
import { tokens } from "../../support/harness.ts";
import { completed, question, range, site } from "./site.ts";

/** Leaves a lead and its two children in the store, each child waiting for an answer. */
async function suspendedTeam(lead) {
  const place = site();
  const agents = { lead, member: (ctx) => question(ctx).then(() => ctx.input), quick: () => "done" };
  const first = await place.open(agents);
  first.spawn("lead", { id: "a" });
  await place.pass();
  await place.settled(first.suspend());
  return { ...place, agents };
}

const hire = (ctx) => range(2).map((input) => ctx.spawn("member", { id: `member-${input}`, input }));
const awaitsResults = (ctx) => Promise.all(hire(ctx).map((member) => member.result()));

test.each([
  ["results", awaitsResults],
  [
    "the outcomes of those from before its checkpoint",
    async (ctx) => {
      const values = [];
      if (!ctx.restored) await ctx.checkpoint(hire(ctx).length);
      for await (const { value } of ctx.outcomes()) values.push(value);
      return values.sort();
    },
  ],
])("a lead that is resumed by its id and awaits %s has its children go on", async (_, lead) => {
  const { open, agents, pass, answer, outcome } = await suspendedTeam(lead);
  (await open(agents)).agent("a").resume();
  await pass();
  expect((await outcome()).status).not.toBe("completed");
  await answer();
  await answer();
  expect(await outcome()).toEqual(completed([0, 1]));
});

test("close leaves alone the stored runs that its runtime never ran", async () => {
  const { open, agents, settled, pending, answer, outcome } = await suspendedTeam(awaitsResults);
  const second = await open(agents);
  await settled(second.spawn("quick").result());
  await settled(second.close());
  expect([await outcome(), (await pending()).length]).toEqual([{ status: "interrupted" }, 2]);
  await settled((await open(agents)).resumeAll());
  await answer();
  await answer();
  expect(await outcome()).toEqual(completed([0, 1]));
});

describe.each([false, true])("with record %s, a retry", (record) => {
  test("of a failed agent reuses the tools, steps and children that had completed", async () => {
    const { start, session, settled, tool, step, ran, outcome } = site();
    let broken = true;
    const main = async (ctx) => [
      await tool(ctx, "Read", 1),
      await step(ctx, "plan"),
      await ctx.spawn("child").result(),
      await ctx.step("send", () => (broken ? Promise.reject(new Error("It is down.")) : "sent")),
    ];
    await start({ main, child: (ctx) => step(ctx, "research") }, { record });
    expect((await outcome()).status).toBe("failed");
    broken = false;
    const id = await settled(session.retry("a"));
    expect(await outcome(id)).toEqual(completed(["Read 1 #1", "plan #2", "research #3", "sent"]));
    expect(ran).toHaveLength(3);
  });

  test("with a larger budget finishes a run that its budget stopped, and pays for no call twice", async () => {
    const { start, session, settled, ran, card, outcome } = site();
    const main = async (ctx) => {
      for (const i of range(5)) {
        await ctx.step(`model-${i}`, () => ran.push(i));
        ctx.usage(tokens(100));
      }
      return "done";
    };
    await start({ main }, { record }, { budget: { tokens: 250 } });
    expect(await outcome()).toMatchObject({ status: "failed", stopped_by: "token_budget" });
    const id = await settled(session.retry("a", { budget: { tokens: 1000 } }));
    expect([await outcome(id), ran]).toEqual([completed("done"), range(5)]);
    expect(await card(id)).toMatchObject({ retry_of: "a", budget: { tokens: 1000 } });
    expect((await session.summary()).spend.input_tokens).toBe(500);
  });
});

test("without record, what is kept for a retry is in nothing that clients read", async () => {
  const { start, session, log, outcome } = site();
  const main = async (ctx) => {
    await ctx.tool("Read", { path: "private input" }, () => "private result");
    await ctx.step("think", () => "private thought", { input: "private input" });
    throw new Error("It is down.");
  };
  await start({ main });
  expect((await outcome()).status).toBe("failed");
  const visible = [await log(), await session.snapshot(), await session.transcript("a")];
  expect(JSON.stringify(visible)).not.toMatch(/private (input|result|thought)/);
});
