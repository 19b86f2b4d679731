import fc from "fast-check";
import { createRuntime, localClient } from "sealbox";
import { arbitraries, manualClock, treeAgent } from "sealbox/testing";
import { expect, onTestFinished, vi } from "vitest";

export const ADDRESS = "http://localhost/api/chat";
export const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 2 });
export const fetchFrom = (handler) => (url, init) => handler(new Request(url, init));
export const post = (handler, body, headers = {}) =>
  fetchFrom(handler)(ADDRESS, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });

/** An agent that replies to each mail with what `turn` gives. */
export const replying = (turn) => async (ctx) => {
  for await (const mail of ctx.receive({ redeliver: true })) mail.reply(await turn(ctx, mail.text));
};

export const write = (ctx, file, options = {}) =>
  ctx.tool("Write", { file }, (input) => `wrote ${input.file}`, options).catch((error) => error.message);

/** Session `s` in memory, with `body` registered as `chat`, behind the handler that `create` makes. */
export function served(create, body, { now = Date.UTC(2200), ...runtimeOptions } = {}, options = {}) {
  // An AG-UI client compares an interrupt's expiry with its own clock.
  const clock = manualClock(now);
  const runtime = createRuntime({ session: "s", clock, agents: { chat: body }, ...runtimeOptions });
  const errors = [];
  const handler = create({
    client: localClient(runtime),
    agent: "chat",
    authorize: () => ({ by: "ada" }),
    onError: (error) => errors.push(error),
    ...options,
  });
  const log = [];
  runtime.mailbox.subscribe(({ message }) => void log.push(message));
  const close = async () => {
    await Promise.all([runtime.close(), clock.advance(60_000)]);
    // What became of an agent or a tool is reported too, and is no fault of the handler.
    expect(
      errors.filter(({ code }) => !["agent_failed", "agent_ended", "tool_failed"].includes(code)),
    ).toEqual([]);
  };
  onTestFinished(close);
  const sent = (kind) => log.filter((message) => message.kind === kind);
  const pending = () => runtime.inbox.list({ status: "pending" });
  return { runtime, handler, clock, sent, pending, close, errors };
}

/**
 * Holds `check` over random trees. Each agent streams as it works. `during(promise)` lets time pass until a response has
 * ended, and cancels a tree that is stuck. `choose()` gives what the person does with the next request.
 */
export function overRandomTrees(create, check) {
  const choices = fc.array(fc.constantFrom("allow", "allow", "deny", "elsewhere"), {
    minLength: 1,
    maxLength: 8,
  });
  const property = fc.asyncProperty(
    arbitraries(fc).agentTree,
    choices,
    fc.boolean(),
    async (tree, chosen, record) => {
      const onStep = async (_step, id, ctx) => {
        ctx.text(`hm ${id}\r\n`, { channel: "thought" });
        ctx.text(`${id} begins\n\n`);
        await new Promise((resolve) => world.clock.setTimer(15, resolve));
        ctx.text("and ends. ");
      };
      const policy = { allow: ["Read"], deny: ["Delete"] };
      const world = served(create, treeAgent({ onStep }), { policy, record, maxDepth: 4 });
      const top = world.runtime.spawn("chat", { ...tree.options, id: "chat", input: tree });
      const during = async (promise) => {
        let over = false;
        const result = promise.finally(() => {
          over = true;
        });
        result.catch(() => {});
        for (let round = 1; !over; round++) {
          await new Promise((resolve) => setTimeout(resolve));
          await world.clock.advance(round < 30 ? 10 : 1000);
          if (round === 30) top.cancel();
        }
        return result;
      };
      let asked = 0;
      const settle = async () => {
        for (const { id } of world.runtime.tree.snapshot().agents) world.runtime.agent(id).cancel();
        await world.clock.advance(60_000);
      };
      await check({ ...world, during, settle, record, choose: () => chosen[asked++ % chosen.length] });
      await world.close();
    },
  );
  const { SEALBOX_RUNS = 100, SEALBOX_SEED = 16 } = process.env;
  return fc.assert(property, {
    numRuns: Number(SEALBOX_RUNS),
    seed: Number(SEALBOX_SEED),
    endOnFailure: true,
  });
}
