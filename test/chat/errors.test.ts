import { expect, test } from "vitest";
import { gate, tick } from "../support/harness.ts";
import { bound } from "./support.ts";

const LEAK = "401 from https://llm.test/v1?key=sk-123";

function expectOnlyAnId({ channel, errors }) {
  const posted = channel.posts.map(({ text }) => text).join("\n");
  const id = /\(error (err_\w+)\)/.exec(posted)[1];
  expect(posted).not.toContain("llm.test");
  expect(errors.splice(0).map(({ message }) => message)).toEqual([
    expect.stringMatching(`^${id}: .*llm.test`),
  ]);
}

test("a turn that throws is answered with an id", async () => {
  const world = await bound({ onMessage: () => Promise.reject(new Error(LEAK)) });
  await world.type("hello");
  expectOnlyAnId(world);
});

test.each([
  ["waits for its answer", false],
  ["runs", true],
])("a prompt does not quote the error of a parent that fails while the call %s", async (_, allowed) => {
  const world = await bound();
  const fail = gate();
  world.runtime.spawn(async (ctx) => {
    ctx.spawn((kid) => kid.tool("Bash", { command: "make" }, () => new Promise(() => {})));
    await fail;
    throw new Error(LEAK);
  });
  await world.flush();
  if (allowed) await world.type("yes");
  fail.open();
  await tick();
  await world.clock.advance(10_000);
  await world.flush();
  await world.type("show", { replyTo: "m1" });
  expectOnlyAnId(world);
});

test("a message over the limit of a mail starts no turn", async () => {
  const { type, channel } = await bound({ onMessage: () => expect.unreachable() });
  await type("x".repeat(256 * 1024 + 1));
  expect(channel.last()).toMatch(/over 262144 bytes/);
});

test("a button that was never posted allows no request that is too long to show", async () => {
  const { ask, channel, flush } = await bound();
  const request = await ask({ tool: "Bash", input: { command: "x".repeat(50_000) } });
  await channel.press({ buttons: [{ label: "Allow", value: `${request().id} allow` }] }, "Allow");
  await flush();
  expect([request().status, channel.last()]).toEqual(["pending", expect.stringMatching(/too long/)]);
});
