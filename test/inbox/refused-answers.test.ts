import { describe, expect, test } from "vitest";
import { ALLOW, DENY, setup } from "../support/harness.ts";

const error = (code, words) => expect.objectContaining({ code, message: expect.stringMatching(words) });
const refused = (reason, words) => ({ ok: false, reason, message: expect.stringMatching(words) });
const approval = (options) => ({ kind: "approval", tool: "Bash", input: { command: "ls" }, options });
const plan = (options) => ({ kind: "plan", title: "P", body: "", options });
const colours = {
  kind: "question",
  questions: [
    { id: "q", text: "Which?", options: [{ label: "red" }, { label: "blue" }], multi: true },
    { id: "note", text: "Why?", initial: "none" },
  ],
};
const edit = { updatedInput: { command: "pwd" } };

describe("an allow", () => {
  test.each([
    [approval(["edit", "session"]), {}, /"allow" was not offered.*edit, session/],
    [approval(["allow"]), edit, /"edit" was not offered/],
    [approval([]), {}, /options are deny/],
    [approval(), { rule: "Bash" }, /needs remember/],
    [approval(), { updatedInput: "pwd" }, /must be an object/],
    [approval(), { updatedInput: { at: new Date(0) } }, /answer holds a Date/],
    [approval(), { remember: "session", rule: "Bash(git *)" }, /Bash\(git \*\) does not cover.*Widen/],
    [approval(), { mode: "fast" }, /approval takes .*updatedInput, remember.*not mode/],
    [approval(), { colour: "red" }, /Invalid answer.*colour/],
    [plan(["fast", "safe"]), { mode: "wild" }, /"wild" was not offered.*fast, safe/],
    [colours, { answers: { q: ["red", "red"] } }, /chosen twice/],
    [colours, { answers: { q: ["teal"] } }, /choose from "red", "blue"/],
    [colours, { answers: { x: "red" } }, /ids are q, note/],
  ])("of %j with %j is invalid, and settles nothing", async (spec, fields, words) => {
    const { inbox } = setup().runtime;
    const { id } = inbox.open(spec);
    expect(await inbox.answer(id, { ...ALLOW, ...fields })).toMatchObject(refused("invalid", words));
    expect(inbox.get(id).status).toBe("pending");
  });

  test.each([
    ["edit when only editing is on offer", approval(["edit"]), edit],
    ["choose any mode of a plan that lists none", plan(), { mode: "wild" }],
    ["carry a message", plan(), { message: "Go ahead." }],
  ])("may %s", async (_, spec, fields) => {
    const { inbox } = setup().runtime;
    const { request } = await inbox.answer(inbox.open(spec).id, { ...ALLOW, ...fields });
    expect(request.answer).toEqual({ ...ALLOW, ...fields });
  });

  test("may edit an input up to the limits that the input had", async () => {
    const { inbox } = setup({ limits: { nesting: 2, valueBytes: 200 } }).runtime;
    const { id } = inbox.open(approval());
    const allow = (updatedInput) => inbox.answer(id, { ...ALLOW, updatedInput });
    expect(await allow({ a: { b: {} } })).toMatchObject(refused("invalid", /nests/));
    expect(await allow({ a: "x".repeat(200) })).toMatchObject(refused("invalid", /200 bytes/));
    const { request } = await allow({ a: { b: 1 } });
    expect(() => Object.assign(request.answer.updatedInput.a, { b: 2 })).toThrow(TypeError);
  });
});

