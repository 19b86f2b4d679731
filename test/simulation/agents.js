// The code that workers are deployed with: agents that carry out a plan, and tell the witness what they do and see.
import { defineAgent } from "sealbox";

const RETRY_AFTER_MS = 2000;

const settled = (promise) =>
  promise.then(
    (value) => ({ value }),
    ({ code, status }) => ({ error: code, status }),
  );

/** One run of a body. */
function runOf(ctx, { world, witness, process, release, helper }) {
  const { session, path } = ctx.input;
  const eyes = witness.of(process, session, ctx);
  // What completed binds every later try. All else binds this try.
  const always = (id) => `${path} ${id}`;
  const tries = witness.counted(`${session} ${ctx.id} threw`);
  const inTry = (id) => `${ctx.id} try ${tries} ${id}`;
  /** The ids at which this run must have diverged. */
  const diverged = [];
  const goOn = (op) => {
    for (const id of diverged.splice(0)) eyes.wentOn(id, op.tool && { agent_id: ctx.id, call_id: op.id });
  };
  let inStrands = false;

  /** An operation that `changes` has another input in each release. */
  function variantOf({ id, changes }, recordedId = id) {
    if (!changes) return id;
    if (eyes.get(always(`${id}@${3 - release}`))) diverged.push(recordedId);
    return `${id}@${release}`;
  }

  async function result(id, promise, key = always) {
    const got = await settled(promise);
    ctx.signal.throwIfAborted();
    if ("value" in got || eyes.get(key(id))) eyes.saw(key(id), got);
    eyes.saw(inTry(id), got);
  }

  async function effect(op, id) {
    goOn(op);
    eyes.require(!eyes.get(always(id)) && !eyes.get(inTry(id)), `D1: ${id} ran again after it was recorded`);
    const { failures = 0, retryAt = 0 } = eyes.get(inTry(`${id} failed`))?.value ?? {};
    eyes.require(world.now >= retryAt, `D5: ${id} was tried again before its pause was over`);
    eyes.require(failures < (op.retry?.attempts ?? 1), `D5: ${id} was tried too often`);
    const nth = witness.count(`${session} ${path} ${id}`);
    if (op.tool) eyes.ranTool({ ...op, key: inTry(id), input: `${path} ${id}`, failures });
    await eyes.work(op.ms, { limited: op.limiter !== undefined, hasSlot: !inStrands });
    if (nth > op.fails) return new Map([[id, new Date(nth)]]);
    const pause = op.retryAfter ? RETRY_AFTER_MS : (op.retry?.delayMs ?? 0);
    eyes.set(inTry(`${id} failed`), { failures: failures + 1, retryAt: world.now + pause });
    const headers = op.retryAfter ? { "retry-after": `${RETRY_AFTER_MS / 1000}` } : {};
    throw Object.assign(new Error("It is busy."), { code: "busy", status: nth, headers });
  }

  const inputOf = (id, plan, more) => ({ session, path: `${path}.${id}`, plan, ...more });
  const spawn = (id, plan) => ctx.spawn(helper, { id: `${path}.${id}`, input: inputOf(id, plan) });
  const spawnAll = ({ id, plans }) => plans.map((plan, i) => spawn(`${id}.${i}`, plan));

  const operations = {
    step(op) {
      const [id, { retry, limiter }] = [variantOf(op), op];
      return result(
        id,
        ctx.step(op.id, () => effect(op, id), { input: id, retry, limiter }),
      );
    },
    tool(op) {
      const [id, { retry, limiter, idempotent, timeoutMs }] = [variantOf(op), op];
      const options = { callId: op.id, retry, limiter, idempotent, timeoutMs };
      return result(
        id,
        ctx.tool(op.tool, `${path} ${id}`, () => effect(op, id), options),
      );
    },
    async sleep({ id, ms }) {
      const began = `${session} ${path} ${id} began`;
      witness.firstTimes[began] ??= world.now;
      await result(id, ctx.sleep(id, ms));
      eyes.require(world.now >= witness.firstTimes[began] + ms, `D5: ${id} ended early`);
    },
    question: ({ id, timeoutMs }) =>
      result(id, ctx.request({ kind: "question", questions: [{ id: "q", text: id }], timeoutMs }), inTry),
    notify: ({ id }) => ctx.notify(id),
    interrupt: ({ id }) => result(id, ctx.interrupt(id), inTry),
    child(op) {
      const [childId, before] = [`${path}.${op.id}`, diverged.length];
      const id = variantOf(op, childId);
      if (diverged.length > before) witness.heldChildren.set(`${session} ${path}.${id}`, childId);
      return result(
        id,
        ctx.spawn(helper, { id: childId, input: inputOf(id, op.plan), retry: op.retry }).result(),
      );
    },
    map({ id, plans, concurrency }) {
      const inputs = plans.map((plan, i) => inputOf(`${id}.${i}`, plan));
      return result(id, ctx.map(inputs, helper, { id, concurrency }));
    },
    race: (op) => result(op.id, ctx.race(op.id, spawnAll(op))),
    async outcomes(op) {
      const left = new Set(spawnAll(op).map(({ id }) => id));
      // That a child was parked for a while is not recorded.
      const parks = op.plans.flat().some((each) => each.op === "interrupt");
      for await (const { agent_id, status } of ctx.outcomes()) {
        if (status === "interrupted" || !left.delete(agent_id)) continue;
        if (!parks) eyes.saw(inTry(`${op.id} with ${left.size} left`), agent_id);
      }
      // Those that parked themselves.
      for (const id of left) await settled(ctx.agent(id).result());
    },
    async strands({ id, strands }) {
      let place = 0;
      inStrands = true;
      await Promise.all(
        strands.map(async (strand) => {
          for (const op of strand) {
            await operations[op.op](op);
            // After a divergence the order is a new one.
            const changes = strands.flat().some((each) => each.changes);
            if (op.op !== "notify" && !changes) eyes.saw(inTry(`${id} place ${place++}`), op.id);
          }
        }),
      );
      inStrands = false;
    },
    async ask({ id }) {
      const server = spawn(id, [{ op: "serve", id: "serve" }]);
      await result(
        id,
        server.ask(id).then(({ reply }) => reply),
        inTry,
      );
      await settled((async () => [server.send("stop"), await server.result()])());
    },
    async serve({ checkpoints }, position) {
      for await (const mail of ctx.receive({ redeliver: true })) {
        if (mail.text === "stop") break;
        const answer = () => effect({ ms: 8, fails: 0 }, mail.id);
        const step = ctx.step(mail.id, answer);
        await result(mail.id, step);
        mail.reply(`${(await step).get(mail.id).getTime()}`);
        if (checkpoints) await ctx.checkpoint(position);
      }
      await operations.checkpoint({}, position);
    },
    async checkpoint(_op, position) {
      await ctx.checkpoint(position + 1);
      eyes.set(always("checkpoint"), position + 1);
    },
    async spend({ id }) {
      await ctx.ready();
      const usage = { input_tokens: 10, output_tokens: 0 };
      ctx.usage({
        source_id: `${ctx.id} ${id}`,
        route: { provider: "p", model: "m" },
        usage,
        cost_usd: 0.01,
      });
    },
    throw({ id, times }) {
      if (witness.count(`${session} ${path} ${id}`) > times) return;
      witness.count(`${session} ${ctx.id} threw`);
      throw Object.assign(new Error("The plan says so."), { code: "planned" });
    },
  };

  return async () => {
    const { plan } = ctx.input;
    const held = witness.heldChildren.get(`${session} ${path}`);
    if (held) eyes.wentOn(held);
    eyes.saw(`${ctx.id} version`, ctx.version);
    eyes.require((ctx.restored ?? 0) >= (eyes.get(always("checkpoint"))?.value ?? 0), "a checkpoint is lost");
    for (let position = ctx.restored ?? 0; position < plan.length; position++)
      await operations[plan[position].op](plan[position], position);
    return new Set([path, witness.count(`${session} ${path} returned`)]);
  };
}

/**
 * The agents of a release. The second renames both, and changes inputs. Only a `complete` deploy has the agent
 * `extra`. With `inline`, the children's definition reaches a process only through their parent.
 */
export function agentsOf({ release, complete, inline, ...rest }) {
  const run = (ctx) => runOf(ctx, { ...rest, release, helper })();
  const define = (name, ...aliases) => defineAgent({ name, aliases, version: release, run });
  // Both releases run side by side during a deploy, so the first already knows the children's next name.
  const helper = release === 1 ? define("helper", "assistant") : define("assistant", "helper");
  const main = release === 1 ? define("main") : define("lead", "main");
  return [main, ...(inline ? [] : [helper]), ...(complete ? [define("extra")] : [])];
}
