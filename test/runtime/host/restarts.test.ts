import { symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { localClient, SealboxError } from "sealbox";
import { manualClock } from "sealbox/testing";
import { describe, expect, test, vi } from "vitest";
import { durable, firstPending, sqlite } from "../../support/durable.ts";
import { scratch } from "../../support/files.ts";
import { ALLOW, code, DENY, gate, tick, tokens, untilStopped } from "../../support/harness.ts";

const saying = (words) => expect.stringContaining(words);

/** `actor` spawns the named agent "a", or resumes it after a restart, and gives its context. */
function world(defaults = {}) {
  let started;
  const work = (ctx) => started.open(ctx) ?? untilStopped(ctx);
  const made = durable(sqlite, { agents: { work }, ...defaults });
  const next = () => (started = gate());
  const actor = (parent, options) => {
    const context = next();
    parent.spawn("work", { id: "a", ...options });
    return context;
  };
  const restart = async (runtime, options) => {
    await runtime.suspend();
    return made.open(options);
  };
  const lose = async (kind, key) => {
    const [row] = await made.store.find("default", { kind, key });
    await made.store.write("default", [{ ...row, data: undefined }]);
  };
  return { ...made, next, actor, restart, lose };
}

describe("S3 the limits that bind a resumed agent", () => {
  test("include the policy and budget of ancestors that have ended", async () => {
    const { open, next, restart } = world({ policy: { mode: "allow" } });
    const first = await open();
    const started = next();
    const middle = (ctx) => void ctx.spawn("work", { id: "a", detached: true });
    const limits = { policy: { deny: ["Danger"] }, budget: { tokens: 10 } };
    await first.spawn((ctx) => ctx.spawn(middle).wait(), limits).wait();
    await started;
    const agent = (await restart(first)).agent("a");
    const resumed = next();
    expect(agent.resume()).toBe(true);
    const ctx = await resumed;
    expect(await ctx.permit({ tool: "Danger" })).toMatchObject(DENY);
    ctx.usage(tokens(10));
    expect((await agent.wait()).stopped_by).toBe("token_budget");
  });

  test("include what is left of the runtime's own tool budget", async () => {
    const { open, actor, restart } = world({ policy: { mode: "allow" }, budget: { toolCalls: 2 } });
    const first = await open();
    await (await actor(first)).tool("T", {}, () => {});
    const ctx = await actor(await restart(first));
    // The first is a replay.
    for (let i = 0; i < 2; i++) await ctx.tool("T", {}, () => {});
    await expect(ctx.tool("T", {}, () => {})).rejects.toEqual(code("budget_exhausted"));
  });

  test("are its own, when another session has an agent of the same id", async () => {
    const { open, actor, restart } = world({ policy: { mode: "allow" } });
    const [first, other] = [await open(), await open({ session: "t" })];
    await actor(first, { policy: { deny: ["Mine"] } });
    await actor(other, { policy: { deny: ["Theirs"] } });
    await other.suspend();
    const ctx = await actor(await restart(first));
    expect([await ctx.permit({ tool: "Mine" }), await ctx.permit({ tool: "Theirs" })]).toMatchObject([
      DENY,
      ALLOW,
    ]);
  });

  test("follow the new owner's policy, and not the old one's", async () => {
    const { open, actor, restart } = world();
    const first = await open({ policy: { mode: "allow", deny: ["Old"] } });
    await actor(first);
    const ctx = await actor(await restart(first, { policy: { mode: "allow", deny: ["New"] } }));
    expect([await ctx.permit({ tool: "Old" }), await ctx.permit({ tool: "New" })]).toMatchObject([
      ALLOW,
      DENY,
    ]);
  });

  test.each([
    ["false is kept", false, ALLOW],
    ["as a function is not kept", (file) => file, DENY],
  ])("realpath %s", async (_, realpath, expected) => {
    const cwd = scratch();
    writeFileSync(path.join(cwd, "notes"), "");
    symlinkSync("notes", path.join(cwd, "link"));
    const { open, actor, restart } = world({ policy: { mode: "allow" } });
    const first = await open();
    await actor(first, { policy: { cwd, realpath, deny: ["Read(notes)"] } });
    const ctx = await actor(await restart(first));
    expect(await ctx.permit({ tool: "Read", input: { file_path: "link" } })).toMatchObject(expected);
  });
});

describe("S3 the requests of a resumed agent", () => {
  const plan = (title) => ({ kind: "plan", title });
  const statuses = (runtime) => runtime.inbox.list().map(({ title, status }) => `${title} ${status}`);

  test("stay open, with or without a callId", async () => {
    const { open, actor, restart } = world();
    const first = await open();
    const before = await actor(first);
    before.permit({ tool: "Unnamed" });
    before.permit({ tool: "Named", callId: "c" });
    before.request(plan("Plan"));
    await firstPending(first, 3);
    const second = await restart(first);
    const ctx = await actor(second);
    const permits = [ctx.permit({ tool: "Unnamed" }), ctx.permit({ tool: "Named", callId: "c" })];
    ctx.request(plan("Plan"));
    await tick();
    expect(statuses(second)).toEqual(["Unnamed pending", "Named pending", "Plan pending"]);
    for (const { id } of second.inbox.list().slice(0, 2)) await second.inbox.answer(id, ALLOW);
    expect(await Promise.all(permits)).toEqual([ALLOW, ALLOW]);
  });

  test("are found again by their content, in any order, and each only once", async () => {
    const { open, actor, restart, client } = world();
    const first = await open();
    const before = await actor(first);
    for (const title of ["A", "B"]) before.request(plan(title));
    await firstPending(first, 2);
    const second = await restart(first);
    for (const { id, title } of second.inbox.list())
      await client.inbox.answer(id, { ...DENY, message: title });
    const ctx = await actor(second);
    for (const title of ["B", "A"]) expect((await ctx.request(plan(title))).message).toBe(title);
    ctx.request(plan("A"));
    await tick();
    expect(statuses(second)).toEqual(["A resolved", "B resolved", "A pending"]);
  });

  test("give an answer that it had already been given once, and then ask anew", async () => {
    const { open, actor, restart } = world();
    const first = await open();
    const answer = (await actor(first)).request(plan("A"));
    await first.inbox.answer((await firstPending(first)).id, ALLOW);
    await answer;
    const second = await restart(first);
    const ctx = await actor(second);
    expect(await ctx.request(plan("A"))).toEqual(ALLOW);
    ctx.request(plan("A"));
    await tick();
    expect(statuses(second)).toEqual(["A resolved", "A pending"]);
  });
});

describe("S4 the repeat of a call", () => {
  async function repeated(run) {
    const { open, actor, restart } = world({ policy: { mode: "allow" } });
    const first = await open();
    await (await actor(first)).tool("T", {}, run, { callId: "c" }).catch(() => {});
    const [runtime, again] = [await restart(first), vi.fn()];
    return { runtime, again, result: (await actor(runtime)).tool("T", {}, again, { callId: "c" }) };
  }

  test("that threw is an error, and runs nothing", async () => {
    const { result, again } = await repeated(() => Promise.reject(new Error("no route")));
    await expect(result).rejects.toThrow("no route");
    expect(again).not.toHaveBeenCalled();
  });

  test("whose result could not be stored asks, as one that may have run", async () => {
    const { runtime, again } = await repeated(() => new WeakMap());
    expect((await firstPending(runtime)).why).toContain("may have run");
    expect(again).not.toHaveBeenCalled();
  });
});

describe("S3 mail", () => {
  test("keeps its order when the clock has gone back", async () => {
    const { open, actor, restart } = world();
    const first = await open();
    await actor(first);
    first.agent("a").send("one");
    const second = await restart(first, { clock: manualClock(0) });
    second.agent("a").send("two");
    const inbox = (await actor(await restart(second))).receive();
    expect([(await inbox.next()).value.text, (await inbox.next()).value.text]).toEqual(["one", "two"]);
  });

  test("to one agent is not found through another", async () => {
    const { open, restart } = world();
    const first = await open();
    const [a, b] = ["a", "b"].map((id) => first.spawn(() => {}, { id }));
    const id = a.send("for a");
    await Promise.all([a.wait(), b.wait()]);
    await expect((await restart(first)).agent("b").waitReply(id)).rejects.toEqual(code("not_found"));
  });
});

describe("R8 an agent that had parked itself", () => {
  test("keeps the input of its resume for the interrupt that asked for it", async () => {
    const { open, actor, next, restart, clock } = world();
    const first = await open();
    (await actor(first)).interrupt("name?");
    const second = await restart(first);
    const resumed = next();
    second.agent("a").resume("Ada");
    const ctx = await resumed;
    const other = ctx.interrupt("age?", { timeoutMs: 5 });
    await vi.waitUntil(() => second.tree.get("a").summary === "age?");
    await clock.advance(5);
    await expect(other).rejects.toMatchObject({ code: "timeout", message: saying('"a" to be resumed') });
    expect(await ctx.interrupt("name?")).toBe("Ada");
  });

  test("does not go on if it is cancelled right after its resume", async () => {
    const { open, actor } = world();
    const runtime = await open();
    const input = (await actor(runtime)).interrupt("name?");
    runtime.agent("a").resume("Ada");
    runtime.agent("a").cancel();
    await expect(input).rejects.toEqual(code("cancelled"));
  });

  test("cannot park twice, without a reason, or once it is cancelled", async () => {
    const { open, actor } = world();
    const runtime = await open();
    const ctx = await actor(runtime);
    await expect(ctx.interrupt()).rejects.toThrow("reason for an interrupt");
    ctx.interrupt("first");
    await expect(ctx.interrupt("second")).rejects.toThrow("one interrupt at a time");
    runtime.agent("a").cancel();
    await expect(ctx.interrupt("third")).rejects.toEqual(code("cancelled"));
  });
});

describe("S3 remembered rules", () => {
  const remember = (runtime, tool, how) =>
    runtime.inbox.answer(runtime.inbox.open({ kind: "approval", tool }).id, { ...ALLOW, remember: how });
  const tools = (runtime) => runtime.inbox.rules.list().map(({ tool }) => tool);

  test.each(["session", "always"])("one for %s that was revoked does not come back", async (how) => {
    const { open, restart } = world();
    const first = await open();
    for (const tool of ["Revoked", "Kept"]) await remember(first, tool, how);
    await first.inbox.rules.revoke(first.inbox.rules.list()[0].id);
    expect(tools(await restart(first))).toEqual(["Kept"]);
  });

  test("another live session follows each new one, and names it as what answered", async () => {
    const { open } = world();
    const [one, two] = [await open(), await open({ session: "t" })];
    for (const tool of ["A", "B", "C"]) {
      const { id } = two.inbox.open({ kind: "approval", tool: "Other" });
      const agent = two.spawn((ctx) => ctx.permit({ tool }));
      await firstPending(two, 2);
      await remember(one, tool, "always");
      expect(await agent.result()).toEqual(ALLOW);
      expect(two.inbox.list({ agentId: agent.id })[0].by).toBe(one.inbox.rules.list().at(-1).id);
      await two.inbox.answer(id, DENY);
    }
  });
});

describe("S5 a record that is missing", () => {
  test("of a live agent is reported as damage", async () => {
    const { open, actor, lose } = world();
    const first = await open();
    await actor(first);
    await first.suspend();
    await lose("agent", "a");
    await expect(open()).rejects.toMatchObject({
      code: "store_format",
      message: expect.stringMatching(/agent "a" is missing.*backup/),
    });
  });

  test.each([
    ["completed", () => {}],
    ["failed", () => Promise.reject(new Error("no route"))],
    ["failed", (ctx) => ctx.usage(tokens(10))],
    ["cancelled", (ctx) => ctx.agent("a").cancel("enough")],
  ])("of an outcome is made up for by the log, for an agent that %s (%#)", async (status, body) => {
    const { open, lose } = world();
    const first = await open();
    const outcome = await first.spawn(body, { id: "a", budget: { tokens: 10 } }).wait();
    await first.close();
    await lose("outcome", "a");
    expect(await (await open()).agent("a").wait()).toEqual({ ...outcome, status });
  });
});

test.each(["answer", "dismiss"])("a late %s learns from the store what memory has forgotten", async (op) => {
  const { open, store, clock } = world();
  const runtime = await open();
  const { id } = runtime.inbox.open({ kind: "approval", tool: "T", timeoutMs: 1 });
  await clock.advance(1);
  await runtime.inbox.rules.revoke("flush");
  // Stands for a request that 10,000 later ones have pushed out of memory.
  const [row] = await store.find("default", { kind: "request", key: id });
  await store.write("default", [{ ...row, key: "old", data: { ...row.data, id: "old" } }]);
  const { inbox } = localClient(runtime);
  expect(await (op === "answer" ? inbox.answer("old", ALLOW) : inbox.dismiss("old"))).toMatchObject({
    reason: "expired",
    request: { id: "old" },
  });
});

test("an agent without a name may have any input, since none of it is stored", async () => {
  const runtime = await world().open();
  expect(await runtime.spawn((ctx) => ctx.input(), { input: () => "called" }).result()).toBe("called");
});

test("an opening that fails stops the agent that a waiting command had started", async () => {
  const { open, store, connect } = durable();
  await (await open()).suspend();
  const data = { op: "spawn", name: "body" };
  await store.write("default", [
    { session: "s", kind: "command", key: "c", state: "posted", agent: "", at: 0, seq: 0, data },
  ]);
  const [begun, failing] = [gate(), connect()];
  const claim = failing.claim.bind(failing);
  const lost = new SealboxError("session_lost", "Another process has taken over.");
  failing.claim = async (...args) => {
    const lease = await claim(...args);
    const refused = ({ events }) => events.some(({ message }) => message.kind === "child_spawned");
    const commit = (each) => (refused(each) ? begun.then(() => Promise.reject(lost)) : lease.commit(each));
    return { ...lease, commit };
  };
  const body = (ctx) => begun.open(ctx.signal) ?? ctx.receive().next();
  await expect(open({ store: failing, agents: { body } })).rejects.toBe(lost);
  expect((await begun).aborted).toBe(true);
});

test("an agent's next try gets its recorded results in the order in which they first came", async () => {
  const { open, clock } = durable();
  const [winners, fastDone] = [[], gate()];
  const body = async (ctx) => {
    const steps = [ctx.step("slow", () => fastDone.then(() => "slow")), ctx.step("fast", () => "fast")];
    winners.push(await Promise.race(steps));
    fastDone.open();
    await Promise.all(steps);
    if (winners.length === 1) throw new Error("Once more.");
  };
  const agent = (await open({ agents: { body } })).spawn("body", { retry: { attempts: 2, delayMs: 1 } });
  await vi.waitUntil(() => clock.advance(10).then(() => winners.length === 2));
  await agent.result();
  expect(winners).toEqual(["fast", "fast"]);
});
