import { describe, expect, test } from "vitest";
import { ALLOW, DENY, setup } from "../support/harness.ts";

const refused = (reason, words) => ({ ok: false, reason, message: expect.stringMatching(words) });
const question = { kind: "question", questions: [{ id: "q", text: "Which?" }] };
const plan = { kind: "plan", title: "P", body: "" };
const bash = (command) => ({ tool: "Bash", input: { command } });
const REMEMBER = { ...ALLOW, remember: "session" };

async function family(options, parentOptions, childOptions) {
  const world = setup(options);
  const parent = await world.actor({ id: "parent", ...parentOptions });
  return { ...world, parent, child: await world.actor({ id: "child", ...childOptions }, parent) };
}

describe("an ancestor that is not an approver", () => {
  test.each([
    ["answers a question", (ctx) => ctx.request(question), { ...ALLOW, answers: { q: "red" } }],
    ["acknowledges a notification", (ctx) => ctx.notify("Done"), ALLOW],
  ])("%s", async (_, ask, answer) => {
    const { parent, child, pending } = await family();
    ask(child);
    const [{ id }] = await pending();
    expect(await parent.inbox.answer(id, answer)).toMatchObject({ ok: true, request: { by: "parent" } });
  });

  test("cannot allow a plan", async () => {
    const { parent, child, pending } = await family({ policy: { mode: "allow" } });
    child.request(plan);
    const [{ id }] = await pending();
    expect(await parent.inbox.answer(id, ALLOW)).toMatchObject(refused("forbidden", /approver.*plan/));
  });

  test("may allow a call that a remembered rule lets it make itself", async () => {
    const { runtime, parent, child, pending } = await family({}, {}, { policy: { ask: ["Bash"] } });
    parent.permit(bash("ls"));
    await runtime.inbox.answer((await pending())[0].id, REMEMBER);
    const permit = child.permit(bash("ls"));
    await parent.inbox.answer((await pending())[0].id, ALLOW);
    expect(await permit).toMatchObject(ALLOW);
  });
});

test("an approver cannot allow a call that the asker's own deny rule cannot check", async () => {
  const { parent, child, pending } = await family(
    {},
    { approver: true },
    { policy: { deny: ["Bash(rm *)"] } },
  );
  child.permit({ tool: "Bash", input: {} });
  const [{ id }] = await pending();
  expect(await parent.inbox.answer(id, ALLOW)).toMatchObject(refused("forbidden", /needs a person/));
});

test("an agent neither sees nor answers a request from above it", async () => {
  const { parent, child, pending } = await family();
  parent.request(plan);
  const [{ id }] = await pending();
  expect(child.inbox.get(id)).toBeUndefined();
  await expect(child.inbox.wait(id)).rejects.toMatchObject({ code: "not_found" });
  expect(await child.inbox.answer(id, DENY)).toEqual(refused("forbidden", /only.*its descendants/));
});

test("an ancestor that was stopped answers nothing and waits for nothing", async () => {
  const { runtime, parent, child, pending } = await family({}, {}, { detached: true });
  child.request(plan);
  const [{ id }] = await pending();
  runtime.agent("parent").cancel();
  expect(await parent.inbox.answer(id, DENY)).toMatchObject(refused("forbidden", /ended or is stopping/));
  expect(await parent.inbox.denyAll()).toEqual([]);
  await expect(parent.inbox.wait(id)).rejects.toMatchObject({ code: "cancelled" });
});

test("denyAll resolves with what it denied, and leaves notifications", async () => {
  const { runtime, child, pending } = await family();
  child.request(plan);
  child.notify("Done");
  expect(await runtime.inbox.denyAll({ by: "ann", message: "No." })).toMatchObject([
    { kind: "plan", by: "ann", answer: { ...DENY, message: "No." } },
  ]);
  expect(await pending()).toMatchObject([{ kind: "notification" }]);
});

test("a denial that cancels its agent without a message still gives a reason", async () => {
  const { runtime, child, pending } = await family();
  child.request(plan);
  await runtime.inbox.answer((await pending())[0].id, { ...DENY, cancel_agent: true });
  const handle = runtime.agent("child");
  expect(await handle.wait()).toMatchObject({ status: "cancelled", reason: expect.stringMatching(/denied/) });
  expect(handle.mail()).toEqual([]);
});

describe("remembering", () => {
  test("a plain allow remembers nothing", async () => {
    const { runtime, child, pending } = await family();
    child.permit(bash("ls"));
    await runtime.inbox.answer((await pending())[0].id, ALLOW);
    expect(runtime.inbox.rules.list()).toEqual([]);
  });

  test.each([
    ["that it does not cover, though the policy now allows it", "pwd", { allow: ["Bash(pwd)"] }],
    ["that it covers, if the policy now has a rule to ask", "ls", { ask: ["Bash(ls)"] }],
  ])("a new rule leaves pending a call %s", async (_, command, policy) => {
    const { runtime, child, pending } = await family();
    child.permit(bash("ls"));
    child.permit(bash(command));
    const [first, second] = await pending();
    runtime.setPolicy(policy);
    expect((await runtime.inbox.answer(first.id, REMEMBER)).ok).toBe(true);
    expect(await pending()).toEqual([second]);
  });

  test("a new rule does not allow a call that is past its expiry, though its timer is late", async () => {
    let now = 0;
    const { runtime, child, pending } = await family({ clock: { now: () => now, setTimer: () => () => {} } });
    child.permit(bash("ls"));
    const expiring = child.permit({ ...bash("ls"), timeoutMs: 10 });
    const [{ id }] = await pending();
    now = 10;
    await runtime.inbox.answer(id, REMEMBER);
    expect(await expiring).toMatchObject(DENY);
  });

  test("revoking a rule is on the log", async () => {
    const { runtime, child, pending, log } = await family();
    child.permit(bash("ls"));
    await runtime.inbox.answer((await pending())[0].id, REMEMBER);
    const [rule] = runtime.inbox.rules.list();
    await runtime.inbox.rules.revoke(rule.id);
    expect(log.at(-1).message).toEqual({ kind: "rule_revoked", agent_id: "root", rule });
  });
});
