// What is left of a request, or of a reader of the inbox, once it is over.
import { expect, test } from "vitest";
import { hostAccess } from "../../src/runtime/api/host-access.ts";
import { durable } from "../support/durable.ts";
import { ALLOW, DENY, setup, tick } from "../support/harness.ts";

const PLAN = { kind: "plan", title: "Plan", body: "" };

test("a request expires timeoutMs after it opened, whatever the time is then", async () => {
  const { runtime, clock, log } = setup();
  await clock.advance(5000);
  runtime.inbox.open({ ...PLAN, timeoutMs: 100 });
  await clock.advance(100);
  expect(log.at(-1).message).toMatchObject({ kind: "request_settled", status: "expired" });
});

test("only a pending request with a time-out has a timer that keeps the process alive", async () => {
  const { runtime, clock } = setup();
  runtime.inbox.open(PLAN);
  const { id } = runtime.inbox.open({ ...PLAN, timeoutMs: 1e9 });
  expect(clock.timers).toBe(1);
  await runtime.inbox.answer(id, ALLOW);
  expect(clock.timers).toBe(0);
});

test("a suspended session leaves its requests pending, and no timer of theirs", async () => {
  const { open, clock, client } = durable();
  const runtime = await open();
  runtime.inbox.open({ ...PLAN, timeoutMs: 1e9 });
  await runtime.suspend();
  expect([clock.timers, (await client.inbox.list({ status: "pending" })).length]).toEqual([0, 1]);
});

test("a request that has left memory is known to have been settled, and a made-up id is not", async () => {
  const { inbox } = setup({ keptBytes: 1 }).runtime;
  const [first, second] = Array.from({ length: 8 }, () => inbox.open({ ...PLAN, body: "x".repeat(5000) }));
  await inbox.denyAll();
  expect(await inbox.answer(first.id, ALLOW)).toEqual({
    ok: false,
    reason: "already_resolved",
    message: expect.stringContaining("no longer in memory"),
  });
  expect((await inbox.answer(`${second.id}0`, ALLOW)).reason).toBe("unknown");
});

test("a child's request counts as supervised only while an ancestor reads its inbox", async () => {
  const { runtime, actor, pending } = setup();
  const parent = await actor();
  void (await actor({}, parent)).request(PLAN);
  const [request] = await pending();
  const supervised = () => hostAccess(runtime).isSupervised(request);
  expect(supervised()).toBe(false);
  const reader = parent.inbox.pending();
  await reader.next();
  expect(supervised()).toBe(true);
  await reader.return();
  expect(supervised()).toBe(false);
});

test("a question by mail is not supervised by an agent that ended without closing its reader", async () => {
  const { runtime, pending } = setup();
  const questions = [{ id: "q", text: "Why?" }];
  const child = (ctx) => void ctx.request({ kind: "question", questions, response_capability: "message" });
  await runtime.spawn((ctx) => Promise.all([ctx.inbox.pending().next(), ctx.spawn(child).wait()])).wait();
  expect(hostAccess(runtime).isSupervised((await pending())[0])).toBe(false);
});

test("the files of a denial reach the asker", async () => {
  const { runtime, actor, pending } = setup();
  const ctx = await actor();
  const attachments = [await ctx.attach("why.txt", "Too risky.")];
  const asked = ctx.request(PLAN);
  await runtime.inbox.answer((await pending())[0].id, { ...DENY, attachments });
  await tick();
  expect(await asked).toMatchObject({ behavior: "deny", attachments });
});

test("the error of a tool that a person denied has their words, and no cause", async () => {
  const { runtime, actor, pending } = setup();
  const denied = (await actor()).tool("T", {}, () => {}).catch((error) => error);
  await runtime.inbox.answer((await pending())[0].id, { ...DENY, message: "No." });
  expect([(await denied).message, "cause" in (await denied)]).toEqual(["No.", false]);
});
