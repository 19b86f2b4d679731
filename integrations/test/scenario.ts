import { createRuntime, defineAgent, localClient } from "sealbox";
import { taskAgent, teamTools } from "sealbox/ai-sdk";
import { checkLog } from "sealbox/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, firstPending } from "../../test/support/durable.ts";
import { startAgent, stepsOf } from "../../test/support/team-model.js";

/** What each scripted model call reports. `input_tokens` includes the cached ones. */
export const CALL = { input_tokens: 1000, prompt_cache_hit_tokens: 600, output_tokens: 50, usd: 0.25 };
export const FEEDBACK = "use the staging file";

/**
 * The one scenario that every agent adapter must pass. Its script has four model calls:
 *
 * 1. The top agent delegates to a nested agent.
 * 2. The nested agent calls a tool twice in parallel, with inputs that hold "alpha" and "beta".
 * 3. The nested agent reads the results and finishes.
 * 4. The top agent finishes.
 *
 * `build()` sets that up with a real framework, and gives:
 * - `body`: the top agent;
 * - `modelCalls()`: how many calls the scripted model has received;
 * - `ran()`: which of "alpha" and "beta" really ran;
 * - `modelSaw()`: all that was sent back to the model, as text;
 * - `leftovers()`, optionally: processes or other things that are still alive, which must be none;
 * - `counts`, optionally: the fields of `CALL` that the protocol reports, if not all the tokens;
 * - `showsModelCalls: false`, if the protocol shows a whole prompt as one step;
 * - `budget`, optionally: one that two calls reach, if the protocol reports no tokens.
 */
