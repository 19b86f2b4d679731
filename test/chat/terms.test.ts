import { expect, test } from "vitest";
import { ALLOW } from "../support/harness.ts";
import { bound, memoryChannel, tagOf } from "./support.ts";

const HOUR = 3_600_000;
const people = [
  { id: "u1", by: "ann", inboxes: ["managers"] },
  { id: "u2", inboxes: ["managers"] },
  { id: "u3", by: "dan", inboxes: ["directors"] },
  "ana",
];
const from = (id, name = id, more = {}) => ({ from: { id, name, bot: false }, ...more });

/** The threads `t` and `d` are bound to the managers' and the directors' inbox, and a refund waits. */
async function team({ by, ...options } = {}) {
  const world = await bound({ people, pollMs: 60_000, ...options });
  const escalate = [{ afterMs: HOUR, inbox: "directors" }];
  world.runtime.setPolicy({ approvals: [{ when: "Refund", inbox: "managers", count: 2, escalate }] });
  await world.gateway.bind("t", { inbox: "managers" });
  await world.gateway.bind("d", { inbox: "directors" });
  const request = await world.ask(
    { tool: "Refund", input: { usd: 900, password: "hunter2hunter2" } },
    { by },
  );
  return { ...world, request, prompt: world.channel.posts[0] };
}

test("a prompt says who may answer and when it escalates, and follows the allows", async () => {
  const { prompt, press, request, channel } = await team();
  expect(prompt.text).toContain(
    "Needs 2 people of managers. Nobody has allowed it yet.\nEscalates to directors at 1970-01-01 01:00 UTC.",
  );
  await press(prompt, "Allow", from("u1"));
  expect([prompt.text, channel.posts.length]).toEqual([expect.stringContaining("Allowed so far by ann."), 1]);
  await press(prompt, "Allow", from("u2"));
  expect([request().status, prompt.text]).toEqual([
    "resolved",
    expect.stringContaining("allowed by ann and u2"),
  ]);
});

test("a channel that cannot edit is told of each allow once", async () => {
  const { channel, type, flush } = await team({ channel: { ...memoryChannel(), edit: undefined } });
  await type("yes", from("u1"));
  await flush();
  expect(channel.posts.slice(1).map(({ text }) => text)).toEqual([
    expect.stringContaining("Allowed so far by ann."),
  ]);
});

test("a new display name is no second person", async () => {
  const { prompt, press, request, channel } = await team();
  for (const name of ["Bob", "Rob"]) await press(prompt, "Allow", from("u2", name));
  expect([request().status, channel.last()]).toEqual([
    "pending",
    expect.stringContaining("You have allowed this."),
  ]);
});

test.each([
  ["ana", undefined, /names no inbox/],
  ["u3", undefined, /until it escalates/],
  ["u1", "ann", /You started this run/],
  ["u1", "u1", /You started this run/],
])("%s is told why they cannot answer or reveal a run started by %s", async (id, by, words) => {
  const { prompt, press, request, channel } = await team({ by });
  for (const label of ["Allow", "Deny", "Show all"]) {
    await press(prompt, label, from(id));
    expect(channel.last()).toMatch(words);
  }
  expect([request().status, request().votes]).toEqual(["pending", undefined]);
});

test("an escalation reaches the new inbox's thread with no event, and is answered there", async () => {
  const { channel, clock, press, prompt, request } = await team();
  const directors = () => channel.posts.filter(({ thread }) => thread === "d");
  await press(prompt, "Allow", from("u1"));
  await clock.advance(HOUR - 60_000);
  expect(directors()).toEqual([]);
  await clock.advance(120_000);
  await expect.poll(() => directors().length).toBe(1);
  expect(directors()[0].text).toContain("Needs 2 people of managers or directors. Allowed so far by ann.");
  await press(directors()[0], "Allow", from("u3", "Dan", { thread: "d" }));
  expect(request().answer).toEqual(ALLOW);
});

test("an edit is posted anew, and no press or reply that was meant for the old call allows it", async () => {
  const { channel, clock, runtime, prompt, press, type, flush, request } = await team();
  const old = structuredClone(prompt);
  await runtime.inbox.answer(request().id, { ...ALLOW, updatedInput: { usd: 9000 } }, { by: "cat" });
  await type("yes", from("u1"));
  await flush();
  const fresh = channel.posts.findLast(({ buttons }) => buttons);
  expect([prompt.buttons, fresh.text]).toEqual([
    undefined,
    expect.stringMatching(/usd: 9000.*Edited by cat/s),
  ]);
  await press(old, "Allow", from("u1"));
  await type(`${tagOf(old)} yes`, from("u1"));
  expect([request().status, channel.last()]).toEqual(["pending", expect.stringContaining("was edited")]);
  await clock.advance(3000);
  await type("yes", from("u1"));
  expect(request().answer.updatedInput).toEqual({ usd: 9000 });
});

test("a turn has the name that its person answers under", async () => {
  const { type, channel } = await bound({ people, onMessage: ({ by }) => by });
  await type("hello", from("u1"));
  await expect.poll(() => channel.posts.map(({ text }) => text)).toEqual(["ann"]);
});