describe("a late answer is told what became of the request", () => {
  test.each([
    ["allowed by ann", (inbox, id) => inbox.answer(id, ALLOW, { by: "ann" })],
    ["denied", (inbox, id) => inbox.answer(id, DENY)],
    ["dismissed by bo", (inbox, id) => inbox.dismiss(id, { by: "bo" })],
  ])("already %s", async (how, settle) => {
    const { inbox } = setup().runtime;
    const { id } = inbox.open({ kind: "notification", title: "N" });
    await settle(inbox, id);
    expect(await inbox.answer(id, ALLOW)).toMatchObject(refused("already_resolved", `already ${how}\\.`));
  });

  test("it expired, at its time and no sooner, which its asker hears too", async () => {
    const { runtime, clock, actor, pending } = setup();
    const permit = (await actor()).permit({ tool: "T", timeoutMs: 100 });
    await clock.advance(99);
    const [{ id }] = await pending();
    await clock.advance(1);
    expect(await permit).toEqual({ ...DENY, reason: "expired", message: expect.stringMatching(/expired/) });
    expect(await runtime.inbox.answer(id, ALLOW)).toMatchObject(refused("expired", /expired before/));
  });

  test("its asker withdrew it", async () => {
    const { runtime, actor, pending } = setup();
    const controller = new AbortController();
    const asked = (await actor()).request({ ...plan(), signal: controller.signal });
    const [{ id }] = await pending();
    controller.abort();
    const words = /cancelled.*asker withdrew/;
    expect(await asked).toEqual({ ...DENY, reason: "cancelled", message: expect.stringMatching(words) });
    expect(await runtime.inbox.answer(id, ALLOW)).toMatchObject(refused("cancelled", words));
  });

  test("its signal was aborted before it opened", async () => {
    const { inbox } = setup().runtime;
    const { id } = inbox.open({ ...plan(), signal: AbortSignal.abort() });
    expect(await inbox.answer(id, ALLOW)).toMatchObject(refused("cancelled", /asker withdrew/));
  });

  test("its agent returned without waiting for it", async () => {
    const { runtime } = setup();
    await runtime.spawn((ctx) => void ctx.request(plan()), { id: "a" }).wait();
    const [{ id }] = runtime.inbox.list();
    expect(await runtime.inbox.answer(id, ALLOW)).toMatchObject(refused("cancelled", /"a" ended before/));
  });

  test("it never existed", async () =>
    expect(await setup().runtime.inbox.answer("req_x", ALLOW)).toEqual(
      refused("unknown", /no request "req_x".*List the inbox/),
    ));
});

test("a request that its asker waits for cannot be dismissed", async () => {
  const { inbox } = setup().runtime;
  expect(await inbox.dismiss(inbox.open(plan()).id)).toMatchObject(refused("invalid", /Allow or deny/));
});

test("who answers, and the message of denyAll, must be text", async () => {
  const { inbox } = setup().runtime;
  const { id } = inbox.open(plan());
  await expect(inbox.answer(id, ALLOW, { by: 7 })).rejects.toEqual(error("invalid", /^by must/));
  await expect(inbox.denyAll({ by: 7 })).rejects.toEqual(error("invalid", /^by must/));
  await expect(inbox.denyAll({ message: 7 })).rejects.toEqual(error("invalid", /^message must/));
  expect(inbox.get(id).status).toBe("pending");
});

test.each([
  [{ behavior: "maybe" }, 'expected { behavior: "allow" } or { behavior: "deny" }'],
  [{ ...ALLOW, mode: "fast" }, "takes behavior, message, attachments, and not mode"],
])("the answer %j to a notification is told what would do", async (answer, words) => {
  const { inbox } = setup().runtime;
  const { id } = inbox.open({ kind: "notification", title: "Done" });
  expect((await inbox.answer(id, answer)).message).toContain(words);
});

test("a request in place of its id is told that an id is a string", async () => {
  const { inbox } = setup().runtime;
  const request = inbox.open({ kind: "notification", title: "Done" });
  expect((await inbox.answer(request, ALLOW)).message).toContain("id is a string, and not");
});

test("an empty name is refused as a wrong option", async () => {
  const { inbox } = setup().runtime;
  await expect(inbox.answer("req", ALLOW, { inboxes: [""] })).rejects.toThrow(/options/);
});
