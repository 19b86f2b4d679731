import { defineAgent } from "sealbox";
import { checkReplay, replayTest } from "sealbox/testing";
import { describe, expect, test } from "vitest";
import { question, site } from "./site.ts";

describe("replayTest", () => {
  const agentOf = (draw) =>
    defineAgent({
      name: "main",
      async run(ctx) {
        const drawn = await draw(ctx);
        await ctx.step("first", () => 1);
        await ctx.step("second", () => 2);
        return drawn;
      },
    });

  test("passes an agent whose own code is deterministic", async () => {
    let runs = 0;
    await replayTest(
      agentOf((ctx) => ++runs && ctx.step("draw", () => 4)),
      {},
    );
    expect(runs).toBeGreaterThan(2);
  });

  test("fails an agent whose result changes with each run of its body", async () => {
    let runs = 0;
    await expect(async () =>
      replayTest(
        agentOf(() => `ticket ${++runs}`),
        {},
      ),
    ).rejects.toThrow(/ticket/);
  });
});

describe("checkReplay", () => {
  /** Checks other code against a run that has paid 5 and waits for an answer. Nothing may run or be written. */
  async function check(agentsOf) {
    const { start, stop, store, tool, ran, log } = site();
    const pays =
      (...amounts) =>
      async (ctx) => {
        for (const amount of amounts) await tool(ctx, "Read", amount);
        await question(ctx);
        await tool(ctx, "Read", "later");
      };
    await start({ main: pays(5) });
    await stop();
    const stored = async () => [await log(), await store.find("default", { session: "s" })];
    const before = await stored();
    const { ok, problems } = await checkReplay({ store, agents: agentsOf(pays) });
    expect([await stored(), ran]).toEqual([before, ["Read 5"]]);
    return { ok, problems: JSON.stringify(problems) };
  }

  test("finds nothing wrong with the same code", async () => {
    expect(await check((pays) => ({ main: pays(5) }))).toEqual({ ok: true, problems: "[]" });
  });

  test.each([
    ["a divergence", (pays) => ({ main: pays(6) }), "Read"],
    ["a recorded call that is no longer reached", (pays) => ({ main: pays() }), "Read"],
    ["a missing agent", (pays) => ({ other: pays(5) }), "main"],
  ])("names %s", async (_, agentsOf, name) => {
    expect(await check(agentsOf)).toEqual({ ok: false, problems: expect.stringContaining(name) });
  });
});
