import fc from "fast-check";
import { localClient, parseEnvelope, SealboxError, storeClient } from "sealbox";
import { httpClient } from "sealbox/client";
import { createApp } from "sealbox/server";
import { checkLog } from "sealbox/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { durable } from "../../support/durable.ts";
import { gate, setup, tick, untilStopped } from "../../support/harness.ts";
import { TOKEN } from "../../support/serving.ts";
import { BODIES, CLIENT, IN_PROCESS } from "./calls.ts";
import { makeOdd, ODD, pathsIn, replaced, UNREADABLE, wrappedOdd } from "./values.ts";

const seed = Number(process.env.SEALBOX_SEED ?? 1);
const PLAIN = Object.keys(ODD).map((name) => [name]);

/** Fields that an error may call by what they hold. */
const OTHER_WORDS = { deny: "deny|rule", after: "after|cursor", budget: "budget|tokens, usd" };

/** What a call gets whose agent is cancelled before it is over. */
const CUT_SHORT = ["cancelled", "permission_denied"];

const agents = {
  quick: () => 1,
  failing: () => Promise.reject(new Error("failing")),
  parker: (ctx) => ctx.interrupt("input?"),
  async echo(ctx) {
    for await (const mail of ctx.receive()) mail.reply("echo");
  },
  async actor(ctx) {
    onActor(ctx);
    await untilStopped(ctx);
  },
};
let onActor;

const options = {
  agents,
  session: "s",
  record: true,
  policy: { mode: "allow", deny: ["Bash(rm *)", "Read(.env)"] },
  limiters: { api: { concurrency: 8 } },
  limits: { valueBytes: 65_536, mailBytes: 65_536 },
};

function overHttp({ runtime }) {
  const app = createApp({ client: localClient(runtime), token: TOKEN });
  return httpClient("http://127.0.0.1", { token: TOKEN, fetch: (url, init) => app.request(url, init) });
}

/** A runtime with a sibling that answers mail, in memory or on a store. */
async function createWorld(backend) {
  const rejections = [];
  const onRejection = (reason) => rejections.push(reason);
  process.on("unhandledRejection", onRejection);
  onTestFinished(() => void process.off("unhandledRejection", onRejection));
  const base = backend ? durable(backend) : setup(options);
  const runtime = base.runtime ?? (await base.open(options));
  runtime.spawn("echo", { id: "echo" });
  await runtime.spawn("quick", { id: "done" }).wait();
  let ids = 0;
  const world = {
    runtime,
    store: base.store,
    file: await localClient(runtime).session("s").attach("a.txt", "x"),
    /** A store's client sees only what is committed, which a client of the runtime waits for. */
    committed: () => localClient(runtime).overview(),
    newId: () => `id-${ids++}`,
    request() {
      const tool = world.newId();
      void world.ctx.external.agent().ctx.permit({ tool, input: {}, force: true });
      return runtime.inbox.list({ status: "pending" }).find((request) => request.tool === tool).id;
    },
    mail() {
      runtime.agent(world.ctx.id).send("hello");
      return world.ctx.takeMail();
    },
    parked: async () => (await world.ctx.spawn("parker").wait()).agent_id,
    /** Runs `act` with a new agent as `world.ctx`, and then ends that agent and whatever it still waits for. */
    async inAgent(act) {
      const started = gate();
      onActor = started.open;
      const handle = runtime.spawn("actor", { approver: true });
      world.ctx = await started;
      await act();
      handle.cancel();
      await runtime.inbox.denyAll();
      await handle.wait();
    },
    async expectSound() {
      expect(await runtime.agent("echo").ask("Still there?")).toEqual({ reply: "echo" });
      for (const { id } of runtime.tree.snapshot().agents) runtime.agent(id).cancel();
      for (const { id } of runtime.tree.snapshot().agents) await runtime.agent(id).wait();
      await runtime.close();
      const log = backend ? await base.log() : base.log;
      for (const envelope of log) parseEnvelope(JSON.parse(JSON.stringify(envelope)));
      await tick();
      // A text in `unpriced` is meant for `onError`.
      const errors = base.errors.filter(({ message }) => !message.includes("tokens are unpriced"));
      expect([checkLog(log), errors, rejections]).toEqual([undefined, [], []]);
    },
  };
  return world;
}

/** How a call ends, in a box, since even awaiting an odd value can throw. An iterator is asked for its first item. */
function attempt(call) {
  try {
    const result = call();
    const first = result?.[Symbol.asyncIterator] && result.next();
    if (first) void tick().then(() => result.return());
    const promise = first ?? result;
    if (!(promise instanceof Promise)) return Promise.resolve({});
    return promise.then(
      () => ({ async: !first }),
      (error) => ({ async: !first, failed: true, error }),
    );
  } catch (error) {
    return Promise.resolve({ failed: true, error });
  }
}

function isSealboxError(error) {
  try {
    return error instanceof SealboxError;
  } catch {
    return false;
  }
}

/** What is wrong with how a call ended, if anything. It may succeed: most odd values are good somewhere. */
function problemOf(ending, good, words) {
  if (good.async && !ending.async) return "threw, where it should reject";
  if (!ending.failed) return undefined;
  const { error } = ending;
  if (!isSealboxError(error)) return `threw ${attemptText(error)}`;
  // Its agent was cancelled while it waited, or the value was a good one that has this effect.
  if ([...CUT_SHORT, "timeout", "budget_exhausted"].includes(error.code)) return undefined;
  const named = new RegExp(words.join("|"), "i").test(error.message.replaceAll("_", ""));
  const isMistake = !["store_failed", "closed", "unreachable"].includes(error.code);
  return named && isMistake ? undefined : `${error.code}: ${error.message.slice(0, 200)}`;
}

