import { storeClient } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { activityOf } from "../../../../src/views/format.ts";
import { ALLOW, gate } from "../../../support/harness.ts";
import { completed, HELD, question, range, site } from "../../journal/site.ts";

const echo = (ctx) => ctx.step("echo", () => ctx.input);
/** The names of the store's methods that have been called, in order. */
function spyOn(store) {
  const calls = [];
  for (const [name, method] of Object.entries(store))
    if (name !== "watch" && typeof method === "function")
      vi.spyOn(store, name).mockImplementation((...args) => calls.push(name) && method(...args));
  return calls;
}

test("an enqueue into a new session is one write, and its worker reads nothing to start it", async () => {
  const { store, session, settled, card, worker, connect, outcome } = site();
  const calls = spyOn(store);
  await settled(session.enqueue("echo", { id: "a", input: [5] }));
  expect(calls).toEqual(["create"]);
  expect((await card()).status).toBe("pending");
  const own = connect();
  const reads = spyOn(own);
  let before;
  const noting = (ctx) => {
    before = [...reads];
    return echo(ctx);
  };
  await worker({ echo: noting }, { store: own });
  expect(await outcome()).toEqual(completed([5]));
  expect(before.filter((name) => name === "find" || name === "events")).toEqual([]);
});

test("an enqueue whose reply was lost, and which the store sent again, starts one agent", async () => {
  const { store, session, settled } = site();
  const { create } = store;
  vi.spyOn(store, "create").mockImplementation((...args) => create(...args).then(() => create(...args)));
  const id = await settled(session.enqueue("echo"));
  expect((await session.snapshot()).tree.roots).toEqual([id]);
});

test.each([
  ["before it runs", async () => {}],
  ["while a worker holds it", ({ worker }) => worker({ main: (ctx) => question(ctx) }, HELD)],
  ["after it has ended", ({ worker }) => worker({ main: echo })],
])("a repeat with another input is refused %s", async (_, meanwhile) => {
  const all = site();
  const enqueue = (input) => all.settled(all.session.enqueue("main", { id: "a", input }));
  await enqueue({ order: 7, at: "home" });
  await meanwhile(all);
  expect(await enqueue({ at: "home", order: 7 })).toBe("a");
  for (const other of [{ order: 8, at: "home" }, undefined])
    await expect(enqueue(other)).rejects.toMatchObject({ code: "duplicate_id" });
});

test.each([1.5, 1001, "high"])("the priority %j is refused, and leaves no session", async (priority) => {
  const { session, settled, client } = site();
  await expect(settled(session.enqueue("echo", { priority }))).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining("priority"),
  });
  expect(await client.sessions()).toEqual([]);
});

describe("a backlog", () => {
  function backlog() {
    const all = site();
    const { store, clock, settled, ran } = all;
    const enqueue = (scope, name, options) =>
      settled(
        storeClient(store, { scope, clock })
          .session(name)
          .enqueue("job", { input: `${scope} ${name}`, ...options }),
      );
    const job = (ctx) =>
      ctx.step("work", () => ran.push(ctx.input) && new Promise((done) => clock.setTimer(1000, done)));
    return { ...all, enqueue, job };
  }

  test("of one scope lets the run of another go next", async () => {
    const { enqueue, job, worker, pass, ran } = backlog();
    for (const i of range(20)) await enqueue("big", `s${i}`);
    await worker({ job }, { maxSessions: 1 });
    await enqueue("another", "s");
    for (const _ of range(2)) await pass(1000);
    expect(ran).toEqual(["big s0", "another s", "big s1"]);
  });

  test("goes by priority, which does not pass a run that has waited longer than its head start", async () => {
    const { enqueue, job, worker, pass, ran } = backlog();
    await enqueue("x", "old");
    await pass(150_000);
    await enqueue("x", "plain");
    await enqueue("x", "urgent", { priority: 2 });
    await worker({ job }, { maxSessions: 1 });
    for (const _ of range(2)) await pass(1000);
    expect(ran).toEqual(["x old", "x urgent", "x plain"]);
  });

  test("is worked on by all workers together within maxPerScope", async () => {
    const { enqueue, job, worker, pass, ran } = backlog();
    for (const i of range(5)) await enqueue("big", `s${i}`);
    await enqueue("small", "s");
    for (const _ of range(2)) await worker({ job }, { maxPerScope: 2 });
    expect(ran.toSorted()).toEqual(["big s0", "big s1", "small s"]);
    await pass(1000);
    expect(ran.length).toBe(5);
  });
});

describe("a run that no worker knows", () => {
  test("says so on its card", async () => {
    const { session, settled, worker, card } = site();
    await worker({ echo });
    await settled(session.enqueue("ecoh", { id: "a" }));
    expect(activityOf(await card())).toBe('waits for a worker that knows "ecoh"');
  });

  test("does not stop the others of its session, and runs once a worker knows it", async () => {
    const { session, settled, worker, card, pass, answer, outcome } = site();
    await settled(session.enqueue("ecoh", { id: "typo", input: "late" }));
    await settled(session.enqueue("main", { id: "a" }));
    const onOpen = vi.fn();
    await worker({ main: (ctx) => question(ctx).then(() => "answered") }, { onOpen });
    for (const _ of range(5)) await pass(2000);
    expect([(await card("typo")).summary, onOpen.mock.calls.length]).toEqual([
      expect.stringContaining('"ecoh"'),
      1,
    ]);
    await answer();
    await pass(2000);
    expect(await outcome()).toEqual(completed("answered"));
    await worker({ ecoh: echo });
    expect(await outcome("typo")).toEqual(completed("late"));
  });
});

test("a rule that a worker's session remembers and revokes does not come back with its first command", async () => {
  const place = site();
  const [store, commits] = [place.connect(), { wait: undefined }];
  const { claimDue } = store;
  const slow = (lease) => ({
    ...lease,
    commit: async (commit) => (await commits.wait) ?? lease.commit(commit),
  });
  vi.spyOn(store, "claimDue").mockImplementation(async (query) => {
    const claimed = await claimDue(query);
    return { ...claimed, leases: claimed.leases.map(slow) };
  });
  const { watch } = store;
  // This store would wake an owner for any commit.
  vi.spyOn(store, "watch").mockImplementation((ref, topic, wake) =>
    watch(ref, topic, () => (topic !== "rows" || commits.wait) && wake()),
  );
  let runtime;
  const main = async (ctx) => [await place.tool(ctx, "Charge"), await question(ctx)];
  await place.start({ main }, { ...HELD, store, onOpen: (opened) => (runtime = opened) });
  await place.settled(runtime.inbox.answer(runtime.inbox.list()[0].id, { ...ALLOW, remember: "session" }));
  commits.wait = gate();
  const [{ id }] = runtime.inbox.rules.list();
  const done = [runtime.inbox.rules.revoke(id), place.session.send("a", "hello")];
  await place.pass();
  commits.wait.open();
  await place.settled(Promise.all(done));
  expect(runtime.inbox.rules.list()).toEqual([]);
});
