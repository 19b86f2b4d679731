import { describe, expect, test } from "vitest";
import { createPolicy, localClient } from "../../src/index.ts";
import { ALLOW, code, DENY, gate, setup, tick } from "../support/harness.ts";

const HOUR = 3_600_000;
const MANAGERS = {
  when: "Refund(usd:>500)",
  inbox: "managers",
  count: 2,
  escalate: [{ afterMs: HOUR, inbox: "directors" }],
};
const LEGAL = { when: "Refund(usd:>5000)", inbox: "legal" };
const POLICY = { allow: ["Refund"], deny: ["Refund(usd:>90000)"], approvals: [MANAGERS, LEGAL] };

const manager = (by) => ({ by, inboxes: ["managers"] });
const [ANN, BOB, CAT] = ["ann", "bob", "cat"].map(manager);
const DAN = { by: "dan", inboxes: ["directors"] };
const LEE = { by: "lee", inboxes: ["legal"] };
const forbidden = (words) => ({ ok: false, reason: "forbidden", message: expect.stringMatching(words) });

/** An agent has asked to refund `input`. */
async function asked(input = { usd: 900 }, { policy = POLICY, spawn = {}, ...options } = {}) {
  const world = setup({ policy });
  const ctx = await world.actor(spawn);
  const ran = [];
  const result = ctx.tool("Refund", input, (given) => ran.push(given), options).catch((error) => error);
  const [{ id }] = await world.pending();
  const answer = async (person, given = ALLOW) => {
    const answered = await world.runtime.inbox.answer(id, given, person);
    await tick();
    return answered;
  };
  return { ...world, ctx, id, ran, result, answer, request: () => world.runtime.inbox.get(id) };
}