function attemptText(error) {
  try {
    return error.stack.split("\n").slice(0, 3).join("").slice(0, 300);
  } catch {
    return "an odd value";
  }
}

/** Gives one method up to `runs` odd calls, and returns those that went wrong. */
async function feed(world, { of, calls }, method, runs) {
  const call = async (change) => {
    let ending;
    let args;
    await world.inAgent(async () => {
      const target = await of(world);
      args = typeof calls[method] === "function" ? await calls[method](world, target) : calls[method];
      if (world.client) await world.committed();
      ending = attempt(() => target[method](...Object.values(change(args))));
      await (world.client ? ending : Promise.race([ending, tick().then(world.committed).then(tick)]));
    });
    return { ...(await ending), args };
  };
  const good = await call((args) => args);
  // Only a store takes an enqueue, or has schedules.
  if (good.failed && !world.store && /^Schedules are kept/.test(good.error.message)) return [];
  if (good.failed && !CUT_SHORT.includes(good.error.code) && (method !== "enqueue" || world.store))
    throw good.error;
  const paths = pathsIn(good.args);
  const all = paths.flatMap((path) =>
    [...PLAIN, ...(path.length > 1 ? [[UNREADABLE]] : [])].map((odd) => [path, odd]),
  );
  const size = Math.min(runs, all.length);
  const cases = [
    ...fc.sample(fc.shuffledSubarray(all, { minLength: size, maxLength: size }), { seed, numRuns: 1 })[0],
    ...fc.sample(fc.tuple(fc.constantFrom(...paths), wrappedOdd), { seed, numRuns: Math.ceil(size / 4) }),
  ];
  const problems = [];
  for (const [path, odd] of cases) {
    const words = path
      .filter((key) => !/^\d+$/.test(key))
      .map((key) => OTHER_WORDS[key] ?? key.replaceAll("_", ""));
    const problem = problemOf(await call((args) => replaced(args, path, odd)), good, words);
    if (problem) problems.push(`${path.join(".")} = ${odd.join(" ")}: ${problem}`);
  }
  return problems;
}

function methodsOf(object) {
  const names = new Set();
  for (let each = object; each !== Object.prototype; each = Object.getPrototypeOf(each))
    for (const name of Object.getOwnPropertyNames(each)) names.add(name);
  return [...names].filter((name) => name !== "constructor" && typeof object[name] === "function").sort();
}

/** Without `backend`, in memory. Each method gets `defaultRuns` of its cases, or as many as `SEALBOX_RUNS` says. */
export function oddValuesOn(backend, defaultRuns) {
  const runs = Number(process.env.SEALBOX_RUNS ?? defaultRuns);
  const clients = backend
    ? {
        storeClient: ({ store }) => storeClient(store),
        "localClient on a store": ({ runtime }) => localClient(runtime),
      }
    : { localClient: ({ runtime }) => localClient(runtime), httpClient: overHttp };
  const surfaces = [
    ...Object.entries(IN_PROCESS),
    ...Object.entries(clients).flatMap(([kind, connect]) =>
      Object.entries(CLIENT).map(([name, surface]) => [`${name} (${kind})`, surface, connect]),
    ),
  ];

  describe.each(surfaces)("R13 %s", (_, surface, connect) => {
    const start = async () => {
      const world = await createWorld(backend);
      return Object.assign(world, { client: connect?.(world), overHttp: connect === overHttp });
    };

    if (!backend) {
      test("has no method that goes without odd values", async () => {
        const world = await start();
        await world.inAgent(async () =>
          expect(methodsOf(await surface.of(world))).toEqual(Object.keys(surface.calls).sort()),
        );
      });
    }

    const takesArguments = ([, args]) => typeof args === "function" || Object.keys(args).length > 0;
    const methods = Object.entries(surface.calls)
      .filter(takesArguments)
      .map(([method]) => method);
    test.each(methods)(
      "%s takes an odd argument, or names it, and nobody else notices",
      async (method) => {
        const world = await start();
        const problems = await feed(world, surface, method, runs);
        expect(problems.length, problems.join("\n")).toBe(0);
        await world.expectSound();
      },
      30_000 + runs * 100,
    );
  });

  test.each(Object.keys(BODIES))(
    "R13 an agent ends, and nobody else notices, whatever the value: %s",
    async (name) => {
      const world = await createWorld(backend);
      const values = [...PLAIN, ...fc.sample(wrappedOdd, { seed, numRuns: Math.min(runs, 200) })];
      const handles = values.map((odd) =>
        world.runtime.spawn({ name: world.newId(), run: (ctx) => BODIES[name](ctx, makeOdd(odd)) }),
      );
      const session = (backend ? storeClient(world.store) : overHttp(world)).session("s");
      for (const handle of handles) {
        const { status } = await handle.wait();
        await world.committed();
        expect([status, (await session.wait(handle.id)).status]).toEqual([
          expect.stringMatching(/completed|failed/),
          status,
        ]);
      }
      await world.expectSound();
    },
  );
}
