import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { acpAgent } from "sealbox/acp";
import { describe, expect, onTestFinished, test } from "vitest";
import { durable, firstPending } from "../../../test/support/durable.ts";
import { scratch } from "../../../test/support/files.ts";
import { ALLOW, until } from "../replays.ts";

/** `restart` kills the agent's process and its program, and resumes the agent in another. */
async function start(mode, input, { policy = { mode: "allow" }, ...options } = {}) {
  const file = path.join(scratch(), "journal");
  const noted = (key) =>
    (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : []).flatMap(
      (line) => JSON.parse(line)[key] ?? [],
    );
  const { open, log, clock } = durable(undefined, { policy });
  const args = [path.join(import.meta.dirname, "program.js"), mode];
  const agents = (RESTARTED) => ({
    top: acpAgent({ command: process.execPath, args, env: { JOURNAL: file, RESTARTED }, ...options }),
  });
  const first = await open({ agents: agents("") });
  first.spawn("top", { id: "top", input });
  const restart = async () => {
    await first.crash();
    process.kill(noted("pid")[0], "SIGKILL");
    return resume();
  };
  const resume = async () => {
    const runtime = await open({ agents: agents("1") });
    const top = runtime.agent("top");
    onTestFinished(() => void top.cancel());
    top.resume();
    return { runtime, top };
  };
  return { first, noted, restart, resume, log, clock };
}

describe.each([
  ["load", ["top"]],
  ["lost", []],
  ["none", []],
])("killed in a tool, with a program whose way to resume is %s", (mode, opened) => {
  test("each call from before asks and says so, and nothing is shown or billed twice", async () => {
    const { noted, restart, log } = await start(mode, "long");
    await until(() => noted("ran").includes("beta"));
    const { runtime, top } = await restart();
    const bodies = [];
    for (const answer of [{ behavior: "deny" }, ALLOW]) {
      const request = await firstPending(runtime);
      bodies.push(request.body);
      await runtime.inbox.answer(request.id, answer);
    }
    expect(await top.result()).toBe("reject_once allow_once");
    expect(bodies).toEqual([
      expect.stringContaining("has run before"),
      expect.stringContaining("may have run"),
    ]);
    expect([noted("ran"), noted("opened")]).toEqual([["alpha", "beta", "beta"], opened]);
    expect(noted("prompt")[1]).toMatch(opened.length > 0 ? /^long\|You were restarted/ : /^long$/);
    expect(runtime.meter.total().usd).toBe(1);
    expect(JSON.stringify(await log())).not.toContain("PAST");
  });
});

test.each([
  ["resume", /^echo c$/],
  ["none", /^echo c\|.*echo a.*1: a.*echo b.*2: b/],
])("prompts that were answered are not sent again (%s)", async (mode, last) => {
  const { first, noted, restart } = await start(mode, "echo a", { idleMs: Infinity });
  await first.agent("top").ask("echo b");
  const { runtime, top } = await restart();
  expect((await top.ask("echo c")).reply).toBe("1: c");
  expect(noted("prompt")).toEqual(["echo a", "echo b", expect.stringMatching(last)]);
  expect(runtime.meter.total().usd).toBe(1.5);
});

test("a request that waited gives way to the program's new one", async () => {
  const { first, restart } = await start("load", "ask", { policy: {} });
  const old = await firstPending(first);
  const { runtime, top } = await restart();
  const request = await until(() =>
    runtime.inbox.list({ status: "pending" }).find(({ id }) => id !== old.id),
  );
  expect(runtime.inbox.list({ status: "pending" })).toEqual([request]);
  await runtime.inbox.answer(request.id, ALLOW);
  expect(await top.result()).toBe("allow_once");
});

test("a suspend in the middle of a tool is a restart like any other", async () => {
  const { first, noted, resume, clock } = await start("load", "long");
  await until(() => noted("ran").includes("beta"));
  await Promise.all([first.suspend(), clock.advance(60_000)]);
  const { runtime } = await resume();
  expect([(await firstPending(runtime)).body, noted("opened")]).toEqual([
    expect.stringContaining("has run before"),
    ["top"],
  ]);
});
