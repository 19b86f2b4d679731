import { expect, test } from "vitest";
import { durable, eventually, firstPending } from "../../support/durable.ts";
import { ALLOW, never } from "../../support/harness.ts";

test("I8: an allow given with no owner is pending in the store, and has run after the resume", async () => {
  const heard = [];
  const onFeedback = ({ text }) => heard.push(text);
  async function main(ctx) {
    await ctx.tool("Send", { to: "all" }, ({ to }) => to, { callId: "c", onFeedback });
    await ctx.permit({ tool: "Next", callId: "n" });
  }
  const { open, client } = durable(undefined, { agents: { main } });
  const first = await open();
  first.spawn("main", { id: "a" });
  const { id } = await firstPending(first);
  await first.suspend();
  await client.inbox.answer(id, { ...ALLOW, updatedInput: { to: "team" }, message: "short" });
  expect((await client.inbox.get(id)).execution).toEqual({ status: "pending" });

  for (const times of [1, 2]) {
    const again = await open();
    again.agent("a").resume();
    await expect.poll(() => heard.length).toBe(times);
    await firstPending(again);
    await again.suspend();
    expect((await client.inbox.get(id)).execution).toEqual({ status: "succeeded" });
  }
  expect(heard).toEqual(Array(2).fill(expect.stringMatching(/"all" to "team".*short/)));
});

test("I8: a call that ran when its process died has an unknown end", async () => {
  const { open, client } = durable(undefined, {
    agents: { main: (ctx) => ctx.tool("T", {}, never, { callId: "c" }) },
  });
  const first = await open();
  first.spawn("main", { id: "a" });
  const { id } = await firstPending(first);
  await first.inbox.answer(id, ALLOW);
  await eventually(first, () => first.inbox.get(id).execution.status === "running");
  await first.crash();
  await (await open()).suspend();
  expect((await client.inbox.get(id)).execution.status).toBe("unknown");
});

test("I7: an always rule is as exact in another session", async () => {
  const { open } = durable();
  const first = await open();
  const input = { command: "make", cwd: "/a" };
  first.spawn((ctx) => ctx.permit({ tool: "Bash", input }));
  await first.inbox.answer((await firstPending(first)).id, { ...ALLOW, remember: "always" });
  const other = await open({ session: "t" });
  await other.spawn((ctx) => ctx.tool("Bash", input, () => {})).result();
  other.spawn((ctx) => ctx.permit({ tool: "Bash", input: { ...input, cwd: "/b" } }));
  expect((await firstPending(other)).input.cwd).toBe("/b");
});