describe("a call that approvals matches", () => {
  test.each([
    [{ allow: ["Refund"] }, { usd: 501 }, "ask"],
    [{ allow: ["Refund"] }, { usd: 500 }, "allow"],
    [{ mode: "allow" }, { usd: "a lot" }, "ask"],
    [{ mode: "deny" }, { usd: 501 }, "ask"],
    [{ mode: "deny" }, {}, "deny"],
    [{ deny: ["Refund"] }, { usd: 501 }, "deny"],
  ])("under %j, %j gets %s", (policy, input, decision) =>
    expect(createPolicy({ ...policy, approvals: [MANAGERS] }).decide("Refund", input).decision).toBe(
      decision,
    ),
  );

  test.each([
    [{ count: 0 }, /count/],
    [{ inbox: "" }, /inbox/],
    [{ quorum: 2 }, /quorum/],
    [{ when: "Refund(usd:>$500)" }, /comparison/],
    [{ escalate: [{ afterMs: -1, inbox: "x" }] }, /afterMs/],
  ])("a rule with %j is refused", (wrong, words) =>
    expect(() => createPolicy({ approvals: [{ ...MANAGERS, ...wrong }] })).toThrow(words),
  );

  test("runs once two different people of the inbox have allowed it", async () => {
    const { answer, ran, request, runtime } = await asked(undefined, { harmless: true });
    expect(request()).toMatchObject({
      inbox: "managers",
      visibility: "inbox",
      options: ["allow", "edit", "deny"],
    });
    expect(await answer(ANN)).toMatchObject({
      ok: true,
      request: { status: "pending", votes: [{ by: "ann" }] },
    });
    for (const again of ["ann", " Ann", "ａｎｎ", "a\u200bnn"])
      expect(await answer(manager(again))).toMatchObject(forbidden(/You have allowed this/));
    expect([ran, runtime.tree.counts().waiting]).toEqual([[], 1]);
    await answer(BOB);
    expect(ran).toEqual([{ usd: 900 }]);
    expect((await answer(CAT)).message).toMatch(/already allowed by ann and bob/);
  });

  test.each([
    [DAN, /inbox managers may answer this until it escalates. You answer for directors/],
    [{ by: "eve", trusted: false }, /names no inbox/],
    [{ by: "eve", inboxes: [] }, /names no inbox/],
    [manager("Sam"), /You started this run/],
    [{ by: "sam" }, /You started this run/],
  ])("is not for %j to allow, edit or deny", async (person, words) => {
    const { answer, request, runtime } = await asked(undefined, { spawn: { by: "sam" } });
    for (const given of [ALLOW, DENY, { ...ALLOW, updatedInput: { usd: 1 } }])
      expect(await answer(person, given)).toMatchObject(forbidden(words));
    expect(await runtime.inbox.denyAll(person)).toEqual([]);
    expect([request().status, request().votes]).toEqual(["pending", undefined]);
  });

  test.each([undefined, "", " ", "undefined"])("takes no allow by %j", async (by) => {
    const { answer } = await asked();
    expect(await answer(manager(by))).toMatchObject(forbidden(/needs a name/));
  });

  test("is answered by no agent, approver or not, which cannot read its secrets or edit its way into one", async () => {
    const { runtime, actor, pending } = setup({ policy: { approvals: [MANAGERS] } });
    const lead = await actor({ approver: true });
    const child = await actor({}, lead);
    for (const usd of [900, 5])
      void child.permit({ tool: "Refund", input: { usd, password: "hunter2hunter2" } });
    const [large, small] = await pending();
    for (const given of [ALLOW, DENY])
      expect(await lead.inbox.answer(large.id, given, ANN)).toMatchObject(forbidden(/only the people/));
    expect(await lead.inbox.answer(small.id, { ...ALLOW, updatedInput: { usd: 900 } })).toMatchObject(
      forbidden(/only the people/),
    );
    const asLead = localClient(runtime, { as: lead.id }).inbox;
    expect(
      [lead.inbox.reveal(large.id), await asLead.reveal(large.id)].map(({ input }) => input.password),
    ).toEqual(["•••", "•••"]);
    expect((await lead.inbox.denyAll()).map(({ id }) => id)).toEqual([small.id]);
  });

  test("is answered by no remembered rule, and saves none", async () => {
    const { runtime, actor, pending } = setup({ policy: { approvals: [MANAGERS] } });
    const ctx = await actor();
    for (const usd of [5, 900]) void ctx.permit({ tool: "Refund", input: { usd } });
    const [small, large] = await pending();
    await runtime.inbox.answer(small.id, { ...ALLOW, remember: "always", rule: "Refund" });
    void ctx.permit({ tool: "Refund", input: { usd: 901 } });
    expect((await pending()).map(({ input }) => input.usd)).toEqual([900, 901]);
    expect((await runtime.inbox.answer(large.id, { ...ALLOW, remember: "session" }, ANN)).reason).toBe(
      "invalid",
    );
  });

  test.each([
    [{ mode: "allow", approvals: [] }, ["managers"]],
    [{ approvals: [{ ...MANAGERS, inbox: "interns", count: 1 }] }, ["managers", "interns"]],
  ])("keeps its terms under a child's policy %j", async (policy, inboxes) => {
    const { request } = await asked(undefined, { spawn: { policy, inbox: "mine" } });
    expect(request().terms.map(({ inbox }) => inbox)).toEqual(inboxes);
  });

  test("must meet every rule that matches", async () => {
    const { answer, ran } = await asked({ usd: 6000 });
    for (const person of [ANN, BOB]) await answer(person);
    expect([await answer(CAT), ran]).toMatchObject([forbidden(/waits for legal/), []]);
    await answer(LEE);
    expect(ran).toHaveLength(1);
  });

  test("keeps the terms that it opened with", async () => {
    const { answer, ran, runtime } = await asked();
    runtime.setPolicy({ mode: "allow" });
    await answer(ANN, { ...ALLOW, updatedInput: { usd: 901 } });
    expect(ran).toEqual([]);
  });

  test("does not run if a deny rule has come since", async () => {
    const { answer, ran, runtime } = await asked();
    await answer(ANN);
    runtime.setPolicy({ deny: ["Refund"] });
    expect([(await answer(BOB)).request.execution.status, ran]).toEqual(["not_run", []]);
  });

  test("has terms when the host opens it", () => {
    const { inbox } = setup({ policy: POLICY }).runtime;
    expect(inbox.open({ kind: "approval", tool: "Refund", input: { usd: 900 } }).terms).toHaveLength(1);
  });

  test("cannot be reported by an adapter that did not ask, or that asked about less", async () => {
    const { actor, runtime, pending } = setup({ policy: { approvals: [MANAGERS] } });
    const ctx = await actor();
    const start = () => ctx.external.tool("Refund", { callId: "c", input: { usd: 900 } });
    expect(start).toThrow(/nobody was asked/);
    const permit = ctx.permit({ tool: "Refund", input: { usd: 5 }, callId: "c" });
    await runtime.inbox.answer((await pending())[0].id, ALLOW);
    await permit;
    expect(start).toThrow(expect.objectContaining({ reason: "policy", cause: { decision: "deny" } }));
  });
});

