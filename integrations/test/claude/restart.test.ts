import { rmSync } from "node:fs";
import path from "node:path";
import { createSdkMcpServer, tool } from "@anthropic-ai/claude-agent-sdk";
import { claudeAgent } from "sealbox/claude";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { durable, firstPending } from "../../../test/support/durable.ts";
import { scratch } from "../../../test/support/files.ts";
import { ALLOW } from "../replays.ts";
import { sandbox } from "./sandbox.js";

const touch = (word) => [{ name: "mcp__test__touch", input: { word } }];
const until = (check) => vi.waitUntil(check, { timeout: 40_000 });

/** Kills the agent's process and Claude while the call with "b" runs, and resumes the agent in another. */
async function killedInTool(replies, { loseSession = false } = {}) {
  const folder = scratch();
  const { options, calls, alive } = sandbox(folder, { TOP: replies });
  const ran = [];
  const agents = (hangs) => {
    const run = async ({ word }) => {
      if (ran.push(word) && word === hangs) await new Promise(() => {});
      return { content: [{ type: "text", text: `touched ${word}` }] };
    };
    const tools = [tool("touch", "Touch", { word: z.string() }, run)];
    return {
      top: claudeAgent({ ...options, mcpServers: { test: createSdkMcpServer({ name: "test", tools }) } }),
    };
  };
  const { open } = durable(undefined, { policy: { mode: "allow" } });
  const first = await open({ agents: agents("b") });
  first.spawn("top", { id: "top", input: "TOP" });
  await until(() => ran.includes("b"));
  // Claude writes its session a moment later.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  await first.crash();
  alive()[0].kill("SIGKILL");
  await until(() => alive().length === 0);
  if (loseSession) rmSync(path.join(folder, "home/.claude/projects"), { recursive: true });
  const runtime = await open({ agents: agents() });
  runtime.agent("top").resume();
  const answer = async (given) => {
    const request = await firstPending(runtime);
    await runtime.inbox.answer(request.id, given);
    return request.body;
  };
  return { runtime, top: runtime.agent("top"), ran, calls, answer };
}

test("a restart resumes the session, bills each call once, and asks before the tool in flight runs again", async () => {
  const { runtime, top, ran, calls, answer } = await killedInTool([
    touch("a"),
    touch("b"),
    touch("b"),
    touch("b"),
    ["Done."],
    ["Done."],
  ]);
  expect(await answer(ALLOW)).toContain("may have run");
  expect(await top.result()).toBe("Done.");
  expect(ran.slice(0, 3)).toEqual(["a", "b", "b"]);
  expect(JSON.stringify(calls()[2].messages)).toMatch(/touched a.*You were restarted/);
  expect(runtime.meter.total()).toMatchObject({ calls: calls().length, input_tokens: 1000 * calls().length });
});

test("where the session is lost, each call from before asks and says so", async () => {
  const { runtime, top, ran, answer } = await killedInTool([touch("a"), touch("b"), ["Done."]], {
    loseSession: true,
  });
  expect([await answer({ behavior: "deny" }), await answer(ALLOW)]).toEqual([
    expect.stringContaining("has run before"),
    expect.stringContaining("may have run"),
  ]);
  expect([await top.result(), ran, runtime.meter.total().calls]).toEqual(["Done.", ["a", "b", "b"], 5]);
});
