import path from "node:path";
import { Agent } from "@openai/agents";
import { acpAgent } from "sealbox/acp";
import { runAgent } from "sealbox/openai-agents";
import { expect, test } from "vitest";
import { scratch } from "../../test/support/files.ts";
import { deployed, underWorker, until } from "./ai-sdk/support.ts";
import { call, saw, scripted, writeTool } from "./openai-agents/script.ts";

test("an OpenAI run repeats no model call or tool under new instructions and a new model", async () => {
  const ran = [];
  const code = (instructions, model) => ({
    async top(ctx) {
      const agent = new Agent({ name: "writer", instructions, model, tools: [writeTool(ran)] });
      const { finalOutput } = await runAgent(ctx, agent, "go");
      await ctx.permit({ tool: "Publish", callId: "publish" });
      return finalOutput;
    },
  });
  const session = await deployed(
    code("v1", scripted(...["a", "b"].map((file) => [call("write", { file })]))),
  );
  await session.answer();
  await session.pending();
  const model = scripted("written");
  await session.deploy(code("v2", model));
  await session.answer();
  await session.pending();
  await session.deploy(code("v3", scripted()));
  await session.answer();
  expect([await session.top().result(), ran]).toEqual(["written", ["a", "b"]]);
  expect([model.calls[0].request.systemInstructions, saw(model)]).toEqual([
    "v2",
    expect.stringMatching(/wrote a.*wrote b/),
  ]);
  expect([session.runtime.inbox.list().length, session.runtime.meter.total().calls]).toEqual([3, 3]);
});

const acp = (ctx) => {
  const [args, env] = [
    [path.join(import.meta.dirname, "acp/program.js")],
    { JOURNAL: path.join(scratch(), "journal") },
  ];
  return acpAgent({ command: process.execPath, args, env, idleMs: Infinity })(ctx);
};

test("a worker keeps an ACP program that waits", async () => {
  const idle = (ctx) => ctx.receive().next();
  const { session, client, clock, letGo, owned } = await underWorker({ top: acp, idle }, "echo a");
  const waits = (of) =>
    until(() => clock.advance(20).then(async () => (await of.snapshot()).tree.agents[0].waiting_for));
  await waits(session);
  // A session that became idle later has been let go of by then.
  const later = client.session("later");
  await later.enqueue("idle");
  await until(async () => (await later.snapshot()).tree.agents[0].started_at);
  await letGo("later");
  expect(await owned()).toBe(true);
  await session.cancel("top");
  expect((await session.wait("top")).status).toBe("cancelled");
});