describe("an escalation", () => {
  test("adds its inbox at its time, and the first still counts", async () => {
    const { answer, clock, ran, runtime } = await asked();
    const directors = runtime.inbox.pending({ inbox: "directors" });
    const arrived = [];
    void directors.next().then(({ value }) => arrived.push(value.id));
    await clock.advance(HOUR - 1);
    expect([(await answer(DAN)).ok, runtime.inbox.list({ inbox: "directors" }), arrived]).toEqual([
      false,
      [],
      [],
    ]);
    await clock.advance(1);
    await tick();
    expect([runtime.inbox.list({ inbox: "directors" }).length, arrived.length]).toEqual([1, 1]);
    for (const person of [DAN, ANN]) await answer(person);
    expect(ran).toHaveLength(1);
  });
});

describe("an edit", () => {
  const edit = (updatedInput, revision) => ({ ...ALLOW, updatedInput, revision });

  test("voids the allows before it, and only an allow that names it counts", async () => {
    const { answer, ran, request } = await asked();
    await answer(ANN);
    await answer(BOB, edit({ usd: 400 }));
    expect(request()).toMatchObject({ input: { usd: 900 }, edited_input: { usd: 400 }, revision: 1 });
    expect(await answer(CAT)).toMatchObject({
      reason: "invalid",
      message: expect.stringMatching(/bob has edited.*revision 1/),
    });
    expect(ran).toEqual([]);
    await answer(ANN, { ...ALLOW, revision: 1 });
    expect(ran).toEqual([{ usd: 400 }]);
  });

  test("that changes nothing is a plain allow", async () => {
    const { answer, ran } = await asked();
    await answer(ANN);
    await answer(BOB, edit({ usd: 900 }));
    expect(ran).toEqual([{ usd: 900 }]);
  });

  test("adds the terms of the rules that it comes to match, and is refused if a deny rule does", async () => {
    const { answer, request } = await asked();
    expect((await answer(ANN, edit({ usd: 99_000 }))).message).toMatch(/deny rule/);
    await answer(ANN, edit({ usd: 6000 }));
    expect(request().terms.map(({ inbox }) => inbox)).toEqual(["managers", "legal"]);
  });

  test("of an ordinary request cannot get round the terms", async () => {
    const { answer, request, ran } = await asked({ usd: 5 }, { policy: { approvals: [MANAGERS] } });
    const anyone = { by: "eve", trusted: false };
    expect(await answer(anyone, edit({ usd: 900 }))).toMatchObject(
      forbidden(/With this edit, the call needs managers/),
    );
    expect((await answer({ by: "ann" }, { ...edit({ usd: 900 }), remember: "always" })).reason).toBe(
      "invalid",
    );
    await answer({ by: "ann" }, edit({ usd: 900 }));
    expect([request().inbox, request().saves, ran]).toEqual(["managers", undefined, []]);
    await answer(BOB, { ...ALLOW, revision: 1 });
    expect(ran).toEqual([{ usd: 900 }]);
  });

  test("keeps its secrets out of the log, and the tool gets them", async () => {
    const { answer, ran, log, runtime, id } = await asked({ usd: 900, password: "first-secret-value" });
    await answer(ANN, {
      ...edit({ usd: 800, password: "second-secret-value" }),
      message: "token=abcdef0123456789abcd",
    });
    expect(runtime.inbox.reveal(id).edited_input.password).toBe("second-secret-value");
    await answer(BOB, edit({ usd: 700, password: "•••" }, 1));
    await answer(ANN, { ...ALLOW, revision: 2 });
    expect(ran).toEqual([{ usd: 700, password: "second-secret-value" }]);
    expect(JSON.stringify(log)).not.toMatch(/secret-value|abcdef0123/);
  });

  test("reaches the agent with what each person said", async () => {
    const heard = [];
    const { answer } = await asked(undefined, { onFeedback: ({ text }) => heard.push(text) });
    await answer(ANN, { ...edit({ usd: 800 }), message: "Less postage." });
    await answer(BOB, { ...ALLOW, revision: 1, message: "Fine." });
    expect(heard).toEqual([expect.stringMatching(/from 900 to 800.*ann: Less postage.\nbob: Fine./)]);
  });
});

