// Runs one program under a worker that holds it, and under one that lets go of it at every wait.
import { startWorker } from "sealbox";
import { describe, expect, test, vi } from "vitest";
import { durable, firstPending } from "../../test/support/durable.ts";
import { gate } from "../../test/support/harness.ts";

export const ALLOW = { behavior: "allow" };
export const until = (check) => vi.waitUntil(check, { timeout: 10_000, interval: 2 });

/** A call whose input says "no" is denied, and a question gets its own title as the answer. */
function answerTo({ kind, title, input = {} }) {
  if (kind === "question") return { behavior: "allow", answers: { answer: `${title}!` } };
  return JSON.stringify(input).includes('"no"') ? { behavior: "deny", message: "not that" } : ALLOW;
}

/** What a log shows of each agent, whatever its id and however often it was let go. */
function storyOf(log) {
  const labels = new Map([["top", "top"]]);
  const story = [];
  for (const { message } of log) {
    const { kind, agent_id, child_id, label, tool_name = "", ok = "", text = "", status = "" } = message;
    if (kind === "child_spawned") labels.set(child_id, label);
    if (/^(child_spawned|tool_call_|token_usage|text|progress|completed|failed|cancelled)/.test(kind))
      story.push([labels.get(agent_id ?? child_id), kind, tool_name, ok, text, status].join(" ").trim());
  }
  return story.sort();
}

async function run(make, letGo) {
  const effects = [];
  const { connect, store, clock, client, log } = durable();
  const body = make(effects);
  let bodies = 0;
  const top = async (ctx) => {
    bodies++;
    const value = await body(ctx);
    await ctx.permit({ tool: "Publish" });
    return value;
  };
  const worker = await startWorker({ store: connect(), clock, agents: { top }, idleMs: 1000 });
  const session = client.session("s");
  await session.enqueue("top", { id: "top" });
  const owned = async () => (await store.sessions("default", "s"))[0].owned;
  const asked = [];
  try {
    while (asked.at(-1) !== "Publish") {
      const request = await until(async () => {
        await clock.advance(letGo ? 1000 : 1);
        const [card] = (await session.snapshot()).tree.agents;
        if (card.status === "failed") throw new Error(card.summary);
        const pending = await client.inbox.list({ status: "pending" });
        return !(letGo && (await owned())) && pending.find(({ kind }) => kind !== "notification");
      });
      asked.push(request.tool ?? request.title);
      await client.inbox.answer(request.id, answerTo(request));
      await until(() => clock.advance(letGo ? 100 : 1).then(async () => !letGo || bodies > asked.length));
    }
    await until(() =>
      clock.advance(100).then(async () => (await session.snapshot()).tree.agents[0].ended_at),
    );
    expect(bodies).toBe(letGo ? asked.length + 1 : 1);
    const { value } = await session.wait("top");
    return { value, effects: effects.sort(), asked: asked.sort(), story: storyOf(await log()) };
  } finally {
    await Promise.all([worker.stop(), clock.advance(60_000)]);
  }
}

/** `make(effects)` gives the body, whose models and tools add to `effects`. Returns what both runs came to. */
export async function sameHeldAndLetGo(make) {
  const held = await run(make, false);
  expect(await run(make, true)).toEqual(held);
  return held;
}

/** Kills the process once `effects` has `at`, whose work must not end by itself, and resumes the agent in another. */
export async function killedAt(at, make) {
  const effects = [];
  const { open } = durable();
  const never = (effect) => (effect === at ? new Promise(() => {}) : undefined);
  const first = await open({ agents: { top: make(effects, never) }, policy: { mode: "allow" } });
  first.spawn("top", { id: "top" });
  await until(() => effects.includes(at));
  // Lets the calls beside it end and be stored.
  await new Promise((resolve) => setTimeout(resolve, 100));
  await first.crash();
  return resumed(open, effects, make);
}

async function resumed(open, effects, make) {
  const before = effects.splice(0).sort();
  const runtime = await open({ agents: { top: make(effects) }, policy: { mode: "allow" } });
  const top = runtime.agent("top");
  top.resume();
  return { before, effects, runtime, top, pending: () => firstPending(runtime) };
}

/**
 * Ends the process right after the commit that says that a tool has thrown, and resumes the agent in another.
 * The first tool, `at`, throws, in the first process only.
 */
async function killedAsItThrows(at, make) {
  const effects = [];
  const { open, connect } = durable();
  const store = connect();
  const claim = store.claim.bind(store);
  const killed = gate();
  store.claim = async (...args) => {
    const lease = await claim(...args);
    const commit = lease.commit.bind(lease);
    lease.commit = async (batch) => {
      await commit(batch);
      if (batch.rows.some(({ data }) => data?.name === "tool" && data.result))
        await store.close().then(killed.open);
    };
    return lease;
  };
  const policy = { mode: "allow" };
  (await open({ store, policy, agents: { top: make(effects, throwsOnce(at)) } })).spawn("top", { id: "top" });
  await killed;
  return resumed(open, effects, make);
}

function throwsOnce(at) {
  let calls = 0;
  return (effect) => (effect === at && calls++ === 0 ? Promise.reject(new Error("busy")) : undefined);
}

/** Runs an agent whose call `at` throws once, with a retry. Gives its result, and the calls that were made twice. */
export async function retriedAfter(at, make) {
  const effects = [];
  const agents = { top: make(effects, throwsOnce(at)) };
  const runtime = await durable().open({ agents, policy: { mode: "allow" } });
  const value = await runtime.spawn("top", { retry: { attempts: 2, delayMs: 0 } }).result();
  return { value, repeated: effects.filter((effect, index) => effects.indexOf(effect) < index) };
}

/** Expects a question about the tool call on file `b` before anything runs, and answers it. Gives the agent's result. */
export async function answerRepeat({ top, effects, runtime, pending }, answer) {
  const { id, input, body } = await pending();
  expect([input, body, effects]).toEqual([{ file: "b" }, expect.stringContaining("may have run"), []]);
  await runtime.inbox.answer(id, answer);
  return top.result();
}

/** `make` gives a body whose only tool call, `read b`, ends the run if it throws. */
export function describeToolThatThrows(make) {
  describe("a tool whose error ends the run", () => {
    test("is run again by a retry, with no question", async () => {
      expect((await retriedAfter("read b", make)).repeated).toEqual(["read b"]);
    });

    test("asks before it runs again, if the process died before the run had its error", async () => {
      const killed = await killedAsItThrows("read b", make);
      expect(String(await answerRepeat(killed, ALLOW))).toContain("read b");
      expect(killed.effects.filter((effect) => effect === "read b")).toHaveLength(1);
    });
  });
}
