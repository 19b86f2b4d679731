import { describe, expect, test } from "vitest";
import { ALLOW, code, collect, DENY, setup, tick } from "../support/harness.ts";

const options = [{ label: "red" }, { label: "__proto__", description: "odd" }];
const questions = [
  { id: "__proto__", text: "One?", options },
  { id: "many", text: "Many?", options, multi: true, allow_text: true },
  { id: "constructor", text: "Name?", initial: "Ada" },
];
const answers = (json) => ({ ...ALLOW, answers: JSON.parse(json) });

describe("questions", () => {
  test("several are answered at once, with options, free text and an initial answer", async () => {
    const { runtime, actor, pending } = setup({ policy: { mode: "allow" } });
    const asked = (await actor()).request({ kind: "question", questions });
    await runtime.inbox.answer(
      (await pending())[0].id,
      answers('{"__proto__":"__proto__","many":["red","teal"]}'),
    );
    expect(JSON.stringify((await asked).answers)).toBe(
      '{"__proto__":"__proto__","many":["red","teal"],"constructor":"Ada"}',
    );
  });

  test.each([
    ['{"many":[]}', '"__proto__" is unanswered'],
    ['{"__proto__":"blue","many":[]}', '"blue" was not offered'],
    ['{"__proto__":["red","__proto__"],"many":[]}', "exactly one"],
    ['{"__proto__":"red","many":[],"extra":"x"}', 'no question "extra"'],
    ['{"__proto__":"red","many":[1]}', "list of strings"],
    ['{"__proto__":"red","many":[],"constructor":" "}', "blank"],
  ])("%s is invalid: %s", async (json, why) => {
    const { inbox } = setup().runtime;
    const { id } = inbox.open({ kind: "question", questions });
    expect(await inbox.answer(id, answers(json))).toMatchObject({
      reason: "invalid",
      message: expect.stringContaining(why),
    });
  });

  test.each([
    [[]],
    [[questions[0], questions[0]]],
    [[{ id: "a", text: "?", allow_text: false }]],
    [[{ ...questions[0], initial: "blue" }]],
  ])("questions that cannot be answered are refused (%#)", (wrong) =>
    expect(() => setup().runtime.inbox.open({ kind: "question", questions: wrong })).toThrow(code("invalid")),
  );
});

describe("plans and directories", () => {
  const plan = { kind: "plan", title: "Plan", body: "1. Do it", options: ["careful", "quick"] };
  const directory = { kind: "directory", path: "/data", writable: true };

  test.each([
    [plan, ALLOW, ALLOW],
    [plan, { ...ALLOW, mode: "quick" }, { ...ALLOW, mode: "quick" }],
    [plan, { ...DENY, message: "smaller" }, { ...DENY, reason: "denied", message: "smaller" }],
    [directory, ALLOW, { ...ALLOW, path: "/data", writable: true }],
    [directory, { ...ALLOW, writable: false }, { ...ALLOW, path: "/data", writable: false }],
    [
      { kind: "question", questions },
      DENY,
      { ...DENY, reason: "denied", message: "The request was denied." },
    ],
  ])("the asker gets the typed answer (%#)", async (spec, answer, expected) => {
    const { runtime, actor, pending } = setup();
    const asked = (await actor()).request(spec);
    await runtime.inbox.answer((await pending())[0].id, answer);
    expect(await asked).toEqual(expected);
  });

  test("the host opens a request and waits for it", async () => {
    const { inbox } = setup().runtime;
    const { id, agent_id } = inbox.open({ ...plan, data: { ticket: 7 } });
    const settled = inbox.wait(id);
    expect((await inbox.answer(id, { ...ALLOW, mode: "reckless" })).reason).toBe("invalid");
    await inbox.answer(id, ALLOW);
    expect([agent_id, await settled]).toMatchObject(["root", { status: "resolved", data: { ticket: 7 } }]);
    await expect(inbox.wait("nope")).rejects.toEqual(code("not_found"));
  });
});

describe("I5 attention", () => {
  test("unattended requests go to the agent's inbox, else the session's, and are granted nothing", async () => {
    const { runtime, actor, pending } = setup({ inbox: "team" });
    const [plain, named] = [await actor(), await actor({}, await actor({ inbox: "ops" }))];
    plain.permit({ tool: "A" });
    runtime.setAttended(false);
    plain.permit({ tool: "B" });
    named.permit({ tool: "C" });
    expect((await pending()).map((r) => `${r.visibility} ${r.inbox}`)).toEqual([
      "inline team",
      "inbox team",
      "inbox ops",
    ]);
    expect(runtime.inbox.list({ inbox: "team", visibility: "inbox" }).map(({ tool }) => tool)).toEqual(["B"]);
  });

  test("reconcile gives what is pending and what was settled meanwhile", async () => {
    const { inbox } = setup().runtime;
    const [a, b] = ["A", "B", "C"].map((tool) => inbox.open({ kind: "approval", tool }));
    await inbox.answer(a.id, ALLOW);
    const { seq } = inbox.reconcile();
    await inbox.answer(b.id, DENY);
    expect(inbox.reconcile(seq)).toMatchObject({ pending: [{ tool: "C" }], settled: [{ tool: "B" }] });
  });

  test("denyAll redirects one subtree", async () => {
    const { runtime, actor, pending } = setup();
    const top = await actor();
    const permits = [top, await actor({}, top), await actor()].map((ctx) => ctx.permit({ tool: "T" }));
    await runtime.inbox.denyAll({ under: top.id, message: "use staging" });
    expect(await Promise.all(permits.slice(0, 2))).toEqual(
      Array(2).fill({ ...DENY, reason: "denied", message: "use staging" }),
    );
    expect((await pending()).length).toBe(1);
  });

  test("pending yields each open request once, and ends with its signal", async () => {
    const { inbox } = setup().runtime;
    const controller = new AbortController();
    const open = (tool) => inbox.open({ kind: "approval", tool });
    open("old");
    const seen = collect(inbox.pending({ signal: controller.signal }));
    await tick();
    inbox.answer(open("settled at once").id, DENY);
    open("new");
    await tick();
    controller.abort();
    expect((await seen).map(({ tool }) => tool)).toEqual(["old", "new"]);
  });
});

describe("I6 not waiting", () => {
  const later = { kind: "question", questions: [{ id: "q", text: "?" }], response_capability: "message" };

  test("notifications and questions by mail outlive their agent, and only they can be dismissed", async () => {
    const { runtime, pending } = setup();
    await runtime.spawn((ctx) => ctx.notify("Done", "All well") ?? ctx.request(later)).result();
    runtime.inbox.open({ kind: "approval", tool: "T" });
    const results = await Promise.all((await pending()).map(({ id }) => runtime.inbox.dismiss(id)));
    expect(results.map(({ ok, request }) => [ok, request.status])).toEqual([
      [true, "resolved"],
      [true, "cancelled"],
      [false, "pending"],
    ]);
  });

  test("the answer arrives as mail", async () => {
    const { runtime, actor } = setup();
    const ctx = await actor();
    const { id } = await ctx.request(later);
    await runtime.inbox.answer(id, { ...ALLOW, answers: { q: "yes" } }, { by: "ann" });
    const { value } = await ctx.receive().next();
    expect([value.request_id, value.from, JSON.parse(value.text).answers]).toEqual([id, "ann", { q: "yes" }]);
  });
});