describe("who is behind a call", () => {
  const refund = (ctx) => ctx.permit({ tool: "Refund", input: { usd: 900 } });

  test("is whoever started the run or sent the mail, through children and other agents", async () => {
    const { runtime, pending } = setup({ policy: POLICY });
    const payer = runtime.spawn(
      async (ctx) => {
        for await (const _ of ctx.receive()) await ctx.spawn(refund).wait();
      },
      { by: "ops" },
    );
    const desk = runtime.spawn(
      async (ctx) => {
        for await (const mail of ctx.receive()) ctx.agent(payer.id).send(mail.text);
      },
      { by: "sam" },
    );
    desk.send("refund it", { by: "ann" });
    await tick();
    expect((await pending())[0].requested_by).toEqual(["ops", "sam", "ann"]);
  });

  test("is no longer the sender of a mail that was answered before the next", async () => {
    const { runtime, pending } = setup({ policy: POLICY });
    const done = gate();
    const desk = runtime.spawn(async (ctx) => {
      for await (const mail of ctx.receive()) {
        if (mail.text !== "wait") mail.reply("On it.");
        if (mail.text === "refund") done.open(void refund(ctx));
      }
    });
    for (const [by, text] of Object.entries({ ann: "hello", bob: "wait", cat: "refund" }))
      desk.send(text, { by });
    await done;
    expect((await pending())[0].requested_by).toEqual(["bob", "cat"]);
  });
});

describe("a person with inboxes", () => {
  test("answers, dismisses and denies in no other, and saves no rule", async () => {
    const { runtime, actor, pending } = setup();
    for (const inbox of ["directors", "managers"]) {
      const ctx = await actor({ inbox });
      void ctx.permit({ tool: "Pay" });
      ctx.notify("Look");
    }
    const [notice] = (await pending()).filter(({ kind }) => kind === "notification");
    const [other, own] = (await pending()).filter(({ kind }) => kind === "approval");
    expect(await runtime.inbox.answer(other.id, ALLOW, ANN)).toMatchObject(forbidden(/inbox directors/));
    expect(await runtime.inbox.dismiss(notice.id, ANN)).toMatchObject(forbidden(/inbox directors/));
    expect(await runtime.inbox.answer(own.id, { ...ALLOW, remember: "always" }, ANN)).toMatchObject(
      forbidden(/every inbox/),
    );
    expect((await runtime.inbox.denyAll(ANN)).map(({ id }) => id)).toEqual([own.id]);
    await expect(runtime.inbox.answer(other.id, ALLOW, { inboxes: "directors" })).rejects.toEqual(
      code("invalid"),
    );
  });
});

