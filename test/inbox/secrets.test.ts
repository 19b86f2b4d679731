import { describe, expect, test } from "vitest";
import { consequencesOf } from "../../src/views/grants.ts";
import { ALLOW, DENY, setup } from "../support/harness.ts";

/** Has an agent ask about a call. `ran` resolves with the input that the tool got. */
async function asking(input, options, settings) {
  const world = setup(settings);
  const ctx = await world.actor();
  const ran = ctx.tool(options?.tool ?? "Call", input, (given) => given, options?.permit);
  ran.catch(() => {});
  const [request] = await world.pending();
  const edit = (updatedInput) => world.runtime.inbox.answer(request.id, { ...ALLOW, updatedInput });
  return { ...world, request, ran, edit, logged: () => JSON.stringify(world.log) };
}

describe("what is masked", () => {
  test.each([
    [{ db: { password: 1234 } }, { db: { password: "•••" } }, "db.password"],
    [{ credentials: { id: "a", pin: "b" } }, { credentials: "•••" }, "credentials"],
    [{ headers: [["Authorization", "x"]] }, { headers: [["Authorization", "•••"]] }, "headers.0.1"],
    [{ args: ["run", "--token", "x"] }, { args: ["run", "--token", "•••"] }, "args.2"],
    [{ env: [{ name: "API_KEY", value: "x" }] }, { env: [{ name: "API_KEY", value: "•••" }] }, "env.0.value"],
    [{ body: '{"password": "a b"}' }, { body: '{"password": "•••"}' }, "body"],
    [{ key: "9f86d081884c" }, { key: "•••" }, "key"],
    ["TOKEN=x deploy", "TOKEN=••• deploy", "input"],
  ])("%j is shown as %j, says where, and runs as it was asked", async (input, shown, place) => {
    const { request, edit, ran } = await asking(input);
    expect([request.input, request.masked]).toEqual([shown, [place]]);
    await edit(shown);
    expect(await ran).toEqual(input);
  });

  test.each([
    { skip_auth: true, password: "", token: null },
    { bucket: "b", key: "prod/db.sql" },
    { paths: ["secrets", "src"] },
  ])("%j changes what the call does and holds no secret, so it is shown", async (input) => {
    const { request } = await asking(input);
    expect([request.input, request.masked]).toEqual([input, undefined]);
  });

  test("a field named like a secret cannot hide the command that it repeats", async () => {
    const { request } = await asking({ command: "rm -r build", token: "rm -r build" }, { tool: "Bash" });
    expect(request.input.command).toBe("rm -r build");
    expect(request.saves.exact.literal).toBe("rm -r build");
  });

  test("the title, reason, data, touches and what would be saved lose the secret too", async () => {
    const command = "PGPASSWORD=swordfish psql";
    const permit = {
      title: "Log in with tunafish",
      reason: "tunafish is the new one",
      data: { apiKey: "catfish" },
      touches: { commands: [command] },
    };
    const { runtime, request, logged } = await asking(
      { command, password: "tunafish" },
      { tool: "Bash", permit },
    );
    expect(runtime.inbox.reveal(request.id)).toMatchObject({ title: permit.title, touches: permit.touches });
    await runtime.inbox.answer(request.id, { ...ALLOW, remember: "session" });
    expect(logged() + JSON.stringify([runtime.inbox.list(), runtime.inbox.rules.list()])).not.toContain(
      "fish",
    );
  });

  test("with record, the tool's events have no more than the request", async () => {
    const input = { command: "curl https://x.test/?key=swordfish", password: "tunafish" };
    const { edit, request, ran, logged } = await asking(input, {}, { record: true });
    await edit(request.input);
    await ran;
    expect(logged()).not.toContain("fish");
  });
});

