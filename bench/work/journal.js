// What the journal costs, beside the last release. That recorded a tool only if it had a `callId`.
import { withStore } from "../hosts.js";
import { check, message, nanosEach } from "../measure.js";
import { importRelease } from "../release.js";

const POLICY = { allow: ["Step"] };
const RUNS = { warm: 3, runs: 7 };
const ENTRIES = {
  "index.js": "sealbox",
  "store/sqlite/index.js": "sealbox/sqlite",
  "store/postgres/index.js": "sealbox/postgres",
};
const load = (code, file) => (code === "release" ? importRelease(file) : import(ENTRIES[file]));

const CALLS = {
  tool: (ctx, i, run) => ctx.tool("Step", { i }, run),
  "tool with id": (ctx, i, run) => ctx.tool("Step", { i }, run, { callId: `${i}` }),
  step: (ctx, i, run) => ctx.step(`${i}`, run),
  child: (ctx, _, run) => ctx.spawn(run).result(),
  progress: (ctx, _, run) => ctx.progress("working") ?? run(),
  mail(ctx, _, run) {
    ctx.agent(ctx.id).send("hello");
    return ctx.receive().next().then(run);
  },
};

function counted(call) {
  const made = { count: 0 };
  const run = async () => ({ i: ++made.count });
  const body = async (ctx) => {
    for (let i = 0; i < ctx.input; i++) await CALLS[call](ctx, i, run);
  };
  return { made, body };
}

/** Nanoseconds for each call, without a store. */
export async function inMemory(code, call) {
  const { createRuntime } = await load(code, "index.js");
  const { made, body } = counted(call);
  const once = () => createRuntime({ policy: POLICY }).spawn(body, { input: 20_000 }).result();
  const nanos = await nanosEach(20_000, once, RUNS);
  check(made.count, 10 * 20_000);
  return nanos;
}

/** Nanoseconds for each message of a mailbox with one subscriber. */
export async function send(code) {
  const mailbox = (await load(code, "index.js")).createMailbox();
  let last = 0;
  mailbox.subscribe(({ seq }) => {
    last = seq;
  });
  const sendAll = () => {
    for (let i = 0; i < 1_000_000; i++) mailbox.send(message());
  };
  const nanos = await nanosEach(1_000_000, sendAll, RUNS);
  check(last, 10 * 1_000_000);
  return nanos;
}

/** Nanoseconds for each of 100 × 100 agents that are spawned, listen on their signals and are cancelled. */
export async function tree(code) {
  const { createRuntime } = await load(code, "index.js");
  const fan = (body) => (ctx) => {
    for (let i = 0; i < 100; i++) ctx.spawn(body);
  };
  const once = async () => {
    const runtime = createRuntime({ concurrency: Infinity, maxAgents: Infinity });
    let listening = 0;
    const leaf = ({ signal }) =>
      new Promise((done) => {
        signal.addEventListener("abort", () => done(), { once: true });
        if (++listening === 10_000) top.cancel();
      });
    const top = runtime.spawn(fan(fan(leaf)));
    await top.wait();
    check(runtime.tree.counts().cancelled, 10_101);
  };
  return nanosEach(10_000, once, RUNS);
}

/** Microseconds for each call, with `agents` sessions of `count` calls at once, from their opening to their release. */
export const stored = (code, call, kind, agents, count) =>
  withStore(kind, async ({ file, url, schema }) => {
    const { openRuntime } = await load(code, "index.js");
    const store = url
      ? (await load(code, "store/postgres/index.js")).postgresStore(url, { schema })
      : (await load(code, "store/sqlite/index.js")).sqliteStore(file);
    const { made, body } = counted(call);
    const one = async () => {
      const runtime = await openRuntime({
        store,
        session: crypto.randomUUID(),
        agents: { body },
        policy: POLICY,
      });
      await runtime.spawn("body", { input: count }).result();
      await runtime.close();
    };
    const nanos = await nanosEach(agents * count, () => Promise.all(Array.from({ length: agents }, one)), {
      warm: 1,
      runs: 3,
    });
    check(made.count, 4 * agents * count);
    await store.close();
    return nanos / 1000;
  });