describe("a denial says why", () => {
  test("one person's no ends it, whoever has allowed", async () => {
    const { answer, result } = await asked();
    await answer(ANN);
    await answer(BOB, DENY);
    expect(await result).toMatchObject({ code: "permission_denied", reason: "denied" });
  });

  test("it expired with too few allows", async () => {
    const { answer, result, clock } = await asked(undefined, { timeoutMs: 10 });
    await answer(ANN);
    await clock.advance(10);
    expect([(await result).reason, (await answer(BOB)).reason]).toEqual(["expired", "expired"]);
  });

  test("it was withdrawn, or a rule stopped it", async () => {
    const controller = new AbortController();
    const { result, ctx } = await asked(undefined, { signal: controller.signal });
    controller.abort();
    const stopped = await ctx.permit({ tool: "Refund", input: { usd: 99_000 } });
    expect([(await result).reason, stopped.reason]).toEqual(["cancelled", "policy"]);
  });
});

describe("the votes of a request", () => {
  test("say who allowed when, and the last one settles it and lets the call run", async () => {
    const { answer, clock } = await asked();
    await answer(ANN);
    await clock.advance(5);
    const last = await answer(BOB);
    expect(last).toMatchObject({ ok: true, request: { status: "resolved", by: "bob" } });
    expect(last.request.execution?.status).not.toBe("not_run");
    expect(last.request.masked).toBeUndefined();
    expect(last.request.votes).toEqual([
      { by: "ann", at: clock.now() - 5, revision: 0, inboxes: ["managers"] },
      { by: "bob", at: clock.now(), revision: 0, inboxes: ["managers"] },
    ]);
  });

  test("show each message, without the secret that one of them holds", async () => {
    const { answer, log } = await asked();
    await answer(ANN, { ...ALLOW, message: "Fine." });
    const { request } = await answer(BOB, { ...ALLOW, message: "Use TOKEN=swordfish now" });
    expect(request.votes.map(({ message }) => message)).toEqual(["Fine.", "Use TOKEN=••• now"]);
    expect(JSON.stringify(log)).not.toContain("fish");
  });

  test("give the asker the one message that there is as it was written", async () => {
    const { answer } = await asked();
    await answer(ANN);
    expect((await answer(BOB, { ...ALLOW, message: "Be quick." })).request.answer.message).toBe("Be quick.");
  });

  test("give the asker each attached file once, and no more files than one answer may have", async () => {
    const { answer, ctx } = await asked();
    const files = await Promise.all(Array.from({ length: 33 }, (_, i) => ctx.attach(`${i}.txt`, `${i}`)));
    await answer(ANN, { ...ALLOW, attachments: files.slice(0, 31) });
    expect(await answer(BOB, { ...ALLOW, attachments: files.slice(30) })).toMatchObject({
      reason: "invalid",
      message: expect.stringContaining("32 files"),
    });
    const { request } = await answer(BOB, { ...ALLOW, attachments: files.slice(30, 32) });
    expect(request.answer.attachments).toEqual(files.slice(0, 32));
  });

  test("say which secrets an edit changed, and not how", async () => {
    const { answer } = await asked({ usd: 900, token: "a", password: "b" });
    const { request } = await answer(ANN, {
      ...ALLOW,
      updatedInput: { usd: 800, token: "c", password: "d" },
    });
    expect(request.votes[0].changes).toEqual([
      "usd changed from 900 to 800",
      "a masked value was changed in token, password",
    ]);
  });

  test.each([
    [20, "f19 set to 1"],
    [23, "3 more changes"],
  ])("list an edit of %i fields up to: %s", async (length, last) => {
    const { answer } = await asked();
    const added = Object.fromEntries(Array.from({ length }, (_, i) => [`f${i}`, 1]));
    const { request } = await answer(ANN, { ...ALLOW, updatedInput: { usd: 900, ...added } });
    expect(request.votes[0].changes.slice(19).at(-1)).toBe(last);
  });

  test("take 100 edits, and after that only allows and denials", async () => {
    const { runtime, id } = await asked();
    const edit = (revision) =>
      runtime.inbox.answer(id, { ...ALLOW, revision, updatedInput: { usd: 1000 + revision } }, ANN);
    for (let revision = 0; revision < 100; revision++) expect((await edit(revision)).ok).toBe(true);
    expect(await edit(100)).toMatchObject({
      reason: "invalid",
      message: expect.stringContaining("100 times"),
    });
    expect((await runtime.inbox.answer(id, { ...ALLOW, revision: 100 }, BOB)).request.status).toBe(
      "resolved",
    );
  });

  test("refuse an allow of a revision that does not exist", async () => {
    const { answer } = await asked();
    const refused = { reason: "invalid", message: expect.stringContaining("has not been edited") };
    expect(await answer(ANN, { ...ALLOW, revision: 1 })).toMatchObject(refused);
    await answer(ANN);
    expect(await answer(BOB, { ...ALLOW, revision: 1 })).toMatchObject(refused);
  });

  test("refuse a second allow of the same person, and say so", async () => {
    const { answer } = await asked();
    await answer(ANN);
    expect(await answer(ANN)).toMatchObject(forbidden(/^You have allowed this/));
  });
});