describe("an edit", () => {
  const accounts = [
    { user: "ann", password: "one" },
    { user: "bob", password: "two" },
  ];
  const [ann, bob] = accounts.map(({ user }) => ({ user, password: "•••" }));

  test.each([
    ["drops the first item", [bob], [accounts[1]]],
    ["swaps the items", [bob, ann], accounts.toReversed()],
    ["changes one item", [ann, { ...bob, user: "cy" }], [accounts[0], { user: "cy", password: "two" }]],
  ])("that %s keeps each password with its item", async (_, edited, expected) => {
    const { edit, ran } = await asking({ accounts });
    await edit({ accounts: edited });
    expect(await ran).toEqual({ accounts: expected });
  });

  test("of a command keeps the secrets that are still in their places", async () => {
    const { edit, ran } = await asking({ command: "TOKEN=abc deploy --password def prod" });
    await edit({ command: "TOKEN=••• deploy --dry-run --password ••• staging" });
    expect(await ran).toEqual({ command: "TOKEN=abc deploy --dry-run --password def staging" });
  });

  test.each([
    [{ password: "a" }, { pass_word: "•••" }],
    [{ password: "a" }, { password: "•••1" }],
    [
      { password: "a", note: "" },
      { password: "•••", note: "•••" },
    ],
    [{ accounts }, { accounts: [{ ...bob, user: "cy" }] }],
    [{ command: "TOKEN=abc run --password def" }, { command: "run --password •••" }],
    [{ command: "TOKEN=abc run --password def" }, { command: "run --password ••• TOKEN=•••" }],
  ])(
    "of %j into %j is refused, since a mask would reach the tool or be guessed at",
    async (input, edited) => {
      const { edit, pending } = await asking(input);
      expect(await edit(edited)).toMatchObject({
        reason: "invalid",
        message: expect.stringContaining("Reveal"),
      });
      expect(await pending()).toHaveLength(1);
    },
  );

  test("that changes a secret is masked in the log, and history says that it did", async () => {
    const { edit, ran, logged } = await asking({ user: "ann", password: "swordfish" });
    const { request } = await edit({ user: "ann", password: "tunafish" });
    expect(await ran).toEqual({ user: "ann", password: "tunafish" });
    expect(consequencesOf(request)[0]).toBe("a masked value was changed in password");
    expect(logged()).not.toContain("fish");
  });

  test("that only sends the masks back is no edit to the asker", async () => {
    const { runtime, actor, pending } = setup();
    const permit = (await actor()).permit({ tool: "Login", input: { password: "a" } });
    const [{ id, input }] = await pending();
    await runtime.inbox.answer(id, { ...ALLOW, updatedInput: input });
    expect(await permit).toEqual({ behavior: "allow", updatedInput: { password: "a" } });
  });
});

test("an agent reveals only the requests below it, and may allow by the real value", async () => {
  const { actor, pending } = setup();
  const [lead, other] = [await actor({ policy: { allow: ["Login(password:right)"] } }), await actor()];
  const child = await actor({ policy: { ask: ["Login"] } }, lead);
  void child.permit({ tool: "Login", input: { password: "right" } });
  const [{ id }] = await pending();
  expect([lead, other, child].map(({ inbox }) => inbox.reveal(id)?.input.password)).toEqual([
    "right",
    undefined,
    undefined,
  ]);
});

test("a remembered call settles those that wait with the same password, and no other", async () => {
  const { runtime, actor, pending } = setup();
  const ctx = await actor();
  for (const password of ["a", "a", "b"]) void ctx.permit({ tool: "Login", input: { password } });
  const [first, , third] = await pending();
  await runtime.inbox.answer(first.id, { ...ALLOW, remember: "session" });
  expect(await pending()).toEqual([third]);
});

test("the host gets the real input and edit of a request of its own from wait", async () => {
  const { runtime, log } = setup();
  const { id, input } = runtime.inbox.open({
    kind: "approval",
    tool: "Login",
    input: { password: "swordfish" },
  });
  const waiting = runtime.inbox.wait(id);
  await runtime.inbox.answer(id, { ...ALLOW, updatedInput: { ...input, user: "ann" } });
  const real = {
    input: { password: "swordfish" },
    answer: { updatedInput: { password: "swordfish", user: "ann" } },
  };
  expect([await waiting, await runtime.inbox.wait(id)]).toMatchObject([real, real]);
  expect(JSON.stringify(log)).not.toContain("fish");
});