export function adapterScenario(name, build) {
  const start = async (options = () => ({}), settings = {}, wrap = (body) => body) => {
    const script = await build();
    const [log, errors] = [[], []];
    const runtime = createRuntime({
      prices: () => CALL.usd,
      onError: (error) => errors.push(error),
      concurrency: 1,
      graceMs: 20_000,
      ...settings,
    });
    runtime.mailbox.subscribe((envelope) => void log.push(envelope));
    onTestFinished(() => runtime.close());
    const top = runtime.spawn(wrap(script.body), { id: "top", ...options(script) });
    const ended = () => runtime.tree.get("top").ended_at !== undefined;
    const finish = async () => {
      const outcome = await top.wait();
      expect(runtime.tree.snapshot().agents.filter((card) => card.ended_at === undefined)).toEqual([]);
      expect([runtime.inbox.list({ status: "pending" }), (await script.leftovers?.()) ?? []]).toEqual([
        [],
        [],
      ]);
      await runtime.close();
      expect([checkLog(log), errors]).toEqual([undefined, []]);
      return outcome;
    };
    const bothAsked = async () => {
      await eventually(runtime, () => ended() || runtime.inbox.list({ status: "pending" }).length === 2);
      expect(runtime.tree.get("top").summary).toBe("");
      await firstPending(runtime, 2);
      return ["alpha", "beta"].map((word) =>
        runtime.inbox.list().find(({ input }) => JSON.stringify(input).includes(word)),
      );
    };
    return { script, runtime, top, finish, bothAsked, log };
  };

  describe(`${name}: the shared scenario`, () => {
    test("a call that approvals matches runs only on the allows of two people, though a rule allows it", async () => {
      const plain = await start();
      const [{ tool }] = await plain.bothAsked();
      plain.top.cancel();
      await plain.finish();
      const policy = { allow: [tool], approvals: [{ when: tool, inbox: "managers", count: 2 }] };
      const { script, runtime, finish, bothAsked } = await start(() => ({ by: "sam" }), { policy });
      const [alpha, beta] = await bothAsked();
      const allow = ({ id }, by) => runtime.inbox.answer(id, { behavior: "allow" }, { by });
      for (const by of ["sam", "ann"]) await Promise.all([allow(alpha, by), allow(beta, by)]);
      expect(runtime.inbox.list({ status: "pending" })).toHaveLength(2);
      await runtime.inbox.answer(beta.id, { behavior: "deny" }, { by: "bob" });
      await allow(alpha, "bob");
      expect([(await finish()).status, await script.ran()]).toEqual(["completed", ["alpha"]]);
    });

    test("a nested agent asks twice in parallel, one call runs, and the totals are the script's", async () => {
      const { script, runtime, finish, bothAsked } = await start();
      const [alpha, beta] = await bothAsked();
      expect([alpha.ancestors, beta.agent_id]).toEqual([["top"], alpha.agent_id]);
      await runtime.inbox.answer(beta.id, { behavior: "deny", message: FEEDBACK });
      await runtime.inbox.answer(alpha.id, { behavior: "allow", message: "keep it short" });
      expect(await finish()).toMatchObject({ status: "completed" });
      expect([await script.ran(), await script.modelCalls(), runtime.inbox.list().length]).toEqual([
        ["alpha"],
        4,
        2,
      ]);
      expect(runtime.inbox.get(alpha.id).execution).toEqual({ status: "succeeded" });
      expect(runtime.tree.get(alpha.agent_id).status).toBe("completed");
      for (const said of script.modelSaw ? [FEEDBACK, "keep it short"] : [])
        expect(await script.modelSaw()).toContain(said);
      const fields = script.counts ?? ["input_tokens", "prompt_cache_hit_tokens", "output_tokens"];
      expect(runtime.meter.total()).toMatchObject(
        Object.fromEntries(fields.map((field) => [field, 4 * CALL[field]])),
      );
    });

    test("as a member of a team it asks the same inbox, and its lead hears of its result once", async () => {
      const model = stepsOf([startAgent("member", "m")], "Noted.");
      const lead = (run) =>
        taskAgent({ model, tools: teamTools({ agents: [defineAgent({ name: "member", run })] }) });
      const { script, runtime, finish, bothAsked } = await start(() => ({ input: "Go." }), {}, lead);
      for (const { id } of await bothAsked()) await runtime.inbox.answer(id, { behavior: "allow" });
      expect(await finish()).toMatchObject({ status: "completed" });
      expect((await script.ran()).toSorted()).toEqual(["alpha", "beta"]);
      expect(model.views.at(-1).news).toEqual([
        { from: "m", what: "It has finished, with this result", text: runtime.tree.get("top.m").summary },
      ]);
    });

    test("with record, the transcripts hold prompts, replies, arguments and results, with time and cost", async () => {
      const { script, runtime, top, finish } = await start(() => ({ policy: { mode: "allow" } }), {
        record: true,
      });
      const answer = await top.result();
      const session = localClient(runtime).session(runtime.session);
      const [above, below] = await Promise.all(
        runtime.tree.snapshot().agents.map(async ({ id }) => (await session.transcript(id)).entries),
      );
      const only = (entries, type) => entries.filter((entry) => entry.type === type);
      const timed = { ok: true, duration_ms: expect.any(Number) };
      const tools = only(below, "tool_call");
      expect(tools).toMatchObject([0, 1].map(() => ({ ...timed, result: expect.anything() })));
      expect(JSON.stringify(tools.map(({ input }) => input))).toMatch(/alpha.*beta|beta.*alpha/);
      const calls = only([...above, ...below], "model_call");
      const usds = script.showsModelCalls === false ? [4 * CALL.usd] : Array(4).fill(script.usd ?? CALL.usd);
      expect(calls).toMatchObject(usds.map((usd) => ({ ...timed, usd, reply: expect.anything() })));
      expect(calls[0].prompt.at(-1).role).toBe("user");
      expect(JSON.stringify(only(above, "model_call").at(-1).reply)).toContain(answer);
      if (script.showsModelCalls !== false) {
        expect(calls[2].reply[0]).toMatchObject({ type: "tool_call", input: expect.any(Object) });
        const results = calls[3].prompt
          .filter(({ role }) => role === "tool")
          .flatMap(({ content }) => content);
        expect(results.map(({ result }) => result).sort()).toEqual(tools.map(({ result }) => result).sort());
      }
      await finish();
    });

    test("without record, the answer is streamed once, and no argument or prompt reaches the log", async () => {
      const { top, finish, log } = await start(() => ({ policy: { mode: "allow" } }));
      const answer = await top.result();
      await finish();
      const messages = log.map(({ message }) => message);
      const texts = messages.filter(({ kind, agent_id }) => kind === "text" && agent_id === "top");
      expect(texts.map(({ text }) => text).join("")).toBe(answer);
      // An ACP call's title is its progress line, and some scripts make a call's id from its arguments.
      const shown = messages.filter(({ kind }) => kind !== "progress").map(({ call_id, ...rest }) => rest);
      expect(JSON.stringify(shown)).not.toMatch(/alpha|"prompt":/);
    });

    test("a cancel during a pending approval runs nothing and leaves nothing behind", async () => {
      const { script, runtime, top, finish, bothAsked } = await start();
      const [alpha] = await bothAsked();
      top.cancel("enough");
      expect((await runtime.inbox.answer(alpha.id, { behavior: "allow" })).reason).toBe("cancelled");
      expect(await finish()).toMatchObject({ status: "cancelled", reason: "enough" });
      expect([await script.ran(), await script.modelCalls()]).toEqual([[], 2]);
    });

    test("a budget that asks holds the next model call until it is raised", async () => {
      const twoCalls = { tokens: 2 * (CALL.input_tokens + CALL.output_tokens) };
      const { script, runtime, finish } = await start(({ budget = twoCalls }) => ({
        budget: { ...budget, onLimit: "ask" },
        policy: { mode: "allow" },
      }));
      const held = () => runtime.tree.snapshot().agents.some((card) => card.waiting_for === "budget");
      const { id, data } = await firstPending(runtime);
      await eventually(runtime, held);
      expect([await script.modelCalls(), await script.ran()]).toEqual([2, []]);
      await runtime.inbox.answer(id, { behavior: "allow", answers: { limit: `${data.budget.limit * 10}` } });
      expect([(await finish()).status, await script.modelCalls()]).toEqual(["completed", 4]);
    });

    test("a budget that asks holds a model call that no tool comes before", async () => {
      const script = await build();
      const runtime = createRuntime({ prices: () => CALL.usd, budget: { usd: 1, onLimit: "ask" } });
      onTestFinished(() => runtime.close());
      const top = runtime.spawn((ctx) => {
        ctx.usage({
          route: { provider: "p", model: "m" },
          usage: { input_tokens: 1, output_tokens: 0 },
          cost_usd: 1,
        });
        return script.body(ctx);
      });
      await eventually(runtime, () => runtime.tree.get(top.id).waiting_for === "budget");
      await runtime.inbox.answer((await firstPending(runtime)).id, { behavior: "deny" });
      expect([(await top.wait()).stopped_by, await script.modelCalls()]).toEqual(["usd_budget", 0]);
    });

    test("a budget stops the next model call", async () => {
      const twoCalls = { tokens: 2 * (CALL.input_tokens + CALL.output_tokens) };
      const { script, finish } = await start(({ budget = twoCalls }) => ({
        budget,
        policy: { mode: "allow" },
      }));
      expect(await finish()).toMatchObject({
        status: "failed",
        stopped_by: expect.stringMatching(/^(token|usd)_budget$/),
      });
      expect(await script.modelCalls()).toBe(2);
    });
  });
}
