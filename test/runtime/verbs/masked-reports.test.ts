import { localClient } from "sealbox";
import { expect, test } from "vitest";
import { setup, tick, untilStopped } from "../../support/harness.ts";

const TEXT = "GET https://x.test/?key=swordfish failed";
const fail = () => {
  throw new Error(TEXT, { cause: new Error(TEXT) });
};

test.each([
  ["a failure and its cause", fail],
  ["a retry's notice", fail, { retry: { attempts: 2, delayMs: 0 } }],
  ["a tool's error", (ctx) => ctx.tool("T", {}, fail, { harmless: true })],
  ["a child that a failure cancels", (ctx) => [ctx.spawn(untilStopped), fail()]],
  ["a cancel's reason", (ctx) => ctx.spawn(untilStopped).cancel(TEXT)],
  ["progress", (ctx) => ctx.progress(TEXT)],
  ["a to-do list", (ctx) => ctx.todo([{ id: 1, content: TEXT, status: "pending" }])],
  ["a label", () => {}, { label: TEXT }],
  ["a notification", (ctx) => ctx.notify(TEXT, TEXT)],
  ["a summary", () => TEXT],
  ["the summary of an object", () => ({ url: TEXT })],
])("a key in %s reaches neither the log nor a view", async (_, body, options) => {
  const { runtime, clock, log } = setup();
  const agent = runtime.spawn(body, options);
  await tick();
  await clock.advance(1);
  const { value: __, ...outcome } = await agent.wait();
  const client = localClient(runtime);
  const views = [
    await client.sessions(),
    await client.cost({ by: "agent" }),
    await client.session("default").snapshot(),
  ];
  expect(JSON.stringify(log)).toContain("key=•••");
  expect(JSON.stringify([log, outcome, views])).not.toContain("fish");
});

test("the code that catches an error gets it as it was thrown", async () => {
  await expect(setup().runtime.spawn(fail).result()).rejects.toThrow(TEXT);
});