test("the answer to a question about a secret reaches only its asker, and a chosen option is shown", async () => {
  const { runtime, actor, pending, log } = setup();
  const questions = [
    { id: "password", text: "Password?" },
    { id: "token", text: "Token?", initial: "catfish" },
    { id: "auth", text: "How?", options: [{ label: "oauth" }] },
  ];
  const asked = (await actor()).request({ kind: "question", questions });
  const [{ id }] = await pending();
  const answers = { password: "swordfish", auth: "oauth" };
  const { request } = await runtime.inbox.answer(id, { ...ALLOW, answers });
  expect((await asked).answers).toEqual({ ...answers, token: "catfish" });
  expect(request.answer.answers).toEqual({ password: "•••", token: "•••", auth: "oauth" });
  expect(JSON.stringify(log)).not.toContain("fish");
});

test("a denial's message reaches the asker as it was written", async () => {
  const { runtime, request, ran, logged } = await asking({});
  await runtime.inbox.answer(request.id, { behavior: "deny", message: "Use TOKEN=swordfish." });
  await expect(ran).rejects.toThrow("TOKEN=swordfish");
  expect(logged()).not.toContain("fish");
});

describe("the list of what is masked", () => {
  test.each([
    [20, "19.password"],
    [23, "3 more"],
  ])("for %i secrets ends with %s", async (length, last) => {
    const { request } = await asking(Array.from({ length }, () => ({ password: "a" })));
    expect([request.masked.length, request.masked.at(-1)]).toEqual([Math.min(length, 21), last]);
  });

  test.each([
    [
      { kind: "question", title: "Hello", questions: [{ id: "q", text: "Name?", initial: "Ada" }] },
      undefined,
    ],
    [{ kind: "question", title: "TOKEN=abc?", questions: [{ id: "q", text: "Name?" }] }, ["title"]],
    [{ kind: "question", title: "Hello", questions: [{ id: "q", text: "Use TOKEN=abc?" }] }, ["questions"]],
    [{ kind: "approval", tool: "T", input: {}, data: { password: "abc" } }, ["data"]],
  ])("for %j is %j", (spec, masked) => {
    const request = setup().runtime.inbox.open(spec);
    expect(request.masked).toEqual(masked);
    expect(JSON.stringify(request)).not.toContain('abc"');
  });
});

test.each([
  ["tunaxy", "Log in with ••• now"],
  ["now", "Log in with now now"],
])("a title that repeats the password %s reads: %s", async (password, title) => {
  const { request } = await asking({ password }, { permit: { title: `Log in with ${password} now` } });
  expect(request.title).toBe(title);
});

test("a title keeps the command that it repeats, but for the secret in it", async () => {
  const command = "TOKEN=abc deploy prod";
  const { request } = await asking({ command }, { permit: { title: command } });
  expect(request.title).toBe("TOKEN=••• deploy prod");
});

test("a secret that is typed beside an offered option is masked", async () => {
  const { inbox } = setup().runtime;
  const options = [{ label: "none" }];
  const { id } = inbox.open({
    kind: "question",
    questions: [{ id: "password", text: "Which?", options, multi: true, allow_text: true }],
  });
  const { request } = await inbox.answer(id, { ...ALLOW, answers: { password: ["none", "swordfish"] } });
  expect(JSON.stringify(request)).not.toContain("fish");
});

test("the reason for which a request was withdrawn loses its secret", async () => {
  const { runtime, request, logged } = await asking({});
  runtime.agent(request.agent_id).cancel("TOKEN=swordfish has leaked.");
  expect(runtime.inbox.get(request.id).reason).toContain("TOKEN=••• has leaked.");
  expect(logged()).not.toContain("fish");
});

