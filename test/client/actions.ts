import { describe, expect, test } from "vitest";
import { code, untilStopped } from "../support/harness.ts";

const spend = (ctx, cost_usd) =>
  ctx.usage({ route: { provider: "p", model: "m" }, usage: { input_tokens: 1, output_tokens: 1 }, cost_usd });
const agents = {
  idle: untilStopped,
  done: () => "done",
  fails: () => Promise.reject(new Error("boom")),
  parks: (ctx) => ctx.interrupt("needs a key"),
  leads: (ctx) => ctx.spawn("fails", { id: "child" }).result(),
  maps: (ctx) => ctx.map([1, 2], "idle", { id: "m" }),
  races: (ctx) => ctx.race(["x", "y"].map((id) => ctx.spawn("idle", { id }))),
  spends: (ctx) => spend(ctx, 2) ?? ctx.step("next", () => "went on"),
};

/** `make` is that of `clientContract`. */
export function actionContract(make) {
  async function start(options) {
    const { runtime, clientAs } = await make({ agents, session: "s", record: true, ...options });
    const session = (await clientAs(undefined)).session("s");
    const possible = async (id) =>
      Object.entries(await session.actions(id)).flatMap(([name, { possible }]) => (possible ? name : []));
    return { runtime, session, possible };
  }

  describe("what can be done to an agent", () => {
    test.each([
      ["idle", "running", ["answer", "send", "cancel", "set_budget"]],
      ["parks", "interrupted", ["answer", "send", "cancel", "resume", "set_budget"]],
      ["fails", "failed", ["retry"]],
      ["done", "completed", []],
    ])("%s, once it is %s: %j", async (name, status, expected) => {
      const { runtime, session, possible } = await start();
      await session.spawn(name, { id: "a" });
      await expect.poll(() => runtime.tree.status("a")).toBe(status);
      await expect.poll(() => possible("a")).toEqual(expected);
      await expect(session.actions("nobody")).rejects.toEqual(code("not_found"));
    });

    test("a retry that would be refused is not possible, for the reason that the refusal gives", async () => {
      const { session } = await start();
      await session.wait(await session.spawn("leads", { id: "lead" }));
      const { message } = await session.retry("child").catch((error) => error);
      expect(message).toContain('its parent "lead" has ended');
      expect((await session.actions("child")).retry).toEqual({
        possible: false,
        why: message.replace('Agent "child"', "It"),
      });
    });

    test("only the latest try can be retried, and each card names the next", async () => {
      const { runtime, session, possible } = await start();
      await session.wait(await session.spawn("fails", { id: "a" }));
      await session.wait(await session.retry("a"));
      await session.wait(await session.retry("a~2"));
      const ids = ["a", "a~2", "a~3"];
      expect(await Promise.all(ids.map(possible))).toEqual([[], [], ["retry"]]);
      expect(ids.map(runtime.tree.get).map((card) => [card.try_number, card.retried_as])).toEqual([
        [undefined, "a~2"],
        [2, "a~3"],
        [3, undefined],
      ]);
    });

    test("a function with no name can be retried while its process has it", async () => {
      const { runtime, session, possible } = await start();
      await session.wait(await session.spawn("done"));
      await runtime.spawn(() => Promise.reject(new Error("boom")), { id: "a" }).wait();
      await expect.poll(() => possible("a")).toEqual(["retry"]);
      expect(await session.retry("a")).toBe("a~2");
    });

    test.each([
      ["maps", /map's other agents are cancelled too/],
      ["races", /others in that race are cancelled too/],
    ])("cancelling a child of an agent that %s says what else it ends", async (name, note) => {
      const { runtime, session } = await start();
      await session.spawn(name, { id: "lead" });
      await expect.poll(() => runtime.tree.children("lead").length).toBe(2);
      const [first, second] = runtime.tree.children("lead");
      await expect.poll(async () => (await session.actions(first)).cancel.note).toMatch(note);
      await session.cancel(first);
      expect([(await session.wait("lead")).status, runtime.tree.status(second)]).toEqual([
        "failed",
        "cancelled",
      ]);
    });

    test("a retry needs the session's budget raised once that is used up", async () => {
      const { session } = await start({ budget: { usd: 1 } });
      await session.wait(await session.spawn("spends", { id: "a", budget: { usd: 5 } }));
      expect(await session.actions("a")).toMatchObject({
        retry: { possible: false, needs_budget: true },
        limits: [
          { agent_id: "a", unit: "usd", limit: 5, spent: 2, left: 3 },
          { agent_id: "root", unit: "usd", limit: 1, spent: 2, left: 0 },
        ],
      });
      await session.setBudget("root", { usd: 9 });
      expect((await session.actions("a")).retry).toEqual({ possible: true });
      expect((await session.wait(await session.retry("a"))).value).toBe("went on");
    });

    test("an agent that the session's budget holds is waiting, and so is its session", async () => {
      const { runtime, session } = await start({ budget: { usd: 1, onLimit: "ask" } });
      await session.spawn("spends", { id: "a" });
      await expect.poll(async () => (await session.summary()).status).toBe("waiting");
      expect(runtime.tree.get("a")).toMatchObject({ status: "waiting", waiting_for: "budget" });
      await session.setBudget("root", { usd: 9 });
      expect((await session.wait("a")).value).toBe("went on");
    });
  });
}