test("one whose edit would need other people is told which", async () => {
  const { answer } = await asked({ usd: 1 }, { force: true });
  const edit = { ...ALLOW, updatedInput: { usd: 6000 } };
  expect(await answer({ by: "eve", trusted: false }, edit)).toMatchObject(
    forbidden(/^With this edit, the call needs managers and legal\./),
  );
});

test("a reader cannot change a request's terms", async () => {
  const { request } = await asked();
  expect(() => Object.assign(request().terms[0], { count: 1 })).toThrow(TypeError);
});

test("a question has no terms, although every tool has", () => {
  const { runtime } = setup({ policy: { approvals: [{ when: "*", inbox: "legal" }] } });
  const request = runtime.inbox.open({ kind: "question", questions: [{ id: "q", text: "Why?" }] });
  expect(request.terms).toBeUndefined();
});

describe("a request that escalates in several steps", () => {
  const escalate = [
    { afterMs: 3 * HOUR, inbox: "board" },
    { afterMs: HOUR, inbox: "directors" },
    { afterMs: 2 * HOUR, inbox: "owners" },
  ];
  const policy = { approvals: [{ ...MANAGERS, escalate }] };

  /** Collects the ids that a reader of this inbox is given. */
  function follow({ runtime }, inbox, signal) {
    const ids = [];
    void (async () => {
      for await (const { id } of runtime.inbox.pending({ inbox, signal })) ids.push(id);
    })();
    return ids;
  }

  test("lists them in the order of their times", async () => {
    const { request } = await asked(undefined, { policy });
    expect(request().terms[0].escalations.map(({ inbox }) => inbox)).toEqual([
      "directors",
      "owners",
      "board",
    ]);
  });

  test("reaches the reader of each inbox once, at that inbox's time", async () => {
    const world = await asked(undefined, { policy });
    const readers = ["directors", "owners", "board", "legal"].map((inbox) => follow(world, inbox));
    await tick();
    const counts = [];
    for (let hour = 0; hour < 3; hour++) {
      await world.clock.advance(HOUR);
      await tick();
      counts.push(readers.map((ids) => ids.length).join(""));
    }
    expect(counts).toEqual(["1000", "1100", "1110"]);
  });

  test.each([
    ["it is settled", ({ answer }) => answer(ANN, DENY)],
    ["its reader leaves", (_, reader) => reader.abort()],
  ])("leaves no timer that keeps the process alive once %s", async (_, end) => {
    const [world, reader] = [await asked(undefined, { policy }), new AbortController()];
    const before = world.clock.timers;
    follow(world, "board", reader.signal);
    follow(world, "legal");
    await tick();
    expect(world.clock.timers).toBe(before + 1);
    await end(world, reader);
    await tick();
    expect(world.clock.timers).toBe(before);
  });
});