test("a settled request is revealed to nobody, although its asker still needs the edit", async () => {
  const { runtime, request, edit } = await asking({ password: "swordfish" });
  await edit({ password: "tunafish" });
  expect(JSON.stringify(runtime.inbox.reveal(request.id))).not.toContain("fish");
});

test.each([
  [ALLOW, "swordfish"],
  [DENY, "•••"],
])("after %j of the host's own request, wait gives its password as %s", async (answer, password) => {
  const { inbox } = setup().runtime;
  const { id } = inbox.open({ kind: "approval", tool: "Login", input: { password: "swordfish" } });
  await inbox.answer(id, answer);
  expect((await inbox.wait(id)).input).toEqual({ password });
});

describe("the history of an edit", () => {
  test.each([
    [{ db: { password: "a" } }, { db: { password: "b" } }, ["db.password"]],
    ["TOKEN=a run", "TOKEN=b run", ["input"]],
    [{ user: "ann" }, { user: "ann", password: "b" }, undefined],
    [{ user: "ann", password: "a" }, { user: "bob", password: "•••" }, undefined],
    [{ db: null }, { db: { password: "b" } }, ["db"]],
    [{ credentials: { pin: "a" } }, { credentials: { pin: "b" } }, ["credentials"]],
  ])("of %j into %j says that secrets changed in %j", async (input, edited, places) => {
    const { edit } = await asking(input);
    expect((await edit(edited)).request.masked_changes).toEqual(places);
  });

  test("is empty for a plain allow", async () => {
    const { edit } = await asking({ password: "a" });
    expect((await edit(undefined)).request).not.toHaveProperty("masked_changes");
  });
});

describe("a mask in an edit", () => {
  test.each([
    [{ command: "A_TOKEN=abc run" }, { command: "B_TOKEN=••• run" }, "command"],
    [{ command: 'run --db-password "abc"' }, { command: 'run --ftp-password "•••"' }, "command"],
    [{ list: [{ password: "a" }] }, { list: [{ password: "•••1" }] }, "list.0.password"],
    [{ password: "a" }, { password: "•••", list: ["•••"] }, "list.0"],
    [{ credentials: ["a"] }, { credentials: ["•••"] }, "credentials.0"],
    [{ password: "TOKEN=a" }, { password: "TOKEN=•••" }, "password"],
    [{ password: "a", note: "see •••" }, { password: "•••", note: "see •••", more: "•••" }, "more"],
  ])("of %j into %j is refused, and the refusal names %s", async (input, edited, place) => {
    const { edit } = await asking(input);
    expect((await edit(edited)).message).toContain(`answer.updatedInput.${place} holds •••`);
  });

  test("is refused in an item that has both moved and changed", async () => {
    const [ann, bob, cy] = ["ann", "bob", "cy"].map((user) => ({ user, password: "•••" }));
    const { edit } = await asking([ann, bob, cy].map(({ user }) => ({ user, password: `of ${user}` })));
    expect(await edit([ann, cy, { ...bob, admin: true }])).toMatchObject({ reason: "invalid" });
  });

  test.each([
    [{ note: "a" }, { note: "a ••• b" }],
    [
      { password: "a", note: "wait •••" },
      { password: "b", note: "••• or go •••" },
    ],
    [{ command: "TOKEN=abc echo •••" }, { command: "TOKEN=abc echo •••" }],
  ])("of %j into %j is only text, since nothing was masked there", async (input, edited) => {
    const { edit, ran } = await asking(input);
    await edit(edited);
    expect(await ran).toEqual(edited);
  });

  test("may follow other words than before, if the one next to it is the same", async () => {
    const { edit, ran } = await asking({ command: "deploy --password def" });
    await edit({ command: "sudo release --password •••" });
    expect(await ran).toEqual({ command: "sudo release --password def" });
  });
});

test("an edit of a text that has both a secret and the mask's own characters is refused", async () => {
  const { edit } = await asking({ command: "TOKEN=abc echo •••" });
  expect(await edit({ command: "TOKEN=••• echo ••• twice" })).toMatchObject({ reason: "invalid" });
});
