import { defineAgent } from "sealbox";
import { describe, expect, test } from "vitest";
import { code, untilStopped } from "../support/harness.ts";

const agents = [
  defineAgent({
    name: "reader",
    async run(ctx) {
      for (const callId of ["a", "b", "c", "d"]) await ctx.tool("Read", {}, () => {}, { callId });
      return ctx.input === "stay" ? untilStopped(ctx) : "read";
    },
  }),
];

/** `make` is that of `clientContract`. */
export function retryContract(make) {
  /** "a" has run out of tool calls below "lead". */
  async function stopped({ approver, input } = {}) {
    const { runtime, clientAs } = await make({
      agents,
      session: "s",
      record: true,
      policy: { allow: ["Read"] },
    });
    const budget = { toolCalls: 1, usd: 5 };
    const lead = (ctx) => ctx.spawn("reader", { id: "a", budget, input }) && untilStopped(ctx);
    runtime.spawn(lead, { id: "lead", approver });
    const session = (await clientAs(undefined)).session("s");
    await expect.poll(() => runtime.tree.status("a")).toBe("failed");
    return { runtime, session, asLead: (await clientAs("lead")).session("s") };
  }

  describe("a retry with a budget", () => {
    test("goes on under the fields that it gives, beside the old ones", async () => {
      const { runtime, session } = await stopped();
      const id = await session.retry("a", { budget: { toolCalls: 10 } });
      expect(await session.wait(id)).toMatchObject({ status: "completed", value: "read" });
      expect(runtime.tree.get(id).budget).toEqual({ tool_calls: 10, usd: 5 });
    });

    test("gives the retry that is under way, with that budget", async () => {
      const { runtime, session } = await stopped({ input: "stay" });
      const id = await session.retry("a", { budget: { toolCalls: 10 } });
      expect(await session.retry("a", { budget: { toolCalls: 20 } })).toBe(id);
      expect(runtime.tree.get(id).budget.tool_calls).toBe(20);
    });

    test("may be lowered, but not raised, by an agent above it", async () => {
      const more = { budget: { toolCalls: 10 } };
      const { asLead } = await stopped();
      await expect(asLead.retry("a", more)).rejects.toEqual(code("forbidden"));
      expect(await asLead.retry("a", { budget: { usd: 1 } })).toBe("a~2");
    });

    test("may be raised by an approver above it", async () => {
      const { asLead } = await stopped({ approver: true });
      expect(await asLead.retry("a", { budget: { toolCalls: 10 } })).toBe("a~2");
    });

    test.each([{ usd: -1 }, { dollars: 1 }, 5])("is refused for %j, and starts nothing", async (budget) => {
      const { runtime, session } = await stopped();
      await expect(session.retry("a", { budget })).rejects.toEqual(code("invalid"));
      expect(runtime.tree.get("a~2")).toBeUndefined();
    });
  });
}
