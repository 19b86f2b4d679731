import { openRuntime, startWorker, storeClient } from "sealbox";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openOwned } from "../../../src/runtime/host/open.ts";
import { row } from "../../../src/store/rows.ts";
import { durable, firstPending } from "../../support/durable.ts";
import { tokens } from "../../support/harness.ts";

/** Each waits for a person first, so that its work is done by the session's next owner. */
const afterGo = (work) => async (ctx) => {
  await ctx.permit({ tool: "Go", callId: "go", force: true });
  return work(ctx);
};

const agents = {
  spender: afterGo(async (ctx) => {
    for (let call = 0; call < 20; call++) {
      await ctx.ready();
      ctx.usage({ ...tokens(100), cost_usd: 1 });
    }
  }),
  caller: afterGo(async (ctx) => {
    const [tool, input] = ctx.input;
    return (await ctx.permit({ tool, input, callId: "call" })).behavior;
  }),
};

/** A session that `openRuntime` has left, with one agent that has yet to do its work. */
async function left(options, name, input?, meanwhile = (_runtime) => {}) {
  const world = durable(undefined, { agents });
  const { open, connect } = world;
  const client = storeClient(connect());
  const runtime = await open({ ...options, policy: { allow: ["Go"], ...options.policy } });
  runtime.spawn(name, { id: "a", input });
  const go = await firstPending(runtime);
  meanwhile(runtime);
  await runtime.suspend();
  const session = client.session("s");
  const pending = async () =>
    (await client.inbox.list({ status: "pending" })).filter(({ id }) => id !== go.id);
  /** Lets the agent go on, and gives its outcome or the request that it has stopped at. */
  const result = async () => {
    await client.inbox.answer(go.id, { behavior: "allow" });
    return vi.waitUntil(
      async () => {
        const { ended_at } = (await session.snapshot()).tree.agents[0];
        return ended_at === undefined ? (await pending())[0] : session.wait("a");
      },
      { timeout: 10_000, interval: 5 },
    );
  };
  const work = async (own = {}) => {
    const worker = await startWorker({ store: connect(), agents, ...own });
    onTestFinished(() => worker.stop());
    return worker;
  };
  const spent = async () => (await client.cost({ by: "session" })).total.usd;
  return { ...world, client, session, go, result, work, spent };
}

describe("when a worker takes a session, its budget", () => {
  test.each([
    ["binds if the worker has none", { usd: 1 }, undefined, 1],
    ["binds if the worker's is higher", { usd: 1 }, { usd: 5 }, 1],
    ["gives way to a lower one", { usd: 5 }, { usd: 2 }, 2],
    ["binds beside a limit of another unit", { tokens: 300 }, { usd: 5 }, 3],
    ["does not make the worker's limit ask", { tokens: 900, onLimit: "ask" }, { usd: 2 }, 2],
    ["stops although the worker's asks", { usd: 2 }, { usd: 5, tokens: 900, onLimit: "ask" }, 2],
  ])("%s", async (_, budget, own, usd) => {
    const { work, result, spent } = await left({ budget }, "spender");
    await work({ budget: own });
    expect([(await result()).status, await spent()]).toEqual(["failed", usd]);
  });

  test("still asks, although the worker's stops", async () => {
    const { work, result } = await left({ budget: { usd: 1, onLimit: "ask" } }, "spender");
    await work({ budget: { usd: 5, tokens: 900 } });
    expect((await result()).data.budget).toMatchObject({ unit: "usd", limit: 1 });
  });

  test("is what setBudget made of it", async () => {
    const { work, result, spent } = await left({}, "spender", null, (runtime) =>
      runtime.setBudget({ usd: 2 }),
    );
    await work({ budget: { usd: 5 } });
    await result();
    expect(await spent()).toBe(2);
  });

  test("can be raised while nobody owns the session", async () => {
    const { work, result, spent, session } = await left({ budget: { usd: 1 } }, "spender");
    await session.setBudget("root", { usd: 3 });
    await work({ budget: { usd: 5 } });
    await result();
    expect(await spent()).toBe(3);
  });

  test("does not take on the limits of an earlier worker", async () => {
    const { work, result, spent, session } = await left({ budget: { usd: 4 } }, "spender");
    const onOpen = vi.fn();
    const earlier = await work({ budget: { usd: 2 }, onOpen });
    await session.send("a", "wake up");
    await vi.waitUntil(() => onOpen.mock.calls.length);
    await earlier.stop();
    await work();
    await result();
    expect(await spent()).toBe(4);
  });
});

const decisionOf = (result) => result.value ?? "ask";
const OPEN = { mode: "allow" };

