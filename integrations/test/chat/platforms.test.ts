import { describe, expect, test } from "vitest";
import { AWKWARD_COMMANDS, joinParts, randomCommands, readable, tagOf } from "../../../test/chat/support.ts";
import { DENY } from "../../../test/support/harness.ts";
import { discordMock } from "./discord-mock.ts";
import { slackMock } from "./slack-mock.ts";
import { connect } from "./support.ts";
import { teamsMock } from "./teams-mock.ts";

const bash = (command) => ({ tool: "Bash", input: { command } });

describe.each([
  ["Slack", slackMock, {}],
  ["Slack with an async token", slackMock, { botToken: async () => "xoxb-test" }],
  ["Teams", teamsMock, {}],
  ["Discord", discordMock, {}],
  [
    "Discord with its own Gateway and Components V2",
    discordMock,
    { ownGateway: true, contentFormat: "componentsv2" },
  ],
])("%s", (_, mock, options) => {
  const start = (more) => connect(mock, { ...options, ...more });

  test("whatever a command holds, it is read as it will run, and fires nothing", async () => {
    const { ask, messages, errors } = await start();
    for (const command of [...AWKWARD_COMMANDS, ...randomCommands(25)]) {
      await ask(bash(command));
      const { text, fired } = messages.at(-1);
      expect([readable(text), fired]).toEqual([expect.stringContaining(`${command}\nWhy:`), []]);
    }
    expect(errors).toEqual([]);
  });

  test.each(["&", "`", "@a", "{{", "*", "😀", " \n"])(
    "a long command of %j arrives whole before it can be allowed",
    async (piece) => {
      const { ask, press, messages, errors } = await start();
      const command = `x${piece.repeat(4200)}; rm -rf ~`;
      const request = await ask(bash(command));
      await press(messages[0], "Read all");
      expect(joinParts(messages.slice(1).map(({ text }) => text))).toContain(command);
      await press(messages.at(-1), "Allow");
      expect([request().answer, errors]).toEqual([{ behavior: "allow" }, []]);
    },
  );

  test("a press answers its own request, whose prompt then shows the outcome and no buttons", async () => {
    const { ask, press, messages } = await start();
    const [first, second] = [await ask(bash("one")), await ask(bash("two"))];
    const stale = { ...messages[0] };
    await press(messages[0], "Allow", { stranger: true });
    expect(first().status).toBe("pending");
    await press(messages[0], "Deny");
    expect(messages[0]).toMatchObject({
      text: expect.stringMatching(/command: one.*denied by/s),
      buttons: [],
    });
    await press(stale, "Allow");
    expect([first().answer, second().status]).toEqual([DENY, "pending"]);
    expect(messages.at(-1).text).toContain("Too late");
  });

  test("a prompt follows a request that needs two people, and an edit gets buttons of its own", async () => {
    const { ask, press, flush, messages, runtime, errors } = await start({ inboxes: ["ops"] });
    runtime.setPolicy({ approvals: [{ when: "Bash", inbox: "ops", count: 2 }] });
    const request = await ask(bash("one"));
    await press(messages[0], "Allow");
    expect(readable(messages[0].text)).toMatch(/Needs 2 people of ops. Allowed so far by \w+:/);
    await runtime.inbox.answer(
      request().id,
      { behavior: "allow", updatedInput: { command: "two" } },
      { by: "bob" },
    );
    await flush();
    expect([messages[0].buttons, messages[1].text]).toEqual([
      [],
      expect.stringMatching(/command: two.*Edited by bob/s),
    ]);
    await press(messages[1], "Allow");
    expect([request().answer.updatedInput, errors]).toEqual([{ command: "two" }, []]);
  });

  test("the suggested rule is read as it will be saved", async () => {
    const { ask, press, messages } = await start();
    const request = await ask(bash("npm test -- a"));
    expect(messages[0].text).toContain('"allow rule" saves: Bash(npm test *)');
    await press(messages[0], "Allow rule");
    expect(request().remembered.rule).toBe("Bash(npm test *)");
    expect(messages[0].text).toMatch(/remembered always as \S+ Bash\(npm test \*\)/);
  });

  test("options are shown as they are, and all eight buttons work", async () => {
    const { ask, press, messages } = await start();
    const labels = ["a &amp; b", "{{emoji:fire}}", ":fire:", "**x**", "<@1>", "last"];
    const request = await ask({
      kind: "question",
      questions: [{ id: "q", text: "Which?", options: labels.map((label) => ({ label })) }],
    });
    expect(messages[0].buttons.map(({ label }) => readable(label))).toEqual([...labels, "Deny", "Show all"]);
    await press(messages[0], "last");
    expect(request().answer.answers).toEqual({ q: "last" });
  });

  test.each([false, true])(
    "an answer typed in the bound channel works (mentioning the bot: %s)",
    async (mention) => {
      const { ask, type } = await start();
      const request = await ask();
      await type("yes", { mention, stranger: true });
      await type("no, keep **/*.ts & <dist> on a.test", { mention });
      expect(request().answer).toEqual({ ...DENY, message: "keep **/*.ts & <dist> on a.test" });
    },
  );

  test.each(["under", "quote"])("a reply (%s) answers that prompt and no other", async (how) => {
    const { ask, type, messages, clock } = await start();
    const [first, second] = [await ask(), await ask()];
    await type("yes", { [how]: messages[0].id });
    expect([first().status, second().status]).toEqual(["resolved", "pending"]);
    clock.skip(60_000);
    await type("yes", { [how]: messages[0].id });
    expect([second().status, messages.at(-1).text]).toEqual(["pending", expect.stringContaining("Too late")]);
  });

  test("a yes in a thread about something else is talk, unless it has a tag", async () => {
    const { ask, type, messages, turns } = await start();
    const request = await ask();
    await type("yes", { under: "77" });
    expect([request().status, turns.length, messages.at(-1).under]).toEqual(["pending", 1, "77"]);
    await type(`${tagOf(messages[0])} yes`, { under: "77" });
    expect(request().status).toBe("resolved");
  });

  test("a struck-out yes allows nothing", async () => {
    const { ask, type } = await start();
    const request = await ask();
    for (const text of ["~yes~", "~~yes~~", "> yes"]) await type(text);
    expect(request().status).toBe("pending");
  });

  test("a bound thread has its prompts and answers, and a yes in its channel is not one", async () => {
    const { ask, type, press, messages } = await start({ bindTo: (service) => service.threadUnder("77") });
    const typed = await ask();
    await type("yes");
    expect([typed().status, messages[0].under]).toEqual(["pending", "77"]);
    await type("yes", { under: "77" });
    const pressed = await ask();
    await press(messages.at(-1), "Allow");
    expect([typed().status, pressed().status]).toEqual(["resolved", "resolved"]);
  });

  test("a turn in the bound channel knows the binding", async () => {
    const { type, turns, gateway, channel, messages } = await start();
    await type("how is it going", { mention: true });
    expect(turns).toMatchObject([{ text: "how is it going", binding: gateway.bindings().get(channel) }]);
    expect(messages).toMatchObject([{ text: "noted" }]);
  });

  test("70 prompts arrive once each and in order, and each rate limit is waited out", async () => {
    const { open, flush, messages, refusals, errors, clock } = await start();
    const tools = Array.from({ length: 70 }, (_, i) => `Tool${i}`);
    for (const tool of tools) await open({ tool });
    const before = clock.now();
    await flush();
    expect(messages.map(({ text }) => /Tool\d+/.exec(text)[0])).toEqual(tools);
    expect([errors, new Set(refusals.map(({ status }) => status))]).toEqual([[], new Set([429])]);
    const asked = refusals.reduce((sum, { headers }) => sum + headers["retry-after"] * 1000, 0);
    expect(clock.now() - before).toBe(asked);
  });
});

