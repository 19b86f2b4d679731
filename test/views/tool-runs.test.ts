import { createRuntime, localClient } from "sealbox";
import { expect, test } from "vitest";
import { ToolCalls } from "../../src/front-end/tool-calls.ts";
import { storyOf } from "../../src/ui/story.ts";
import { durable, firstPending } from "../support/durable.ts";
import { ALLOW } from "../support/harness.ts";

/** What the transcript, its story, a front end and the request each say of the first tool call of the agent `a`. */
async function accountsOf(client, name) {
  const session = client.session(name);
  const { entries } = await session.transcript("a");
  const entry = entries.find(({ type }) => type === "tool_call");
  const [{ seq }, calls, items] = [await session.summary(), new ToolCalls("a", () => true), []];
  for await (const envelope of session.events()) {
    items.push(...calls.apply(envelope));
    if (envelope.seq === seq) break;
  }
  const [request] = await client.inbox.list({ session: name });
  return {
    transcript: [entry.ok, entry.cut_off],
    story: storyOf(entries).find((step) => step.seq === entry.seq).failed,
    frontEnd: items[0].end,
    request: request.execution.status,
  };
}

test("every view says of a call that a crash cut off that it may have run", async () => {
  const { open, client } = durable();
  let begin;
  const begun = new Promise((resolve) => (begin = resolve));
  const agents = { a: (ctx) => ctx.tool("Pay", {}, () => new Promise(begin), { callId: "pay" }) };
  const first = await open({ agents });
  first.spawn("a", { id: "a" });
  await first.inbox.answer((await firstPending(first)).id, ALLOW);
  await begun;
  await first.crash();
  const second = await open({ agents });
  second.resumeAll();
  await firstPending(second);
  await second.suspend();
  expect(await accountsOf(client, "s")).toEqual({
    transcript: [undefined, true],
    story: true,
    frontEnd: { status: "failed", why: expect.stringContaining("may have run") },
    request: "unknown",
  });
});

test("every view shows the result of a call that outlived its agent's interrupt", async () => {
  const runtime = createRuntime();
  const agent = runtime.spawn(
    async (ctx) => {
      let paying;
      const finish = await new Promise((begin) => {
        paying = ctx.tool("Pay", {}, () => new Promise(begin));
      });
      await ctx.interrupt("a moment");
      finish("paid");
      return paying;
    },
    { id: "a" },
  );
  await runtime.inbox.answer((await firstPending(runtime)).id, ALLOW);
  await agent.wait();
  agent.resume();
  await agent.result();
  expect(await accountsOf(localClient(runtime), runtime.session)).toEqual({
    transcript: [true, undefined],
    story: false,
    frontEnd: { status: "succeeded" },
    request: "succeeded",
  });
  await runtime.close();
});
