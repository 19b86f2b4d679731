import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { openRuntime, storeClient } from "sealbox";
import { connect, now, peers, withHost, withStore } from "../hosts.js";
import { check, median, nanosEach } from "../measure.js";

/** A run is a session of its own, from its opening to its release. */
const ours = (call) =>
  async function prepare({ step, ...where }) {
    const store = connect(where);
    const agents = {
      async steps(ctx) {
        for (let i = 0; i < ctx.input; i++) await call(ctx, i, () => step(i));
      },
    };
    return async (count) => {
      const runtime = await openRuntime({
        store,
        session: crypto.randomUUID(),
        agents,
        policy: { allow: ["Step"] },
      });
      await runtime.spawn("steps", { input: count }).result();
      await runtime.close();
    };
  };

const STEPS = {
  sealbox: ours((ctx, i, run) => ctx.tool("Step", { i }, run, { callId: `${i}` })),
  "ctx.step": ours((ctx, i, run) => ctx.step(`${i}`, run)),
};

/** Microseconds for each durable step, with `agents` runs of `count` steps at once. */
export const steps = (name, agents, count) =>
  withStore("PostgreSQL", async (where) => {
    let made = 0;
    const step = async (i) => ++made && { i };
    const run = await (STEPS[name] ?? (await peers("steps")).steps[name])({ ...where, step });
    const all = () => Promise.all(Array.from({ length: agents }, () => run(count)));
    const nanos = await nanosEach(agents * count, all, { warm: 1, runs: 3 });
    check(made, 4 * agents * count);
    return nanos / 1000;
  });

const ANSWERS = 200;
const WARM_ANSWERS = 100;

const OUR_ANSWERS = {
  async host({ count, step, ...where }) {
    const body = async (ctx) => {
      for (let i = 0; i < count; i++) await ctx.tool("Step", { i }, step, { callId: `${i}` });
    };
    (await openRuntime({ store: connect(where), agents: { body } })).spawn("body");
  },
  async client(where) {
    const { inbox } = storeClient(connect(where));
    return async () => {
      for (;;) {
        const [request] = await inbox.list({ status: "pending" });
        if (request) return () => inbox.answer(request.id, { behavior: "allow" });
      }
    };
  },
};

const answersOf = async (name) => (name === "sealbox" ? OUR_ANSWERS : (await peers("steps")).answers);

export async function answerHost({ name, ...where }) {
  const step = async () => void process.send(now());
  await (await answersOf(name)).host({ ...where, count: ANSWERS, step });
  process.send("ready");
  await once(process, "disconnect");
}

/** Milliseconds from the call that answers, in one process, to the start of the next step in another. */
export const answerToStep = (name) =>
  withStore("PostgreSQL", (where) =>
    withHost("durable", "answerHost", { name, ...where }, async (host) => {
      const nextAnswer = await (await answersOf(name)).client(where);
      const times = [];
      for (let i = 0; i < ANSWERS; i++) {
        // People answer something that has been waiting.
        await sleep(25);
        const answer = await nextAnswer();
        const start = now();
        const [started] = await Promise.all([host.next(), answer()]);
        times.push(started - start);
      }
      return median(times.slice(WARM_ANSWERS));
    }),
  );