describe("when a worker that allows everything takes a session", () => {
  const away = { realpath: false, cwd: "/srv/old" };
  const shell = { tools: { shell: { command: "cmd" }, save: { path: "file" } } };
  test.each([
    ["a deny rule", { deny: ["Refund"] }, {}, ["Refund", {}], "deny"],
    ["an ask rule", { ask: ["Refund"] }, {}, ["Refund", {}], "ask"],
    ["no other call", { deny: ["Refund"], mode: "deny" }, {}, ["Quote", {}], "allow"],
    ["the worker's own rule", { deny: ["Refund"] }, { deny: ["Quote"] }, ["Quote", {}], "deny"],
    ["a declared line", { ...shell, deny: ["shell(rm *)"] }, {}, ["shell", { cmd: "ls; rm a" }], "deny"],
    ["a declared path", { ...shell, deny: ["Edit(a)"] }, {}, ["save", { file: "a" }], "deny"],
    ["a path that only the worker declares", { deny: ["Edit(a)"] }, shell, ["save", { file: "a" }], "deny"],
    [
      "a path in its folder",
      { ...away, deny: ["Read(k/**)"] },
      {},
      ["Read", { file_path: "/srv/old/k/a" }],
      "deny",
    ],
    ["a relative path", { ...away, deny: ["Read(k/**)"] }, {}, ["Read", { file_path: "k/a" }], "deny"],
    [
      "a path in the new working folder",
      { deny: ["Read(k/**)"] },
      away,
      ["Read", { file_path: "/srv/old/k/a" }],
      "deny",
    ],
    [
      "a path on another file system",
      { realpath: (file) => file, fileSystem: { windows: true }, cwd: "C:\\w", deny: ["Read(k/**)"] },
      {},
      ["Read", { file_path: "c:\\W\\K\\a" }],
      "deny",
    ],
  ])("its policy still stops %s", async (_, policy, own, call, decision) => {
    const { work, result } = await left({ policy }, "caller", call);
    await work({ policy: { ...OPEN, ...own } });
    expect(decisionOf(await result())).toBe(decision);
  });

  test("the opener's setPolicy counts, and the worker's does not lift it", async () => {
    const { work, result } = await left({}, "caller", ["Refund"], (runtime) =>
      runtime.setPolicy({ deny: ["Refund"] }),
    );
    await work({ onOpen: (runtime) => runtime.setPolicy(OPEN) });
    expect(decisionOf(await result())).toBe("deny");
  });

  test.each([
    ["its last settings bind", "Refund", "deny"],
    ["a mistyped comparison in them asks", "Refund(usd:>$500)", "ask"],
  ])("that was stored before sessions had limits of their own, %s", async (_, rule, decision) => {
    const { work, result, store } = await left({}, "caller", ["Refund"]);
    const [host] = await store.find("default", { session: "s", kind: "agent", key: "root" });
    const { session_limits, ...data } = host.data;
    expect(session_limits).toBeDefined();
    const policy = { ...data.policy, deny: [rule] };
    await store.write("default", [row("s", "agent", "root", { ...host, data: { ...data, policy } })]);
    await work({ policy: OPEN });
    expect(decisionOf(await result())).toBe(decision);
  });
});

describe("a session that is opened again", () => {
  const limits = { budget: { usd: 1 }, policy: { deny: ["Refund"] } };
  const probe = async (ctx) => [ctx.budget().usd?.limit, (await ctx.permit({ tool: "Refund" })).behavior];
  const commandLine = (options) => openOwned(options, { opener: "command line" });
  const wider = { budget: { usd: 5 }, policy: OPEN };

  test.each([
    ["keeps the limits that are left out", openRuntime, openRuntime, {}, [1, "deny"]],
    ["takes those that are given", openRuntime, openRuntime, wider, [5, "allow"]],
    [
      "loses them to empty ones",
      openRuntime,
      openRuntime,
      { budget: {}, policy: OPEN },
      [undefined, "allow"],
    ],
    ["by the command line keeps a program's", openRuntime, commandLine, wider, [1, "deny"]],
    ["by the command line replaces its own", commandLine, commandLine, wider, [5, "allow"]],
  ])("%s", async (_, first, second, options, expected) => {
    const { store, clock } = durable();
    await (await first({ store, clock, ...limits })).suspend();
    const runtime = await second({ store, clock, ...options });
    expect((await runtime.spawn(probe).wait()).value).toEqual(expected);
    await runtime.suspend();
  });

  test("without a policy has the session's rules until setPolicy", async () => {
    const { open } = durable();
    await (await open(limits)).suspend();
    const runtime = await open();
    runtime.setPolicy(OPEN);
    expect((await runtime.spawn(probe).wait()).value).toEqual([1, "allow"]);
  });
});

test("a client cannot edit a call into one that the session denies, after a worker has had it", async () => {
  const { work, result, client } = await left({ policy: { deny: ["Pay(to:eve)"] } }, "caller", [
    "Pay",
    { to: "bob" },
  ]);
  const worker = await work();
  const { id } = await result();
  await worker.stop();
  const answer = await client.inbox.answer(id, { behavior: "allow", updatedInput: { to: "eve" } });
  expect(answer.request.execution).toEqual({ status: "not_run", why: "The deny rule Pay(to:eve) matches." });
});
