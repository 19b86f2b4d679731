import { describe, expect, test } from "vitest";
import { firstPending } from "../support/durable.ts";
import { code, tokens } from "../support/harness.ts";

const agents = {
  async worker(ctx) {
    const call = ctx.external.model({ model: "m", prompt: [{ role: "user", content: "Build it." }] });
    ctx.usage({ ...tokens(10, 2), source_id: "r1", cost_usd: 0.5 });
    call.complete({ reply: "Building.", source_id: "r1" });
    await ctx.spawn("chatter", { id: `${ctx.id}2`, input: 1 }).result();
    await ctx.tool("Read", { file_path: "a" }, () => "text of a");
    await ctx.tool("Bash", { command: "make" }, () => {});
  },
  chatter(ctx) {
    for (let i = 0; i < ctx.input; i++) ctx.progress(`${i}`);
    return ctx.input;
  },
};

/** What `transcript` must do on every client. `make` is that of `clientContract`. */
export function transcriptContract(make) {
  const start = async (options) => {
    const { runtime, clientAs } = await make({
      agents,
      session: "s",
      policy: { allow: ["Read"] },
      ...options,
    });
    return { runtime, session: (await clientAs(undefined)).session("s") };
  };
  const failedRun = async (record) => {
    const { runtime, session } = await start({ record });
    const agent = runtime.spawn("worker", { id: 'a"/漢', input: { job: 7 } });
    await runtime.inbox.answer((await firstPending(runtime)).id, { behavior: "deny", message: "Not today." });
    await session.wait(agent.id);
    return session.transcript(agent.id);
  };

  describe("T2: transcripts", () => {
    test("with record, one tells an agent's steps with what they held, took and cost", async () => {
      const page = await failedRun(true);
      expect(Object.keys(page)).toEqual(["entries"]);
      expect(page.entries).toMatchObject([
        { type: "input", input: { job: 7 } },
        { type: "started" },
        {
          type: "model_call",
          prompt: [{ content: "Build it." }],
          reply: "Building.",
          usd: 0.5,
          duration_ms: 0,
        },
        { type: "child", child_id: 'a"/漢2' },
        { type: "tool_call", input: { file_path: "a" }, result: "text of a", ok: true, duration_ms: 0 },
        { type: "request", request: { status: "resolved", answer: { message: "Not today." } } },
        { type: "ended", status: "failed", error: { code: "permission_denied", stack: expect.any(String) } },
      ]);
    });

    test("without record, it has the same steps and none of their content", async () => {
      const { entries } = await failedRun(false);
      expect(entries.map(({ type }) => type).join(" ")).toBe(
        "started model_call child tool_call request ended",
      );
      expect(JSON.stringify(entries)).not.toMatch(/\bjob\b|Build|text of a|stack/);
    });

    test("its pages give each entry once, in order", async () => {
      const { session } = await start();
      await session.wait(await session.spawn("chatter", { id: "a", input: 2498 }));
      const pages = [await session.transcript("a", { limit: 1250 })];
      pages.push(await session.transcript("a", { limit: 1250, after: pages[0].next }));
      expect(pages.map(({ entries, next }) => [entries.length, next])).toEqual([
        [1250, pages[0].entries.at(-1).seq],
        [1250, undefined],
      ]);
      const texts = pages.flatMap(({ entries }) => entries.flatMap(({ text }) => text ?? []));
      expect(texts).toEqual(Array.from({ length: 2498 }, (_, i) => `${i}`));
    });

    test("an unknown agent and a wrong page are refused", async () => {
      const { session } = await start();
      await session.wait(await session.spawn("chatter", { id: "a", input: 0 }));
      for (const id of ["b", "root"]) await expect(session.transcript(id)).rejects.toEqual(code("not_found"));
      for (const page of [{ limit: 0 }, { limit: 10_001 }, { after: -1 }])
        await expect(session.transcript("a", page)).rejects.toEqual(code("invalid"));
    });
  });
}
