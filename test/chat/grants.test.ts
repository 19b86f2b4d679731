import { expect, test } from "vitest";
import { gate } from "../support/harness.ts";
import { asScheduled } from "../support/scheduled.ts";
import { bound, joinParts, memoryChannel } from "./support.ts";

const bash = (command, more) => ({ tool: "Bash", input: { command, ...more } });

test("a prompt says what each way of allowing for good would save", async () => {
  const { ask, channel } = await bound();
  await ask(bash("npm test -- a", { dangerouslyDisableSandbox: true }));
  expect(channel.last()).toContain(
    '"always allow" saves: exactly Bash(npm test -- a), only with dangerouslyDisableSandbox: true, in ',
  );
  await ask(bash("npm test -- b"));
  expect(channel.last()).toMatch(/"allow rule" saves: Bash\(npm test \*\), in .*\nReply: .* allow rule/);
  await ask(bash(`echo ${"x".repeat(200)}`));
  expect(channel.last()).toContain("saves: exactly Bash(‹the command above›)");
});

test.each(["typed", "pressed"])("an allow for the schedule, %s, is saved for it", async (how) => {
  const { ask, type, press, channel, runtime } = await bound();
  asScheduled(runtime);
  await ask(bash("npm test"));
  expect(channel.last()).toContain("for runs of nightly alone");
  const words = "Allow for this schedule";
  await (how === "typed" ? type(words) : press(channel.posts[0], words));
  expect(runtime.inbox.rules.list()).toMatchObject([{ remember: "schedule", schedule: { name: "nightly" } }]);
});

test.each(["typed", "pressed"])("the suggested rule, %s, is saved and shown", async (how) => {
  const { ask, type, press, channel } = await bound();
  await ask(bash("npm test -- a"));
  await (how === "typed" ? type("Allow rule") : press(channel.posts[0], "Allow rule"));
  expect(channel.posts[0].text).toMatch(/remembered always as \S+ Bash\(npm test \*\)/);
  expect(channel.posts[0].text).not.toContain("saves:");
  expect((await ask(bash("npm test -- b")))()).toBeUndefined();
});

test("allow rule allows nothing where no rule was suggested", async () => {
  const { ask, type, channel } = await bound();
  const request = await ask({ ...bash("npm test -- a"), force: true });
  expect(channel.last()).not.toMatch(/saves:|allow rule/);
  await type("allow rule");
  expect(request().status).toBe("pending");
});

test.each([
  ["a command", bash("deploy", { token: "hunter2" })],
  ["a call that is saved whole", { tool: "Deploy", input: { to: "prod", token: "hunter2" } }],
])("neither the rule nor the edit of %s gives a secret away", async (_, spec) => {
  const { ask, runtime, flush, channel } = await bound();
  const { id } = (await ask(spec))();
  const prompt = channel.last();
  const updatedInput = { ...spec.input, token: "hunter3" };
  await runtime.inbox.answer(id, { behavior: "allow", remember: "always", updatedInput });
  await flush();
  expect(channel.last()).toMatch(/a masked value was changed.*remembered always/s);
  expect(prompt + channel.last()).not.toContain("hunter");
});

async function allowedCall(channel = memoryChannel()) {
  const world = await bound({ channel });
  const end = gate();
  const run = async () => {
    if (await end) throw new Error("no disk");
  };
  world.runtime.spawn((ctx) => ctx.tool("Bash", { command: "make" }, run).catch(() => {}));
  await world.flush();
  return { ...world, end };
}

test.each([
  [false, "It ran."],
  [true, "It ran and failed."],
])("a settled prompt shows the edit, and follows its call (failing: %s)", async (fails, ending) => {
  const { runtime, flush, channel, end } = await allowedCall();
  const [{ id }] = runtime.inbox.list();
  await runtime.inbox.answer(id, { behavior: "allow", updatedInput: { command: "make -n" } });
  await flush();
  expect(channel.last()).toMatch(/command changed from "make" to "make -n"\n {2}It is running\.$/);
  end.open(fails);
  await flush();
  expect(channel.posts.map(({ text }) => text)).toEqual([expect.stringContaining(ending)]);
});

test("a channel that cannot edit is told once that the call ended", async () => {
  const { type, flush, channel, end } = await allowedCall({ ...memoryChannel(), edit: undefined });
  await type("yes");
  end.open(false);
  await flush();
  await flush();
  expect(channel.posts.map(({ text }) => / It .*/.exec(text)?.[0])).toEqual([
    undefined,
    undefined,
    " It ran.",
  ]);
});

test("an outcome that is too long for a message still says how the call stands, and show has the rest", async () => {
  const { runtime, flush, type, channel } = await allowedCall();
  const [{ id }] = runtime.inbox.list();
  const command = `echo ${"x".repeat(1500)} end`;
  await runtime.inbox.answer(id, { behavior: "allow", remember: "always", updatedInput: { command } });
  await flush();
  expect([channel.last().length <= 1000, channel.last()]).toEqual([
    true,
    expect.stringContaining("It is running."),
  ]);
  await type("show", { replyTo: channel.posts[0].id });
  expect(joinParts(channel.posts.slice(1).map(({ text }) => text))).toContain(`exactly Bash(${command})`);
});
