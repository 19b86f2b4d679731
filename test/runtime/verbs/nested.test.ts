import { createRuntime } from "sealbox";
import { expect, test } from "vitest";
import { durable, firstPending } from "../../support/durable.ts";

const ALLOW = { behavior: "allow" };

async function restarted(before, after = before) {
  const { open, log } = durable();
  const first = await open({ agents: { top: before } });
  first.spawn("top", { id: "top" });
  const request = await firstPending(first);
  await first.crash();
  const runtime = await open({ agents: { top: after } });
  runtime.agent("top").resume();
  return { runtime, request, log, top: runtime.agent("top") };
}

test("a nested agent comes back with its request, and its tool call goes on as one", async () => {
  const { runtime, request, top, log } = await restarted(async ({ external }) => {
    const child = external.nested("helper");
    const start = await external.operation("start", () => child.ctx.external.tool("Search").start);
    const { behavior } = await child.ctx.permit({ tool: "Ship" });
    child.ctx.external.tool("Search", { continues: start }).complete(true);
    child.complete();
    return [child.ctx.id, behavior];
  });
  await runtime.inbox.answer(request.id, ALLOW);
  expect([await top.result(), runtime.inbox.list().length]).toEqual([[request.agent_id, "allow"], 1]);
  await runtime.suspend();
  const kinds = (await log()).map(({ message }) => message.kind);
  expect(kinds.filter((kind) => kind.startsWith("tool_call"))).toEqual([
    "tool_call_started",
    "tool_call_completed",
  ]);
});

test("a nested agent that the replay does not come to is cancelled", async () => {
  const { runtime, request, top } = await restarted(
    (ctx) => ctx.external.nested("helper").ctx.permit({ tool: "Ship" }),
    () => "done",
  );
  await top.result();
  expect((await runtime.agent(request.agent_id).wait()).status).toBe("cancelled");
});

test("the agent that runs a nested one gives up its slot while that waits", async () => {
  const runtime = createRuntime({ concurrency: 1 });
  runtime.spawn((ctx) => ctx.external.nested("helper").ctx.permit({ tool: "Ship" }));
  await firstPending(runtime);
  expect(await runtime.spawn(() => "ran").result()).toBe("ran");
  await runtime.close();
});

test("an operation that ends without coming to its request again withdraws it", async () => {
  const then = (inside) => async (ctx) => {
    await ctx.external.operation("work", () => inside(ctx));
    return ctx.inbox.list({ status: "pending" });
  };
  const { top } = await restarted(
    then((ctx) => ctx.permit({ tool: "Ship", callId: "c" })),
    then(() => undefined),
  );
  expect(await top.result()).toEqual([]);
});
