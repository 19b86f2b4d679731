// Bodies that do several things at once, across a restart.
import { expect, test, vi } from "vitest";
import { memory } from "../../simulation/memory-store.js";
import { approval, defined, diverged, killedOn, pendingWith, statusOf } from "../../store/killed.ts";
import { eventually } from "../../support/durable.ts";
import { ALLOW, DENY, gate, tick } from "../../support/harness.ts";

test("a denial that had to wait for a slot is replayed after the result that overtook it", async () => {
  const [orders, readDone, hogDone] = [[], gate(), gate()];
  const main = async (ctx) => {
    const order = [];
    await Promise.all([
      ctx.tool("Write", {}, () => {}, { callId: "w" }).catch(() => order.push("denied")),
      ctx.tool("Read", {}, () => readDone, { callId: "r" }).then(() => order.push("read")),
    ]);
    orders.push(order);
    await approval(ctx);
  };
  const meanwhile = async (first) => {
    const request = await pendingWith(first, ({ tool }) => tool === "Write");
    first.spawn(() => hogDone, { id: "hog" });
    await statusOf(first, "hog", "running");
    await first.inbox.answer(request.id, DENY);
    readDone.open();
    await eventually(first, () => first.mailbox.seq > first.inbox.get(request.id).settled_seq);
    hogDone.open();
  };
  const { again } = await killedOn(memory, [defined(main)], {}, meanwhile, { concurrency: 1 });
  await (await again()).finish();
  expect(orders).toEqual([
    ["read", "denied"],
    ["read", "denied"],
  ]);
});

test("a call whose pause ends while another call has diverged waits for the answer", async () => {
  const [tries, paused] = [[], gate()];
  const flaky = () => {
    if (tries.push("try") > 1) return;
    paused.open();
    throw new Error("busy");
  };
  const code = (input) => [
    defined(async (ctx) => {
      const beside = input === "new" && ctx.step("flaky", flaky, { retry: { attempts: 2, delayMs: 100 } });
      if (beside) await paused;
      await Promise.all([ctx.step("s", () => {}, { input }), beside]);
      await approval(ctx);
    }),
  ];
  const { again, clock } = await killedOn(memory, code("old"));
  const runtime = await again({ agents: code("new") });
  const request = await diverged(runtime);
  await clock.advance(1000);
  await tick();
  expect(tries).toHaveLength(1);
  await runtime.inbox.answer(request.id, ALLOW);
  await runtime.finish();
  expect(tries).toHaveLength(2);
});

test("an ask of a child that ended without a reply is replayed", async () => {
  const quiet = async (ctx) => void (await ctx.receive().next());
  const main = async (ctx) => {
    const { outcome } = await ctx.spawn("quiet", { id: "kid" }).ask("hello");
    await approval(ctx);
    return outcome.status;
  };
  const { again } = await killedOn(memory, { main: defined(main), quiet });
  expect(await (await again()).finish()).toBe("completed");
});

test.each([
  ["no snapshot", 3],
  ["a snapshot in their midst", 2500],
])("tool calls are counted up the tree through two crashes, with %s", async (_, count) => {
  let [left, looks] = [undefined, 0];
  const reader = async (ctx) => {
    for (let i = 0; i < count; i++) ctx.external.tool("Read").complete(true);
    await ctx.checkpoint(null);
    ctx.external.tool("Read").complete(true);
    left = await ctx.step(`look ${++looks}`, () => ctx.budget().toolCalls);
    await approval(ctx);
  };
  const agents = { main: (ctx) => ctx.spawn("reader", { id: "reader" }).result(), reader };
  const { again, log } = await killedOn(memory, agents, { budget: { toolCalls: 9000 } });
  const reached = (runs) => vi.waitUntil(() => left.spent === runs * (count + 1));
  const second = await again();
  await reached(2);
  await second.crash();
  await (await again()).finish();
  await reached(3);
  const steps = (await log()).flatMap(({ message }) =>
    message.kind === "tool_call_started" ? message.step : [],
  );
  expect(steps).toEqual(steps.map((_step, i) => i + 1));
});
