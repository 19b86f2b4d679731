// What becomes of a request whose agent is restarted.
import { describe, expect, test } from "vitest";
import { gate } from "../../support/harness.ts";
import { completed, HELD, HOUR, question, site } from "./site.ts";

const plan = (ctx, title) => ctx.request({ kind: "plan", title, body: "" });
const permit = (ctx, tool, input) => ctx.permit({ tool, title: `${tool} ${input}`, input });

describe("after a deploy that changes what an agent asks", () => {
  test.each([
    [
      "a reworded request replaces the old one",
      (ctx) => plan(ctx, "old"),
      (ctx) => plan(ctx, "new"),
      ["new"],
    ],
    [
      "a permit for another input replaces the old one",
      (ctx) => permit(ctx, "A", 1),
      (ctx) => permit(ctx, "A", 2),
      ["A 2"],
    ],
    [
      "a permit for another tool leaves the old one",
      (ctx) => permit(ctx, "A", 1),
      (ctx) => permit(ctx, "B", 1),
      ["A 1", "B 1"],
    ],
    [
      "a permit leaves a request of another kind",
      (ctx) => plan(ctx, "old"),
      (ctx) => permit(ctx, "A", 1),
      ["old", "A 1"],
    ],
    [
      "a permit leaves the approval of a tool",
      (ctx) => ctx.tool("A", 1, () => {}),
      (ctx) => permit(ctx, "A", 2),
      ["A", "A 2"],
    ],
  ])("%s", async (_, before, after, titles) => {
    const { start, stop, open, settled, pass, pending } = site();
    await start({ main: before });
    await stop();
    await settled((await open({ main: after })).resumeAll());
    await pass();
    expect((await pending()).map(({ title }) => title)).toEqual(titles);
  });

  test("the request that is replaced is the one that still waits, and it says why it went", async () => {
    const { start, answer, stop, open, settled, pass, client } = site();
    await start({ main: (ctx) => plan(ctx, "first").then(() => plan(ctx, "second")) });
    await answer();
    await stop();
    await settled((await open({ main: (ctx) => plan(ctx, "new") })).resumeAll());
    await pass();
    expect(await client.inbox.list({ status: "cancelled" })).toMatchObject([
      { title: "second", reason: "Its agent has gone on another way." },
    ]);
  });

  test("a step that ends without its old question withdraws that, and says why", async () => {
    const { start, stop, open, settled, pass, client } = site();
    const agentsOf = (run) => ({
      main: (ctx) => ctx.step("work", () => run(ctx)).then(() => ctx.sleep(HOUR)),
    });
    await start(agentsOf(question));
    await stop();
    await settled((await open(agentsOf(() => {}))).resumeAll());
    await pass();
    expect(await client.inbox.list({ status: "cancelled" })).toMatchObject([
      { reason: "Its agent has gone on without it." },
    ]);
  });
});

test("after a restart, a request's signal still withdraws it", async () => {
  const { start, stop, open, settled, pass, client, outcome } = site();
  const withdraw = new AbortController();
  const main = async (ctx) => (await question(ctx, "Go?", { signal: withdraw.signal })).reason;
  await start({ main });
  await stop();
  await settled((await open({ main })).resumeAll());
  withdraw.abort();
  await pass();
  expect([await outcome(), await client.inbox.list({ status: "cancelled" })]).toMatchObject([
    completed("cancelled"),
    [{ reason: "Its asker withdrew it." }],
  ]);
});

describe("a call with a callId whose request expired", () => {
  const paying = (tool) => async (ctx) => {
    const pay = () => tool(ctx, "Pay", 5, { callId: "pay", timeoutMs: 1000 }).catch(({ reason }) => reason);
    const got = [await pay(), await pay()];
    await question(ctx);
    return got;
  };

  test("is asked anew by a repeat, and a replay gives each of the two what it got", async () => {
    const { start, pass, answer, tool, outcome, ran } = site();
    await start({ main: paying(tool) });
    await pass(1000);
    await answer();
    await answer();
    expect([await outcome(), ran]).toEqual([completed(["expired", "Pay 5 #1"]), ["Pay 5"]]);
  });
});

test("a request that expired before a timer was due wins against it, however late a worker comes", async () => {
  const { start, stop, pass, worker, outcome } = site();
  const main = (ctx) =>
    Promise.race([
      ctx.sleep(2000).then(() => "slept"),
      question(ctx, "Go?", { timeoutMs: 1000 }).then(({ reason }) => reason),
    ]);
  await start({ main });
  await stop();
  await pass(HOUR);
  await worker({ main });
  expect(await outcome()).toEqual(completed("expired"));
});

test("an agent that waits for an answer says that it waits for a person", async () => {
  const { start, card } = site();
  await start({ main: question }, HELD);
  expect((await card()).waiting_for).toBe("person");
});

test("a notice from a branch that outlives its agent is dropped", async () => {
  const { start, pass, pending } = site();
  const late = gate();
  await start({ main: (ctx) => void late.then(() => ctx.notify("Too late")), other: question }, HELD);
  late.open();
  await pass();
  expect(await pending()).toEqual([]);
});