test.each([
  ["Slack", slackMock, AWKWARD_COMMANDS],
  ["Teams", teamsMock, AWKWARD_COMMANDS.slice(0, 4)],
  ["Discord", discordMock, AWKWARD_COMMANDS.slice(0, 1)],
])("%s adds not even an invisible character where it need not", async (_, mock, commands) => {
  const { ask, messages } = await connect(mock);
  for (const command of commands) {
    await ask(bash(command));
    expect(messages.at(-1).text).toContain(command);
  }
});

test.each([
  ["a Slack channel bound with a final colon", slackMock, { bindTo: ({ channel }) => `${channel}:` }],
  ["a Slack direct message", slackMock, { direct: true }],
  ["a Teams personal chat", teamsMock, { direct: true }],
])("typing and pressing work in %s", async (_, mock, options) => {
  const { ask, type, press, messages } = await connect(mock, options);
  const typed = await ask();
  await type("yes");
  const pressed = await ask();
  await press(messages.at(-1), "Allow");
  expect([typed().status, pressed().status]).toEqual(["resolved", "resolved"]);
});

test("a Teams quote that is only in the HTML names its request", async () => {
  const { ask, type, messages } = await connect(teamsMock, { direct: true });
  const [first, second] = [await ask(), await ask()];
  await type("yes", { htmlQuote: messages[1].id });
  expect([first().status, second().status]).toEqual(["pending", "resolved"]);
});

test("a Discord yes whose quote cannot be looked up allows nothing, and the host is told why", async () => {
  const { ask, type, errors } = await connect(discordMock, { ownGateway: true, history: false });
  const request = await ask();
  await type("yes", { quote: "77" });
  expect([request().status, errors.splice(0)[0].message]).toEqual([
    "pending",
    expect.stringContaining("Read Message History"),
  ]);
});
